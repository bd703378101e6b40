import runpy

import pytest
import torch
from locations import RECORDED, ROOT
from making import chain, recorded
from safetensors.torch import load_file

import legacy_nn
from legacy_nn import nn
from legacy_nn.checking.replay import relative_error
from legacy_nn.nn.core.activity import map_tensors

CASES = sorted([*RECORDED.glob("models/*.t7"), *RECORDED.glob("gpu-saved/cudnn.*[MU].*.t7")])


def output(run, input):
    torch.manual_seed(0)
    with torch.no_grad():
        return run(map_tensors(torch.clone, input))


@pytest.mark.slow
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_weights_tuned_in_pytorch_come_back(path, tmp_path):
    recording = legacy_nn.load(path)
    model, input = recording["model"].evaluate(), recording["input"]
    net = legacy_nn.to_torch(model)
    for name, tensor in net.state_dict(keep_vars=True).items():
        if isinstance(tensor, torch.nn.Parameter) or "running" in name:
            # An embedding's padding row is zero, and never learns.
            tensor.data.add_(torch.rand_like(tensor) * 0.05 * (tensor.dim() == 1 or tensor != 0))

    assert model.load_state_dict(net.state_dict()) is model

    legacy_nn.save(tmp_path / "tuned.t7", model)
    got = output(legacy_nn.load(tmp_path / "tuned.t7").forward, input)
    assert relative_error(got, output(net, input)) < 1e-4


def test_flat_parameters_stay_attached():
    model = chain(nn.Linear(3, 2), nn.Linear(2, 2))
    flat, _ = model.getParameters()
    model.load_state_dict({key: value * 0 + 7 for key, value in legacy_nn.to_torch(model).state_dict().items()})
    assert flat.eq(7).all()


def test_the_weights_of_a_converted_folder_load_though_tied_ones_are_stored_once(tmp_path):
    model, input = recorded("siamese")
    want = model.evaluate().forward(input).clone()
    legacy_nn.to_source(model, tmp_path)
    model.getParameters()[0].zero_()
    model.load_state_dict(load_file(next(tmp_path.glob("*.safetensors"))))
    torch.testing.assert_close(model.forward(input), want)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda state: state.pop("1.bias"), "1.bias is missing"),
        (lambda state: state.update(extra=torch.zeros(1)), "has no extra"),
        (lambda state: state.update({"1.weight": torch.zeros(1, 2)}), r"1.weight is \(2, 2\), not \(1, 2\)"),
    ],
)
def test_a_state_dict_that_does_not_fit_changes_nothing(change, words):
    model = chain(nn.Linear(3, 2), nn.Linear(2, 2))
    state = {key: value + 1 for key, value in legacy_nn.to_torch(model).state_dict().items()}
    before = model.getParameters()[0].clone()
    change(state)
    with pytest.raises(ValueError, match=words):
        model.load_state_dict(state)
    assert torch.equal(model.getParameters()[0], before)


def test_the_example_tunes_a_new_head_and_saves_it(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["fine_tune.py", str(tmp_path / "odd.t7")])
    names = runpy.run_path(ROOT / "examples/new_head/fine_tune.py")
    assert (names["predictions"] == names["is_odd"][150:]).sum() >= 42
    saved, images = legacy_nn.load(tmp_path / "odd.t7"), names["images"]
    torch.testing.assert_close(saved.forward(images), names["net"].eval()(images), rtol=1e-4, atol=1e-4)
