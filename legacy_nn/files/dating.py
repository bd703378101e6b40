"""Tells from a file's layers when it was saved.

Dates are ISO strings, and are those on which a change reached nn's master branch.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from torch import Tensor

from .. import nn
from ..t7.values import LuaObject

_FIRST, _LAST = "2011", "2017-10-02"


class Period(NamedTuple):
    """A release from `since` on, and before `before`."""

    since: str = _FIRST
    before: str | None = None

    def precedes(self, date: str) -> bool | None:
        """Whether the release is older than `date`, or None if the period spans it."""
        if self.since >= date:
            return False
        return True if self.before is not None and self.before <= date else None


# The day from which a class's constructor set a field. No tool strips these, so their absence counts too.
_SETTINGS: dict[type, dict[str, str]] = {
    nn.ClassNLLCriterion: {"total_weight_tensor": "2015-08-21", "ignoreIndex": "2017-05-12"},
    nn.Dropout: {"inplace": "2015-09-13", "stochastic_inference": "2016-09-02"},
    nn.HardTanh: {"min_val": "2015-10-07", "inplace": "2016-06-18"},
    nn.MultiLabelMarginCriterion: {"isTarget": "2016-04-27"},
    nn.ReLU: {"inplace": "2015-04-07"},
    nn.SoftPlus: {"beta": "2014-06-25"},
    nn.SpatialAveragePooling: {"divide": "2015-03-04", "ceil_mode": "2015-12-14"},
    nn.SpatialBatchNormalization: {"running_var": "2016-01-06"},
    nn.SpatialConvolution: {"padW": "2015-06-18"},
    nn.SpatialConvolutionMM: {"dW": "2014-07-14", "padW": "2015-06-18"},
    nn.SpatialMaxPooling: {"ceil_mode": "2015-07-21"},
    nn.Sum: {"squeeze": "2017-05-11"},
    nn.Threshold: {"inplace": "2015-04-07"},
}
# Fields that a layer may or may not have from that day on.
_EXTRAS: dict[type, dict[str, str]] = {
    nn.Concat: {"outputSize": "2016-08-16"},
    nn.Linear: {"addBuffer": "2015-01-07"},
    nn.Reshape: {"batchMode": "2014-07-25"},
    nn.SpatialConvolution: {"padding": "2015-02-10"},
}
_BORN: dict[type, str] = {
    nn.BatchNormalization: "2015-03-20",
    nn.CAdd: "2016-10-08",
    nn.Normalize: "2015-09-13",
    nn.PReLU: "2015-02-15",
    nn.PixelShuffle: "2016-10-16",
    nn.SpatialAdaptiveAveragePooling: "2017-01-14",
    nn.SpatialBatchNormalization: "2015-03-20",
    nn.SpatialCrossMapLRN: "2015-12-25",
    nn.SpatialDropout: "2015-03-26",
    nn.View: "2014-06-26",
}
TYPE_FIELD_ADDED = "2016-03-04"
_MODES_ADDED = "2014-07-06"
_INTEGER_INDICES_ADDED = "2016-10-19"


def named_period(release: str) -> Period:
    """The period that a user means by a year, a month, a day or "last"."""
    date = _LAST if release == "last" else str(release)
    if not re.fullmatch(r"20[1-9]\d(-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01]))?)?", date):
        raise ValueError(f'a release is a date of nn, such as "2015", "2015-06" or "2015-06-20", or "last": {date!r}')
    # "~" sorts after every day of that year or month.
    return Period(date, f"{date}~")


def period_shown(objects: Iterable[LuaObject]) -> Period:
    """When these objects, whose fields are not yet upgraded, were saved.

    A sign of youth is firm. A sign of age is not, as a later release may have loaded the layer and saved it again.
    """
    signs = [sign for value in objects for sign in _signs(value)]
    since = max((date for date, reached in signs if reached), default=_FIRST)
    if since >= TYPE_FIELD_ADDED:
        # Old layers that were saved again lack the later fields, but gain `_type` at their first cast.
        return Period(since)
    return Period(since, min((date for date, reached in signs if not reached and date > since), default=None))


def _signs(value: LuaObject) -> Iterable[tuple[str, bool]]:
    """Dates, each with whether the release had reached it."""
    cls, fields = type(value), vars(value)
    if isinstance(value, nn.Module):
        yield TYPE_FIELD_ADDED, "_type" in fields
        if "train" in fields:
            yield _MODES_ADDED, True
    yield from ((date, name in fields) for name, date in _SETTINGS.get(cls, {}).items())
    yield from ((date, True) for name, date in _EXTRAS.get(cls, {}).items() if name in fields)
    if cls in _BORN:
        yield _BORN[cls], True
    if cls is nn.SpatialMaxPooling and value._py_origin and _is_integer(value._py_origin.hidden.get("indices")):
        yield _INTEGER_INDICES_ADDED, True


def _is_integer(value: Any) -> bool:
    return isinstance(value, Tensor) and not value.is_floating_point()
