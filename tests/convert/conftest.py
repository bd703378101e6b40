import itertools
import runpy

import pytest

import legacy_nn


@pytest.fixture
def through_source(tmp_path):
    """Converts to source, and loads the result. `text` is the last model.py."""
    numbers = itertools.count()

    def convert(model, **options):
        folder = tmp_path / f"source{next(numbers)}"
        legacy_nn.to_source(model, folder, **options)
        convert.text = (folder / "model.py").read_text()
        return runpy.run_path(str(folder / "model.py"))["load"]()

    return convert


@pytest.fixture(params=["torch", "source"])
def convert(request, through_source):
    return legacy_nn.to_torch if request.param == "torch" else through_source
