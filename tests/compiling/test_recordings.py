"""Every recorded model gives Torch7's numbers when it is compiled."""

import pytest
from locations import RECORDED

import legacy_nn
from legacy_nn.checking.replay import Replay, accidents

PATHS = [path for path in sorted((RECORDED / "models").glob("*.t7")) if "output" not in accidents(path)]


@pytest.mark.slow
@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_models(path, device, graphs_as_they_are):
    recording = legacy_nn.load(path)
    model, replay = recording["model"].to(device).compile(), Replay(recording, device, accidents(path))
    if "gradOutput" in recording and model.train is False:
        # In evaluate mode, the first backward is the one that runs uncompiled.
        model.forward(replay.given("input"))
        model.backward(replay.given("input"), replay.given("gradOutput"))
        model.forget()
    replay.run(model)
