import inspect
import runpy

import pytest
from locations import ROOT

from legacy_nn import nn

REFERENCE = runpy.run_path(ROOT / "scripts" / "api_reference.py")
NAMES = {
    f"{module.__name__}.{name}": value
    for module, values in REFERENCE["public_names"]().items()
    for name, value in values.items()
}
FUNCTIONS = {name: value for name, value in NAMES.items() if inspect.isfunction(value)} | {
    f"{cls.__name__}.{name}": method
    for cls in (nn.Module, nn.Container, nn.Criterion)
    for name, method in inspect.getmembers(cls, inspect.isfunction)
    if not name.startswith("_")
}


@pytest.mark.slow
def test_the_reference_is_current():
    written = {page.name: page.read_text("utf-8") for page in REFERENCE["FOLDER"].iterdir()}
    assert written == REFERENCE["pages"](), "run `make docs`"


def test_every_layer_gives_its_shapes():
    bases = (nn.Module, nn.Container, nn.Criterion)
    layers = {name: cls for name, cls in NAMES.items() if inspect.isclass(cls) and issubclass(cls, bases)}
    assert len(layers) > 300
    assert [name for name, cls in layers.items() if cls not in bases and "Shape:" not in (cls.__doc__ or "")] == []


def test_every_function_describes_its_arguments():
    def undescribed(function):
        text = inspect.getdoc(function)
        return [name for name in inspect.signature(function).parameters if not text or name not in f"self {text}"]

    assert {name: missing for name, function in FUNCTIONS.items() if (missing := undescribed(function))} == {}
