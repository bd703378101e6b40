"""Each model's two builders, and its input."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from . import by_hand, legacy
from .by_hand import CHARACTERS


class Entry(NamedTuple):
    by_hand: Callable[[], torch.nn.Module]
    legacy: Callable[[Any], Any]
    input: Callable[[int], Any]
    cpu_batch: int
    gpu_batch: int


def _pictures(side: int, planes: int = 3) -> Callable[[int], torch.Tensor]:
    return lambda batch: torch.randn(batch, planes, side, side)


def _characters(*shape: int) -> torch.Tensor:
    return torch.randint(1, CHARACTERS + 1, shape)


def _step_input(batch: int) -> list[torch.Tensor]:
    return [_characters(batch), *(torch.randn(batch, 128) for _ in range(4))]


CONVOLUTIONAL = {
    "ResNet-50": Entry(by_hand.resnet50, legacy.resnet50, _pictures(224), 4, 64),
    "VGG-16": Entry(by_hand.vgg16, legacy.vgg16, _pictures(224), 2, 32),
    "style": Entry(by_hand.Style, legacy.style, _pictures(256), 2, 16),
}
MODELS = CONVOLUTIONAL | {
    "pose": Entry(by_hand.pose, legacy.plain, _pictures(46, 48), 1, 16),
    "SRCNN": Entry(by_hand.srcnn, legacy.plain, _pictures(256, 1), 1, 16),
    "MLP": Entry(by_hand.mlp, legacy.mlp, lambda batch: torch.randn(batch, 256), 64, 64),
    "char-rnn": Entry(by_hand.CharRnn, legacy.char_rnn, lambda batch: _characters(batch, 50), 50, 50),
    "char-rnn-step": Entry(by_hand.CharRnnStep, legacy.char_rnn_step, _step_input, 50, 50),
}
