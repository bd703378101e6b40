"""Operators, and the methods behind them. Where the header overloads a name, the arguments' types choose."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..functional import cumat as formulas
from ..kernels import matrices
from ._memory import Memory

Self = TypeVar("Self", bound="Arithmetic")


class Arithmetic(Memory):
    # Keeps NumPy's scalars from treating a matrix as an element of an array.
    __array_ufunc__ = None

    def _stock(
        self: Self, operation: str, function: Callable[..., Tensor], r: Self | None, *others: Any, **options: Any
    ) -> Self:
        operands = [float(b) if isinstance(b, Real) else self._operand(operation, "b", b) for b in others]
        r = self._result(operation, r)
        matrices.stock(function, r.tensor, self.tensor, *operands, **options)
        return r

    def _fused(
        self: Self, operation: str, formula: Callable[..., Any], r: Self | None, *scalars: float, **others: Self
    ) -> Self:
        inputs = [self._operand(operation, name, other) for name, other in others.items()]
        r = self._result(operation, r)
        matrices.fused(formula, [r.tensor], [self.tensor, *inputs], *map(float, scalars))
        return r

    def plus(self: Self, b: Self | float, i: Self | None = None, r: Self | None = None) -> Self:
        """`plus(b, r)` is this + b. `plus(beta, i, r)` is this + beta * i.

        Args:
            b: (rows, cols) or a number, or with three arguments the factor beta.
            i: With three arguments the matrix to add, (rows, cols). With two it is `r`.
            r: Receives the result, (rows, cols). By default it is a new matrix.
        """
        if i is None or r is None:
            return self._stock("plus", torch.add, r if i is None else i, b)
        if isinstance(b, Memory):
            raise TypeError("plus: with three arguments, the first is a number")
        return self._stock("plus", torch.add, r, i, alpha=float(b))

    def minus(self: Self, b: Self | float, r: Self | None = None) -> Self:
        """This - b.

        Args:
            b: (rows, cols), or a number.
            r: Receives the result, (rows, cols). By default it is a new matrix.
        """
        return self._stock("minus", torch.sub, r, b)

    def mul(self: Self, m: Self | float, r: Self | None = None) -> Self:
        """This * m, element by element. `dot` is the matrix product.

        Args:
            m: (rows, cols), or a number.
            r: Receives the result, (rows, cols). By default it is a new matrix.
        """
        return self._stock("mul", torch.mul, r, m)

    def div(self: Self, b: Self | float, r: Self | None = None) -> Self:
        """This / b for a matrix, but as in the header, **b / this** for a number.

        Args:
            b: (rows, cols), or a number.
            r: Receives the result, (rows, cols). By default it is a new matrix.
        """
        if isinstance(b, Memory):
            return self._stock("div", torch.div, r, b)
        return self._fused("div", formulas.inverse, r, -0.0, b)

    def plus_util(self: Self, alpha: float, beta: float, b: Self, r: Self | None = None) -> Self:
        """alpha * this + beta * b.

        Args:
            alpha: The factor of this matrix.
            beta: The factor of `b`.
            b: (rows, cols).
            r: Receives the result, (rows, cols). By default it is a new matrix.
        """
        return self._fused("plus_util", formulas.weighted_sum, r, alpha, beta, b=b)

    def mul_plus(self: Self, m: Self | float, r: Self, alpha: float = 1, beta: float = 1) -> Self:
        """r += alpha * beta * this * m.

        Args:
            m: (rows, cols), or a number.
            r: (rows, cols). It is added to, and returned.
            alpha: A factor of the product.
            beta: Another one. It does not scale `r`.
        """
        self._operand("mul_plus", "r", r)
        if isinstance(m, Memory):
            return r._stock("mul_plus", torch.addcmul, r, self, m, value=alpha * beta)
        return r._stock("mul_plus", torch.add, r, self, alpha=alpha * beta * m)

    def _product(
        self: Self, operation: str, b: Self, r: Self | None, flip_a: bool = False, flip_b: bool = False
    ) -> Self:
        left = self.tensor.t() if flip_a else self.tensor
        rows, inner = left.shape
        cols = getattr(b, "rows" if flip_b else "cols", 0)
        right = self._operand(operation, "b", b, (cols, inner) if flip_b else (inner, cols))
        accumulate = r is not None and operation != "dot"
        r = self._result(operation, r, (rows, cols))
        matrices.product(r.tensor, left, right.t() if flip_b else right, accumulate)
        return r

    def dot(self: Self, b: Self, r: Self | None = None) -> Self:
        """The matrix product this @ b.

        Args:
            b: (cols, n).
            r: Receives the result, (rows, n). By default it is a new matrix.
        """
        return self._product("dot", b, r)

    def dot_plus(self: Self, b: Self, r: Self) -> Self:
        """r += this @ b, for `b` (cols, n) and `r` (rows, n). Returns `r`."""
        return self._product("dot_plus", b, r)

    def transpose_dot_plus(self: Self, b: Self, r: Self) -> Self:
        """r += this.T @ b, for `b` (rows, n) and `r` (cols, n). Returns `r`."""
        return self._product("transpose_dot_plus", b, r, flip_a=True)

    def dot_transpose_plus(self: Self, b: Self, r: Self) -> Self:
        """r += this @ b.T, for `b` (n, cols) and `r` (rows, n). Returns `r`."""
        return self._product("dot_transpose_plus", b, r, flip_b=True)

    def __add__(self: Self, b: Self | float) -> Self:
        return self.plus(b)

    def __sub__(self: Self, b: Self | float) -> Self:
        return self.minus(b)

    def __mul__(self: Self, b: Self | float) -> Self:
        return self.mul(b)

    def __truediv__(self: Self, b: Self | float) -> Self:
        return self._stock("div", torch.div, None, b)

    def __matmul__(self: Self, b: Self) -> Self:
        return self.dot(b)

    def __neg__(self: Self) -> Self:
        return self.mul(-1)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self: Self, a: float) -> Self:
        return (-self).__iadd__(a)

    def __rtruediv__(self: Self, p: float) -> Self:
        return self.div(p)

    def __iadd__(self: Self, b: Self | float) -> Self:
        return self.plus(b, self)

    def __isub__(self: Self, b: Self | float) -> Self:
        return self.minus(b, self)

    def __imul__(self: Self, b: Self | float) -> Self:
        return self.mul(b, self)

    def __itruediv__(self: Self, b: Self | float) -> Self:
        return self._stock("div", torch.div, self, b)
