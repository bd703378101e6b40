"""Orders a new graph as nngraph does. Parameter order and in-place modules depend on that order."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ...nn.core.registry import register
from ...t7.values import LuaObject, typename
from .node import Node, indexed, listed

__all__: list[str] = []


@register("graph.Edge")
class Edge(LuaObject):
    def __init__(self, start: Node, end: Node) -> None:
        vars(self).update({"from": start, "to": end})


@register("graph.Graph")
class Graph(LuaObject):
    def __init__(self, edges: list[tuple[Node, Node]]) -> None:
        nodes = list(dict.fromkeys(node for edge in edges for node in edge))
        for number, node in enumerate(nodes, 1):
            node.id = number
        self.nodes = indexed(nodes)
        self.edges = indexed([Edge(*edge) for edge in edges])


def _breadth_first(roots: list[Node]) -> list[Node]:
    order, seen = list(roots), set(roots)
    for node in order:
        fresh = [child for child in listed(node.children) if child not in seen]
        seen.update(fresh)
        order += fresh
    return order


def _children_first(roots: list[Node]) -> list[Node]:
    order: list[Node] = []
    seen: set[Node] = set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, finished = pending.pop()
        if finished:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((child, False) for child in reversed(listed(node.children)))]
    return order


def _check(inputs: list[Node], outputs: list[Node]) -> None:
    for node in inputs:
        if listed(node.data["mapindex"]):
            raise ValueError(f"the input {node} is fed by another node, or belongs to another graph")
    nodes = _breadth_first(outputs)
    reached, given = set(nodes), set(inputs)
    for node in inputs:
        if node not in reached:
            raise ValueError(f"the input {node} does not lead to an output")
    for node in nodes:
        if not node.children and node not in given and typename(node.module) != "nnop.Parameters":
            raise ValueError(f"{node} has nothing to feed it, and is not among the inputs")
        for consumer in node.data["reverseMap"]:
            if consumer not in reached:
                index = consumer.data.get("selectindex")
                unused = consumer if index is None else f"part {index} of the split of {listed(node.children)[0]}"
                raise ValueError(f"{unused} does not lead to an output")


def wire(inputs: list[Node], outputs: list[Node]) -> dict[str, Any]:
    """The fields of the gModule from `inputs` to `outputs`. If there is none, the nodes stay as they were."""
    _check(inputs, outputs)
    outnode, innode = Node({})._fed_by(outputs), Node({})
    for node, source in zip(inputs, innode.split(len(inputs)) if len(inputs) > 1 else [innode], strict=True):
        node._fed_by([source])

    # The user's nodes point at their producers, and so form the backward graph. Twins form the forward one.
    nodes = _breadth_first([outnode])
    edges = [(node, producer) for node in nodes for producer in listed(node.children)]
    twin = {node: Node(node.data) for node in nodes}
    consumers = defaultdict(list)
    for node, producer in edges:
        consumers[producer].append(twin[node])
    for producer, fed in consumers.items():
        twin[producer].children = indexed(fed)
    backward_graph = Graph(edges)
    forward_graph = Graph([(twin[producer], twin[node]) for node, producer in edges])
    for node in twin.values():
        node.data["forwardNodeId"] = node.id

    original = {forward: node for node, forward in twin.items()}
    return {
        "bg": backward_graph,
        "fg": forward_graph,
        "innode": twin[innode],
        "outnode": outnode,
        "nInputs": len(inputs),
        "forwardnodes": [twin[node] for node in _children_first([outnode])],
        "backwardnodes": [original[node] for node in _children_first([twin[n] for n in nodes if not n.children])],
    }
