"""nicholas-leonard/cunnx: conditional computation."""

from .mixtures import BlockMixture, WindowMixture
from .selection import LazyKBest, Sort, WindowGate2
from .sparse import BlockSparse, WindowSparse
from .statistics import MultinomialStatistics, NoisyReLU
from .type_decorator import TypeDecorator
from .window_gate import WindowGate

__all__ = [
    "BlockMixture",
    "BlockSparse",
    "LazyKBest",
    "MultinomialStatistics",
    "NoisyReLU",
    "Sort",
    "TypeDecorator",
    "WindowGate",
    "WindowGate2",
    "WindowMixture",
    "WindowSparse",
]
