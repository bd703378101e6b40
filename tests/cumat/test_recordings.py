"""Every recording of cuMat.h, through the overloads that write into `r` and through those that make a matrix."""

import pytest
import torch
from kernel_cases import assert_near, laid_out, recording, recordings

from legacy_nn.cumat import CuMat

PATCHES = (
    "w_size h_size channel_num filter_size_w filter_size_h stride_x stride_y pad_left pad_right pad_top pad_bottom"
)
POOL = "width height depth window_width window_height stride_x stride_y pad_left pad_right pad_top pad_bottom"
UNARY = "cos sin exp log sqrt sqrt_d tanh tanh_d sigmoid sigmoid_d relu relu_d inverse inverse_d softmax transpose"

# Each recording's calls: a method of `a`, and its arguments by their keys. `r` is a matrix to overwrite.
CALLS = {
    **{name: [name, f"{name} r"] for name in UNARY.split()},
    **{f"{name}_alpha": [f"{name} r alpha"] for name in ("log", "sqrt", "sqrt_d")},
    **{name: [f"{name} b out_before"] for name in ("dot_plus", "transpose_dot_plus", "dot_transpose_plus")},
    **{name: [name] for name in ("sum", "l2", "batch_sum", "ones")},
    **{f"{name}{case}": [f"{name} {PATCHES}"] for name in ("im2col", "col2im") for case in ("", "_strided")},
    **{f"pooling{case}": [f"pooling batch_size {POOL}"] for case in ("", "_padded")},
    **{f"pooling_backward{case}": [f"pooling_backward batch_size b {POOL}"] for case in ("", "_padded")},
    **{f"mat_vec_mul_axis{axis}": ["mat_vec_mul b axis", "mat_vec_mul b r axis"] for axis in (0, 1)},
    "add": ["__add__ b", "__iadd__ b", "plus b r"],
    "sub": ["__sub__ b", "__isub__ b", "minus b r"],
    "mul": ["__mul__ b", "__imul__ b", "mul b r"],
    "div": ["__truediv__ b", "__itruediv__ b", "div b r"],
    "add_scalar": ["__add__ alpha", "__radd__ alpha", "__iadd__ alpha", "plus alpha r"],
    "sub_scalar": ["__sub__ alpha", "__isub__ alpha"],
    "mul_scalar": ["__mul__ alpha", "__rmul__ alpha", "__imul__ alpha", "mul alpha r"],
    "div_scalar": ["__truediv__ alpha"],
    "fill": ["fill alpha"],
    "plus_scaled": ["plus beta b out_before"],
    "plus_util": ["plus_util alpha beta b out_before"],
    "mul_plus": ["mul_plus b out_before alpha beta"],
    "mul_plus_scalar": ["mul_plus alpha out_before"],
    "dot": ["dot b", "dot b r", "__matmul__ b"],
    "prelu": ["prelu b", "prelu b r"],
    "prelu_d": ["prelu_d b slopes", "prelu_d b r slopes"],
    "element_wise_clip": ["element_wise_clip r threshold"],
    "softmax_cross_entropy": ["softmax_cross_entropy b r"],
    "batch_sum_into": ["batch_sum out_before"],
    "dot_product": ["dot_product b"],
    "dot_product_into": ["dot_product b out_before"],
    "vec_to_mat": ["vec_to_mat cols", "vec_to_mat r"],
    "max_row_index": ["maxRowIndex"],
    "slice_rows": ["sliceRows offset len"],
    "join_rows": ["joinRows b offset len"],
    "mem_set_device_col": ["memSetDeviceCol b index"],
}
TESTED_APART = {"adam2", "dropout", "softmax_all_negative"}


def matrices(case, device, layout="column-major"):
    return {
        key: CuMat.from_tensor(laid_out(value, layout)) if torch.is_tensor(value) and value.dim() == 2 else value
        for key, value in recording(f"cumat.{case}", device).items()
    }


@pytest.mark.parametrize("layout", ["column-major", "row-major"])
@pytest.mark.parametrize("case", sorted({name.split(".")[1] for name in recordings("cumat.*")} - TESTED_APART))
def test_recording(case, layout, device):
    for call in CALLS[case]:
        z = matrices(case, device, layout)
        want = getattr(z["out"], "tensor", z["out"])
        if isinstance(z["out"], CuMat):
            z["r"], z["slopes"] = (CuMat.from_tensor(torch.full_like(want, torch.nan)) for _ in range(2))
        method, *keys = call.split()

        result = getattr(z["a"], method)(*(z[key] for key in keys))

        written = next((z[key] for key in keys if key in ("r", "out_before")), None)
        assert written is None or result is written
        got = z["a"].tensor if result is None else getattr(result, "tensor", result)
        assert_near(got, want, 1e-5)
        if case in ("inverse", "inverse_d", "sqrt_d"):
            torch.testing.assert_close(got, want, rtol=1e-4, atol=0)
        if "da" in z:
            assert torch.equal(z["slopes"].tensor, z["da"].tensor)


def test_adam2(device):
    z = matrices("adam2", device)
    step = z["m_before"].adam2(z["v_before"], z["grad"], None, z["beta1"], z["beta2"], z["lr"], z["e"])
    for got, key in [(step, "out"), (z["m_before"], "m"), (z["v_before"], "v")]:
        assert_near(got.tensor, z[key].tensor, 1e-5)
    assert_near(z["m"].adam(z["v"], None, z["lr"], z["e"]).tensor, z["out"].tensor, 1e-5)


def test_dropout_has_the_recorded_relation(device):
    z = matrices("dropout", device)
    mask = CuMat(z["a"])
    out = z["a"].dropout(None, mask, z["p"])
    assert_near(mask.tensor.unique(), z["mask"].tensor.unique(), 1e-6)
    assert torch.equal(out.tensor, z["a"].tensor * mask.tensor)


def test_softmax_corrects_the_recorded_bug(device):
    z = matrices("softmax_all_negative", device)
    assert z["out"].tensor.sum(0).min() < 0.9
    want = z["a"].tensor.double().softmax(0).float()
    torch.testing.assert_close(z["a"].softmax().tensor, want, rtol=1e-4, atol=0)
