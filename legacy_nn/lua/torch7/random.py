"""Random numbers. After `manualSeed` they are Torch7's own on the CPU, and otherwise PyTorch's."""

from __future__ import annotations

import secrets
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...generator import Generator
from ..crossing import current
from .results import copy, paired, shape_for, sized, store
from .signatures import FLOATING, define
from .types import State

_SCALAR = torch.empty((), dtype=torch.float64, device="cpu")
# What `x:random()` takes its words modulo.
_RANDOM_LIMITS = {torch.float16: 2**11 + 1, torch.float32: 2**24 + 1, torch.float64: 2**32, torch.int64: 2**32}


def _stream(generator: Generator | None, x: Tensor | None = None) -> Generator | None:
    """The Torch7 stream to draw from, or None for PyTorch's, which a recording of torch calls can see."""
    generator = generator or current().torch.generator
    probe = _SCALAR if x is None else x
    return generator if generator.seeded and probe.is_cpu and not torch.overrides.has_torch_function((probe,)) else None


def _fill(x: Tensor, values: Any) -> Tensor:
    return copy(x, torch.from_numpy(values.astype(np.int64) if values.dtype == np.uint32 else values))


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _normal(stream: Generator, count: int, mean: float, deviation: float) -> Any:
    _require(deviation > 0, "standard deviation must be strictly positive")
    return stream.normal(count) * deviation + mean


def _bernoulli(stream: Generator, count: int, p: Any) -> Any:
    _require(np.all((p >= 0) & (p <= 1)), "a probability must be >= 0 and <= 1")
    return stream.uniform(count) <= p


def _geometric(stream: Generator, count: int, p: float) -> Any:
    _require(0 < p < 1, "a probability must be > 0 and < 1")
    return np.trunc(np.log(1 - stream.uniform(count)) / np.log(p)) + 1


def _integers(stream: Generator, count: int, low: int, high: int) -> Any:
    _require(high >= low, "upper bound must be larger than lower bound")
    return stream.words(count).astype(np.int64) % (high + 1 - low) + low


def _uniform(stream: Generator, count: int, low: float, high: float) -> Any:
    return stream.uniform(count) * (high - low) + low


def _distribution(
    name: str, words: str, exact: Callable[..., Any], native: Callable[..., Tensor], only: Any = FLOATING
) -> Callable[..., Tensor]:
    """Define `torch.name(...)`, which gives a number, and `x:name(...)`, which fills `x`."""

    @define(name, f"generator? {words}", form="function")
    def draw(generator: Generator | None, *parameters: float) -> float:
        if stream := _stream(generator):
            return float(exact(stream, 1, *parameters)[0])
        return native(torch.empty_like(_SCALAR), *parameters).item()

    @define(name, f"tensor generator? {words}", only)
    def fill(x: Tensor, generator: Generator | None, *parameters: float) -> Tensor:
        stream = _stream(generator, x)
        return _fill(x, exact(stream, x.numel(), *parameters)) if stream else native(x, *parameters)

    return fill


_fill_uniform = _distribution(
    "uniform", "number=0 number=1", _uniform, lambda x, a, b: x.uniform_(min(a, b), max(a, b))
)
_fill_normal = _distribution("normal", "number=0 number=1", _normal, lambda x, mean, std: x.normal_(mean, std))
_distribution("bernoulli", "number=0.5", _bernoulli, lambda x, p: x.bernoulli_(p), None)
_distribution("geometric", "number", _geometric, lambda x, p: x.geometric_(1 - p), None)
_distribution(
    "exponential",
    "number",
    lambda stream, count, rate: -1 / rate * np.log(1 - stream.uniform(count)),
    lambda x, rate: x.exponential_(rate),
)
_distribution(
    "cauchy",
    "number=0 number=1",
    lambda stream, count, median, scale: median + scale * np.tan(np.pi * (stream.uniform(count) - 0.5)),
    lambda x, median, scale: x.cauchy_(median, scale),
)
_distribution(
    "logNormal",
    "number=1 number=2",
    lambda *arguments: np.exp(_normal(*arguments)),
    lambda x, mean, std: x.log_normal_(mean, std),
)
_fill_integers = _distribution("random", "int int", _integers, lambda x, low, high: x.random_(low, high + 1), None)
_distribution(
    "random",
    "int",
    lambda stream, count, high: _integers(stream, count, 1, high),
    lambda x, high: x.random_(1, high + 1),
    None,
)


@define("random", "tensor? generator?")
def _any_integer(x: Tensor | None, generator: Generator | None) -> Tensor | float:
    if x is None:
        return _fill_integers(torch.empty_like(_SCALAR), generator, 0, 2**32 - 1).item()
    return _fill_integers(x, generator, 0, (_RANDOM_LIMITS.get(x.dtype) or torch.iinfo(x.dtype).max + 1) - 1)


@define("bernoulli", "tensor generator? any")
def _bernoulli_each(x: Tensor, generator: Generator | None, p: Tensor) -> Tensor:
    stream, p = _stream(generator, x), paired(x, p)
    return _fill(x, _bernoulli(stream, x.numel(), np.array(p.flatten().tolist()))) if stream else x.bernoulli_(p)


define("rand", "out generator? sizes", FLOATING)(
    lambda out, generator, sizes: _fill_uniform(sized(out, shape_for(sizes)), generator, 0, 1)
)
define("randn", "out generator? sizes", FLOATING)(
    lambda out, generator, sizes: _fill_normal(sized(out, shape_for(sizes)), generator, 0, 1)
)


def _permutation(stream: Generator, count: int) -> Tensor:
    order = list(range(count))
    for i, step in enumerate((stream.words(max(count - 1, 0)) % np.arange(count, 1, -1)).tolist()):
        order[i], order[i + step] = order[i + step], order[i]
    return torch.tensor(order, dtype=torch.int64, device="cpu")


@define("randperm", "out generator? int")
def _randperm(out: Tensor | None, generator: Generator | None, count: int) -> Tensor:
    _require(count > 0, "the number of elements must be strictly positive")
    stream = _stream(generator)
    return sized(out, (count,)).copy_((_permutation(stream, count) if stream else torch.randperm(count)) + 1)


def _categories(stream: Generator, weights: Tensor, count: int, replace: bool) -> Tensor:
    """Indices from 0, drawn by searching each row's cumulative sums."""
    _require(count > 0, "cannot sample n_sample <= 0 samples")
    _require(replace or count <= weights.shape[-1], "cannot sample more than there are categories without replacement")
    rows = []
    for sums in weights.reshape(-1, weights.shape[-1]).cumsum(1, dtype=torch.float64).numpy():
        _require(sums[-1] > 0, "invalid multinomial distribution (sum of probabilities <= 0)")
        sums, draws = sums / sums[-1], stream.uniform(count)
        picks = np.searchsorted(sums, draws)
        for i in range(0 if replace else count):
            sums[-1] = 1
            pick = picks[i] = np.searchsorted(sums, draws[i])
            share = sums[pick] - (sums[pick - 1] if pick else 0)
            sums[pick:] -= share
            sums /= (1 - share) or 1
        rows.append(picks)
    return torch.from_numpy(np.stack(rows)).view(*weights.shape[:-1], count).clone()


@define("multinomial", "index? generator? tensor int bool=False", FLOATING)
def _multinomial(out: Tensor | None, generator: Generator | None, weights: Tensor, count: int, replace: bool) -> Tensor:
    stream = _stream(generator, weights)
    picks = _categories(stream, weights, count, replace) if stream else torch.multinomial(weights, count, replace)
    return store(out, picks + 1)


@define("multinomialAliasSetup", "tensor table?", FLOATING, "function")
def _alias_setup(weights: Tensor, state: Any) -> Any:
    """Walker's table: each category's alias, and the chance that a draw of it stays."""
    stays = (weights * len(weights)).tolist()
    aliases = [1] * len(stays)
    small, large = ([i for i, chance in enumerate(stays) if (chance < 1) == below] for below in (True, False))
    while small and large:
        giver, taker = large[-1], small.pop()
        aliases[taker] = giver + 1
        stays[giver] -= 1 - stays[taker]
        if stays[giver] < 1:
            small.append(large.pop())
    state = current().table() if state is None else state
    state[1] = torch.tensor(aliases)
    state[2] = (weights.new_tensor(stays) / max(1, *stays)).masked_fill(state[1] <= 1, 1)
    return state


@define("multinomialAlias", "index table", form="function")
def _alias_draw(out: Tensor, state: Any) -> Tensor:
    column, chance = _fill_uniform(_SCALAR.new_empty(out.numel(), 2), None, 0, 1).T
    picks = (column * len(state[1])).long()
    return copy(out, torch.where(chance <= state[2][picks], picks + 1, state[1][picks]))


@define("manualSeed", "generator? int", form="function")
def _manual_seed(generator: Generator | None, seed: int) -> None:
    state = current().torch
    (generator or state.generator).seed(seed)
    if generator is None and state.seeds_layers and state.layer_kernels is None:
        state.layer_kernels = _redirect_layers(state)


@define("seed", "generator?", form="function")
def _seed(generator: Generator | None) -> int:
    seed = secrets.randbits(32)
    _manual_seed(generator, seed)
    return seed


@define("setRNGState", "generator? mask", form="function")
def _set_state(generator: Generator | None, state: Tensor) -> Tensor:
    _manual_seed(generator, 0)
    (generator or current().torch.generator).restore(state)
    return state


@define("getRNGState", "generator? mask?", form="function")
def _get_state(generator: Generator | None, out: Tensor | None) -> Tensor:
    state = (generator or current().torch.generator).state()
    # Whoever asks for the state will expect the same draws from it later.
    return store(out, _set_state(generator, state))


define("initialSeed", "generator?", form="function")(
    lambda generator: (generator or current().torch.generator).initial_seed
)


def _redirect_layers(state: State) -> torch.library.Library:
    """Until the result is dropped, PyTorch's CPU kernels draw from Torch7's stream, and so our Python layers do.

    A TorchFunctionMode would do the same, but would slow down every other call.
    """

    def kernel(exact: Callable[..., Any], *defaults: float) -> Callable[..., Tensor]:
        def fill(x: Tensor, *parameters: float, generator: torch.Generator | None = None) -> Tensor:
            source = state.generator if generator is None else Generator(generator.initial_seed())
            return _fill(x, exact(source, x.numel(), *parameters, *defaults[len(parameters) :]))

        return fill

    kernels = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns that a kernel is being replaced.
        kernels.impl("uniform_", kernel(_uniform, 0, 1), "CPU")
        kernels.impl("normal_", kernel(lambda source, count, mean, std: source.normal(count) * std + mean, 0, 1), "CPU")
        kernels.impl("bernoulli_.float", kernel(_bernoulli, 0.5), "CPU")
        kernels.impl(
            "randperm.generator_out",
            lambda n, generator, out: out.resize_(n).copy_(_permutation(state.generator, n)),
            "CPU",
        )
        kernels.impl(
            "multinomial",
            lambda p, count, replace=False, generator=None: _categories(state.generator, p, count, replace),
            "CPU",
        )
    return kernels
