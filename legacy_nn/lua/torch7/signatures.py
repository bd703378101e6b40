"""The table of Torch7's tensor functions, and the choice among a function's signatures.

A signature is a list of words, one for each argument of the Python function that does the work:

    tensor      a tensor of the call's type, which is that of its first tensor
    out         the result: optional in `torch.f(...)`, the receiver in `x:f(...)`
    changed     a `tensor` that the call changes and returns
    paired      a `tensor` with as many elements as the first operand, in whose shape it arrives
    self        the first operand: required in `torch.f(...)`, the receiver by default in `x:f(...)`
    index mask  a LongTensor, a ByteTensor
    any         a tensor of any type
    real        a number, cast to the call's type
    number int  a number, and one that is truncated
    dim         a dimension of the first operand; it arrives counted from 0
    sizes       a LongStorage, or all remaining numbers; it arrives as a tuple
    U|L         one of these letters

and `nil`, `bool`, `string`, `table`, `storage` and `generator`. After a word, `?` makes it optional (None),
`!` required, and `=value` gives it a default. A last word `...` drops any further arguments, as in `x:copy(y:max(1))`.
"""

from __future__ import annotations

import math
from ast import literal_eval
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from ...generator import Generator
from ...t7.layout import KIND_OF_DTYPE
from ...t7.values import Storage, typename
from ..crossing import current, is_table, lua_type
from .results import paired
from .types import cast

_Function = TypeVar("_Function", bound=Callable[..., Any])

FLOATING = (torch.float16, torch.float32, torch.float64)
_OPERANDS = ("tensor", "changed", "self")
_OWN_TYPE = (*_OPERANDS, "out", "paired")
_FIXED_TYPE = {"index": torch.int64, "mask": torch.uint8}
_NUMBERS = ("real", "number", "int", "dim")
_CLASSES = {"bool": bool, "string": str, "storage": Storage, "generator": Generator, "any": Tensor, "nil": type(None)}
_LARGEST_FLOAT = torch.finfo(torch.float32).max


@dataclass(frozen=True)
class _Parameter:
    word: str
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
        for word in self.words.removesuffix("...").split():
            kind, _, default = word.rstrip("?!").partition("=")
            optional = word[-1] == "?" or bool(default) or word == ("self" if as_method else "out")
            value = (default if "|" in kind else literal_eval(default)) if default else None
            yield _Parameter(word, kind, optional, value)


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


def names(as_method: bool) -> list[str]:
    """The names that can be called as `x:name(...)`, or as `torch.name(...)`."""
    return [name for name in TABLE if _signatures(name, as_method)]


def _signatures(name: str, as_method: bool) -> list[Signature]:
    return [row for row in TABLE[name] if row.form != ("function" if as_method else "method")]


def choose(name: str, as_method: bool, *arguments: Any) -> tuple[Callable[..., Any], bool]:
    """The function for all calls with arguments of these types, and whether it leaves Lua to return the first."""
    signatures = _signatures(name, as_method)
    for as_cutorch in (False, True):
        for signature in signatures:
            parameters = list(signature.parameters(as_method))
            count = min(len(arguments), len(parameters)) if signature.words.endswith("...") else len(arguments)
            for given in _variants(parameters, count):
                dtype = _own_type(parameters, given, arguments)
                if signature.only and dtype and dtype not in signature.only:
                    continue
                if all(_fits(parameters[i].kind, arguments[j], dtype, as_cutorch) for i, j in given.items()):
                    return _wrapper(signature.work, parameters, given, arguments, dtype)
        if not (current().torch.cuda_is_cpu or any(isinstance(x, Tensor) and x.is_cuda for x in arguments)):
            break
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
        is_mask = as_cutorch and kind in ("tensor", "paired") and dtype in FLOATING
        return isinstance(value, Tensor) and (value.dtype == dtype or (is_mask and value.dtype == torch.uint8))
    if kind in _FIXED_TYPE:
        return isinstance(value, Tensor) and (as_cutorch or value.dtype == _FIXED_TYPE[kind])
    if kind in _NUMBERS or kind == "sizes":
        return type(value) in (int, float, str) or (kind == "sizes" and isinstance(value, Storage))
    if kind == "table":
        return is_table(value)
    return isinstance(value, _CLASSES.get(kind, str))


def _wrapper(
    work: Callable[..., Any],
    parameters: list[_Parameter],
    given: dict[int, int],
    arguments: Sequence[Any],
    dtype: torch.dtype | None,
) -> tuple[Callable[..., Any], bool]:
    """Write the function that gives `work` what its signature promises. A general one would double a call's cost."""
    variables = [f"a{j}" for j in range(len(arguments))]
    sources = [
        variables[given[i]] if i in given else "a0" if parameter.kind == "self" else repr(parameter.default)
        for i, parameter in enumerate(parameters)
    ]
    kinds = [parameter.kind for parameter in parameters]
    operand = next((source for source, kind in zip(sources, kinds, strict=True) if kind in _OPERANDS), "")
    for i, parameter in enumerate(parameters):
        if parameter.kind == "sizes" and not isinstance(arguments[-1], Storage):
            each = [_converted("int", variables[j], arguments[j]) for j in range(given[i], len(arguments))]
            sources[i] = f"({', '.join(each)},)"
        elif i in given or parameter.default is not None:
            example = arguments[given[i]] if i in given else parameter.default
            sources[i] = _converted(parameter.kind, sources[i], example, dtype, operand)
    returns_first = kinds[0] == "changed" or (0 in given and parameters[0].word == "out")
    source = f"def call({', '.join(variables)}): {'' if returns_first else 'return '}work({', '.join(sources)})"
    scope = {"work": work, "dtype": dtype, "inf": math.inf} | {f.__name__: f for f in _CONVERTERS}
    # After a Ctrl-C inside `exec` of a string, Python would end by that signal, however it is handled.
    exec(compile(source, "<signature>", "exec"), scope)
    return scope["call"], returns_first  # type: ignore[return-value]


def _converted(kind: str, name: str, example: Any, dtype: torch.dtype | None = None, operand: str = "") -> str:
    """The expression that converts the variable `name`, which holds values of the type of `example`."""
    if kind in _NUMBERS and type(example) is str:
        name = f"number({name})"
    if kind in _OWN_TYPE and example.dtype != dtype:
        name = f"{name}.to(dtype)"
    if kind == "real" and dtype == torch.float32:
        return f"({name} if {-_LARGEST_FLOAT} <= {name} <= {_LARGEST_FLOAT} else {name} * inf)"
    if kind == "real" and dtype not in (None, torch.float64):
        return f"cast({name}, dtype)"
    if "|" in kind:
        return f"_option({name}, {kind!r})"
    return {
        "int": f"({name} if type({name}) is int else int({name}))",
        "dim": f"dimension({operand}, {name})",
        "paired": f"({name} if {name}.shape == {operand}.shape else paired({operand}, {name}))",
        "sizes": f"tuple(map(int, {name}))",
    }.get(kind, name)


def number(value: Any) -> float:
    """`value` as a number. As everywhere in Lua, a string may spell one."""
    if type(value) in (int, float):
        return value
    try:
        return float(value if type(value) is str else "")
    except ValueError:
        raise TypeError(f"number expected, got {describe(value)}") from None


def dimension(x: Tensor, dim: Any) -> int:
    """Lua's dimension `dim` of `x`, counted from 0."""
    dim = dim if type(dim) is int else int(number(dim))
    if not (0 < dim <= x.dim() and x.numel()):
        raise IndexError(f"dimension {dim} out of range of {x.dim() if x.numel() else 0}D tensor")
    return dim - 1


def _option(letter: str, choices: str) -> str:
    if letter[:1] not in choices.split("|"):
        raise ValueError(f"invalid arguments: expected one of {choices}, got '{letter}'")
    return letter[0]


_CONVERTERS = (cast, dimension, number, paired, _option)


def describe(value: Any) -> str:
    """What an error calls the type of `value`."""
    plain = {int: "number", float: "number", str: "string", bool: "boolean", type(None): "nil"}
    return plain.get(type(value)) or lua_type(value) or (typename(value) or "userdata").removeprefix("torch.")


def _mismatch(name: str, signatures: list[Signature], arguments: Sequence[Any]) -> TypeError:
    for table in filter(is_table, arguments):
        table[1]  # What stands for a missing value says why when it is used.
    expected = " | ".join(
        row.words + (f" (of {', '.join(KIND_OF_DTYPE[dtype] for dtype in row.only)})" if row.only else "")
        for row in signatures
    )
    given = " ".join(map(describe, arguments)) or "no arguments"
    return TypeError(f"invalid arguments to {name}: {given}\nexpected arguments, with tensors of one type: {expected}")
