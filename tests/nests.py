"""Random nests and graphs, full of in-place layers and shared memory. Each maps (2, 3) to (2, 3)."""

import random

import torch
from making import chain, filled, fork

from legacy_nn import nn

ALIASES = [nn.Identity, nn.Contiguous, lambda: nn.View(2, 3)]
IN_PLACE = [
    lambda: nn.ReLU(True),
    lambda: nn.LeakyReLU(0.3, True),
    lambda: nn.ELU(1, True),
    lambda: nn.HardTanh(-0.8, 0.9, True),
    lambda: nn.MulConstant(-2, True),
    lambda: nn.AddConstant(0.3, True),
    lambda: nn.Dropout(0.25, True, True),
]
OTHERS = [
    nn.Tanh,
    nn.Sigmoid,
    nn.SoftMax,
    nn.SoftSign,
    nn.Mul,
    lambda: nn.Linear(3, 3),
    lambda: nn.Linear(3, 3),
    lambda: nn.BatchNormalization(3),
    lambda: nn.Dropout(0.5),
    # Without a weight, its gradient is the true one.
    lambda: nn.L1Penalty(0),
]


def leaf(rng, depth):
    return rng.choice(rng.choice([ALIASES, IN_PLACE, IN_PLACE, OTHERS, OTHERS]))()


def several(rng, depth, count=None):
    return [block(rng, depth) for _ in range(count or rng.randint(2, 3))]


def merge(rng):
    return nn.CMulTable() if rng.random() < 0.25 else nn.CAddTable(rng.random() < 0.7)


def sequence(rng, depth):
    return chain(*several(rng, depth))


def branches(rng, depth):
    return chain(fork(*several(rng, depth)), merge(rng))


def side_by_side(rng, depth):
    return chain(fork(*several(rng, 0, 2)), filled(nn.ParallelTable(), *several(rng, depth, 2)), merge(rng))


def mapped(rng, depth):
    return chain(fork(*several(rng, 0, 2)), nn.MapTable(block(rng, depth)), merge(rng))


def joined(rng, depth):
    return chain(filled(nn.Concat(2), *several(rng, depth, 2)), nn.Linear(6, 3))


def table_twice(rng, depth):
    uses = [merge(rng), chain(nn.SelectTable(rng.choice([1, 2])), block(rng, depth))]
    return chain(fork(*several(rng, 0, 2)), fork(*rng.sample(uses, 2)), merge(rng))


def rows(rng, depth):
    """In-place layers on single rows, which a sibling reads whole."""
    each = [chain(rng.choice(IN_PLACE)(), nn.Unsqueeze(1)) for _ in range(2)]
    split = chain(nn.SplitTable(1), filled(nn.ParallelTable(), *each), nn.JoinTable(1))
    uses = [rng.choice([split, filled(nn.Parallel(1, 1), *each)]), block(rng, depth)]
    return chain(fork(*rng.sample(uses, 2)), merge(rng))


def replicated(rng, depth):
    return chain(nn.Replicate(2), nn.SplitTable(1), filled(nn.ParallelTable(), *several(rng, depth, 2)), merge(rng))


def graph(rng, depth):
    nodes = [nn.Identity()()]
    for _ in range(rng.randint(1, 4)):
        kind = rng.random()
        if kind < 0.3 and len(nodes) > 1:
            nodes.append(merge(rng)(rng.sample(nodes, 2)))
        elif kind < 0.4:
            nodes += fork(*several(rng, 0, 2))(rng.choice(nodes)).split(2)
        elif kind < 0.5:
            table = fork(*several(rng, 0, 2))(rng.choice(nodes))
            nodes += [merge(rng)(table), nn.SelectTable(rng.choice([1, 2]))(table)]
        else:
            nodes.append(block(rng, depth)(rng.choice(nodes)))
    return nn.gModule(nodes[:1], [nn.CAddTable()(rng.sample(nodes, len(nodes)))])


KINDS = [leaf, sequence, branches, branches, side_by_side, mapped, joined, table_twice, rows, replicated, graph, graph]


def block(rng, depth):
    return rng.choice(KINDS if depth else [leaf])(rng, depth - 1)


def random_nest(seed):
    """A model in evaluate mode, an input and a gradOutput."""
    torch.manual_seed(seed)
    rng = random.Random(seed)
    model = chain(*[nn.Linear(3, 3)] * (seed % 2), block(rng, 1 + seed % 3)).evaluate()
    # A bias of zero would put values on the kinks of the activations.
    for weight in model.parameters()[0]:
        weight.uniform_(-1, 1)
    x = torch.randn(2, 3)
    # MapTable makes its clones on the first call.
    model.forward(x.clone())
    return model, x, torch.randn(2, 3)
