"""Writes a model as a folder that needs only torch and safetensors."""

from __future__ import annotations

import os
import shutil
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import nn

from ...files.writing import staged
from ...nn.core.activity import Activity
from ...nn.core.module import Module
from ..borrowing import BorrowingBuilder
from ..errors import refuse
from ..plan.lowering import Conversion, Target, lower, refusal
from ..plan.recipe import Held, Recipe, map_leaves, view_key
from ..runtime import modules
from .printing import WEIGHTS_FILE, Printer

# Modules that keep nothing from one call to the next but their tensors.
_STATELESS = {value for file in (nn, modules) for value in vars(file).values() if isinstance(value, type)}


def to_source(
    model: Module, folder: str | os.PathLike[str], *, example: Activity = None, lenient: bool = False
) -> None:
    """Write `model.py` and `model.safetensors` into `folder`, replacing files of those names.

    `load()` in model.py gives what `to_torch` does, on the CPU. If this fails, it has written nothing.
    `example` and `lenient` are as for `to_torch`, except that no layer can stay in Lua.
    """
    write_source(*lower(model, lenient, example, Target.FILES), folder)


def write_source(root: Recipe, conversion: Conversion, folder: str | os.PathLike[str]) -> None:
    _merge_twins(root)
    net = BorrowingBuilder(conversion).build(root)
    printer = Printer(root, net)
    text = printer.text()
    refuse([refusal(conversion, *failure) for failure in printer.failures], "write the source of")
    # safetensors rejects tied tensors: each is stored once, and build() ties them again.
    once = {id(tensor): (name, tensor) for name, tensor in reversed(net.state_dict(keep_vars=True).items())}
    with staged(folder) as staging:
        (staging / "model.py").write_text(text, encoding="utf-8")
        try:
            save_file({name: tensor.detach().cpu() for name, tensor in once.values()}, staging / WEIGHTS_FILE)
        except SafetensorError as error:
            raise OSError(f"cannot write {os.path.join(folder, WEIGHTS_FILE)}: {error}") from error
        # safetensors makes its files private, whatever the umask.
        shutil.copymode(staging / "model.py", staging / WEIGHTS_FILE)


def _merge_twins(root: Recipe) -> None:
    """Make one recipe of stateless parts that share all their tensors, such as the towers of a siamese network."""
    numbers: dict[Any, int] = {}
    first: dict[int, Recipe] = {}
    described: dict[Recipe, tuple[int, bool]] = {}

    def describe(recipe: Recipe) -> tuple[int, bool]:
        """A number that twins share, and whether they hold tensors."""
        if recipe not in described:
            arguments = repr(map_leaves(key, (recipe.args, recipe.keywords)))
            tensors = tuple(map(view_key, recipe.all_tensors()))
            whole = (recipe.cls if recipe.cls in _STATELESS else recipe, arguments, tensors, recipe.training)
            holds = bool(tensors) or any(describe(child)[1] for child in recipe.arguments(Recipe))
            described[recipe] = numbers.setdefault(whole, len(numbers)), holds
        return described[recipe]

    def key(value: Any) -> Any:
        return describe(value) if isinstance(value, Recipe) else value.trainable if isinstance(value, Held) else value

    def merged(value: Any) -> Any:
        return (
            first.setdefault(described[value][0], value) if isinstance(value, Recipe) and described[value][1] else value
        )

    describe(root)
    for recipe in root.walk():
        recipe.args, recipe.keywords = map_leaves(merged, (recipe.args, recipe.keywords))
