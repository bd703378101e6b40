"""What people used to PyTorch, NumPy and servers do with a model."""

import io
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from making import chain, filled, fork
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn


def graph(layer):
    source = nn.Identity()()
    return nn.gModule([source], [layer(source)])


@pytest.mark.parametrize("whole", [chain, graph])
def test_train_and_eval_set_the_mode(whole):
    model = whole(nn.Dropout(0.5))
    assert model.eval().forward(torch.ones(100)).all() and not model.train
    assert not model.train().forward(torch.ones(100)).all() and model.train
    assert model.train(False).forward(torch.ones(100)).all()


def test_train_is_saved_as_a_boolean():
    model, file = chain(nn.Tanh()).evaluate(), io.BytesIO()
    model.get(1).train = model.train
    legacy_nn.save(file, model)
    loaded = legacy_nn.load(io.BytesIO(file.getvalue()))
    assert vars(loaded)["train"] is False and loaded.get(1).train is False


@pytest.mark.parametrize("foreign", [torch.Tensor.numpy, torch.Tensor.tolist])
def test_an_array_or_a_list_of_numbers_gets_advice(foreign):
    model, x = chain(nn.Linear(2, 2)), torch.ones(2)
    model.forward(x)
    for call in (
        partial(model.forward, foreign(x)),
        partial(model.backward, x, foreign(x)),
        partial(nn.JoinTable(1).forward, [x, foreign(x)]),
        partial(nn.MSECriterion().forward, foreign(x), x),
    ):
        with pytest.raises(legacy_nn.LayerError, match=r"torch\.from_numpy"):
            call()


class WithoutDoubles(TorchFunctionMode):
    """Makes the meta device refuse float64, as mps does."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and result.is_meta and result.dtype == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        return result


def test_a_device_without_float64_asks_for_a_cast_before_anything_moves():
    model = chain(nn.Linear(2, 2), nn.Linear(2, 2).double())
    with WithoutDoubles():
        with pytest.raises(TypeError, match=r"\.float\(\)\.to\('meta'\)"):
            model.to("meta")
        assert model.get(1).weight.is_cpu
        assert model.float().to("meta").get(2).weight.is_meta


def unpooling():
    pool = nn.SpatialMaxPooling(2, 2)
    return chain(pool, nn.Tanh(), nn.SpatialMaxUnpooling(pool))


def pause_at_each_line(*_):
    time.sleep(0)
    return pause_at_each_line


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize(
    "build",
    [
        unpooling,
        lambda: chain(fork(nn.Tanh(), nn.Sigmoid()), nn.CAddTable(True)),
        lambda: filled(nn.Concat(1), graph(nn.Tanh()), nn.Identity()),
        lambda: nn.WeightNorm(nn.SpatialConvolution(1, 1, 1, 1)),
    ],
)
def test_threads_that_share_a_model_get_their_own_outputs(build, converted):
    model, inputs = build().evaluate(), torch.randn(3, 1, 4, 4)
    run = legacy_nn.to_torch(model) if converted else model.forward

    def count_wrong(x, expected):
        sys.settrace(pause_at_each_line)
        return sum(not torch.allclose(run(x), expected) for _ in range(5))

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(count_wrong, inputs, [run(x) for x in inputs])) == 0


class Slope(nn.Module):
    def __init__(self):
        super().__init__()
        self.alpha, self.gradAlpha = torch.tensor([2.0, 3]), torch.ones(2)

    def formula(self):
        return partial(torch.mul, other=self.alpha)

    def parameters(self):
        return [self.alpha], [self.gradAlpha]


class LuaStyleContainer(nn.Container):
    def updateOutput(self, input):
        self.output = self.get(1).updateOutput(input)
        return self.output

    def updateGradInput(self, input, gradOutput):
        return self.get(1).updateGradInput(input, gradOutput)

    def accGradParameters(self, input, gradOutput, scale=1):
        self.get(1).accGradParameters(input, gradOutput, scale)


@pytest.mark.parametrize("around", [lambda layer: layer, chain, graph, lambda layer: LuaStyleContainer().add(layer)])
def test_backwardUpdate_steps_what_parameters_lists(around):
    layer, x = Slope(), torch.tensor([4.0, 8])
    model = around(layer)
    model.forward(x)
    assert_close(model.backwardUpdate(x, torch.ones(2), 0.25), torch.tensor([2.0, 3]))
    assert (layer.alpha.tolist(), layer.gradAlpha.tolist()) == ([1, 1], [1, 1])


def test_dir_lists_the_add_ons_and_no_machinery():
    assert {"Linear", "gModule", "Sequencer", "Inception"} <= set(dir(nn))
    assert not {"core", "layers", "spatial"} & set(dir(nn))
    assert len(nn.__all__) == len(set(nn.__all__))


def test_maxNorm_shrinks_the_long_rows_of_a_softmax_tree():
    tree = nn.SoftMaxTree(2, {1: torch.tensor([2, 3])})
    tree.weight.copy_(torch.tensor([[3, 4], [0.3, 0.4]]))
    tree.maxNorm(1)
    assert_close(tree.weight, torch.tensor([[0.6, 0.8], [0.3, 0.4]]))
