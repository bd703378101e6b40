"""Files that are cut, padded or overwritten, and classes that write more than a table."""

import io
import struct

import pytest
import torch
from locations import DATA, RECORDED

import legacy_nn
from legacy_nn import FormatError, Storage, nn
from legacy_nn.t7 import TdsVec

pytestmark = pytest.mark.filterwarnings("error")
OWN = DATA / "own-formats"
MATRIX = torch.arange(1.0, 13).view(3, 4)


def saved(value, mode="binary"):
    file = io.BytesIO()
    legacy_nn.save(file, value, mode)
    return file.getvalue()


def loaded(data, **options):
    return legacy_nn.load(io.BytesIO(data), **options)


@pytest.mark.parametrize(
    "value",
    [MATRIX, MATRIX[0], MATRIX.long(), Storage(MATRIX.flatten()), Storage([5, 6]), TdsVec([True, 2]), nn.View(2, 3)],
    ids=["matrix", "vector", "longs", "storage", "long storage", "tds.Vec", "layer"],
)
def test_a_file_cut_anywhere_is_not_read_with_4_byte_longs(value):
    data = saved(value)
    for size in range(len(data)):
        with pytest.raises(FormatError):
            loaded(data[:size])


def test_a_file_that_runs_into_zeros_is_refused():
    data = saved({"first": 1, "weight": MATRIX})
    for size in range(9, len(data) - MATRIX.nbytes - 8):
        with pytest.raises(FormatError):
            loaded(data[:size].ljust(len(data), b"\0"))
    with pytest.raises(FormatError, match="blank"):
        loaded(bytes(len(data)))


@pytest.mark.parametrize("count", [1, 3, 4, 512, 100_000])
@pytest.mark.parametrize("name", ["binary", "long4", "big-endian", "big-endian-long4", "ascii"])
def test_zero_padding_is_ignored(name, count):
    data = (RECORDED / "formats" / f"{name}.t7").read_bytes()
    assert saved(loaded(data + bytes(count))) == saved(loaded(data))


def test_load_all_tells_padding_from_a_last_nil():
    assert legacy_nn.load_all(io.BytesIO(saved(1) + saved(None))) == [1, None]
    assert legacy_nn.load_all(io.BytesIO((saved(1) + saved(2)).ljust(512, b"\0"))) == [1, 2]


@pytest.mark.parametrize("mode", ["binary", "ascii"])
@pytest.mark.parametrize("options", [{}, {"key": "loss"}], ids=["whole", "by key"])
def test_stale_bytes_are_ignored_with_a_warning(mode, options):
    old = saved({"model": nn.Linear(8, 8), "epoch": 3, "name": "x"}, mode)
    for length in range(0, len(old) - 60, 7):
        value = {"loss": "x" * length}
        new = saved(value, mode)
        with pytest.warns(UserWarning, match="bytes are ignored|holds .* values"):
            assert loaded(new + old[len(new) :], **options) == (value["loss"] if options else value)


def test_a_cut_further_value_stops_only_load_all():
    data = saved({"epoch": 3}) + saved("further")[:-2]
    with pytest.warns(UserWarning, match="cut inside a further value"):
        assert loaded(data) == {"epoch": 3}
    with pytest.raises(FormatError, match="truncated"):
        legacy_nn.load_all(io.BytesIO(data))


def record(name, version=1):
    texts = (b"V %d" % version, name.encode())
    return struct.pack("<ii", 4, 100) + b"".join(struct.pack("<i", len(text)) + text for text in texts)


def checkpoint_around(data):
    return struct.pack("<iii", 3, 99, 2) + saved("part") + data + saved("epoch") + saved(3)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        ((OWN / "2011.t7").read_bytes(), "nn.Sequential .* 2011"),
        ((OWN / "two-values.t7").read_bytes(), "Pair"),
        (checkpoint_around(record("Extra") + saved({"field": 1}) + saved(5)), "Extra"),
        (checkpoint_around(record("Raw") + struct.pack("<dd", 0.1, 0.2)), "Raw"),
    ],
    ids=["2011", "two tensors", "a number after the fields", "bare numbers"],
)
def test_a_class_with_its_own_format_is_named_as_the_cause(data, name):
    with pytest.raises(FormatError, match=name) as caught:
        loaded(data)
    assert "format of its own" in str(caught.value)


def test_known_bare_formats_load_and_save():
    generator, data_set = legacy_nn.load(OWN / "generator.t7"), legacy_nn.load(OWN / "dataset.t7")
    counter = loaded(checkpoint_around(record("tds.AtomicCounter", 0) + struct.pack("<q", 41)))
    for mode in ("binary", "ascii"):
        assert loaded(saved(counter, mode))["part"].value == 41
        assert loaded(saved(data_set, mode))["data"].samples[1][0].tolist() == [3, 4]
    assert generator["epoch"] == data_set["epoch"] == counter["epoch"] == 3
    assert saved(generator) == (OWN / "generator.t7").read_bytes()
    assert saved(data_set) == (OWN / "dataset.t7").read_bytes()


@pytest.mark.parametrize("text", [b"../../upconv_7/art/noise0_scale2.0x_model.t7", b"model_best.t7", b"/data/nets/a\n"])
def test_a_link_checked_out_as_text_is_called_one(text):
    with pytest.raises(FormatError, match="symbolic link"):
        loaded(text)
