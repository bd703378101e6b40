"""Lowers legacy modules to recipes.

A class with a `formula` needs nothing more. `@stock(function)` offers a torch.nn layer in place of a formula's
function, and `@lowers(Class)` serves containers and other classes without a formula.
"""

from __future__ import annotations

import inspect
from collections import defaultdict, deque
from collections.abc import Callable
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from ...functional.batch_norm import batch_norm
from ...functional.convolution import transposed_convolution
from ...functional.style import instance_norm
from ...nn.core.activity import Activity
from ...nn.core.base import Layer
from ...nn.core.container import Decorator, Sequential
from ...nn.core.module import LUA_METHODS, Module
from ...nn.core.shortcuts import definer
from ...nn.core.unknown import UnknownModule
from ...t7.limits import is_endless
from ...t7.sharing import storage_key
from ...t7.values import UNSAVED_PREFIX, LuaObject, typename
from ..errors import Refusal, Unconvertible, reason_for, refuse
from ..runtime.modules import Apply, ApplyInMode, with_tuples
from .effects import OUT_OF_PLACE, effects_of, saves_memory_in_place
from .protection import protected
from .recipe import Flow, Held, Recipe, map_leaves
from .ties import overlapping, retie

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SHORTCUTS = ("_compute", "_backward")
# Their stock layers raise an error for some unusual inputs that Torch7 takes.
_STRICTER_IN_TORCH = (batch_norm, transposed_convolution, instance_norm)
_PLAIN = (bool, int, float, str, type(None), torch.dtype)


class InLua(Module):
    """Stands, among the classes that have lowerings, for all whose maths is in Lua."""


class Target(Enum):
    """What a recipe is for."""

    MODULE = auto()
    # Source and weights that work without us.
    FILES = auto()
    # Those, for evaluation mode without gradients.
    INFERENCE = auto()


_lowerings: dict[type, Callable[[Any, Site], Recipe]] = {}
_stock: dict[Callable[..., Any], Callable[..., Recipe | None]] = {}


def _registrar(registry: dict[Any, Any], keys: tuple[Any, ...]) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        for key in keys:
            if registry.setdefault(key, function) is not function:
                raise ValueError(f"{key.__name__} has two lowerings")
        return function

    return decorate


def lowers(*classes: type[Module]) -> Callable[[_Function], _Function]:
    """Register `lowering(module, site) -> Recipe`, for these classes and subclasses that compute the same."""
    return _registrar(_lowerings, classes)


def stock(*functions: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Register `lowering(flow, **keywords)` for formulas of these functions. It gives None where no layer fits."""
    return _registrar(_stock, functions)


class Conversion:
    """What the lowerings of one model share."""

    def __init__(self, model: Module, lenient: bool, example: Activity, target: Target) -> None:
        self.model, self.lenient, self.example = model, lenient, example
        self.may_keep_lua = lenient and target is Target.MODULE
        self.for_inference = target is Target.INFERENCE
        # What the finished recipe has to pass.
        self.checks: list[Callable[[Recipe], None]] = []
        self.modules = model.listModules()
        self.refusals: list[Refusal] = []
        # The class of the layer at each path.
        self.typenames: dict[str, str] = {}
        # The latest recipe of each module, by id, for layers that refer to an earlier one.
        self.recipes: dict[int, Recipe] = {}
        # What recurrent layers pass to each other: shared weights and states, and when those are remembered.
        self.memo: dict[Any, Any] = {}

    @cached_property
    def tied(self) -> set[int]:
        """The ids of the parameters that several layers use. A lowering must not reorder those."""
        weights = [weight for module in self.modules for _, _, weight in module._own_parameters()]
        return {id(weight) for group in overlapping(weights) for weight in group}


class Site:
    """A module's place in the model."""

    def __init__(self, conversion: Conversion, module: Module, path: str, flow: Flow) -> None:
        self.conversion, self.module, self.path, self.flow = conversion, module, path, flow

    @cached_property
    def _labels(self) -> dict[int, deque[str]]:
        labels: dict[int, deque[str]] = defaultdict(deque)
        for label, child in self.module._children():
            labels[id(child)].append(label)
        return labels

    def inside(self, child: Module, flow: Flow) -> Site:
        labels = self._labels.get(id(child), deque("?"))
        label = labels[0]
        labels.rotate(-1)
        return Site(self.conversion, child, f"{self.path}.{label}" if self.path else label, flow)

    def lower(self, child: Module, flow: Flow | None = None) -> Recipe:
        """The recipe for a module inside this one, whose input is as `flow` says."""
        return self.inside(child, Flow() if flow is None else flow).recipe()

    def recipe(self) -> Recipe:
        try:
            module = self.module._in_lua_terms() if isinstance(self.module, Module) else self.module
            recipe = lowering_of(module)(module, self)
            if not all(isinstance(tensor, Tensor | None) for tensor in recipe.tensors.values()):
                raise Unconvertible("one of its parameters is not a tensor")
        except Exception as error:
            self.conversion.refusals.append(Refusal(self.path, str(typename(self.module)), reason_for(error)))
            return Recipe(torch.nn.Identity)
        return self.mark(recipe)

    def mark(self, recipe: Recipe) -> Recipe:
        """Note that `recipe` gives this module's output."""
        recipe.paths.append(self.path)
        self.conversion.recipes[id(self.module)] = recipe
        self.conversion.typenames[self.path] = str(typename(self.module))
        if isinstance(self.module, Sequential | Decorator) and type(self.module) not in _lowerings:
            recipe.origin = type(self.module).__name__
        name = vars(self.module).get("name")
        recipe.name = name if isinstance(name, str) and name else recipe.name
        return recipe


def lowering_of(module: Module) -> Callable[[Any, Site], Recipe]:
    """The lowering that reproduces all that `module` does, which is never that of a parent that it overrides."""
    if isinstance(module, UnknownModule):
        raise Unconvertible("legacy_nn lacks this class: define it with @legacy_nn.register")
    if not isinstance(module, Module):
        raise Unconvertible("it is not a module")
    if module._needs_recording:
        return _lowerings[InLua]
    for name, value in vars(module).items():
        if not name.startswith(UNSAVED_PREFIX) and is_endless(value):
            raise Unconvertible(f"its field {name} is a table without end")
    provider = next(cls for cls in type(module).__mro__ if cls in _lowerings or "formula" in vars(cls))
    if provider is Module:
        raise Unconvertible("it has no PyTorch form: its class would need a formula() in place of updateOutput")
    require_faithful(module, Module, provider)
    return _lowerings.get(provider, from_formula)


def require_faithful(layer: Layer, base: type, provider: type) -> None:
    """Refuse a layer with a method that the formula or the lowering of the class `provider` does not account for."""
    cls = type(layer)
    for method in (*LUA_METHODS, *_SHORTCUTS, "formula"):
        if callable(vars(layer).get(method)):
            raise Unconvertible(f"its {method} has been replaced")
    for method in (*LUA_METHODS, *_SHORTCUTS):
        if getattr(cls, method, None) in (getattr(base, method, None), Module._compute_replayably):
            continue
        # A lowering knows all methods of its class. A formula vouches only for the shortcuts written for it.
        owner = definer(cls, method)
        is_known = issubclass(provider, owner) and (provider in _lowerings or method in _SHORTCUTS)
        if not is_known and (method != "accGradParameters" or layer.parameters()[0]):  # type: ignore[attr-defined]
            raise Unconvertible(f"its {method} comes from {owner.__name__}, and conversion would not reproduce it")


def from_formula(module: Module, site: Site) -> Recipe:
    """The default lowering: a stock layer if one computes the formula, and otherwise `Apply`."""
    formula = module.formula()
    formula = formula if isinstance(formula, partial) else partial(formula)
    if formula.args:
        raise Unconvertible("its formula binds arguments by position, but the input must come first")
    if site.conversion.lenient and formula.func in _STRICTER_IN_TORCH:
        recipe = applied(formula.func, module.parameters()[0], **formula.keywords)
        return recipe.having(**effects_of(formula.func, formula.keywords, site.flow)._asdict())
    return lower_call(formula.func, site.flow, module.parameters()[0], **formula.keywords)


def lower_call(function: Callable[..., Any], flow: Flow, parameters: Any = (), /, **keywords: Any) -> Recipe:
    """The recipe for `function(x, **keywords)`. Tensors that are views of `parameters` are trainable."""
    if function in OUT_OF_PLACE:
        if flow.shared:
            return applied(function, parameters, **keywords).having(
                writes=True, spoils=not flow.writable, ranks=flow.ranks
            )
        function = OUT_OF_PLACE[function]
    if keywords.get("inplace"):
        keywords["inplace"] = flow.shared or (flow.writable and saves_memory_in_place(function, keywords))
    offer = _stock.get(function)
    recipe = offer(flow, **keywords) if offer else None
    if recipe is None:
        recipe = applied(function, parameters, **keywords)
    recipe.effects = effects_of(function, keywords, flow)
    if keywords.get("inplace"):
        recipe.having(aliases=True, writes=flow.shared, spoils=not flow.writable)
    return recipe


def applied(function: Callable[..., Any], parameters: Any = (), /, **keywords: Any) -> Recipe:
    """`function(x, **keywords)` as an Apply."""
    _require_free(function)
    tuples = {
        name: value
        for name, value in keywords.items()
        if isinstance(value, tuple | list) and any(isinstance(item, Tensor) for item in value)
    }
    if tuples:
        apart = {f"{name}_{position}": item for name, items in tuples.items() for position, item in enumerate(items)}
        others = {name: value for name, value in keywords.items() if name not in tuples}
        lengths = tuple((name, len(items)) for name, items in tuples.items())
        return applied(with_tuples, parameters, inner=function, tuples=lengths, **others, **apart)
    trainable = {storage_key(parameter) for parameter in parameters}

    def argument(name: str, value: Any) -> Any:
        if isinstance(value, Tensor):
            if hasattr(torch.nn.Module, name) or name in ("function", "settings", "tensor_names"):
                raise Unconvertible(f"its formula calls a tensor {name}, which torch.nn.Module reserves")
            return Held(value, storage_key(value) in trainable and value.is_floating_point())
        return map_leaves(partial(setting, name), tuple(value) if isinstance(value, torch.Size) else value)

    def setting(name: str, value: Any) -> Any:
        if inspect.isroutine(value):
            _require_free(value)
        elif not isinstance(value, _PLAIN):
            raise Unconvertible(f"its formula's {name} holds a {type(value).__name__}, where only plain values can be")
        return value

    defaults = defaults_of(function)
    arguments = {
        name: argument(name, value)
        for name, value in keywords.items()
        if name != "training" and not (isinstance(value, _PLAIN) and defaults.get(name, ...) == value)
    }
    if "training" in keywords:
        return Recipe(ApplyInMode, function, **arguments).in_mode(keywords["training"])
    return Recipe(Apply, function, **arguments)


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters if not inspect.isbuiltin(function) else {}
    return {name: parameter.default for name, parameter in parameters.items() if isinstance(parameter.default, _PLAIN)}


def _require_free(function: Callable[..., Any]) -> None:
    """A function that holds on to the legacy layer would share its memory and hide its parameters."""
    captured = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    if not inspect.isroutine(function) or any(
        isinstance(value, LuaObject | Tensor) for value in (*captured, getattr(function, "__self__", None))
    ):
        raise Unconvertible("its formula must be a free function, with the layer's fields bound as keywords")


def lower(
    model: Module, lenient: bool = False, example: Activity = None, target: Target = Target.MODULE
) -> tuple[Recipe, Conversion]:
    """The recipe for a whole model, with the mode of every part settled. Raises ConversionError."""
    if not isinstance(model, Module):
        raise TypeError(f"only a legacy_nn.nn.Module can be converted, not a {type(model).__name__}")
    conversion = Conversion(model, lenient, example, target)
    with torch.no_grad():
        root = Site(conversion, model, "", Flow(shared=False, is_given=True)).recipe()
    if any(recipe.effects.spoils for recipe in root.walk()):
        root = protected(root)
    for recipe, reason in retie(root):
        conversion.refusals.append(refusal(conversion, recipe, reason))
    refuse(conversion.refusals)
    if root.training is None:
        modes = [recipe.training for recipe in root.walk() if recipe.training is not None]
        mode = vars(model).get("train")
        root.training = 2 * sum(modes) >= len(modes) if mode is None else mode is not False
    for check in conversion.checks:
        check(root)
    return root, conversion


def refusal(conversion: Conversion, recipe: Recipe, reason: str) -> Refusal:
    path = recipe.paths[0] if recipe.paths else "?"
    return Refusal(path, conversion.typenames.get(path, recipe.cls.__name__), reason)
