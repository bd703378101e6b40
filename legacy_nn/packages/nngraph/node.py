"""Graph nodes, held as Torch7 holds them so that saved graphs run there."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from ...nn.core.activity import describe
from ...nn.core.module import Module
from ...nn.core.registry import classes_named, register
from ...t7.errors import printable
from ...t7.values import LuaObject, Table, typename

__all__ = ["Node"]

# The table that a node of the forward graph shares with its twin in the backward graph.
Data: TypeAlias = dict[str, Any]


def listed(table: Any) -> list[Any]:
    """A table's entries 1, 2, ..., without the reverse entries that the graph package keeps beside them."""
    if not isinstance(table, Mapping):
        return list(table or ())
    entries: list[Any] = []
    while len(entries) + 1 in table:
        entries.append(table[len(entries) + 1])
    return entries


def indexed(entries: list[Any]) -> Table:
    """The table that maps positions to entries and entries to positions."""
    positions = range(1, len(entries) + 1)
    return Table([*zip(positions, entries, strict=True), *zip(entries, positions, strict=True)])


def name_of(data: Data) -> str | None:
    name = (data.get("annotations") or {}).get("name")
    return None if name is None else str(name)


def as_nodes(nodes: Any, role: str) -> list[Node]:
    given = list(nodes) if isinstance(nodes, list | tuple) else [nodes]
    if not given:
        raise ValueError(f"{role} is an empty list")
    for position, node in enumerate(given):
        if isinstance(node, Module):
            raise TypeError(f"{role}[{position}] is the module {typename(node)}: call it, to make a node of it")
        if not isinstance(node, Node):
            raise TypeError(f"{role}[{position}] must be a graph node, not {describe(node)}")
    if len(set(map(id, given))) < len(given):
        raise ValueError(f"{role} lists a node twice: put nn.Identity() on one of its uses")
    return given


@register("nngraph.Node")
class Node(LuaObject):
    """One use of a module in a graph. Calling a module on nodes, or on nothing, makes one."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.id = 0
        self.children: Any = Table()
        self.visited = self.marked = False
        data.setdefault("annotations", {})
        data.setdefault("mapindex", Table())
        data.setdefault("reverseMap", Table())

    @classmethod
    def _applying(cls, module: Module, *inputs: Any) -> Node:
        if len(inputs) > 1:
            raise TypeError("give several nodes as one list: module([first, second])")
        return cls({"module": module})._fed_by(as_nodes(inputs[0], "inputs") if inputs else [])

    def _fed_by(self, producers: list[Node]) -> Node:
        self.children = indexed(producers)
        self.data["mapindex"] = indexed([producer.data for producer in producers])
        for producer in producers:
            # An empty table is loaded as a list.
            consumers = producer.data["reverseMap"] = producer.data.get("reverseMap") or Table()
            consumers[self] = True
        return self

    @property
    def module(self) -> Module | None:
        """The module, which `data["module"]` holds. Nodes that only route have none."""
        return self.data.get("module")

    @property
    def name(self) -> str | None:
        """The name that `annotate` gave."""
        return name_of(self.data)

    def split(self, noutput: int) -> Any:
        """One node for each entry of this node's output, which is a table. `split(1)` gives the node bare."""
        if noutput < 1:
            raise ValueError(f"cannot split into {noutput} nodes")
        if noutput == 1:
            just_element: Any = classes_named("nngraph.JustElement")[0]
            return just_element()(self)
        table = Node({"nSplitOutputs": noutput})._fed_by([self])
        return tuple(Node({"selectindex": index})._fed_by([table]) for index in range(1, noutput + 1))

    def annotate(self, annotations: Mapping[str, Any] | None = None, **more: Any) -> Node:
        """Attach a `name`, a `description` or anything else."""
        self.data["annotations"] = {**(self.data.get("annotations") or {}), **(annotations or {}), **more}
        return self

    def __repr__(self) -> str:
        try:
            name = "" if self.name is None else f" {printable(self.name)}"
        except AttributeError:
            return "<damaged node>"
        module = f" of {self.module._heading()}" if isinstance(self.module, Module) else ""
        return f"<node{name}{module}>"
