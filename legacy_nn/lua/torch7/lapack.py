"""Linear algebra, with LAPACK's conventions: matrix results are stored column by column."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, linalg

from .results import spell, store
from .signatures import FLOATING, define


def _store_columns(out: Tensor | None, value: Tensor) -> Tensor:
    if value.dim() != 2 or (out is not None and out.shape == value.shape and not out.is_contiguous()):
        return store(out, value)
    return store(out, value.t()).t_()


def _routine(name: str, results: str, words: str, by_rows: int | None = None) -> Callable[[Callable[..., Any]], None]:
    """Define a function that takes either all of its results first, or none. Result `by_rows` is contiguous."""
    count = len(results.split())
    stores = [store if i == by_rows else _store_columns for i in range(count)]

    def add(compute: Callable[..., Any]) -> None:
        def work(*arguments: Any) -> tuple[Tensor, ...]:
            values = compute(*arguments[count:])
            values = [values] if count == 1 else values
            return tuple(put(out, value) for put, out, value in zip(stores, arguments, values, strict=False))

        define(name, words, FLOATING, "function")(lambda *arguments: work(*[None] * count, *arguments))
        define(name, f"{results} {words}", FLOATING, "function")(work)

    return add


def _matrix(x: Tensor) -> Tensor:
    if x.dim() > 2:
        raise ValueError(f"a matrix should have 1 or 2 dimensions, but is {spell(x)}")
    return x if x.dim() == 2 else x[:, None]


def _upper(a: Tensor, triangle: str) -> Tensor:
    return a.triu() if triangle == "U" else a.tril().t()


@_routine("gesv", "tensor tensor", "tensor tensor")
def _solve(b: Tensor, a: Tensor) -> tuple[Tensor, Tensor]:
    factors, pivots = linalg.lu_factor(a)
    return linalg.lu_solve(factors, pivots, _matrix(b)), factors


@_routine("gels", "tensor tensor", "tensor tensor")
def _least_squares(b: Tensor, a: Tensor) -> tuple[Tensor, Tensor]:
    factors = torch.geqrf(a)[0] if a.shape[0] >= a.shape[1] else torch.geqrf(a.t())[0].t()
    return linalg.lstsq(a, _matrix(b), driver="gels").solution, factors


@_routine("trtrs", "tensor tensor", "tensor tensor U|L=U N|T=N N|U=N")
def _solve_triangular(b: Tensor, a: Tensor, triangle: str, transposed: str, diagonal: str) -> tuple[Tensor, Tensor]:
    upper, unit = (triangle == "U") == (transposed == "N"), diagonal == "U"
    if not unit and not a.diagonal().all():
        raise ValueError("trtrs: the matrix is singular")
    system = a if transposed == "N" else a.t()
    return linalg.solve_triangular(system, _matrix(b), upper=upper, unitriangular=unit), a.clone()


@_routine("symeig", "tensor tensor", "tensor N|V=N U|L=U")
def _symmetric_eigen(a: Tensor, _: str, triangle: str) -> Any:
    return linalg.eigh(a, triangle)


@_routine("eig", "tensor tensor", "tensor N|V=N", by_rows=0)
def _eigen(a: Tensor, wanted: str) -> tuple[Tensor, Tensor]:
    values, vectors = linalg.eig(a)
    # A conjugate pair's two columns hold the real and imaginary parts of its first vector.
    parts = torch.where(values.imag < 0, -vectors.imag, vectors.real)
    return torch.view_as_real(values).clone(), parts if wanted == "V" else a.new_empty(0)


@_routine("svd", "tensor tensor tensor", "tensor A|S=S")
def _svd(a: Tensor, extent: str) -> tuple[Tensor, Tensor, Tensor]:
    u, s, vh = linalg.svd(a, full_matrices=extent == "A")
    return u, s, vh.t()


@_routine("pstrf", "tensor any", "tensor U|L=U number=-1")
def _pivoted_cholesky(a: Tensor, triangle: str, tolerance: float) -> tuple[Tensor, Tensor]:
    rest = _upper(a, triangle)
    rest = rest + rest.triu(1).t()
    if tolerance < 0:
        tolerance = len(a) * torch.finfo(a.dtype).eps / 2 * rest.diagonal().max().item()
    rows, order = [], list(range(len(a)))
    for step in range(len(a)):
        best = step + int(rest.diagonal()[order[step:]].argmax())
        order[step], order[best] = order[best], order[step]
        pivot = rest[order[step]]
        if not pivot[order[step]] > tolerance:
            raise ValueError("pstrf: the matrix is rank deficient or not positive semidefinite")
        rows.append(pivot / pivot[order[step]].sqrt())
        rest = rest - rows[-1].outer(rows[-1])
    factor = torch.stack(rows)[:, order].triu()
    return factor if triangle == "U" else factor.t(), torch.tensor(order, dtype=torch.int32) + 1


@_routine("orgqr", "tensor", "tensor tensor")
def _explicit_q(reflectors: Tensor, scales: Tensor) -> Tensor:
    q = linalg.householder_product(reflectors[:, : len(scales)], scales)
    return torch.cat([q, reflectors[:, len(scales) :]], 1)


_routine("inverse", "tensor", "tensor")(linalg.inv)
_routine("potrf", "tensor", "tensor U|L=U")(lambda a, side: linalg.cholesky(a, upper=side == "U"))
_routine("potri", "tensor", "tensor U|L=U")(lambda a, side: torch.cholesky_inverse(_upper(a, side), upper=True))
_routine("potrs", "tensor", "tensor tensor U|L=U")(
    lambda b, a, side: torch.cholesky_solve(_matrix(b), _upper(a, side), upper=True)
)
_routine("qr", "tensor tensor", "tensor", by_rows=1)(linalg.qr)
_routine("geqrf", "tensor tensor", "tensor")(torch.geqrf)
_routine("ormqr", "tensor", "tensor tensor tensor L|R=L N|T=N")(
    lambda reflectors, scales, c, side, transposed: torch.ormqr(reflectors, scales, c, side == "L", transposed == "T")
)
