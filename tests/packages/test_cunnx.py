"""cunnx has no recordings. Each layer is compared with its definition, written sample by sample in float64."""

import math

import pytest
import torch
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.nn.core.activity import map_tensors, tensors_of

pytestmark = pytest.mark.usefixtures("doubles")
BATCH = 5


def chain(*layers, container=nn.Sequential):
    whole = container()
    for layer in layers:
        whole.add(layer)
    return whole


def values(output):
    return next(tensor for tensor in tensors_of(output) if tensor.is_floating_point())


def floating(activity):
    return [tensor for tensor in tensors_of(activity) if tensor.is_floating_point()]


def assert_follows(layer, input, definition, device, tmp_path):
    """On both faces, and with backward whole, split and as an update, `layer` computes `definition(layer, input)`."""
    legacy_nn.save(tmp_path / "layer.t7", layer)
    free = map_tensors(lambda tensor: tensor.clone().requires_grad_(tensor.is_floating_point()), input)
    weights = [weight.requires_grad_() for weight in layer.parameters()[0]]
    y = definition(layer, free)
    grad = torch.randn_like(y)
    gradients = torch.autograd.grad(y, floating(free) + weights, grad, materialize_grads=True)
    grad_x, grad_weights = gradients[: len(floating(free))], gradients[len(floating(free)) :]

    input, grad = map_tensors(lambda tensor: tensor.to(device), [input, grad])
    for route in ("whole", "split", "update"):
        model = legacy_nn.load(tmp_path / "layer.t7", device=device)
        with torch.inference_mode():
            output = model.forward(input)
            gradOutput = map_tensors(torch.ones_like, output)
            values(gradOutput).copy_(grad)
            if route == "whole":
                model.backward(input, gradOutput, 0.5)
            elif route == "split":
                model.updateGradInput(input, gradOutput)
                model.accGradParameters(input, gradOutput, 0.5)
            else:
                model.backwardUpdate(input, gradOutput, 1)
        if route != "update":
            model.updateParameters(2)
        stepped = [weight - gradient for weight, gradient in zip(weights, grad_weights, strict=True)]
        found = [values(output), floating(model.gradInput), model.parameters()[0]]
        assert_close(found, [y, grad_x, stepped], check_device=False)

    free = map_tensors(lambda tensor: tensor.requires_grad_(tensor.is_floating_point()), input)
    converted = values(legacy_nn.to_torch(legacy_nn.load(tmp_path / "layer.t7", device=device))(free))
    found = torch.autograd.grad(converted, floating(free), grad, materialize_grads=True)
    assert_close([converted, found], [y, grad_x], check_device=False)


def starts(last):
    return torch.tensor([1, last, 2, 2, last - 1])


def gate(blocks, used):
    return [torch.randint(1, blocks + 1, (BATCH, used)), torch.randn(BATCH, used)]


def window_sparse(m, input):
    x, inputs, outputs = (*input, [1] * BATCH)[:3]
    spans = [slice(o - 1, o - 1 + m.outputWindowSize) for o in outputs]
    return torch.stack(
        [m.weight[o, i - 1 : i - 1 + len(row)] @ row + m.bias[o] for row, i, o in zip(x, inputs, spans, strict=True)]
    )


def block_sparse(m, x, inputs, outputs, scales):
    def block(k, o):
        return m.bias[o - 1] + sum(m.weight[o - 1, i - 1] @ part for i, part in zip(inputs[k], x[k], strict=True))

    rows = [torch.stack([block(k, o) for o in outputs[k]]) for k in range(BATCH)]
    return torch.stack(rows) * scales[:, :, None]


def from_dense(m, input):
    return block_sparse(m, input[0][:, None], [[1]] * BATCH, *input[1])


def between_sparse(m, input):
    return block_sparse(m, input[0][0], input[0][1][0], *input[1])


def to_dense(m, input):
    return block_sparse(m, input[0], input[1][0], [[1]] * BATCH, torch.ones(BATCH, 1))[:, 0]


@pytest.mark.parametrize("entries", [2, 3])
def test_window_sparse(entries, device, tmp_path):
    input = [torch.randn(BATCH, 4), starts(7), starts(6).flip(0)][:entries]
    assert_follows(nn.WindowSparse(10, 8, 3), input, window_sparse, device, tmp_path)


def test_block_sparse(device, tmp_path):
    sparse, scales_of_zero = [torch.randn(BATCH, 2, 3), gate(4, 2)], gate(6, 3)
    scales_of_zero[1][0] = 0
    assert_follows(nn.BlockSparse(1, 3, 6, 2), [torch.randn(BATCH, 3), scales_of_zero], from_dense, device, tmp_path)
    assert_follows(nn.BlockSparse(4, 3, 6, 2, True), [sparse, gate(6, 3)], between_sparse, device, tmp_path)
    assert_follows(nn.BlockSparse(4, 3, 1, 2), sparse, to_dense, device, tmp_path)


def test_block_parameters_are_views():
    layer = nn.BlockSparse(4, 3, 6, 2)
    (weight, _), (_, gradBias) = layer.getBlockParameters(4, 5)
    assert weight.data_ptr() == layer.weight[4, 3].data_ptr()
    assert gradBias.data_ptr() == layer.gradBias[4].data_ptr()


@pytest.mark.parametrize("bad", [0, -1, 8])
def test_index_out_of_range(bad, device):
    indices = torch.full((BATCH,), bad)
    with pytest.raises(Exception, match=rf"inputIndice holds {bad}, which is outside 1\.\.7"):
        nn.WindowSparse(10, 8, 3).to(device).forward([torch.randn(BATCH, 4, device=device), indices])
    input = [torch.randn(BATCH, 3, device=device), [indices[:, None], torch.ones(BATCH, 1, device=device)]]
    with pytest.raises(Exception, match=rf"outputIndice holds {bad}, which is outside 1\.\.7"):
        nn.BlockSparse(1, 3, 7, 2).to(device).forward(input)


def k_best(x, k):
    places = torch.tensor([[j + k * int(row[j::k].argmax()) for j in range(k)] for row in x])
    return places + 1, x.gather(1, places)


@pytest.mark.parametrize(("columns", "k"), [(4, 4), (13, 1), (70, 8), (70, 32)])
def test_lazy_k_best(columns, k, device, tmp_path):
    x = torch.randn(BATCH, columns)
    assert torch.equal(nn.LazyKBest(k).forward(x)[0], k_best(x, k)[0])
    assert_follows(nn.LazyKBest(k), x, lambda _, x: k_best(x, k)[1], device, tmp_path)


def test_lazy_k_best_ties_go_to_the_thread_that_survives():
    x = torch.zeros(3, 40)
    x[1, [1, 2]] = x[2, [4, 32]] = 1
    assert nn.LazyKBest(1).forward(x)[0].flatten().tolist() == [1, 3, 33]


def test_sort(device, tmp_path):
    x = torch.tensor([[3.0, 1, 2], [0, 5, 0]])
    assert nn.Sort().forward(x)[0].tolist() == [[2, 3, 1], [1, 3, 2]]
    assert_follows(nn.Sort(1, True), x, lambda _, x: torch.stack([x.amax(0), x.amin(0)]), device, tmp_path)


def window_gate2(m, x):
    width, size = x.shape[1], x.shape[1] * m.outputWindowSize // m.outputSize
    indices, rows = [], []
    for row in x:
        p = m.outputSize * sum(value * i for i, value in enumerate(row.tolist(), 1)) / width
        indices.append(math.ceil(max(min(p - m.outputWindowSize / 2, m.outputSize - m.outputWindowSize + 1), 1)))
        first = math.ceil(max(min(p / width - size / 2, width - size + 1), 1))
        rows.append(
            torch.cat([row, torch.zeros(1)])[first : first + size].repeat_interleave(m.outputWindowSize // size)
        )
    return torch.tensor(indices), torch.stack(rows)


def test_window_gate2(device, tmp_path):
    layer, x = nn.WindowGate2(48, 96).evaluate(), (4 * torch.randn(BATCH, 8)).softmax(1)
    x[0] = torch.eye(8)[-1]
    assert torch.equal(layer.forward(x)[0], window_gate2(layer, x)[0])
    assert_follows(layer, x, lambda m, x: window_gate2(m, x)[1], device, tmp_path)
    with pytest.raises(Exception, match="whole number above 3"):
        layer.forward(x[:, :6])


def test_window_gate2_backward_keeps_the_noise_of_its_forward():
    layer, x = nn.WindowGate2(48, 96, noiseStdv=0.5), torch.randn(50, 8).softmax(1)
    y = layer.forward(x)[1]
    grad = torch.randn_like(y)
    assert_close((layer.backward(x, [None, grad]) * x).sum(1), (grad * y).sum(1))


def linear(m, x):
    return x @ m.weight.T + m.bias


@pytest.mark.parametrize("dense", [True, False])
def test_window_mixture(dense, device, tmp_path):
    def definition(m, input):
        x, input_starts = (input, [1] * BATCH) if dense else input
        indices, scales = window_gate2(m.gater.get(4), linear(m.gater.get(2), x).softmax(1))
        return window_sparse(m.expert, [x, input_starts, indices]) * scales

    gater = chain(nn.Identity() if dense else nn.SelectTable(1), nn.Linear(4, 8), nn.SoftMax(), nn.WindowGate2(8, 16))
    layer = nn.WindowMixture(nn.WindowSparse(10, 16, 8), gater, 1 if dense else None).evaluate()
    x = torch.randn(BATCH, 4)
    assert_follows(layer, x if dense else [x, starts(7)], definition, device, tmp_path)


def block_mixture(depth, *scales):
    def squashed(layer):
        return chain(layer, chain(nn.Tanh(), nn.Identity(), container=nn.ParallelTable))

    gates = [chain(nn.Linear(3, 6), nn.LazyKBest(2)) for _ in range(depth - 1)]
    middle = [squashed(nn.BlockSparse(6, 4, 6, 4)) for _ in range(depth - 2)]
    experts = [squashed(nn.BlockSparse(1, 3, 6, 4)), *middle, nn.BlockSparse(6, 4, 1, 2)]
    return nn.BlockMixture(experts, gates[0] if depth == 2 else chain(*gates, container=nn.ConcatTable), *scales)


@pytest.mark.parametrize("depth", [2, 4])
def test_block_mixture(depth, device, tmp_path):
    def definition(m, x):
        gates = [k_best(linear(layer, x), 2) for layer in m.gater.findModules("nn.Linear")[0]]
        first, *middle, last = m.findModules("nn.BlockSparse")[0]
        sparse = [from_dense(first, [x, gates[0]]).tanh(), gates[0]]
        for layer, pair in zip(middle, gates[1:], strict=True):
            sparse = [between_sparse(layer, [sparse, pair]).tanh(), pair]
        return to_dense(last, sparse)

    assert_follows(block_mixture(depth), torch.randn(BATCH, 3), definition, device, tmp_path)


@pytest.mark.parametrize("scales", [(2, 0), (0, 3)])
def test_block_mixture_scales_the_learning_rate(scales):
    layer, x, grad = block_mixture(3, *scales), torch.randn(BATCH, 3), torch.randn(BATCH, 2)
    direct, plain = layer.clone(), layer.clone()
    plain.expertScale = plain.gaterScale = 1
    for model in (layer, direct, plain):
        model.forward(x)
    assert_close(layer.backward(x, grad), plain.backward(x, grad))
    layer.updateParameters(0.1)
    direct.backwardUpdate(x, grad, 0.1)
    for part in plain.modules:
        part.updateParameters(0.1 * scales[part is plain.gater])
    assert_close([layer.parameters()[0], direct.parameters()[0]], [plain.parameters()[0]] * 2)


def test_noisy_relu_adapts_its_thresholds(device):
    layer, threshold, mean = nn.NoisyReLU(0.2, 0.5, (0.5, 2, 0.1), 0).to(device), torch.zeros(3, device=device), 0
    for alpha in (1, 0.3, 0.1, 0.1):
        x, grad = torch.randn(2, BATCH, 3, device=device)
        active = x > threshold
        wanted = [torch.where(active, x, 0) - threshold] * 2 + [grad * active]
        assert_close([legacy_nn.to_torch(layer)(x), layer.forward(x), layer.backward(x, grad)], wanted)
        mean = (1 - alpha) * mean + alpha * active.double().mean(0)
        threshold = threshold + 0.5 * (mean - 0.2)
    assert_close(layer.threshold[0], threshold)
    with pytest.raises(Exception, match="3 columns"):
        layer.forward(x[:, :1])


def test_noisy_relu_is_noisy_only_in_training():
    layer, x = nn.NoisyReLU(std=2), torch.full((2000, 2), 50.0)
    assert layer.forward(x).std() == pytest.approx(2, rel=0.05)
    assert torch.equal(layer.evaluate().forward(x), x)


def test_multinomial_statistics_forgets_old_batches():
    layer, batches = nn.MultinomialStatistics(2), torch.rand(5, 3, 4)
    for count, x in enumerate(batches, 1):
        assert layer.forward(x) is x
        recent = batches[max(count - 2, 0) : count]
        assert_close(layer.prob[0], recent.sum((0, 1)) / recent.sum())


def test_type_decorator(device, tmp_path):
    layer = nn.TypeDecorator(nn.Linear(3, 2))
    model = chain(layer, nn.Linear(2, 2)).float()
    assert [weight.dtype for weight in model.parameters()[0][::2]] == [torch.float64, torch.float32]
    assert_follows(layer, torch.randn(BATCH, 3), lambda m, x: linear(m.module, x), device, tmp_path)
