"""Small files that describe endless things."""

import io
import struct

import pytest
import torch

import legacy_nn
from legacy_nn import FormatError, nn
from legacy_nn.nn.core.structure import MAX_DEPTH

VAST = torch.ones(1).expand(10**6, 10**6)


def saved(value):
    file = io.BytesIO()
    legacy_nn.save(file, value)
    return file.getvalue()


def reloaded(value):
    return legacy_nn.load(io.BytesIO(saved(value)))


def nested(depth, copies=1):
    model = nn.Linear(2, 2)
    for _ in range(depth - 1):
        inner, model = model, nn.Sequential()
        model.modules = [inner] * copies
    return model


def test_a_module_that_contains_itself():
    model = nn.Sequential()
    model.add(nn.Sequential().add(model))
    with pytest.raises(FormatError, match="contains itself"):
        reloaded(model)


def test_a_module_shared_without_end():
    with pytest.raises(FormatError, match="shared so often"):
        reloaded(nested(60, copies=2))


def test_nesting_works_up_to_the_limit_and_is_refused_beyond():
    model, x = reloaded(nested(MAX_DEPTH)), torch.ones(2)
    assert model.backward(x, model.forward(x)).shape == (2,)
    assert repr(model).count("nn.Sequential") == MAX_DEPTH - 1
    for depth in (MAX_DEPTH + 1, 5000):
        with pytest.raises(FormatError, match=f"limit of {MAX_DEPTH}"):
            reloaded(nested(depth))


@pytest.mark.parametrize("wrap", [lambda t: [t, t], lambda t: {"a": t, "b": t}, lambda t: [t]])
def test_shared_or_deep_tables_load_whole_and_print_briefly(wrap):
    table = [1]
    for _ in range(3000):
        table = wrap(table)
    value = reloaded(table)
    assert len(repr(value)) < 2_000_000
    for _ in range(3000):
        value = value["a" if isinstance(value, dict) else 0]
    assert value == [1]


@pytest.mark.parametrize(
    "view",
    [torch.arange(100_000.0).unfold(0, 512, 1), torch.ones(1, 3, 1, 1).expand(32, 3, 224, 224), VAST],
    ids=["sliding windows", "a mean for each pixel", "vast"],
)
def test_expanded_tensors_load_as_data_and_as_outputs(view):
    model = nested(2)
    model.mean = view
    loaded = reloaded({"data": view, "model": model})
    assert loaded["data"].stride() == loaded["model"].mean.stride() == view.stride()


def test_expansion_is_bounded_where_a_layer_would_copy_it():
    layers = [nn.Linear(2, 2) for _ in range(100)]
    for layer in layers:
        layer.weight = torch.ones(1).expand(1000, 1000)
    assert reloaded(layers[0]).weight.stride() == (0, 0)
    with pytest.raises(FormatError, match="expanded"):
        reloaded(layers)
    layers[0].weight = VAST
    with pytest.raises(FormatError, match="expanded to 1,000,000,000,000"):
        reloaded(layers[0])


def test_expansion_is_bounded_where_a_command_would_copy_it(tmp_path):
    legacy_nn.save(tmp_path / "vast.t7", VAST)
    legacy_nn.save(tmp_path / "model.t7", nn.Tanh())
    with pytest.raises(FormatError, match="expanded"):
        legacy_nn.convert_file(tmp_path / "vast.t7", tmp_path / "out")
    with pytest.raises(FormatError, match="expanded"):
        legacy_nn.run_file(tmp_path / "model.t7", tmp_path / "vast.t7")


@pytest.mark.parametrize("name", ["forward", "formula", "_version", "__class__", "_py_origin", "_parameter_fields"])
def test_fields_cannot_replace_parts_of_a_class(name):
    layer = nn.Linear(2, 2)
    placeholder = "z" * len(name)
    setattr(layer, placeholder, 7)
    loaded = legacy_nn.load(io.BytesIO(saved(layer).replace(placeholder.encode(), name.encode())))
    assert torch.equal(loaded.forward(torch.ones(2)), layer.forward(torch.ones(2)))
    assert len(loaded.parameters()[0]) == 2
    assert name.encode() in saved(loaded)


def test_names_cannot_drive_the_terminal():
    model = legacy_nn.load(io.BytesIO(saved(nn.Sequential().add(nn.Linear(2, 2))).replace(b"Linear", b"\x1b[2J\n\x07")))
    with pytest.raises(legacy_nn.UnknownClassError) as caught:
        model.forward(torch.ones(2))
    for text in (repr(model), str(caught.value)):
        assert "\\x1b[2J\\n\\x07" in text and "\x1b" not in text


def endless_tables():
    cycle, shared = [], [torch.ones(1)]
    cycle += [cycle, cycle]
    for _ in range(50):
        shared = [shared, shared]
    return [pytest.param(cycle, id="cycle"), pytest.param(shared, id="shared")]


@pytest.mark.parametrize("table", endless_tables())
def test_endless_tables_in_layers(table):
    layer = nn.PixelShuffle(2)
    layer.upscaleFactor = layer.offset = table
    with pytest.raises(ValueError, match="upscaleFactor is a table without end"):
        legacy_nn.to_torch(reloaded(layer))
    del layer.output
    with pytest.raises(FormatError, match=r"output of a nn\.PixelShuffle is a table without end"):
        legacy_nn.load(io.BytesIO(saved(layer).replace(b"offset", b"output")))


def test_a_layer_that_is_its_own_setting_prints():
    layer = nn.SpatialMaxPooling(2, 2)
    layer.kW = layer.kH = layer
    assert repr(reloaded(layer)).startswith("nn.SpatialMaxPooling(")


@pytest.mark.parametrize("weight", [True, "text", []])
def test_a_weight_that_is_no_tensor_is_reported_with_its_path(weight):
    model = nested(3)
    model.layer("1.1").weight = weight
    with pytest.raises(legacy_nn.LayerError, match=r"nn\.Linear at 1\.1"):
        reloaded(model).forward(torch.ones(2))
    with pytest.raises(ValueError, match=r"1\.1"):
        legacy_nn.to_torch(reloaded(model))


def test_a_chain_of_tensors_in_the_place_of_a_storage():
    def tensor(index):
        return struct.pack("<iii3si17si3q", 4, index, 3, b"V 1", 17, b"torch.FloatTensor", 1, 1, 1, 1)

    with pytest.raises(FormatError, match="FloatTensor is not followed by its storage"):
        legacy_nn.load(io.BytesIO(b"".join(map(tensor, range(1, 5000)))))


def test_nan_is_no_key():
    with pytest.raises(FormatError, match="NaN for a key"):
        legacy_nn.load(io.BytesIO(saved({1.5: True}).replace(struct.pack("d", 1.5), struct.pack("d", torch.nan))))


def test_saving_a_layer_that_lacks_a_field_gives_its_place():
    file = saved({"model": nn.Sequential().add(nn.View(4))})
    checkpoint = legacy_nn.load(io.BytesIO(file))
    del checkpoint["model"].get(1).size
    with pytest.raises(TypeError, match=r"cannot save model\.modules\.1: .*nn\.View.*size"):
        saved(checkpoint)


def test_a_setting_that_pytorch_rejects_is_reported_with_its_path():
    model = nn.Sequential().add(nn.Tanh()).add(nn.Dropout())
    model.get(2).p = 2
    with pytest.raises(legacy_nn.ConversionError, match=r"nn\.Dropout at 2: dropout probability"):
        legacy_nn.to_torch(reloaded(model))


@pytest.mark.parametrize(
    ("value", "field", "text"),
    [(nn.Tanh()(), b"data", "<damaged node>"), (nn.MapTable(), b"modules", "nn.MapTable [unknown class]")],
)
def test_what_lacks_a_field_prints(value, field, text):
    assert repr(legacy_nn.load(io.BytesIO(saved(value).replace(field, field[::-1])))) == text
