import pytest
import torch
from locations import DATA

import legacy_nn
from legacy_nn import nn

pytestmark = pytest.mark.usefixtures("doubles")


def test_the_matrices_are_those_of_torch7():
    theirs = legacy_nn.load(DATA / "training" / "searches.t7")["jacobian"]
    model, x, layer = theirs["model"], theirs["input"], theirs["model"].get(1)
    arguments = {
        "forward": (),
        "backward": (layer.weight, layer.gradWeight),
        "forwardUpdate": (layer.bias,),
        "backwardUpdate": (layer.weight,),
    }
    for name, more in arguments.items():
        torch.testing.assert_close(getattr(nn.Jacobian, name)(model, x, *more), theirs[name], rtol=0, atol=1e-9)


def errors(checks, layer, x):
    return [
        checks.testJacobian(layer, x),
        checks.testJacobianParameters(layer, x, layer.weight, layer.gradWeight),
        checks.testJacobianUpdateParameters(layer, x, layer.weight),
    ]


def test_a_right_layer_passes():
    layer, x = nn.SpatialConvolution(1, 2, 2, 2), torch.empty(1, 3, 3)
    assert max(errors(nn.Jacobian, layer, x)) < 1e-8
    assert max(nn.Jacobian.testAllUpdate(layer, x, "weight", "gradWeight").values()) < 1e-12
    assert nn.Jacobian.testIO(layer, x) == (0, 0)
    assert max(errors(nn.Jacobian, layer.float(), x.float())) < 2e-3
    assert nn.Jacobian.testJacobian(nn.MulConstant(3, True), x) < 1e-8


def test_a_wrong_layer_fails():
    class Doubled(nn.Linear):
        def updateGradInput(self, input, gradOutput):
            return 2 * super().updateGradInput(input, gradOutput)

        def accGradParameters(self, input, gradOutput, scale=1):
            super().accGradParameters(input, gradOutput, 2 * scale)

    assert min(errors(nn.Jacobian, Doubled(3, 2), torch.empty(3))) > 0.1


def test_sparse_inputs_keep_their_indices():
    layer, x = nn.SparseLinear(6, 2), torch.tensor([[2.0, 0], [5, 0]])
    assert nn.SparseJacobian.testJacobianParameters(layer, x, layer.weight, layer.gradWeight) < 1e-8
    torch.testing.assert_close(nn.SparseJacobian.forward(layer, x), layer.weight.t()[[1, 4]])
    assert x[:, 0].tolist() == [2, 5]
