"""The reference is direct convolution in float64. cuDNN's own float32 gradients can be 1e-2 away from that."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import TOLERANCE, assert_near, every_dtype, recording, recordings

from legacy_nn import ops
from legacy_nn.kernels import fft_passes as kernel
from legacy_nn.kernels.fft_conv import WORKSPACE
from legacy_nn.kernels.fft_plan import SIZES, choose_plan


def random_leaves(device, batch, channels, height, width, maps, kh, kw, dtype=torch.float32):
    shapes = (batch, channels, height, width), (maps, channels, kh, kw), (maps,)
    return [torch.randn(shape, device=device, dtype=dtype, requires_grad=True) for shape in shapes]


def assert_matches_float64(leaves, padding, tolerance=1e-5, draw=torch.randn_like, **options):
    imgs, filters, bias = leaves
    exact = [leaf.detach().double().requires_grad_() for leaf in leaves]
    output = ops.fft_conv(imgs, filters, padding, bias=bias, **options)
    grad = draw(output)
    wanted = [i for i, leaf in enumerate(leaves) if leaf.requires_grad]
    with torch.backends.cudnn.flags(enabled=False):
        reference = F.conv2d(*exact, padding=padding)
        wants = reference, *torch.autograd.grad(reference, [exact[i] for i in wanted], grad.double())
    for got, want in zip((output, *torch.autograd.grad(output, [leaves[i] for i in wanted], grad)), wants, strict=True):
        assert got.dtype == imgs.dtype
        assert_near(got, want, tolerance)


@pytest.mark.parametrize("name", recordings("fft_conv.*"))
def test_recordings(name, device):
    z = recording(name, device)
    leaves = z["imgs"].requires_grad_(), z["filters"].requires_grad_()
    output = ops.fft_conv(*leaves, padding=(z["pad_y"], z["pad_x"]))
    results = output, *torch.autograd.grad(output, leaves, z["convout_grad"])
    for got, key in zip(results, ("convout", "imgs_grad", "filters_grad"), strict=True):
        assert_near(got, z[key], 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "padding"),
    [
        ((1, 1, 1, 1, 1, 1, 1), 0),
        ((2, 3, 4, 5, 2, 7, 9), (2, 2)),  # The filters fit only with the padding.
        ((2, 3, 70, 131, 5, 9, 4), (3, 6)),
        ((1, 2, 3, 300, 3, 1, 11), (40, 0)),  # Some tiles are all padding.
        ((67, 70, 9, 8, 73, 3, 3), 1),  # Every side of the product passes one block.
        ((70, 64, 40, 70, 2, 5, 3), 1),  # One block adds all the tiles of a plane.
        ((1, 2, 100, 70, 2, 33, 33), 0),  # Tiles overlap by half.
        ((1, 2, 90, 80, 2, 41, 37), 5),  # Too large for any tile.
    ],
)
def test_awkward_shapes(shape, padding, device):
    assert_matches_float64(random_leaves(device, *shape), padding)


@pytest.mark.gpu
@pytest.mark.parametrize("size", SIZES)
def test_each_transform_size(size, monkeypatch):
    if size not in kernel._sizes(0):
        pytest.skip("the card has too little shared memory")
    monkeypatch.setattr(kernel, "_sizes", lambda device: (size,))
    assert_matches_float64(random_leaves("cuda", 2, 3, 2 * size + 3, size + 9, 9, 7, 4), (3, 6))
    assert_matches_float64(random_leaves("cuda", 2, 9, size - 3, size - 1, 3, 7, 3), (3, 1))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "padding"),
    [
        ((128, 32, 32, 32, 64, 5, 5), 2),
        ((64, 128, 64, 64, 128, 9, 9), 0),
        ((64, 128, 64, 64, 128, 9, 9), 4),
        ((32, 3, 128, 128, 64, 31, 31), 0),
        ((1, 3, 1080, 1920, 16, 7, 7), 3),
    ],
)
def test_full_size(shape, padding):
    assert_matches_float64(random_leaves("cuda", *shape), padding)


@pytest.mark.gpu
def test_full_size_sums_of_one_sign_do_not_drift():
    leaves = [leaf.detach().abs().requires_grad_() for leaf in random_leaves("cuda", 2048, 8, 12, 12, 8, 5, 5)]
    assert_matches_float64(leaves, 2, draw=torch.rand_like)


@pytest.mark.gpu
def test_full_size_stays_within_the_workspace():
    imgs, filters, _ = random_leaves("cuda", 256, 32, 32, 32, 32, 5, 5)
    grad, workspace = torch.randn_like(imgs), 32 * 2**20
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    ops.fft_conv(imgs, filters, 2, workspace=workspace).backward(grad)
    results = 2 * imgs.nbytes + 2 * filters.nbytes
    assert torch.cuda.max_memory_allocated() - before <= results + workspace


@pytest.mark.parametrize("workspace", [0, 300_000])
def test_a_split_batch(workspace, device):
    assert_matches_float64(random_leaves(device, 7, 3, 20, 20, 4, 5, 5), 2, workspace=workspace)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float64, 1e-13), (torch.float16, 1e-3), (torch.bfloat16, 8e-3)]
)
def test_other_types(dtype, tolerance, device):
    assert_matches_float64(random_leaves(device, 2, 3, 19, 14, 4, 5, 3, dtype), (1, 2), tolerance)


@pytest.mark.parametrize("wanted", range(3))
def test_one_gradient_alone(wanted, device):
    leaves = random_leaves(device, 2, 3, 12, 12, 4, 5, 5)
    assert_matches_float64([leaf.requires_grad_(i == wanted) for i, leaf in enumerate(leaves)], 1)


def test_strided_arguments(device):
    imgs, filters, bias = random_leaves(device, 2, 6, 15, 24, 8, 3, 5)
    leaves = imgs[:, 1:4, :, ::2].transpose(2, 3), filters[::2, 3:], bias[::2]
    assert_matches_float64(leaves, 1, draw=lambda output: torch.randn_like(output[:1]).expand_as(output))


@pytest.mark.gpu
@pytest.mark.parametrize("side", [9, 41], ids=["kernels", "twin"])
@pytest.mark.parametrize("direct", [False, True])
def test_cudnns_default_and_autocast_change_nothing(side, direct, monkeypatch):
    monkeypatch.setattr(kernel, "is_direct_quicker", lambda *_: direct)
    imgs, filters, _ = leaves = random_leaves("cuda", 4, 32, 60, 60, 32, side, side)
    plain = ops.fft_conv(imgs, filters)
    torch.backends.cudnn.allow_tf32 = True
    with torch.autocast("cuda"):
        assert torch.equal(ops.fft_conv(imgs, filters), plain)
    assert_matches_float64(leaves, 1, 2e-5)
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.gpu
def test_tf32_is_used_when_asked_for():
    imgs, filters, _ = leaves = random_leaves("cuda", 67, 70, 19, 18, 73, 5, 5)
    plain = ops.fft_conv(imgs, filters)
    torch.backends.cuda.matmul.allow_tf32 = True
    assert_matches_float64(leaves, 2, 1e-3)
    assert not torch.equal(ops.fft_conv(imgs, filters), plain)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("workspace", [0, 2**30])
def test_half_precision_in_overlapping_tiles(dtype, workspace):
    leaves = random_leaves("cuda", 3, 3, 131, 70, 5, 9, 4, dtype)
    assert_matches_float64(leaves, 2, TOLERANCE[dtype], workspace=workspace)


@pytest.mark.parametrize("wanted", [(0,), (1,), (0, 1, 2)])
def test_the_direct_route(wanted, device, monkeypatch):
    monkeypatch.setattr(kernel, "is_direct_quicker", lambda *_: True)
    monkeypatch.setattr(kernel, "is_twin_slower", lambda *_: True)
    leaves = random_leaves(device, 2, 3, 12, 11, 4, 5, 3)
    assert_matches_float64([leaf.requires_grad_(i in wanted) for i, leaf in enumerate(leaves)], (1, 2))


@pytest.mark.gpu
def test_a_plain_convolution_is_left_to_pytorch_only_without_tf32(monkeypatch):
    monkeypatch.setattr(kernel, "is_direct_quicker", lambda *_: True)
    imgs, filters, bias = random_leaves("cuda", 2, 3, 12, 11, 4, 5, 3)
    assert "Convolution" in ops.fft_conv(imgs, filters, bias=bias).grad_fn.name()
    with pytest.raises(ValueError, match="fft_conv: bias"):
        ops.fft_conv(imgs, filters, bias=bias[:1])
    torch.backends.cudnn.allow_tf32 = True
    assert "FftConv" in ops.fft_conv(imgs, filters).grad_fn.name()


@pytest.mark.gpu
def test_replays_in_a_cuda_graph():
    imgs, filters, _ = (leaf.detach() for leaf in random_leaves("cuda", 2, 3, 20, 20, 4, 5, 5))
    ops.fft_conv(imgs, filters)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = ops.fft_conv(imgs, filters)
    imgs.normal_()
    graph.replay()
    assert torch.equal(output, ops.fft_conv(imgs, filters))


def test_second_derivatives(device):
    def penalty_gradients(convolve, imgs, filters):
        first = torch.autograd.grad(
            convolve(imgs, filters, padding=1).square().sum(), (imgs, filters), create_graph=True
        )
        return torch.autograd.grad(sum(gradient.square().sum() for gradient in first), (imgs, filters))

    leaves = random_leaves(device, 2, 3, 9, 8, 4, 3, 4)[:2]
    wants = penalty_gradients(F.conv2d, *(leaf.double() for leaf in leaves))
    for got, want in zip(penalty_gradients(ops.fft_conv, *leaves), wants, strict=True):
        assert_near(got, want, 1e-5)


def test_compiles_whole(device):
    imgs, filters, _ = random_leaves(device, 2, 3, 9, 8, 4, 3, 4)
    compiled = torch.compile(ops.fft_conv, fullgraph=True, backend="aot_eager")
    assert_near(compiled(imgs, filters, (1, 2)), F.conv2d(imgs.double(), filters.double(), padding=(1, 2)), 1e-5)


@every_dtype
def test_a_nan_stays_in_its_image(dtype, device):
    imgs, filters, _ = (leaf.detach() for leaf in random_leaves(device, 3, 2, 9, 9, 2, 3, 3, dtype))
    imgs[1, 0, 4, 4] = torch.nan
    assert ops.fft_conv(imgs, filters).isnan().flatten(1).any(1).tolist() == [False, True, False]


def test_an_empty_batch(device):
    imgs, filters, _ = random_leaves(device, 0, 2, 9, 9, 4, 3, 3)
    output = ops.fft_conv(imgs, filters)
    output.sum().backward()
    assert output.shape == (0, 4, 7, 7)
    assert not filters.grad.any()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"imgs": torch.ones(3, 8, 8)}, ValueError, "imgs must have 4 dimensions"),
        ({"imgs": torch.ones(1, 2, 8, 8)}, ValueError, "imgs have 2 channels, but filters have 3"),
        ({"imgs": torch.ones(1, 3, 2, 8), "padding": (1, 0)}, ValueError, "5x5 filters are larger than the 4x8"),
        ({"imgs": torch.ones(1, 3, 8, 8).long()}, TypeError, "imgs must be float32"),
        ({"filters": torch.ones(4, 3, 0, 5)}, ValueError, "only the batch may be empty"),
        ({"filters": torch.ones(4, 3, 5, 5).double()}, TypeError, "filters is torch.float64"),
        ({"filters": None}, TypeError, "filters must be a tensor"),
        ({"bias": torch.ones(1)}, ValueError, r"bias must have shape \(4,\)"),
        ({"padding": (1, -1)}, ValueError, "must not be negative"),
        ({"padding": 1.5}, TypeError, "padding must be an integer"),
        ({"padding": (1, 1, 1)}, TypeError, "padding must be an integer"),
        ({"padding": "same"}, TypeError, "padding must be an integer"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        ops.fft_conv(**{"imgs": torch.ones(1, 3, 8, 8), "filters": torch.ones(4, 3, 5, 5)} | change)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 200), st.integers(1, 33), st.integers(0, 40), st.sampled_from(SIZES))
def test_planned_tiles_give_each_output_its_own_inputs(length, side, pad, size):
    outputs = length + 2 * pad - side + 1
    plan = choose_plan((1, 1, length, 1), (1, 1, side, 1), (pad, 0), 2**30, (size, 64)) if outputs > 0 else None
    assert plan or outputs <= 0
    for output in range(outputs):
        tiles = plan.imgs[0]
        tile, within = divmod(output, tiles.step)
        seen = tiles.origin + tile * tiles.step + (within + np.arange(side)) % plan.size
        meant = output - pad + np.arange(side)
        assert tile < tiles.number and within < plan.size
        assert np.array_equal(*(np.where((at >= 0) & (at < length), at, -1) for at in (seen, meant)))


@pytest.mark.parametrize(
    ("imgs", "filters", "pad", "size"),
    [((128, 32, 32, 32), (64, 32, 5, 5), 2, 36), ((64, 128, 64, 64), (128, 128, 9, 9), 0, 36)],
)
def test_the_plan_takes_the_size_that_was_measured_quickest(imgs, filters, pad, size):
    plan = choose_plan(imgs, filters, (pad, pad), WORKSPACE, SIZES)
    assert (plan.size, plan.images_at_once) == (size, imgs[0])
