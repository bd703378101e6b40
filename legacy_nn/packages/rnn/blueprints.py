"""The step modules of the LSTMs and GRUs, made of ordinary layers as in Lua.

An LSTM step leads from `[x, h, c]` to `[h, c]`, and a GRU step from `[x, h]` to `h`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ... import nn
from ...nn.core.container import ConcatTable, Sequential
from ...nn.core.module import Module
from ...nn.layers.linear import Linear
from ..nngraph import gModule
from .layers import LinearNoBias, SAdd

__all__: list[str] = []


def _filled(container: Any, modules: Sequence[Module]) -> Any:
    for module in modules:
        container.add(module)
    return container


def chain(*modules: Module) -> Any:
    return _filled(Sequential(), modules)


def branches(*modules: Module) -> Any:
    return _filled(ConcatTable(), modules)


def parallel(*modules: Module) -> Any:
    return _filled(nn.ParallelTable(), modules)


def _product(*modules: Module) -> Module:
    return chain(branches(*modules), nn.CMulTable())  # type: ignore[no-any-return]


def _sum(*modules: Module) -> Module:
    return chain(branches(*modules), nn.CAddTable())  # type: ignore[no-any-return]


FAST_LSTM_GATES = "igfo"
GRU_GATES = "rz"


def _named(layer: Module, name: str, gates: str) -> Any:
    """`layer`, noted as holding the weight `name` of a `Cell` for these `gates`, and their bias if it has one."""
    vars(layer)["_py_holds"] = name, gates
    return layer


class Design(NamedTuple):
    """The sizes of a cell, and its dropout, which keeps one mask for a whole sequence."""

    inputs: int
    outputs: int
    p: float = 0
    mono: bool = False

    def dropout(self) -> Module:
        return nn.Dropout(self.p, lazy=True, mono=self.mono)

    def from_input(self, gates: str) -> Any:
        return _named(Linear(self.inputs, len(gates) * self.outputs), "weight_ih", gates)

    def from_output(self, gates: str) -> Any:
        return _named(LinearNoBias(self.outputs, len(gates) * self.outputs), "weight_hh", gates)

    def projections(self, gates: str) -> tuple[Module, Module]:
        """The layers from the input and from the last output to all `gates`. Each gate has its own dropout."""

        def project(linear: Callable[[str], Any]) -> Any:
            if not self.p:
                return linear(gates)
            copies = branches(*(self.dropout() for _ in gates))
            return chain(copies, parallel(*map(linear, gates)), nn.JoinTable(2))

        return project(self.from_input), project(self.from_output)


def lstm(design: Design, peepholes: bool) -> dict[str, Module]:
    """The fields of an LSTM with a Linear for each gate."""

    def gate(letter: str, activation: Module, sees_cell: bool) -> Any:
        terms = parallel(
            chain(design.dropout(), design.from_input(letter)),
            chain(design.dropout(), design.from_output(letter)),
            *([_named(nn.CMul(design.outputs), "peepholes", letter)] if sees_cell else []),
        )
        return chain(*([] if sees_cell else [nn.NarrowTable(1, 2)]), terms, nn.CAddTable(), activation)

    # In the order in which Torch7 draws their weights.
    parts = {
        "inputGate": gate("i", nn.Sigmoid(), peepholes),
        "forgetGate": gate("f", nn.Sigmoid(), peepholes),
        "hiddenLayer": gate("g", nn.Tanh(), False),
        "outputGate": gate("o", nn.Sigmoid(), peepholes),
    }
    kept, added = _product(parts["forgetGate"], nn.SelectTable(3)), _product(parts["inputGate"], parts["hiddenLayer"])
    cell = _sum(kept, added)
    output = _product(parts["outputGate"], chain(nn.SelectTable(3), nn.Tanh()))
    step = chain(branches(nn.NarrowTable(1, 2), cell), nn.FlattenTable(), branches(output, nn.SelectTable(3)))
    return parts | {"cellLayer": cell, "recurrentModule": step}


def _gates(i2g: Module, o2g: Module, size: int, *activations: Module) -> list[Module]:
    split = nn.Reshape(len(activations), size), nn.SplitTable(1, 2)
    return [parallel(i2g, o2g), nn.CAddTable(), *split, parallel(*activations)]


def fast_lstm(i2g: Module, o2g: Module, size: int) -> Any:
    gates = chain(nn.NarrowTable(1, 2), *_gates(i2g, o2g, size, nn.Sigmoid(), nn.Tanh(), nn.Sigmoid(), nn.Sigmoid()))
    cell = _sum(chain(nn.NarrowTable(1, 2), nn.CMulTable()), _product(nn.SelectTable(3), nn.SelectTable(5)))
    return chain(
        branches(gates, nn.SelectTable(3)),
        nn.FlattenTable(),  # i, g, f, o, c
        branches(cell, nn.SelectTable(4)),
        nn.FlattenTable(),  # the new c, o
        branches(_product(chain(nn.SelectTable(1), nn.Tanh()), nn.SelectTable(2)), nn.SelectTable(1)),
    )


def fast_lstm_graph(i2g: Module, o2g: Module, size: int, batch_norm: Sequence[Any] | None = None) -> gModule:
    """`fast_lstm` as a graph. `batch_norm` is the eps, momentum and affine of recurrent batch normalisation."""

    def normalised(node: Any, features: int, name: str) -> Any:
        if batch_norm is None:
            return node
        layer = nn.BatchNormalization(features, *batch_norm)
        if layer.weight is not None:
            layer.weight.fill_(0.1)
        return layer(node).annotate(name=name)

    x, h, c = (nn.Identity()() for _ in range(3))
    from_input = normalised(i2g(x).annotate(name="i2h"), 4 * size, "bn_wx")
    from_output = normalised(o2g(h).annotate(name="h2h"), 4 * size, "bn_wh")
    if batch_norm is not None:
        from_output = nn.Add(4 * size)(from_output)
    i, g, f, o = (nn.CAddTable()([from_input, from_output]) - nn.Reshape(4, size) - nn.SplitTable(2)).split(4)
    cell = nn.CAddTable()([nn.CMulTable()([f - nn.Sigmoid(), c]), nn.CMulTable()([i - nn.Sigmoid(), g - nn.Tanh()])])
    output = nn.CMulTable()([o - nn.Sigmoid(), normalised(cell, size, "bn_c") - nn.Tanh()])
    return gModule([x, h, c], [output, cell])


def gru(design: Design, i2g: Module, o2g: Module) -> Any:
    def dropped(*modules: Module) -> Any:
        return chain(*modules, *([design.dropout()] if design.p else []))

    from_input = dropped(nn.SelectTable(1)).add(design.from_input("n"))
    from_output = dropped(nn.NarrowTable(2, 2), nn.CMulTable()).add(design.from_output("n"))
    candidate = chain(branches(from_input, from_output), nn.CAddTable(), nn.Tanh())
    return chain(
        branches(nn.Identity(), chain(*_gates(i2g, o2g, design.outputs, nn.Sigmoid(), nn.Sigmoid()))),
        nn.FlattenTable(),
        branches(nn.NarrowTable(1, 4), nn.SelectTable(2)),
        nn.FlattenTable(),  # x, h, r, z, h
        _sum(
            _product(candidate, chain(nn.SelectTable(4), SAdd(-1, True))), chain(nn.NarrowTable(4, 2), nn.CMulTable())
        ),
    )


def _stacked(*dimension: int) -> Any:
    return chain(nn.MapTable(nn.Unsqueeze(1)), nn.JoinTable(*dimension))


# Each leads from `[old state, feature]` to a candidate for the new state.
MUFURU_OPERATIONS = {
    "keep": lambda: nn.SelectTable(1),
    "replace": lambda: nn.SelectTable(2),
    "mul": lambda: nn.CMulTable(),
    "diff": lambda: nn.CSubTable(),
    "forget": lambda: chain(nn.SelectTable(1), nn.MulConstant(0)),
    "sqrt_diff": lambda: chain(nn.CSubTable(), nn.Abs(), nn.Sqrt(), nn.MulConstant(0.25)),
    "max": lambda: _stacked(1).add(nn.Max(1)),
    "min": lambda: _stacked(1).add(nn.Min(1)),
}


def mufuru(design: Design, operations: Sequence[Module]) -> Any:
    inputs, size, count = design.inputs, design.outputs, len(operations)
    reset = chain(parallel(Linear(inputs, size), Linear(size, size)), nn.CAddTable(), nn.Sigmoid())
    joined = branches(nn.SelectTable(1), chain(nn.NarrowTable(2, 2), nn.CMulTable()))
    feature = chain(joined, nn.JoinTable(2), Linear(inputs + size, size), nn.Sigmoid())
    shares = chain(nn.NarrowTable(1, 2), nn.JoinTable(2), Linear(inputs + size, count * size))
    shares.add(nn.View(count, size).setNumInputDims(1)).add(nn.Transpose((1, 2))).add(nn.SoftMax())
    candidates = chain(nn.NarrowTable(1, 2), branches(*operations), _stacked(1, 3))
    return chain(
        branches(nn.SelectTable(1), nn.SelectTable(2), reset),
        branches(nn.SelectTable(2), feature, shares),
        chain(_product(candidates, nn.SelectTable(3)), nn.Sum(1, 3)),
    )
