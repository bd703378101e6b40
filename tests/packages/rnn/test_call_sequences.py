"""Series of calls that the real Torch7 answered: see tests/data/recurrent."""

from functools import partial

import pytest
import torch
from locations import DATA
from making import saved_and_loaded

import legacy_nn
from legacy_nn.convert import forget, set_zero_mask
from legacy_nn.nn.core.activity import map_tensors

FILES = {name: path for path in sorted((DATA / "recurrent").glob("*.t7")) for name in legacy_nn.load(path)}
NAMES = sorted(FILES)


def perform(model, call):
    if "set" in call:
        return setattr(model, call["set"], call["value"])
    if "get" in call:
        return getattr(model, call["get"])
    return model.parameters()[1] if "gradients" in call else getattr(model, call["method"])(*call["arguments"])


def flattened(model):
    model.getParameters()
    return model


def replay(recording, after_each_update=lambda model: model):
    model = recording["model"]
    for position, call in enumerate(recording["calls"], 1):
        result = perform(model, call)
        if "result" in call:
            torch.testing.assert_close(result, call["result"], msg=lambda text, n=position: f"call {n}: {text}")
        if call.get("method") == "updateParameters":
            model = after_each_update(model)


@pytest.mark.parametrize("name", NAMES)
def test_every_answer_is_torch7s(name, device):
    if name.startswith("type.") and device != "cpu":
        pytest.skip("double() moves the model to the CPU")
    replay(legacy_nn.load(FILES[name], device)[name])


@pytest.mark.parametrize("name", NAMES)
def test_under_inference_mode(name):
    recording = legacy_nn.load(FILES[name])[name]
    with torch.inference_mode():
        replay(recording)


@pytest.mark.slow
@pytest.mark.parametrize("change", [saved_and_loaded, flattened, lambda model: model.clone()])
@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith(("steps", "Seq"))])
def test_state_and_ties_outlast_saving_flattening_and_cloning(name, change):
    replay(legacy_nn.load(FILES[name])[name], change)


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("Seq")])
def test_a_converted_model_remembers_and_trains_alike(name, device):
    recording = legacy_nn.load(FILES[name], device)[name]
    net = legacy_nn.to_torch(recording["model"])
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    others = {"updateParameters": lambda rate: optimizer.step(), "evaluate": net.eval, "training": net.train}
    others["forget"] = lambda: net.apply(forget)
    others["setZeroMask"] = partial(set_zero_mask, net)
    for call in recording["calls"]:
        if call.get("method") == "forward":
            x = map_tensors(torch.Tensor.requires_grad_, call["arguments"][0])
            output = net(x)
            torch.testing.assert_close(output, call["result"])
        elif call.get("method") == "backward":
            output.backward(call["arguments"][1])
            torch.testing.assert_close(x.grad, call["result"])
        elif "method" in call:
            others[call["method"]](*call["arguments"])
