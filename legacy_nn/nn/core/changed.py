"""Bases for the classes whose maths changed during nn's history. files/releases.py decides which a file means."""

from __future__ import annotations

import warnings

from ...t7.assumptions import AssumptionWarning
from .activity import Activity
from .base import Layer
from .module import Module


class Changed(Layer):
    """A layer that computes as an older release did if `oldMaths` is true. None says that its file left this open."""

    oldMaths: bool | None = False

    def _adopt_release(self, old: bool | None) -> None:
        self.oldMaths = old


class ChangedForSomeInputs(Changed, Module):
    """A layer whose releases agree on most inputs. What loading assumed is told at the first on which they differ."""

    _py_assumption: str | None = None

    def _releases_differ(self, input: Activity) -> bool:
        raise NotImplementedError

    def _compute(self, input: Activity) -> Activity:
        if self._py_assumption and self._releases_differ(input):
            assumption, self._py_assumption = self._py_assumption, None
            warnings.warn(assumption, AssumptionWarning, stacklevel=4)
        return self.formula()(input)
