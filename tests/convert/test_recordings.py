"""Every recorded module, converted."""

import pytest
import torch
from locations import RECORDED

import legacy_nn
from legacy_nn import nn
from legacy_nn.checking.replay import Replay, accidents, relative_error
from legacy_nn.nn.core.activity import map_tensors, paired, tensors_of

FOLDERS = ("nn", "models", "packages", "gpu-saved", "formats", "old-releases", "composite")
PATHS = [path for name in FOLDERS for path in sorted((RECORDED / name).glob("*.t7")) if "output" not in accidents(path)]

# See "Differences from the legacy face" in docs/conversion.md.
OTHER_GRADIENTS = (
    *("ConcatTable.inplace_branch", "CriterionTable", "IndexLinear", "Kmeans.own_scale"),
    *("MapTable.unshared", "SparseLinear", "rnn.MaskZero."),
)


def is_continuous(tensor):
    """Whole numbers are indices."""
    return tensor.is_floating_point() and not tensor.equal(tensor.round())


def check_parameter_gradients(net, replay):
    """Compares each parameter that holds the elements of just one legacy weight, in their order."""
    weights = replay.recording["model"].parameters()[0]
    gradients = replay.recording.get("gradParameters") or []
    floor = max([1e-2, *(float(gradient.abs().max()) for gradient in gradients)])
    for parameter in net.parameters():
        alike = [place for place, weight in enumerate(weights) if weight.flatten().equal(parameter.flatten())]
        is_telling = len(alike) == 1 and len(parameter.unique()) == parameter.numel()
        if is_telling and gradients and parameter.grad is not None:
            got = parameter.grad.flatten() * replay.recording["scale"]
            assert relative_error(got, gradients[alike[0]].flatten(), floor) <= replay.tolerance


@pytest.mark.slow
@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_output_and_gradient(path, convert):
    replay = Replay(legacy_nn.load(path), skipped=accidents(path))
    model, x, gradient = replay.recording["model"], replay.given("input"), replay.given("gradOutput")
    if not isinstance(model, nn.Module):
        with pytest.raises(TypeError, match="can be converted"):
            convert(model)
        return
    net = convert(model, lenient=path.stem.endswith("FullConvolution.target_size"))
    leaves = map_tensors(lambda tensor: tensor.requires_grad_(is_continuous(tensor)), x)
    output = net(map_tensors(torch.clone, leaves))
    replay.check("output", output)
    if gradient is None or path.stem.startswith(OTHER_GRADIENTS):
        return
    pairs = [(y, seed) for y, seed in paired(output, gradient) if y.requires_grad]
    torch.autograd.backward([y for y, _ in pairs], [seed for _, seed in pairs])
    for leaf, expected in zip(tensors_of(leaves), tensors_of(replay.recording.get("gradInput")), strict=False):
        if leaf.requires_grad and "gradInput" not in replay.skipped:
            got = torch.zeros_like(leaf) if leaf.grad is None else leaf.grad
            assert relative_error(got.flatten(), expected.flatten(), 1e-2) <= replay.tolerance
    if "gradParameters" not in replay.skipped:
        check_parameter_gradients(net, replay)
