"""The modules of converted recurrent models. Generated source copies those that it needs."""

from typing import Any

import torch
from torch import Tensor, nn

from ...functional.masking import first_tensor, is_padding, zero_rows
from ...functional.sequences import norm_penalty_gradient
from ...functional.surrogate import apply_custom
from .tracing import fx_leaf


class Memory(nn.Module):
    """The state that a recurrent layer carries from one call to the next. `model.apply(forget)` clears it.

    `during` says when it outlasts a sequence: "always", "never", in the mode "train" or "eval", or in "both",
    where a change of mode still clears it. `saved` holds the states of the Torch7 file: `h` and `c`, from which the
    first call goes on, and `h0` and `c0`, with which each sequence begins.
    """

    def __init__(self, during: str = "always", training: bool = True, **saved: Tensor) -> None:
        super().__init__()
        self.during, self.training = during, training
        self.state: Any = None
        self.resumes = bool(saved)
        for name, tensor in saved.items():
            self.register_buffer(name, tensor)

    def read(self) -> Any:
        if not self.resumes and self.state is not None:
            return self.state
        saved = [getattr(self, name) for name in (("h", "c") if self.resumes else ("h0", "c0")) if hasattr(self, name)]
        return saved[0] if len(saved) == 1 else tuple(saved) or None

    def write(self, state: Any) -> None:
        # No sequencer will end this stream, so in evaluation its graph would grow without bound.
        is_stream = self.during == "always" and not self.training
        self.state, self.resumes = detached(state, copy=False) if is_stream else state, False

    def between_sequences(self) -> None:
        """Drop the state, or keep it without its gradient."""
        if self.during in ("always", "both", "train" if self.training else "eval"):
            self.state = detached(self.state)
        else:
            forget(self)

    def train(self, mode: bool = True) -> "Memory":
        if mode != self.training and self.during != "always":
            forget(self)
        return super().train(mode)


def forget(module: nn.Module) -> None:
    """`model.apply(forget)` lets a recurrent model begin a new sequence, by calling this on each `module`."""
    if isinstance(module, Memory):
        module.write(None)


def detached(state: Any, copy: bool = True) -> Any:
    if isinstance(state, (list, tuple)):
        return tuple(detached(part, copy) for part in state)
    if state is None:
        return None
    return state.detach().clone() if copy else state.detach()


def with_one_bias(rnn: nn.Module) -> nn.Module:
    """Torch7's gates had one bias where PyTorch's have two. Keeping the second at zero makes them train alike."""
    for name, parameter in rnn.named_parameters():
        parameter.requires_grad_(not name.startswith("bias_hh"))
    return rnn


def with_fixed_input_matrices(rnn: nn.Module) -> nn.Module:
    """cuDNN could hand the input straight to the gates. Identity matrices that do not learn do the same."""
    for name, parameter in rnn.named_parameters():
        parameter.requires_grad_(not name.startswith("weight_ih_l0"))
    return rnn


class Recurrent(nn.Module):
    """The outputs of `rnn` for a sequence `x`. The input may bring the first state: `[h0, x]` or `[c0, h0, x]`.

    With `restarts`, a batch of another size than the remembered one begins a new sequence.
    """

    restarts = False

    def __init__(self, rnn: nn.Module, memory: Memory | None = None, restarts: bool = False) -> None:
        super().__init__()
        self.rnn, self.memory, self.restarts = rnn, memory, restarts

    @fx_leaf
    def forward(self, x: Any) -> Tensor:
        state = None
        if self.memory is not None:
            self.memory.between_sequences()
            state = self.memory.read()
        if not isinstance(x, Tensor):
            state, x = self.given_state(state, *x[-2::-1]), x[-1]
        elif self.restarts and state is not None:
            state = state if first_tensor(state).shape[1] == x.shape[0 if self.rnn.batch_first else 1] else None
        output, state = self.rnn(x, state)
        if self.memory is not None:
            self.memory.write(detached(state, copy=False))
        return output

    def given_state(self, remembered: Any, h0: Tensor, c0: Tensor | None = None) -> Any:
        rnn: Any = self.rnn
        if rnn.mode != "LSTM":
            return h0[None]
        if c0 is None:
            c0 = h0.new_zeros(len(h0), rnn.hidden_size) if remembered is None else remembered[1][0]
        return h0[None], c0[None]


class Unrolled(nn.Module):
    """Runs `cell` over a sequence. It takes and gives what a torch.nn.LSTM or GRU of one layer does."""

    def __init__(self, cell: nn.Module, mode: str, hidden_size: int, batch_first: bool = False) -> None:
        super().__init__()
        self.cell, self.mode, self.hidden_size, self.batch_first = cell, mode, hidden_size, batch_first

    def forward(self, x: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        has_cell, time = self.mode == "LSTM", int(self.batch_first)
        if state is not None:
            state = (state[0][0], state[1][0]) if has_cell else state[0]
        outputs = []
        for step in x.unbind(time):
            state = self.cell(step, state)
            outputs.append(state[0] if has_cell else state)
        return torch.stack(outputs, time), (state[0][None], state[1][None]) if has_cell else state[None]


class Step(nn.Module):
    """Each call is one time step of `cell`, whose state is its output, or with `has_cell` the pair `(output, cell)`."""

    def __init__(self, cell: nn.Module, memory: Memory, has_cell: bool = False) -> None:
        super().__init__()
        self.cell, self.memory, self.has_cell = cell, memory, has_cell

    @fx_leaf
    def forward(self, x: Any) -> Any:
        state = self.cell(x, self.memory.read())
        self.memory.write(state)
        return state[0] if self.has_cell else state


def between_sequences(module: nn.Module) -> None:
    for inner in module.modules():
        if isinstance(inner, Memory):
            inner.between_sequences()


class Sequencer(nn.Module):
    """Applies `step` to each step of a sequence: a list, or a tensor with time first."""

    def __init__(self, step: nn.Module) -> None:
        super().__init__()
        self.step = step

    @fx_leaf
    def forward(self, x: Any) -> Any:
        between_sequences(self)
        outputs = [self.step(item) for item in x]
        between_sequences(self)
        return torch.stack(outputs) if isinstance(x, Tensor) else outputs


class AllSteps(nn.Sequential):
    """Gives its layers a sequence as one tensor with time first. A list of steps comes back as a list."""

    @fx_leaf
    def forward(self, x: Any) -> Any:
        if isinstance(x, Tensor):
            return super().forward(x)
        return list(super().forward(torch.stack(list(x))).unbind())


def repeated(x: Any, steps: int) -> list[Any]:
    return [x] * steps


class Folded(nn.Module):
    """Applies `layer` to all steps of (batch, time, features), or of (time, batch, features), as one batch."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x.flatten(0, 1)).reshape(x.shape[0], x.shape[1], -1)


class MaskZero(nn.Module):
    """Zeroes the output of `layer` for the samples whose input is all zeros, which marks padding."""

    def __init__(self, layer: nn.Module, sample_dims: int | None = 1) -> None:
        super().__init__()
        self.layer, self.sample_dims = layer, sample_dims

    @fx_leaf
    def forward(self, x: Any, *state: Any) -> Any:
        padding = is_padding(x, self.sample_dims)
        return zero_rows(self.layer(x, *state), padding)


class Surroundings(nn.Module):
    """Merges, for each step of a list, what `before` makes of the earlier steps and `after` of the later ones."""

    def __init__(self, before: nn.Module, after: nn.Module, merge: nn.Module) -> None:
        super().__init__()
        self.before, self.after, self.merge = before, after, merge

    @fx_leaf
    def forward(self, x: list[Tensor]) -> Any:
        before, after = self.before(x[:-1]), self.after(x[1:])
        return self.merge([[torch.zeros_like(before[0]), *before], [*after, torch.zeros_like(after[0])]])


class RecurrentAttention(nn.Module):
    """`h = rnn([x, action(h)])` for some steps, beginning with zeros. No gradient flows from `rnn` to `action`."""

    def __init__(
        self, rnn: nn.Module, action: nn.Module, steps: int, size: tuple[int, ...], with_actions: bool = False
    ) -> None:
        super().__init__()
        self.rnn, self.action, self.steps, self.size, self.with_actions = rnn, action, steps, size, with_actions

    @fx_leaf
    def forward(self, x: Tensor) -> list[Any]:
        between_sequences(self)
        hidden, outputs = x.new_zeros(x.shape[0], *self.size), []
        for _ in range(self.steps):
            action = self.action(hidden)
            hidden = self.rnn([x, detached(action)])
            outputs.append([hidden, action] if self.with_actions else hidden)
        between_sequences(self)
        return outputs


class NormPenalty(torch.autograd.Function):
    """Gives `h`. Backward adds the gradient of `beta * mean((|h| - |previous|) ** 2)`."""

    @staticmethod
    def forward(ctx: Any, h: Tensor, previous: Tensor, beta: float) -> Tensor:
        ctx.save_for_backward(h, previous)
        ctx.beta = beta
        return h.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        h, previous = ctx.saved_tensors
        of_h, of_previous = norm_penalty_gradient(h, previous, ctx.beta), norm_penalty_gradient(previous, h, ctx.beta)
        return gradient + of_h, of_previous, None


class NormStabilizer(nn.Module):
    """Passes each step on, and penalises the change in its norm."""

    def __init__(self, beta: float, memory: Memory) -> None:
        super().__init__()
        self.beta, self.memory = beta, memory

    @fx_leaf
    def forward(self, x: Tensor) -> Tensor:
        previous = self.memory.read()
        self.memory.write(x)
        return x if previous is None else apply_custom(NormPenalty, x, previous, self.beta)
