import io
import pickle

import pytest
import torch
from locations import DIGITS, RECORDED

import legacy_nn
from legacy_nn import load_lua, nn


def stored(value):
    file = io.BytesIO()
    legacy_nn.save(file, value)
    return io.BytesIO(file.getvalue())


def branching():
    halves = nn.Concat(2).add(nn.Narrow(2, 3, 2)).add(nn.Narrow(2, 1, 2))
    return nn.Sequential().add(halves).add(nn.Threshold(0.5, -1))


def test_tables_have_attributes_and_containers_count_from_zero():
    checkpoint = load_lua(DIGITS / "digits.t7", long_size=8)
    assert type(checkpoint).__name__ == "hashable_uniq_dict"
    assert (checkpoint.epoch, checkpoint["epoch"], checkpoint.absent) == (20, 20, None)
    model = checkpoint.model
    assert model.get(0) is model.modules[0] and model.get(-1) is model.modules[-1]
    assert model.parameters()[0][0] is model.get(0).get(0).weight


def test_fields_read_as_they_did_and_the_layers_still_compute():
    x = torch.tensor([[1.0, 2, 3, 0]])
    model = pickle.loads(pickle.dumps(load_lua(stored(branching()))))
    concat, narrow = model.get(0), model.get(0).get(0)
    assert (type(concat).__name__, concat.dimension) == ("Concat", 1)
    assert (narrow.dimension, narrow.index, narrow.length, model.get(1).value) == (1, 2, 2, -1)
    assert model.forward(x).tolist() == [[3, -1, 1, 2]]
    narrow.index = 0
    assert model.forward(x).tolist() == legacy_nn.to_torch(model)(x).tolist() == [[1, 2, 1, 2]]
    assert legacy_nn.load(stored(model)).layer("1.1").index == 1


def test_indices_and_labels_count_from_zero():
    table, criterion = load_lua(stored([nn.LookupTable(3, 2), nn.ClassNLLCriterion()]))
    first = torch.tensor([0])
    assert torch.equal(table.forward(first), table.weight[:1])
    with pytest.raises(ValueError, match="would not reproduce"):
        legacy_nn.to_torch(table)
    table.backward(first, torch.ones(1, 2))
    assert table.gradWeight.tolist() == [[1, 1], [0, 0], [0, 0]]
    assert criterion.forward(torch.tensor([[-2.0, -5.0]]), first) == 2
    assert criterion.backward(torch.tensor([[-2.0, -5.0]]), first).tolist() == [[-1, 0]]


def test_heuristics_can_be_switched_off():
    value = load_lua(stored({"sizes": [3, 4]}), list_heuristic=False, int_heuristic=False)
    assert dict(value.sizes) == {1: 3, 2: 4} and type(value.sizes[1]) is float


def test_unknown_classes_need_the_flag():
    path = RECORDED / "formats" / "data" / "unknown-class.binary.t7"
    with pytest.raises(ValueError, match=r"example\.Vocabulary.*unknown_classes=True"):
        load_lua(path)
    found = load_lua(path, unknown_classes=True).vocabulary
    assert (type(found).__name__, found._typename) == ("TorchObject", "example.Vocabulary")
    assert found._obj.words == found["words"] == found.words == ["a", "b"] and found.absent is None
