"""What each call of PyTorch means for the values in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...nn.core.activity import tensors_of
from ...t7.sharing import storage_key
from ..errors import Unconvertible
from ..plan.recipe import view_key
from .memory import EVERYTHING, Tracker, Window
from .values import VIEWS, Maker, Value

_FILLED = {"empty": 0, "zeros": 0, "ones": 1}
_COPIES = ("clone", "contiguous", "to", "type", "type_as", "float", "double", "long", "int", "byte", "bool", "cpu")
_RESHAPES = ("view", "view_as", "reshape", "reshape_as", "flatten", "unflatten")
_RANDOM_FILLS = ("uniform_", "normal_", "bernoulli_", "random_", "exponential_", "geometric_", "cauchy_", "log_normal_")
_RANDOM = ("rand", "bernoulli", "multinomial", "normal", "dropout", "rrelu")
_IGNORED_OPTIONS = ("out", "inplace", "memory_format", "requires_grad")


def name_of(function: Callable[..., Any]) -> str:
    """The name of a function or method, or of the attribute that `function` reads."""
    return function.__self__.__name__ if function.__name__ == "__get__" else function.__name__  # type: ignore[attr-defined,no-any-return]


class Operation:
    """One call. It looks up its tensors before the call is made, since that may change their shapes."""

    def __init__(self, maker: Maker, tracker: Tracker, function: Any, args: Any, options: dict[str, Any]) -> None:
        self.maker, self.tracker, self.function, self.args, self.options = maker, tracker, function, args, options
        self.name = name_of(function)
        self.windows = {id(tensor): tracker.window(tensor) for tensor in tensors_of([args, options])}
        self.first: Any = self.windows.get(id(args[0])) if args else None
        self.before = args[0].detach() if self.first else None

    def record(self, result: Any) -> None:
        name, tracker = self.name, self.tracker
        if name == "__setitem__":
            self._assign(*self.args)
        elif name in ("resize_", "resize_as_"):
            self._resize(result)
        elif name == "requires_grad_":
            if result.requires_grad:
                detached = self.maker.make(".detach", tracker.read(self.first), like=result)
                tracker.fresh(result, self.maker.make(".requires_grad_", detached, like=result), alone=True)
        elif name == "detach" and self.args[0].requires_grad:
            tracker.fresh(result, self._value(name, result), alone=True)
        elif self.options.get("out") is not None:
            self._write(result, self._value(name, result))
        elif self.options.get("inplace") or (name[-1] == "_" and name[0] != "_" and f".{name[:-1]}" not in VIEWS):
            self._write(self.args[0], self._changed(result))
        elif self.before is not None and {storage_key(self.before)} == set(map(storage_key, tensors_of(result))):
            for part in tensors_of(result):
                tracker.bind(part, self._view(part))
        elif isinstance(result, Tensor):
            tracker.fresh(result, self._new(result))
        else:
            results = self._value(name, None)
            for position, part in enumerate(result):
                if isinstance(part, Tensor):
                    tracker.fresh(part, self.maker.make("item", results, position, like=part))
            if name == "_batch_norm_impl_index":
                # Our layer takes this kernel for its statistics. The public function has the same arguments.
                tracker.fresh(result[0], self.maker.make("torch.batch_norm", *results.args, like=result[0]))

    def _read(self, argument: Any) -> Any:
        if isinstance(argument, Tensor):
            return self.tracker.read(self.windows[id(argument)])
        if isinstance(argument, list | tuple):
            return (list if isinstance(argument, list) else tuple)(map(self._read, argument))
        return argument

    def _spelling(self, name: str) -> str:
        for prefix, home in {".": Tensor, "torch.": torch, "F.": F}.items():
            if getattr(home, self.name, None) is self.function and (name[0] != "_" or name.endswith("__")):
                return prefix + name
        if str(self.function).startswith("aten."):
            # Our layers' hand-written gradients call these.
            return f"torch.ops.{self.function}".removesuffix(".default")
        whole = torch.overrides.resolve_name(self.function) or f"{self.function.__module__}.{name}"
        if whole.startswith("torch.Tensor.") and not whole.endswith("__get__"):
            return f".{name}"
        if whole == f"torch.{name}" and name[0] == "_":
            return f"torch.ops.aten.{name}"
        if not whole.startswith("torch.") or "._" in whole or whole.startswith("torch.ops."):
            raise Unconvertible(f"it calls {whole}, which is not a public function of PyTorch")
        return whole

    def _value(self, name: str, like: Any) -> Value:
        options = {key: self._read(item) for key, item in self.options.items() if key not in _IGNORED_OPTIONS}
        if self.before is not None and self.before.is_floating_point() and options.get("dtype") == self.before.dtype:
            del options["dtype"]
        value = self.maker.call(self._spelling(name), self._read(self.args), options, like)
        if name.startswith(_RANDOM):
            value.is_random = value.varies = True
        return value

    def _new(self, result: Tensor) -> Value:
        kind = self.name.removeprefix("new_").removesuffix("_like")
        if kind in _FILLED:
            return self.maker.full(_FILLED[kind], result.shape, result.dtype)
        if self.name in _COPIES:
            return self.maker.cast(self.tracker.read(self.first), result.dtype)
        if self.name in _RESHAPES:
            return self.maker.reshaped(self.tracker.read(self.first), result.shape)
        if self.name in ("__getitem__", "masked_select"):
            return self.maker.make("select", *self._read(self.args), like=result)
        if not self.windows:
            self.options = self.options | {"dtype": result.dtype, "device": result.device}
        return self._value(self.name, result)

    def _changed(self, result: Tensor) -> Value:
        """What an in-place call leaves in its tensor."""
        maker, name = self.maker, self.name
        if name in ("zero_", "fill_", "copy_"):
            return self._source(0 if name == "zero_" else self.args[1], result)
        if name in _RANDOM_FILLS:
            blank = maker.full(0, result.shape, result.dtype)
            value = maker.make(f".{name}", blank, *self._read(self.args[1:]), like=result, **self.options)
            value.is_random = value.varies = True
            return value
        return self._value(name.removesuffix("_"), result)

    def _source(self, source: Any, like: Tensor) -> Value:
        is_tensor = isinstance(source, Tensor)
        return self._read(source) if is_tensor else self.maker.full(source, like.shape, like.dtype)  # type: ignore[no-any-return]

    def _write(self, target: Tensor, value: Value) -> None:
        window = self.windows[id(target)]
        if window.shape == target.shape:
            self.tracker.write(window, value)
        else:
            self.tracker.fresh(target, value)

    def _assign(self, x: Tensor, index: Any, source: Any) -> None:
        part = x[index]
        if storage_key(part) == storage_key(x):
            window = self.first.pick(index if isinstance(index, tuple) else [index], part.shape)
        else:
            window = self.first.then("select", (self._read(index),), tuple(part.shape))
        self.tracker.write(window, self._source(source, part))

    def _resize(self, result: Tensor) -> None:
        """A tensor that gets another number of elements starts afresh. The checks find code that counts on more."""
        assert self.before is not None
        if result.numel() == self.before.numel() > 0 and self.before.is_contiguous():
            self.tracker.bind(result, self.first.reshape(result.shape))
        else:
            self.tracker.fresh(result, self.maker.full(0, result.shape, result.dtype))

    def _view(self, result: Tensor) -> Window:
        name, window, shape = self.name.removesuffix("_"), self.first, tuple(result.shape)
        before, rest = self.before, (*self.args[1:], *self.options.values())
        assert before is not None
        if view_key(result) == view_key(before):
            return window  # type: ignore[no-any-return]
        if name in _RESHAPES:
            return window.reshape(shape)  # type: ignore[no-any-return]
        if self.name == "__getitem__":
            return window.pick(rest[0] if isinstance(rest[0], tuple) else rest, shape)  # type: ignore[no-any-return]
        if name in ("select", "narrow", "unbind", "split", "chunk"):
            dim = (*rest, 0)[name in ("split", "chunk")] % before.dim()
            start = (result.storage_offset() - before.storage_offset()) // max(before.stride(dim), 1)
            pick = start if name in ("select", "unbind") else slice(start, start + shape[dim])
            return window.pick([*[EVERYTHING] * dim, pick], shape)  # type: ignore[no-any-return]
        if name in ("expand", "expand_as", "broadcast_to"):
            return window.then(".expand", shape, shape)  # type: ignore[no-any-return]
        if name in ("T", "mT"):
            return window.then(".transpose", (-2, -1), shape)  # type: ignore[no-any-return]
        if f".{name}" not in VIEWS:
            raise Unconvertible(f"it takes a view with {name}, which cannot be recorded")
        return window.then(f".{name}", rest, shape)  # type: ignore[no-any-return]
