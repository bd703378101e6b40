"""CSV files of results."""

from __future__ import annotations

import codecs
import csv
from typing import IO

from ..files.scores import Scores

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class Table:
    """UTF-8 rows under a header, in which text stays text."""

    def __init__(self, file: IO[bytes], *header: str) -> None:
        self._writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
        self.write(*header)

    def write(self, *cells: str | float) -> None:
        self._writer.writerow(map(_cell, cells))


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
    return f"{value:.9g}"


def top_classes(scores: Scores, row: int, count: int) -> list[tuple[str, float]]:
    """The best classes of one sample, with their scores. Without names, they count from 1."""
    values, indices = scores.values[row].topk(min(count, scores.values.shape[1]))
    names = [str(index + 1) if scores.names is None else scores.names[index] for index in indices.tolist()]
    return list(zip(names, values.tolist(), strict=True))


class ClassTable(Table):
    """A row for each sample, with its best classes or else what went wrong."""

    def __init__(self, file: IO[bytes], subject: str, example: Scores, top: int) -> None:
        self._top = min(top, example.values.shape[1])
        unit = "probability" if example.probabilities else "score"
        columns = [f"{word}_{rank + 1}" for rank in range(self._top) for word in ("class", unit)]
        super().__init__(file, subject, *columns, "error")

    def add(self, name: str, scores: Scores, row: int = 0) -> None:
        self.write(name, *(cell for pair in top_classes(scores, row, self._top) for cell in pair), "")

    def add_failure(self, name: str, error: str) -> None:
        self.write(name, *[""] * (2 * self._top), error)
