"""Prints a recipe as the text of model.py."""

from __future__ import annotations

import inspect
from collections import Counter, OrderedDict
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from ..errors import Unconvertible
from ..plan.names import identifier, snake_case
from ..plan.protection import overwrites_tensor
from ..plan.recipe import Held, Recipe
from ..rules.containers import kind_of
from ..runtime.modules import Apply, Graph, Residual
from .copying import Library, is_plain, literal
from .expressions import INDENT, Atom, Block, Call, extract_blocks, render
from .straight_line import Wiring, forward_lines

WEIGHTS_FILE = "model.safetensors"
_HEADER = '''"""A model converted from Torch7. It needs only torch and safetensors.

    from model import load
    output = load()(x)
"""'''
_AS_FUNCTIONS = {nn.Sigmoid: torch.sigmoid, nn.Tanh: torch.tanh}
_ROLES = {"num_features": "channels", "args": "layer", "layers": "layer"}


class Printer:
    """Prints `root`, of which `net` is the built form."""

    def __init__(self, root: Recipe, net: nn.Module) -> None:
        self.root, self.net = root, net
        self.library = Library({"build", "load", "model", "weights", "self", "x", "inputs"})
        self.failures: list[tuple[Recipe, str]] = []
        self._uses = Counter(child for recipe in root.walk() for child in recipe.arguments(Recipe))
        self._variables: dict[Recipe, tuple[str, Call]] = {}
        # The copied functions that a `forward` calls by itself.
        self._inlined: set[str] = set()
        types = {tensor.dtype for tensor in net.state_dict().values() if tensor.is_floating_point()}
        # With several number types, each layer states its own.
        self._dtype = types.pop() if len(types) == 1 else None

    def text(self) -> str:
        library = self.library
        path, load_model = library.member("pathlib", "Path"), library.member("safetensors.torch", "load_model")
        library.module("torch.nn")
        model = self._call(self.root)
        model.kind = "Model" if model.wiring else model.kind
        blocks = extract_blocks([*(call for _, call in self._variables.values()), model], library.names)
        changes = [f"model.to({self._plain(self._dtype)})"] if self._dtype not in (None, torch.float32) else []
        changes += self._ties()
        build = ["def build() -> nn.Module:", f'{INDENT}"""The architecture, without the trained weights."""']
        build += [line for name, call in self._variables.values() for line in render(call, 1, f"{name} = ")]
        build += render(model, 1, "model = " if changes else "return ")
        build += [INDENT + line for line in ([*changes, "return model"] if changes else [])]
        mode = "training" if self.net.training else "evaluation"
        load = [
            f'def load(weights: str | {path} = {path}(__file__).with_name("{WEIGHTS_FILE}")) -> nn.Module:',
            f'"""The trained model, on the CPU. Like the Torch7 model, it is in {mode} mode."""',
            "model = build()",
            *self._loading(load_model),
            *self._modes(),
            "return model",
        ]
        parts = ["\n".join(build), f"\n{INDENT}".join(load), *map(self._block, blocks)]
        ending = self._for_fx()
        head = f"{_HEADER}\n\n{library.imports()}"
        return "\n\n\n".join([head, *parts, *library.definitions, *ending]) + "\n"

    def _for_fx(self) -> list[str]:
        lines = [f'{self.library.module("torch")}.fx.wrap("{name}")' for name in sorted(self._inlined)]
        return ["\n".join(["# torch.fx records each of these as one call.", *lines])] if lines else []

    def _loading(self, load_model: str) -> list[str]:
        entries = self.net.state_dict(keep_vars=True).items()
        counters = [id(tensor) for name, tensor in entries if name.endswith("num_batches_tracked")]
        if len(set(counters)) == len(counters):
            return [f"{load_model}(model, weights)"]
        return [
            "# safetensors takes the counter of a shared batch norm for an unexpected entry.",
            f"missing, _ = {load_model}(model, weights, strict=False)",
            "if missing:",
            f'{INDENT}raise RuntimeError(f"{{weights}} lacks {{sorted(missing)}}")',
        ]

    def _block(self, block: Block) -> str:
        body = block.body
        if body.wiring is None:
            return "\n".join([f"def {block.name}({', '.join(block.parameters)}):", *render(body, 1, "return ")])
        lines = [f"class {block.name}(nn.Module):", f"{INDENT}def __init__({', '.join(['self', *block.parameters])}):"]
        lines.append(f"{INDENT * 2}super().__init__()")
        lines += [line for name, layer in body.arguments for line in render(layer, 2, f"self.{name} = ")]
        return "\n".join([*lines, "", *forward_lines(body.wiring, self.library.names.taken)])

    def _plain(self, value: Any) -> str:
        text = literal(value)
        if "torch." in text:
            self.library.module("torch")
        return text

    def _expression(self, value: Any, role: str) -> Atom | Call:
        if isinstance(value, Recipe):
            if self._uses[value] == 1:
                return self._call(value)
            if value not in self._variables:
                call = self._call(value)
                self._variables[value] = (
                    self.library.names.claim(identifier(value.name or f"shared_{kind_of(value)}")),
                    call,
                )
            return Atom(self._variables[value][0], kind_of(value), local=True)
        if isinstance(value, Held):
            return self._zeros(value, role)
        if is_plain(value):
            return Atom(self._plain(value), _ROLES.get(role, role), varies=not isinstance(value, bool | str | None))
        if isinstance(value, OrderedDict):
            entries = [(f"{name}=", self._expression(item, "layer")) for name, item in value.items()]
            return Call(f"{self.library.spell(OrderedDict)}(", entries, kind="layers")
        if isinstance(value, dict):
            return Call("{", [(f"{literal(key)}: ", self._expression(item, role)) for key, item in value.items()], "}")
        if isinstance(value, list | tuple):
            return Call("[", [("", self._expression(item, role)) for item in value], "]")
        return Atom(self.library.spell(value))

    def _zeros(self, held: Held, role: str) -> Call:
        shape, dtype = tuple(held.tensor.shape), held.tensor.dtype
        arguments = [("", self._expression(size, "size")) for size in shape or [()]]
        if dtype not in (self._dtype, torch.float32):
            arguments.append(("dtype=", self._expression(dtype, "dtype")))
        zeros = Call(f"{self.library.spell(torch.zeros)}(", arguments)
        return Call("nn.Parameter(", [("", zeros)]) if held.trainable else zeros

    def _call(self, recipe: Recipe) -> Call:
        try:
            return self._graph(recipe) if recipe.cls is Graph else self._constructor(recipe)
        except Unconvertible as error:
            self.failures.append((recipe, str(error)))
            return Call("(", [])

    def _constructor(self, recipe: Recipe) -> Call:
        roles = list(inspect.signature(recipe.cls).parameters) or ["value"]
        arguments = [("", self._expression(arg, roles[min(i, len(roles) - 1)])) for i, arg in enumerate(recipe.args)]
        arguments += [(f"{name}=", self._expression(value, name)) for name, value in recipe.keywords.items()]
        call = Call(f"{self.library.spell(recipe.cls)}(", arguments)
        types = [tensor.dtype for tensor in recipe.tensors.values() if tensor.is_floating_point()]
        if types and types[0] not in (self._dtype, torch.float32):
            call.closing = f").to({self._plain(types[0])})"
        if recipe.arguments(Recipe):
            call.kind = _block_kind(recipe)
            call.comment = identifier(recipe.origin) if recipe.origin else ""
            if len(arguments) == 1 and isinstance(entries := arguments[0][1], Call) and entries.kind == "layers":
                call.opening, call.closing = call.opening + entries.opening, entries.closing + call.closing
                call.arguments = entries.arguments
        return call

    def _graph(self, recipe: Recipe) -> Call:
        steps, lengths, layers = recipe.args
        inline = {name: code for name, layer in layers.items() if (code := self._inline(layer)) is not None}
        arguments = [(name, self._expression(layer, "layer")) for name, layer in layers.items() if name not in inline]
        named = frozenset(name for name, layer in layers.items() if layer.name)
        overwriting = frozenset(name for name, layer in layers.items() if overwrites_tensor(layer))
        wiring = Wiring(steps, tuple(lengths.items()), tuple(inline.items()), named, overwriting)
        return Call("(", arguments, kind="Block", wiring=wiring)

    def _inline(self, layer: Recipe) -> tuple[str, str] | None:
        """What goes before and after the input, for a function that `forward` can call without a module."""
        if layer.cls is nn.Identity:
            return "", ""
        if layer.cls in _AS_FUNCTIONS and not layer.name:
            return f"{self.library.spell(_AS_FUNCTIONS[layer.cls])}(", ")"
        if layer.cls is not Apply or layer.all_tensors() or not all(map(is_plain, layer.keywords.values())):
            return None
        try:
            function = self.library.spell(layer.args[0])
        except Unconvertible:
            return None
        if function.isidentifier():
            self._inlined.add(function)
        return f"{function}(", "".join(f", {name}={self._plain(value)}" for name, value in layer.keywords.items()) + ")"

    def _ties(self) -> Iterator[str]:
        first: dict[int, str] = {}
        for path, module in self.net.named_modules():
            own = {"recurse": False, "remove_duplicate": False}
            for name, tensor in [*module.named_parameters(**own), *module.named_buffers(**own)]:  # type: ignore[arg-type]
                place = f"{_place(path)}.{name}"
                if first.setdefault(id(tensor), place) != place:
                    yield f"{place} = {first[id(tensor)]}"

    def _modes(self) -> Iterator[str]:
        modes: dict[str, bool] = {}
        for path, module in self.net.named_modules():
            if module.training != modes.get(path.rpartition(".")[0], True):
                yield f"{_place(path)}.{'train' if module.training else 'eval'}()"
            modes[path] = module.training


def _place(path: str) -> str:
    return "model" + "".join(f"[{step}]" if step.isdigit() else f".{step}" for step in path.split(".") if step)


def _block_kind(recipe: Recipe) -> str:
    """What to call a function that makes this container."""
    if recipe.origin:
        return kind_of(recipe)
    children = recipe.arguments(Recipe)
    if recipe.cls is Residual and all(child.cls is not nn.Identity for child in children):
        return "projection_block"
    if recipe.cls is not nn.Sequential or not children:
        return f"{snake_case(recipe.cls.__name__)}_block"
    inner = [_block_kind(child) for child in children if child.arguments(Recipe)]
    if len(inner) > 1 and len(inner) == len(children):
        return "stage"
    return f"{(inner[0] if inner else kind_of(children[0])).removesuffix('_block')}_block"
