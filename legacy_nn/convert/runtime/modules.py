"""The modules that converted models use where torch.nn has none. Generated source copies those that it needs."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ...functional.nesting import map_tensors
from ...functional.shape import fold_batch, unfold_batch
from ...functional.table import add_all, join, join_centred, listed
from .tracing import fx_call, fx_leaf


class Apply(nn.Module):
    """A function as a layer: `function(x, **arguments)`. Tensors among them become parameters or buffers."""

    def __init__(self, function: Callable[..., Any], /, **arguments: Any) -> None:
        super().__init__()
        self.function = function
        self.settings = {name: value for name, value in arguments.items() if not isinstance(value, Tensor)}
        self.tensor_names = [name for name in arguments if name not in self.settings]
        for name in self.tensor_names:
            tensor = arguments[name]
            setattr(self, name, tensor if isinstance(tensor, nn.Parameter) else nn.Buffer(tensor))

    def held_tensors(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self.tensor_names} if self.tensor_names else {}

    @fx_leaf
    def forward(self, x: Any) -> Any:
        return self.function(x, **self.settings, **self.held_tensors())

    def extra_repr(self) -> str:
        return ", ".join([self.function.__name__, *(f"{name}={value!r}" for name, value in self.settings.items())])


class ApplyInMode(Apply):
    """A function as a layer, for functions that need to know whether the model is training."""

    @fx_leaf
    def forward(self, x: Any) -> Any:
        return self.function(x, training=self.training, **self.settings, **self.held_tensors())


def with_tuples(x: Any, inner: Callable[..., Any], tuples: tuple[tuple[str, int], ...], **arguments: Any) -> Any:
    """Calls `inner`, with the tensors `name_0`, `name_1`, ... gathered into the tuple `name`."""
    for name, length in tuples:
        arguments[name] = tuple([arguments.pop(f"{name}_{position}") for position in range(length)])
    return inner(x, **arguments)


class Layers(nn.ModuleList):
    """The base of containers that take their layers as arguments."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__(layers)


class Branches(Layers):
    """Gives the input to every branch, and lists their outputs."""

    def forward(self, x: Any) -> list[Any]:
        return [branch(x) for branch in self]


class Residual(Layers):
    """Gives the input to every branch, such as a block and its shortcut, and adds their outputs."""

    def forward(self, x: Any) -> Tensor:
        return add_all([branch(x) for branch in self])


class Concat(nn.ModuleList):
    """Gives the input to every branch, and concatenates their outputs."""

    def __init__(self, *branches: nn.Module, dim: int) -> None:
        super().__init__(branches)
        self.dim = dim

    def forward(self, x: Any) -> Tensor:
        return fx_call(join, [branch(x) for branch in self], self.dim)


class DepthConcat(nn.ModuleList):
    """Gives the input to every branch, and concatenates their outputs, centring smaller ones in zeros."""

    def __init__(self, *branches: nn.Module, dim: int) -> None:
        super().__init__(branches)
        self.dim = dim

    def forward(self, x: Any) -> Tensor:
        return fx_call(join_centred, [branch(x) for branch in self], self.dim)


class ParallelTable(Layers):
    """Gives each layer its own entry of a list, and lists their outputs."""

    def forward(self, xs: Any) -> list[Any]:
        return [layer(xs[position]) for position, layer in enumerate(self)]


class ParallelSlices(nn.ModuleList):
    """Gives each layer its own slice along `input_dim`, and concatenates their outputs along `output_dim`."""

    def __init__(self, *layers: nn.Module, input_dim: int, output_dim: int) -> None:
        super().__init__(layers)
        self.input_dim, self.output_dim = input_dim, output_dim

    @fx_leaf
    def forward(self, x: Tensor) -> Tensor:
        slices = [x.select(self.input_dim, position) for position in range(x.shape[self.input_dim])]
        return join([self[position](piece) for position, piece in enumerate(slices)], self.output_dim)


class MapTable(Layers):
    """Gives each entry of a list to its own layer, or to the first where there are more entries than layers."""

    @fx_leaf
    def forward(self, xs: Any) -> list[Any]:
        return [self[position if position < len(self) else 0](x) for position, x in enumerate(listed(xs))]


class Bottle(nn.Module):
    """Merges the input's first dimensions until `dims` are left for `layer`, and parts them in its output."""

    def __init__(self, layer: nn.Module, dims: int) -> None:
        super().__init__()
        self.layer, self.dims = layer, dims

    def forward(self, x: Tensor) -> Tensor:
        return fx_call(unfold_batch, self.layer(fx_call(fold_batch, x, self.dims)), x, self.dims)


class Tied(nn.Module):
    """Runs `layer` with some of its tensors computed by `views`, from parameters that it does not own."""

    # The tensors are put into `layer` for the length of a call.
    lock = threading.RLock()

    def __init__(self, layer: nn.Module, **views: nn.Module) -> None:
        super().__init__()
        self.layer = layer
        self.views = nn.ModuleDict(views)
        for name in views:
            setattr(layer, name, None)

    @fx_leaf
    def forward(self, *inputs: Any) -> Any:
        tensors = {name: view(None) for name, view in self.views.items()}
        if torch.compiler.is_compiling():
            return torch.func.functional_call(self.layer, tensors, inputs)
        # torch.jit.trace refuses functional_call.
        with self.lock:
            vars(self.layer).update(tensors)
            try:
                return self.layer(*inputs)
            finally:
                for name in tensors:
                    del vars(self.layer)[name]


def transposed(_: None, source: Tensor) -> Tensor:
    return source.t()


def reshaped(_: None, source: Tensor, size: tuple[int, ...]) -> Tensor:
    return source.reshape(size)


def strided(_: None, source: Tensor, size: tuple[int, ...], stride: tuple[int, ...], offset: int) -> Tensor:
    return source.flatten()[offset:].clone().as_strided(size, stride)


def copy_of(x: Any) -> Any:
    return map_tensors(torch.clone, x)


def written_back(x: Tensor, inner: Callable[..., Tensor], **arguments: Any) -> Tensor:
    """`x` itself, with the gradient that `inner` gives it, so that autograd still knows all who share its memory."""
    y = inner(x, **arguments)
    return y if 0 in x.stride() else x.copy_(y)


def snapshot(x: Tensor) -> Tensor:
    return x if isinstance(x, nn.Parameter) else x.detach().clone()


class KeepingCopies(nn.Module):
    """Runs a model whose result depends on in-place layers, and keeps the input and what backward needs intact."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Any) -> Any:
        if torch.compiler.is_compiling():
            return self.model(fx_call(copy_of, x))
        with torch.autograd.graph.saved_tensors_hooks(snapshot, lambda saved: saved):
            return self.model(fx_call(copy_of, x))


def entry_of(x: Any, position: int, length: int) -> Any:
    if not isinstance(x, (list, tuple)) or len(x) != length:
        raise ValueError(f"the graph expects a list of {length} here")
    return x[position]


class Graph(nn.Module):
    """Runs a straight line of steps. Slot 0 holds the input, and the step at position `i` fills slot `i + 1`.

    A step `(layer, slots, entry)` takes the value of its one slot, or the list of the values of any other number.
    It then runs the layer of that name, or picks an entry, or with neither passes the value on.
    `lengths` has the length that the lists in some slots must have.
    """

    def __init__(self, steps: tuple[Any, ...], lengths: dict[int, int], layers: dict[str, nn.Module]) -> None:
        super().__init__()
        self.steps, self.lengths = steps, lengths
        for name, layer in layers.items():
            self.add_module(name, layer)
        last_use = {slot: position for position, (_, slots, _) in enumerate(steps) for slot in slots}
        self.spent = [[slot for slot in slots if last_use[slot] == i] for i, (_, slots, _) in enumerate(steps)]

    def forward(self, x: Any) -> Any:
        values = [x]
        for (layer, slots, entry), spent in zip(self.steps, self.spent, strict=True):
            x = values[slots[0]] if len(slots) == 1 else [values[slot] for slot in slots]
            for slot in spent:
                values[slot] = None
            if layer is not None:
                x = getattr(self, layer)(x)
            elif entry is not None:
                length = self.lengths[slots[0]]
                x = entry_of(x, entry, length) if isinstance(x, (list, tuple)) else fx_call(entry_of, x, entry, length)
            values.append(x)
        return x
