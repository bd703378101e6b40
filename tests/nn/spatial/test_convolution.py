import math

import pytest
import torch
from torch.testing import assert_close

from legacy_nn import LayerError, nn


def test_a_zero_pad_is_not_a_missing_one():
    assert nn.SpatialConvolution(1, 1, 3, 3, None, None, 1).padH == 1
    assert nn.SpatialConvolution(1, 1, 3, 3, 1, 1, 1, 0).padH == 0
    assert nn.VolumetricConvolution(1, 1, 3, 3, 3, 1, 1, 1, 1, 0).padH == 0


def test_a_kernel_size_that_disagrees_with_the_weight_is_refused():
    layer = nn.SpatialConvolution(1, 1, 3, 2)
    layer.kW, layer.kH = 2, 3
    with pytest.raises(LayerError, match="kernel is 2x3"):
        layer.forward(torch.randn(1, 5, 5))


def test_an_adjustment_must_be_below_the_stride():
    with pytest.raises(ValueError, match="below the strides"):
        nn.SpatialFullConvolution(1, 1, 3, 3, 2, 2, 0, 0, 2, 0)


@pytest.mark.parametrize(
    ("build", "fan_in"),
    [
        (lambda: nn.SpatialConvolution(4, 50, 3, 2), 24),
        (lambda: nn.VolumetricFullConvolution(4, 50, 2, 3, 2), 48),
        (lambda: nn.TemporalConvolution(6, 50, 3), 18),
        (lambda: nn.SpatialSubSampling(500, 3, 2), 6),
        (lambda: nn.SpatialConvolutionMap(nn.tables.random(8, 50, 3), 3, 2), 18),
    ],
)
def test_first_weights_fill_torch7s_range(build, fan_in):
    assert 0.97 < build().weight.abs().max() * math.sqrt(fan_in) <= 1


def test_fixed_connection_tables():
    assert nn.tables.full(2, 2).tolist() == [[1, 1], [2, 1], [1, 2], [2, 2]]
    assert nn.tables.oneToOne(2).tolist() == [[1, 1], [2, 2]]


def test_a_random_table_deals_each_shuffle_out():
    inputs, outputs = nn.tables.random(7, 5, 3).t()
    assert outputs.tolist() == [plane for plane in range(1, 6) for _ in range(3)]
    assert [len(set(shuffle.tolist())) for shuffle in inputs.split(6)] == [6, 6, 3]
    assert set(inputs.tolist()) <= set(range(1, 8))


@pytest.mark.parametrize("plane", [0, 3])
def test_a_link_to_a_missing_plane_is_refused(plane):
    layer = nn.SpatialConvolutionMap(nn.tables.oneToOne(2), 1, 1)
    layer.connTable[0, 1] = plane
    with pytest.raises(LayerError, match="outside"):
        layer.forward(torch.randn(2, 3, 3))


def test_links_survive_a_type_too_narrow_to_count_them():
    layer = nn.SpatialConvolutionMap(nn.tables.oneToOne(300), 1, 1).to(torch.bfloat16)
    layer.weight.fill_(1), layer.bias.zero_()
    x = torch.randn(300, 1, 1).bfloat16()
    assert_close(layer.forward(x), x)


def test_an_even_response_window_reaches_further_ahead():
    x = torch.tensor([1.0, 2.0, 3.0]).view(3, 1, 1)
    assert_close(nn.SpatialCrossMapLRN(2, 2, 1, 0).forward(x).flatten(), torch.tensor([1 / 5, 2 / 13, 3 / 9]))
