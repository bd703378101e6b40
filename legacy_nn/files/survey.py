"""Describes a file's contents as plain data, of bounded size."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from torch import Tensor

from ..nn.core.base import Layer
from ..nn.core.module import Module
from ..nn.core.unknown import UnknownModule
from ..t7 import bare_formats
from ..t7.keys import entries, key_text
from ..t7.lazy import LazyTensor
from ..t7.reader import Source, source_name
from ..t7.sharing import storage_key
from ..t7.traversal import holders, tensors_in
from ..t7.values import LuaFunction, LuaObject, Storage, TorchObject, typename
from .checkpoint import find_models
from .counting import parameter_count, place
from .loading import Need, load_contents

MAX_ENTRIES, MAX_DEPTH, MAX_TEXT = 40, 12, 200
_STATISTICS = ("running_mean", "running_var")


def _parameters(module: Module) -> list[Tensor]:
    return [weight for _, _, weight in module._own_parameters()]


def _stored_bytes(tensors: Iterable[Tensor]) -> dict[Hashable, int]:
    return {storage_key(tensor): tensor.untyped_storage().nbytes() for tensor in tensors}


def _model(key: str, model: Module) -> dict[str, Any]:
    inside = list(holders(model))
    modules = [holder for holder in inside if isinstance(holder, Module)]
    parameters = [weight for module in modules for weight in _parameters(module)]
    statistics = [vars(module).get(name) for module in modules for name in _STATISTICS]
    weights = _stored_bytes(tensor for tensor in (*parameters, *statistics) if isinstance(tensor, Tensor))
    saved = (vars(module).get(field) for module in modules for _, field, _ in module._own_parameters())
    gradients = _stored_bytes(tensor for tensor in saved if isinstance(tensor, Tensor))
    everything = _stored_bytes(tensor for holder in inside for tensor in tensors_in(holder))
    return {
        "key": key,
        "class": typename(model),
        "layers": len(model.listModules()),
        "parameters": parameter_count(model),
        "weight_bytes": sum(weights.values()),
        "gradient_bytes": sum(size for storage, size in gradients.items() if storage not in weights),
        "buffer_bytes": sum(size for at, size in everything.items() if at not in weights and at not in gradients),
    }


class _Describer:
    def __init__(self) -> None:
        self._seen: set[int] = set()
        # The parameters of the model that is being described. A layer's weight is none if it is computed from them.
        self._trained: set[Hashable] | None = None

    def value(self, value: Any, depth: int) -> dict[str, Any]:
        if isinstance(value, Tensor | LazyTensor):
            text = f"{'x'.join(map(str, value.shape))} {str(value.dtype).removeprefix('torch.')}"
            return {"kind": "tensor", "class": typename(value), "shape": list(value.shape), "text": text}
        if isinstance(value, Storage | LuaFunction):
            return {"kind": "storage" if isinstance(value, Storage) else "function", "text": repr(value)[1:-1]}
        if not isinstance(value, list | Mapping | LuaObject):
            return self._scalar(value)
        name = typename(value)
        if id(value) in self._seen:
            return {"kind": "reference", "text": f"{name or 'table'}, as above"}
        self._seen.add(id(value))
        if isinstance(value, Layer):
            return self._layer(value)
        items = entries(value)
        shown = items[: MAX_ENTRIES if depth < MAX_DEPTH else 0]
        return {
            "kind": "object" if name else "table",
            "class": name,
            "text": f"{name or 'table'} of {len(items):,}" + " [unknown class]" * isinstance(value, TorchObject),
            "children": [{"key": key_text(key)[:MAX_TEXT], **self.value(item, depth + 1)} for key, item in shown],
            "omitted": len(items) - len(shown),
        }

    @staticmethod
    def _scalar(value: Any) -> dict[str, Any]:
        if isinstance(value, str):
            return {"kind": "string", "text": f'"{value[:MAX_TEXT]}"' + "..." * (len(value) > MAX_TEXT)}
        text = "nil" if value is None else str(value).lower()
        finite = not isinstance(value, float) or math.isfinite(value)
        return {"kind": "scalar", "value": value if finite else text, "text": text}

    def _layer(self, layer: Layer) -> dict[str, Any]:
        if not isinstance(layer, Module):
            return {"kind": "criterion", "class": typename(layer), "text": repr(layer)}
        outermost = self._trained is None
        if self._trained is None:
            self._trained = set(map(place, layer.parameters()[0]))
        own = sum(weight.numel() for weight in _parameters(layer) if place(weight) in self._trained)
        names = layer._child_names()
        children = [{"key": label, **self.value(child, 0)} for label, child in layer._children()]
        for (_, child), node in zip(layer._children(), children, strict=True):
            name = names.get(id(child), vars(child).get("name"))
            if isinstance(name, str):
                node["name"] = name[:MAX_TEXT]
        if outermost:
            self._trained = None
        return {
            "kind": "module",
            "class": typename(layer),
            "text": layer._heading(),
            "known": not isinstance(layer, UnknownModule),
            "parameters": own,
            "children": children,
        }


def survey(source: Source, *, key: str | None = None, **loading: Any) -> dict[str, Any]:
    """Describe a file without reading its weights, as `legacy-nn inspect --json` does.

    Args:
        source: A path or a binary file object.
        key: Describe only this part.
        **loading: Options of `load`.

    Returns:
        Plain data: the `file`, its `bytes` and `encoding`, the counts for each of its `models`, its
        `unknown_classes`, and the `tree` of what it holds.
    """
    contents = load_contents(source, key=key, need=Need.SHAPES, **loading)
    root = contents.part
    models = list(find_models(root).items())[:MAX_ENTRIES]
    unknown = {str(typename(value)) for value in holders(root) if isinstance(value, TorchObject)} - set(
        bare_formats.CLASSES
    )
    return {
        "file": source_name(source),
        "bytes": contents.size,
        "encoding": contents.encoding,
        "models": [_model(".".join(filter(None, (key, below))), model) for below, model in models],
        "unknown_classes": sorted(unknown),
        "tree": _Describer().value(root, 0),
    }
