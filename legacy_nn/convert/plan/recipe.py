"""A model as a tree of constructor calls. Building the tree is `to_torch`, and printing it is `to_source`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...t7.sharing import storage_key


class Effects(NamedTuple):
    """What a module does to memory and to rank. The defaults are safe for any module."""

    # The output may be the input's memory.
    aliases: bool = True
    # The output may be a table that holds the same memory twice.
    repeats: bool = False
    # The output is the module's own, and autograd does not need it: the next layer may overwrite it.
    writable: bool = False
    # The layer overwrites its input, and the result may depend on that.
    writes: bool = False
    # It does so although autograd or the caller may need that memory.
    spoils: bool = False
    # The numbers of dimensions that the output can have, if known. A table has none.
    ranks: tuple[int, ...] | None = None


class Flow(NamedTuple):
    """What is known of a module's input. The defaults are safe for any input."""

    # Something else may read this memory later, and so would see an in-place change.
    shared: bool = True
    # The model made this memory, and autograd does not need it yet.
    writable: bool = False
    ranks: tuple[int, ...] | None = None
    # It is the model's own input, which no layer has shaped yet.
    is_given: bool = False

    def after(self, effects: Effects) -> Flow:
        return Flow((self.shared and effects.aliases) or effects.repeats, effects.writable, effects.ranks)


@dataclass(frozen=True, eq=False)
class Held:
    """A legacy tensor as an argument. The constructor gets a copy, which is a Parameter if it is `trainable`."""

    tensor: Tensor
    trainable: bool


class Recipe:
    """The call `cls(*args, **keywords)`, which makes a `torch.nn.Module`.

    Arguments are recipes, `Held` tensors, free functions, plain values, or lists, tuples and dicts of them.
    A recipe that appears twice makes one module. Generated source copies `cls` and the functions, so outside
    torch they follow the rules for formulas.
    """

    def __init__(self, cls: type[torch.nn.Module], /, *args: Any, **keywords: Any) -> None:
        self.cls, self.args, self.keywords = cls, args, keywords
        self.tensors: dict[str, Tensor] = {}
        # Set where the result depends on the mode.
        self.training: bool | None = None
        self.effects = Effects()
        # The layer's name in the file, and the paths of the legacy layers whose output this module gives.
        self.name: str | None = None
        self.paths: list[str] = []
        # The class of a legacy layer that was built of other layers, such as Inception.
        self.origin: str | None = None
        # What `to_torch` takes in place of `cls`, or of a function among `args`.
        self.kernels: dict[Any, Any] = {}

    def holding(self, **tensors: Tensor | None) -> Recipe:
        """Give values to the parameters and buffers that the constructor makes. Those left out are zeros."""
        self.tensors |= {name: tensor for name, tensor in tensors.items() if tensor is not None}
        return self

    def with_kernels(self, plain: Any, quick: Any) -> Recipe:
        """Let `to_torch` replace the class or function `plain` by one of the same arguments that runs our kernels."""
        self.kernels = {plain: quick}
        return self

    def in_mode(self, training: bool) -> Recipe:
        self.training = bool(training)
        return self

    def having(self, **effects: Any) -> Recipe:
        self.effects = self.effects._replace(**effects)
        return self

    def arguments(self, kind: type) -> list[Any]:
        """The arguments of one kind, including those inside lists, tuples and dicts."""
        found: list[Any] = []
        map_leaves(lambda leaf: found.append(leaf) if isinstance(leaf, kind) else None, (self.args, self.keywords))
        return found

    def all_tensors(self) -> list[Tensor]:
        return [*self.tensors.values(), *(held.tensor for held in self.arguments(Held))]

    def walk(self) -> Iterator[Recipe]:
        """This recipe and all inside it, once each, parents first."""
        pending, seen = [self], set()
        while pending:
            recipe = pending.pop()
            if recipe not in seen:
                seen.add(recipe)
                yield recipe
                pending += reversed(recipe.arguments(Recipe))


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return type(value)((key, map_leaves(function, item)) for key, item in value.items())
    if type(value) in (list, tuple):
        return type(value)(map_leaves(function, item) for item in value)
    return function(value)


def view_key(tensor: Tensor) -> Hashable:
    """Equal for tensors that are the same elements in the same places."""
    strides = tuple(stride if size > 1 else 0 for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return storage_key(tensor), tensor.storage_offset(), tuple(tensor.shape), strides
