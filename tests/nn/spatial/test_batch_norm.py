import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from legacy_nn import LayerError, nn
from legacy_nn.packages import cudnn


def test_one_image_uses_its_own_statistics():
    layer, x = nn.SpatialBatchNormalization(3), torch.randn(1, 3, 4, 4) + 5
    assert_close(layer.forward(x), F.instance_norm(x, weight=layer.weight, bias=layer.bias))
    assert_close(layer.running_mean, 0.1 * x.mean((0, 2, 3)))


@pytest.mark.parametrize(
    ("kind", "shape"), [(nn.SpatialBatchNormalization, (1, 3, 1, 1)), (cudnn.BatchNormalization, (1, 3))]
)
def test_a_single_value_gives_the_bias_and_spoils_nothing(kind, shape):
    layer, x = kind(3), torch.randn(shape, dtype=torch.float64)
    layer.double().bias.normal_()
    assert_close(layer.formula()(x).flatten(), layer.bias)
    assert_close(layer.forward(x).flatten(), layer.bias)
    assert_close(layer.backward(x, x), torch.zeros_like(x))
    assert layer.running_var.tolist() == [1, 1, 1]


def test_backward_leaves_the_running_statistics_alone():
    layer, x = nn.BatchNormalization(3), torch.randn(4, 3)
    layer.forward(x)
    before = layer.running_mean.clone()
    layer.backward(x.clone(), x)
    assert torch.equal(layer.running_mean, before)


def test_one_sample_passes_through_a_network_in_evaluation_only():
    model = nn.Sequential().add(nn.SpatialConvolution(2, 3, 3, 3)).add(nn.SpatialMaxPooling(2, 2))
    model.add(nn.SpatialZeroPadding(1)).add(nn.SpatialBatchNormalization(3))
    x = torch.randn(2, 6, 6)
    with pytest.raises(LayerError, match="must be a batch"):
        model.forward(x)
    output = model.evaluate().forward(x[None])
    gradInput = model.backward(x[None], output)
    assert_close(model.forward(x), output)
    assert_close(model.backward(x, output), gradInput[0])


def test_another_number_of_planes_is_refused():
    with pytest.raises(LayerError):
        nn.SpatialBatchNormalization(1).evaluate().forward(torch.randn(2, 3, 4, 4))


def test_half_precision_input_with_float_parameters_as_cudnn_saves_them(device):
    layer, x = cudnn.SpatialBatchNormalization(3).to(device), torch.randn(4, 3, 5, 5, device=device).half()
    expected = layer.forward(x.float())
    assert_close(layer.forward(x), expected.half(), atol=1e-2, rtol=1e-2)
    assert layer.backward(x, x).dtype == torch.float16
