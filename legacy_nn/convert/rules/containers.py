"""Lowerings of containers. They also follow which memory is shared, since in-place layers depend on it."""

from __future__ import annotations

from collections import OrderedDict, deque

import torch

from ...nn.core.arguments import from_one
from ...nn.core.container import ConcatTable, Container, Sequential
from ...nn.core.module import Module
from ...nn.layers import branching
from ...nn.layers.table_arithmetic import CAddTable
from ...nn.spatial.lp_pooling import SpatialLPPooling
from ..plan.lowering import Site, applied, lowers
from ..plan.names import MODULE_ATTRIBUTES, Namespace, identifier, snake_case
from ..plan.protection import append_after_writes
from ..plan.recipe import Flow, Recipe
from ..runtime.modules import Branches, Concat, DepthConcat, ParallelSlices, ParallelTable, Residual


def layer_names(recipes: list[Recipe]) -> list[str]:
    """An attribute name for each recipe: its name in the file, or its kind and a number."""
    names = Namespace(MODULE_ATTRIBUTES)
    given = [None if recipe.name is None else names.claim(identifier(recipe.name)) for recipe in recipes]
    return [name or names.numbered(kind_of(recipe)) for name, recipe in zip(given, recipes, strict=True)]


def kind_of(recipe: Recipe) -> str:
    """A word for what `recipe` makes, such as conv."""
    function = recipe.args[0] if recipe.args and callable(recipe.args[0]) else recipe.cls
    kind = (
        snake_case(identifier(recipe.origin or function.__name__))
        .removesuffix("1d")
        .removesuffix("2d")
        .removesuffix("3d")
    )
    return {"sequential": "block"}.get(kind, kind.rstrip("_0123456789"))


def chain(recipes: list[Recipe]) -> Recipe:
    """`recipes`, one after the other."""
    if any(recipe.name for recipe in recipes):
        whole = Recipe(torch.nn.Sequential, OrderedDict(zip(layer_names(recipes), recipes, strict=True)))
    else:
        whole = Recipe(torch.nn.Sequential, *recipes)
    for effects in (recipe.effects for recipe in recipes):
        before = whole.effects
        whole.effects = effects._replace(
            aliases=before.aliases and effects.aliases,
            repeats=(before.repeats and effects.aliases) or effects.repeats,
        )
    return whole


@lowers(SpatialLPPooling)
def _lp_pooling(module: SpatialLPPooling, site: Site) -> Recipe:
    if not module.parameters()[0]:
        return _sequential(module, site)
    # The weights of old releases only sum, and are never trained.
    formulas = [child.formula() for child in module.modules]
    return chain([applied(formula.func, **formula.keywords) for formula in formulas])


@lowers(Sequential)
def _sequential(module: Sequential, site: Site) -> Recipe:
    recipes: list[Recipe] = []
    flow, pending = site.flow, deque(module.modules)
    while pending:
        child = pending.popleft()
        recipe = site.lower(child, flow)
        if recipe.cls is Branches and pending and _only_adds(pending[0], recipe, flow):
            recipe = site.inside(pending.popleft(), flow).mark(_residual(recipe))
        append_after_writes(recipes, recipe)
        flow = flow.after(recipe.effects)
    return chain(recipes)


def _only_adds(module: Module, table: Recipe, flow: Flow) -> bool:
    """Whether `module` is a CAddTable of the branches in `table` whose being in place would change nothing."""
    module = module._in_lua_terms()
    if type(module) is not CAddTable or not table.args or any(map(callable, vars(module).values())):
        return False
    return not (module.inplace and (table.effects.repeats or (flow.shared and table.args[0].effects.aliases)))


def _residual(table: Recipe) -> Recipe:
    ranks = table.args[0].effects.ranks
    return Recipe(Residual, *table.args).having(aliases=False, writable=True, ranks=ranks)


def _branches(module: Container, site: Site) -> list[Recipe]:
    """The recipes of children that all get the container's input."""
    recipes: list[Recipe] = []
    flow, is_aliased = site.flow, False
    for position, child in enumerate(module.modules, 1):
        recipe = site.lower(child, flow._replace(shared=flow.shared or is_aliased or position < len(module.modules)))
        is_aliased |= recipe.effects.aliases
        flow = flow._replace(writable=flow.writable and recipe.cls is torch.nn.Identity)
        recipes.append(recipe)
    return recipes


def table_of(cls: type[torch.nn.Module], recipes: list[Recipe], same_input: bool) -> Recipe:
    effects = [recipe.effects for recipe in recipes]
    aliases = sum(each.aliases for each in effects)
    return Recipe(cls, *recipes).having(
        aliases=aliases > 0,
        repeats=(same_input and aliases > 1) or any(each.repeats for each in effects),
        writable=all(each.writable for each in effects),
        ranks=(),
    )


def _joined(cls: type[torch.nn.Module], recipes: list[Recipe], **dims: int) -> Recipe:
    ranks = recipes[0].effects.ranks if recipes else None
    return Recipe(cls, *recipes, **dims).having(aliases=False, writable=True, ranks=ranks)


@lowers(ConcatTable)
def _concat_table(module: ConcatTable, site: Site) -> Recipe:
    return table_of(Branches, _branches(module, site), same_input=True)


@lowers(branching.Concat, branching.DepthConcat)
def _concat(module: branching.Concat, site: Site) -> Recipe:
    cls = DepthConcat if isinstance(module, branching.DepthConcat) else Concat
    return _joined(cls, _branches(module, site), dim=from_one(module.dimension))


@lowers(branching.ParallelTable)
def _parallel_table(module: branching.ParallelTable, site: Site) -> Recipe:
    flow = site.flow._replace(ranks=None, writable=False)
    return table_of(ParallelTable, [site.lower(child, flow) for child in module.modules], same_input=False)


@lowers(branching.Parallel)
def _parallel(module: branching.Parallel, site: Site) -> Recipe:
    recipes = [site.lower(child, Flow(site.flow.shared)) for child in module.modules]
    dims = {"input_dim": from_one(module.inputDimension), "output_dim": from_one(module.outputDimension)}
    return _joined(ParallelSlices, recipes, **dims)
