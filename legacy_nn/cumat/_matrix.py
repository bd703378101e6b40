"""CuMat: its functions of elements and of columns, on top of its arithmetic."""

from __future__ import annotations

import math
from typing import Any

import torch

from ..functional import cumat as formulas
from ..kernels import matrices
from ..kernels.checks import check_writable
from ..kernels.sums import sum_into
from ._arithmetic import Arithmetic
from ._images import Images

# What the header adds to keep away from zero.
_EPSILON = 1e-8


class CuMat(Arithmetic, Images):
    """A column-major matrix with the methods of cuMat.h. A column is a sample, and indices count from 0.

    `tensor` is the (rows, cols) tensor that holds it. A method with an argument `r` writes its result there and
    returns `r`, or without it makes a new matrix. Nothing broadcasts. A name that ends in `_d` is the derivative,
    at this input. Autograd follows any operation on a tensor that requires a gradient.
    """

    __module__ = "legacy_nn.cumat"  # Pickles hold this name.

    def sin(self, r: CuMat | None = None) -> CuMat:
        """sin(this), into `r` (rows, cols)."""
        return self._stock("sin", torch.sin, r)

    def cos(self, r: CuMat | None = None) -> CuMat:
        """cos(this), into `r` (rows, cols)."""
        return self._stock("cos", torch.cos, r)

    def exp(self, r: CuMat | None = None) -> CuMat:
        """exp(this + 1e-8), into `r` (rows, cols)."""
        return self._fused("exp", formulas.exp, r, _EPSILON)

    def log(self, r: CuMat | None = None, alpha: float = 0) -> CuMat:
        """log(this + `alpha`), into `r` (rows, cols)."""
        return self._fused("log", formulas.log, r, alpha)

    def sqrt(self, r: CuMat | None = None, alpha: float = _EPSILON) -> CuMat:
        """sqrt(this + `alpha`), into `r` (rows, cols)."""
        return self._fused("sqrt", formulas.sqrt, r, alpha)

    def sqrt_d(self, r: CuMat | None = None, alpha: float = _EPSILON) -> CuMat:
        """0.5 / sqrt(this + `alpha`), into `r` (rows, cols)."""
        return self._fused("sqrt_d", formulas.sqrt_d, r, alpha)

    def inverse(self, r: CuMat | None = None) -> CuMat:
        """1 / (this + 1e-8), element by element, into `r` (rows, cols)."""
        return self._fused("inverse", formulas.inverse, r, _EPSILON, 1.0)

    def inverse_d(self, r: CuMat | None = None) -> CuMat:
        """-1 / (this + 1e-8)², into `r` (rows, cols)."""
        return self._fused("inverse_d", formulas.inverse_d, r, _EPSILON)

    def sigmoid(self, r: CuMat | None = None) -> CuMat:
        """1 / (1 + exp(-this)), into `r` (rows, cols)."""
        return self._stock("sigmoid", torch.sigmoid, r)

    def sigmoid_d(self, r: CuMat | None = None) -> CuMat:
        """sigmoid(this) * (1 - sigmoid(this)), into `r` (rows, cols)."""
        return self._fused("sigmoid_d", formulas.sigmoid_d, r)

    def tanh(self, r: CuMat | None = None) -> CuMat:
        """tanh(this), into `r` (rows, cols)."""
        return self._stock("tanh", torch.tanh, r)

    def tanh_d(self, r: CuMat | None = None) -> CuMat:
        """1 - tanh(this)², into `r` (rows, cols)."""
        return self._fused("tanh_d", formulas.tanh_d, r)

    def relu(self, r: CuMat | None = None) -> CuMat:
        """This where it is positive, and otherwise 0, also for NaN, into `r` (rows, cols)."""
        return self._fused("relu", formulas.relu, r)

    def relu_d(self, r: CuMat | None = None) -> CuMat:
        """1 where this is positive, and otherwise 0, into `r` (rows, cols)."""
        return self._fused("relu_d", formulas.relu_d, r)

    def prelu(self, a: CuMat, r: CuMat | None = None) -> CuMat:
        """This where it is positive, and otherwise a * this.

        Args:
            a: A slope for each element, (rows, cols).
            r: Receives the result, (rows, cols). By default it is a new matrix.
        """
        return self._fused("prelu", formulas.prelu, r, a=a)

    def prelu_d(self, a: CuMat, r: CuMat | None = None, da: CuMat | None = None) -> CuMat:
        """The derivatives of `prelu`, as `prelu_d(a, da)` or `prelu_d(a, r, da)`.

        Args:
            a: A slope for each element, (rows, cols).
            r: Receives the derivative for this matrix, (rows, cols), which is returned.
            da: Receives the derivative for the slopes, (rows, cols).
        """
        if da is None:
            r, da = None, r
        slopes, r = self._operand("prelu_d", "a", a), self._result("prelu_d", r)
        outputs = [r.tensor, self._result("prelu_d", da, name="da").tensor]
        matrices.fused(formulas.prelu_d, outputs, [self.tensor, slopes])
        return r

    def element_wise_clip(self, r: CuMat | None, threshold: float) -> CuMat:
        """This, limited to ±`threshold`, into `r` (rows, cols)."""
        if not threshold >= 0:
            raise ValueError(f"element_wise_clip: the threshold cannot be {threshold}")
        return self._stock("element_wise_clip", torch.clamp, r, -threshold, threshold)

    def softmax_cross_entropy(self, t: CuMat, r: CuMat | None = None) -> CuMat:
        """-log(this + 1e-8) * t. Despite its name, it applies no softmax, and it does not sum.

        Args:
            t: The targets, (rows, cols).
            r: Receives the result, (rows, cols). By default it is a new matrix.
        """
        return self._fused("softmax_cross_entropy", formulas.cross_entropy, r, _EPSILON, t=t)

    def dropout(self, r: CuMat | None, idx: CuMat | None, p: float) -> CuMat:
        """This times a mask that is 0 with probability p, and otherwise 1 / (1 - p).

        Args:
            r: Receives the result, (rows, cols). If None, it is a new matrix.
            idx: Receives the mask, (rows, cols), unless it is None.
            p: At least 0, and below 1.
        """
        if not 0 <= p < 1:
            raise ValueError(f"dropout: p must be at least 0 and below 1, not {p}")
        r, idx = self._result("dropout", r), self._result("dropout", idx, name="idx")
        matrices.fused(formulas.dropout, [r.tensor, idx.tensor], [self.tensor], p, 1 / (1 - p))
        return r

    def adam(self, b: CuMat, r: CuMat | None, lr: float, e: float) -> CuMat:
        """Adam's step from this moving average of gradients: lr * this / (sqrt(b) + e).

        Args:
            b: The moving average of their squares, (rows, cols).
            r: Receives the step, (rows, cols). If None, it is a new matrix.
            lr: The learning rate.
            e: Keeps the divisor from zero.
        """
        return self._fused("adam", formulas.adam_step, r, lr, e, b=b)

    def adam2(self, mv: CuMat, mg: CuMat, r: CuMat | None, beta1: float, beta2: float, lr: float, e: float) -> CuMat:
        """Update this moving average of gradients and that of their squares in place, and give `adam`'s step.

        Args:
            mv: The moving average of the squares, (rows, cols).
            mg: The gradient, (rows, cols).
            r: Receives the step, (rows, cols). If None, it is a new matrix.
            beta1: The share of this matrix that is kept.
            beta2: The share of `mv` that is kept.
            lr: The learning rate.
            e: Keeps the divisor from zero.
        """
        moments = [self.tensor, self._operand("adam2", "mv", mv)]
        for moment in moments:
            check_writable("adam2", "a moving average", moment)
        gradient, r = self._operand("adam2", "mg", mg), self._result("adam2", r)
        matrices.fused(formulas.adam_update, [*moments, r.tensor], [*moments, gradient], 1 - beta1, 1 - beta2, lr, e)
        return r

    def transpose(self, r: CuMat | None = None) -> CuMat:
        """The transpose, into `r` (cols, rows)."""
        r = self._result("transpose", r, (self.cols, self.rows))
        matrices.copy(r.tensor, self.tensor.t())
        return r

    def softmax(self, r: CuMat | None = None) -> CuMat:
        """The softmax of each column, into `r` (rows, cols)."""
        r = self._result("softmax", r)
        matrices.softmax(r.tensor, self.tensor)
        return r

    def sum(self) -> float:
        """The sum of all elements. It waits for the GPU."""
        return matrices.total(self.tensor, squared=False)

    def l2(self) -> float:
        """The root of the sum of squares. It waits for the GPU."""
        return math.sqrt(matrices.total(self.tensor, squared=True))

    def batch_sum(self, r: CuMat | None = None) -> CuMat:
        """The sum of the columns, (rows, 1). It is **added** to a given `r`."""
        out = self._result("batch_sum", r, (self.rows, 1))
        sum_into(out.tensor, self.tensor, None, 1, accumulate=r is not None)
        return out

    def dot_product(self, b: CuMat, r: CuMat | None = None) -> CuMat:
        """Each column's dot product with that column of `b` (rows, cols). It is **added** to a given `r` (1, cols)."""
        other, out = self._operand("dot_product", "b", b), self._result("dot_product", r, (1, self.cols))
        sum_into(out.tensor, self.tensor, other, 0, accumulate=r is not None)
        return out

    def maxRowIndex(self, idx: Any = None) -> torch.Tensor:
        """The row of each column's first maximum, (cols) in int64.

        Args:
            idx: A list, an array or a tensor, whose first `cols` entries receive them too.
        """
        rows = matrices.argmax(self.tensor)
        if idx is not None:
            idx[: self.cols] = rows if isinstance(idx, torch.Tensor) else rows.tolist()
        return rows

    def mat_vec_mul(self, b: CuMat, r: CuMat | int | None = None, axis: int | None = None) -> CuMat:
        """Scale the rows or the columns, as `mat_vec_mul(b, axis)` or `mat_vec_mul(b, r, axis)`.

        Args:
            b: The factors, as one row or one column: `rows` of them for axis 0, and `cols` for axis 1.
            r: Receives the result, (rows, cols). By default it is a new matrix.
            axis: 0 for this[i, j] * b[i], and 1 for this[i, j] * b[j].
        """
        given: Any = r
        if axis is None:
            given, axis = None, given
        if axis not in (0, 1):
            raise ValueError(f"mat_vec_mul: the axis must be 0 or 1, not {axis}")
        shape = (1, self.cols) if axis else (self.rows, 1)
        # The header reads b as a flat array, so it may lie either way.
        flipped = isinstance(b, CuMat) and b.tensor.shape == shape[::-1]
        vector = self._operand("mat_vec_mul", "b", b, shape[::-1] if flipped else shape)
        out = self._result("mat_vec_mul", given)
        factors = (vector.t() if flipped else vector).expand_as(self.tensor)
        matrices.scale(out.tensor, self.tensor, factors)
        return out

    def vec_to_mat(self, r: CuMat | int) -> CuMat:
        """This column (rows, 1), repeated: `r` is the number n of columns, or the matrix (rows, n) to fill."""
        column = self._operand("vec_to_mat", "the column", self, (self.rows, 1))
        given, cols = (r, r.cols) if isinstance(r, CuMat) else (None, r)
        out = self._result("vec_to_mat", given, (self.rows, cols))
        matrices.copy(out.tensor, column.expand_as(out.tensor))
        return out
