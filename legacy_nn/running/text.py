"""Writes text with a checkpoint of char-rnn or torch-rnn."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..files.checkpoint import find_models
from ..files.devices import usable_device, without_tf32
from ..files.loading import Need, load_contents
from ..generator import Generator
from ..nn.core.base import Device
from ..packages._shared.vocabulary import decode, encode
from ..packages.nngraph import gModule
from ..packages.torch_rnn import LanguageModel
from ..t7.values import table_items


class _Writer(NamedTuple):
    # Each token's index, from 1.
    vocabulary: Mapping[str, int]
    # Reads one more token, and gives the scores (vocabulary,) of the next.
    after: Callable[[int], Tensor]


def sample(
    checkpoint: Any,
    start_text: str = "",
    *,
    length: int = 2000,
    temperature: float = 1,
    seed: int | None = None,
    device: Device = "cpu",
    **loading: Any,
) -> str:
    """Write text with a character model, as `legacy-nn sample` does.

    Args:
        checkpoint: A file of char-rnn or torch-rnn, or what `load` gave for one, which stays as it is.
        start_text: What the model reads first.
        length: How many tokens follow it. Most vocabularies hold bytes, so an accented letter may take several.
        temperature: Below 1 is more cautious, and above 1 wilder. At 0, each token is the likeliest.
        seed: Gives the text that Torch7 wrote on a CPU after `torch.manualSeed(seed)`. By default, any.
        device: Where to compute.
        **loading: Options of `load`.

    Returns:
        `start_text` and what follows. Bytes that are not UTF-8 are lone surrogates, as by "surrogateescape".
    """
    if not (length >= 0 and temperature >= 0):
        raise ValueError("`length` and `temperature` must be 0 or more")
    target = usable_device(device)
    if isinstance(checkpoint, str | os.PathLike):
        checkpoint = load_contents(checkpoint, need=Need.FORWARD, **loading).root
    writer, draws = _writer(checkpoint, target), Generator(seed)
    indices, scores = encode(start_text, writer.vocabulary), torch.zeros(len(writer.vocabulary))
    with without_tf32():
        for index in indices:
            scores = writer.after(index)
        for _ in range(length):
            indices.append(_chosen(scores, temperature, draws))
            scores = writer.after(indices[-1])
    return decode(indices, {index: token for token, index in writer.vocabulary.items()})


def _chosen(scores: Tensor, temperature: float, draws: Generator) -> int:
    if not scores.max().isfinite():
        raise ValueError("the model's scores are NaN or infinite: its training may have diverged")
    if temperature == 0:
        return int(scores.argmax()) + 1
    sums = ((scores.cpu().double() - float(scores.max())) / temperature).exp().cumsum(0).numpy()
    return int(np.searchsorted(sums / sums[-1], draws.uniform(1)[0])) + 1


def _writer(checkpoint: Any, device: torch.device) -> _Writer:
    models = find_models(checkpoint)
    if len(models) == 1:
        [(key, model)] = models.items()
        if isinstance(model, LanguageModel):
            return _torch_rnn(model.clone().to(device).evaluate())
        if key == "protos.rnn" and isinstance(model, gModule):
            return _char_rnn(model.clone().to(device).evaluate(), checkpoint)
    raise ValueError(
        "this is no checkpoint of char-rnn, whose only model is protos.rnn, or of torch-rnn, whose only model is an "
        "nn.LanguageModel: legacy-nn inspect shows what it holds"
    )


def _torch_rnn(model: LanguageModel) -> _Writer:
    model.resetStates()
    device = model.parameters()[0][0].device
    vocabulary = {token: index for index, token in table_items(model.idx_to_token)}
    return _Writer(vocabulary, lambda index: model.forward(torch.tensor([[index]], device=device))[0, 0])


def _char_rnn(model: gModule, checkpoint: Mapping[str, Any]) -> _Writer:
    """The model goes from [token, *state] to [*state, log-probabilities]."""
    vocabulary, options = checkpoint.get("vocab"), checkpoint.get("opt")
    if not (isinstance(vocabulary, Mapping) and isinstance(options, Mapping) and "rnn_size" in options):
        raise ValueError("a checkpoint of char-rnn needs vocab and opt.rnn_size beside protos.rnn")
    like = model.parameters()[0][0]
    state = [like.new_zeros(1, options["rnn_size"]) for _ in range(model.nInputs - 1)]

    def after(index: int) -> Tensor:
        *state[:], scores = model.forward([torch.tensor([index], device=like.device), *state])
        if scores.numel() != len(vocabulary):
            raise ValueError(f"the model scores {scores.numel()} tokens, but its vocab has {len(vocabulary)}")
        return scores.flatten()

    return _Writer(vocabulary, after)
