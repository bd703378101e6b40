"""What only a GPU can show: streams, graphs, repeatability, 64-bit indices and the fallback."""

import warnings

import pytest
import torch
from kernel_cases import assert_near

from legacy_nn import kernels, nn, nvmatrix, ops
from legacy_nn.cumat import CuMat
from legacy_nn.kernels import extension

pytestmark = pytest.mark.gpu

wrap = CuMat.from_tensor


def gate(x):
    module = nn.WindowGate(x.shape[1], 10**6).evaluate()
    output = module.forward(x)
    return torch.cat([output[1], module.backward(x, [None, x]), module.error[:, None]], 1)


def written(function, shape):
    def call(x):
        out = x.new_ones(shape(x))
        function(out, x)
        return out

    return call


OPERATIONS = {
    "WindowGate": gate,
    "addBias": written(lambda out, x: nvmatrix.addBias(out, x[:, 0]), lambda x: x.shape),
    "gradBias": written(lambda out, x: nvmatrix.gradBias(x, out, 1), lambda x: x.shape[0]),
    "addSumCols": written(lambda out, x: nvmatrix.addSumCols(out, x.view(-1, 64)), lambda x: 64),
    "softmax": lambda x: wrap(x.t()).softmax().tensor,
    "maxRowIndex": lambda x: wrap(x.view(-1, 512).t()).maxRowIndex(),
    "transpose": lambda x: wrap(x.view(-1, 512).t()).transpose().tensor,
    "sigmoid_d": lambda x: wrap(x).sigmoid_d().tensor,
    "col2im": lambda x: wrap(x.t()).col2im(256, 256, 2, 2, 2, 1, 1, 1, 0, 1, 0).tensor,
}
every_operation = pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)


@pytest.fixture
def x():
    """Long rows, so that the sums take two passes."""
    return torch.randn(8, 65536, device="cuda").softmax(1)


def test_the_kernels_are_in_use():
    assert kernels.status().in_use, kernels.status().reason


@every_operation
def test_it_runs_our_kernel(operation, x):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        operation(x)
        torch.cuda.synchronize()
    assert any("legacy_nn::" in event.name for event in profile.events())


@every_operation
def test_every_run_gives_the_same_bits(operation, x):
    first = operation(x)
    assert all(torch.equal(operation(x), first) for _ in range(20))


@every_operation
def test_it_queues_on_the_current_stream_and_does_not_wait(operation, x):
    want, late, stream = operation(x), torch.zeros_like(x), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        operation(late)  # Fills this stream's memory pool, since cudaMalloc may wait.
        torch.cuda._sleep(200_000_000)
        got = operation(late.copy_(x))
        assert not stream.query()
    stream.synchronize()
    assert torch.equal(got, want)


@every_operation
def test_it_replays_in_a_cuda_graph(operation, x):
    want, static, graph = operation(x), torch.zeros_like(x), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = operation(static)
    static.copy_(x)
    graph.replay()
    assert torch.equal(got, want)


def test_the_fallback_warns_once_and_agrees(x, monkeypatch):
    want = {name: operation(x) for name, operation in OPERATIONS.items() if name != "WindowGate"}
    monkeypatch.setattr(extension, "_load_failure", "it was not built")
    extension._runs_on.cache_clear()
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            got = {name: OPERATIONS[name](x) for name in want}
        assert kernels.status() == (False, "it was not built")
    finally:
        extension._runs_on.cache_clear()
    assert [str(warning.message) for warning in caught] == [
        "legacy_nn is using slower PyTorch operations: it was not built"
    ]
    for name in want:
        assert_near(got[name], want[name], 1e-5)


@pytest.fixture
def huge():
    """More than 2^31 elements, all zero but for the last rows."""
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 24 * 2**30:
        pytest.skip("needs 24 GiB of free GPU memory")
    matrix = torch.zeros(2**21 + 8, 1024, dtype=torch.bfloat16, device="cuda")
    matrix[-8:] = torch.randn(8, 1024).softmax(1)
    return matrix


@pytest.mark.parametrize("first", [0, 1], ids=["packed", "misaligned"])
def test_bias_kernels_past_2_to_the_31(huge, first):
    huge = huge[:, first:]
    tail, rows, columns = huge[-8:].clone(), huge.new_empty(len(huge)), huge.new_empty(huge.shape[1])
    nvmatrix.gradBias(huge, rows, 1)
    nvmatrix.addSumCols(columns, huge)
    nvmatrix.addBias(huge, rows)
    assert_near(rows[-8:], tail.double().sum(1), 2**-7)
    assert_near(columns, tail.double().sum(0), 2**-7)
    assert torch.equal(huge[-8:], tail + rows[-8:, None]) and not huge[:-8].any()


def test_one_row_past_2_to_the_31(huge):
    line, total = huge.view(1, -1), huge.new_empty(1)
    assert wrap(huge).sum() == pytest.approx(huge[-8:].double().sum().item(), rel=1e-6)
    assert wrap(line.t()).maxRowIndex() == huge[:-8].numel() + huge[-8:].argmax()
    nvmatrix.gradBias(line, total, 1)
    nvmatrix.addBias(line, total)
    assert total.item() == 8 and line.min() == 8


def test_window_gate_past_2_to_the_31(huge):
    results = []
    for x in (huge, huge[-8:].clone()):
        indices, output = ops.window_gate(x.requires_grad_(), 1024, 4096)
        results.append([t[-8:].clone() for t in (indices, output, *torch.autograd.grad(output, x, x.detach()))])
    assert all(map(torch.equal, *results))


@pytest.mark.parametrize(
    "operation",
    [
        CuMat.softmax,
        CuMat.tanh_d,
        lambda m: wrap(m.transpose().tensor.t()),
        lambda m: m.im2col(32, 32, m.cols, 1, 1, 1, 1, 0, 0, 0, 0).col2im(32, 32, m.cols, 1, 1, 1, 1, 0, 0, 0, 0),
        lambda m: m.pooling_backward(m.cols, m.pooling(m.cols, *(grid := (32, 32, 1, *[2] * 4, *[0] * 4))), *grid),
    ],
    ids=["softmax", "tanh_d", "transpose", "patches", "pooling"],
)
def test_cumat_past_2_to_the_31(huge, operation):
    assert torch.equal(operation(wrap(huge.t())).tensor[:, -8:], operation(wrap(huge[-8:].t())).tensor)
