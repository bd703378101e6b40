"""The kernels as operators of torch.library, under torch.compile, and in converted models."""

import runpy

import pytest
import torch
import torch.nn.functional as F
from kernel_cases import assert_near, spherical_map

import legacy_nn
from legacy_nn import nn, ops

operators = torch.ops.legacy_nn


def leaves(device, *shapes):
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


def convolution(device):
    return *leaves(device, (2, 3, 9, 8), (4, 3, 3, 4), (4,)), [1, 2], 2**30


def spherical(device, kind):
    rows = (30, 8) if kind == "conv" else (8, 30)
    map = spherical_map(kind, 30, 8, 3).to(device)
    return *leaves(device, (rows[0], 4), (3, 8, 4), (8,)), map, kind == "conv", rows[1], False


def gate(device):
    return torch.rand(5, 7, device=device, requires_grad=True), None, 4, 20, 2.0, 2.0, 0.1


CALLS = {
    "fft_conv": (operators.fft_conv, convolution),
    "fft_conv_forward": (operators.fft_conv_forward, lambda device: (*convolution(device), [False, False])),
    "spherical_conv": (operators.spherical, lambda device: spherical(device, "conv")),
    "spherical_deconv": (operators.spherical, lambda device: spherical(device, "deconv")),
    "window_gate": (operators.window_gate, gate),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_opcheck(name, device):
    operator, arguments = CALLS[name]
    assert set(torch.library.opcheck(operator.default, arguments(device)).values()) == {"SUCCESS"}


@pytest.mark.parametrize("workspace", [0, 2**30], ids=["split", "whole"])
def test_kept_spectra_have_the_declared_shapes(workspace, device):
    arguments = *convolution(device)[:-1], workspace, [True, True]
    checks = ("test_schema", "test_faketensor")
    assert set(torch.library.opcheck(operators.fft_conv_forward.default, arguments, test_utils=checks)) == set(checks)


@pytest.mark.parametrize("operator", ["fft_conv", "fft_conv_forward"])
def test_fft_operator_has_the_derivatives_of_a_convolution(operator, device):
    def derivatives(output, imgs, filters, bias):
        first = torch.autograd.grad(output.square().sum(), (imgs, filters, bias), retain_graph=True)
        (again,) = torch.autograd.grad(output.square().sum(), imgs, create_graph=True)
        return output, *first, *torch.autograd.grad(again.square().sum(), filters)

    *tensors, padding, workspace = convolution(device)
    if operator == "fft_conv":
        output = operators.fft_conv(*tensors, padding, workspace)
    else:
        output = operators.fft_conv_forward(*tensors, padding, workspace, [True, True])[0]
    exact = [tensor.double() for tensor in tensors]
    wanted = derivatives(F.conv2d(*exact, padding=padding), *exact)
    for got, want in zip(derivatives(output, *tensors), wanted, strict=True):
        assert_near(got, want, 1e-5)


LAYERS = {
    "fft": (lambda: nn.SpatialConvolutionFFT(2, 3, 5, 3, 1, 1, 2, 0), (2, 2, 8, 9)),
    "fft of one image": (lambda: nn.SpatialConvolutionFFT(2, 3, 3, 3).noBias(), (2, 8, 9)),
    "conv": (lambda: nn.SphericalConvolution(4, 8, 3, spherical_map("conv", 300, 80, 3)), (300, 4)),
    "deconv": (lambda: nn.SphericalDeconvolution(4, 8, 3, spherical_map("deconv", 300, 80, 3)).noBias(), (80, 4)),
    "gate": (lambda: nn.WindowGate(4, 20).evaluate(), (5, 7)),
}
every_layer = pytest.mark.parametrize("name", LAYERS)


def layer_and_input(name, device):
    make, shape = LAYERS[name]
    return make().to(device), torch.rand(shape, device=device).softmax(-1)  # as WindowGate expects


def values(output):
    return output[1] if isinstance(output, list) else output


def assert_trains_as(net, layer, x):
    output = values(net(x.requires_grad_()))
    grad = torch.randn_like(output)
    found = torch.autograd.grad(output, [x, *net.parameters()], grad)
    layer.zeroGradParameters()
    assert_near(output, values(layer.forward(x.detach())), 1e-5)
    gradInput = layer.backward(x.detach(), [None, grad] if isinstance(layer.output, list) else grad)
    for got, want in zip(found, [gradInput, *layer.parameters()[1]], strict=True):
        assert_near(got, want, 1e-5)


@every_layer
@pytest.mark.parametrize("kernels", [True, False])
def test_converted_layers(name, kernels, device):
    layer, x = layer_and_input(name, device)
    assert_trains_as(legacy_nn.to_torch(layer, kernels=kernels), layer, x)


@every_layer
@pytest.mark.slow
def test_compiled_layers(name, device):
    layer, x = layer_and_input(name, device)
    backend = "inductor" if device == "cuda" else "aot_eager"
    assert_trains_as(torch.compile(legacy_nn.to_torch(layer), fullgraph=True, backend=backend), layer, x)


@every_layer
@pytest.mark.gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_converted_layers_run_our_kernels(name, compiled):
    layer, x = layer_and_input(name, "cuda")
    net = torch.compile(legacy_nn.to_torch(layer), disable=not compiled)
    net(x)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        net(x)
        torch.cuda.synchronize()
    assert any("legacy_nn::" in event.name for event in profile.events())


@every_layer
def test_source_is_free_of_us_and_shares_the_state_dict(name, tmp_path):
    layer, x = layer_and_input(name, "cpu")
    legacy_nn.to_source(layer, tmp_path)
    assert "legacy_nn" not in (tmp_path / "model.py").read_text()
    net = runpy.run_path(str(tmp_path / "model.py"))["load"]()
    assert_trains_as(net, layer, x)
    assert net.state_dict().keys() == legacy_nn.to_torch(layer).state_dict().keys()


@every_layer
@pytest.mark.slow
def test_export_is_free_of_us(name, device):
    layer, x = layer_and_input(name, device)
    program = torch.export.export(legacy_nn.to_torch(layer), (x,), strict=False)
    assert not any("legacy_nn" in str(node.target) for node in program.graph.nodes)
    assert_near(values(program.module()(x)), values(layer.forward(x)), 1e-5)


@pytest.mark.parametrize("trace", [torch.jit.script, torch.fx.symbolic_trace])
def test_the_converted_fft_layer_can_be_traced_as_any_convolution(trace):
    layer, x = layer_and_input("fft", "cpu")
    assert_near(trace(legacy_nn.to_torch(layer))(x), layer.forward(x), 1e-5)


@pytest.mark.parametrize("name", ["fft", "conv"])
def test_converted_layers_follow_autocast(name, device):
    layer, x = layer_and_input(name, device)
    with torch.autocast(device, torch.bfloat16):
        output = legacy_nn.to_torch(layer)(x.bfloat16())
    assert output.dtype is torch.bfloat16
    assert_near(output, layer.forward(x), 2e-2)


@pytest.mark.slow
def test_one_graph_serves_every_batch_size(device):
    compiled = torch.compile(ops.fft_conv, fullgraph=True, dynamic=True, backend="aot_eager")
    for batch in (2, 3, 5):
        imgs, filters = leaves(device, (batch, 3, 9, 8), (4, 3, 3, 4))
        got, want = compiled(imgs, filters, 1), F.conv2d(imgs.double(), filters.double(), padding=1)
        assert_near(*(torch.autograd.grad(y.square().sum(), filters)[0] for y in (got, want)), 1e-5)


@pytest.mark.gpu
def test_a_map_that_changed_unseen_is_planned_again():
    x, filter, bias, map, *options = spherical("cuda", "conv")
    operators.spherical(x, filter, bias, map, *options)
    map.data[:, 1] = (map[:, 1] + 1) % 3
    want = ops.spherical_conv(x, filter, bias, map.clone())
    assert torch.equal(operators.spherical(x, filter, bias, map, *options), want)


@pytest.mark.gpu
def test_a_compilers_cuda_graph_follows_the_map():
    x, filter, bias = (leaf.detach() for leaf in spherical("cuda", "conv")[:3])
    compiled = torch.compile(lambda map: ops.spherical_conv(2 * x, filter, bias, map, 8).relu(), mode="reduce-overhead")
    for _ in range(4):
        map = spherical_map("conv", 30, 8, 3).cuda()
        assert_near(compiled(map), ops.spherical_conv(2 * x, filter, bias, map, 8).relu(), 1e-5)
