"""Short ways to get models, and to tell what became of them."""

import io

from locations import RECORDED

import legacy_nn
from legacy_nn import nn


def filled(container, *modules):
    for module in modules:
        container.add(module)
    return container


def chain(*modules):
    return filled(nn.Sequential(), *modules)


def fork(*modules):
    return filled(nn.ConcatTable(), *modules)


def recorded(name):
    """The model and the input of a recording of a whole model."""
    recording = legacy_nn.load(RECORDED / "models" / f"{name}.t7")
    return recording["model"], recording["input"]


def saved_and_loaded(value):
    file = io.BytesIO()
    legacy_nn.save(file, value)
    return legacy_nn.load(io.BytesIO(file.getvalue()))


def is_compiled(layer):
    try:
        return layer.output is NotImplemented
    except RuntimeError as error:
        return "inside a compiled model" in str(error)
