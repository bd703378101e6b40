import bz2
import csv
import gzip
import io
import json
import lzma
import math
import re

import pytest
import torch
import torchfile
from locations import BAD_FILES, DIGITS, RECORDED

import legacy_nn
from legacy_nn import FormatError, LuaFunction, Storage, TorchObject, typename
from legacy_nn.checking.replay import Replay
from legacy_nn.t7.sharing import storage_key

DATA = RECORDED / "formats" / "data"
ASCII = RECORDED / "formats" / "ascii.t7"


def assert_described(got, want, seen):
    """`want` is the JSON that formats/README.md describes."""
    if not isinstance(want, dict):
        assert got == want and isinstance(got, bool) == isinstance(want, bool)
        assert got != 0 or math.copysign(1, got) == math.copysign(1, want)
    elif "ref" in want:
        assert want["ref"] not in seen or got is seen[want["ref"]]
    elif "number" in want:
        assert str(float(got)) == want["number"]
    elif "bytes" in want:
        assert got.encode("utf-8", "surrogateescape").hex() == want["bytes"]
    elif "upvalues" in want:
        assert isinstance(got, LuaFunction) and len(got.upvalues) == len(want["upvalues"])
    elif "values" in want:
        assert_elements(got, want, seen)
    else:
        seen[want["id"]] = got
        assert typename(got) == want.get("class")
        assert_entries(got, want["entries"], seen)


def assert_elements(got, want, seen):
    assert typename(got) == want.get("tensor", want.get("storage"))
    tensor = got.tensor if isinstance(got, Storage) else got
    values = [float(value["number"]) if isinstance(value, dict) else value for value in want["values"]]
    torch.testing.assert_close(
        tensor.flatten(), torch.tensor(values, dtype=tensor.dtype), rtol=0, atol=0, equal_nan=True
    )
    if want.get("size"):
        assert [list(got.shape), list(got.stride()), got.storage_offset()] == [
            want[k] for k in ("size", "stride", "offset")
        ]
        base = want["base"]
        assert seen.setdefault(("storage", base.get("id", base.get("ref"))), storage_key(got)) == storage_key(got)


def assert_entries(got, entries, seen):
    if isinstance(got, TorchObject):
        got = {key: value for key, value in vars(got).items() if not key.startswith("_py_")}
    table = dict(enumerate(got, 1)) if isinstance(got, list) else got
    assert len(table) == len(entries)
    for key, value in entries:
        if not isinstance(key, dict):
            assert_described(table[key], value, seen)


def rewritten(value, mode):
    file = io.BytesIO()
    legacy_nn.save(file, value, mode)
    return legacy_nn.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("path", sorted(DATA.glob("*.t7")), ids=lambda path: path.stem)
@pytest.mark.parametrize("again", [None, "binary", "ascii"])
def test_data_is_as_torch7_described_it(path, again):
    values, seen = legacy_nn.load_all(path), {}
    if again:
        values = rewritten({"count": len(values), **dict(enumerate(values))}, again)
        values = [values.get(position) for position in range(values["count"])]
    described = json.loads(path.with_suffix(".json").read_text())["objects"]
    for got, want in zip(values, described, strict=True):
        if path.stem.startswith("checkpoint"):
            want = {**want, "entries": [entry for entry in want["entries"] if entry[0] != "model"]}
            assert typename(got.pop("model")) == "nn.Sequential"
        assert_described(got, want, seen)


@pytest.mark.parametrize(
    "row",
    list(csv.DictReader((BAD_FILES / "index.tsv").read_text().splitlines(), delimiter="\t")),
    ids=lambda row: row["file"],
)
def test_bad_files_say_what_they_are(row):
    with pytest.raises(FormatError) as caught:
        legacy_nn.load(BAD_FILES / row["file"])
    assert re.search(row["error pattern"], str(caught.value).replace(str(BAD_FILES), ""), re.I)


def test_load_warns_of_further_values():
    with pytest.warns(UserWarning, match="holds 6 values"):
        assert legacy_nn.load(DATA / "several-objects.binary.t7")[:2] == [1, 2]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text + b"\n\n",
    ],
)
def test_ascii_as_editors_leave_it(change):
    Replay(legacy_nn.load(io.BytesIO(change(ASCII.read_bytes())))).run()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"1\n0.25", "last newline"),
        ("1\n0.25\n".encode("utf-16"), "UTF-16"),
        (b"1\r0.25\r", "carriage returns"),
        (b"1 \n0.25 \n", "spaces added"),
    ],
)
def test_unusable_ascii_names_the_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        legacy_nn.load(io.BytesIO(data))


@pytest.mark.parametrize(("library", "name"), [(gzip, "gzip"), (lzma, "xz"), (bz2, "bzip2")])
def test_compressed_files(library, name):
    packed = library.compress((DIGITS / "digits.recording.t7").read_bytes())
    with pytest.raises(FormatError, match=name):
        legacy_nn.load(io.BytesIO(packed))
    Replay(legacy_nn.load(library.open(io.BytesIO(packed)))).run()
    with pytest.raises(FormatError, match="compressed data is damaged"):
        legacy_nn.load(library.open(io.BytesIO(packed[:-100])))


def test_a_pipe_can_be_read():
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    data = (DIGITS / "digits.t7").read_bytes()
    assert legacy_nn.load(Pipe(data))["epoch"] == 20
    assert legacy_nn.load(gzip.GzipFile(fileobj=Pipe(gzip.compress(data))), key="model").size() > 1


def test_text_mode_is_refused():
    with open(ASCII) as file, pytest.raises(TypeError, match="binary mode"):
        legacy_nn.load(file)


@pytest.mark.parametrize("name", ["lenet", "siamese.flattened", "autoencoder.tied", "resnet.basic-A", "pix2pix.unet"])
def test_from_torchfile_gives_the_same_model(name):
    value = torchfile.load(str(RECORDED / "models" / f"{name}.t7"), use_list_heuristic=False)
    Replay(legacy_nn.from_torchfile(value)).run()


def test_torchfile_reads_what_we_write(tmp_path):
    weight = torch.randn(3, 4)
    legacy_nn.save(tmp_path / "a.t7", {"transposed": weight.t(), "words": ["a", "b"], "rate": 0.5})
    theirs = torchfile.load(str(tmp_path / "a.t7"))
    assert (theirs.transposed == weight.t().numpy()).all()
    assert (theirs.words, theirs.rate) == ([b"a", b"b"], 0.5)
    assert legacy_nn.from_torchfile(theirs)["transposed"].stride() == (1, 4)


@pytest.mark.parametrize("mode", ["binary", "ascii"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float32, torch.float64])
def test_storages_can_grow_after_saving_and_loading(mode, dtype):
    file, original = io.BytesIO(), torch.arange(3, dtype=dtype)
    legacy_nn.save(file, original, mode)
    for tensor in (original, legacy_nn.load(io.BytesIO(file.getvalue()))):
        assert tensor.resize_(1000)[:3].tolist() == [0, 1, 2]
