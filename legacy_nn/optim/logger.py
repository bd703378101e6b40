"""A table of figures that grows during training."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..t7.values import table_items
from .step import number

_Row = Sequence[Any] | Mapping[Any, Any]


class Logger:
    """Writes rows of figures under their names, separated by tabs. Each row is in the file once `add` returns.

    Args:
        filename: The file, whose folder is made if need be. By default, rows are printed.
        timestamp: Add the date and time to its name.

    Attributes:
        symbols: Each column's values so far, under its name, or under its place from 1 after `setNames`.
    """

    def __init__(self, filename: str | os.PathLike[str] | None = None, timestamp: bool = False) -> None:
        self.name = "stdout" if filename is None else os.fspath(filename)
        self.names: dict[Any, Any] = {}
        self.symbols: dict[Any, list[Any]] = {}
        self.styles: dict[Any, Any] = {}
        self.showPlot, self.logscale = True, False
        self._path = None if filename is None else Path(self.name + time.strftime("-%Y_%m_%d_%X" if timestamp else ""))
        if self._path is not None:
            self._path = self._path.absolute()
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_bytes(b"")

    def setNames(self, names: _Row) -> Logger:
        """Write the header, a list of `names`. Rows may then be lists in that order."""
        self.names = dict(table_items(names))
        self.symbols = {key: [] for key in self.names}
        self._write(map(str, self.names.values()))
        return self

    def add(self, symbols: _Row) -> None:
        """Write a row, `symbols`: numbers and strings in a list, or by name. A column that it lacks is left blank."""
        given = {key: value if isinstance(value, str) else number(value) for key, value in table_items(symbols)}
        if not self.names:
            self.setNames({key: key for key in given})
        columns = {name: key for key, name in self.names.items()} | {key: key for key in self.names}
        if unknown := [key for key in given if key not in columns]:
            raise ValueError(f"the log has no column {unknown[0]!r}, only {', '.join(map(str, self.names.values()))}")
        row = {columns[key]: value for key, value in given.items()}
        cells = (row.get(key, "") for key in self.names)
        self._write(cell if isinstance(cell, str) else f"{cell:11.4e}" for cell in cells)
        for key, value in row.items():
            self.symbols[key].append(value)

    def _write(self, cells: Iterable[str]) -> None:
        line = "".join(f"{cell}\t" for cell in cells)
        if self._path is None:
            print(line, flush=True)
        else:
            with self._path.open("a", encoding="utf-8", errors="surrogateescape") as file:
                print(line, file=file)

    def style(self, symbols: _Row) -> Logger:
        """Keep each column's gnuplot style, from `symbols`, in `styles`."""
        self.styles.update(table_items(symbols))
        return self

    def setlogscale(self, state: bool) -> None:
        """Set `logscale` to `state`."""
        self.logscale = state

    def display(self, state: bool) -> None:
        """Set `showPlot` to `state`."""
        self.showPlot = state

    def plot(self, *names: str) -> None:
        """Warn that `names` are not drawn, as Torch7 does without gnuplot, so that a training loop goes on."""
        warnings.warn(f"optim.Logger draws no plots: the figures are in {self._path or self.name}", stacklevel=2)
