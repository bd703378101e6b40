"""Colour spaces. Each function takes and gives (3, height, width), unless it says otherwise."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from .conventions import real, stored, takes_destination

_LUMINANCE = (0.299, 0.587, 0.114)
_RGB_TO_YUV = (_LUMINANCE, (-0.14713, -0.28886, 0.436), (0.615, -0.51499, -0.10001))
_YUV_TO_RGB = ((1, 0, 1.13983), (1, -0.39465, -0.58060), (1, 2.03211, 0))
_RGB_TO_XYZ = ((0.412453, 0.357580, 0.180423), (0.212671, 0.715160, 0.072169), (0.019334, 0.119193, 0.950227))
_XYZ_TO_RGB = (
    (3.2404542, -1.5371385, -0.4985314),
    (-0.9692660, 1.8760108, 0.0415560),
    (0.0556434, -0.2040259, 1.0572252),
)
_D65_WHITE = (0.950456, 1, 1.088754)
_CIE_EPSILON, _CIE_KAPPA = 216 / 24389, 24389 / 27


def _three_planes(src: Tensor) -> Tensor:
    if src.dim() != 3 or len(src) != 3:
        raise ValueError(f"a colour picture is 3 x height x width, not {tuple(src.shape)}")
    return src


def _floats(src: Tensor) -> Tensor:
    if not src.is_floating_point():
        raise TypeError(f"this colour space does not fit in {src.dtype}: give floats in 0..1")
    return _three_planes(src)


def _unit(src: Tensor) -> Tensor:
    return real(_three_planes(src)) / (255 if src.dtype == torch.uint8 else 1)


def _like(src: Tensor, planes: Tensor) -> Tensor:
    return stored(planes * (255 if src.dtype == torch.uint8 else 1), src.dtype)


def _mixed(matrix: Sequence[Sequence[float]], planes: Tensor) -> Tensor:
    return torch.stack([a * planes[0] + b * planes[1] + c * planes[2] for a, b, c in matrix])


@takes_destination()
def rgb2y(src: Tensor) -> Tensor:
    """The luminance (1, height, width) of the RGB picture `src`. A fourth plane is ignored."""
    rgb = _three_planes(src[:3])
    return stored(_mixed([_LUMINANCE], rgb.double()).to(real(rgb).dtype), src.dtype)


@takes_destination()
def rgb2yuv(src: Tensor) -> Tensor:
    """RGB floats `src` (3, height, width) as YUV, with U and V around 0."""
    return _mixed(_RGB_TO_YUV, _floats(src))


@takes_destination()
def yuv2rgb(src: Tensor) -> Tensor:
    """YUV floats `src` (3, height, width) as RGB."""
    return _mixed(_YUV_TO_RGB, _floats(src))


@takes_destination()
def rgb2nrgb(src: Tensor) -> Tensor:
    """RGB floats `src` (3, height, width), each divided by the sum of the three and 1e-6."""
    return src / (_floats(src).sum(0) + 1e-6)


def _hue(rgb: Tensor, high: Tensor, chroma: Tensor) -> Tensor:
    red, green, blue = rgb
    others = torch.where(high == green, (blue - red) / chroma + 2, (red - green) / chroma + 4)
    sixths = torch.where(high == red, (green - blue) / chroma + 6 * (green < blue), others)
    return (sixths / 6).where(chroma != 0, 0)


@takes_destination()
def rgb2hsv(src: Tensor) -> Tensor:
    """RGB `src` (3, height, width) as hue, saturation and value, all in its range."""
    rgb = _unit(src)
    low, high = rgb.aminmax(dim=0)
    chroma = high - low
    return _like(src, torch.stack([_hue(rgb, high, chroma), (chroma / high).where(chroma != 0, 0), high]))


@takes_destination()
def hsv2rgb(src: Tensor) -> Tensor:
    """Hue, saturation and value `src` (3, height, width) as RGB."""
    hue, saturation, value = _unit(src)
    sixth = (hue.double() * 6).floor().long()
    fraction = hue * 6 - sixth
    low, falling, rising = (value * (1 - share * saturation) for share in (1, fraction, 1 - fraction))
    red_by_sixth = torch.stack([value, falling, low, low, rising, value])
    rgb = red_by_sixth.gather(0, torch.stack([sixth, sixth - 2, sixth - 4]) % 6)
    # C's remainder is negative for a negative hue, which Torch7 then paints black.
    return _like(src, rgb.where(sixth.fmod(6) >= 0, 0))


@takes_destination()
def rgb2hsl(src: Tensor) -> Tensor:
    """RGB `src` (3, height, width) as hue, saturation and lightness, all in its range."""
    rgb = _unit(src)
    low, high = rgb.aminmax(dim=0)
    chroma, lightness = high - low, (high + low) / 2
    saturation = chroma / torch.where(lightness > 0.5, 2 - high - low, high + low)
    return _like(src, torch.stack([_hue(rgb, high, chroma), saturation.where(chroma != 0, 0), lightness]))


@takes_destination()
def hsl2rgb(src: Tensor) -> Tensor:
    """Hue, saturation and lightness `src` (3, height, width) as RGB."""
    hue, saturation, lightness = _unit(src)
    high = torch.where(lightness < 0.5, lightness * (1 + saturation), lightness + saturation - lightness * saturation)
    low = 2 * lightness - high
    turn = torch.stack([hue.double() + third / 3 for third in (1, 0, -1)]).to(hue.dtype)
    turn = turn.where(turn >= 0, turn + 1)
    turn = turn.where(turn <= 1, turn - 1).double()
    share = torch.where(turn < 1 / 6, 6 * turn, (6 * (2 / 3 - turn)).clamp(min=0))
    rgb = torch.where((turn >= 1 / 6) & (turn < 1 / 2), high, low + (high - low) * share)
    return _like(src, rgb.to(hue.dtype))


@takes_destination()
def rgb2lab(src: Tensor) -> Tensor:
    """sRGB floats `src` (3, height, width) in 0..1 as CIE Lab under D65, with L in 0..100."""
    rgb = _floats(src).double()
    linear = torch.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = _mixed(_RGB_TO_XYZ, linear) / rgb.new_tensor(_D65_WHITE).view(3, 1, 1)
    x, y, z = torch.where(xyz > _CIE_EPSILON, xyz ** (1 / 3), (_CIE_KAPPA * xyz + 16) / 116)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)]).to(src.dtype)


@takes_destination()
def lab2rgb(src: Tensor) -> Tensor:
    """CIE Lab floats `src` (3, height, width) as sRGB, which is not clamped to 0..1."""
    lightness, a, b = _floats(src).double()
    y = (lightness + 16) / 116
    roots = torch.stack([y + a / 500, y, y - b / 200])
    xyz = torch.where(roots**3 > _CIE_EPSILON, roots**3, (116 * roots - 16) / _CIE_KAPPA)
    linear = _mixed(_XYZ_TO_RGB, xyz * xyz.new_tensor(_D65_WHITE).view(3, 1, 1))
    return torch.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055).to(src.dtype)
