"""What the tests of the kernels share: recordings, memory layouts and tolerances."""

import numpy as np
import pytest
import torch
from locations import RECORDED

DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
# Half precision may lose one rounding of the result, and no more.
TOLERANCE = {torch.float32: 1e-5, torch.float64: 1e-12, torch.float16: 2**-10, torch.bfloat16: 2**-7}

LAYOUTS = {
    "row-major": lambda new, h, w: new(h, w),
    "column-major": lambda new, h, w: new(w, h).t(),
    "padded rows": lambda new, h, w: new(h, w + 8)[:, :w],
    "misaligned": lambda new, h, w: new(h * w + 1)[1:].view(h, w),
    "scattered": lambda new, h, w: new(2 * h, 3 * w)[::2, ::3],
}

every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)
every_layout = pytest.mark.parametrize("layout", LAYOUTS)


def recordings(pattern):
    return sorted(path.stem for path in (RECORDED / "kernels").glob(f"{pattern}.npz"))


def recording(name, device):
    with np.load(RECORDED / "kernels" / f"{name}.npz") as arrays:
        return {key: torch.tensor(v, device=device) if v.ndim else v.item() for key, v in arrays.items()}


def spherical_map(kind, children, parents, filters):
    """Children and rows in no order. Parent 0 has no children."""
    parent = torch.randint(1, parents, (children,))
    parent[0] = parents - 1
    ends = [torch.randperm(children), parent][:: 1 if kind == "conv" else -1]
    return torch.stack([ends[0], torch.randint(filters, (children,)), ends[1], parent.bincount()[parent]], 1).int()


def laid_out(values, layout):
    """A copy of a matrix in another layout. The gaps hold NaN, which spoils any result that reads them."""
    return LAYOUTS[layout](lambda *shape: values.new_full(shape, torch.nan), *values.shape).copy_(values)


def gaps_are_untouched(tensor):
    whole = tensor.new_empty(0).set_(tensor.untyped_storage())
    return whole.isnan().sum() == whole.numel() - tensor.numel()


def assert_near(got, want, tolerance):
    """The recordings' measure: the largest error, over the largest value."""
    got, want = (torch.as_tensor(x, dtype=torch.float64).detach().cpu() for x in (got, want))
    assert got.shape == want.shape
    if want.numel():
        assert (got - want).abs().max() <= tolerance * want.abs().max()
