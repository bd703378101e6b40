"""The one reader of picture files. Pillow decodes them; this finds their full depth and the value of white."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from torch import Tensor

Source: TypeAlias = str | os.PathLike[str] | bytes | Image.Image
_Array: TypeAlias = np.ndarray[Any, Any]

_TAGS = ExifTags.Base
_SIGNED = 2
_WHITE_IS_ZERO = 0
_SEPARATE_PLANES = 2
_OPPOSITE_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}


class PictureError(ValueError):
    """A picture cannot be read or prepared. The message names it."""


class Samples(NamedTuple):
    """`planes` (planes, height, width) are grey or RGB, then perhaps alpha. They run from 0 to `white`."""

    planes: Tensor
    white: int


def format_of(path: str | os.PathLike[str]) -> str | None:
    """Pillow's name for the format that the suffix stands for."""
    return Image.registered_extensions().get(Path(path).suffix.lower())


def name_of(source: Source | Tensor) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the picture"


@contextmanager
def opened(source: Source, formats: list[str] | None = None) -> Iterator[Image.Image]:
    """The undecoded picture. Whatever is wrong with its contents becomes a PictureError."""
    try:
        if isinstance(source, Image.Image):
            yield source
        else:
            file = io.BytesIO(source) if isinstance(source, bytes) else source
            with Image.open(file, formats=formats) as picture:
                yield picture
    except UnidentifiedImageError as error:
        kind = " or ".join(formats or ["picture"])
        raise PictureError(f"{name_of(source)} is damaged, or is no {kind} that Pillow reads") from error
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        if isinstance(error, PictureError) or (isinstance(error, OSError) and error.filename):
            raise
        raise PictureError(f"cannot read {name_of(source)}: {error}") from error


def decode(source: Source, formats: list[str] | None = None, *, as_shown: bool = False) -> Samples:
    """The samples as Torch7 read them or, `as_shown`, upright and with any transparency as an alpha plane."""
    with opened(source, formats) as picture:
        if isinstance(source, Image.Image):
            picture.load()
        _refuse_unknown_levels(picture)
        if picture.mode.startswith(("I", "F")):
            values, white = _deep_grey(picture, as_shown)
        elif _is_deep_colour(picture):
            values, white = _deep_colour(picture, source, as_shown)
        else:
            values, white = _eight_bits(picture, as_shown), 255
        key = picture.info.get("transparency")
        if as_shown and white > 255 and key is not None:
            values = np.dstack([values, np.any(values != key, axis=2) * np.int32(white)])
    return Samples(torch.from_numpy(np.array(values.transpose(2, 0, 1), order="C")), white)


def shape_of(source: Source) -> tuple[int, int, int]:
    """The shape that `decode` gives, from the header alone."""
    with opened(source) as picture:
        planes = 4 if _holds_inks(picture) else 2 if _layout(picture)[0] == "LA;16B" else len(_plain_mode(picture))
        return planes, picture.height, picture.width


def _tag(picture: Image.Image, tag: int) -> Any:
    """The first value of a TIFF's tag."""
    value = getattr(picture, "tag_v2", {}).get(tag)
    return value[0] if isinstance(value, tuple) else value


def _refuse_unknown_levels(picture: Image.Image) -> None:
    # Pillow also holds the 16 bits of a PNG or PGM in its 32-bit mode.
    if _tag(picture, _TAGS.SampleFormat) == _SIGNED or (picture.mode == "I" and picture.format not in ("PNG", "PPM")):
        raise ValueError("signed and 32-bit integers have no agreed black and white: save it as 16 bits or as floats")
    separate = _tag(picture, _TAGS.PlanarConfiguration) == _SEPARATE_PLANES and len(picture.getbands()) > 1
    if separate and _tag(picture, _TAGS.BitsPerSample) > 8:
        raise ValueError("Pillow misreads 16-bit colours in separate planes: save it interleaved, or as a PNG")


def _pixels(picture: Image.Image, upright: bool) -> _Array:
    """(height, width, planes)."""
    return np.atleast_3d(np.asarray(ImageOps.exif_transpose(picture) if upright else picture))


def _holds_inks(picture: Image.Image) -> bool:
    return picture.mode == "CMYK" and picture.format == "JPEG"


def _eight_bits(picture: Image.Image, as_shown: bool) -> _Array:
    if _holds_inks(picture) and not as_shown:
        return 255 - _pixels(picture, upright=False)  # Torch7 takes the inverted inks as libjpeg gives them.
    return _pixels(picture.convert(_plain_mode(picture, as_shown)), as_shown)


def _plain_mode(picture: Image.Image, as_shown: bool = False) -> str:
    """L, LA, RGB or RGBA."""
    alpha = picture.has_transparency_data if as_shown else picture.mode.endswith(("A", "a"))
    grey = picture.mode != "P" and Image.getmodebase(picture.mode) == "L"
    return ("L" if grey else "RGB") + "A" * alpha


def _deep_grey(picture: Image.Image, upright: bool) -> tuple[_Array, int]:
    floats = picture.mode == "F"
    white = 1 if floats else 2 ** (_tag(picture, _TAGS.BitsPerSample) or 16) - 1
    values = _pixels(picture, upright).astype(np.float32 if floats else np.int32)
    if not np.isfinite(values).all():
        raise ValueError("it holds NaN or infinity")
    return white - values if _tag(picture, _TAGS.PhotometricInterpretation) == _WHITE_IS_ZERO else values, white


def _layout(picture: Image.Image) -> tuple[Any, ...]:
    """The arguments of the decoder, which start with Pillow's name for the layout of a pixel in the file."""
    tiles = getattr(picture, "tile", None)
    arguments = tiles[0][3] if tiles and picture.format in ("PNG", "TIFF", "PPM") else ""
    return (arguments,) if isinstance(arguments, str) else arguments


def _is_deep_colour(picture: Image.Image) -> bool:
    layout, *others = _layout(picture)
    if picture.format == "PPM":
        return picture.mode == "RGB" and bool(others) and picture.tile[0][0] == "ppm" and others[0] > 255  # type: ignore[attr-defined]
    bands, _, depth = layout.partition(";")
    return bands in ("LA", "RGB", "RGBA", "RGBX") and depth in _OPPOSITE_ORDER


def _deep_colour(picture: Image.Image, source: Source, upright: bool) -> tuple[_Array, int]:
    """Pillow keeps the high byte of a 16-bit colour. Told that the byte order is the opposite, it keeps the low one."""

    def decoded_as(layout: str, *others: Any, codec: str | None = None) -> _Array:
        with opened(source) as again:
            arguments = (layout, *others) if others else layout
            tiles = [tile._replace(codec_name=codec or tile.codec_name, args=arguments) for tile in again.tile]  # type: ignore[attr-defined]
            again.tile = tiles  # type: ignore[attr-defined]
            return _pixels(again, upright).astype(np.int32)

    layout, *others = _layout(picture)
    if picture.format == "PPM":
        return decoded_as("RGB;16B", codec="raw") << 8 | decoded_as("RGB;16L", codec="raw"), others[0]
    if layout == "LA;16B":
        four_bytes = decoded_as("RGBA")
        return four_bytes[..., ::2] << 8 | four_bytes[..., 1::2], 65535
    bands, _, order = layout.partition(";")
    return decoded_as(layout, *others) << 8 | decoded_as(f"{bands};{_OPPOSITE_ORDER[order]}", *others), 65535
