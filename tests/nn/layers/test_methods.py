"""What a recording of one forward and one backward does not show."""

import pytest
import torch
from making import saved_and_loaded
from torch.testing import assert_close

from legacy_nn import nn

TRAINABLE = {
    "LookupTable": (lambda: nn.LookupTable(5, 3, 2), torch.tensor([[1, 2], [4, 4]])),
    "PartialLinear": (lambda: nn.PartialLinear(3, 4), torch.tensor([[1.0, -2, 3]])),
    "WeightNorm": (lambda: nn.WeightNorm(nn.Linear(3, 4), 2), torch.tensor([[1.0, -2, 3]])),
    "LinearWeightNorm": (lambda: nn.LinearWeightNorm(3, 4), torch.tensor([1.0, -2, 3])),
    "Bottle": (lambda: nn.Bottle(nn.Linear(2, 4)), torch.tensor([[[1.0, -2], [3, 4]]])),
    "SparseLinear": (lambda: nn.SparseLinear(5, 2), torch.tensor([[1, 0.5], [4, 2]])),
}


def accumulated(model, x, *scales):
    y = model.forward(x)
    for scale in scales:
        model.backward(x, torch.arange(y.numel(), dtype=y.dtype).view_as(y), scale)
    return model


@pytest.mark.parametrize("name", TRAINABLE)
def test_gradients_accumulate(name):
    build, x = TRAINABLE[name]
    model = build()
    assert_close(accumulated(model.clone(), x, 1, 2).parameters()[1], accumulated(model, x, 3).parameters()[1])


@pytest.mark.parametrize("name", TRAINABLE)
def test_backwardUpdate_takes_the_same_step_and_leaves_the_gradients(name):
    build, x = TRAINABLE[name]
    direct = accumulated(build(), x, 1)
    stepped = direct.clone()
    stepped.updateParameters(0.1)
    direct.backwardUpdate(x, torch.arange(float(direct.output.numel())).view_as(direct.output), 0.1)
    assert_close(direct.parameters(), stepped.parameters())


@pytest.mark.parametrize("name", TRAINABLE)
def test_forward_follows_the_flat_parameters_after_a_save_and_a_cast(name):
    build, x = TRAINABLE[name]
    model = saved_and_loaded(build()).double().evaluate()
    x = x.double() if x.is_floating_point() else x
    assert model.forward(x).any()
    model.getParameters()[0].normal_()
    assert_close(model.forward(x), saved_and_loaded(model).forward(x))
    for weight in model.parameters()[0][name.endswith("Norm") :]:
        weight.zero_()
    assert not model.forward(x).any()


def test_linear_weight_norm_converts_to_and_from_linear(doubles):
    linear, x = nn.Linear(3, 4), torch.randn(2, 3)
    normalised = nn.LinearWeightNorm.fromLinear(linear)
    assert_close(normalised.forward(x), linear.forward(x))
    assert_close(normalised.toLinear().forward(x), linear.output)


def test_map_table_clones_share_until_cleared():
    model = nn.MapTable(nn.Linear(3, 2))
    flat, _ = model.getParameters()
    xs = list(torch.randn(3, 3))
    model.forward(xs)
    flat.zero_()
    assert not torch.stack(model.forward(xs)).any()
    assert (model.size(), model.clearState().size()) == (3, 1)


def test_unsqueeze_takes_its_first_input_for_a_sample():
    layer = nn.Unsqueeze(1)
    assert layer.forward(torch.ones(3)).shape == (1, 3)
    assert layer.forward(torch.ones(5, 3)).shape == (5, 1, 3)


@pytest.mark.parametrize("size", [(2, 3), ((2, 3),), ([2, 3],), (torch.Size([2, 3]),), (12 / 6, 3)])
@pytest.mark.parametrize("name", ["View", "Reshape", "CMul", "CAdd"])
def test_sizes_come_in_any_form(name, size):
    assert list(saved_and_loaded(getattr(nn, name)(*size)).size) == [2, 3]


def test_copy_casts_to_and_from_cuda_types_with_or_without_a_gpu():
    model = nn.Sequential()
    model.add(nn.Copy("torch.FloatTensor", "torch.CudaTensor")).add(nn.Copy("torch.CudaTensor", "torch.DoubleTensor"))
    x = torch.randn(3, dtype=torch.float64)
    assert_close(model.forward(x), x.float().double(), rtol=0, atol=0)
    assert model.get(1).output.dtype == torch.float32
    assert_close(model.backward(x, x), x.float())


@pytest.mark.parametrize(("dontCast", "dtype"), [(True, torch.float64), (None, torch.float16)])
def test_a_cast_reaches_copy_unless_it_is_told_not_to(dontCast, dtype):
    layer = nn.Copy("torch.FloatTensor", "torch.DoubleTensor", None, dontCast).half()
    assert layer.forward(torch.ones(2)).dtype == dtype


def test_dont_cast_keeps_its_module_and_follows_the_model():
    inner = nn.Linear(3, 2)
    model = nn.Sequential().add(nn.DontCast(inner, True)).double().clearState()
    x = torch.randn(4, 3, dtype=torch.float64)
    y = model.forward(x)
    assert (inner.weight.dtype, y.dtype, model.backward(x, y).dtype) == (torch.float32, torch.float64, torch.float64)


def test_partial_linear_keeps_large_indices_in_half_precision():
    layer = saved_and_loaded(nn.PartialLinear(1, 5000)).half()
    layer.setPartition([4099])
    assert layer.forward(torch.ones(1, 1).half()) == layer.parameters()[0][0][4098]


def test_kmeans_finds_separate_clusters():
    centres = torch.tensor([[0.0, 0], [10, 0], [0, 10]])
    x = centres.repeat(50, 1) + 0.1 * torch.randn(150, 2)
    layer = nn.Kmeans(3, 2)
    layer.initKmeansPlus(x)
    labels = layer.forward(x)
    layer.backward(x, labels)
    layer.updateParameters(1)
    assert_close(layer.weight[labels[:3].long() - 1], x.view(50, 3, 2).mean(0))
    assert layer.clusterSampleCount.tolist() == [50, 50, 50]


def test_layers_with_their_own_loss_need_no_gradOutput():
    x = torch.tensor([1.0, -3])
    penalty, table = nn.L1Penalty(0.5, False, False), nn.CriterionTable(nn.MSECriterion())
    penalty.forward(x)
    assert (penalty.loss, penalty.backward(x).tolist()) == (2, [0.5, -0.5])
    assert table.forward([x, 0 * x]) == 5
    assert_close(table.backward([x, 0 * x]), [x])


def test_a_saved_criterion_table_holds_the_tensor_that_torch7_writes_into():
    table = saved_and_loaded(nn.CriterionTable(nn.MSECriterion()))
    assert table.gradInput[0] is table.criterion.gradInput


@pytest.mark.parametrize(("x", "place"), [(float("nan"), "input"), (-1.0, "output")])
def test_nan_says_where_it_came_from(x, place):
    with pytest.raises(RuntimeError, match=rf"NaN found in {place} of nn.NaN\(7\) @ nn.Log"):
        nn.NaN(nn.Log(), 7).forward(torch.tensor([x]))


def test_profile_reports_at_its_interval(capsys):
    layer, x = saved_and_loaded(nn.Profile(nn.Tanh(), 2, "squash")), torch.ones(1)
    for _ in range(3):
        layer.backward(x, layer.forward(x))
    lines = capsys.readouterr().out.splitlines()
    assert [(line.split()[0], line.split()[-2]) for line in lines] == [("squash", "forward"), ("squash", "backward")]


def test_normalize_survives_half_precision():
    x = torch.tensor([[0, 0], [300, 400]], dtype=torch.float16)
    assert_close(nn.Normalize(2).forward(x), torch.tensor([[0, 0], [0.6, 0.8]], dtype=torch.float16))
