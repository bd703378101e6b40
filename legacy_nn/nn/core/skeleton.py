"""Writes the Python that a user starts from, to define a class that we lack."""

from __future__ import annotations

import keyword
import textwrap
from typing import Any

from torch import Tensor

from ...t7.values import reserved_names
from .custom_container import CustomContainer
from .module import Module
from .registry import classes_named

_MOST_SETTINGS = 8

_LAYER = """\
from functools import partial
import legacy_nn

def maths({arguments}):
    return ...  # the Lua class's updateOutput, in PyTorch

@legacy_nn.register({registration})
class {name}(legacy_nn.nn.{base}):
    def formula(self):
        return partial({bound})"""

_PARAMETERS = """

    def parameters(self):
        return [{weights}], [{gradients}]"""

_CONTAINER = """\
import legacy_nn

@legacy_nn.register({registration})
class {name}(legacy_nn.nn.CustomContainer):
    def assemble(self):
        return ...  # the Lua class's updateOutput, as legacy_nn.nn containers around {parts}"""


def skeleton(typename: str, module: Any, settings: dict[str, Any]) -> str:
    """Indented source for the class of `module`, an UnknownModule. Only plain names are taken from the file."""
    name = typename.rpartition(".")[2]
    header = {
        "name": name if _is_name(name) else "MyLayer",
        # Torch7 had one class for each name, so a file never needs both this one and ours.
        "registration": ascii(typename[:200]) + ", replace=True" * bool(classes_named(typename)),
    }
    is_criterion = isinstance(module.output, int | float) and "_type" not in vars(module)
    if module._children() and not is_criterion:
        source = _CONTAINER.format(parts=", ".join(_parts(module)[:_MOST_SETTINGS]), **header)
    else:
        source = _layer(module, settings, is_criterion, header)
    return textwrap.indent(source, "    ")


def _is_name(text: str) -> bool:
    return text.isidentifier() and text.isascii() and not keyword.iskeyword(text)


def _parts(module: Any) -> list[str]:
    """How the class's code names each child."""
    parts = [f"self.modules[{int(label) - 1}]" for label, _ in Module._children(module)]
    for field in dict.fromkeys(key[0] for key in module._py_networks):
        is_attribute = _is_name(field) and field not in reserved_names(CustomContainer)
        parts.append(f"self.{field}" if is_attribute else f"self.field({field[:40]!a})")
    return parts


def _is_setting(name: str, value: Any) -> bool:
    plain = value.numel() > 0 if isinstance(value, Tensor) else isinstance(value, int | float | str)
    return plain and _is_name(name) and not name.startswith(("grad", "_"))


def _layer(module: Any, settings: dict[str, Any], is_criterion: bool, header: dict[str, str]) -> str:
    learned = {name: grad for name, grad, _ in module._own_parameters() if _is_name(name) and _is_name(grad)}
    others = [name for name in sorted(settings) if name not in learned and _is_setting(name, settings[name])]
    fields = [*learned, *others[:_MOST_SETTINGS]]
    inputs = ["x", "target"] if is_criterion else ["x"]
    source = _LAYER.format(
        arguments=", ".join([*(f"{name}_" if name in fields else name for name in inputs), *fields]),
        bound=", ".join(["maths", *(f"{field}=self.{field}" for field in fields)]),
        base="Criterion" if is_criterion else "Module",
        **header,
    )
    if is_criterion or learned.keys() <= {"weight", "bias"}:
        return source
    weights, gradients = (", ".join(f"self.{name}" for name in names) for names in (learned, learned.values()))
    return source + _PARAMETERS.format(weights=weights, gradients=gradients)
