import numpy as np
import pytest
import torch
from locations import RECORDED

import legacy_nn
from legacy_nn import nn


def test_a_failed_save_names_the_place_and_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.t7"
    legacy_nn.save(path, "old")
    with pytest.raises(TypeError, match=r"cannot save options\.2: .*builtins\.object"):
        legacy_nn.save(path, {"weights": torch.ones(9), "options": [1, object()]})
    assert legacy_nn.load(path) == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_save_leaves_the_old_file(tmp_path):
    class Interrupting(dict):
        def items(self):
            raise KeyboardInterrupt

    path = tmp_path / "model.t7"
    legacy_nn.save(path, "old")
    with pytest.raises(KeyboardInterrupt):
        legacy_nn.save(path, [torch.ones(10_000), Interrupting()])
    assert legacy_nn.load(path) == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_python_values_take_their_nearest_lua_form(tmp_path):
    value = {"array": np.arange(6.0)[::-2], "mask": torch.tensor([True]), "one": torch.tensor(2.0), "pair": (1, b"x")}
    legacy_nn.save(tmp_path / "a.t7", {**value, "nothing": None})
    loaded = legacy_nn.load(tmp_path / "a.t7")
    assert loaded["array"].tolist() == [5, 3, 1]
    assert (loaded["mask"].dtype, loaded["one"].tolist(), loaded["pair"]) == (torch.uint8, [2], [1, "x"])
    assert "nothing" not in loaded


@pytest.mark.parametrize(
    "value", [2**60 + 1, torch.ones(1, dtype=torch.bfloat16), type("Mine", (nn.Linear,), {})(1, 1)]
)
def test_what_would_change_is_refused(tmp_path, value):
    with pytest.raises(TypeError, match="cannot save"):
        legacy_nn.save(tmp_path / "a.t7", value)


def test_unknown_classes_functions_and_extra_fields_survive(tmp_path):
    data = RECORDED / "formats" / "data"
    layer = nn.Linear(2, 2)
    layer.vocabulary = legacy_nn.load(data / "unknown-class.binary.t7")["vocabulary"]
    layer.hook = legacy_nn.load(data / "closures.binary.t7")["countdown"]
    legacy_nn.save(tmp_path / "a.t7", layer)
    loaded = legacy_nn.load(tmp_path / "a.t7")
    assert (legacy_nn.typename(loaded.vocabulary), loaded.vocabulary.words) == ("example.Vocabulary", ["a", "b"])
    assert loaded.hook.bytecode == layer.hook.bytecode
    assert any(upvalue["value"] is loaded.hook for upvalue in loaded.hook.upvalues)
