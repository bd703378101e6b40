"""Counting a classifier's answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import image
from ..nn.core.registry import register
from ..t7.errors import printable
from ..t7.values import LuaObject, table_items


@register("optim.ConfusionMatrix", when=lambda fields: isinstance(fields.get("mat"), Tensor))
class ConfusionMatrix(LuaObject):
    """How often each class was taken for each other. Classes count from 1, and a target below 1 is left out.

    Args:
        nclasses: The number of classes, or a list of their names.
        classes: Their names.

    Attributes:
        mat: The counts (targets, predictions).
        valids: Each class's recall. It and those below are set by `updateValids` and by printing.
        unionvalids: Each class's intersection over union.
        totalValid: The share of right answers.
        averageValid: The mean recall of the classes that occurred. `averageUnionValid` is the same for the other.
    """

    def __init__(self, nclasses: int | Sequence[Any], classes: Sequence[Any] | None = None) -> None:
        if isinstance(nclasses, Sequence):
            classes = nclasses
            nclasses = len(classes)
        self.nclasses, self.classes = int(nclasses), list(classes or [])
        self.mat = torch.empty(self.nclasses, self.nclasses, dtype=torch.int64)
        self.zero()

    def zero(self) -> None:
        """Forget all answers."""
        self.mat.zero_()
        self.valids, self.unionvalids = (torch.zeros(self.nclasses, dtype=torch.float32) for _ in range(2))
        self.totalValid = self.averageValid = 0.0

    def add(self, prediction: Tensor | float, target: Tensor | float) -> None:
        """Count one answer. `prediction` and `target` are each a class, or a vector (nclasses,) of scores."""
        both = [torch.as_tensor(value) for value in (prediction, target)]
        if any(value.dim() > 1 for value in both):
            raise ValueError("add takes one answer: give a batch to batchAdd")
        self._count(*(value.view(1) if value.dim() == 0 else value.argmax(0, keepdim=True) + 1 for value in both))

    def batchAdd(self, predictions: Tensor, targets: Tensor) -> None:
        """Count a batch. `predictions` and `targets` are each classes (N,) or (N, 1), or scores (N, nclasses)."""
        self._count(_classes("predictions", predictions), _classes("targets", targets))

    def _count(self, predictions: Tensor, targets: Tensor) -> None:
        if len(predictions) != len(targets):
            raise ValueError(f"there are {len(predictions)} predictions for {len(targets)} targets")
        pairs = torch.stack([value.to(self.mat.device, torch.int64) for value in (targets, predictions)])
        pairs = pairs[:, pairs[0] >= 1]
        if len(wrong := pairs[(pairs < 1) | (pairs > self.nclasses)]):
            raise ValueError(f"the classes run from 1 to {self.nclasses}, so {int(wrong[0])} is none of them")
        self.mat.index_put_(tuple(pairs - 1), self.mat.new_ones(()), accumulate=True)

    def updateValids(self) -> None:
        """Compute the shares of right answers from the counts."""
        counts = self.mat.double()
        right, occurred = counts.diagonal(), counts.sum(1) > 0
        self.valids = (right / counts.sum(1)).float()
        self.unionvalids = (right / (counts.sum(1) + counts.sum(0) - right)).float()
        self.totalValid = float(right.sum() / counts.sum())
        self.averageValid = float(self.valids[occurred].double().mean())
        self.averageUnionValid = float(self.unionvalids[occurred].double().mean())

    def farFrr(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each class's rates of false rejection and false acceptance, or -1, and both for the classes that occurred."""
        totals = self.mat.double().sum(1, keepdim=True)
        shares, occurred = self.mat / totals.clamp(min=1), totals[:, 0] > 0
        rejected = 1 - shares.diagonal()
        accepted = (shares.sum(0) - shares.diagonal()) / (occurred.sum() - 1)
        return rejected.where(occurred, -1), accepted.where(occurred, -1), rejected[occurred], accepted[occurred]

    def _names(self) -> list[str]:
        names = dict(table_items(vars(self).get("classes") or []))
        return [printable(str(names.get(index, ""))) for index in range(1, self.nclasses + 1)]

    def __str__(self) -> str:
        self.updateValids()
        width = max(8, 1 + len(str(int(self.mat.max()) - 1)))
        lines, names = ["ConfusionMatrix:"], self._names()
        for index, (counts, valid) in enumerate(zip(self.mat.long().tolist(), self.valids.tolist(), strict=True)):
            row = "".join(f"{count:{width}d}" for count in counts)
            start, end = " [" if index else "[[", "]]" if index == self.nclasses - 1 else "] "
            name = f"\t[class: {names[index]}]" if any(names) else ""
            lines.append(f"{start}{row}{end}  {valid * 100:.3f}% {name}")
        lines.append(f" + average row correct: {self.averageValid * 100:.14g}% ")
        lines.append(f" + average rowUcol correct (VOC measure): {self.averageUnionValid * 100:.14g}% ")
        lines.append(f" + global correct: {self.totalValid * 100:.14g}%")
        return "\n".join(lines)

    __repr__ = __str__

    def render(self, sortmode: str = "score", display: bool = False, block: int = 25, legendwidth: int = 200) -> Tensor:
        """Draw each row as percentages, with its class's name and share of the targets.

        Args:
            sortmode: "score" puts the best classes first, and "occurrence" the commonest.
            display: Unused: no window is opened.
            block: The side of a cell, in pixels.
            legendwidth: The pixels for the names.

        Returns:
            (3, nclasses * block, nclasses * block + legendwidth), for `image.save`.
        """
        totals = self.mat.cpu().float().sum(1)
        shares, frequencies = self.mat.cpu() / totals.clamp(min=1)[:, None], totals / totals.sum()
        if sortmode not in ("score", "occurrence"):
            raise ValueError(f"sortmode is score or occurrence, not {sortmode!r}")
        order = (shares.diagonal() if sortmode == "score" else totals).argsort(descending=True, stable=True)
        shares, side, names = shares[order][:, order], self.nclasses * block, self._names()
        picture = torch.zeros(3, side, side + legendwidth)
        picture[..., :side] = shares.repeat_interleave(block, 0).repeat_interleave(block, 1)
        picture[:, block - 1 :: block, :side] = picture[..., block - 1 : side : block] = 0.1

        def write(text: str, left: int, row: int, level: int) -> None:
            options = {"color": [level] * 3, "wrap": False, "inplace": True}
            image.drawText(picture, text, left + 3, row * block + block // 2 - 6, options)

        for row, target in enumerate(order.tolist()):
            write(f"[{frequencies[target]:.2%} labels] {names[target] or target + 1}", side, row, 255)
            for column, share in enumerate(shares[row].tolist()):
                write(f"{share * 100:02.0f}", column * block, row, 0 if share > 0.5 else 200)
        return picture

    def _saved_fields(self) -> dict[str, Any]:
        scratch = {name: torch.empty(0, dtype=torch.float32) for name in ("_target", "_prediction", "_max")}
        indices = {name: torch.empty(0, dtype=torch.int64) for name in ("_pred_idx", "_targ_idx")}
        return super()._saved_fields() | scratch | indices


def _classes(what: str, values: Tensor) -> Tensor:
    if values.dim() not in (1, 2):
        raise ValueError(f"the {what} must have 1 or 2 dimensions, not {values.dim()}")
    return values.flatten() if values.dim() == 1 or values.shape[1] == 1 else values.argmax(1) + 1
