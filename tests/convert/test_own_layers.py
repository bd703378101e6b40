"""Users' classes convert from their formula, or are refused by name."""

import math
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as functional
from making import chain, fork
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn

SHIFT = 0.25


def listed(x):
    """Has the name of one of the library's helpers."""
    return functional.softplus(x) + SHIFT * math.pi


def gate(x, weight, offset, training):
    return listed(x) * weight + offset * training


class Maths(nn.Module):
    def __init__(self, function, **keywords):
        super().__init__()
        self._py_formula = partial(function, **keywords)

    def formula(self):
        return self._py_formula


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.offset = torch.randn(3), torch.randn(3)

    def formula(self):
        return partial(gate, weight=self.weight, offset=self.offset, training=bool(self.train))


def test_a_formula_is_enough(convert):
    model, x = chain(fork(Gate(), nn.Identity()), nn.CAddTable()).training(), torch.randn(2, 3)
    net = convert(model)
    assert [len(list(net.parameters())), len(list(net.buffers()))] == [1, 1]
    assert_close(net(x), model.forward(x))
    assert_close(net.eval()(x), model.evaluate().forward(x))


def test_torchs_own_and_nested_functions(convert):
    power = 3

    def cube(x):
        return x**power

    model, x = chain(Maths(cube), Maths(torch.clamp, min=-math.inf, max=0.5)), torch.randn(9)
    assert_close(convert(model)(x), model.forward(x))


class Doubled(nn.Linear):
    def updateOutput(self, input):
        return 2 * super().updateOutput(input)


class Reversed(nn.Sequential):
    def updateGradInput(self, input, gradOutput):
        return -super().updateGradInput(input, gradOutput)


class OnlyForward(nn.Module):
    def updateOutput(self, input):
        return input


class Renamed(nn.Linear):
    pass


class Sharper(nn.Tanh):
    def formula(self):
        return partial(torch.sign)


def test_subclasses_that_override_nothing_or_the_formula(convert):
    model, x = chain(Renamed(3, 3), Sharper()), torch.randn(3)
    assert_close(convert(model)(x), model.forward(x))


def test_all_refusals_come_at_once():
    patched, tanh = nn.Tanh(), nn.Tanh()
    patched.updateOutput = lambda x: x
    model = chain(Doubled(2, 2), fork(nn.ReLU(), Reversed()), OnlyForward(), patched, Maths(tanh.forward))
    with pytest.raises(legacy_nn.ConversionError, match="Doubled at 1: its updateOutput") as caught:
        legacy_nn.to_torch(model)
    places = [(layer.path, layer.typename) for layer in caught.value.layers]
    assert places == [("1", "Doubled"), ("2.2", "Reversed"), ("3", "OnlyForward"), ("4", "nn.Tanh"), ("5", "Maths")]


def test_a_following_sum_that_is_overridden_is_not_folded_away():
    class Mean(nn.CAddTable):
        def updateOutput(self, input):
            return super().updateOutput(input) / 2

    with pytest.raises(legacy_nn.ConversionError, match="Mean at 2"):
        legacy_nn.to_torch(chain(fork(nn.Tanh(), nn.Identity()), Mean()))


def through_numpy(x):
    return x * np.pi


@pytest.mark.parametrize(("function", "reason"), [(through_numpy, "needs numpy"), (lambda x: x, "lambda")])
def test_source_that_could_not_stand_alone_is_refused(tmp_path, function, reason):
    model = chain(nn.Tanh(), Maths(function))
    legacy_nn.to_torch(model)
    with pytest.raises(legacy_nn.ConversionError, match=f"Maths at 2: .*{reason}"):
        legacy_nn.to_source(model, tmp_path / "out")
    assert not list(tmp_path.iterdir())
