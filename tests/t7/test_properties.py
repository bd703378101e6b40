"""Seeded, so that every run tries the same cases."""

import contextlib
import io
import struct

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from locations import RECORDED

import legacy_nn
from legacy_nn import FormatError
from legacy_nn.t7 import encoding, layout, writer

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


class OtherMachine(encoding.BinaryEncoder):
    """What Torch7 writes on machines of another byte order or size of long."""

    def __init__(self, file, order, long):
        super().__init__(file)
        self.order, self.long = order, long

    def int32(self, value):
        self.file.write(struct.pack(self.order + "i", value))

    def double(self, value):
        self.file.write(struct.pack(self.order + "d", value))

    def longs(self, values):
        self.file.write(struct.pack(f"{self.order}{len(values)}{self.long}", *values))

    def array(self, values):
        elements = values.numpy()
        kind = self.long if values.dtype == torch.int64 else elements.dtype.char
        self.file.write(elements.astype(self.order + kind).tobytes())


ENCODERS = {
    "binary": encoding.BinaryEncoder,
    "ascii": encoding.AsciiEncoder,
    "long4": lambda file: OtherMachine(file, "<", "i"),
    "big-endian": lambda file: OtherMachine(file, ">", "q"),
    "big-endian-long4": lambda file: OtherMachine(file, ">", "i"),
}


@st.composite
def tensors(draw):
    dtype = draw(st.sampled_from(list(layout.KIND_OF_DTYPE)))
    shape = draw(st.lists(st.integers(1, 3), min_size=1, max_size=3))
    numbers = st.floats(width=8 * dtype.itemsize) if dtype.is_floating_point else st.integers(0, 127)
    count = torch.Size(shape).numel()
    tensor = torch.tensor(draw(st.lists(numbers, min_size=count, max_size=count)), dtype=dtype).view(shape)
    return draw(
        st.sampled_from([tensor, tensor.transpose(0, -1), tensor[-1:], tensor.expand(2, *shape), tensor.flatten()[:0]])
    )


strings = st.binary(max_size=8).map(lambda raw: raw.decode("utf-8", "surrogateescape"))
keys = strings | st.integers(-3, 0) | st.just(0.5)
values = st.recursive(
    st.booleans() | st.integers(-(2**53), 2**53) | st.floats() | strings | tensors(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, min_size=1, max_size=4),
    max_leaves=10,
)


def assert_equal(got, want):
    if isinstance(want, torch.Tensor):
        torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)
    elif isinstance(want, list | dict):
        assert type(got) is type(want) and len(got) == len(want)
        for key in want if isinstance(want, dict) else range(len(want)):
            assert_equal(got[key], want[key])
    else:
        assert got == want or (got != got and want != want)
        assert isinstance(got, bool) == isinstance(want, bool)


@pytest.mark.parametrize("name", ENCODERS)
@seeded
@given(values)
def test_what_is_saved_loads_back_equal(name, value):
    file = io.BytesIO()
    writer.Writer(ENCODERS[name](file)).write(value)
    assert_equal(legacy_nn.load(io.BytesIO(file.getvalue())), value)


SAMPLES = [
    (RECORDED / name).read_bytes()
    for name in (
        "formats/data/checkpoint.binary.t7",
        "formats/data/checkpoint.ascii.t7",
        "formats/data/views.big-endian-long4.t7",
        "formats/data/closures.binary.t7",
        "formats/data/tds.ascii.t7",
        "formats/old.everything-ascii.t7",
        "models/graph.nested.t7",
        "gpu-saved/DataParallelTable.basic.t7",
    )
]


@settings(seeded, max_examples=400)
@given(st.sampled_from(range(len(SAMPLES))), st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_refused(sample, fraction):
    data = SAMPLES[sample]
    with pytest.raises(FormatError):
        legacy_nn.load_all(io.BytesIO(data[: int(fraction * (len(data) - 1))]))


@pytest.mark.filterwarnings("ignore:.*bytes are ignored")
@settings(seeded, max_examples=800)
@given(st.sampled_from(range(len(SAMPLES))), st.randoms(use_true_random=False), st.integers(1, 255))
def test_a_changed_byte_loads_and_prints_or_is_refused(sample, random, flipped):
    data = bytearray(SAMPLES[sample])
    data[random.randrange(len(data))] ^= flipped
    with contextlib.suppress(FormatError):
        assert repr(legacy_nn.load_all(io.BytesIO(data))).startswith("[")
