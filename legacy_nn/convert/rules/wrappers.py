"""Lowerings of the layers that wrap one other layer or a criterion, or that train by a reward."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...functional.linear import weight_norm
from ...functional.nesting import map_tensors
from ...nn.core.container import Decorator
from ...nn.core.criterion import Criterion
from ...nn.core.module import Module
from ...nn.core.shortcuts import definer
from ...nn.layers import bottle, branching, debugging
from ...nn.layers.casting import DontCast, empty_of_type
from ...nn.layers.gradients import CriterionTable
from ...nn.layers.weight_norm import WeightNorm
from ...packages.cunn import DataParallelTable
from ...packages.dpnn.reinforce import ReinforceBernoulli, ReinforceCategorical, ReinforceGamma, ReinforceNormal
from ...packages.nngraph import ModuleFromCriterion
from ...t7.sharing import storage_key
from ..errors import Unconvertible
from ..plan.lowering import Site, applied, from_formula, lowers, require_faithful
from ..plan.recipe import Recipe
from ..plan.ties import derive, slots_of
from ..runtime.modules import Bottle, MapTable
from .containers import chain, table_of


@lowers(Decorator, debugging.NaN, debugging.Profile)
def _inner(module: Decorator, site: Site) -> Recipe:
    return site.lower(module._inner(), site.flow)


@lowers(DataParallelTable)
def _data_parallel(module: DataParallelTable, site: Site) -> Recipe:
    if module._splits_batch():
        warnings.warn(
            f"in training, Torch7 normalised the batch in {len(module.gpuAssignments)} shares, one on each GPU. "
            "The converted model normalises it whole, unless DistributedDataParallel shares it out again",
            stacklevel=1,
        )
    return _inner(module, site)


@lowers(ReinforceBernoulli, ReinforceCategorical, ReinforceGamma, ReinforceNormal)
def _reinforce(module: Module, site: Site) -> Recipe:
    warnings.warn(
        "a converted Reinforce layer samples, but takes no reward. To train it, add the REINFORCE term to the loss",
        stacklevel=1,
    )
    return from_formula(module, site)


@lowers(bottle.Bottle)
def _bottle(module: bottle.Bottle, site: Site) -> Recipe:
    inner = site.lower(module._inner(), site.flow._replace(writable=False, ranks=None))
    effects = inner.effects._replace(writable=False, ranks=None)
    return Recipe(Bottle, inner, dims=module.nInputDim).having(**effects._asdict())


@lowers(branching.MapTable)
def _map_table(module: branching.MapTable, site: Site) -> Recipe:
    if not module.modules:
        raise Unconvertible("there is no module to map")
    flow = site.flow._replace(writable=False, ranks=None)
    return table_of(MapTable, [site.lower(clone, flow) for clone in module.modules], same_input=False)


def cast_all(x: Any, dtype: torch.dtype) -> Any:
    return map_tensors(lambda tensor: tensor.to(dtype, copy=True), x)


@lowers(DontCast)
def _dont_cast(module: DontCast, site: Site) -> Recipe:
    steps = [site.lower(module._inner(), site.flow._replace(writable=False))]
    if module.castin:
        steps.insert(0, applied(cast_all, dtype=empty_of_type(module.moduleType).dtype))
    if module.castout:
        steps.append(applied(cast_all, dtype=module._outside(module.output).dtype))
    return chain(steps)


def normalised_weight(
    _: None, v: Tensor, g: Tensor, size: tuple[int, ...], dim: int, shape: tuple[int, ...], order: tuple[int, ...]
) -> Tensor:
    """Torch7's weight of `size`, rearranged as the layer takes it."""
    return weight_norm(v, g, size, dim).reshape(shape).permute(order)


@lowers(WeightNorm)
def _weight_norm(module: WeightNorm, site: Site) -> Recipe:
    inner, weight = site.lower(module._inner(), site.flow), module.weight
    place = storage_key(weight), weight.storage_offset(), weight.numel()
    uses = [
        (recipe, name, held.tensor)
        for recipe in inner.walk()
        for name, held in slots_of(recipe).items()
        if (storage_key(held.tensor), held.tensor.storage_offset(), held.tensor.numel()) == place
    ]
    if len(uses) != 1 or not weight.is_contiguous():
        raise Unconvertible("the converted layer inside it does not keep its weight as one tensor")
    recipe, name, used = uses[0]
    dims = sorted(range(used.dim()), key=lambda dim: -used.stride()[dim])
    layout = {"shape": tuple(used.permute(dims).shape), "order": tuple(map(dims.index, range(used.dim())))}
    keywords = {"v": module.v, **module._weight_formula().keywords, **layout}
    derive(recipe, {name: applied(normalised_weight, [module.v, module.g], **keywords)})
    return inner


def loss_of_pair(pair: Any, loss: Callable[..., Tensor], size: tuple[int, ...], **arguments: Any) -> Tensor:
    """The loss of `[prediction, target]`. The target gets no gradient."""
    prediction, target = pair
    return loss(prediction, target.detach() if isinstance(target, Tensor) else target, **arguments).reshape(size)


@lowers(CriterionTable, ModuleFromCriterion)
def _criterion(module: CriterionTable | ModuleFromCriterion, site: Site) -> Recipe:
    cls = type(module.criterion)
    if not issubclass(cls, Criterion) or cls.formula is Criterion.formula:
        raise Unconvertible("its criterion has no PyTorch form")
    require_faithful(module.criterion, Criterion, definer(cls, "formula"))
    formula, size = module.criterion.formula(), () if isinstance(module, CriterionTable) else (1,)
    return applied(loss_of_pair, loss=formula.func, size=size, **formula.keywords).having(aliases=False)
