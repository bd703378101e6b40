"""Linear layers of sparse input. Their gradients are dense."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional import sparse
from ..core.activity import Activity
from ..core.arguments import default
from ..core.changed import Changed
from ..core.initialisation import reset_uniform
from ..core.module import Formula, Module, Pass
from ..core.registry import register

__all__ = ["IndexLinear", "SparseLinear"]


class _Sparse(Module):
    weight: Tensor
    bias: Tensor
    weightDecay: float = 0
    doGradInput: bool = False
    # The columns of each batch since the gradients were zeroed, which weight decay is confined to.
    _py_columns: tuple[Tensor, ...] = ()

    def reset(self, stdv: float | None = None) -> Any:
        reset_uniform(stdv, self.weight.shape[1], self.weight, self.bias)
        self.bias.mul_(1e-6)
        return self

    def zeroGradParameters(self) -> None:
        super().zeroGradParameters()
        self._py_columns = ()

    def accUpdateGradParameters(self, input: Activity, gradOutput: Tensor, lr: float) -> None:
        pending = self._py_columns
        self._step_alone(input, gradOutput, lr)
        self._py_columns = pending

    def _compute(self, input: Activity) -> Tensor:
        try:
            return super()._compute(input)
        except IndexError as error:
            raise ValueError("a key names no column of this layer") from error

    def _accumulate(self, entries: sparse.Entries, gradOutput: Tensor, gradTable: Tensor, scale: float) -> Tensor:
        """Add to the gradients of the table (in, out) and the bias, and give each entry's scaled gradOutput."""
        rows = gradOutput.reshape(entries.batch[0] if entries.batch else 1, len(self.bias)) * scale
        self._gradient("gradBias", self.bias).add_(rows.sum(0))
        gradTable.index_add_(0, entries.columns, rows[entries.samples] * entries.values[:, None])
        if self.weightDecay:
            self._py_columns += (entries.columns,)
        return rows[entries.samples]


@register("nn.SparseLinear")
class SparseLinear(Changed, _Sparse):
    """A Linear whose sample is a matrix of rows (index, value). A batch is a list of them, or a 3D tensor.

    With `doGradInput`, gradInput has such a row for every index. `weightDecay * weight` is added to gradWeight.

    Shape: `([N,] entries, 2) -> ([N,] outputSize)`.
    """

    _departs_from_formula = "gradInput lists every column, and weight decay is added"
    _state_fields: ClassVar[tuple[str, ...]] = ("lastInput", "formatted_input")

    def __init__(self, inputSize: int, outputSize: int, doGradInput: bool | None = False) -> None:
        super().__init__()
        self.weightDecay = 0
        self.doGradInput = bool(doGradInput)
        self.weight, self.gradWeight = torch.empty(outputSize, inputSize), torch.zeros(outputSize, inputSize)
        self.bias, self.gradBias = torch.empty(outputSize), torch.zeros(outputSize)
        self.gradInput = []
        self.reset()

    def formula(self) -> Formula:
        return partial(sparse.sparse_linear, weight=self.weight, bias=self.bias)

    def _backward(self, input: Activity, gradOutput: Tensor, step: Pass) -> Activity:
        if step.scale is not None:
            gradWeight = self._gradient("gradWeight", self.weight)
            entries = sparse.pair_entries(input, self.weight.shape[1])
            self._accumulate(entries, gradOutput, gradWeight.t(), step.scale)
            if self.weightDecay:
                gradWeight.add_(self.weight, alpha=self.weightDecay)
        stacked = isinstance(input, Tensor) and input.dim() == 3
        if self.oldMaths and isinstance(input, Tensor) and not stacked:
            return torch.stack([input[:, 0], gradOutput @ self.weight[:, input[:, 0].long() - 1]], 1)
        if not (step.wants_input and self.doGradInput):
            return torch.zeros_like(input) if stacked else []
        values = torch.atleast_2d(gradOutput) @ self.weight
        indices = torch.arange(1, values.shape[1] + 1, dtype=values.dtype, device=values.device)
        pairs = torch.stack([indices.expand_as(values), values], 2)
        return pairs if stacked else list(pairs)

    def updateParameters(self, learningRate: float) -> None:
        if len(self._py_columns) != 1:
            super().updateParameters(learningRate)
            return
        # After a single batch, Torch7 visits only that batch's columns.
        columns = self._py_columns[0].unique()
        self.weight[:, columns] -= learningRate * self.gradWeight[:, columns]
        self.bias.sub_(self.gradBias, alpha=learningRate)

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"sparseUpdate": 0, "lastInput": None, "formatted_input": None}


@register("nn.IndexLinear")
class IndexLinear(_Sparse):
    """A Linear with `weight` (in, out) whose input is [keys, values], [lists of each] or [keys, values, sizes].

    Keys count from `1 - keysOffset`. With `normalize`, values are divided by the largest that training has seen for
    their key. An update shrinks a key's row by `weightDecay` for each time that the key occurred.

    Shape: `[keys, values] -> ([N,] outputSize)`.
    """

    _departs_from_formula = "gradInput lists every key"
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("gradWeightBuffer", "valuesBuffer", "normalizedValues")
    _state_fields: ClassVar[tuple[str, ...]] = ("keys", "values", "lkeys", "lvalues", "updateKeys", "updateKeysBuffer")

    normalize: int = 0
    offset: int = -1

    def __init__(
        self,
        inputSize: int,
        outputSize: int,
        doGradInput: bool | None = False,
        keysOffset: int | None = 0,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        normalize: bool | None = False,
    ) -> None:
        super().__init__()
        self.normalize = 4 if normalize else 0
        self.weight = torch.zeros(inputSize, outputSize + self.normalize) if weight is None else weight
        self.bias = torch.zeros(outputSize) if bias is None else bias
        self.inputSize, self.outputSize = self.weight.shape[0], self.weight.shape[1] - self.normalize
        self.weightDecay = 0
        self.doGradInput = bool(doGradInput)
        self.offset = default(keysOffset, 0) - 1
        self.gradBias = torch.zeros_like(self.bias)

    def reset(self, stdv: float | None = None) -> IndexLinear:
        super().reset(stdv)
        self.weight[:, : self.normalize] = 0
        return self

    def formula(self) -> Formula:
        if self.weight.shape[1] != len(self.bias) + self.normalize:
            raise ValueError(f"{self.weight.shape[1]} columns of weight do not fit a bias of {len(self.bias)}")
        weight, bias = self.weight, self.bias
        return partial(sparse.index_linear, weight=weight, bias=bias, offset=self.offset, training=bool(self.train))

    def _backward(self, input: Activity, gradOutput: Tensor, step: Pass) -> Activity:
        if step.wants_input and self.doGradInput and self.normalize:
            raise ValueError("as in Torch7, there is no gradInput when normalizing")
        table = self.weight[:, self.normalize :]
        if step.scale is not None:
            entries = sparse.keyed_entries(input, len(table), self.offset)
            if self.normalize:
                entries = sparse.max_normalized(entries, self.weight, training=False)
            gradWeight = self._gradient("gradWeight", self.weight)
            gradients = self._accumulate(entries, gradOutput, gradWeight[:, self.normalize :], step.scale)
            if self.normalize:
                gradWeight[:, 3].index_add_(0, entries.columns, (gradients * table[entries.columns]).sum(1))
        if not (step.wants_input and self.doGradInput):
            return []
        values = gradOutput @ table.t()
        keys = torch.arange(1, len(table) + 1, device=table.device).expand(values.shape).clone()
        return [keys, values] if isinstance(input[0], Tensor) else [list(keys), list(values)]

    def updateParameters(self, learningRate: float) -> None:
        if self._py_columns:
            columns, counts = torch.cat(self._py_columns).unique(return_counts=True)
            self.weight[columns, self.normalize :] *= (1 - self.weightDecay) ** counts[:, None].to(self.weight)
        super().updateParameters(learningRate)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Torch7's gradWeight has a row for each key of the last batch.
        vars(self).pop("gradWeight", None)

    def _saved_fields(self) -> dict[str, Any]:
        running = {"cumSumSizes": [], "keys": [], "gradWeight": [], "counter": 1}
        fresh = {"running": running, "sizesCache": [], "cumSumSizesCache": [], "gradWeight": self._empty()}
        return super()._saved_fields() | fresh
