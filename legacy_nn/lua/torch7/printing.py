"""Tensors and storages as Torch7 prints them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product

from torch import Tensor

from ...t7.layout import tensor_type
from ...t7.values import Storage
from .storages import class_name

_LINE_WIDTH = 80


@dataclass
class _Style:
    """How all the numbers of one tensor are written: a format, its width, and a factor taken out in front."""

    kind: str
    width: int
    scale: float = 1

    def number(self, value: float) -> str:
        value /= self.scale
        if self.kind != "d" and value and value * 2**16 % 1 == 0:  # LuaJIT rounds halves away from zero.
            value = math.nextafter(value, value * 2)
        return f"%{self.width or ''}{self.kind}" % value

    def heading(self) -> str:
        return "" if self.scale == 1 else f"{self.scale:g} *\n"


def _style(values: list[float]) -> _Style:
    if any(map(math.isnan, values)):
        return _Style("f", 0)
    sizes = [abs(value) for value in values] or [0]
    least, most = (_digits(size) for size in (min(sizes), max(sizes)))
    if all(math.isinf(size) or size == int(size) for size in sizes):
        return _Style(".4e", 11) if most > 9 else _Style("d", int(most) + 1)
    if most - least > 4:
        return _Style(".4e", 12 if max(abs(most), abs(least)) > 99 else 11)
    if most > 5 or most < 0:
        return _Style(".4f", 7, 10.0 ** (most - 1))
    return _Style(".4f", 6 + max(int(most), 1))


def _digits(size: float) -> float:
    return 1 if size == 0 else size if math.isinf(size) else math.floor(math.log10(size)) + 1


def _column(values: list[float]) -> str:
    style = _style(values)
    return style.heading() + "".join(style.number(value) + "\n" for value in values)


def _matrix(rows: list[list[float]], style: _Style, indent: str) -> str:
    count = len(rows[0])
    per_line = (_LINE_WIDTH - len(indent)) // (style.width + 1) if style.width else count
    margin = indent + " " * (style.scale != 1)
    blocks = []
    for first in range(0, count, per_line):
        last = min(first + per_line, count)
        title = f"Columns {first + 1} to {last}\n{indent}" if per_line < count else ""
        scale = style.heading() + margin if style.scale != 1 else ""
        lines = (" ".join(map(style.number, row[first:last])) + "\n" for row in rows)
        blocks.append(title + scale + margin.join(lines))
    return indent + "\n".join(blocks)


def tensor_text(x: Tensor) -> str:
    name = tensor_type(x.dtype, x.is_cuda)
    if not x.numel():
        return f"[{name} with no dimension]\n"
    values = x.flatten().tolist()
    if x.dim() < 2:
        body = _column(values)
    elif x.dim() == 2:
        body = _matrix(x.tolist(), _style(values), "")
    else:
        style = _style(values)
        # The first index varies fastest.
        places = (place[::-1] for place in product(*map(range, reversed(x.shape[:-2]))))
        body = "\n".join(
            f"({''.join(f'{i + 1},' for i in place)}.,.) = \n" + _matrix(x[place].tolist(), style, " ")
            for place in places
        )
    return f"{body}[{name} of size {'x'.join(map(str, x.shape or (1,)))}]\n"


def storage_text(storage: Storage) -> str:
    return f"{_column(list(storage))}[{class_name(storage)} of size {len(storage)}]\n"
