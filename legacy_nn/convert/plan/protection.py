"""Lets autograd follow in-place layers whose change other layers see."""

from __future__ import annotations

from typing import Any

import torch

from ...functional import gradients, table
from ...functional.addons import entropy_bonus
from ...functional.noise import dropout
from ...functional.style import total_variation_penalty
from ..runtime.modules import Apply, ApplyInMode, KeepingCopies, written_back
from .recipe import Recipe

_SCALING_THE_GRADIENT = (gradients.reverse_gradient, gradients.stop_gradient)
_ADDING_TO_THE_GRADIENT = (gradients.l1_penalty, total_variation_penalty, entropy_bonus)


def _function(recipe: Recipe) -> Any:
    return recipe.args[0] if recipe.cls is Apply else None


def overwrites_tensor(recipe: Recipe) -> bool:
    """Whether the layer takes one tensor and gives it back changed, for others to see."""
    return recipe.effects.writes and not recipe.arguments(Recipe) and _function(recipe) is not table.add_all


def append_after_writes(recipes: list[Recipe], recipe: Recipe) -> None:
    """Add `recipe` to a chain. An in-place layer goes before those that only scale the gradient, to the same effect.

    Behind them, autograd would not know that it changes what other layers read.
    """
    place = len(recipes)
    while place and overwrites_tensor(recipe) and _function(recipes[place - 1]) in _SCALING_THE_GRADIENT:
        place -= 1
        # It does not give that layer's output any more.
        recipes[place].paths.clear()
    recipes.insert(place, recipe)


def protected(root: Recipe) -> Recipe:
    """`root`, made safe for layers that overwrite what autograd or the caller may need."""
    for recipe in root.walk():
        if recipe.cls is torch.nn.Dropout and not recipe.keywords.get("inplace"):
            # The stock layer can give back its input, where Torch7's gives a copy.
            recipe.keywords = {"p": recipe.args[0], "rescale": True, "inplace": False}
            recipe.cls, recipe.args = ApplyInMode, (dropout,)
        elif _function(recipe) is table.split:
            recipe.args = (table.split_writably,)
        elif _function(recipe) in _ADDING_TO_THE_GRADIENT and not recipe.keywords.get("replace"):
            recipe.args, recipe.keywords = (written_back,), {"inner": _function(recipe), **recipe.keywords}
    guarded = Recipe(KeepingCopies, root)
    guarded.training = root.training
    return guarded
