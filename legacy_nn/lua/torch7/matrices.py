"""Products of vectors and matrices, and tensors with a regular pattern."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .results import paired, resize, shape_for, sized, spell, store, storing
from .signatures import FLOATING, define


def _shares_memory(out: Tensor, a: Tensor, b: Tensor) -> bool:
    memory = out.untyped_storage()
    return memory is a.untyped_storage() or memory is b.untyped_storage()


def _define_product(name: str, adding: str, ranks: tuple[int, int], shape: Callable[..., tuple[int, ...]]) -> None:
    """`name(a, b)`, and `adding(beta, x, alpha, a, b)`, which is `beta * x + alpha * name(a, b)`."""
    add_product = getattr(torch, adding)
    product: Any = getattr(torch, "outer" if name == "ger" else name, None)

    def result_shape(a: Tensor, b: Tensor) -> tuple[int, ...]:
        if (a.dim(), b.dim()) != ranks:
            raise ValueError(f"{ranks[0]}D and {ranks[1]}D tensors expected, got {spell(a)}, {spell(b)}")
        return shape(a.shape, b.shape)

    def multiply(out: Tensor | None, a: Tensor, b: Tensor) -> Tensor:
        sizes = result_shape(a, b)
        if out is None or _shares_memory(out, a, b):
            return store(out, product(a, b))
        return product(a, b, out=resize(out, sizes))

    def add(out: Tensor | None, beta: float, x: Tensor, alpha: float, a: Tensor, b: Tensor) -> Tensor:
        if x.shape != result_shape(a, b):
            raise ValueError(f"size mismatch in {adding}: {spell(x)} + {spell(a)} * {spell(b)}")
        if out is None or _shares_memory(out, a, b) or 0 in out.stride():
            return store(out, add_product(x, a, b, beta=beta, alpha=alpha))
        if out is not x:
            resize(out, x.shape)
        if beta == alpha == 1:  # PyTorch parses keywords slowly.
            return add_product(x, a, b, out=out)
        return add_product(x, a, b, beta=beta, alpha=alpha, out=out)

    if name:
        define(name, "out tensor tensor")(multiply)
    define(adding, "out real=1 tensor real=1 tensor tensor", form="function")(add)
    define(adding, "out self real=1 tensor tensor", form="method")(lambda out, *operands: add(out, 1, *operands))
    define(adding, "out real self real tensor tensor", form="method")(add)


_define_product("mv", "addmv", (2, 1), lambda a, b: (a[0],))
_define_product("mm", "addmm", (2, 2), lambda a, b: (a[0], b[1]))
_define_product("ger", "addr", (1, 1), lambda a, b: (a[0], b[0]))
_define_product("bmm", "baddbmm", (3, 3), lambda a, b: (a[0], a[1], b[2]))
_define_product("", "addbmm", (3, 3), lambda a, b: (a[1], b[2]))


@define("dot", "tensor tensor")
def _dot(x: Tensor, y: Tensor) -> float:
    y = paired(x, y)
    return (torch.dot(x.flatten(), y.flatten()) if x.is_floating_point() else (x.long() * y).sum()).item()


@define("__mul__", "tensor tensor", form="method")
def _times(a: Tensor, b: Tensor) -> Tensor | float:
    if (a.dim(), b.dim()) not in ((1, 1), (2, 1), (2, 2)):
        raise ValueError(f"multiplication between {a.dim()}D and {b.dim()}D tensors not yet supported")
    return _dot(a, b) if a.dim() == 1 else store(None, a @ b)


@define("cross", "out? tensor tensor dim?")
def _cross(out: Tensor | None, a: Tensor, b: Tensor, dim: int | None) -> Tensor:
    if a.shape != b.shape or 3 not in a.shape:
        raise ValueError(f"cross needs equal sizes with a dimension of 3, got {spell(a)} and {spell(b)}")
    return store(out, torch.linalg.cross(a, b, dim=a.shape.index(3) if dim is None else dim))


define("match", "out tensor tensor real=1")(
    storing(lambda a, b, gain: gain * (a.reshape(len(a), 1, -1) - b.reshape(1, len(b), -1)).square().sum(2))
)
define("trace", "tensor")(lambda x: x.trace().item())
define("diag", "out? tensor int=0")(storing(torch.diag))
define("tril", "out? tensor int=0")(storing(torch.tril))
define("triu", "out? tensor int=0")(storing(torch.triu))
define("zeros", "out sizes")(lambda out, sizes: sized(out, shape_for(sizes)).zero_())
define("ones", "out sizes")(lambda out, sizes: sized(out, shape_for(sizes)).fill_(1))


@define("eye", "out int int=0")
def _eye(out: Tensor | None, rows: int, columns: int) -> Tensor:
    if rows < 1:
        raise ValueError("eye needs at least one row")
    out = sized(out, (rows, columns if columns > 0 else rows))
    return out.copy_(torch.eye(*out.shape, device=out.device))


def _counting(out: Tensor | None, count: int) -> tuple[Tensor, Tensor]:
    """The result, which keeps its shape if it has `count` elements, and 0, 1, ... in that shape."""
    out = out if out is not None and out.numel() == count else sized(out, (count,))
    return out, torch.arange(count, dtype=torch.float64, device=out.device).view(out.shape)


@define("range", "out number number number=1")
def _range(out: Tensor | None, first: float, last: float, step: float) -> Tensor:
    if out is not None and not out.is_floating_point():
        first, last, step = int(first), int(last), int(step)
    if step == 0:
        raise ValueError("step must be a non-null number")
    if (last - first) * step < 0:
        raise ValueError("upper bound and larger bound incoherent with step sign")
    out, steps = _counting(out, int((last - first) / step + 1))
    return out.copy_(first + steps * step)


@define("linspace", "out number number int=100", FLOATING)
def _linspace(out: Tensor | None, first: float, last: float, count: int) -> Tensor:
    if count < 1 or (count == 1 and first != last):
        raise ValueError("invalid number of points")
    out, steps = _counting(out, count)
    return out.copy_(first + steps * (last - first) / max(count - 1, 1))


@define("logspace", "out number number int=100", FLOATING)
def _logspace(out: Tensor | None, first: float, last: float, count: int) -> Tensor:
    out = _linspace(out, first, last, count)
    return out.copy_(10**out)
