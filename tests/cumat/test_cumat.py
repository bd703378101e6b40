"""CuMat beyond its recordings: other types, layouts and sizes, its memory, and the original's bugs."""

import copy
import itertools
import math
import pickle

import numpy as np
import pytest
import torch
from kernel_cases import TOLERANCE, assert_near, every_dtype, every_layout, gaps_are_untouched, laid_out

from legacy_nn.cumat import CuMat

wrap = CuMat.from_tensor

# A call on matrices a, b and a result r, and the same in torch operations. `a` is positive.
FORMULAS = {
    "log": (lambda a, b, r: a.log(r, 0.5), lambda a, b: (a + 0.5).log()),
    "exp": (lambda a, b, r: b.exp(r), lambda a, b: (b + 1e-8).exp()),
    "sqrt": (lambda a, b, r: a.sqrt(r), lambda a, b: (a + 1e-8).sqrt()),
    "sqrt_d": (lambda a, b, r: a.sqrt_d(r), lambda a, b: 0.5 / (a + 1e-8).sqrt()),
    "inverse_d": (lambda a, b, r: a.inverse_d(r), lambda a, b: -((a + 1e-8) ** -2)),
    "div": (lambda a, b, r: a.div(3, r), lambda a, b: 3 / a),
    "sigmoid_d": (lambda a, b, r: b.sigmoid_d(r), lambda a, b: b.sigmoid() * (1 - b.sigmoid())),
    "tanh_d": (lambda a, b, r: b.tanh_d(r), lambda a, b: 1 - b.tanh() ** 2),
    "prelu": (lambda a, b, r: b.prelu(a, r), lambda a, b: b.clamp(min=0) + a * b.clamp(max=0)),
    "plus_util": (lambda a, b, r: a.plus_util(2, -3, b, r), lambda a, b: 2 * a - 3 * b),
    "mul": (lambda a, b, r: a.mul(b, r), lambda a, b: a * b),
    "adam": (lambda a, b, r: b.adam(a, r, 0.1, 0.5), lambda a, b: 0.1 * b / (a.sqrt() + 0.5)),
    "softmax": (lambda a, b, r: b.softmax(r), lambda a, b: b.softmax(0)),
    "transpose": (lambda a, b, r: b.transpose().transpose(r), lambda a, b: b),
    "dot_product": (lambda a, b, r: a.dot_product(b), lambda a, b: (a * b).sum(0, keepdim=True)),
    "batch_sum": (lambda a, b, r: a.batch_sum(), lambda a, b: a.sum(1, keepdim=True)),
    "scale columns": (lambda a, b, r: a.mat_vec_mul(b.sliceRows(0, 1), r, 1), lambda a, b: a * b[:1]),
    "scale rows": (lambda a, b, r: a.mat_vec_mul(wrap(b.tensor[:, :1]), r, 0), lambda a, b: a * b[:, :1]),
}


@every_dtype
@every_layout
def test_every_type_and_layout(dtype, layout, device):
    for shape in [(1, 1), (35, 13), (136, 72)]:
        a = laid_out(torch.rand(shape).add(0.5).to(device, dtype), layout)
        b = laid_out(torch.randn(shape).to(device, dtype), "column-major")
        for call, formula in FORMULAS.values():
            r = laid_out(torch.zeros_like(a), layout)
            assert_near(call(wrap(a), wrap(b), wrap(r)).tensor, formula(a.double(), b.double()), TOLERANCE[dtype])
            assert gaps_are_untouched(r)


@pytest.mark.parametrize("name", FORMULAS)
def test_the_result_may_be_an_operand_or_overlap_one(name, device):
    call, formula = FORMULAS[name]
    for place in range(3):
        memory = torch.rand(61, 200, device=device).add(0.5).t()
        a, b, between = memory[:, :30], memory[:, 31:], memory[:, 15:45]
        want = formula(a.double(), b.double())
        assert_near(call(wrap(a), wrap(b), wrap([a, b, between][place])).tensor, want, 1e-5)


@pytest.mark.parametrize("name", FORMULAS)
def test_autograd_follows(name, device):
    a, b = (torch.rand(3, 4, dtype=torch.float64, device=device).add(0.5).requires_grad_() for _ in range(2))

    def in_place(a, b):
        r = wrap(b.clone())
        return FORMULAS[name][0](wrap(a), r, r).tensor

    assert torch.autograd.gradcheck(in_place, (a, b))


def test_autograd_follows_a_small_network(device):
    def network(image, weight):
        features = wrap(image).im2col(4, 4, 2, 3, 3, 1, 1, 1, 1, 1, 1).dot(wrap(weight)).tanh()
        features *= features
        return features.pooling(3, 4, 4, 1, 2, 2, 2, 2, 0, 0, 0, 0).softmax().tensor

    shapes = (16, 2), (18, 3)
    leaves = [torch.randn(shape, dtype=torch.float64, device=device).mul(0.3).requires_grad_() for shape in shapes]
    assert torch.autograd.gradcheck(network, leaves, fast_mode=True)


@pytest.mark.parametrize("rows", [3, 1000, 4099, 8192, 40_000, 50_257])
def test_softmax_of_any_length(rows, device):
    x = torch.randn(3, rows, device=device).t() * 10 - 200
    x[1 : rows // 2 + 1] = -math.inf
    torch.testing.assert_close(wrap(x).softmax().tensor, x.double().softmax(0).float(), rtol=1e-4, atol=1e-30)


@pytest.mark.gpu
@every_dtype
@pytest.mark.parametrize("layout", ["row-major", "padded rows", "misaligned"])
@pytest.mark.parametrize("rows", [2049, 32_767, 32_768, 40_003])
def test_softmax_of_columns_that_start_within_a_pack(rows, layout, dtype):
    x, r = (laid_out(torch.randn(9, rows).mul(3).to("cuda", dtype), layout).t() for _ in range(2))
    x[[0, -1]] += 12
    assert_near(wrap(x).softmax(wrap(r)).tensor, x.double().softmax(0), TOLERANCE[dtype])
    assert gaps_are_untouched(r)


@pytest.mark.gpu
@pytest.mark.parametrize("layout", ["row-major", "padded rows"])
@pytest.mark.parametrize("shape", [(600, 1801), (400_001, 3)])
def test_softmax_and_sum_of_a_deep_row_major_matrix(shape, layout):
    x = laid_out(torch.randn(shape, device="cuda").add(1), layout)
    want = x.double().softmax(0)
    assert wrap(x).sum() == pytest.approx(x.double().sum().item(), rel=1e-6)
    assert_near(wrap(x).softmax(wrap(x)).tensor, want, 1e-5)
    assert gaps_are_untouched(x)


@every_dtype
@pytest.mark.parametrize("shape", [(5003, 2), (5003, 3), (2500, 15), (3, 5003), (15, 2500)])
def test_narrow_matrices_that_lie_across_their_result(shape, dtype, device):
    x = torch.randn(shape).to(device, dtype)
    assert torch.equal(wrap(x).relu().tensor, x.relu())
    assert torch.equal(wrap(x.t()).relu(wrap(x.new_empty(shape[::-1]))).tensor, x.t().relu())


@every_dtype
def test_sums_keep_their_precision(dtype, device):
    x = torch.rand(600, 500).to(device, dtype)
    assert wrap(x).sum() == pytest.approx(x.double().sum().item(), rel=1e-6)
    assert wrap(x[:, ::2]).l2() == pytest.approx(x[:, ::2].double().norm().item(), rel=1e-6)


@every_dtype
@every_layout
@pytest.mark.parametrize("shape", [(3, 70_001), (70_001, 3), (1, 9), (0, 4)])
def test_sums_of_matrices_with_gaps(shape, dtype, layout, device):
    x = laid_out(torch.rand(shape).add(1).to(device, dtype), layout)
    assert wrap(x).sum() == pytest.approx(x.double().sum().item(), rel=1e-5)
    assert wrap(x).l2() == pytest.approx(x.double().norm().item(), rel=1e-5)


def test_special_values(device):
    x = wrap(torch.tensor([[math.nan, math.inf, -math.inf, -2]], device=device))
    assert x.relu().tensor.tolist() == [[0, math.inf, 0, 0]]
    assert x.relu_d().tensor.tolist() == [[0, 1, 0, 0]]
    assert x.element_wise_clip(None, 1).tensor[0, 1:].tolist() == [1, -1, -1]
    assert x.sigmoid_d().tensor[0, 1:3].tolist() == x.tanh_d().tensor[0, 1:3].tolist() == [0, 0]


@every_dtype
@pytest.mark.parametrize("rows", [1, 37, 4096])
def test_max_row_index_is_the_first_even_if_negative(dtype, rows, device):
    x = torch.randint(-200, 0, (9, rows)).to(dtype).t()
    x[:, 0], x[rows // 2 :, 1] = -math.inf, math.nan
    indices = np.full(9, -1)
    assert wrap(x.to(device)).maxRowIndex(indices).tolist() == list(indices) == list(x.double().numpy().argmax(0))


@every_dtype
@pytest.mark.parametrize("rows", [256, 255])
def test_dropout_is_fair_fresh_and_seeded(dtype, rows, device):
    ones = CuMat(rows, 201, device=device, dtype=dtype) + 1

    def kept():
        return ones.dropout(None, None, 0.3).tensor.t().flatten().gt(0).double()

    torch.manual_seed(1)
    first, second = kept(), kept()
    torch.manual_seed(1)
    assert torch.equal(kept(), first)
    assert first.mean().item() == pytest.approx(0.7, abs=0.01)
    for other in (second, *(first.roll(lag) for lag in (1, 2, 4, 8, rows))):
        assert (first * other).mean().item() == pytest.approx(0.49, abs=0.015)


# width, height, window width and height, strides, and padding left, right, top and bottom
GEOMETRIES = [
    (10, 5, 3, 2, 4, 2, 2, 1, 0, 0),
    (11, 9, 2, 3, 3, 3, 1, 0, 1, 0),
    (9, 6, 5, 4, 1, 1, 2, 2, 0, 3),
    (7, 5, 3, 2, 2, 1, 1, 0, 0, 1),
    (6, 9, 2, 4, 3, 2, 0, 1, 3, 2),
    (20, 18, 2, 2, 2, 2, 0, 0, 0, 0),
]


def windows_by_hand(width, height, kw, kh, sx, sy, left, right, top, bottom):
    """(taps, windows): the pixel under each tap of each window, or -1 in the padding."""
    corners = list(
        itertools.product(range(-top, height + bottom - kh + 1, sy), range(-left, width + right - kw + 1, sx))
    )
    taps = [[(y + ky, x + kx) for y, x in corners] for ky in range(kh) for kx in range(kw)]
    return torch.tensor([[y * width + x if 0 <= y < height and 0 <= x < width else -1 for y, x in tap] for tap in taps])


@every_dtype
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_im2col_and_col2im_use_every_parameter(geometry, dtype, device):
    (width, height, *sliding), pixels, size = geometry, windows_by_hand(*geometry), []
    image = torch.randn(width * height, 5).to(dtype).double().requires_grad_()
    want = torch.cat([image, torch.zeros(1, 5)])[pixels].permute(1, 2, 0).flatten(1)
    gradient = torch.randn(want.shape).to(dtype)
    want.backward(gradient.double())
    got = wrap(image.detach().to(device, dtype)).im2col(width, height, 5, *sliding, size)
    assert_near(got.tensor, want, 0)
    assert math.prod(size) == got.rows
    assert_near(wrap(gradient.to(device)).col2im(width, height, 5, *sliding).tensor, image.grad, TOLERANCE[dtype])


@every_dtype
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_pooling_prefers_the_first_and_never_the_padding(geometry, dtype, device):
    (width, height, *sliding), pixels = geometry, windows_by_hand(*geometry)
    ranks = torch.randint(3, (6, width * height))
    planes = torch.tensor([-math.inf, -2, -1], dtype=dtype)[ranks]
    winners = pixels.gather(0, ranks[:, pixels].masked_fill(pixels < 0, -1).argmax(1))
    gradient = torch.randn(winners.shape).to(dtype)
    images = wrap(planes.view(2, -1).t().to(device))

    pooled = images.pooling(2, width, height, 3, *sliding)
    back = images.pooling_backward(2, gradient.flatten().to(device), width, height, 3, *sliding)

    assert torch.equal(pooled.tensor.cpu(), planes.gather(1, winners).view(2, -1).t())
    want = torch.zeros(planes.shape, dtype=torch.float64).scatter_add(1, winners, gradient.double())
    assert_near(back.tensor, want.view(2, -1).t(), TOLERANCE[dtype])


def test_new_matrices_are_column_major_and_wrapped_ones_share_memory(device):
    tensor = torch.zeros(3, 2, device=device)
    matrix = wrap(tensor)
    matrix += 2
    assert tensor.sum() == 12
    for made in (CuMat(3, 2, device=device), CuMat(matrix), matrix * matrix, matrix.relu(), 1 - matrix):
        assert made.tensor.stride() == (1, 3) and (made.getRows(), made.getCols()) == (3, 2)
    assert (np.float32(6) / matrix)(2, 1) == 3 and (1 - matrix)(0, 0) == -1


@pytest.mark.parametrize("duplicate", [CuMat, copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_independent(duplicate, device):
    matrix = CuMat(2, 3, device=device) + 1
    twin = duplicate(matrix)
    matrix.fill(5)
    assert twin.sum() == 6 and twin.tensor.device == matrix.tensor.device


def test_moving_values_in_and_out(device):
    matrix = CuMat(2, 3, device=device)
    matrix.memSetHost([1, 2, 3, 4, 5, 6])
    assert matrix.tensor.tolist() == [[1, 3, 5], [2, 4, 6]]
    matrix.memSetDeviceRow([7, 8, 9], 1)
    matrix.toHostArray()
    assert matrix.mHostArray == [1, 7, 3, 8, 5, 9]
    matrix.memSetHost(0, 2, -1)
    assert matrix.sum() == 33
    matrix.memHostToDevice()
    assert matrix(0, 2) == -1
    other = CuMat(device=device).assign(matrix)
    matrix.fromHostArray()
    assert (matrix(0, 2), other(0, 2)) == (5, -1)
    other.memSetDevice(matrix.mDevice)
    assert str(other) == "matrix rows:2 cols:3\n[[1. 3. 5.]\n [7. 8. 9.]]"
    other.new_matrix(2, 3)
    assert other.sum() == 33
    other.new_matrix(3, 3)
    assert other.sum() == 0
    other.del_matrix()
    assert (other.rows, other.cols, other.sum()) == (0, 0, 0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a, r: a.plus(a.sliceRows(0, 1), r), ValueError, r"b must have shape \(4, 3\)"),
        (lambda a, r: a.plus(a.tensor, r), TypeError, "must be a CuMat"),
        (lambda a, r: a.plus(CuMat(a, dtype=torch.float64), r), TypeError, "float64"),
        (lambda a, r: a.plus(CuMat(4, 3, device="cpu" if a.tensor.is_cuda else "meta"), r), ValueError, "is on"),
        (lambda a, r: a.prelu(2.0, r), TypeError, "must be a CuMat"),
        (lambda a, r: a.transpose(r), ValueError, "r must have shape"),
        (lambda a, r: a.dot(a, r), ValueError, "b must have shape"),
        (lambda a, r: a.relu(wrap(r.tensor[:1].expand(4, 3))), ValueError, "expanded"),
        (lambda a, r: a.mat_vec_mul(a.batch_sum(), r, 2), ValueError, "axis"),
        (lambda a, r: a.dropout(r, None, 1), ValueError, "below 1"),
        (lambda a, r: r.adam2(a, a.transpose(), None, 0.9, 0.9, 1, 1), ValueError, "mg must have shape"),
        (lambda a, r: r.joinRows(a, 1, 4), IndexError, "out of range"),
        (lambda a, r: r.memSetDeviceCol([1] * 4, -1), IndexError, "out of range"),
        (lambda a, r: r.memSetDevice([1] * 11), ValueError, "must have shape"),
        (lambda a, r: a.im2col(2, 2, 3, 3, 3, 1, 1, 0, 0, 0, 0), ValueError, "does not fit"),
        (lambda a, r: a.im2col(3, 2, 3, 1, 1, 1, 1, 0, 0, 0, 0), ValueError, "must have shape"),
        (lambda a, r: a.pooling(3, 2, 2, 1, 1, 1, 1, 1, 1, 0, 0, 0), ValueError, "wholly in the padding"),
    ],
)
def test_bad_arguments_raise_before_any_write(call, error, message, device):
    a, r = CuMat(4, 3, device=device) + 1, CuMat(4, 3, device=device)
    with pytest.raises(error, match=message):
        call(a, r)
    assert (a.sum(), r.l2()) == (12, 0)
