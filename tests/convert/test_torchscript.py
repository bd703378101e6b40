"""Layers with a gradient of their own, through torch.jit.trace and torch.jit.save."""

import io

import pytest
import torch
from making import chain
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")


def traced_and_saved(layer, x):
    model, file = chain(nn.SpatialConvolution(3, 3, 1, 1), layer).evaluate(), io.BytesIO()
    torch.jit.save(torch.jit.trace(legacy_nn.to_torch(model), x), file)
    return model, torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.GradientReversal(0.5),
        lambda: nn.SpatialCircularPadding(1, 1, 1, 1),
        lambda: nn.SpatialUniformCrop(4, 2),
        lambda: nn.WeightNorm(nn.SpatialConvolution(3, 2, 1, 1)),
    ],
)
def test_a_trace_has_the_output_and_the_gradient(build):
    x = torch.randn(2, 3, 4, 4)
    model, traced = traced_and_saved(build(), x)
    given = x.clone().requires_grad_()
    output, expected = traced(given), legacy_nn.to_torch(model)(given)
    assert_close(output, model.forward(x))
    assert_close(torch.autograd.grad(output.sum(), given), torch.autograd.grad(expected.sum(), given))


@pytest.mark.parametrize("build", [lambda: nn.L1Penalty(0.1), lambda: nn.TVLoss(0.1)])
def test_a_trace_says_that_it_lacks_a_penalty(build):
    x = torch.randn(2, 3, 4, 4)
    with pytest.warns(UserWarning, match="for inference"):
        model, traced = traced_and_saved(build(), x)
    assert_close(traced(x), model.forward(x))
