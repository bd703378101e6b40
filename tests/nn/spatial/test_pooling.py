import pytest
import torch
from locations import RECORDED
from making import saved_and_loaded
from torch.testing import assert_close

import legacy_nn
from legacy_nn import LayerError, nn


def test_indices_count_from_one():
    pool = nn.SpatialMaxPooling(2, 2)
    pool.forward(torch.tensor([[[9.0, 0, 0, 0], [0, 0, 0, 9]]]))
    assert pool.indices.tolist() == [[[1, 8]]]
    assert pool.clearState().indices.numel() == 0


@pytest.mark.parametrize(
    ("build", "unpooling", "shape"),
    [
        (lambda: nn.SpatialMaxPooling(2, 3, 2, 3, 1, 0), nn.SpatialMaxUnpooling, (2, 7, 5)),
        (lambda: nn.VolumetricMaxPooling(2, 3, 2, 2, 3, 2, 1, 1, 0), nn.VolumetricMaxUnpooling, (2, 2, 4, 5, 6)),
    ],
)
def test_unpooling_works_from_the_indices_that_we_save(build, unpooling, shape):
    pool, x = build(), torch.rand(shape) + 1
    pooled, layer = pool.forward(x), unpooling(pool)
    output = layer.forward(pooled)
    assert_close(output, x * pool.backward(x, torch.ones_like(pooled)))
    assert_close(saved_and_loaded(layer).forward(pooled), output)


def test_unpooling_refuses_missing_and_foreign_indices():
    pool = nn.SpatialMaxPooling(2, 2)
    layer = nn.SpatialMaxUnpooling(pool)
    with pytest.raises(LayerError, match="no indices"):
        layer.forward(torch.randn(1, 2, 2))
    pool.forward(torch.randn(1, 4, 4))
    with pytest.raises(LayerError, match="shape of the pooled output"):
        layer.forward(torch.randn(1, 1, 2))
    pool.indices = torch.zeros(1, 2, 2, dtype=torch.int64)
    with pytest.raises(LayerError, match="outside"):
        layer.forward(torch.randn(1, 2, 2))


def test_an_average_that_starts_at_the_edge_is_not_a_number():
    layer, x = nn.SpatialAveragePooling(1, 1, 3, 3).ceil(), torch.ones(1, 6, 5)
    output = layer.forward(x)
    assert layer.backward(x, torch.ones_like(output)).sum() == 4
    assert_close(output[0], torch.tensor([[1, 1, 0], [1, 1, 0], [torch.nan] * 3]), equal_nan=True)


def test_an_old_lp_pooling_layer_does_not_learn():
    layer = nn.SpatialLPPooling(1, 2, 2, 2)
    layer.modules[1] = summing = nn.SpatialSubSampling(1, 2, 2, 2, 2)
    summing.weight.fill_(1), summing.bias.zero_()
    model, x = nn.Sequential().add(layer), torch.rand(1, 4, 4)
    model.reset()
    model.backward(x, model.forward(x))
    model.updateParameters(1)
    model.backwardUpdate(x, model.output, 1)
    assert (summing.weight.item(), summing.bias.item()) == (1, 0)


@pytest.fixture(params=[2, 3])
def fractional(request):
    if request.param == 2:
        return nn.SpatialFractionalMaxPooling(2, 2, 0.6, 0.7), torch.randn(3, 4, 11, 12)
    return nn.VolumetricFractionalMaxPooling(2, 2, 2, 4, 5, 3), torch.randn(3, 4, 8, 9, 10)


def test_fractional_pooling_follows_the_seed_and_redraws_in_evaluation(fractional):
    layer, x = fractional
    torch.manual_seed(1)
    first, second = layer.evaluate().forward(x), layer.forward(x)
    torch.manual_seed(1)
    assert torch.equal(layer.formula()(x), first)
    assert not torch.equal(first, second)


def test_fixed_regions_stay_fixed_through_a_file(fractional):
    layer, x = fractional
    output = layer.fixPoolingRegions().forward(x)
    assert torch.equal(layer.forward(x), output)
    assert torch.equal(saved_and_loaded(layer).forward(x), output)


def test_fractional_backward_uses_forwards_draw(fractional):
    layer, x = fractional
    with pytest.raises(LayerError, match="forward first"):
        layer.backward(x, x)
    output = layer.forward(x)
    gradOutput = torch.randn_like(output)
    assert_close((layer.backward(x, gradOutput) * x).sum(), (gradOutput * output).sum(), atol=1e-3, rtol=1e-4)


def test_fractional_windows_are_spaced_by_the_ratio_on_average():
    ramp = torch.arange(12.0).expand(4000, 4, 12)
    starts = nn.SpatialFractionalMaxPooling(2, 2, 7, 2).forward(ramp)[:, 0] - 1
    assert set(starts.diff().flatten().tolist()) <= {1, 2, 3}
    # Window i starts at floor((i + u) * 10/6) - floor(u * 10/6), for a uniform u. The last one ends at the edge.
    u = (torch.arange(6000.0)[:, None] + 0.5) / 6000
    expected = (((torch.arange(6) + u) * 10 / 6).floor() - (u * 10 / 6).floor()).mean(0)
    assert_close(starts.mean(0), torch.cat([expected, torch.tensor([10.0])]), atol=0.04, rtol=0)


def test_saved_indices_are_saved_again_unchanged():
    layer = legacy_nn.load(RECORDED / "nn" / "SpatialMaxUnpooling.saved_indices.t7")["model"]
    assert layer.pooling.indices.numel()
    assert torch.equal(saved_and_loaded(layer).pooling.indices, layer.pooling.indices)
