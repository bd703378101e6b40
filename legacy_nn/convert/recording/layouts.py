"""Finds which sizes of a layer's input may change, and makes inputs of other sizes."""

from __future__ import annotations

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...nn.core.activity import Activity
from ..errors import Unconvertible
from ..plan.names import Namespace
from .statements import FEWEST_ROUNDS

Path = tuple[int, ...]
# A dimension of the tensor at a path, or with None the length of the list there.
Axis = tuple[Path, int | None]

_WORDS = {1: ["size"], 2: ["batch", "width"], 3: ["batch", "rows", "columns"]}
_WORDS |= {4: ["batch", "planes", "height", "width"], 5: ["batch", "planes", "depth", "height", "width"]}
_STEPS = (1, 2, 4, 8, 16, 32)
_LONG_LIST = 16
# Recording is quicker at small sizes, but modules inside a layer may shrink a small picture to nothing.
_SMALLEST_PROBE, _SMALLEST_FOR_MODULES = 5, 37


class Size(NamedTuple):
    """Axes that are equally long, and may change together by multiples of `step`."""

    name: str
    axes: frozenset[Axis]
    value: int
    step: int
    # Where the values to record at begin.
    start: int
    # Sequences often have a longest length, for which the layer keeps clones.
    limit: int | None = None

    def choices(self, count: int, taken: set[int]) -> list[int]:
        """`count` values to record at. They are not small and not `taken`, as far as the limit allows."""
        if self.limit is not None:
            return list(itertools.islice(itertools.cycle(range(min(FEWEST_ROUNDS, self.limit), self.limit + 1)), count))
        values = itertools.count(self.start, self.step)
        return list(itertools.islice((value for value in values if value not in taken), count))

    def at_least(self, least: int) -> int:
        return least + (self.value - least) % self.step


@dataclass(frozen=True)
class Layout:
    """The inputs that differ from `example` in `sizes`. Entries of the `repeated` lists are all like their first."""

    example: Activity
    repeated: frozenset[Path] = frozenset()
    sizes: tuple[Size, ...] = ()

    def places(self) -> Iterator[tuple[Path, Any]]:
        pending: list[tuple[Path, Any]] = [((), self.example)]
        for path, item in pending:
            yield path, item
            if isinstance(item, list):
                pending += [((*path, i), entry) for i, entry in enumerate(item[:1] if path in self.repeated else item)]

    def axes(self) -> dict[Axis, int]:
        found: dict[Axis, int] = {}
        for path, item in self.places():
            if path in self.repeated:
                found[path, None] = len(item)
            elif isinstance(item, Tensor) and item.numel():
                found |= {(path, dim): size for dim, size in enumerate(item.shape)}
        return found

    def stretched(self, lengths: Mapping[Axis, int]) -> Activity:
        """The example, with its values repeated or cut off to give these lengths."""

        def stretch(item: Any, path: Path) -> Any:
            if path in self.repeated:
                return [stretch(item[i % len(item)], (*path, 0)) for i in range(lengths.get((path, None), len(item)))]
            if isinstance(item, list):
                return [stretch(entry, (*path, i)) for i, entry in enumerate(item)]
            for dim, size in enumerate(item.shape if isinstance(item, Tensor) and item.numel() else ()):
                item = item.index_select(dim, torch.arange(lengths.get((path, dim), size), device=item.device) % size)
            return item

        return stretch(self.example, ())

    def sample(self, values: Mapping[str, int]) -> Activity:
        """An input with these values of the sizes."""
        return self.stretched({axis: values.get(size.name, size.value) for size in self.sizes for axis in size.axes})

    def probes(self, count: int) -> list[dict[str, int]]:
        """Values for the sizes: none small, none the example's, and no two alike in one probe."""
        chance, probes = random.Random(0), [{} for _ in range(count)]  # type: ignore[var-annotated]
        taken = set(self.axes().values())
        for size in self.sizes:
            choices = size.choices(count + len(self.sizes), taken)
            chance.shuffle(choices)
            for probe in probes:
                probe[size.name] = next((value for value in choices if value not in probe.values()), choices[0])
                choices.remove(probe[size.name])
        return probes if self.sizes else [{}]

    def pinned(self, values: Mapping[str, int]) -> Layout:
        """The layout in which these sizes are fixed."""
        return Layout(self.sample(values), self.repeated, tuple(size for size in self.sizes if size.name not in values))

    def narrowings(self) -> Iterator[Layout]:
        """This layout, and then ones with ever fewer sizes. The first size, most often the batch, goes last."""
        all_but_one = [self.sizes[:i] + self.sizes[i + 1 :] for i in reversed(range(1, len(self.sizes)))]
        for sizes in dict.fromkeys([self.sizes, *all_but_one, self.sizes[:1], self.sizes[1:], ()]):
            yield replace(self, sizes=sizes)

    def pattern(self) -> Any:
        """The layout as `has_shape` takes it."""
        names = {axis: size.name for size in self.sizes for axis in size.axes}

        def pattern(item: Any, path: Path) -> Any:
            if (path, None) in names:
                return [names[path, None], pattern(item[0], (*path, 0))]
            if isinstance(item, list):
                return [pattern(entry, (*path, 0 if path in self.repeated else i)) for i, entry in enumerate(item)]
            if isinstance(item, Tensor):
                return tuple(names.get((path, dim), size) for dim, size in enumerate(item.shape))
            if not isinstance(item, int | float | None):
                raise Unconvertible(f"its input holds a {type(item).__name__}, not just tensors, numbers and lists")
            return item

        return pattern(self.example, ())

    def definitions(self, used: set[str]) -> list[str]:
        """The lines that give values to the `used` sizes."""
        names: defaultdict[Path, dict[int | None, str]] = defaultdict(dict)
        for size in (size for size in self.sizes if size.name in used):
            path, dim = next(axis for axis in self.axes() if axis in size.axes)
            names[path][dim] = size.name
        lines, items = [], dict(self.places())
        for path, own in names.items():
            code = "x" + "".join(f"[{step}]" for step in path)
            if len(own) > 1:
                lines.append(f"{', '.join(own.get(dim, '_') for dim in range(items[path].dim()))} = {code}.shape")
            else:
                lines += [
                    f"{name} = {f'len({code})' if dim is None else f'{code}.shape[{dim}]'}" for dim, name in own.items()
                ]
        return lines


def layout_of(example: Activity, result: Callable[[Activity], str | None], has_modules: bool) -> Layout:
    """The widest layout found. `result` tells apart what the layer gives for an input, and is None if it fails."""
    layout = Layout(example, _repeated_lists(example, result))
    axes, alike = layout.axes(), defaultdict(list)
    for axis, length in axes.items():
        alike[length].append(axis)

    def accepts(group: frozenset[Axis], length: int) -> bool:
        return result(layout.stretched(dict.fromkeys(group, length))) is not None

    small = _SMALLEST_FOR_MODULES if has_modules else _SMALLEST_PROBE
    groups: list[frozenset[Axis]] = []
    for length, members in alike.items():
        for group in _subsets(members):
            others = (length + 1, length - 1) if all(dim is None for _, dim in group) else (2 * length,)
            if not group <= frozenset().union(*groups) and any(accepts(group, other) for other in others):
                joined = group.union(*(other for other in groups if other & group))
                groups = [*(other for other in groups if not other & group), joined]

    names, items, sizes = Namespace(), dict(layout.places()), []
    for path, dim in axes:
        if group := next((group for group in groups if (path, dim) in group), frozenset()):
            groups.remove(group)
            value = axes[path, dim]
            if dim is None:
                limit = next((n for n in range(value, value + _LONG_LIST) if not accepts(group, n + 1)), None)
                sizes.append(Size(names.claim("steps"), group, value, 1, _SMALLEST_PROBE, limit))
                continue
            steps = (step for step in _STEPS if step < value)
            step = next((s for s in steps if accepts(group, value + s) and accepts(group, value + 3 * s)), value)
            word = _WORDS.get(items[path].dim(), ["size"] * (dim + 1))[dim]
            size = Size(names.claim(word), group, value, step, value)
            start = size.at_least(max(_SMALLEST_PROBE, min(value, small)))
            sizes.append(size._replace(start=start) if start >= value or accepts(group, start) else size)
    return replace(layout, sizes=tuple(sorted(sizes, key=lambda size: size.name == "steps")))


def _repeated_lists(example: Activity, result: Callable[[Activity], str | None]) -> frozenset[Path]:
    """The lists of like entries of which the layer takes more, and uses them."""
    repeated: frozenset[Path] = frozenset()
    usual = result(example)
    for depth in range(3):
        lists = {
            path: len(item)
            for path, item in Layout(example, repeated).places()
            if len(path) == depth and isinstance(item, list) and len(item) > 1
            if len({repr(Layout(entry).pattern()) for entry in item}) == 1
        }
        for chosen in [*([path] for path in lists), *[list(lists)] * (len(lists) > 1)]:
            layout = Layout(example, repeated.union(chosen))
            others = (layout.stretched({(path, None): lists[path] + more for path in chosen}) for more in (1, -1))
            if any(result(other) not in (None, usual) for other in others):
                repeated = repeated.union(chosen)
    return repeated


def _subsets(axes: list[Axis]) -> list[frozenset[Axis]]:
    """The sets of these equally long axes that are worth trying, smallest first."""
    most = len(axes) if len(axes) <= 6 else 1
    subsets = [frozenset(each) for count in range(1, most + 1) for each in itertools.combinations(axes, count)]
    subsets += [frozenset(axis for axis in axes if axis[1] == dim) for _, dim in axes]
    return sorted(dict.fromkeys([*subsets, frozenset(axes)]), key=len)
