import pytest
import torch
from kernel_cases import (
    TOLERANCE,
    assert_near,
    every_dtype,
    every_layout,
    gaps_are_untouched,
    laid_out,
    recording,
    recordings,
)

from legacy_nn.nvmatrix import addBias, addSumCols, gradBias

# Between them they reach every shape of block, with and without a second pass.
SHAPES = [
    (1, 1),
    (7, 131),
    (64, 256),
    (3, 40_000),
    (600, 16),
    (9000, 8),
    (20, 4800),
    (5, 1027),
    (9001, 67),
    (0, 8),
    (8, 0),
]


@pytest.mark.parametrize("name", recordings("add_bias.*"))
def test_add_bias_recordings(name, device):
    z = recording(name, device)
    addBias(z["output_before"], z["bias"])
    assert torch.equal(z["output_before"], z["output"])


@pytest.mark.parametrize("name", recordings("grad_bias.*"))
def test_grad_bias_recordings(name, device):
    z = recording(name, device)
    gradBias(z["grad_output"], z["grad_bias_before"], z["scale"])
    assert_near(z["grad_bias_before"], z["grad_bias"], 1e-5)


@pytest.mark.parametrize("name", recordings("add_sum_cols.*"))
def test_add_sum_cols_recordings(name, device):
    z = recording(name, device)
    addSumCols(z["output_before"], z["input"])
    assert_near(z["output_before"], z["output"], 1e-5)


@every_dtype
@every_layout
def test_every_type_and_layout(dtype, layout, device):
    for height, width in SHAPES:
        matrix = laid_out(torch.randn(height, width).add(0.25).to(device, dtype), layout)
        exact = matrix.double().clone()
        rows = torch.full((height, 2), torch.nan, dtype=dtype, device=device)[:, 1]
        columns = torch.full((1, 3 * width), torch.nan, dtype=dtype, device=device)[:, ::3]

        gradBias(matrix, rows, 0.01)
        addSumCols(columns, matrix)
        addBias(matrix, rows)

        assert_near(rows, 0.01 * exact.sum(1), TOLERANCE[dtype])
        assert_near(columns, exact.sum(0, keepdim=True), TOLERANCE[dtype])
        assert torch.equal(matrix, exact.to(dtype) + rows[:, None])
        assert all(map(gaps_are_untouched, (matrix, rows, columns)))


def test_more_rows_than_a_grid_dimension_holds(device):
    matrix, sums = torch.randn(70_000, 4, device=device), torch.empty(70_000, device=device)
    gradBias(matrix, sums, 1)
    assert_near(sums, matrix.double().sum(1), 1e-5)


def test_a_long_line_of_odd_length(device):
    matrix = torch.randn(1, 2**22 + 5, device=device)
    want = matrix + 2
    addBias(matrix, torch.full((1,), 2.0, device=device))
    assert torch.equal(matrix, want)


def test_an_expanded_input(device):
    sums = torch.empty(5, device=device)
    gradBias(torch.ones((), device=device).expand(5, 300), sums, 2)
    assert sums.tolist() == [600] * 5


def test_operands_inside_the_output(device):
    matrix = torch.randn(40, 3000, device=device)
    want = matrix + matrix[:, :1]
    addBias(matrix, matrix[:, 0])
    assert torch.equal(matrix, want)
    gradBias(matrix, matrix[0, :40], 1)
    assert_near(matrix[0, :40], want.double().sum(1), 1e-5)


@pytest.mark.parametrize("shape", [(3,), (3, 1), (1, 3)])
def test_a_vector_may_lie_either_way(shape, device):
    matrix, vector = torch.zeros(3, 4, device=device), torch.arange(3.0, device=device).view(shape)
    addBias(matrix, vector)
    gradBias(matrix, vector, 1)
    assert vector.flatten().tolist() == [0, 4, 8]
    addSumCols(vector, matrix[:, :3])
    assert vector.flatten().tolist() == [3, 3, 3]


def test_an_empty_output_is_resized(device):
    output = torch.empty(0, device=device)
    addSumCols(output, torch.ones(3, 4, device=device))
    assert output.tolist() == [[3] * 4]


@pytest.mark.parametrize(
    "call",
    [addBias, lambda matrix, vector: gradBias(matrix, vector, 1), lambda matrix, vector: addSumCols(vector, matrix)],
    ids=["addBias", "gradBias", "addSumCols"],
)
def test_bad_arguments_raise_before_any_write(call, device):
    matrix, vector = torch.ones(4, 4, device=device), torch.ones(4, device=device)
    for bad_matrix, bad_vector, error, message in [
        (matrix, vector[:1], ValueError, "a value for each"),
        (matrix, vector.view(2, 2), ValueError, "a value for each"),
        (matrix.view(4, 2, 2), vector, ValueError, "2 dimensions"),
        (matrix, vector.double(), TypeError, "float64"),
        (matrix.long(), vector.long(), TypeError, "int64"),
        (matrix, vector.to("cpu" if device == "cuda" else "meta"), ValueError, "is on"),
        (matrix, [1, 1, 1, 1], TypeError, "must be a tensor"),
        (matrix, None, TypeError, "must be a tensor"),
        (matrix[:1].expand(4, 4), vector[:1].expand(4), ValueError, "expanded"),
    ]:
        with pytest.raises(error, match=message):
            call(bad_matrix, bad_vector)
        assert (matrix == 1).all() and (vector == 1).all()


def test_autograd_follows(device):
    def chain(x, bias):
        y, rows, columns = x.clone(), x.new_empty(3), x.new_empty(1, 5)
        addBias(y, bias)
        gradBias(y, rows, 0.5)
        addSumCols(columns, y)
        return rows, columns

    x, bias = (torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True) for shape in [(3, 5), (3,)])
    assert torch.autograd.gradcheck(chain, (x, bias))


def test_autograd_notices_that_a_saved_tensor_was_written(device):
    weight, x = torch.ones(2, 4, device=device, requires_grad=True), torch.ones(2, 4, device=device)
    loss = (weight * x).sum()
    addBias(x, torch.ones(2, device=device))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_under_inference_mode(device):
    with torch.inference_mode():
        output = torch.zeros(2, 4, device=device)
        addBias(output, torch.ones(2, device=device))
    assert output.sum() == 8
