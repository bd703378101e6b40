"""Loading and saving."""

from __future__ import annotations

import io
import os
from typing import IO, TypeAlias

import torch
from PIL import Image
from torch import Tensor

from ..files.writing import replacing
from .colour import rgb2y
from .conventions import chosen, sides
from .decoding import PictureError, Source, decode, format_of, name_of, opened, shape_of

_Path: TypeAlias = str | os.PathLike[str]
_TYPES = {"byte": torch.uint8, "float": torch.float32, "double": torch.float64}
_JPEG_QUALITY = 75


def with_depth(picture: Tensor, depth: int | None) -> Tensor:
    """`picture` as grey or as RGB. Alpha is dropped."""
    if depth not in (None, 1, 3):
        raise ValueError(f"the depth is 1 or 3, not {depth!r}")
    if depth == 1:
        return rgb2y(picture[:3])[0] if len(picture) >= 3 else picture[:1]
    if depth == 3:
        return picture[:3] if len(picture) >= 3 else picture[:1].repeat(3, 1, 1)
    return picture


def read(source: Source, depth: int | None, tensortype: str | None, formats: list[str] | None = None) -> Tensor:
    dtype = torch.get_default_dtype() if tensortype is None else chosen("the tensor type", tensortype, _TYPES)
    planes, white = decode(source, formats)
    if dtype != torch.uint8:
        return with_depth(planes.to(dtype).mul_(1 / white), depth)
    if not planes.is_floating_point():
        return with_depth(planes if white == 255 else (planes * 256 // (white + 1)).byte(), depth)
    if planes.min() < 0 or planes.max() > 1:
        raise PictureError(f"{name_of(source)} has values outside 0..1, which bytes cannot hold: load it as floats")
    return with_depth((planes * 255).round().byte(), depth)


def _check_known_type(filename: _Path) -> None:
    if format_of(filename) is None:
        with open(filename, "rb") as file:
            if not file.read(4).startswith((b"\xff\xd8\xff", b"\x89PNG", b"P2", b"P3", b"P5", b"P6")):
                raise PictureError(f"unable to determine image type for file: {filename}")


def load(filename: _Path, depth: int | None = None, tensortype: str | None = None) -> Tensor:
    """Read a picture as Torch7 did: EXIF tags are ignored, and a depth drops alpha.

    Args:
        filename: A JPEG, PNG, PPM or PGM under any name, or another of Pillow's formats under its own suffix.
        depth: 1 for grey or 3 for RGB. By default, the file's own planes.
        tensortype: "byte" for 0..255, or "float" or "double" for 0..1.

    Returns:
        (planes, height, width). As in Lua, a colour picture at depth 1 is (height, width).
    """
    _check_known_type(filename)
    return read(filename, depth, tensortype)


def loadJPG(filename: _Path, depth: int | None = None, tensortype: str | None = None) -> Tensor:
    """`load`, with its `depth` and `tensortype`, of a JPEG in `filename`."""
    return read(filename, depth, tensortype, ["JPEG"])


def loadPNG(filename: _Path, depth: int | None = None, tensortype: str | None = None) -> Tensor:
    """`load`, with its `depth` and `tensortype`, of a PNG in `filename`."""
    return read(filename, depth, tensortype, ["PNG"])


def loadPPM(filename: _Path, depth: int | None = None, tensortype: str | None = None) -> Tensor:
    """`load`, with its `depth` and `tensortype`, of a PPM or PGM in `filename`."""
    with opened(filename, ["PPM"]) as picture:
        if picture.mode == "1":
            raise ValueError("unsupported magic number: it is a PBM")
    return read(filename, depth, tensortype)


def _bytes(tensor: Tensor) -> bytes:
    if tensor.dtype != torch.uint8:
        raise TypeError(f"a compressed picture is a tensor of bytes, not of {tensor.dtype}")
    # numpy() would stop the caller's tensor from ever growing.
    return tensor.to("cpu", copy=True).numpy().tobytes()


def decompress(tensor: Tensor, depth: int | None = None, tensortype: str | None = None) -> Tensor:
    """`load`, with its `depth` and `tensortype`, of a JPEG or PNG whose bytes are in the 1-D `tensor`."""
    return read(_bytes(tensor), depth, tensortype, ["JPEG", "PNG"])


def decompressJPG(tensor: Tensor, depth: int | None = None, tensortype: str | None = None) -> Tensor:
    """`load`, with its `depth` and `tensortype`, of a JPEG whose bytes are in the 1-D `tensor`."""
    return read(_bytes(tensor), depth, tensortype, ["JPEG"])


def decompressPNG(tensor: Tensor, depth: int | None = None, tensortype: str | None = None) -> Tensor:
    """`load`, with its `depth` and `tensortype`, of a PNG whose bytes are in the 1-D `tensor`."""
    return read(_bytes(tensor), depth, tensortype, ["PNG"])


def getSize(filename: _Path) -> Tensor:
    """The planes, height and width of the picture in `filename`, as three longs, from its header alone."""
    _check_known_type(filename)
    return torch.tensor(shape_of(filename))


def is_supported(suffix: str) -> bool:
    """Whether `load` reads files that end in `suffix`, given without its dot."""
    return format_of(f"picture.{suffix}") in Image.OPEN


def encode(file: IO[bytes], format: str, tensor: Tensor, quality: int = _JPEG_QUALITY) -> None:
    planes = tensor.detach().cpu().reshape(-1, *sides(tensor))
    if len(planes) not in (1, 3, 4):
        raise ValueError(f"a saved picture has 1, 3 or 4 planes, not {len(planes)}")
    if planes.isnan().any():
        raise ValueError("the picture holds NaN, which a file cannot show")
    if planes.dtype != torch.uint8:
        planes = planes.to(torch.get_default_dtype()).clamp(0, 1) * 255
    pixels = planes.permute(1, 2, 0).squeeze(2).to(torch.uint8, copy=True)
    Image.fromarray(pixels.numpy()).save(file, format, **({"quality": int(quality)} if format == "JPEG" else {}))


def _write(filename: _Path, format: str, tensor: Tensor, planes: tuple[int, ...] = (1, 3, 4)) -> None:
    count = len(tensor) if tensor.dim() == 3 else 1
    if count not in planes:
        raise ValueError(f"{filename} can hold {' or '.join(map(str, planes))} planes, not {count}")
    with replacing(filename) as file:
        encode(file, format, tensor)


def save(filename: _Path, tensor: Tensor) -> None:
    """Write a picture. As in Torch7, floats are clamped to 0..1, multiplied by 255 and rounded down.

    Args:
        filename: Its suffix gives the format, which is any that Pillow writes.
        tensor: (height, width), or 1, 3 or 4 such planes.
    """
    format = format_of(filename)
    if format not in Image.SAVE:
        raise ValueError(f"unknown image type: {filename}")
    _write(filename, str(format), tensor)


def saveJPG(filename: _Path, tensor: Tensor) -> None:
    """`save` a `tensor` of 1 or 3 planes as a JPEG, under any `filename`."""
    _write(filename, "JPEG", tensor, (1, 3))


def savePNG(filename: _Path, tensor: Tensor) -> None:
    """`save` a `tensor` of 1, 3 or 4 planes as a PNG, under any `filename`."""
    _write(filename, "PNG", tensor)


def savePPM(filename: _Path, tensor: Tensor) -> None:
    """`save` a `tensor` of 3 planes as a PPM, under any `filename`."""
    _write(filename, "PPM", tensor, (3,))


def savePGM(filename: _Path, tensor: Tensor) -> None:
    """`save` a `tensor` of 1 plane as a PGM, under any `filename`."""
    _write(filename, "PPM", tensor, (1,))


def _compressed(format: str, tensor: Tensor, quality: int = _JPEG_QUALITY) -> Tensor:
    file = io.BytesIO()
    encode(file, format, tensor, quality)
    return torch.frombuffer(file.getbuffer(), dtype=torch.uint8).clone()


def compressJPG(tensor: Tensor, quality: int = _JPEG_QUALITY) -> Tensor:
    """The picture `tensor` as a JPEG of `quality` up to 100, in a 1-D tensor of bytes."""
    return _compressed("JPEG", tensor, quality)


def compressPNG(tensor: Tensor) -> Tensor:
    """The picture `tensor` as a PNG, in a 1-D tensor of bytes."""
    return _compressed("PNG", tensor)
