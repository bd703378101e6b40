"""The table of Torch7's tensor functions, and the choice among a function's signatures.

A signature is a list of words, one for each argument of the Python function that does the work:

    tensor      a tensor of the call's type, which is that of its first tensor
    out         the result: optional in `torch.f(...)`, the receiver in `x:f(...)`
    self        the first operand: required in `torch.f(...)`, the receiver by default in `x:f(...)`
    index mask  a LongTensor, a ByteTensor
    any         a tensor of any type
    real        a number, cast to the call's type
    number int  a number, and one that is truncated
    dim         a dimension of the first `tensor` or `self`; it arrives counted from 0
    sizes       a LongStorage, or all remaining numbers; it arrives as a list
    U|L         one of these letters

and `bool`, `string`, `table`, `function`, `storage` and `generator`. After a word, `?` makes it optional (None),
and `=value` gives it a default.
"""

from __future__ import annotations

import math
from ast import literal_eval
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, TypeVar

import torch
from torch import Tensor

from ...generator import Generator
from ...t7.layout import KIND_OF_DTYPE
from ...t7.values import Storage, typename
from ..crossing import current, lua_type
from .types import cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Conversion = Callable[[Any, list[Any]], Any]

FLOATING = (torch.float16, torch.float32, torch.float64)
_OWN_TYPE = ("tensor", "out", "self")
_FIXED_TYPE = {"index": torch.int64, "mask": torch.uint8}
_NUMBERS = ("real", "number", "int", "dim")
_CLASSES = {"bool": bool, "string": str, "storage": Storage, "generator": Generator, "any": Tensor}
_LARGEST_FLOAT = torch.finfo(torch.float32).max


@dataclass(frozen=True)
class _Parameter:
    kind: str
    optional: bool
    default: Any


@dataclass(frozen=True)
class Signature:
    """One way to call a function. `only` lists the tensor types that have it, and `form` the syntax."""

    words: str
    work: Callable[..., Any]
    only: Sequence[torch.dtype] | None
    form: str | None

    def parameters(self, as_method: bool) -> Iterator[_Parameter]:
        for word in self.words.split():
            kind, _, default = word.rstrip("?").partition("=")
            optional = word != kind or kind == ("self" if as_method else "out")
            yield _Parameter(kind, optional, (default if "|" in kind else literal_eval(default)) if default else None)


TABLE: defaultdict[str, list[Signature]] = defaultdict(list)


def define(
    names: str, words: str, only: Sequence[torch.dtype] | None = None, form: str | None = None
) -> Callable[[_Function], _Function]:
    """Add a signature to each of `names`. `form` restricts it to "method" or "function" calls."""

    def add(work: _Function) -> _Function:
        for name in names.split():
            TABLE[name].append(Signature(words, work, only, form))
        return work

    return add


def dispatcher(name: str, as_method: bool) -> Callable[..., Any] | None:
    """The function that Lua calls for `x:name(...)` or `torch.name(...)`, or None if there is no such form."""
    signatures = [row for row in TABLE[name] if row.form != ("function" if as_method else "method")]
    plans: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def call(*arguments: Any) -> Any:
        # Matching is slow, and depends on the arguments' types alone.
        types = tuple([value.dtype if type(value) is Tensor else type(value) for value in arguments])
        plan = plans.get(types)
        if plan is None:
            plan = _choose(name, signatures, as_method, arguments)
            if not any(isinstance(kind, type) and issubclass(kind, Tensor) for kind in types):
                plans[types] = plan
        return plan(*arguments)

    return call if signatures else None


def _choose(name: str, signatures: list[Signature], as_method: bool, arguments: Sequence[Any]) -> Callable[..., Any]:
    for as_cutorch in (False, True):
        for signature in signatures:
            parameters = list(signature.parameters(as_method))
            for given in _variants(parameters, len(arguments)):
                dtype = _own_type(parameters, given, arguments)
                if signature.only and dtype and dtype not in signature.only:
                    continue
                if all(_fits(parameters[i].kind, arguments[j], dtype, as_cutorch) for i, j in given.items()):
                    plan = _plan(signature.work, parameters, given, arguments, dtype)
                    return _on_cuda_only(plan, name, signatures) if as_cutorch else plan
    raise _mismatch(name, signatures, arguments)


def _variants(parameters: list[_Parameter], count: int) -> Iterator[dict[int, int]]:
    """Each way to hand out `count` arguments, from parameter to argument. Earlier optional ones are filled first."""
    optional = [i for i, parameter in enumerate(parameters) if parameter.optional]
    for chosen in range(1 << len(optional)):
        omitted = {i for bit, i in enumerate(optional) if not chosen >> bit & 1}
        kept = [i for i in range(len(parameters)) if i not in omitted]
        if 0 in omitted and any(parameters[i].kind == "self" for i in omitted):
            continue
        if len(kept) == count or (0 < len(kept) < count and parameters[kept[-1]].kind == "sizes"):
            yield {i: j for j, i in enumerate(kept)}


def _own_type(parameters: list[_Parameter], given: dict[int, int], arguments: Sequence[Any]) -> torch.dtype | None:
    own = (arguments[j] for i, j in given.items() if parameters[i].kind in _OWN_TYPE)
    return next((value.dtype for value in own if isinstance(value, Tensor)), None)


def _fits(kind: str, value: Any, dtype: torch.dtype | None, as_cutorch: bool) -> bool:
    # Over the years, cutorch held indices and masks in tensors of several types.
    if kind in _OWN_TYPE:
        is_mask = as_cutorch and kind == "tensor" and dtype in FLOATING
        return isinstance(value, Tensor) and (value.dtype == dtype or (is_mask and value.dtype == torch.uint8))
    if kind in _FIXED_TYPE:
        return isinstance(value, Tensor) and (as_cutorch or value.dtype == _FIXED_TYPE[kind])
    if kind in _NUMBERS or kind == "sizes":
        return type(value) in (int, float, str) or (kind == "sizes" and isinstance(value, Storage))
    if kind in ("table", "function"):
        return lua_type(value) == kind or (kind == "function" and lua_type(value) is None and callable(value))
    return isinstance(value, _CLASSES.get(kind, str))


def _plan(
    work: Callable[..., Any],
    parameters: list[_Parameter],
    given: dict[int, int],
    arguments: Sequence[Any],
    dtype: torch.dtype | None,
) -> Callable[..., Any]:
    """A function that takes arguments of these types, and calls `work` with what its signature promises."""
    count = len(arguments)
    defaults = tuple(parameter.default for parameter in parameters)
    places = [given.get(i, 0 if parameter.kind == "self" else count + i) for i, parameter in enumerate(parameters)]
    conversions = [
        (i, conversion)
        for i, parameter in enumerate(parameters)
        if (i in given or parameter.default is not None)
        and (conversion := _conversion(parameters, i, (*arguments, *defaults)[places[i]], dtype))
    ]
    if not conversions and places == list(range(count)):
        return work
    spreads = parameters[-1].kind == "sizes" and not isinstance(arguments[-1], Storage)
    # The spare place keeps the result of `pick` a tuple.
    pick = itemgetter(*places[:-1], slice(places[-1], count) if spreads else places[-1], 0)
    if not conversions and len(places) > 1:
        pick = itemgetter(*places)
        return lambda *arguments: work(*pick(arguments + defaults))

    def call(*arguments: Any) -> Any:
        *values, _ = pick(arguments + defaults)
        for i, conversion in conversions:
            values[i] = conversion(values[i], values)
        return work(*values)

    return call


def _conversion(parameters: list[_Parameter], i: int, value: Any, dtype: torch.dtype | None) -> _Conversion | None:
    kind = parameters[i].kind
    if kind == "dim":
        owner = next(j for j, parameter in enumerate(parameters) if parameter.kind in ("tensor", "self"))
        return lambda dim, values: dimension(values[owner], dim)
    if kind == "sizes":
        return lambda sizes, _: [size if type(size) is int else int(number(size)) for size in sizes]
    if kind == "int" and type(value) is not int:
        return lambda value, _: int(number(value))
    if kind == "real" and dtype and not dtype.is_floating_point:
        return lambda value, _: cast(number(value), dtype)
    if kind in _NUMBERS and type(value) is str:
        return lambda value, _: number(value)
    if kind == "real" and type(value) is float and dtype == torch.float32:
        return lambda value, _: value if abs(value) <= _LARGEST_FLOAT else value * math.inf
    if kind == "tensor" and value.dtype != dtype:
        return lambda mask, _: mask.to(dtype)
    if "|" in kind:
        return lambda letter, _: _option(letter, kind)
    return None


def number(value: Any) -> float:
    """`value` as a number. As everywhere in Lua, a string may spell one."""
    if type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    try:
        return float(value if type(value) is str else "")
    except ValueError:
        raise TypeError(f"number expected, got {describe(value)}") from None


def dimension(x: Tensor, dim: Any) -> int:
    """Lua's dimension `dim` of `x`, counted from 0."""
    dim = dim if type(dim) is int else int(number(dim))
    if not (0 < dim <= x.dim() and x.numel()):
        raise IndexError(f"dimension {dim} out of range of {x.dim() if x.numel() else 0}D tensor")
    return dim - 1  # type: ignore[no-any-return]


def _option(letter: str, choices: str) -> str:
    if letter[:1] not in choices.split("|"):
        raise ValueError(f"invalid arguments: expected one of {choices}, got '{letter}'")
    return letter[0]


def _on_cuda_only(plan: Callable[..., Any], name: str, signatures: list[Signature]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        if current().torch.cuda_is_cpu or any(isinstance(value, Tensor) and value.is_cuda for value in arguments):
            return plan(*arguments)
        raise _mismatch(name, signatures, arguments)

    return call


def describe(value: Any) -> str:
    """What an error calls the type of `value`."""
    plain = {int: "number", float: "number", str: "string", bool: "boolean", type(None): "nil"}
    return plain.get(type(value)) or lua_type(value) or (typename(value) or "userdata").removeprefix("torch.")


def _mismatch(name: str, signatures: list[Signature], arguments: Sequence[Any]) -> TypeError:
    expected = " | ".join(
        row.words + (f" (of {', '.join(KIND_OF_DTYPE[dtype] for dtype in row.only)})" if row.only else "")
        for row in signatures
    )
    given = " ".join(map(describe, arguments)) or "no arguments"
    return TypeError(f"invalid arguments to {name}: {given}\nexpected arguments, with tensors of one type: {expected}")
