"""Spherical convolution. No contender's index plan is timed, and no backward pass goes through autograd."""

from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F

from legacy_nn import ops
from legacy_nn.kernels.spherical_passes import checked_plan, gradients

from .timing import Case, dtype_of, randn

FILTERS = 49
SHAPES = {"small": (8192, 32, 64), "large": (262144, 128, 128)}  # children, input features, output features


@cache
def octree(children):
    """Each child's filter and parent. Parents have 1 to 8 children, and filters are used uniformly."""
    random = np.random.default_rng(0)
    parent = np.repeat(np.arange(children), random.integers(1, 9, children))[:children]
    return random.integers(0, FILTERS, children), parent


@cache
def indices(kind, children):
    """The map, and PyTorch's plan: children sorted by filter, and padded to as many for each."""
    used, parent = (torch.tensor(column, device="cuda") for column in octree(children))
    child, sizes, uses = torch.arange(children, device="cuda"), parent.bincount(), used.bincount(minlength=FILTERS)
    length = -(-int(uses.max()) // 32) * 32
    slots = used.argsort(stable=True).argsort() - (uses.cumsum(0) - uses)[used] + used * length
    shares = 1 / sizes[parent] if kind == "conv" else torch.ones(children, device="cuda")

    def padded(values):
        return values.new_zeros(FILTERS * length).index_copy(0, slots, values).view(FILTERS, length)

    source, target = (child, parent) if kind == "conv" else (parent, child)
    return SimpleNamespace(
        map=torch.stack([source, used, target, sizes[parent]], 1).int(),
        is_conv=kind == "conv",
        slots=slots,
        offsets=sizes.cumsum(0) - sizes,
        shares=shares,
        sources=padded(source),
        targets=padded(target),
        padded_shares=padded(shares)[..., None],
    )


def torch_forward(x, filter, bias, grad, plan):
    products = torch.bmm(F.embedding(plan.sources, x), filter.transpose(1, 2)).flatten(0, 1)
    if plan.is_conv:
        return F.embedding_bag(plan.slots, products, plan.offsets, mode="mean") + bias
    return F.embedding(plan.slots, products) + bias


def torch_backward(x, filter, bias, grad, plan):
    spread = F.embedding(plan.targets, grad).mul_(plan.padded_shares)
    products = torch.bmm(spread, filter).flatten(0, 1)
    if plan.is_conv:
        grad_input = F.embedding(plan.slots, products)
    else:
        grad_input = F.embedding_bag(plan.slots, products, plan.offsets, mode="sum")
    return grad_input, torch.bmm(spread.transpose(1, 2), F.embedding(plan.sources, x)), grad.sum(0)


def our_forward(x, filter, bias, grad, plan):
    return (ops.spherical_conv if plan.is_conv else ops.spherical_deconv)(x, filter, bias, plan.map)


def our_backward(x, filter, bias, grad, plan):
    with torch.no_grad():
        return gradients(x, filter, grad, checked_plan(x, filter, bias, plan.map, plan.is_conv, None), True, True)


def rows_of(kind, children):
    """Of the input and of the output."""
    parents = int(octree(children)[1][-1]) + 1
    return {"conv": (children, parents), "deconv": (parents, children), "fc": (children, children)}[kind]


def buffers(kind, children, inputs, outputs, dtype=torch.float32):
    input_rows, output_rows = rows_of(kind, children)
    filter = randn(outputs, inputs) if kind == "fc" else randn(FILTERS, outputs, inputs)
    tensors = randn(input_rows, inputs), filter, randn(outputs), randn(output_rows, outputs)
    return *(tensor.to(dtype) for tensor in tensors), None if kind == "fc" else indices(kind, children)


def original(kind, which, drivers, x, filter, bias, grad, plan):
    return drivers.spherical_calls(kind, plan and plan.map.cpu().numpy(), x, filter, bias, grad)[which]


def passes(kind, label, unit):
    (children, inputs, outputs), dtype = SHAPES[label], dtype_of(unit)
    input_rows, output_rows = rows_of(kind, children)
    make = partial(buffers, kind, children, inputs, outputs, dtype)
    read, written = dtype.itemsize * input_rows * inputs, dtype.itemsize * output_rows * outputs
    flops = 2 * children * inputs * outputs

    def case(which, ours, eager, moved, flops):
        name = f"spherical_{kind} {('fwd', 'bwd')[which]}, {label}"
        if unit != "float32":
            return Case(f"{name}, {unit}", make, ours, eager, moved, flops, unit=unit)
        compiled = None if kind == "fc" else eager
        return Case(name, make, ours, eager, moved, flops, compiled, partial(original, kind, which))

    if kind == "fc":  # Its backward is PyTorch's own.
        yield case(0, *(lambda *a, f=f: f(*a[:3]) for f in (ops.spherical_fc, F.linear)), read + written, flops)
    else:
        yield case(0, our_forward, torch_forward, read + written, flops)
        yield case(1, our_backward, torch_backward, 2 * read + written, 2 * flops)


def cases():
    for label in SHAPES:
        for kind in ("conv", "deconv", "fc"):
            yield from passes(kind, label, "float32")
    for unit in ("tf32", "bfloat16"):
        for kind in ("conv", "deconv"):
            yield from passes(kind, "large", unit)
