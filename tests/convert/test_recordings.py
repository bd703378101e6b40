"""Every recorded module, converted."""

import pytest
import torch
from locations import RECORDED

import legacy_nn
from legacy_nn import nn
from legacy_nn.checking.replay import Replay, accidents

FOLDERS = ("nn", "models", "packages", "gpu-saved", "formats", "old-releases")
PATHS = [path for name in FOLDERS for path in sorted((RECORDED / name).glob("*.t7")) if "output" not in accidents(path)]


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_output_and_gradient(path, convert):
    replay = Replay(legacy_nn.load(path), skipped=accidents(path))
    model, x, gradient = replay.recording["model"], replay.given("input"), replay.given("gradOutput")
    if not isinstance(model, nn.Module):
        with pytest.raises(TypeError, match="can be converted"):
            convert(model)
        return
    net = convert(model, lenient=path.stem.endswith("FullConvolution.target_size"))
    tensors = (x, gradient, replay.recording.get("gradInput"))
    # Whole numbers are indices.
    if path.parent.name == "models" and all(map(torch.is_tensor, tensors)) and not x.equal(x.round()):
        output = net(x.requires_grad_().clone())
        replay.check("gradInput", torch.autograd.grad(output, x, gradient)[0])
    else:
        output = net(x)
    replay.check("output", output)
