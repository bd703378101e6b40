"""Changes how a recorded graph computes, and not what. Above all, it chooses each convolution's route and layout."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx

from ..kernels import fft_choice, fft_operators, fft_passes
from ..kernels.fft_plan import WORKSPACE
from .safeguards import safeguard

aten = torch.ops.aten
_VIEWS = (aten.view.default, aten._unsafe_view.default, aten.reshape.default)
# For smaller filters, leaving channels-last and coming back costs more than the transform saves.
_SMALLEST_FFT_FILTER = 25
# Their results depend on the layout of their input.
_STRIDED = (aten.as_strided.default, aten.as_strided_scatter.default)


def rewrite(graph: fx.Graph, with_backward: bool) -> None:
    """Rewrite `graph`, which must have no in-place operations before its end."""
    is_free = not any(node.target in _STRIDED for node in graph.nodes)
    for node in list(graph.nodes):
        with graph.inserting_before(node):
            if node.target in _VIEWS:
                _shorten_view(node)
            elif node.target in (aten.add.Tensor, aten.addmm.default):
                _drop_zeros(node)
            elif node.target in (aten.convolution.default, aten.convolution_backward.default):
                if _fft_pays(node, with_backward):
                    _through_fft(node)
                elif is_free and not with_backward and _patches_pay(node):
                    _over_patches(node)
                elif is_free:
                    _to_channels_last(node)
            else:
                safeguard(node)


def call(graph: fx.Graph, function: Callable[..., Any], *args: Any, like: Any = None, **kwargs: Any) -> fx.Node:
    """A new node, whose value has the shape, type and device of that of the node `like`."""
    node = graph.call_function(function, args, kwargs)
    node.meta["val"] = None if like is None else like.meta.get("val")
    return node


def _arguments(node: fx.Node) -> tuple[Any, ...]:
    return node.args


def _replace(node: fx.Node, other: fx.Node) -> None:
    node.replace_all_uses_with(other)
    node.graph.erase_node(node)


def _shorten_view(node: fx.Node) -> None:
    """Reshape straight from the first of a chain of views. Unlike `view`, that works in every layout."""
    source, size = _arguments(node)
    while source.target in _VIEWS:
        source = source.args[0]
    is_same = source.meta["val"].shape == node.meta["val"].shape
    _replace(node, source if is_same else call(node.graph, aten.reshape.default, source, size, like=node))


def _drop_zeros(node: fx.Node) -> None:
    """The recorded gradients start from zeros, to which layers add."""
    total, *terms = _arguments(node)
    if getattr(total, "target", None) is not aten.zeros.default or any(value != 1 for value in node.kwargs.values()):
        return
    if node.target is aten.addmm.default:
        _replace(node, call(node.graph, aten.mm.default, *terms, like=node))
    elif isinstance(terms[0], fx.Node) and _kind(terms[0]) == _kind(node) and not _is_given(terms[0]):
        _replace(node, terms[0])


def _kind(node: fx.Node) -> tuple[torch.Size, torch.dtype]:
    return node.meta["val"].shape, node.meta["val"].dtype


def _operands(node: fx.Node) -> tuple[Any, ...]:
    """The images, filters, bias, stride, padding, dilation, transposition, output padding and groups."""
    return node.args if node.target is aten.convolution.default else node.args[1:-1]


def _fft_pays(node: fx.Node, with_backward: bool) -> bool:
    imgs, filters, _, stride, padding, dilation, transposed, _, groups = _operands(node)
    imgs, filters = imgs.meta["val"], filters.meta["val"]
    is_plain = imgs.dim() == 4 and len(padding) == 2 and {*stride, *dilation, groups} == {1} and not transposed
    if not (
        is_plain
        and filters.shape[2:].numel() >= _SMALLEST_FFT_FILTER
        and imgs.dtype is torch.float32
        and fft_passes.can_run(imgs)
    ):
        return False
    return fft_choice.fft_pays(tuple(imgs.shape), tuple(filters.shape), tuple(padding), with_backward)


def _through_fft(node: fx.Node) -> None:
    graph, (imgs, filters, bias, _, padding, *_) = node.graph, _operands(node)
    # Here the compiler can fuse the way out of channels-last with what comes before.
    imgs = call(graph, aten.contiguous.default, imgs, like=imgs)
    if node.target is aten.convolution.default:
        _replace(node, call(graph, fft_operators.fft_conv, imgs, filters, bias, padding, WORKSPACE, like=node))
        return
    gradOutput, wanted = call(graph, aten.contiguous.default, node.args[0]), list(_arguments(node)[-1][:2])
    # No spectra are kept, since the weights may change before backward.
    none = call(graph, aten.new_empty.default, gradOutput, [0])
    both = call(graph, fft_operators.backward, gradOutput, imgs, filters, none, none, padding, WORKSPACE, wanted)
    for part in list(node.users):
        if part.args[1] == 2:
            _replace(part, call(graph, aten.sum.dim_IntList, gradOutput, [0, 2, 3], like=part))
        else:
            _replace(part, call(graph, operator.getitem, both, part.args[1], like=part))
    graph.erase_node(node)


def _patches_pay(node: fx.Node) -> bool:
    """Whether all patches together are smaller than the filters, and so cheaper to copy into channels-last."""
    _, filters, _, _, padding, _, transposed, _, groups = _operands(node)
    output, filters = node.meta["val"], filters.meta["val"]
    if not output.is_cuda or output.dim() != 4 or len(padding) != 2 or transposed or groups != 1:
        return False
    return filters.shape[2:].numel() > 1 and output.numel() <= len(filters) ** 2


def _over_patches(node: fx.Node) -> None:
    """As a 1x1 convolution, whose filters are in both layouts at once."""
    graph, (imgs, filters, bias, stride, padding, dilation, *_) = node.graph, _operands(node)
    (batch, maps, *plane), kernel = node.meta["val"].shape, list(filters.meta["val"].shape[2:])
    patches = call(graph, aten.im2col.default, imgs, kernel, dilation, padding, stride)
    patches = call(graph, aten.reshape.default, patches, [batch, -1, *plane])
    patches = call(graph, aten.contiguous.default, patches, memory_format=torch.channels_last)
    filters = call(graph, aten.reshape.default, filters, [maps, -1, 1, 1])
    node.args = patches, filters, bias, [1, 1], [0, 0], [1, 1], False, [0, 0], 1


def _to_channels_last(node: fx.Node) -> None:
    imgs, filters, _, _, _, _, transposed, *_ = _operands(node)
    shape, dtype = _kind(imgs)
    if len(shape) != 4 or dtype is torch.float64:
        return
    # Such images are in both layouts at once, and cuDNN then gives a gradient in another than Inductor expects.
    if shape[2] * shape[3] == 1 or (transposed and shape[1] == 1):
        return
    for source in dict.fromkeys([_arguments(node)[0], imgs, filters]):
        if source.target is not aten.contiguous.default:
            copy = call(node.graph, aten.contiguous.default, source, like=source, memory_format=torch.channels_last)
            # Later readers of an image take the copy too, so that only one layout is kept for backward.
            if source is filters or _is_given(source):
                node.replace_input_with(source, copy)
            else:
                source.replace_all_uses_with(copy, lambda user: user > copy)  # noqa: B023
    if shape[1] == 1 and imgs.meta["val"].is_cpu:
        # Only the stride of their one plane can say that these filters are channels-last, and so the output is.
        filters = _operands(node)[1]
        maps, _, height, width = filters.meta["val"].shape
        last = call(node.graph, aten.reshape.default, filters, [maps, height, width, 1])
        node.replace_input_with(filters, call(node.graph, aten.permute.default, last, [0, 3, 1, 2], like=filters))


def _is_given(node: fx.Node) -> bool:
    """Whether `node` is a field or an argument of a call, or a view of one."""
    while is_view(node):
        node = _arguments(node)[0]
    return node.op == "placeholder" or node.target is aten.empty.memory_format


def is_view(node: fx.Node) -> bool:
    """Whether `node` only looks at another's memory."""
    target = _arguments(node)[0].target if node.target is operator.getitem else node.target
    return target is not aten.contiguous.default and getattr(target, "is_view", False)


def tensors_at(node: fx.Node) -> list[Tensor]:
    """Stand-ins for what `node` gives."""
    value = node.meta.get("val")
    return [item for item in (value if isinstance(value, list | tuple) else [value]) if isinstance(item, Tensor)]
