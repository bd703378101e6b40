"""Lowers an nngraph to a straight line of steps, in linear time and without recursion."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ..nn.table_arithmetic import CAddTable
from ..packages.nngraph.gmodule import Step, gModule
from .containers import chain, layer_names, spared
from .lowering import Site, applied, lowers
from .modules import Graph, copy_of
from .recipe import Effects, Flow, Recipe


@dataclass
class _Value:
    """What is known of one slot."""

    flow: Flow
    # Whether it may be the memory of the graph's input.
    is_input: bool
    # Whether the output of an earlier reader may be its memory.
    is_aliased: bool = False
    # The steps that have read it, and have not yet been given a copy.
    readers: list[int] = field(default_factory=list)


class _Lowering:
    def __init__(self, graph: gModule, site: Site) -> None:
        self.plan, self.site = graph._plan(), site
        self.values = [_Value(site.flow._replace(writable=False), is_input=True)]
        self.layers: dict[int, Recipe] = {}
        self.writes = False
        # The entries of a table are distinct, so picking one does not read the others.
        self.unread = Counter((slot, step.select) for step in self.plan for slot in step.inputs)
        self.ways: defaultdict[int, set[int | None]] = defaultdict(set)
        for slot, select in self.unread:
            self.ways[slot].add(select)
        self.uses = self.unread.copy()

    def _read(self, slot: int, select: int | None) -> Flow:
        value, ways = self.values[slot], self.ways[slot]
        self.unread[slot, select] -= 1
        if select is None:
            others = self.unread[slot, None] > 0 or value.is_aliased or len(ways) > 1
        else:
            others = self.uses[slot, select] > 1 or None in ways
        return Flow(value.flow.shared or others, value.flow.writable and self.uses[slot, select] == 1, value.flow.ranks)

    def run(self, position: int, step: Step) -> None:
        flows = [self._read(slot, step.select) for slot in step.inputs]
        # An in-place sum overwrites only its first input.
        touched = step.inputs[:1] if type(step.module) is CAddTable else step.inputs
        flows = flows[: len(touched)]
        flow = Flow(any(each.shared for each in flows), all(each.writable for each in flows), ())
        flow = flows[0] if len(step.inputs) == 1 else flow
        if step.module is None:
            effects = Effects(ranks=flow.ranks if step.select is None else None)
        else:
            recipe = self.layers[position] = self.site.lower(step.module, flow)
            recipe.name = step.name or recipe.name
            effects = recipe.effects
        is_input = any(self.values[slot].is_input for slot in touched)
        if effects.writes:
            self.writes |= is_input
            for slot in touched:
                self._prepare_for_writing(slot)
        for slot in step.inputs:
            self.values[slot].is_aliased |= effects.aliases
            self.values[slot].readers.append(position)
        self.values.append(_Value(flow.after(effects), is_input and effects.aliases))

    def _prepare_for_writing(self, slot: int) -> None:
        """Keep from autograd's sight the memory that is about to be overwritten."""
        value, producer = self.values[slot], self.layers.get(slot - 1)
        for reader in value.readers:
            if reader in self.layers:
                self.layers[reader] = spared(self.layers[reader])
        value.readers = []
        if producer is not None and not value.flow.shared and not value.flow.writable:
            name, producer.name = producer.name, None
            self.layers[slot - 1] = chain([producer, applied(copy_of).having(aliases=False)])
            self.layers[slot - 1].name = name
            value.flow = value.flow._replace(writable=True)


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
    return recipe.having(
        aliases=result.is_input, repeats=result.flow.shared, writes=lowering.writes, ranks=result.flow.ranks
    )
