"""Sums, extremes, norms, sorting and histograms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .results import paired, store, storing
from .signatures import FLOATING, define


def _wide(x: Tensor) -> torch.dtype:
    """The type in which Torch7 accumulates."""
    if not x.is_floating_point():
        return torch.int64
    return torch.float32 if x.is_cuda and x.dtype != torch.float64 else torch.float64


def _filled(x: Tensor) -> Tensor:
    if not x.numel():
        raise ValueError("tensor must have one dimension")
    return x


define("sum", "tensor")(lambda x: x.sum(dtype=_wide(x)).item())
define("prod", "tensor")(lambda x: x.prod(dtype=_wide(x)).item())
define("mean", "tensor", FLOATING)(lambda x: _filled(x).mean(dtype=_wide(x)).item())
define("max", "tensor")(lambda x: _filled(x).max().item())
define("min", "tensor")(lambda x: _filled(x).min().item())
define("all", "mask")(lambda x: bool(_filled(x).all().item()))
define("any", "mask")(lambda x: bool(_filled(x).any().item()))
define("equal", "tensor tensor")(lambda x, y: torch.equal(x, y))
define("norm", "tensor number=2", FLOATING)(lambda x, p: torch.linalg.vector_norm(x, p, dtype=_wide(x)).item())
define("dist", "tensor tensor number=2", FLOATING)(
    lambda x, y, p: torch.linalg.vector_norm(x - paired(x, y), p, dtype=_wide(x)).item()
)

define("sum", "out? tensor dim")(storing(lambda x, dim: x.sum(dim, keepdim=True, dtype=x.dtype)))
define("prod", "out? tensor dim")(storing(lambda x, dim: x.prod(dim, keepdim=True, dtype=x.dtype)))
define("mean", "out? tensor dim", FLOATING)(storing(lambda x, dim: x.mean(dim, keepdim=True)))
define("cumsum", "out? tensor dim=1")(storing(lambda x, dim: x.cumsum(dim, dtype=x.dtype)))
define("cumprod", "out? tensor dim=1")(storing(lambda x, dim: x.cumprod(dim, dtype=x.dtype)))
define("norm", "out? tensor number dim", FLOATING)(
    storing(lambda x, p, dim: torch.linalg.vector_norm(x, p, dim, keepdim=True))
)
define("renorm", "out self number dim number", FLOATING)(storing(torch.renorm))

for _name, _spread in {"var": torch.var, "std": torch.std}.items():
    define(_name, "tensor bool=False", FLOATING)(
        lambda x, biased, spread=_spread: spread(_filled(x).to(_wide(x)), correction=int(not biased)).item()
    )
    define(_name, "out? tensor dim bool=False", FLOATING)(
        storing(lambda x, dim, biased, spread=_spread: spread(x, dim, correction=int(not biased), keepdim=True))
    )


def _with_indices(find: Callable[..., Any]) -> Callable[..., tuple[Tensor, Tensor]]:
    def work(values: Tensor | None, indices: Tensor | None, x: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
        found, positions = find(_filled(x), *options)
        return store(values, found), store(indices, positions + 1)

    return work


def _or_last(dim: int | None) -> int:
    return -1 if dim is None else dim


def _mode(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The commonest value, and where it is last."""
    values = x.mode(dim, keepdim=True).values
    return values, (x == values).cumsum(dim).argmax(dim, keepdim=True)


_FINDERS: dict[tuple[str, str], Callable[..., Any]] = {
    ("max", "dim"): lambda x, dim: x.max(dim, keepdim=True),
    ("min", "dim"): lambda x, dim: x.min(dim, keepdim=True),
    ("median", "dim?"): lambda x, dim: x.median(_or_last(dim), keepdim=True),
    ("mode", "dim?"): lambda x, dim: _mode(x, _or_last(dim)),
    ("kthvalue", "int dim?"): lambda x, k, dim: x.kthvalue(k, _or_last(dim), keepdim=True),
    ("sort", "dim? bool=False"): lambda x, dim, down: x.sort(dim=_or_last(dim), descending=down, stable=True),
    ("topk", "int=1 dim? bool=False bool=False"): lambda x, k, dim, largest, _: x.topk(k, _or_last(dim), largest),
}
for (_name, _options), _find in _FINDERS.items():
    define(_name, f"out? index? tensor {_options}")(_with_indices(_find))


def _histograms(rows: Tensor, bins: int, low: float, high: float) -> Tensor:
    """A histogram of each row. Equal limits mean those of the data."""
    if low == high:
        low, high = rows.min().item(), rows.max().item()
    if low == high:
        low, high = low - 1, high + 1
    places = ((rows - low) / (high - low) * bins).long().clamp(0, bins - 1)
    return rows.new_zeros(len(rows), bins).scatter_add_(1, places, ((rows >= low) & (rows <= high)).to(rows.dtype))


define("histc", "out? tensor int=100 number=0 number=0", FLOATING)(
    storing(lambda x, *options: _histograms(x.reshape(1, -1), *options)[0])
)
define("bhistc", "out? tensor int=100 number=0 number=0", FLOATING)(storing(_histograms))
