"""What holds for one layer of each kind."""

import copy
import pickle

import pytest
import torch
from torch.testing import assert_close

from legacy_nn import LayerError, nn


def gradients(layer, x, gradOutput):
    layer.zeroGradParameters()
    return [layer.backward(x, gradOutput, 0.5), *(gradient.clone() for gradient in layer.parameters()[1])]


def test_forward_and_backward_are_those_of_the_formula(layer_and_input, device):
    layer, x = (part.to(device) for part in layer_and_input)
    reference = layer.clone()
    weights = [weight.requires_grad_() for weight in reference.parameters()[0]]
    leaf = x.clone().requires_grad_()
    output = reference.formula()(leaf)
    gradOutput = torch.randn_like(output)
    of_input, *of_weights = torch.autograd.grad(output, [leaf, *weights], gradOutput)

    assert_close(layer.forward(x), output.detach())
    assert_close(gradients(layer, x, gradOutput), [of_input, *(0.5 * gradient for gradient in of_weights)])


def test_backward_follows_its_own_input_after_another_forward(layer_and_input):
    layer, x = layer_and_input
    gradOutput = torch.randn_like(layer.forward(x))
    expected = gradients(layer, x, gradOutput)
    with torch.inference_mode():
        layer.forward(torch.randn_like(x))
        assert_close(gradients(layer, x.clone(), gradOutput.clone()), expected)


def test_a_gradient_of_another_size_is_refused(layer_and_input):
    layer, x = layer_and_input
    gradOutput = layer.forward(x)
    for wrong in (gradOutput[1:], gradOutput[..., 1:]):
        with pytest.raises(LayerError):
            layer.backward(x, wrong)


def test_copies_of_a_used_layer_give_its_results(layer_and_input):
    layer, x = layer_and_input
    output = layer.forward(x)
    gradOutput = torch.randn_like(output)
    expected = gradients(layer, x, gradOutput)
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)), layer.clone().clearState()):
        assert_close(twin.forward(x), output)
        assert_close(gradients(twin, x, gradOutput), expected)


def test_half_precision_stays_close(layer_and_input, device):
    layer, x = layer_and_input
    x = x.half()
    expected = layer.forward(x.double()).clamp(min=-1e4)
    output = layer.half().to(device).forward(x.to(device))
    assert_close(output.cpu().double().clamp(min=-1e4), expected, atol=0.02, rtol=0.02)
    assert layer.backward(x.to(device), torch.ones_like(output)).dtype == torch.float16


@pytest.mark.parametrize(
    ("layer", "text"),
    [
        (nn.SpatialConvolution(3, 8, 5, 3, 1, 1, 2, 1).noBias(), "(3 -> 8, 5x3, 1,1, 2,1) without bias"),
        (nn.SpatialDilatedConvolution(3, 8, 3, 3), "(3 -> 8, 3x3, 1,1)"),
        (nn.SpatialFullConvolution(3, 8, 3, 3, 2, 2, 0, 0, 1, 1), "(3 -> 8, 3x3, 2,2, 1,1)"),
        (nn.SpatialConvolutionLocal(1, 2, 8, 6, 3, 3), "(1 -> 2, 8x6, 3x3)"),
        (nn.VolumetricMaxPooling(2, 3, 4), "(2x3x4, 2,3,4)"),
        (nn.SpatialBatchNormalization(8), " (4D) (8)"),
        (nn.UpSampling(2, "bilinear"), "(2x, linear)"),
    ],
)
def test_layers_print_as_in_torch7(layer, text):
    assert repr(layer) == f"nn.{type(layer).__name__}{text}"


def test_the_formula_compiles_as_one_graph(layer_and_input):
    layer, x = layer_and_input
    torch.compiler.reset()
    assert_close(torch.compile(layer.formula(), fullgraph=True, backend="eager")(x), layer.forward(x))
