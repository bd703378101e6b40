"""The same layer called eagerly, converted and compiled, beside the plain PyTorch that generated source holds."""

from functools import partial

import torch

from legacy_nn import nn, to_torch

from . import fft_conv, spherical
from .timing import Case, randn


def fft_layer(label):
    batch, channels, side, maps, kernel, pad = fft_conv.SHAPES[label]
    return nn.SpatialConvolutionFFT(channels, maps, kernel, kernel, 1, 1, pad, pad), (batch, channels, side, side)


def spherical_layer(kind):
    children, inputs, outputs = spherical.SHAPES["large"]
    cls = nn.SphericalConvolution if kind == "conv" else nn.SphericalDeconvolution
    layer = cls(inputs, outputs, spherical.FILTERS, spherical.indices(kind, children).map)
    return layer, (spherical.rows_of(kind, children)[0], inputs)


LAYERS = {
    # What `torch.compile` takes on the host for any module.
    "Tanh, 8 values": lambda: (nn.Tanh(), (1, 8)),
    "FFT layer, small 5x5": partial(fft_layer, "small 5x5"),
    "FFT layer, large 9x9": partial(fft_layer, "large 9x9"),
    "spherical conv, large": partial(spherical_layer, "conv"),
    "spherical deconv, large": partial(spherical_layer, "deconv"),
    "WindowGate, B 65536": lambda: (nn.WindowGate(512, 16384).evaluate(), (65536, 1024)),
}


def forward(net, x, _):
    with torch.no_grad():
        return net(x)


def step(net, x, grad):
    output = net(x.requires_grad_())
    return torch.autograd.grad(output[1] if isinstance(output, list) else output, [x, *net.parameters()], grad)


def legacy_step(layer, x, grad):
    output = layer.forward(x.detach())
    return layer.backward(x.detach(), [None, grad] if isinstance(output, list) else grad)


def buffers(make):
    layer, shape = make()
    x = randn(*shape).softmax(-1)
    output = layer.cuda().forward(x)
    converted = to_torch(layer)
    nets = {"layer": layer, "to_torch": converted, "compiled": torch.compile(converted, dynamic=False)}
    nets["plain"] = to_torch(layer, kernels=False)
    return nets, x, torch.randn_like(output[1] if isinstance(output, list) else output)


def cases():
    for name, make in LAYERS.items():
        for run, legacy in (forward, lambda layer, x, _: layer.forward(x.detach())), (step, legacy_step):

            def through(route, run=run):
                return lambda nets, x, grad: run(nets[route], x, grad)

            ours = {"layer": through("layer", legacy), "to_torch": through("to_torch"), "compiled": through("compiled")}
            yield Case(
                f"routes {run.__name__}, {name}", partial(buffers, make), ours, {"plain": through("plain")}, None
            )
