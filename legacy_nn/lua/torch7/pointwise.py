"""Maths that works element by element."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .results import resize, store, write_overlapping
from .signatures import FLOATING, define

_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def _each(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Torch7's form of `operation(x, ..., out=)`, in which `out` takes the size of `x`."""

    def work(out: Tensor | None, x: Tensor, *others: Any) -> Tensor:
        if out is None:
            return store(None, operation(x, *others))
        if out is not x:
            resize(out, x.shape)
        try:
            return operation(x, *others, out=out)
        except RuntimeError as error:
            return write_overlapping(error, operation, out, (x, *others))

    return work


def _into(out: Tensor | None, value: Tensor) -> Tensor:
    return value if out is None else out.copy_(value)


def _divide(x: Tensor, by: Any, out: Tensor | None = None) -> Tensor:
    return torch.div(x, by, out=out) if x.is_floating_point() else torch.div(x, by, rounding_mode="trunc", out=out)


def _add_quotient(x: Tensor, scale: float, top: Tensor, bottom: Tensor, out: Tensor | None = None) -> Tensor:
    if x.is_floating_point():
        return torch.addcdiv(x, top, bottom, value=scale, out=out)
    return torch.add(x, _divide(top * scale, bottom), out=out)


def _round(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Halves go away from zero, as in C."""
    return torch.add(x.trunc(), (x.frac().nan_to_num() * 2).trunc(), out=out)


def _shift_left(x: Tensor, by: Any, out: Tensor | None = None) -> Tensor:
    return torch.mul(x, 2.0**by, out=out) if x.is_floating_point() else torch.bitwise_left_shift(x, by, out=out)


def _shift_right(x: Tensor, by: Any, out: Tensor | None = None) -> Tensor:
    if x.is_floating_point():
        return torch.div(x, 2.0**by, out=out)
    # Torch7 shifts zeros in, where PyTorch repeats the sign.
    sign_bits = (x >> (8 * x.element_size() - 1) << 1) << (8 * x.element_size() - 1 - by) if x.is_signed() else 0
    return torch.bitwise_xor(x >> by, sign_bits, out=out)


def _power(x: Tensor, exponent: Tensor, out: Tensor | None = None) -> Tensor:
    if x.is_floating_point():
        return torch.pow(x, exponent, out=out)
    return _into(out, x.double().pow(exponent).to(x.dtype))


def _on_numbers(operation: Callable[..., Tensor]) -> Callable[..., float]:
    return lambda *numbers: operation(*(torch.tensor(n, dtype=torch.float64, device="cpu") for n in numbers)).item()


define("zero", "changed")(Tensor.zero_)
define("fill", "changed real")(Tensor.fill_)

_operation: Callable[..., Tensor]
for _name, _operation in {"add": torch.add, "csub": torch.sub}.items():
    define(_name, "out self real")(_each(_operation))
    define(_name, "out self paired")(_each(_operation))
    define(_name, "out self real paired")(
        _each(lambda x, scale, y, out=None, operation=_operation: operation(x, y, alpha=scale, out=out))
    )

_BINARY: dict[str, Callable[..., Tensor]] = {
    "mul": torch.mul,
    "div": _divide,
    "fmod": torch.fmod,
    "mod": torch.fmod,
    "remainder": torch.remainder,
    "lshift": _shift_left,
    "rshift": _shift_right,
    "bitand": torch.bitwise_and,
    "bitor": torch.bitwise_or,
    "bitxor": torch.bitwise_xor,
}
for _name, _operation in _BINARY.items():
    _only = _INTEGERS if _name.startswith("bit") else None
    define(_name, "out self real", _only)(_each(_operation))
    define("c" + _name, "out self paired", _only)(_each(_operation))

define("cpow", "out self paired")(_each(_power))
define("cmax", "out self paired")(_each(torch.maximum))
define("cmin", "out self paired")(_each(torch.minimum))
define("cmax", "out self real")(_each(torch.clamp_min))
define("cmin", "out self real")(_each(torch.clamp_max))
define("clamp", "out self real real")(_each(torch.clamp))
define("addcmul", "out self real=1 paired paired")(
    _each(lambda x, scale, a, b, out=None: torch.addcmul(x, a, b, value=scale, out=out))
)
define("addcdiv", "out self real=1 paired paired")(_each(_add_quotient))
define("sign", "out self")(_each(torch.sign))
define("neg", "out self")(_each(torch.neg))
define("abs", "out self")(_each(torch.abs))
define("abs", "number")(abs)

_UNARY = "log log1p exp cos acos cosh sin asin sinh tan atan tanh sqrt ceil floor trunc frac rsqrt sigmoid"
_FLOATING_ONLY: dict[str, Any] = {name: getattr(torch, name) for name in _UNARY.split()} | {
    "round": _round,
    "cinv": torch.reciprocal,
}
for _name, _operation in _FLOATING_ONLY.items():
    define(_name, "out self", FLOATING)(_each(_operation))
    define(_name, "number")(_on_numbers(_operation))

# Indices were floats in early cutorch, so its scripts round them.
define("round floor ceil trunc", "out self", _INTEGERS)(_each(torch.trunc))

define("atan2", "out self paired", FLOATING)(_each(torch.atan2))
define("atan2", "number number")(_on_numbers(torch.atan2))
define("lerp", "out self paired real", FLOATING)(_each(torch.lerp))
define("lerp", "number number number")(lambda start, end, weight: start + weight * (end - start))
define("pow", "out self real", FLOATING)(_each(torch.pow))
define("pow", "out real tensor", FLOATING)(lambda out, base, x: store(out, torch.pow(base, x)))
define("pow", "number number")(_on_numbers(torch.pow))


def _comparison(compare: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def work(out: Tensor | None, x: Tensor, other: Tensor | float) -> Tensor:
        holds = compare(x, other)
        return store(out, holds.to(torch.uint8) if out is None else holds)

    return work


for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    for _words in ("mask? tensor real", "out! tensor real", "mask? tensor paired", "out! tensor paired"):
        define(_name, _words)(_comparison(getattr(torch, _name)))

for _words in ("tensor paired", "tensor real"):
    define("__add__", _words, form="method")(partial(_each(torch.add), None))
    define("__sub__", _words, form="method")(partial(_each(torch.sub), None))
define("__add__", "real tensor", form="method")(lambda value, x: store(None, x + value))
define("__sub__", "real tensor", form="method")(lambda value, x: store(None, value - x))
define("__mul__", "real tensor", form="method")(lambda value, x: store(None, x * value))
define("__mul__", "tensor real", form="method")(lambda x, value: store(None, x * value))
define("__div__", "tensor real", form="method")(lambda x, value: store(None, _divide(x, value)))
define("__mod__", "tensor real", form="method")(lambda x, value: store(None, x.remainder(value)))
define("__unm__", "tensor tensor?", form="method")(lambda x, _: store(None, -x))
