"""Prints docs/classes.md from the registry: python scripts/list_classes.py > docs/classes.md"""

import textwrap
from collections import defaultdict

from legacy_nn import packages
from legacy_nn.nn import Criterion
from legacy_nn.nn.core.registry import registered

INTRODUCTION = """\
# Supported classes

`scripts/list_classes.py` writes this page from the registry. A class of `nn` is `legacy_nn.nn.NAME`, whichever package
defines it. Each package's classes are also in the Python module that heads its list, which is where to find those that
share a name. On loading, their fields tell them apart. [Your own layers](modules.md#a-layer-of-your-own) can be added.
"""


def package_of(cls: type) -> str:
    """The package that defines `cls`, or for a class that packages share the one that offers it."""
    home = cls.__module__.split(".")[2]
    offers = (name for name in packages.__all__ if getattr(getattr(packages, name), cls.__name__, None) is cls)
    return next(offers) if home.startswith("_") else home


def page() -> str:
    groups: dict[tuple[int, str], list[str]] = defaultdict(list)
    for name, classes in registered().items():
        for cls in classes:
            parts = cls.__module__.split(".")
            if parts[:2] == ["legacy_nn", "nn"]:
                is_criterion = issubclass(cls, Criterion)
                groups[is_criterion, f"`legacy_nn.nn`: {'criteria' if is_criterion else 'modules'}"].append(name)
            elif parts[:2] == ["legacy_nn", "packages"]:
                groups[2, f"`legacy_nn.packages.{package_of(cls)}`"].append(name)
    sections = [
        f"## {title} ({len(names)})\n\n{textwrap.fill(', '.join(names), 120)}\n"
        for (_, title), names in sorted(groups.items())
    ]
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    print(page(), end="")
