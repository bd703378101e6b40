"""Visits, edits and copies everything that a value refers to. Graphs nest too deep to recurse."""

from __future__ import annotations

import copy
import io
import pickle
from collections.abc import Callable, Container, Iterator
from typing import Any

from torch import Tensor

from .lazy import LazyTensor
from .sharing import storage_key, whole_storage
from .values import LuaFunction, LuaObject, Origin, Storage, Table

_HOLDERS = (list, dict, Table, LuaObject, LuaFunction, Origin)


def _entries(holder: Any) -> list[tuple[Any, Any]]:
    if isinstance(holder, list):
        return list(enumerate(holder))
    return list((holder if isinstance(holder, dict | Table) else vars(holder)).items())


def _put(holder: Any, key: Any, value: Any) -> None:
    (holder if isinstance(holder, list | dict | Table) else vars(holder))[key] = value


def _blank(cls: Any) -> Any:
    return cls() if issubclass(cls, Table) else cls.__new__(cls)


def _fill(holder: Any, entries: list[tuple[Any, Any]]) -> None:
    if isinstance(holder, list):
        holder.extend(value for _, value in entries)
    else:
        for key, value in entries:
            _put(holder, key, value)


def holders(root: Any, known: Container[int] = (), enter: Callable[[Any], bool] | None = None) -> Iterator[Any]:
    """Each table, object and function that `root` reaches, once, parents first.

    Those whose id is in `known` are left out. Those that `enter` rejects are given but not opened.
    """
    seen: set[int] = set()
    pending = [root]
    while pending:
        holder = pending.pop()
        if not isinstance(holder, _HOLDERS) or id(holder) in seen or id(holder) in known:
            continue
        seen.add(id(holder))
        yield holder
        if enter is None or enter(holder):
            for key, value in reversed(_entries(holder)):
                pending += (key, value)


def tensors_in(holder: Any) -> list[Tensor]:
    """The tensors that `holder` holds directly."""
    return [value for _, value in _entries(holder) if isinstance(value, Tensor)]


def replace_tensors(holder: Any, function: Callable[[Tensor], Tensor]) -> None:
    """Replace the tensors that `holder` holds directly."""
    for key, value in _entries(holder):
        if isinstance(value, Tensor):
            _put(holder, key, function(value))


def replace_lazy(
    root: list[Any], function: Callable[[LazyTensor], Tensor], enter: Callable[[Any], bool] | None = None
) -> list[Any]:
    """Put `function`'s result in the place of each lazy tensor that `root` reaches. `enter` is as for `holders`."""
    inside = [holder for holder in holders(root, enter=enter) if enter is None or enter(holder)]
    inside += [item for holder in inside for entry in _entries(holder) for item in entry if type(item) is Storage]
    places = [(holder, *entry) for holder in inside for entry in _entries(holder) if LazyTensor in map(type, entry)]
    found = {id(item): item for _, *entry in places for item in entry if type(item) is LazyTensor}
    # In the file's order, since a compressed stream that steps back has to start again.
    tensors = {id(lazy): function(lazy) for lazy in sorted(found.values(), key=lambda lazy: lazy.payload.position)}
    for holder, key, value in places:
        if id(key) in tensors:
            del holder[key]
        _put(holder, tensors.get(id(key), key), tensors.get(id(value), value))
    return root


def deep_copy(root: Any, memo: dict[int, Any]) -> Any:
    """`copy.deepcopy`, at any depth."""
    originals = list(holders(root, known=memo))
    memo.update((id(holder), _blank(type(holder))) for holder in originals)
    memo.setdefault(id(memo), []).append(originals)
    for holder in originals:
        entries = [(copy.deepcopy(key, memo), copy.deepcopy(value, memo)) for key, value in _entries(holder)]
        _fill(memo[id(holder)], entries)
    return memo[id(root)]


def flatten(root: Any, pickler: type[pickle.Pickler]) -> tuple[list[type], list[Tensor], bytes]:
    """The arguments for `unflatten`. They have no depth, and keep tensors tied."""
    nodes = list(holders(root))
    position = {id(node): index for index, node in enumerate(nodes)}
    storages: dict[Any, tuple[int, Tensor]] = {}

    class Flattener(pickler):  # type: ignore[valid-type,misc]
        def persistent_id(self, value: Any) -> Any:
            if isinstance(value, Tensor):
                index, _ = storages.setdefault(storage_key(value), (len(storages), whole_storage(value)))
                return id(value), index, tuple(value.shape), value.stride(), value.storage_offset()
            return position.get(id(value))

    contents = io.BytesIO()
    Flattener(contents).dump([_entries(node) for node in nodes])
    return [type(node) for node in nodes], [whole for _, whole in storages.values()], contents.getvalue()


def unflatten(classes: list[type], storages: list[Tensor], contents: bytes) -> Any:
    nodes = [_blank(cls) for cls in classes]
    tensors: dict[int, Tensor] = {}

    class Assembler(pickle.Unpickler):
        def persistent_load(self, reference: Any) -> Any:
            if isinstance(reference, int):
                return nodes[reference]
            identity, index, *geometry = reference
            return tensors.setdefault(identity, storages[index].as_strided(*geometry).detach())

    for node, entries in zip(nodes, Assembler(io.BytesIO(contents)).load(), strict=True):
        _fill(node, entries)
    return nodes[0]


# Pickles of release 0.1 call it by this name.
_unflatten = unflatten
