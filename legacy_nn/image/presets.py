"""How well-known releases prepared a picture, and turned their output into one."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from .conventions import chosen, sides
from .decoding import PictureError, Source, name_of
from .display import toDisplayTensor
from .formats import read, with_depth
from .geometry import crop
from .normalisation import Normalisation
from .scaling import scale


def _whole(picture: Tensor) -> Tensor:
    return picture


@dataclass(frozen=True)
class Preset:
    """A release's way from a picture to its model's input, and from the output back. `preset` gives one.

    Attributes:
        name: Its name.
        size: The release's own option for the size, where 0 keeps the picture's.
        training: Whether the release runs its model in training mode.
        softmax: Whether it puts a softmax after its model.
    """

    name: str
    size: int
    _resize: Callable[[Tensor, int], Tensor] | None = field(repr=False)
    _normalisation: Normalisation = field(default=Normalisation(), repr=False)
    training: bool = False
    softmax: bool = False
    _part: Callable[[Tensor], Tensor] = field(default=_whole, repr=False)
    _finish: Callable[[Tensor], Tensor] = field(default=_whole, repr=False)
    _tensortype: str = field(default="float", repr=False)
    _residual: bool = field(default=False, repr=False)

    @property
    def takes_noise(self) -> bool:
        """Whether the model makes pictures from noise, and takes none."""
        return self._resize is None

    def __call__(self, picture: Source | Tensor) -> Tensor:
        """Prepare a picture.

        Args:
            picture: A path, a Pillow image, or a tensor (planes, height, width) of bytes or of floats in 0..1.

        Returns:
            Floats (3, height, width).
        """
        if self._resize is None:
            raise ValueError(f"the model of {self.name} takes noise, not a picture")
        try:
            planes = self._part(self._rgb(picture))
            return self._normalisation.apply(self._resize(planes, self.size) if self.size else planes).float()
        except PictureError:
            raise
        except ValueError as error:
            raise PictureError(f"cannot prepare {name_of(picture)}: {error}") from error

    def _rgb(self, picture: Source | Tensor) -> Tensor:
        if not isinstance(picture, Tensor):
            return read(picture, 3, self._tensortype)
        planes = picture.reshape(-1, *sides(picture))
        if len(planes) > 4 or not (planes.is_floating_point() or planes.dtype == torch.uint8):
            raise ValueError(
                f"it must be up to 4 planes of floats or bytes, not {tuple(picture.shape)} {picture.dtype}"
            )
        floats = planes.double() if self._tensortype == "double" else planes.float()
        return with_depth(floats * (1 / 255) if planes.dtype == torch.uint8 else floats, 3)

    def restore(self, output: Tensor, input: Tensor | None = None) -> Tensor:
        """Turn a model's output into the picture that the release saved.

        Args:
            output: (planes, height, width), or a batch of one. For dcgan, a batch, which becomes a grid.
            input: What the model was given. vdsr needs it, since its output is only what to add.

        Returns:
            (planes, height, width) around 0..1, for `image.save`.
        """
        if self._residual:
            if input is None:
                raise TypeError(f"the output of {self.name} is added to its input: give restore both")
            output = output + input.to(output).reshape(output.shape)
        batch = output[None] if output.dim() == 3 else output
        if batch.dim() != 4 or batch.shape[1] not in (1, 3) or (len(batch) > 1 and not self.takes_noise):
            raise ValueError(f"the output, {'x'.join(map(str, output.shape))}, is not one picture of 1 or 3 planes")
        return self._finish(torch.stack([self._normalisation.undo(planes) for planes in batch]).squeeze(0))


def _middle_of_shorter_side(picture: Tensor, size: int) -> Tensor:
    """fb.resnet's own arithmetic, which can give another length than "^256" and another middle than "c"."""
    height, width = sides(picture)
    shorter = size * 256 // 224
    longer = max(height, width) / min(height, width) * shorter
    if min(height, width) != shorter:
        picture = scale(picture, *((shorter, longer) if width < height else (longer, shorter)), "bicubic")
    top, left = (math.ceil((side - size) / 2) for side in sides(picture))
    return crop(picture, left, top, left + size, top + size)


def _square(picture: Tensor, size: int) -> Tensor:
    return scale(picture, size, size)


def _to_width(picture: Tensor, size: int) -> Tensor:
    height, width = sides(picture)
    return scale(picture, size, height * size / width)


def _to_shorter_side(picture: Tensor, size: int) -> Tensor:
    return scale(picture, f"^{size}")


def _enlarged(picture: Tensor, factor: int) -> Tensor:
    return scale(picture, f"*{factor}", "bicubic")


def _left_half(pair: Tensor) -> Tensor:
    height, width = sides(pair)
    return crop(pair, 0, 0, width / 2, height)


def _right_half(pair: Tensor) -> Tensor:
    height, width = sides(pair)
    return crop(pair, width / 2, 0, width, height)


def _median_of_nine(picture: Tensor) -> Tensor:
    return picture.unfold(1, 3, 1).unfold(2, 3, 1).flatten(3).median(3).values


_IMAGENET = Normalisation(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
_CAFFE = Normalisation(range=(0, 255), bgr=True, mean=(103.939, 116.779, 123.68))
_SIGNED_BGR = Normalisation(range=(-1, 1), bgr=True)
_FAST_STYLE = Preset("fast-neural-style", 768, scale, _CAFFE, _finish=_median_of_nine, _tensortype="double")
_PIX2PIX = Preset("pix2pix", 256, _square, _SIGNED_BGR, training=True)

PRESETS = {
    each.name: each
    for each in (
        Preset("fb.resnet", 224, _middle_of_shorter_side, _IMAGENET, softmax=True),
        _FAST_STYLE,
        Preset("openface", 96, _square),
        _PIX2PIX,
        replace(_PIX2PIX, name="pix2pix-atob", _part=_left_half),
        replace(_PIX2PIX, name="pix2pix-btoa", _part=_right_half),
        Preset("cyclegan", 256, _to_width, _SIGNED_BGR, training=True),
        Preset("adain", 512, _to_shorter_side),
        Preset("vdsr", 2, _enlarged, Normalisation(mean=(0.5,)), _residual=True),
        Preset("dcgan", 0, None, Normalisation(range=(-1, 1)), training=True, _finish=toDisplayTensor),
    )
}


def preset(name: str, size: int | None = None, checkpoint: Any = None) -> Preset:
    """A release's own preparation of pictures.

    Args:
        name: fb.resnet, fast-neural-style, openface, pix2pix, pix2pix-AtoB, pix2pix-BtoA, cyclegan, adain, vdsr or
            dcgan, in any case.
        size: Replaces the release's default: the crop of fb.resnet, the longer side for fast-neural-style, the width
            for cyclegan, the shorter side for adain, the factor of vdsr, and otherwise both sides. 0 does not resize.
        checkpoint: The loaded file. Those of fast-neural-style say which of two normalisations they need.

    Returns:
        A callable from a path or a picture to (3, height, width), whose `restore` is the way back.
    """
    found = chosen("the preset", name.lower(), PRESETS)
    options = checkpoint.get("opt") if isinstance(checkpoint, Mapping) else None
    if found is _FAST_STYLE and isinstance(options, Mapping):
        method = options.get("preprocessing", "vgg")
        normalisation = chosen("the checkpoint's opt.preprocessing", method, {"vgg": _CAFFE, "resnet": _IMAGENET})
        found = replace(found, _normalisation=normalisation)
    if size is not None and size < 0:
        raise ValueError(f"the size cannot be negative, as {size} is")
    return found if size is None else replace(found, size=size)
