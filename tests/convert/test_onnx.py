import logging
import sys
from functools import partial

import pytest
import torch
from locations import RECORDED, ROOT
from making import chain, recorded
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.nn.core.activity import map_tensors, tensors_of

onnxruntime = pytest.importorskip("onnxruntime")
# SoundNet gives one output for each moment of its input, so its length has to be fixed.
pytestmark = pytest.mark.filterwarnings("error:.*is fixed in the ONNX file", "ignore:.*the number of outputs depends")

FEED_FORWARD = [
    path.stem for path in sorted((RECORDED / "models").glob("*.t7")) if not path.stem.startswith(("rnn-", "torch-rnn"))
]
ANY_IMAGE_SIZE = ("adain", "cyclegan", "enet", "fast-neural-style", "hourglass", "pix2pix", "waifu2x")


def exported(model, x, folder):
    legacy_nn.to_onnx(model, folder / "model.onnx", x)
    session = onnxruntime.InferenceSession(folder / "model.onnx")

    def run(x):
        feed = {given.name: tensor.numpy() for given, tensor in zip(session.get_inputs(), tensors_of(x), strict=True)}
        return [torch.from_numpy(y) for y in session.run(None, feed)]

    return run


@pytest.mark.slow
@pytest.mark.parametrize("name", FEED_FORWARD)
def test_recorded_models_at_other_sizes(name, tmp_path):
    model, x = recorded(name)
    run = exported(model, x, tmp_path)
    inputs = [x]
    if name not in ("vgg-loadcaffe.unbatched", "lenet.connection-tables"):
        inputs.append(map_tensors(lambda t: torch.cat([t, t.flip(0), t]), x))
    if name.startswith(ANY_IMAGE_SIZE):
        inputs.append(map_tensors(lambda t: t.repeat(1, 1, 3, 2), x))
    for given in inputs:
        expected = tensors_of(model.evaluate().forward(map_tensors(torch.clone, given)))
        for got, want in zip(run(given), expected, strict=True):
            assert_close(got, want, rtol=0, atol=1e-4 * want.abs().max().item())


def test_a_batch_of_one_is_a_good_example(tmp_path):
    model = chain(nn.SpatialConvolution(1, 2, 3, 3), nn.View(8), nn.Linear(8, 3), nn.Dropout())
    run = exported(model, torch.randn(1, 1, 4, 4), tmp_path)
    assert model.get(4).train
    x = torch.randn(5, 1, 4, 4)
    assert_close(run(x), [model.evaluate().forward(x)])
    assert str(ROOT).encode() not in (tmp_path / "model.onnx").read_bytes()


def halved_if_odd(x):
    return x / 2 if x.shape[-1] % 2 else x.clone()


class Branching(nn.Module):
    def formula(self):
        return partial(halved_if_odd)


def test_a_size_on_which_the_model_branches_is_fixed(tmp_path):
    model = Branching()
    with pytest.warns(UserWarning, match="every size but that of dimension 0 is fixed"):
        run = exported(model, torch.randn(2, 1, 5, 5), tmp_path)
    with pytest.raises(Exception, match="invalid dimensions"):
        run(torch.randn(2, 1, 6, 6))


@pytest.mark.slow
def test_a_loop_over_time_leaves_the_batch_free_after_one_more_export(tmp_path, monkeypatch):
    model, x = recorded("rnn-sentence-classifier")
    exports, export = [], torch.onnx.export

    def counted(*arguments, **options):
        exports.append(logging.getLogger("a program's own").isEnabledFor(logging.WARNING))
        return export(*arguments, **options)

    monkeypatch.setattr(torch.onnx, "export", counted)
    with pytest.warns(UserWarning, match="every size but that of dimension 1 is fixed"):
        run = exported(model, x, tmp_path)
    assert exports == [True, True]
    assert_close(run(x[:, :2].contiguous()), [model.evaluate().forward(x[:, :2])])


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(ImportError, match="pip install onnx"):
        legacy_nn.to_onnx(nn.Tanh(), tmp_path / "model.onnx", torch.ones(2))
    assert not list(tmp_path.iterdir())


def test_squeeze_leaves_a_larger_size(tmp_path):
    run, x = exported(chain(nn.Squeeze(1), nn.Tanh()), torch.randn(2, 4), tmp_path), torch.randn(3, 4)
    assert_close(run(x)[0], x.tanh())
