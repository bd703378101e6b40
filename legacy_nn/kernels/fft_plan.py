"""How the CUDA kernels cut an FFT convolution into square tiles, and its batch into parts."""

from functools import lru_cache
from typing import NamedTuple

WORKSPACE = 2**30
# The sizes in csrc/fft_transform.cu. A card with little shared memory lacks the largest.
SIZES = (16, 24, 32, 36, 40, 48, 64)
# Spectra hold channels in groups, as in csrc/fft_transform.cu.
_GROUP = 8
_COMPLEX_BYTES = 8


class Tiles(NamedTuple):
    """Along one axis, tile i of `number` covers `extent` pixels from `origin + i * step` on."""

    number: int
    step: int
    origin: int
    extent: int


Tiling = tuple[Tiles, Tiles]


class Plan(NamedTuple):
    size: int
    imgs: Tiling
    filters: Tiling
    output: Tiling
    images_at_once: int
    microseconds: float  # of a forward pass on an H100

    def spectra_shape(self, rows: int, channels: int) -> tuple[int, int, int]:
        return frequencies(self.size), rows, padded_channels(channels)


def tile_count(tiling: Tiling) -> int:
    return tiling[0].number * tiling[1].number


def frequencies(size: int) -> int:
    return size * size // 2 + 2


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def padded_channels(channels: int) -> int:
    return round_up(channels, _GROUP)


def _cut(size: int, length: int, kernel: int, pad: int) -> Tiles | None:
    outputs = length + 2 * pad - kernel + 1
    # A lone tile wraps round, so that the padding before the image also serves as the padding after it.
    if size >= max(length + pad, outputs, kernel):
        return Tiles(1, outputs, -pad, size)
    step = size - kernel + 1
    # The inverse transform can only add tiles that overlap by half or less.
    return Tiles(-(-outputs // step), step, -pad, size) if 2 * step >= size else None


def _microseconds(size: int, rows: int, channels: int, maps: int) -> float:
    """The time that the spectra of `rows` tiles take, fitted to timings on an H100. Most are within a tenth of it."""
    given, made = (rows + maps) * padded_channels(channels), rows * padded_channels(maps)
    # csrc/fft_product.cu works in whole blocks.
    products = round_up(rows, 64) * round_up(maps, 64) * round_up(channels, 16)
    per_frequency = given / 3.7e5 + made / 1.5e5 + products / 1.6e7
    if size == 64:  # A multiprocessor holds only one such tile, so it does not compute while it waits.
        per_frequency += (given + made) / 1.1e6
    return 22 + frequencies(size) * per_frequency


@lru_cache(maxsize=1024)
def choose_plan(
    imgs: tuple[int, ...], filters: tuple[int, ...], padding: tuple[int, int], workspace: int, sizes: tuple[int, ...]
) -> Plan | None:
    """The quickest plan for these shapes that fits `workspace` bytes, or else the smallest.

    None if the filters are too large for all of the transform `sizes`.
    """
    batch, channels, height, width = imgs
    maps, _, kh, kw = filters
    inputs, outputs = padded_channels(channels), padded_channels(maps)
    positions = (height + 2 * padding[0] - kh + 1) * (width + 2 * padding[1] - kw + 1)
    pixels = batch * (channels * height * width + maps * positions)
    ranked = []
    for size in sizes:
        down, across = _cut(size, height, kh, padding[0]), _cut(size, width, kw, padding[1])
        if down is None or across is None:
            continue
        tiles = down.number * across.number
        # Backward is the peak: it has the spectra of the images, of the filters, and of all three gradients.
        fixed = _COMPLEX_BYTES * frequencies(size) * 2 * maps * inputs
        per_image = _COMPLEX_BYTES * frequencies(size) * tiles * (2 * inputs + outputs)
        parts = -(-batch // max(1, (workspace - fixed) // per_image))
        rows = -(-batch // parts) * tiles
        time = parts * _microseconds(size, rows, channels, maps) + pixels / 7e5
        whole = Tiles(1, size, 0, size)
        output = Tiles(down.number, down.step, 0, down.step), Tiles(across.number, across.step, 0, across.step)
        plan = Plan(size, (down, across), (whole, whole), output, -(-batch // parts), time)
        ranked.append((max(0, fixed + per_image - workspace), time, plan))
    return min(ranked)[2] if ranked else None
