"""What no recording covers in bnn, mc-cnn and nnx."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from making import chain, fork, saved_and_loaded
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.packages import bnn, mc_cnn


def test_a_binarised_convolution_uses_the_signs_and_the_mean_magnitude(device):
    real, x = nn.SpatialConvolution(16, 3, 2, 3), torch.randn(16, 5, 6)
    layer = saved_and_loaded(bnn.SpatialConvolution(16, 3, 2, 3, 2, 1, 1, 0).binarise(real)).to(device, torch.float64)
    signs = F.conv2d(F.pad(x.sign(), (1, 1), value=-1), real.weight.sign(), stride=(1, 2))
    expected = signs * real.weight.abs().mean((1, 2, 3)).view(3, 1, 1)
    assert_close(layer.forward(x.to(device, torch.float64)).float().cpu(), expected)
    assert layer.parameters() == ([], [])


def test_outside_training_a_shortcut_sees_what_binary_wrote_into_its_input():
    model, x = chain(nn.MulConstant(1), fork(bnn.Binary(), nn.Identity()), nn.CAddTable()), torch.tensor([0.5, -3])
    for run in (model.evaluate().forward, legacy_nn.to_torch(model)):
        assert run(x).tolist() == [2, -2]
    assert model.training().forward(x).tolist() == [1.5, -4]


@pytest.mark.parametrize(("power", "loss", "slope"), [(1, 0.15, 0.5), (2, 0.0225, 0.15)])
def test_margin2_compares_each_match_with_its_mismatch(power, loss, slope):
    criterion, scores = mc_cnn.Margin2(0.2, power), torch.tensor([0.5, 0.6, 0.9, 0.1]).view(4, 1, 1, 1)
    assert criterion.forward(scores) == pytest.approx(loss)
    assert criterion.backward(scores).flatten().tolist() == pytest.approx([-slope, slope, 0, 0])


def test_stereo_join_says_how_to_get_rid_of_it():
    model, x = saved_and_loaded(chain(mc_cnn.Normalize2(), mc_cnn.StereoJoin(5))), torch.ones(2, 1, 1, 1)
    with pytest.raises(legacy_nn.LayerError, match=r"model.remove\(\)"):
        model.forward(x)
    model.remove()
    assert_close(model.forward(x), x)


def test_mc_cnns_log_softmax_keeps_its_constant():
    output = saved_and_loaded(mc_cnn.SpatialLogSoftMax(2)).forward(torch.ones(2, 1, 1))
    assert_close(output, torch.full((2, 1, 1), -math.log(4)))
    assert type(saved_and_loaded(nn.SpatialLogSoftMax())) is not mc_cnn.SpatialLogSoftMax


def ctc_by_enumeration(scores, labels):
    paths = itertools.product(range(scores.shape[1]), repeat=len(scores))
    fitting = [path for path in paths if [label for label, _ in itertools.groupby(path) if label] == labels]
    return -sum(scores.softmax(1)[range(len(scores)), path].prod() for path in fitting).log()


@pytest.mark.parametrize("layout", ["time first", "batch first", "flat"])
def test_ctc_sums_over_the_alignments(layout, device):
    scores, labels = torch.randn(4, 2, 3, requires_grad=True), [[1, 1], [2]]
    total = ctc_by_enumeration(scores[:, 0], labels[0]) + ctc_by_enumeration(scores[:3, 1], labels[1])
    total.backward()
    laid_out = {"time first": lambda x: x, "batch first": lambda x: x.transpose(0, 1), "flat": lambda x: x.view(8, 3)}
    criterion, x = (
        saved_and_loaded(nn.CTCCriterion(layout == "batch first")),
        laid_out[layout](scores.detach()).to(device),
    )
    assert criterion.forward(x, labels, torch.tensor([4, 3])) == pytest.approx(total.item() / 2, rel=1e-5)
    assert_close(criterion.backward(x, labels).cpu(), laid_out[layout](scores.grad))


def test_a_forest_mixes_its_trees():
    trees = [{1: torch.tensor([2, 3])}, {4: torch.tensor([3, 2])}]
    forest, input = saved_and_loaded(nn.SoftMaxForest(3, trees, [1, 4], [5])), [torch.randn(2, 3), torch.tensor([2, 3])]
    experts = torch.stack([tree.forward(input) for tree in forest.smts], 1)
    assert_close(forest.forward(input), (forest.gater.forward(input) * experts).sum(1))


def test_max_norm_shrinks_only_the_families_that_backward_visited():
    tree = nn.SoftMaxTree(1, {1: torch.tensor([2, 3]), 2: torch.tensor([4, 5]), 3: torch.tensor([6, 7])})
    tree.weight.fill_(2)
    tree.backward([torch.ones(1, 1), torch.tensor([7])], torch.ones(1))
    tree.maxNorm(1)
    assert tree.weight.flatten().tolist() == pytest.approx([1, 1, 2, 2, 1, 1])
    tree.zeroGradParameters()
    tree.maxNorm(1)
    assert tree.weight.flatten().tolist() == pytest.approx([1] * 6)


def test_a_converted_balance_remembers_its_batches_too():
    layer = nn.Balance(2)
    net = legacy_nn.to_torch(layer)
    for rows in (3, 3, 3, 2, 2):
        x = torch.rand(rows, 4)
        assert_close(net(x), layer.forward(x))


def test_a_fovea_follows_its_focus():
    fovea = nn.SpatialFovea(nInputPlane=1, ratios=[1], processors=[nn.SpatialConvolution(1, 2, 3, 3)], fov=3)
    x = torch.randn(1, 4, 5)
    whole = fovea.forward(x)
    fovea.focus(4, 2)
    assert_close(saved_and_loaded(fovea).forward(x), whole[:, 1:2, 3:4])
    assert_close(fovea.forward(x), whole[:, 1:2, 3:4])


def test_a_recursive_fovea_has_the_gradient_of_its_output(doubles):
    processors = [nn.SpatialConvolution(3, 2, 3, 3) for _ in range(2)]
    fovea, x, step = (
        nn.SpatialRecursiveFovea(1, 2, [2, 1], processors, fov=3),
        torch.randn(1, 4, 4),
        torch.randn(1, 4, 4),
    )
    change = (fovea.forward(x + step) - fovea.forward(x)).sum()
    assert_close((fovea.backward(x, torch.ones(2, 4, 4)) * step).sum(), change)
