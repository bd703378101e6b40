"""Torch7's `nn`, with Lua's names, fields, argument order and defaults.

Its classes are those in the `__all__` of each file in layers/, spatial/ and criteria/, and those that packages add.
"""

# ruff: noqa: F403

import importlib as _importlib
import typing as _typing

from . import tables
from .core import extension as _extension
from .core import registry as _registry
from .core.container import ConcatTable, Container, Decorator, Sequential
from .core.criterion import Criterion
from .core.custom_container import CustomContainer
from .core.module import Formula, Module, Replayed
from .jacobian import Jacobian, SparseJacobian
from .stochastic_gradient import StochasticGradient

if _typing.TYPE_CHECKING:  # Editors and type checkers cannot follow the search below.
    from .criteria.classes import *
    from .criteria.composite import *
    from .criteria.pairs import *
    from .criteria.pointwise import *
    from .layers.activation import *
    from .layers.bottle import *
    from .layers.branching import *
    from .layers.casting import *
    from .layers.composite import *
    from .layers.debugging import *
    from .layers.distance import *
    from .layers.elementary import *
    from .layers.gradients import *
    from .layers.indexing import *
    from .layers.layer_norm import *
    from .layers.linear import *
    from .layers.noise import *
    from .layers.partial_linear import *
    from .layers.products import *
    from .layers.reduction import *
    from .layers.scaling import *
    from .layers.shape import *
    from .layers.softmax import *
    from .layers.sparse import *
    from .layers.table import *
    from .layers.table_arithmetic import *
    from .layers.weight_norm import *
    from .spatial.adaptive_pooling import *
    from .spatial.batch_norm import *
    from .spatial.borders import *
    from .spatial.convolution import *
    from .spatial.fft_convolution import *
    from .spatial.full_convolution import *
    from .spatial.local_normalization import *
    from .spatial.lp_pooling import *
    from .spatial.max_pooling import *
    from .spatial.pooling import *
    from .spatial.sparse_convolution import *
    from .spatial.spherical import *
    from .spatial.temporal import *
    from .spatial.unpooling import *
    from .spatial.upsampling import *

_LAYERS = {
    name: getattr(family, name)
    for folder in ("layers", "spatial", "criteria")
    for family in _extension.import_all(f"{__name__}.{folder}").values()
    for name in getattr(family, "__all__", ())
}
globals().update(_LAYERS)
__all__ = ["ConcatTable", "Container", "Criterion", "CustomContainer", "Decorator", "Formula", "Module", "Replayed"]
__all__ += ["Jacobian", "Sequential", "SparseJacobian", "StochasticGradient", "tables", *sorted(_LAYERS)]


def _add_ons(name: str) -> list[type]:
    # A class that only answers to this name in old files does not count.
    named = [cls for cls in _registry.classes_named(f"nn.{name}") if cls._typename == f"nn.{name}"]
    return [cls for cls in named if not getattr(cls, "_is_namesake", False)]


def __getattr__(name: str) -> _typing.Any:
    """Add-on packages put their classes into `nn`, as they did in Lua."""
    classes = _add_ons(name)
    if len(classes) == 1:
        return classes[0]
    if classes:
        places = ", ".join(f"{cls.__module__}.{cls.__name__}" for cls in classes)
        raise AttributeError(f"several packages define nn.{name}: choose among {places}")
    raise AttributeError(f"module 'legacy_nn.nn' has no attribute {name!r}")


def __dir__() -> list[str]:
    names = (name.removeprefix("nn.") for name in _registry.registered())
    return sorted({*__all__, *(name for name in names if len(_add_ons(name)) == 1)})


# Which add-ons `nn` has must not depend on what a program imports. They build on this module, so they come last.
_importlib.import_module("legacy_nn.packages")
