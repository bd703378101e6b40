"""cudnn's and cunn's rules, where no recording shows them."""

import io

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.packages import cudnn


def test_ceil_mode_keeps_a_window_that_starts_in_the_padding():
    x = torch.ones(1, 3, 3)
    assert nn.SpatialMaxPooling(2, 2, 2, 2, 1, 1).ceil().forward(x).shape == (1, 2, 2)
    maxima = cudnn.SpatialMaxPooling(2, 2, 2, 2, 1, 1).ceil().forward(x)
    assert maxima[0, 0].tolist() == [1, 1, torch.finfo().min]
    means = cudnn.SpatialAveragePooling(2, 2, 2, 2, 1, 1).ceil().forward(x)
    assert means[0].tolist() == [[0.25, 0.5, 0], [0.5, 1, 0], [0, 0, 0]]


def test_averages_count_the_padding_whatever_the_field_says():
    layer = cudnn.SpatialAveragePooling(3, 3, 1, 1, 1, 1).setCountExcludePad()
    assert_close(layer.forward(torch.ones(1, 1, 1)), torch.full((1, 1, 1), 1 / 9))


def test_groups_that_convert_left_on_an_nn_layer_still_count():
    grouped, x = cudnn.SpatialConvolution(4, 4, 3, 3, groups=2), torch.randn(4, 5, 5)
    converted = grouped.clone()
    converted.__class__ = nn.SpatialConvolution
    assert_close(converted.forward(x), F.conv2d(x, grouped.weight, grouped.bias, groups=2))


def test_tanh_works_in_place():
    x = torch.randn(5)
    layer, expected = cudnn.Tanh(True), x.tanh()
    layer.forward(x)
    assert_close(x, expected)
    assert_close(layer.backward(x, torch.ones(5)), 1 - expected**2)


def test_cross_entropy_over_voxels():
    scores, labels, weights = torch.randn(2, 3, 2, 4, 5), torch.randint(3, (2, 2, 4, 5)), torch.rand(3)
    criterion = cudnn.VolumetricCrossEntropyCriterion(weights)
    loss = F.cross_entropy(scores.requires_grad_(), labels, weights)
    assert_close(torch.tensor(criterion.forward(scores.detach(), labels + 1)), loss.detach())
    assert_close(criterion.backward(scores.detach(), labels + 1), torch.autograd.grad(loss, scores)[0])


def test_the_batch_last_layers_match_the_usual_ones():
    usual, old = nn.SpatialConvolution(2, 3, 4, 4, 2, 2), nn.SpatialConvolutionCUDA(2, 3, 4, 4, 2, 2, 3)
    old.copy(usual)
    x = torch.randn(5, 2, 9, 9)
    expected = nn.SpatialMaxPooling(2, 2).forward(usual.forward(F.pad(x, (1, 2, 1, 2))))
    output = nn.SpatialMaxPoolingCUDA(2, 2).forward(old.forward(x.permute(1, 2, 3, 0)))
    assert_close(output, expected.permute(1, 2, 3, 0))


def test_data_parallel_training_normalises_each_gpus_share(doubles):
    inner = nn.Sequential().add(nn.Linear(3, 4)).add(nn.BatchNormalization(4)).add(nn.Tanh())
    replicas = [inner.clone() for _ in range(3)]
    model = nn.DataParallelTable(1).add(inner, [1, 2, 3])
    x, gradOutput = torch.randn(8, 3), torch.randn(8, 4)
    shares = list(zip(replicas, x.split([3, 3, 2]), gradOutput.split([3, 3, 2]), strict=True))

    assert_close(model.forward(x), torch.cat([replica.forward(share) for replica, share, _ in shares]))
    assert_close(model.backward(x, gradOutput), torch.cat([r.backward(share, part) for r, share, part in shares]))
    assert_close(model.getParameters()[1], sum(replica.getParameters()[1] for replica in replicas))
    assert_close(inner.get(2).running_mean, replicas[0].get(2).running_mean)
    assert_close(model.evaluate().forward(x), replicas[0].evaluate().forward(x))


def test_the_preambles_that_torch7_reads_are_written():
    file = io.BytesIO()
    legacy_nn.save(file, [nn.GPU(nn.Linear(2, 2), 3), nn.DataParallelTable(1).add(nn.Linear(2, 2), [2, 4])])
    single, parallel = legacy_nn.load(io.BytesIO(file.getvalue()))
    assert single._py_origin.preamble == [["torch.FloatTensor", 3]]
    assert (parallel._py_origin.version, parallel._py_origin.preamble) == (3, [[2, 4]])


def test_only_cudnns_volumetric_average_has_a_ceil_mode():
    assert cudnn.VolumetricAveragePooling(2, 2, 2).ceil().forward(torch.ones(1, 3, 3, 3)).shape == (1, 2, 2, 2)
    with pytest.raises(NotImplementedError, match="no ceil mode"):
        nn.VolumetricAveragePooling(2, 2, 2).ceil()
