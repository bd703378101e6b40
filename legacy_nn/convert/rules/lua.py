"""Lowers layers that run in Lua, by recording them."""

from __future__ import annotations

from functools import partial

import torch

from ...nn.core.module import Module
from ..errors import Unconvertible
from ..plan.lowering import Conversion, InLua, Site, lowers
from ..plan.recipe import Recipe
from ..recording.layers import Recording
from ..recording.survey import Survey
from ..recording.wrapping import wrapped


@lowers(InLua)
def _in_lua(module: Module, site: Site) -> Recipe:
    conversion = site.conversion
    if conversion.example is None and not conversion.may_keep_lua:
        raise Unconvertible("it runs in Lua, and is converted by recording it on an input: give one as `example`")
    refusals = len(conversion.refusals)
    try:
        # Trying a layer draws random numbers, which must neither change the result nor be missed by the caller.
        with torch.random.fork_rng(), torch.inference_mode(False), torch.no_grad():
            torch.manual_seed(0)
            inputs = _survey(conversion).inputs.get(id(module)) if conversion.example is not None else None
            if not inputs:
                raise Unconvertible("it runs in Lua, and the example never reaches it")
            return Recording(site, inputs.values()).recipe()
    except Unconvertible:
        if not conversion.may_keep_lua:
            raise
        del conversion.refusals[refusals:]
        return wrapped(module)


def _survey(conversion: Conversion) -> Survey:
    if Survey not in conversion.memo:
        survey = conversion.memo[Survey] = Survey(conversion.model, conversion.example)
        conversion.checks.append(partial(survey.check, conversion=conversion))
    return conversion.memo[Survey]  # type: ignore[no-any-return]
