"""Lowers an nngraph to a straight line of steps, in linear time and without recursion."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass

from ...nn.layers.table_arithmetic import CAddTable
from ...packages.nngraph.gmodule import Step, gModule
from ..plan.lowering import Site, lowers
from ..plan.recipe import Effects, Flow, Recipe
from ..runtime.modules import Graph
from .containers import layer_names


@dataclass
class _Value:
    """What is known of one slot."""

    flow: Flow
    # Whether it may be the memory of the graph's input.
    is_input: bool
    # Whether the output of an earlier reader may be its memory.
    is_aliased: bool = False


class _Lowering:
    def __init__(self, graph: gModule, site: Site) -> None:
        self.plan, self.site = graph._plan(), site
        self.values = [_Value(site.flow, is_input=True)]
        self.layers: dict[int, Recipe] = {}
        # The entries of a table are distinct, so picking one does not read the others.
        self.uses = Counter((slot, step.select) for step in self.plan for slot in step.inputs)
        self.unread = self.uses.copy()
        self.ways: defaultdict[int, set[int | None]] = defaultdict(set)
        for slot, select in self.uses:
            self.ways[slot].add(select)

    def _read(self, slot: int, select: int | None) -> Flow:
        value, ways, way = self.values[slot], self.ways[slot], (slot, select)
        is_also_split = None in ways and len(ways) > 1
        is_first = self.unread[way] == self.uses[way] and not is_also_split
        self.unread[way] -= 1
        others = self.unread[way] > 0 or value.is_aliased if select is None else self.uses[way] > 1
        return Flow(value.flow.shared or others or is_also_split, value.flow.writable and is_first, value.flow.ranks)

    def run(self, position: int, step: Step) -> None:
        flows = [self._read(slot, step.select) for slot in step.inputs]
        # An in-place sum overwrites only its first input.
        touched = step.inputs[:1] if type(step.module) is CAddTable else step.inputs
        flows = flows[: len(touched)]
        flow = Flow(any(each.shared for each in flows), all(each.writable for each in flows), ())
        flow = flows[0] if len(step.inputs) == 1 else flow
        if step.module is None:
            effects = Effects(
                writable=flow.writable and not flow.shared, ranks=flow.ranks if step.select is None else None
            )
        else:
            recipe = self.layers[position] = self.site.lower(step.module, flow)
            recipe.name = step.name or recipe.name
            effects = recipe.effects
        for slot in touched:
            self.values[slot].is_aliased |= effects.aliases
        is_input = effects.aliases and any(self.values[slot].is_input for slot in touched)
        self.values.append(_Value(flow.after(effects), is_input))


@lowers(gModule)
def _graph(module: gModule, site: Site) -> Recipe:
    lowering = _Lowering(module, site)
    for position, step in enumerate(lowering.plan):
        lowering.run(position, step)
    names = dict(zip(lowering.layers, layer_names(list(lowering.layers.values())), strict=True))
    steps = tuple((names.get(position), step.inputs, step.select) for position, step in enumerate(lowering.plan))
    lengths = {slot: int(step.parts) for slot, step in enumerate(lowering.plan, 1) if step.parts is not None}
    if module.nInputs > 1:
        lengths[0] = int(module.nInputs)
    if any(entry is not None and not 0 <= entry < lengths.get(slots[0], 0) for _, slots, entry in steps):
        raise ValueError("a node picks an entry of a table that is not split into that many")
    recipe = Recipe(Graph, steps, lengths, {names[position]: layer for position, layer in lowering.layers.items()})
    result = lowering.values[-1]
    return recipe.having(aliases=result.is_input, repeats=result.flow.shared, ranks=result.flow.ranks)
