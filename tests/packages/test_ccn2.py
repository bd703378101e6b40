"""ccn2 has no recordings. Each layer is compared with its definition, written pixel by pixel in float64."""

import itertools
import math

import pytest
import torch

import legacy_nn
from legacy_nn.packages import ccn2

pytestmark = pytest.mark.usefixtures("doubles")


def windows(length, size, stride, padding=0):
    return [
        range(i * stride - padding, i * stride - padding + size)
        for i in range(math.ceil((length + 2 * padding - size) / stride + 1))
    ]


def inside(span, length):
    return slice(max(span.start, 0), min(span.stop, length))


def pixels(spans, value):
    return torch.stack([torch.stack([value(rows, columns) for columns in spans], 1) for rows in spans], 1)


def convolution(m, x):
    spans, groups = windows(x.shape[1], m.kH, m.dH, m.padding), getattr(m, "groups", 1)
    weights = m.weight.view(-1, len(x) // groups, m.kH, m.kH, groups, m.nOutputPlane // groups)

    def value(rows, columns):
        weight = weights[(spans.index(rows) * len(spans) + spans.index(columns)) % len(weights)]
        total = m.bias[: m.nOutputPlane, None].expand(-1, x.shape[3])
        for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns)):
            if 0 <= row < x.shape[1] and 0 <= column < x.shape[1]:
                seen = x[:, row, column].unflatten(0, (groups, -1))
                total = total + torch.einsum("cgf,gcn->gfn", weight[:, i, j], seen).flatten(0, 1)
        return total

    return pixels(spans, value)


def pooling(m, x):
    reduce, n = torch.amax if isinstance(m, ccn2.SpatialMaxPooling) else torch.mean, x.shape[1]
    return pixels(windows(n, m.kW, m.dW), lambda r, c: reduce(x[:, inside(r, n), inside(c, n)], (1, 2)))


def cross_pooling(m, x):
    return torch.stack([x[inside(span, len(x))].amax(0) for span in windows(len(x), m.kD, m.dD)])


def around(length, size):
    return [inside(range(i - size // 2, i - size // 2 + size), length) for i in range(length)]


def response(m, x):
    sums = pixels(around(x.shape[1], m.size), lambda r, c: x[:, r, c].square().sum((1, 2)))
    return x / (2 + 0.6 / m.size**2 * sums) ** 0.4


def cross_response(m, x):
    blocks = [slice(c - c % m.size, c - c % m.size + m.size) for c in range(len(x))]
    sums = torch.stack([x[span].square().sum(0) for span in (blocks if m.blocked else around(len(x), m.size))])
    return x / (2 + 0.6 / m.size * sums) ** 0.4


def resize(m, x):
    n, size = x.shape[1], m.tgtsize or x.shape[1]
    places = [max(0, min(n - 1.01, i * m.scale + n / 2 - size / 2 * m.scale)) for i in range(size)]
    hats = torch.tensor([[max(0, 1 - abs(place - j)) for j in range(n)] for place in places])
    return torch.einsum("yi,xj,cijn->cyxn", hats, hats, x)


CASES = [
    ("SpatialConvolution", (6, 4, 3), convolution),
    ("SpatialConvolution", (6, 4, 4, 2, 1, 2), convolution),
    ("SpatialConvolution", (6, 4, 4, 2, 1, 2, 3), convolution),
    ("SpatialConvolution", (6, 4, 2, None, None, None, 1), convolution),
    ("SpatialConvolutionLocal", (6, 4, 7, 4, 2, 1), convolution),
    *(("SpatialMaxPooling", sizes, pooling) for sizes in [(2,), (4, 2), (8, 3)]),
    *(("SpatialAvgPooling", sizes, pooling) for sizes in [(2,), (4, 2), (8, 3)]),
    *(("SpatialCrossMaxPooling", sizes, cross_pooling) for sizes in [(2,), (3, 2)]),
    *(("SpatialResponseNormalization", (size, 0.6, 0.4, 2), response) for size in (3, 4)),
    *(("SpatialCrossResponseNormalization", (size, 0.6, 0.4, 2), cross_response) for size in (3, 4)),
    ("SpatialCrossResponseNormalization", (4, 0.6, 0.4, 2, True), cross_response),
    *(("SpatialResizeBilinear", settings, resize) for settings in [(), (1.7, 4), (0.6, 12)]),
]


@pytest.mark.parametrize(("name", "arguments", "definition"), CASES, ids=[f"{case[0]}{case[1]}" for case in CASES])
def test_follows_its_definition(name, arguments, definition, device, tmp_path):
    legacy_nn.save(tmp_path / "layer.t7", getattr(ccn2, name)(*arguments))
    layer, twin = legacy_nn.load(tmp_path / "layer.t7", device=device), legacy_nn.load(tmp_path / "layer.t7")
    x = torch.randn(6, 7, 7, 3)
    leaves = [tensor.requires_grad_() for tensor in (x, *twin.parameters()[0])]
    y = definition(twin, x)
    grad = torch.randn_like(y)
    grad_x, *grad_parameters = torch.autograd.grad(y, leaves, grad)
    x, grad = x.detach().to(device), grad.to(device)

    output = layer.forward(x)
    layer.backward(x, grad)
    gradInput = layer.backward(x, grad, 0.5)  # It overwrites the first call's gradients.
    found = [output, gradInput, *(2 * gradient for gradient in layer.parameters()[1])]
    torch.testing.assert_close(found, [y, grad_x, *grad_parameters], check_device=False)
    assert output.is_contiguous()

    converted = legacy_nn.to_torch(layer)(x.requires_grad_())
    torch.testing.assert_close([converted, *torch.autograd.grad(converted, x, grad)], [y, grad_x], check_device=False)


@pytest.mark.parametrize(("layer", "count"), [(ccn2.SpatialMaxPooling(2), 2), (ccn2.SpatialCrossMaxPooling(2), 1)])
def test_every_tied_maximum_gets_the_gradient(layer, count):
    x = torch.zeros(2, 2, 2, 1)
    assert len(y := layer.forward(x)) == count
    assert torch.equal(layer.backward(x, torch.ones_like(y)), torch.ones_like(x))


def test_backward_update_steps_the_weights():
    layer, x = ccn2.SpatialConvolution(2, 4, 3), torch.randn(2, 5, 5, 3)
    twin, grad = layer.clone(), torch.randn_like(layer.forward(x))
    layer.backwardUpdate(x, grad, 0.1)
    twin.backward(x, grad)
    twin.updateParameters(0.1)
    torch.testing.assert_close(layer.parameters()[0], twin.parameters()[0])


@pytest.mark.parametrize(
    ("layer", "shape", "message"),
    [
        (ccn2.SpatialConvolution(3, 4, 3), (3, 5, 6, 2), "square"),
        (ccn2.SpatialConvolution(3, 4, 3), (2, 5, 5, 3), "3 planes"),
        (ccn2.SpatialConvolution(3, 4, 3), (3, 2, 2, 3), "too small"),
        (ccn2.SpatialConvolutionLocal(3, 4, 6, 3), (3, 5, 5, 2), "weights for size 4"),
        (ccn2.SpatialMaxPooling(1, 3), (3, 5, 5, 2), "last window"),
        (ccn2.SpatialCrossResponseNormalization(3), (5, 5, 2), "square"),
    ],
)
def test_bad_input(layer, shape, message):
    with pytest.raises(Exception, match=message):
        layer.forward(torch.randn(shape))
