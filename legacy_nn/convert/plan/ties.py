"""Keeps tensors that overlap in memory tied. All others become separate, whatever storage they lie in.

Identical views need nothing here, because building gives them one Parameter.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Hashable, Iterator

import torch
from torch import Tensor

from ...t7.sharing import span, storage_key
from ..runtime.modules import Apply, Tied, reshaped, strided, transposed
from .recipe import Held, Recipe, view_key


def _end(tensor: Tensor) -> int:
    return span(tensor)[1]


def _share_elements(group: list[Tensor]) -> bool:
    start = group[0].storage_offset()
    used = torch.zeros(max(map(_end, group)) - start, dtype=torch.bool)
    for tensor in group:
        own = used.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset() - start)
        if own.any():
            return True
        own.fill_(True)
    return False


def overlapping(tensors: list[Tensor]) -> Iterator[list[Tensor]]:
    """Groups of tensors that have elements in common."""
    by_storage = defaultdict(list)
    for tensor in tensors:
        if tensor.numel():
            by_storage[storage_key(tensor)].append(tensor)
    for views in by_storage.values():
        groups: list[list[Tensor]] = []
        end = 0
        for tensor in sorted(views, key=Tensor.storage_offset):
            if tensor.storage_offset() >= end:
                groups.append([])
            groups[-1].append(tensor)
            end = max(end, _end(tensor))
        yield from (group for group in groups if len(group) > 1 and _share_elements(group))


def _view(tensor: Tensor, source: Held) -> Recipe:
    whole, size = source.tensor, tuple(tensor.shape)
    if whole.dim() == 2 and view_key(whole.t()) == view_key(tensor):
        return Recipe(Apply, transposed, source=source)
    if tensor.is_contiguous() and tensor.numel() == whole.numel():
        return Recipe(Apply, reshaped, source=source, size=size)
    offset = tensor.storage_offset() - whole.storage_offset()
    return Recipe(Apply, strided, source=source, size=size, stride=tensor.stride(), offset=offset)


def slots_of(recipe: Recipe) -> dict[str, Held]:
    """The tensors that the module keeps as attributes. Torch calls its buffers `running_*`."""
    made = {name: Held(tensor, not name.startswith("running_")) for name, tensor in recipe.tensors.items()}
    return made | {name: value for name, value in recipe.keywords.items() if isinstance(value, Held)}


def derive(recipe: Recipe, views: dict[str, Recipe]) -> None:
    """Change `recipe`, wherever it is used, so that `views` compute its tensors of these names."""
    layer = copy.copy(recipe)
    layer.paths = []
    recipe.cls, recipe.args, recipe.keywords, recipe.tensors = Tied, (layer,), dict(views), {}


def retie(root: Recipe) -> list[tuple[Recipe, str]]:
    """Make each tensor that is another view of a second one follow it. Gives the recipes where that fails."""
    slots = {recipe: slots_of(recipe) for recipe in root.walk()}
    distinct = {view_key(held.tensor): held for own in slots.values() for held in own.values()}
    sources: dict[Hashable, Held | None] = {}
    for group in overlapping([held.tensor for held in distinct.values()]):
        length = max(map(_end, group)) - group[0].storage_offset()
        whole = next((tensor for tensor in group if tensor.is_contiguous() and tensor.numel() == length), None)
        source = None if whole is None else distinct[view_key(whole)]
        sources |= {view_key(tensor): source for tensor in group if tensor is not whole}

    failures = []
    for recipe, own in slots.items():
        views = {}
        for name, held in own.items():
            if view_key(held.tensor) in sources:
                source = sources[view_key(held.tensor)]
                if source is None:
                    failures.append((recipe, f"its {name} overlaps another tensor in part, which PyTorch cannot tie"))
                else:
                    views[name] = _view(held.tensor, source)
        if views:
            derive(recipe, views)
    return failures
