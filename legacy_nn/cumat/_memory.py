"""A matrix's memory: making it, checking operands against it, and moving values in and out."""

from __future__ import annotations

import operator
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..kernels import matrices
from ..kernels.checks import check_alike, check_rank, check_shape, check_writable

Self = TypeVar("Self", bound="Memory")


def _check_range(operation: str, offset: int, length: int, size: int) -> None:
    if not 0 <= operator.index(offset) <= offset + operator.index(length) <= size:
        raise IndexError(f"{operation}: {length} from position {offset} is out of range for size {size}")


class Memory:
    tensor: Tensor
    # The header's staging copies on the host: a matrix, and the flat column-major list that it serialises.
    mHost: Tensor | None = None
    mHostArray: list[float] | None = None

    def __init__(
        self,
        rows: int | Memory = 0,
        cols: int = 0,
        *,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        """A matrix of zeros, or a copy of another.

        Args:
            rows: The number of rows, or the matrix to copy.
            cols: The number of columns.
            device: By default the copied matrix's, or else the GPU if there is one.
            dtype: By default the copied matrix's, or else float32.
        """
        if isinstance(rows, Memory):
            self.tensor = rows._copied().to(device=device, dtype=dtype)
        else:
            device = ("cuda" if torch.cuda.is_available() else "cpu") if device is None else device
            self.tensor = matrices.empty(
                torch.empty(0, device=device, dtype=dtype or torch.float32), rows, cols
            ).zero_()
        check_alike("CuMat", matrix=self.tensor)

    @classmethod
    def from_tensor(cls: type[Self], tensor: Tensor) -> Self:
        """The matrix that shares the memory of `tensor` (rows, cols). Any strides will do; column-major is fastest."""
        check_alike("CuMat", tensor=tensor)
        check_rank("CuMat", "tensor", tensor, 2)
        return cls._wrapping(tensor)

    @classmethod
    def _wrapping(cls: type[Self], tensor: Tensor) -> Self:
        matrix = object.__new__(cls)
        matrix.tensor = tensor
        return matrix

    def _copied(self) -> Tensor:
        return matrices.copy(matrices.empty(self.tensor, *self.tensor.shape), self.tensor)

    def _operand(self, operation: str, name: str, other: Memory, shape: tuple[int, ...] | None = None) -> Tensor:
        """The tensor of a matrix that has this one's type and device, and `shape` or else this one's shape."""
        if not isinstance(other, Memory):
            raise TypeError(f"{operation}: {name} must be a CuMat, not {type(other).__name__}")
        check_alike(operation, this=self.tensor, **{name: other.tensor})
        check_shape(operation, name, other.tensor, self.tensor.shape if shape is None else shape)
        return other.tensor

    def _result(
        self: Self, operation: str, r: Self | None, shape: tuple[int, ...] | None = None, name: str = "r"
    ) -> Self:
        """`r`, checked, or if it is None a new matrix whose values are yet to be written."""
        if r is None:
            return self._wrapping(matrices.empty(self.tensor, *(self.tensor.shape if shape is None else shape)))
        check_writable(operation, name, self._operand(operation, name, r, shape))
        return r

    def _values(self, operation: str, values: Any, rows: int, cols: int) -> Tensor:
        """What stands for one of the header's `float *`: a matrix of this shape, or flat values in column order."""
        values = values.tensor if isinstance(values, Memory) else values
        values = torch.as_tensor(values, dtype=self.tensor.dtype, device=self.tensor.device)
        if values.shape == (rows * cols,) or (1 in (rows, cols) and values.shape == (cols, rows)):
            return values.reshape(cols, rows).t()
        check_shape(operation, "the values", values, (rows, cols))
        return values

    def _set(self, operation: str, part: Tensor, values: Any) -> None:
        check_writable(operation, "this", self.tensor)
        matrices.copy(part, self._values(operation, values, *part.shape))

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self.tensor.shape[0]

    @property
    def cols(self) -> int:
        """The number of columns."""
        return self.tensor.shape[1]

    @property
    def mDevice(self) -> Tensor:
        """`tensor`, under the header's name, for the methods that take a pointer."""
        return self.tensor

    def getRows(self) -> int:
        """`rows`."""
        return self.rows

    def getCols(self) -> int:
        """`cols`."""
        return self.cols

    def new_matrix(self, rows: int, cols: int) -> None:
        """Change to new zeros (`rows`, `cols`), unless the shape is the same."""
        if (rows, cols) != self.tensor.shape:
            self.tensor, self.mHost = matrices.empty(self.tensor, rows, cols).zero_(), None

    def del_matrix(self) -> None:
        """Change to a matrix (0, 0), and drop the host copy."""
        self.tensor, self.mHost = matrices.empty(self.tensor, 0, 0), None

    def memMallocDevice(self) -> None:
        """Change to new zeros of the same shape."""
        self.tensor = matrices.empty(self.tensor, self.rows, self.cols).zero_()

    def memMallocHost(self) -> None:
        """Make the host copy, `mHost` (rows, cols), new zeros."""
        self.mHost = torch.zeros(self.cols, self.rows, dtype=self.tensor.dtype, device="cpu").t()

    def memDeviceToHost(self) -> None:
        """Copy the matrix to `mHost` (rows, cols)."""
        self.mHost = matrices.column_major(self.tensor.detach()).to("cpu", copy=True)

    def memHostToDevice(self) -> None:
        """Copy `mHost` (rows, cols) to the matrix."""
        if self.mHost is None:
            raise ValueError("memHostToDevice: there is no host copy: call memSetHost(i, j, value) first")
        self._set("memHostToDevice", self.tensor, self.mHost)

    def memSetHost(self, i: Any, j: int | None = None, val: float | None = None) -> None:
        """`(i, j, val)` sets an element of the host copy, for `memHostToDevice`. `(values)` sets the matrix itself.

        Args:
            i: The element's row, or the values as `memSetDevice` takes them.
            j: The element's column.
            val: Its value.
        """
        if j is None or val is None:
            return self._set("memSetHost", self.tensor, i)
        self._check_element("memSetHost", i, j)
        if self.mHost is None:
            self.memDeviceToHost()
        assert self.mHost is not None
        self.mHost[i, j] = val

    def memSetDevice(self, v: Any) -> None:
        """Take the values `v`: a CuMat or a tensor (rows, cols), or flat values in column order."""
        self._set("memSetDevice", self.tensor, v)

    def memSetDeviceRow(self, v: Any, row_index: int) -> None:
        """Set the row `row_index` to `v`: `cols` values, flat or as one row or column."""
        _check_range("memSetDeviceRow", row_index, 1, self.rows)
        self._set("memSetDeviceRow", self.tensor.narrow(0, row_index, 1), v)

    def memSetDeviceCol(self, v: Any, col_index: int) -> None:
        """Set the column `col_index` to `v`: `rows` values, flat or as one row or column."""
        _check_range("memSetDeviceCol", col_index, 1, self.cols)
        self._set("memSetDeviceCol", self.tensor.narrow(1, col_index, 1), v)

    def toHostArray(self) -> None:
        """Copy the matrix to `mHost`, and to the list `mHostArray` in column order."""
        self.memDeviceToHost()
        self.mHostArray = self.tensor.t().flatten().tolist()

    def fromHostArray(self) -> None:
        """Copy the rows * cols values of `mHostArray` to the matrix and to `mHost`."""
        if self.mHostArray is None:
            raise ValueError("fromHostArray: mHostArray has not been set")
        self._set("fromHostArray", self.tensor, self.mHostArray)
        self.memDeviceToHost()

    def copy(self, a: Memory) -> None:
        """Take the values of `a` (rows, cols)."""
        self._set("copy", self.tensor, self._operand("copy", "a", a))

    def assign(self: Self, a: Memory) -> Self:
        """The header's `operator=`: take the shape and the values of `a`."""
        values = self._operand("assign", "a", a, (a.rows, a.cols))
        self.new_matrix(*values.shape)
        self._set("assign", self.tensor, values)
        return self

    def fill(self, a: float) -> None:
        """Set every element to the number `a`."""
        self.tensor.fill_(a)

    def ones(self) -> None:
        """Set every element to 1."""
        self.fill(1)

    def sliceRows(self: Self, offset: int, len: int) -> Self:
        """A copy of `len` rows from `offset` on, (len, cols)."""
        _check_range("sliceRows", offset, len, self.rows)
        return self._wrapping(self._wrapping(self.tensor.narrow(0, offset, len))._copied())

    def joinRows(self, a: Memory, offset: int, len: int) -> None:
        """Write `a` (len, cols) over `len` rows from `offset` on."""
        _check_range("joinRows", offset, len, self.rows)
        self._set("joinRows", self.tensor.narrow(0, offset, len), self._operand("joinRows", "a", a, (len, self.cols)))

    def _check_element(self, operation: str, i: int, j: int) -> None:
        _check_range(operation, i, 1, self.rows)
        _check_range(operation, j, 1, self.cols)

    def __call__(self, i: int, j: int) -> float:
        """One element. As in the header, this also refreshes the host copy, if there is one."""
        self._check_element("CuMat", i, j)
        if self.mHost is not None:
            self.memDeviceToHost()
        return self.tensor[i, j].item()

    def __copy__(self: Self) -> Self:
        return self._wrapping(self._copied())

    def __repr__(self) -> str:
        values = self.tensor.detach().cpu()
        return f"matrix rows:{self.rows} cols:{self.cols}\n{values.float().numpy()}"
