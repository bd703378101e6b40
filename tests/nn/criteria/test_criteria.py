"""What the recordings of criteria cannot show: errors, half precision, and old forms."""

import io

import pytest
import torch
from locations import RECORDED

import legacy_nn
from legacy_nn import LayerError, nn
from legacy_nn.nn.core.activity import map_tensors

ONE_LABEL_EACH = [
    nn.ClassNLLCriterion,
    nn.CrossEntropyCriterion,
    nn.MultiMarginCriterion,
    lambda: nn.ClassSimplexCriterion(3),
]


@pytest.mark.parametrize("make", ONE_LABEL_EACH)
@pytest.mark.parametrize("label", [0, -1, 4])
@pytest.mark.parametrize("method", ["forward", "backward"])
def test_labels_count_from_one(make, label, method, device):
    run = getattr(make().to(device), method)
    with pytest.raises(LayerError, match=rf"label {label} is outside 1\.\.3: labels count from 1"):
        run(torch.zeros(2, 3, device=device), torch.tensor([1, label], device=device))
    with pytest.raises(LayerError, match="labels count from 1"):
        run(torch.zeros(3, device=device), label)


def test_labels_of_pixels_and_sets_count_from_one():
    with pytest.raises(LayerError, match="labels count from 1"):
        nn.SpatialClassNLLCriterion().forward(torch.zeros(1, 3, 2, 2), torch.zeros(1, 2, 2))
    with pytest.raises(LayerError, match="labels count from 1"):
        nn.MultiLabelMarginCriterion().forward(torch.zeros(3), torch.tensor([1, -1, 0]))


@pytest.mark.parametrize(
    ("criterion", "input", "target", "reason"),
    [
        (nn.MSECriterion(), torch.zeros(2, 3), torch.zeros(3), "expected 6 values"),
        (nn.AbsCriterion(), torch.zeros(2, 3), 0, "expected 6 values"),
        (nn.ClassNLLCriterion(), torch.zeros(2, 3), torch.ones(3), "one label for each of the 2"),
        (nn.ClassNLLCriterion(), torch.zeros(3), torch.ones(3), "one label for each of the 1"),
        (nn.ClassNLLCriterion(), torch.zeros(2, 3, 4), torch.ones(2, 4), "vector or a matrix"),
        (nn.ClassNLLCriterion(torch.ones(4)), torch.zeros(2, 3), torch.ones(2), "4 weights for 3 classes"),
        (nn.BCECriterion(), torch.tensor([1.5]), torch.ones(1), "between 0 and 1"),
        (nn.BCECriterion(torch.ones(1)), torch.zeros(2, 3), torch.ones(2, 3), "of that width"),
        (nn.DistKLDivCriterion(), torch.zeros(2, 3), torch.zeros(3, 2), "same shape"),
        (nn.CosineEmbeddingCriterion(), [torch.ones(2, 3)] * 2, torch.tensor([0, 1]), "1 .similar. or -1"),
        (nn.MarginRankingCriterion(), [torch.ones(2)] * 2, 1, "expected 2 values"),
        (nn.SpatialAutoCropMSECriterion(), torch.zeros(1, 3, 3), torch.zeros(1, 2, 4), "at least as high"),
    ],
)
def test_mismatches_are_refused(criterion, input, target, reason):
    with pytest.raises(LayerError, match=reason):
        criterion.forward(input, target)


def test_an_error_names_the_inner_criterion():
    both = nn.ParallelCriterion().add(nn.MSECriterion()).add(nn.MultiCriterion().add(nn.ClassNLLCriterion()))
    with pytest.raises(LayerError, match=r"nn\.ClassNLLCriterion at 2\.1"):
        both.forward([torch.zeros(2), torch.zeros(2)], [torch.zeros(2), 0])


@pytest.mark.parametrize("path", sorted((RECORDED / "criteria").glob("*.t7")), ids=lambda path: path.stem)
def test_half_precision_gives_the_result_of_its_rounded_input(path):
    def results(dtype):
        recording = legacy_nn.load(path)
        x = map_tensors(lambda t: t.half().to(dtype), recording["input"])
        target = map_tensors(lambda t: t.half().to(dtype) if t.is_floating_point() else t, recording.get("target"))
        return recording["model"].half().to(dtype)(x, target)

    (loss, gradient), (exact_loss, exact_gradient) = results(torch.float16), results(torch.float32)
    assert type(loss) is float
    assert loss == pytest.approx(exact_loss, rel=5e-3, abs=1e-3)
    torch.testing.assert_close(gradient, map_tensors(torch.Tensor.half, exact_gradient), rtol=5e-3, atol=1e-3)


def test_a_sum_does_not_overflow_half_precision():
    assert nn.MSECriterion(False).forward(torch.full((1000,), 10.0).half(), torch.zeros(1000).half()) == 100_000


def test_an_ignored_row_may_hold_minus_infinity():
    loss, gradient = nn.ClassNLLCriterion()(torch.tensor([[0.0, -torch.inf], [-torch.inf, 0.0]]), [1, -100])
    assert loss == 0
    assert gradient.tolist() == [[-1, 0], [0, 0]]


def test_a_cropped_target_has_a_gradient():
    target = torch.arange(9.0).view(1, 3, 3)
    assert nn.SpatialAutoCropMSECriterion().backward(torch.zeros(1, 1, 1), target).tolist() == [[[-8]]]


def test_simplex_predictions_are_labels():
    criterion = nn.ClassSimplexCriterion(5)
    assert criterion.getTopPrediction(criterion.simplex[[3, 0]]).tolist() == [4, 1]


def test_the_first_multi_label_soft_margin_kept_its_options_inside():
    old, file = nn.MultiLabelSoftMarginCriterion(), io.BytesIO()
    old.nll = nn.BCECriterion(torch.tensor([1.0, 3.0]), False)
    legacy_nn.save(file, old)
    file.seek(0)
    x, y = torch.randn(4, 2), torch.rand(4, 2)
    assert legacy_nn.load(file).forward(x, y) == pytest.approx(old.nll.forward(x.sigmoid(), y))
