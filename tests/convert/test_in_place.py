"""In-place layers change results where memory is shared, and must not break autograd anywhere."""

import pytest
import torch
from locations import RECORDED
from making import chain
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.convert.plan.lowering import lower
from legacy_nn.nn.core.activity import map_tensors, tensors_of
from legacy_nn.t7.sharing import storage_key


def test_the_flag_stays_where_it_saves_memory():
    net = legacy_nn.to_torch(chain(nn.ReLU(True), nn.Linear(2, 2), nn.ReLU(True), nn.Tanh(), nn.ReLU(True)))
    assert [module.inplace for module in net if isinstance(module, torch.nn.ReLU)] == [False, True, False]


def test_layers_said_to_give_new_memory_do():
    checked = 0
    for path in sorted((RECORDED / "nn").glob("*.t7")):
        recording = legacy_nn.load(path)
        if not lower(recording["model"])[0].effects.aliases and "batch_of_one" not in path.name:
            x = map_tensors(torch.clone, recording["input"])
            outputs = set(map(storage_key, tensors_of(recording["model"].forward(x))))
            assert not outputs & set(map(storage_key, tensors_of(x))) or "inplace" in path.name, path.name
            checked += 1
    assert checked > 300


@pytest.mark.parametrize("flag", [True, False])
def test_a_skip_connection_sees_the_change(convert, flag):
    start = nn.Linear(3, 3)()
    model = nn.gModule([start], [nn.JoinTable(1)([nn.Tanh()(nn.LeakyReLU(0.2, flag)(start)), start])])
    x = torch.randn(3)
    assert_close(convert(model)(x), model.forward(x))
