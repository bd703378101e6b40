"""In-place layers change results where memory is shared, and must not break autograd anywhere."""

import random

import pytest
import torch
from locations import RECORDED
from making import chain, filled, fork
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.convert.plan.lowering import lower
from legacy_nn.nn.core.activity import map_tensors, tensors_of
from legacy_nn.t7.sharing import storage_key

LEAVES = [
    nn.Identity,
    nn.Tanh,
    lambda: nn.Linear(3, 3),
    lambda: nn.View(3),
    lambda: nn.Dropout(0.5),
    lambda: nn.ReLU(True),
    lambda: nn.LeakyReLU(0.3, True),
    lambda: nn.MulConstant(-2, True),
    lambda: nn.AddConstant(0.5, True),
]


def random_graph(rng, depth):
    nodes = [nn.Identity()()]
    for _ in range(rng.randint(1, 5)):
        if len(nodes) > 1 and rng.random() < 0.3:
            nodes.append(nn.CAddTable(rng.random() < 0.5)(rng.sample(nodes, 2)))
        else:
            nodes.append(random_model(rng, depth)(rng.choice(nodes)))
    return nn.gModule(nodes[:1], [nn.CAddTable()(rng.sample(nodes, len(nodes)))])


def random_model(rng, depth):
    kind = rng.randrange(6) if depth else 0
    if kind == 0:
        return rng.choice(LEAVES)()
    if kind == 1:
        return random_graph(rng, depth - 1)
    parts = [random_model(rng, depth - 1) for _ in range(rng.randint(2, 3))]
    if kind == 2:
        return chain(fork(*parts), nn.CAddTable(rng.random() < 0.5))
    if kind == 3:
        return chain(fork(*[nn.Identity() for _ in parts]), filled(nn.ParallelTable(), *parts), nn.CMulTable())
    return chain(*parts)


def test_random_structures_keep_their_numbers(convert, doubles):
    for seed in range(150):
        model, x = random_model(random.Random(seed), 1 + seed % 3).evaluate(), torch.randn(2, 3)
        net, given = convert(model), x.clone()
        assert_close(net(given), model.forward(x.clone()), msg=f"seed {seed}")
        assert torch.equal(given, x), f"seed {seed}"


def test_random_structures_have_the_true_gradient(doubles):
    for seed in range(150):
        net = legacy_nn.to_torch(random_model(random.Random(seed), 1 + seed % 3).evaluate())
        assert torch.autograd.gradcheck(net, torch.randn(2, 3, requires_grad=True), fast_mode=True), f"seed {seed}"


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
