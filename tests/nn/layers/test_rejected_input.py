"""Input for which PyTorch would broadcast, wrap round or guess, and Torch7 raised."""

import pytest
import torch
from torch import ones, tensor

from legacy_nn import nn


def edited(layer, **fields):
    vars(layer).update(fields)
    return layer


CASES = [
    (nn.Linear(3, 2), ones(2, 2, 3), "vector or a matrix"),
    (edited(nn.Linear(3, 2), bias=ones(1)), ones(3), "2 outputs"),
    (nn.CAddTable(), [ones(2, 3), ones(3)], "invalid for input of size 3"),
    (nn.CMulTable(), [ones(2, 3), ones(2, 1)], "invalid for input of size 2"),
    (nn.CAddTable(), ones(2, 3), "list of tensors"),
    (nn.JoinTable(1), ones(2, 3), "list of tensors"),
    (nn.CMul(3), ones(2, 4, 3), "does not fit"),
    (nn.CAdd(4, 3), ones(1, 3), "does not fit"),
    (nn.Add(3), ones(2, 4, 3), "invalid for input of size 3"),
    (nn.AddConstant(ones(3)), ones(2, 1), "rows of 3"),
    (nn.PReLU(1), ones(2, 3), "expected 1 planes"),
    (edited(nn.PReLU(3), weight=ones(1)), ones(2, 3), "nOutputPlane is 3"),
    (nn.SoftMax(), ones(1, 1, 1, 1, 2), "1 to 4 dimensions"),
    (nn.View(4), ones(2, 3), "cannot be viewed"),
    (nn.Select(0, 1), ones(2, 3), "counts from 1"),
    (nn.Select(1, 0), ones(2, 3), "counts from 1"),
    (nn.Narrow(1, 0, 1), ones(3), "counts from 1"),
    (nn.Narrow(1, 3, 2), ones(3), "exceeds"),
    (nn.Transpose((0, 1)), ones(2, 3), "dimension"),
    (nn.Padding(0, 1), ones(2, 3), "dimension"),
    (nn.Unsqueeze(0), ones(2, 3), "dimension"),
    (nn.Sum(3), ones(2, 3), "too few dimensions"),
    (nn.SelectTable(0), [ones(1)], "counts from 1"),
    (nn.LookupTable(4, 2), tensor([0, 1]), r"1\.\.4"),
    (nn.LookupTable(4, 2, 0, 1), tensor([0, 1]), r"1\.\.4"),
    (nn.LookupTable(4, 2), tensor([5]), r"1\.\.4"),
    (nn.OneHot(4), tensor([0]), r"1\.\.4"),
    (nn.Index(1), [ones(4), tensor([0])], r"1\.\.4"),
    (nn.SparseLinear(4, 2), tensor([[0.0, 1.0]]), "no column"),
    (nn.IndexLinear(4, 2), [tensor([0]), ones(1)], "no column"),
    (nn.IndexLinear(4, 2), [tensor([1, 2]), ones(1)], "one length"),
    (nn.MaskedSelect(), [ones(2, 3), ones(3)], "invalid for input of size 3"),
    (nn.MM(), [ones(2, 3, 4), ones(4, 2)], "3D"),
    (nn.MV(), [ones(2, 3, 4), ones(1, 4)], "batch2"),
    (nn.Bilinear(2, 3, 4), [ones(5, 2), ones(1, 3)], "as many rows"),
    (nn.Euclidean(3, 2), ones(4, 1), "3 columns"),
    (nn.DotProduct(), [ones(2, 3), ones(1, 3)], "invalid for input of size 3"),
    (nn.MixtureTable(), [ones(2, 1), ones(2, 3, 4)], "one gate for each expert"),
    (nn.ParallelTable().add(nn.Tanh()).add(nn.Tanh()), [ones(1)], "list of 2"),
    (nn.Parallel(1, 1).add(nn.Tanh()), ones(2, 3), "2 slices for 1 modules"),
    (nn.Bottle(nn.Sum(2)), ones(2, 3, 4), "nOutputDim is 2"),
    (nn.Convert("bf", "b"), ones(2, 3), "cannot convert"),
]


@pytest.mark.parametrize(("layer", "x", "message"), CASES, ids=[type(case[0]).__name__ for case in CASES])
def test_forward_refuses(layer, x, message):
    with pytest.raises(RuntimeError, match=message):
        layer.forward(x)


@pytest.mark.parametrize("layer", [nn.ReLU(), nn.Tanh(), nn.PReLU(), nn.CMul(3), nn.Add(3), nn.Narrow(2, 1, 3)])
def test_backward_does_not_spread_one_row_of_gradOutput(layer):
    x = torch.randn(2, 3)
    layer.forward(x)
    with pytest.raises(RuntimeError, match="gradOutput 1x3"):
        layer.backward(x, ones(1, 3))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Dropout", (1,), "below 1"),
        ("View", (-1, -1), "at most one -1"),
        ("Threshold", (0, 1, True), "must not exceed"),
        ("HardTanh", (1, 1), "larger"),
        ("ReLU", (0.2,), "boolean"),
        ("Copy", ("float",), "not a Torch7 tensor type"),
    ],
)
def test_constructors_refuse(name, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(nn, name)(*arguments)
