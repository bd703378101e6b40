"""The Python side of classes that Lua defines."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from torch import Tensor

from ...nn.core.activity import Activity
from ...nn.core.autodiff import substituted
from ...nn.core.base import Layer
from ...nn.core.container import Container
from ...nn.core.criterion import Criterion
from ...nn.core.module import Module, Pass
from ...t7.layout import TENSOR_TYPES, tensor_type
from ...t7.values import LuaObject, table_items, typename
from ..crossing import to_text

if TYPE_CHECKING:
    from ..runtime import Runtime

_COMPUTING = ("forward", "backward", "updateOutput", "updateGradInput", "accGradParameters")


class LuaInstance(LuaObject):
    """The base of every class that has methods in Lua."""

    _runtime: ClassVar[Runtime]
    # Lua's table of methods.
    _class_table: ClassVar[Any]
    # The names of the methods that run in Lua.
    _lua_methods: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._runtime.classes.call_method(self, "__init", (*arguments, *[options] * bool(options)))

    def _constructed(self) -> None:
        """Called when Lua has run the constructor of our class on this object."""

    def _upgrade(self, version: int) -> None:
        if "read" in self._lua_methods:
            assert self._py_origin is not None
            saved = dict(self._py_origin.hidden) | LuaObject._saved_fields(self)
            self._py_origin.hidden.clear()
            self.__dict__ = {"_py_origin": self._py_origin}
            payload = saved if self._py_origin.has_fields else self._py_origin.preamble[0]
            self._runtime.values.call(self._runtime.host.read_with_method, self, payload, version)
        super()._upgrade(version)

    def _saved_header(self) -> tuple[str, int, list[Any]]:
        name, _, preamble = super()._saved_header()
        if self._py_origin and not self._py_origin.has_fields:
            preamble = [self._written()] if "write" in self._lua_methods else self._py_origin.preamble
        return name, self._class_table["__version"], preamble

    def _written(self) -> Any:
        return self._runtime.to_python(self._runtime.call(self._runtime.host.written_by_method, self._proxy()))

    def _proxy(self) -> Any:
        return self._runtime.values.to_lua(self)

    def _saved_fields(self) -> dict[str, Any]:
        if "write" not in self._lua_methods:
            return super()._saved_fields()
        written = self._written()
        if not isinstance(written, list | Mapping):
            raise TypeError(f"the write method of {typename(self)} must write one table")
        return dict(table_items(written))

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"{typename(self)} runs in Lua, so it cannot be pickled: use legacy_nn.save")

    def __repr__(self) -> str:
        return super().__repr__() if isinstance(self, Layer) else f"<{typename(self)}>"


class Returned(NamedTuple):
    """What Python got from a Lua method, and what the field for that result held at the time."""

    copy: Activity
    buffer: Activity


class _Result:
    """`output` or `gradInput`. Lua sees its own buffer, and Python the copy that it was given.

    Our containers store what a child returns in these fields, which must not displace the child's buffer.
    """

    holds_a_field = True

    def __set_name__(self, owner: type, name: str) -> None:
        self._name, self._returned = name, f"_py_{name}"

    def __get__(self, layer: Any, owner: type | None = None) -> Activity:
        if layer is None:
            return None
        buffer, returned = vars(layer).get(self._name), vars(layer).get(self._returned)
        return returned.copy if returned and returned.buffer is buffer else buffer

    def __set__(self, layer: Any, value: Activity) -> None:
        returned = vars(layer).get(self._returned)
        if not (returned and returned.copy is value):
            vars(layer)[self._name] = value


class LuaLayer(LuaInstance, Layer):
    """The base of every module and criterion that has methods in Lua."""

    output = _Result()
    gradInput = _Result()

    def _serve(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        # A parent's backward reads the field `output`, which need not be what Lua returned.
        with substituted(self, {"_py_output": None}):
            return super()._serve(input, gradOutput, step)  # type: ignore[misc]

    def _casts_itself(self) -> bool:
        return "type" in self._lua_methods

    @property
    def _needs_recording(self: Any) -> bool:
        if self._computes_in_lua or self._lua_methods.isdisjoint(("training", "evaluate")):
            return self._computes_in_lua  # type: ignore[no-any-return]
        # A Dropout whose `evaluate` does nothing is no longer the one that its formula says.
        has_formula = isinstance(self, Module) and type(self).formula is not Module.formula
        return has_formula and "training" in getattr(self.formula(), "keywords", ())

    @contextmanager
    def _followed(self) -> Iterator[tuple[Callable[[], str], list[str]]]:
        """For a recording: a function that gives Lua's file and line, and a list that gets those of `math.random`."""
        find, stream = self._runtime.host.place, self._runtime.math_random
        draws: list[str] = []

        def place() -> str:
            return PurePath(to_text(find())).name.removesuffix(": ")

        with substituted(stream, {"on_draw": lambda: draws.append(place())}):
            yield place, draws

    # Lua code finds memory as Torch7 would have left it. Our containers neither undo writes for it nor trust its own.

    @property
    def _computes_in_lua(self) -> bool:
        return not self._lua_methods.isdisjoint(_COMPUTING)

    @property
    def _reuses_output(self) -> bool:
        return "updateOutput" in self._lua_methods and "updateOutput" not in vars(self)

    def _overwrites(self) -> bool:
        return not self._computes_in_lua and super()._overwrites()  # type: ignore[misc]

    @property
    def _backward_reads_values(self) -> bool:
        return not self._computes_in_lua and super()._backward_reads_values  # type: ignore[misc]

    @property
    def _output_is_scratch(self) -> bool:
        return not self._computes_in_lua and super()._output_is_scratch  # type: ignore[misc]


class _AsInLua(Layer):
    """Torch7's base classes do nothing where ours would turn to a formula.

    Some Lua classes define only `forward` and `backward`. For Python, the other methods are derived from those.
    """

    _lua_methods: ClassVar[frozenset[str]] = frozenset()

    def updateOutput(self: Any, *arguments: Activity) -> Activity:
        return self.forward(*arguments) if "forward" in self._lua_methods else vars(self).get("output")

    def updateGradInput(self: Any, *arguments: Activity) -> Activity:
        return self.backward(*arguments) if "backward" in self._lua_methods else vars(self).get("gradInput")

    def _upgrade(self, version: int) -> None:
        # Some files are stripped of the buffers that the constructor made.
        if dtype := TENSOR_TYPES.get(str(vars(self).get("_type"))):
            for name in ("output", "gradInput"):
                vars(self).setdefault(name, Tensor().to(dtype))

    def _saved_fields(self) -> dict[str, Any]:
        fields = LuaObject._saved_fields(self)
        return fields | {"_type": tensor_type(self._prototype().dtype)} if "_type" in fields else fields


class _ModuleAsInLua(_AsInLua, Module):
    def __init__(self) -> None:
        Module.__init__(self)
        self._type = tensor_type(self.output.dtype, self.output.is_cuda)

    def _has_only_backward(self) -> bool:
        return self._lua_methods & {"backward", "updateGradInput", "accGradParameters"} == {"backward"}

    def updateGradInput(self, input: Activity, gradOutput: Activity) -> Activity:  # type: ignore[override]
        if not self._has_only_backward():
            return vars(self).get("gradInput")
        # Such a backward may not bear being run twice, so what it accumulates is set aside for accGradParameters.
        gradients = list({id(gradient): gradient for gradient in self.parameters()[1]}.values())
        before = [gradient.clone() for gradient in gradients]
        gradInput = self.backward(input, gradOutput, 1)
        self._py_increments = []
        for gradient, earlier in zip(gradients, before, strict=True):
            self._py_increments.append((gradient, gradient - earlier))
            gradient.copy_(earlier)
        return gradInput

    def accGradParameters(self, input: Activity, gradOutput: Activity, scale: float = 1) -> None:
        if self._has_only_backward() and "_py_increments" not in vars(self):
            self.updateGradInput(input, gradOutput)
        for gradient, increment in vars(self).pop("_py_increments", ()):
            gradient.add_(increment, alpha=scale)


class BareModule(_ModuleAsInLua):
    """Lua's nn.Module. Unlike ours, it does not pass its mode on to `modules`."""

    _typename: ClassVar[str] = "nn.Module"

    def training(self) -> BareModule:
        self.train = True
        return self

    def evaluate(self) -> BareModule:
        self.train = False
        return self


class BareContainer(_ModuleAsInLua, Container):
    """Lua's nn.Container."""

    _typename: ClassVar[str] = "nn.Container"

    def __init__(self) -> None:
        _ModuleAsInLua.__init__(self)
        self.modules = []

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> None:
        # Only accUpdateGradParameters comes here.
        Module.accUpdateGradParameters(self, input, gradOutput, step.scale or 0)
        for _, child in self._children():
            child.accUpdateGradParameters(input, gradOutput, step.scale or 0)


class BareCriterion(_AsInLua, Criterion):
    """Lua's nn.Criterion."""

    _typename: ClassVar[str] = "nn.Criterion"


BARE: dict[type, type] = {Module: BareModule, Container: BareContainer, Criterion: BareCriterion}
