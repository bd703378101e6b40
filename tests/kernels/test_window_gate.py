import math

import pytest
import torch
from kernel_cases import TOLERANCE, assert_near, every_dtype, every_layout, laid_out, recording, recordings

import legacy_nn
from legacy_nn import LayerError, nn, ops

every_recording = pytest.mark.parametrize("name", recordings("window_gate.*"))


def softmax_rows(batch, width, device="cpu"):
    return (3 * torch.randn(batch, width)).softmax(1).to(device)


def normal(centres, width, stdv):
    distance = torch.arange(1, width + 1, device=centres.device) - centres[:, None]
    return torch.exp(-(distance**2) / (2 * stdv**2)) / (stdv * math.sqrt(2 * math.pi)), distance


@every_recording
def test_the_operation_gives_the_recordings(name, device):
    z = recording(name, device)
    x = z["input"].requires_grad_()
    settings = z["output_window_size"], z["output_size"], z["input_stdv"], z["output_stdv"], z["lr"]
    indices, output = ops.window_gate(x, *settings, noise=z["noise"] if z["train"] else None)
    output.backward(z["grad_output"])
    assert indices.dtype == torch.int64 and torch.equal(indices, z["output_indice"])
    assert_near(output, z["output"], 5e-5)
    torch.testing.assert_close(x.grad, z["grad_input"], rtol=1e-3, atol=1e-6)
    assert torch.equal(ops.window_gate(x.detach(), *settings, noise=z["noise"] if z["train"] else None)[1], output)


@every_recording
def test_the_module_gives_the_recordings(name, device, monkeypatch):
    z = recording(name, device)
    monkeypatch.setattr(torch.Tensor, "normal_", lambda self, *_: self.copy_(z["noise"]))
    gate = nn.WindowGate(z["output_window_size"], z["output_size"], z["input_stdv"], z["output_stdv"], z["lr"])
    gate.train = bool(z["train"])
    indices, output = gate.forward(z["input"])
    gradInput = gate.backward(z["input"], [indices, z["grad_output"]])
    assert torch.equal(indices, z["output_indice"])
    for got, key in [
        (output, "output"),
        (gradInput, "grad_input"),
        (gate.centroid, "centroid"),
        (gate.normalizedCentroid, "normalized_centroid"),
        (gate.targetCentroid, "target_centroid"),
        (gate.error, "error"),
    ]:
        assert_near(got, z[key], 5e-5)


@every_dtype
@every_layout
def test_every_type_and_layout(dtype, layout, device):
    for batch, width, window in [(0, 8, 8), (3, 1, 1), (70, 32, 32), (9, 37, 21), (5, 1024, 64), (3, 9000, 16)]:
        # The floor keeps the gradient, which divides by the input, within float16.
        x = laid_out(softmax_rows(batch, width, device).clamp(min=2e-5).to(dtype), layout).requires_grad_()
        gradient = laid_out(torch.randn(batch, window).to(device, dtype), layout)
        noise = torch.randn(batch, 2).mul(0.1).to(device, dtype)[:, 1]
        indices, output = ops.window_gate(x, window, 100, width / 8, 4.0, 0.5, noise)
        output.backward(gradient)

        exact = x.detach().double()
        position = 100 * (exact @ torch.arange(1.0, width + 1).to(exact) / width + noise).clamp(0, 1)
        assert torch.equal(indices, (position - window / 2).clamp(1, 101 - window).ceil().long())
        blur, distance = normal(position - (indices - 1), window, 4.0)
        target = (position - 0.5 * (gradient * blur * distance).sum(1) / 16) / 100
        tolerance = max(TOLERANCE[dtype], 5e-5 * (dtype == torch.float32))
        assert output.dtype == dtype
        assert_near(output, blur, tolerance)
        assert_near(x.grad, -normal(target * width, width, width / 8)[0] / (exact + 1e-7), tolerance)


def test_indices_stay_in_range_whatever_the_input(device):
    x = torch.tensor([[math.nan], [math.inf], [-math.inf], [1.0]], device=device)
    for noise in (None, torch.zeros(4, device=device)):
        indices, output = ops.window_gate(x, 3, 2**26 + 1, noise=noise)
        assert indices.min() >= 1 and indices.max() <= 2**26 - 1
        assert output[0].isnan().all()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda x: {"window_size": 11}, ValueError, "from 1 to the output size"),
        (lambda x: {"window_size": 2.5}, ValueError, "whole number"),
        (lambda x: {"input_stdv": 0}, ValueError, "positive"),
        (lambda x: {"x": x[0]}, ValueError, "2 dimensions"),
        (lambda x: {"x": x[:, :0]}, ValueError, "empty"),
        (lambda x: {"x": x.long()}, TypeError, "int64"),
        (lambda x: {"noise": x[:1, 0]}, ValueError, "noise must have shape"),
        (lambda x: {"noise": x[:, 0].double()}, TypeError, "float64"),
        (lambda x: {"noise": x[:, 0].to("cpu" if x.is_cuda else "meta")}, ValueError, "is on"),
    ],
)
def test_bad_arguments(change, error, message, device):
    x = softmax_rows(3, 5, device)
    with pytest.raises(error, match=message):
        ops.window_gate(**{"x": x, "window_size": 4, "output_size": 10} | change(x))


def test_it_compiles_as_one_graph(device):
    x = softmax_rows(6, 20, device).requires_grad_()
    results = []
    for gate in (ops.window_gate, torch.compile(ops.window_gate, fullgraph=True, backend="aot_eager")):
        output = gate(x, 8, 50)[1]
        results.append((output, *torch.autograd.grad(output.square().sum(), x)))
    for got, want in zip(*results, strict=True):
        assert_near(got, want, 5e-5)


def test_lua_defaults():
    gate = nn.WindowGate(8, 100)
    assert (gate.inputStdv, gate.outputStdv, gate.lr, gate.noiseStdv, gate.train) == (2, 4, 0.1, 0.04, True)


def test_noise_is_fresh_for_every_call_and_row(device):
    gate, x = nn.WindowGate(8, 100), torch.full((20_000, 4), 0.2, device=device)
    first, second = (gate.forward(x)[0].double() for _ in range(2))
    assert not torch.equal(first, second)
    assert first[10_000:].std().item() == pytest.approx(4, rel=0.05)
    assert gate.evaluate().forward(x)[0].unique().numel() == 1


def test_the_formula_is_the_module(device):
    gate, x = nn.WindowGate(8, 100).evaluate(), softmax_rows(5, 12, device)
    gradient, leaf = torch.randn(5, 8, device=device), x.clone().requires_grad_()
    indices, output = gate.formula()(leaf)
    output.backward(gradient)
    assert torch.equal(gate.forward(x)[0], indices)
    assert_near(gate.backward(x, {2: gradient}), leaf.grad, 5e-5)


def test_the_module_rejects_what_does_not_fit(device):
    gate, x = nn.WindowGate(4, 10), softmax_rows(3, 5, device)
    gradOutput = [None, torch.ones(3, 4, device=device)]
    with pytest.raises(LayerError, match="last forward had 0"):
        gate.backward(x, gradOutput)
    gate.forward(x)
    with pytest.raises(LayerError, match="must be a table"):
        gate.backward(x, gradOutput[1])
    with pytest.raises(LayerError, match="gradOutput must have shape"):
        gate.backward(x, [None, gradOutput[1][:, :1]])
    gate.outputStdv = 3
    with pytest.raises(LayerError, match="a, b and c"):
        gate.forward(x)


def test_a_saved_gate_has_what_lua_needs_and_can_go_on(tmp_path):
    gate, x, gradOutput = nn.WindowGate(4, 10), softmax_rows(3, 5), [None, torch.randn(3, 4)]
    gate.forward(x)
    legacy_nn.save(tmp_path / "gate.t7", gate)
    loaded = legacy_nn.load(tmp_path / "gate.t7")
    assert loaded.output[0] is loaded.outputIndice and loaded.output[1] is loaded._output
    assert loaded.noise.numel() == 10_000
    assert torch.equal(loaded.backward(x, gradOutput), gate.backward(x, gradOutput))
