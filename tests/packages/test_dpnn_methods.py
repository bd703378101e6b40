"""The methods that dpnn gives every module. tests/data/lua/scripts has their numbers from Torch7."""

import pytest
import torch
from making import saved_and_loaded

from legacy_nn import nn

pytestmark = pytest.mark.usefixtures("doubles")


def with_gradients_of_one(*layers):
    model = nn.Sequential()
    for layer in layers:
        model.add(layer)
    for gradient in model.parameters()[1]:
        gradient.fill_(1)
    return model


@pytest.mark.parametrize(("by_layer", "norms"), [(False, [0.6, 0.8]), (True, [1, 1])])
def test_gradients_are_clipped_together_or_by_layer(by_layer, norms):
    model = with_gradients_of_one(nn.Linear(3, 3, False), nn.Tanh(), nn.Linear(4, 4, False))
    assert model.gradParamClip(1, by_layer) == 5
    assert [float(gradient.norm()) for gradient in model.parameters()[1]] == pytest.approx(norms)


def test_a_layers_own_setting_comes_first():
    model = with_gradients_of_one(nn.Linear(2, 2), nn.Linear(2, 2))
    model.get(2).wdFactor = 0
    model.weightDecay(0.5)
    torch.testing.assert_close(model.get(1).gradWeight, 1 + 0.5 * model.get(1).weight)
    assert all((gradient == 1).all() for gradient in model.parameters()[1][1:])


def test_a_field_named_weight_decay_stays_a_field():
    model = with_gradients_of_one(nn.SparseLinear(3, 2), nn.Linear(2, 2))
    model.get(2).weightDecay = 0.25
    model = saved_and_loaded(model)
    model.weightDecay(1)
    assert [layer.weightDecay for layer in model.modules] == [0, 0.25]
    torch.testing.assert_close(model.get(2).gradWeight, 1 + model.get(2).weight)


def test_a_step_clone_keeps_the_recurrent_layers():
    model = nn.Sequential().add(nn.Linear(2, 2)).add(nn.GRU(2, 2))
    twin = model.stepClone()
    assert twin.get(1) is not model.get(1)
    assert twin.get(1).weight is model.get(1).weight
    assert twin.get(2) is model.get(2)
    assert model.sharedClone().get(2) is not model.get(2)


@pytest.mark.parametrize(("mode", "sizes"), [("heavy", (2, 6)), ("medium", (0, 6)), ("light", (0, 0))])
def test_serial_saves_less_and_leaves_the_model_alone(mode, sizes):
    layer, x = nn.Linear(3, 2), torch.randn(3)
    model = getattr(layer.Serial("torch.FloatTensor"), f"{mode}Serial")()
    output = model.forward(x)
    loaded = saved_and_loaded(model)
    assert (loaded.get(1).output.numel(), loaded.get(1).gradWeight.numel()) == sizes
    assert (layer.output is output, layer.gradWeight.numel(), layer.weight.dtype) == (True, 6, torch.float64)
    torch.testing.assert_close(loaded(x.float(), torch.ones(2).float())[0], output.float())
