"""nnx's hierarchical softmax."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ... import nn
from ...functional.large_softmax import tree_log_probability
from ...nn.core.activity import Activity
from ...nn.core.arguments import default
from ...nn.core.container import Decorator
from ...nn.core.initialisation import reset_uniform
from ...nn.core.module import Formula, Module, Pass
from ...nn.core.registry import register
from ...t7.values import table_items


@register("nn.SoftMaxTree")
class SoftMaxTree(Module):
    """Of `[x, targets]`, each target's log-probability under a softmax over every family on its way to the root.

    `hierarchy` maps each parent's id to a vector of its children's. Ids count from 1, as do the keys of a list.

    Shape: `[(N, inputSize), (N)] -> (N)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("_nodeBuffer", "_multiBuffer")

    # The targets since the gradients were zeroed.
    _py_targets: tuple[Tensor, ...] = ()

    def __init__(
        self,
        inputSize: int,
        hierarchy: Mapping[int, Tensor] | Sequence[Tensor],
        rootId: int | None = 1,
        accUpdate: bool | None = None,
        static: bool | None = True,
        verbose: bool | None = None,
    ) -> None:
        super().__init__()
        self.inputSize, self.rootId = inputSize, default(rootId, 1)
        self.accUpdate, self.static = accUpdate, static is not False
        self._index({parent: torch.as_tensor(children).int() for parent, children in table_items(hierarchy)})
        self.weight, self.bias = torch.empty(self.nChildNode, inputSize), torch.empty(self.nChildNode)
        self.gradWeight, self.gradBias = torch.zeros_like(self.weight), torch.zeros_like(self.bias)
        self.reset()

    def _index(self, families: dict[int, Tensor]) -> None:
        """Lay the families out one after the other, and note where each node is."""
        self.parentIds = torch.tensor(list(families), dtype=torch.int32)
        self.childIds = torch.cat(list(families.values()))
        self.nParentNode, self.nChildNode = len(self.parentIds), len(self.childIds)
        self.maxParentId, self.maxChildId = max(families), int(self.childIds.max())
        self.minNodeId = min(*families, int(self.childIds.min()))
        self.maxNodeId = max(self.maxParentId, self.maxChildId)
        self.maxFamily = max(map(len, families.values()))
        if self.minNodeId < 1 or len(self.childIds.unique()) < self.nChildNode or self.rootId in self.childIds:
            raise ValueError("ids count from 1, and each node but the root must have one parent")
        self.parentChildren = torch.full((self.maxParentId, 2), -1, dtype=torch.int32)
        self.childParent = torch.full((self.maxChildId, 2), -1, dtype=torch.int32)
        start = 1
        for parent, children in families.items():
            self.parentChildren[parent - 1] = torch.tensor([start, len(children)])
            self.childParent[children - 1, 0] = parent
            self.childParent[children - 1, 1] = torch.arange(1, len(children) + 1, dtype=torch.int32)
            start += len(children)

        # Each parent with the families and the rows of weight that lie between it and the root.
        reached = [(self.rootId, 1, len(families[self.rootId]))] if self.rootId in families else []
        for parent, depth, rows in reached:
            below = (child for child in families[parent].tolist() if child in families)
            reached += [(child, depth + 1, rows + len(families[child])) for child in below]
        if len(reached) < len(families):
            raise ValueError(f"every parent must descend from the root, {self.rootId}")
        _, self.maxDept, self.maxFamilyPath = map(max, zip(*reached, strict=True))

    def reset(self, stdv: float | None = None) -> SoftMaxTree:
        reset_uniform(stdv, self.weight.numel(), self.weight, self.bias)
        return self

    def getNodeParameters(self, parentId: int) -> tuple[list[Tensor], list[Tensor]]:
        """One family's rows of the weight and the bias, and of their gradients."""
        if parentId not in self.parentIds:
            raise IndexError(f"node {parentId} has no children")
        start, count = map(int, self.parentChildren[parentId - 1])
        weights, gradients = ([tensor.narrow(0, start - 1, count) for tensor in group] for group in self.parameters())
        return weights, gradients

    def formula(self) -> Formula:
        return partial(
            tree_log_probability,
            weight=self.weight,
            bias=self.bias,
            parents=self.childParent,
            families=self.parentChildren,
            root=self.rootId,
            depth=self.maxDept,
            widest=self.maxFamily,
        )

    def _backward(self, input: Activity, gradOutput: Tensor, step: Pass) -> Activity:
        if step.scale is not None:
            self._py_targets = (torch.cat([*self._py_targets, input[1].flatten().long()]).unique(),)
        return super()._backward(input, gradOutput, step)

    def zeroGradParameters(self) -> None:
        super().zeroGradParameters()
        self._py_targets = ()

    def _visited_rows(self) -> Tensor:
        """Which rows of the weight belong to a family above a target, or all if there was no backward."""
        if not self._py_targets:
            return torch.ones_like(self.bias, dtype=torch.bool)
        parents, nodes = self.childParent[:, 0].long(), self._py_targets[0]
        visited = nodes[:0]
        while len(nodes):
            nodes = parents[nodes - 1].unique()
            visited, nodes = torch.cat([visited, nodes]), nodes[nodes != self.rootId]
        return torch.isin(parents[self.childIds.long() - 1], visited)

    def maxNorm(self, maxNorm: float | None = None) -> None:
        """Shrink to this length the weight's rows in the families visited since `zeroGradParameters`, or else all."""
        if maxNorm:
            rows = self._visited_rows()
            self.weight[rows] = self.weight[rows].renorm(2, 0, maxNorm)

    def updateParameters(self, learningRate: float) -> None:
        super().updateParameters(learningRate)
        # In files of 2014, maxNorm is a number, which every step applies.
        self.maxNorm(self._py_origin.hidden.get("maxNorm") if self._py_origin else None)

    def _saved_fields(self) -> dict[str, Any]:
        of_input, of_target = self._empty(), torch.empty(0, dtype=torch.int32)
        gradients = {"_gradInput": of_input, "_gradTarget": of_target, "gradInput": [of_input, of_target]}
        return super()._saved_fields() | gradients | {"updates": [], "batchSize": 0}


@register("nn.SoftMaxForest", when=lambda fields: {"experts", "gater", "modules"} <= fields.keys())
class SoftMaxForest(Decorator):
    """A mixture of SoftMaxTrees' log-probabilities, weighed by a gater with hidden layers of `gaterSize`.

    Shape: `[(N, inputSize), (N)] -> (N)`.
    """

    def __init__(
        self,
        inputSize: int,
        trees: Sequence[Any],
        rootIds: Sequence[int],
        gaterSize: Sequence[int] | None = None,
        gaterAct: Module | None = None,
        accUpdate: bool | None = None,
    ) -> None:
        self.smts = [SoftMaxTree(inputSize, tree, root, accUpdate) for tree, root in zip(trees, rootIds, strict=True)]
        self.experts, self.gater = nn.ConcatTable(), nn.Sequential().add(nn.SelectTable(1))
        self.experts.modules = list(self.smts)
        for size in gaterSize or ():
            self.gater.add(nn.Linear(inputSize, size)).add(default(gaterAct, nn.Tanh()).clone())
            inputSize = size
        self.gater.add(nn.Linear(inputSize, len(trees))).add(nn.SoftMax())
        self.trunk, self.mixture = nn.ConcatTable().add(self.gater).add(self.experts), nn.MixtureTable()
        self.module = nn.Sequential().add(self.trunk).add(self.mixture)
        super().__init__(self.module)
