"""Follows one run of a layer: its calls of PyTorch, and its calls of the modules inside it."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ...nn.core.activity import Activity, map_tensors, tensors_of
from ...nn.core.errors import located
from ...nn.core.interception import intercepting
from ...nn.core.module import Module
from ...t7.sharing import storage_key
from ...t7.traversal import holders, tensors_in
from ..errors import Unconvertible
from ..plan.recipe import view_key
from .memory import Tracker, Window, window_into
from .operations import Operation, name_of
from .parts import Twin, entries, kinship, settings_of, variable_name
from .values import Maker, Value

_READS = ("item", "tolist", "equal", "allclose", "is_nonzero", "__bool__", "__float__", "__int__", "__index__")
_QUESTIONS = (
    *("shape", "size", "dim", "ndim", "numel", "stride", "storage_offset", "untyped_storage", "dtype", "device"),
    *("nbytes", "element_size", "requires_grad", "_version", "data_ptr", "get_device", "__len__", "__set__", "numpy"),
)
_SELECTIONS = ("masked_select", "nonzero")
_MOST_CALLS = 200_000


class Link(NamedTuple):
    """`(factor * read + shift) ** power`, where `read` is the number that Lua last read at `place`."""

    place: str
    factor: float
    shift: float
    power: int


@dataclass
class Findings:
    """What runs of one layer have shown about its parts, by their names. A new finding makes earlier runs void."""

    # Modules that Lua changes or looks into. Their calls are recorded one by one, as if they were the layer's own.
    opened: set[str] = field(default_factory=set)
    # Tensors that the layer both reads and writes: those whose old content does not count, and the others.
    scratch: set[str] = field(default_factory=set)
    state: set[str] = field(default_factory=set)
    # The numbers in backward that Lua computes from one that it has read, by the place and name of their call.
    links: dict[tuple[str, str], Link] = field(default_factory=dict)


def raised(number: float, power: int) -> float:
    return number**power if number or power > 0 else math.inf


class Outdated(Exception):
    """There is a new finding."""


class Recorder(TorchFunctionMode):
    """Records what `twin` does. Where Lua reads a number out of a tensor, it gets `answer(place, number)`."""

    def __init__(self, twin: Twin, findings: Findings, answer: Callable[[str, Any], Any] | None = None) -> None:
        super().__init__()
        self.twin, self._findings, self._answer = twin, findings, answer
        self.maker = Maker()
        self.tracker = Tracker(self.maker, self._introduce)
        # Where Lua read numbers that may vary.
        self.reads: dict[str, None] = {}
        # The last of those at each place, with its value, and the last number that each call of arithmetic took.
        self._numbers_read: dict[str, tuple[float, Value]] = {}
        self.numbers_taken: dict[tuple[str, str], float] = {}
        self.is_in_backward = False
        # The statements by which backward reaches the parameters of modules inside.
        self.accumulations: list[Value] = []
        # The value with which each of the layer's tensors was first seen.
        self.fields: dict[str, Value] = {}
        self._tensors = {name: tensor.detach() for name, tensor in twin.originals(Tensor).items() if tensor.numel()}
        self._storages = set(map(storage_key, twin.originals(Tensor).values()))
        self._gradients = {view_key(gradient) for _, gradient in twin.pairs}
        self._modules = twin.originals(Module)
        self._names = {id(module): name for name, module in self._modules.items()}
        self._kin = {kinship(module): name for name, module in reversed(self._modules.items())}
        self._settings = {id(module): settings_of(module) for module in self._modules.values()}
        self._calls: dict[int, tuple[Module, Value]] = {}
        self._overwritten: dict[Any, str] = {}
        self._is_paused, self._count = False, 0
        self._failure: Exception | None = None

    def run(self, method: Callable[..., Activity], *arguments: Activity) -> Activity:
        """Record a call of one of the layer's methods."""
        with self.twin.layer._followed() as (self._place, draws):
            try:
                with self, intercepting(self._module_call):
                    result = method(*arguments)
            except RuntimeError as error:
                raise located(error, self.twin.layer) from error
            finally:
                # On its way out, Lua has turned it into an error of its own, or caught it.
                if self._failure:
                    raise self._failure
        if draws:
            raise Unconvertible(f"at {draws[0]} it draws a Lua number with math.random")
        for key, value in entries(self.twin.layer):
            if isinstance(value, Tensor) and (window := self.tracker.known(value)):
                window.memory.name = window.memory.name or variable_name(key)
        return result

    def give(self, activity: Activity, value: Value, passed_on: Container[Hashable] = ()) -> None:
        """Say that `activity` has `value`. Other tensors in the storages `passed_on` keep their values."""
        if isinstance(activity, Tensor):
            value.shape, value.dtype, value.varies = tuple(activity.shape), activity.dtype, True
            self.tracker.fresh(activity, value, alone=storage_key(activity) in passed_on)
        elif isinstance(activity, list | tuple | dict):
            for key, item in activity.items() if isinstance(activity, dict) else enumerate(activity):
                self.give(item, self.maker.make("item", value, key), passed_on)

    def read(self, activity: Activity) -> Any:
        """`activity` with values in place of its tensors."""
        return map_tensors(lambda tensor: self.tracker.read(self._window(tensor)), activity)

    def _window(self, tensor: Tensor) -> Window:
        window = self.tracker.window(tensor)
        if window.memory in self._overwritten:
            self._open(self._overwritten[window.memory])
        return window

    @contextmanager
    def _paused(self) -> Iterator[None]:
        self._is_paused = True
        try:
            yield
        except Unconvertible as error:
            self._failure = self._failure or Unconvertible(f"at {self.maker.place} {error}")
            raise
        except Outdated as error:
            self._failure = error
            raise
        finally:
            self._is_paused = False

    def __torch_function__(self, function: Any, types: Any, args: Any = (), options: Any = None) -> Any:
        options, name = options or {}, name_of(function)
        if self._is_paused or name in _QUESTIONS or (name.startswith("is_") and name not in _READS):
            return function(*args, **options)
        with self._paused():
            self.maker.place, self._count = (
                self._place() or self.maker.place or "a method of its parent",
                self._count + 1,
            )
            if self._count > _MOST_CALLS:
                raise Unconvertible(f"it has made more than {_MOST_CALLS} calls")
            for tensor in tensors_of(args):
                self._window(tensor)
            operation = Operation(self.maker, self.tracker, function, self._linked(name, args), options)
            result = function(*(self._choosing(*args) if name in _SELECTIONS else args), **options)
            if name in _READS and any(self.read(tensor).varies for tensor in tensors_of(args)):
                self.reads[self.maker.place] = None
                result = self._answer(self.maker.place, result) if self._answer else result
                if name == "item" and self.is_in_backward:
                    self._numbers_read[self.maker.place] = result, self.maker.reshaped(self.read(args[0]), ())
            if name in ("detach", "requires_grad_") and not self.is_in_backward:
                # One of our layers keeps a graph for its own backward. The recorded code has its caller's.
                self.tracker.bind(result, operation.first, alone=True)
            elif name == "__setitem__" or (name not in _READS and tensors_of(result)):
                operation.record(result)
            return result

    def _choosing(self, *args: Tensor) -> tuple[Tensor, ...]:
        """The arguments of a selection. The size of its result is a number read out of the mask, which comes last."""
        mask = args[-1]
        if not self.read(mask).varies:
            return args
        self.reads[self.maker.place], count = None, int(mask.count_nonzero())
        if self._answer is None or (told := self._answer(self.maker.place, count)) == count:
            return args
        return (*args[:-1], torch.arange(mask.numel(), device=mask.device).view(mask.shape) < told)

    def _linked(self, name: str, args: Any) -> Any:
        """`args`, with a value in place of a number that comes from a tensor, such as the norm of a gradient."""
        if not self._numbers_read or name not in ("mul", "div", "add", "sub") or isinstance(args[-1], Tensor):
            return args
        self.numbers_taken[self.maker.place, name] = args[-1]
        link = self._findings.links.get((self.maker.place, name))
        if link is None or link.place not in self._numbers_read:
            return args
        read, value = self._numbers_read[link.place]
        expected, taken = link.factor * read + link.shift, raised(args[-1], link.power)
        if not (math.isclose(taken, expected) or (math.isnan(taken) and math.isnan(expected))):
            return args
        value = self.maker.call(".mul", (value, link.factor), {}, value)
        value = self.maker.make("+", value, link.shift, like=value) if link.shift else value
        return (*args[:-1], value if link.power == 1 else self.maker.make("/", 1, value, like=value))

    # Tensors that were there before

    def _introduce(self, tensor: Tensor) -> Window:
        if not tensor.numel():
            return self.tracker.fresh(tensor, self.maker.full(0, tensor.shape, tensor.dtype))
        memory = storage_key(tensor)
        if all(memory != storage_key(weight) for pair in self.twin.pairs for weight in pair):
            for module, call in self._calls.values():
                if any(memory == storage_key(own) for holder in holders(module) for own in tensors_in(holder)):
                    self._open(call.args[0])
        near = {name: own for name, own in self._tensors.items() if storage_key(own) == memory}
        for name, own in sorted(near.items(), key=lambda entry: view_key(entry[1]) != view_key(tensor)):
            if window_into(tensor, own, Window(None, tuple(own.shape))):  # type: ignore[arg-type]
                window = self.tracker.fresh(own, self._field(name, own))
                return window_into(tensor, own, window)  # type: ignore[return-value]
        if memory in self._storages or self.tracker.has_seen(tensor):
            # `set` has grown it.
            return self.tracker.fresh(tensor, self.maker.full(0, tensor.shape, tensor.dtype))
        return self.tracker.fresh(tensor, self.maker.make("constant", tensor.clone(), like=tensor))

    def _field(self, name: str, tensor: Tensor) -> Value:
        if name in self._findings.scratch or view_key(tensor) in self._gradients:
            return self.maker.full(0, tensor.shape, tensor.dtype)
        value = self.fields[name] = self.maker.make("field", name, like=tensor)
        value.varies = name in self._findings.state or self.twin.parts.is_parameter(name)
        return value

    # Modules inside

    def _open(self, name: str) -> None:
        self._findings.opened.add(name)
        raise Outdated

    def _module_call(self, module: Any, method: str, run: Callable[[], Activity], arguments: Any) -> Activity:
        if self._is_paused or module is self.twin.layer or not isinstance(module, Module):
            return run()
        with self._paused():
            self.maker.place = self._place()
            name = self._kin.get(kinship(module)) or self._names.get(id(module))
            if name and name not in self._findings.opened:
                if method in ("forward", "updateOutput"):
                    return self._forward(module, name, run, arguments[0])
                return self._backward(module, name, method, run, *arguments[1:])
        return run()

    def _forward(self, module: Module, name: str, run: Callable[[], Activity], input: Activity) -> Activity:
        if settings_of(module) != self._settings.get(id(module), settings_of(module)):
            self._open(name)
        call = self.maker.make("call", name, self.read(input))
        versions = [(self.tracker.window(tensor), tensor, tensor._version) for tensor in tensors_of(input)]
        output = run()
        self._overwritten |= {window.memory: name for window, tensor, version in versions if tensor._version != version}
        self._calls[id(module)], self._settings[id(module)] = (module, call), settings_of(module)
        kept = [tensor for _, tensor, version in versions if tensor._version == version]
        output = self._given(output, kept, module, "output", self.maker.make("result", call))
        call.options["shapes"] = map_tensors(lambda tensor: tensor.shape, output)
        return output

    def _backward(
        self, module: Module, name: str, method: str, run: Callable[[], Activity], gradient: Activity, scale: Any = 1
    ) -> Activity:
        if id(module) not in self._calls:
            self._open(name)
        call, given = self._calls[id(module)][1], self.read(gradient)
        result = run()
        if method != "updateGradInput":
            factor = {} if scale in (1, None) else {"scale": scale}
            self.accumulations.append(self.maker.make("accumulate_inside", call, given, **factor))
        if method == "accGradParameters":
            return result
        return self._given(result, gradient, module, "gradInput", self.maker.make(".input_gradient", call, given))

    def _given(self, result: Activity, kept: Activity, module: Module, name: str, value: Value) -> Activity:
        """`result`, with `value`. A tensor of `kept` that is passed on, as by Identity, becomes another object."""
        passed_on = set(map(storage_key, tensors_of(kept)))
        if not passed_on.isdisjoint(map(storage_key, tensors_of(result))):
            result = map_tensors(lambda tensor: tensor.detach() if storage_key(tensor) in passed_on else tensor, result)
        elif module._computes_in_lua:
            # A Lua layer keeps its buffer in the field, and Python gets a copy of that.
            self.give(vars(module).get(name), value)
        self.give(result, value, passed_on)
        return result
