"""The modules that nngraph adds."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from ...functional.nesting import just_element, just_table
from ...nn.core.activity import Activity, map_tensors, zeros_like
from ...nn.core.criterion import Criterion
from ...nn.core.module import Formula, Module, Pass
from ...nn.core.registry import register
from ...nn.layers.shape import Identity
from .node import Node, as_nodes

__all__ = ["JustElement", "JustTable", "ModuleFromCriterion", "nest"]


@register("nngraph.JustElement")
class JustElement(Module):
    """`[x]` gives `x`.

    Shape: `[x] -> x`.
    """

    def formula(self) -> Formula:
        return partial(just_element)

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        return [gradOutput]

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"gradInput": []}


@register("nngraph.JustTable")
class JustTable(Module):
    """`x` gives `[x]`.

    Shape: `x -> [x]`.
    """

    def formula(self) -> Formula:
        return partial(just_table)

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        return just_element(gradOutput)

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"output": []}


@register("nn.ModuleFromCriterion")
class ModuleFromCriterion(Module):
    """`[prediction, target]` gives the loss, as a tensor of one number. The target's gradient is zero.

    Shape: `[prediction, target] -> (1)`.
    """

    def __init__(self, criterion: Criterion) -> None:
        super().__init__()
        self.criterion = criterion

    def updateOutput(self, input: Activity) -> Activity:
        prediction, target = input
        like = prediction if isinstance(prediction, torch.Tensor) else self.output
        self.output = like.new_tensor([self.criterion.forward(prediction, target)])
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        if not step.wants_input:
            return None
        prediction, target = input
        gradient = self.criterion.backward(prediction, target)
        return [map_tensors(lambda part: part * gradOutput[0], gradient), zeros_like(target)]

    def _saved_fields(self) -> dict[str, Any]:
        empty = self._empty()
        return super()._saved_fields() | {"output": empty.new_zeros(1), "gradInput": [empty, empty.clone()]}


def nest(nodes: Any) -> Node:
    """A node whose value is a table with the shape of the nested list `nodes`."""
    if not isinstance(nodes, list | tuple) or not nodes:
        return as_nodes(nodes, "nodes")[0]
    joiner: Any = JustTable if len(nodes) == 1 else Identity
    return Node._applying(joiner(), [nest(node) for node in nodes])
