"""torch-rnn's models: a Sequential in `net`, with views that fold time into the batch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from ... import nn
from ...nn.core.activity import Activity
from ...nn.core.container import Sequential
from ...nn.core.module import Module, Pass
from ...nn.core.registry import register
from ...nn.layers.shape import View
from ...t7.values import table_items
from .._shared.folding import Folding, fold_and_unfold
from .._shared.vocabulary import decode, encode
from .layers import LSTM, VanillaRNN

__all__ = ["LanguageModel", "TemporalAdapter"]


class _Net(Folding):
    net: Sequential

    def _children(self) -> list[tuple[str, Module]]:
        net = vars(self).get("net")
        return [("net", net)] if isinstance(net, Module) else []

    def updateOutput(self, input: Tensor) -> Tensor:
        self._fit_views(input)
        self.output = self._call(self.net, "updateOutput", input)
        return self.output  # type: ignore[no-any-return]

    def replace(self, callback: Callable[[Module], Module]) -> Module:
        result = callback(self)
        self.net = self.net.replace(callback)  # type: ignore[assignment]
        return result


@register("nn.TemporalAdapter")
class TemporalAdapter(_Net):
    """Applies `module`, from (N, A) to (N, B), to every step of (N, T, A).

    As in Lua, it hides `module` from `parameters`, `training` and `evaluate`, which therefore does not learn.

    Args:
        module: A layer that takes a batch of vectors.

    Shape: `(N, T, A) -> (N, T, B)`.
    """

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.view_in, self.view_out = fold_and_unfold()
        self.net = Sequential().add(self.view_in).add(module).add(self.view_out)

    def folds(self) -> list[tuple[View, View]]:
        return [(self.view_in, self.view_out)]

    def _backward(self, input: Tensor, gradOutput: Tensor, request: Pass) -> Activity:
        return self._call(self.net, "updateGradInput", input, gradOutput) if request.wants_input else None

    def training(self) -> TemporalAdapter:
        self.train = True
        return self

    def evaluate(self) -> TemporalAdapter:
        self.train = False
        return self


@register("nn.LanguageModel", when=lambda fields: {"net", "rnns", "idx_to_token", "view1", "view2"} <= fields.keys())
class LanguageModel(_Net):
    """Scores the next token of each step.

    A lookup table, `num_layers` recurrent layers and a Linear. Each forward goes on from the last, until `resetStates`.

    Args:
        kwargs: The settings idx_to_token, model_type ("lstm" or "rnn"), wordvec_size, rnn_size and num_layers, and
            optionally dropout and batchnorm (0 or 1).
        **more: The same settings, as keywords.

    Shape: `(N, T) -> (N, T, vocab_size)`, from indices that count from 1.
    """

    def __init__(self, kwargs: Mapping[str, Any] | None = None, **more: Any) -> None:
        super().__init__()
        settings = {"dropout": 0, "batchnorm": 0, **(kwargs or {}), **more}
        needed = ("idx_to_token", "model_type", "wordvec_size", "rnn_size", "num_layers")
        if missing := [name for name in needed if name not in settings]:
            raise TypeError(f"LanguageModel needs the settings {', '.join(missing)}")
        if settings["model_type"] not in ("lstm", "rnn"):
            raise ValueError(f'model_type is "lstm" or "rnn", not {settings["model_type"]!r}')
        tokens = dict(table_items(settings["idx_to_token"]))
        if set(tokens) != set(range(1, len(tokens) + 1)):
            raise ValueError("idx_to_token must be a list, or have the keys 1, 2, ...")
        self.idx_to_token = [tokens[index] for index in sorted(tokens)]
        self.token_to_idx = {token: index for index, token in tokens.items()}
        self.vocab_size = len(tokens)
        self.model_type = settings["model_type"]
        self.wordvec_dim = settings["wordvec_size"]
        self.rnn_size = settings["rnn_size"]
        self.num_layers = settings["num_layers"]
        self.dropout = settings["dropout"]
        self.batchnorm = int(settings["batchnorm"])
        self._build()

    def _build(self) -> None:
        self.net = Sequential().add(nn.LookupTable(self.vocab_size, self.wordvec_dim))
        self.rnns: list[LSTM | VanillaRNN] = []
        self.bn_view_in: list[View] = []
        self.bn_view_out: list[View] = []
        for layer in range(self.num_layers):
            cls = LSTM if self.model_type == "lstm" else VanillaRNN
            rnn = cls(self.rnn_size if layer else self.wordvec_dim, self.rnn_size)
            rnn.remember_states = True
            self.rnns.append(rnn)
            self.net.add(rnn)
            if self.batchnorm == 1:
                fold, unfold = fold_and_unfold()
                self.bn_view_in.append(fold)
                self.bn_view_out.append(unfold)
                self.net.add(fold).add(nn.BatchNormalization(self.rnn_size)).add(unfold)
            if self.dropout > 0:
                self.net.add(nn.Dropout(self.dropout))
        self.view1, self.view2 = fold_and_unfold()
        self.net.add(self.view1).add(nn.Linear(self.rnn_size, self.vocab_size)).add(self.view2)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        for name in ("bn_view_in", "bn_view_out"):
            vars(self).setdefault(name, [])

    def folds(self) -> list[tuple[View, View]]:
        return [*zip(self.bn_view_in, self.bn_view_out, strict=True), (self.view1, self.view2)]

    def _backward(self, input: Tensor, gradOutput: Tensor, request: Pass) -> Activity:
        return self._call_backward(self.net, input, gradOutput, request)

    def accUpdateGradParameters(self, input: Tensor, gradOutput: Tensor, lr: float) -> None:
        self._call(self.net, "accUpdateGradParameters", input, gradOutput, lr)

    def parameters(self) -> tuple[list[Tensor], list[Tensor]]:
        return self.net.parameters()

    def _together(self) -> Any:
        """The parameters of a compiled `net`, if one launch can clear or step them all."""
        is_stock = type(self).parameters is LanguageModel.parameters and "parameters" not in vars(self)
        return is_stock and self.net._py_compiled and self.net._py_compiled.parameters()

    def zeroGradParameters(self) -> None:
        if together := self._together():
            together.zero()
        else:
            super().zeroGradParameters()

    def updateParameters(self, learningRate: float) -> None:
        if together := self._together():
            together.step(learningRate)
        else:
            super().updateParameters(learningRate)

    def reset(self, stdv: float | None = None) -> LanguageModel:
        self.net.reset(stdv)
        return self

    def share(self, mlp: Any, *names: str) -> LanguageModel:
        self.net.share(mlp.net, *names)
        return self

    def resetStates(self) -> None:
        """Let the next forward begin a new text."""
        self.forget()  # type: ignore[attr-defined]

    def encode_string(self, s: str) -> Tensor:
        """The index of each character, counting from 1."""
        return torch.tensor(encode(s, self.token_to_idx), dtype=torch.int64)

    def decode_string(self, encoded: Tensor) -> str:
        """The text of a vector of indices."""
        tokens = dict(table_items(self.idx_to_token))
        if encoded.dim() != 1 or not all(index in tokens for index in encoded.tolist()):
            raise ValueError(f"expected a vector of indices from 1 to {len(tokens)}")
        return decode(encoded.tolist(), tokens)

    def sample(
        self,
        kwargs: Mapping[str, Any] | None = None,
        *,
        length: int = 100,
        start_text: str = "",
        temperature: float = 1,
        sample: int = 1,
    ) -> str:
        """A text of `length` tokens that begins with `start_text`. Call `evaluate` first, to switch dropout off.

        With `sample=0` each token is the likeliest. The states are reset before and after.
        """
        if kwargs:
            given = {"length": length, "start_text": start_text, "temperature": temperature, "sample": sample}
            return self.sample(**{name: kwargs.get(name, value) for name, value in given.items()})
        if sample and temperature <= 0:
            raise ValueError("the temperature must be above 0: for the likeliest text, pass sample=0")
        like = self.parameters()[0][0]
        pieces = [self.encode_string(start_text).to(like.device)]
        if len(pieces[0]) > length:
            raise ValueError(f"start_text has {len(pieces[0])} tokens, more than the length of {length}")
        self.resetStates()
        try:
            for _ in range(length - len(pieces[0])):
                scores = self.forward(pieces[-1][None])[0, -1] if len(pieces[-1]) else like.new_ones(self.vocab_size)
                if sample:
                    pieces.append(torch.multinomial(torch.softmax(scores.double() / temperature, 0), 1) + 1)
                else:
                    pieces.append(scores.argmax(0, keepdim=True) + 1)
        finally:
            self.resetStates()
        return self.decode_string(torch.cat(pieces))
