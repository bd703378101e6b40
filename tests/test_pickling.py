"""Release 0.1 wrote the files in data/pickles, through record.py beside them."""

import copy
import gzip
import importlib
import pickle
import re

import pytest
import torch
from locations import DATA
from making import chain, recorded
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn, packages
from legacy_nn.nn.core.activity import map_tensors
from legacy_nn.pickling import restore_name

OLD = {path.name.removeprefix("models-").removesuffix(".pickle.gz"): path for path in (DATA / "pickles").glob("*.gz")}
PUBLIC = {"legacy_nn", *(f"legacy_nn.{name}" for name in ("nn", "t7", "convert", "functional", "pickling"))}
PUBLIC |= {f"legacy_nn.packages.{name}" for name in packages.__all__}


def output(forward, x):
    with torch.no_grad():
        return forward(map_tensors(torch.clone, x))


@pytest.mark.parametrize("face", ["legacy", "converted"])
@pytest.mark.parametrize("name", sorted(OLD))
def test_pickles_of_the_first_release_load(name, face):
    stored = pickle.loads(gzip.decompress(OLD[name].read_bytes()))[face]
    model, x = recorded(name)
    assert_close(output(stored.forward, x), output(model.evaluate().forward, x), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("convert", [lambda model: model, legacy_nn.to_torch], ids=["legacy", "converted"])
@pytest.mark.parametrize("name", sorted(OLD))
def test_new_pickles_name_only_public_packages(name, convert):
    model, x = recorded(name)
    model = convert(model.evaluate())
    data = pickle.dumps(model, protocol=4)
    assert {path.decode() for path in re.findall(rb"legacy_nn[a-z0-9_.]*", data)} - PUBLIC == set()
    assert_close(output(pickle.loads(data).forward, x), output(model.forward, x))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_of_a_converted_layer_run(duplicate):
    layer, x = legacy_nn.to_torch(chain(nn.Cosine(3, 2)))[0], torch.randn(4, 3)
    assert_close(pickle.loads(pickle.dumps(duplicate(layer)))(x), layer(x))
    assert_close(duplicate(layer)(x), layer(x))


def test_a_name_is_found_after_its_file_has_moved():
    noise = importlib.import_module("legacy_nn.functional.noise")
    assert restore_name("legacy_nn.functional", "dropout", "noise") is noise.dropout
    assert restore_name("legacy_nn.convert", "Apply", "elsewhere").__name__ == "Apply"
    with pytest.raises(pickle.UnpicklingError, match="0 definitions of Future"):
        restore_name("legacy_nn.nn", "Future")
