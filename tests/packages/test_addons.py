"""What the recordings of the add-on packages cannot show."""

import io
import math

import numpy as np
import pytest
import torch
from locations import RECORDED

import legacy_nn
from legacy_nn import LayerError, UnknownClassError, nn
from legacy_nn.packages import (
    adain_style,
    char_rnn,
    densenet,
    dpnn,
    dqn,
    fast_neural_style,
    inn,
    mc_cnn,
    nnx,
    texture_nets,
    waifu2x,
)


def reloaded(model, rename=None):
    file = io.BytesIO()
    legacy_nn.save(file, model)
    data = file.getvalue()
    if rename:
        old, new = (len(name).to_bytes(4, "little") + name.encode() for name in rename)
        data = data.replace(old, new)
    return legacy_nn.load(io.BytesIO(data))


@pytest.mark.parametrize(
    ("source", "package"),
    [("fast-neural-style", fast_neural_style), ("adain-style", adain_style), ("cyclegan", texture_nets)],
)
def test_instance_normalizations_are_told_apart(source, package):
    cls = package.InstanceNormalization
    assert type(legacy_nn.load(RECORDED / "packages" / f"{source}.InstanceNormalization.used.t7")["model"]) is cls
    assert type(reloaded(cls(3))) is cls


@pytest.mark.parametrize("name", ["nn.InstanceNormalization", "nn.Scale", "nn.GramMatrix", "nn.Inception", "nn.Clip"])
def test_another_class_of_the_same_name_is_refused(name):
    stranger = reloaded(nn.CMul(3), ("nn.CMul", name))
    with pytest.raises(UnknownClassError, match=name):
        stranger.forward(torch.ones(1, 3, 2, 2))


def test_waifu2x_once_called_its_layer_nn_leaky_relu():
    layer = reloaded(waifu2x.LeakyReLU(0.25), ("w2nn.LeakyReLU", "nn.LeakyReLU"))
    assert layer.forward(torch.tensor([-4.0, 2.0])).tolist() == [-1, 2]
    assert nn.LeakyReLU(0.5).negval == 0.5


def tree():
    return nnx.SoftMaxTree(2, {1: [2, 3], 3: [5, 6]})


@pytest.mark.parametrize(
    ("layer", "input", "reason"),
    [
        (fast_neural_style.InstanceNormalization(3), torch.ones(1, 1, 4, 4), "of 3 planes"),
        (fast_neural_style.ShaveImage(2), torch.ones(1, 1, 4, 9), "more than 4 pixels"),
        (adain_style.AdaptiveInstanceNormalization(1), [torch.ones(2, 1, 2, 2), torch.ones(1, 2, 2)], "must agree"),
        (char_rnn.OneHot(3), torch.tensor([0, 1]), "count from 1"),
        (dpnn.Inception({"inputSize": 1, "outputSize": [1, 1], "reduceSize": [1, 1]}), torch.ones(1, 5, 5), "batch"),
        (dpnn.SpatialFeatNormalization(torch.ones(3)), torch.ones(1, 4, 4), "of 3 planes"),
        (dpnn.SpatialUniformCrop(5), torch.ones(1, 4, 9), "at least as large"),
        (nnx.SpatialDownSampling(2, 2), torch.ones(1, 1, 4, 4), "one image"),
        (nnx.SpatialPadding(-2), torch.ones(1, 4, 9), "too small"),
        (nnx.SpatialReSamplingEx(rwidth=2, rheight=0.5), torch.ones(1, 4, 4), "cannot grow"),
        (nnx.SpatialReSampling(), torch.ones(1, 4, 4), "oheight or rheight"),
        (tree(), [torch.ones(1, 2), torch.tensor([0])], "count from 1"),
        (tree(), [torch.ones(1, 2), torch.tensor([4])], "not a child"),
        (inn.ConstAffine(3), torch.ones(2, 1, 4, 3), "with 3 planes"),
        (inn.ROIPooling(2, 2), [torch.ones(1, 1, 4, 4), torch.zeros(1, 5)], "count from 1"),
        (dqn.Scale(2, 2), torch.ones(3, 4, 4, dtype=torch.uint8), "floating-point"),
    ],
)
def test_bad_input_is_refused(layer, input, reason):
    with pytest.raises(LayerError, match=reason):
        layer.forward(input)


@pytest.mark.parametrize("hierarchy", [{1: [2, 3], 2: [3]}, {1: [2], 3: [4], 4: [3]}, {1: [0, 2]}])
def test_a_hierarchy_must_be_a_tree(hierarchy):
    with pytest.raises(ValueError, match="parent"):
        nnx.SoftMaxTree(2, hierarchy)


def test_the_leaves_of_a_tree_share_all_probability():
    total = tree().forward([torch.randn(1, 2).expand(3, 2), torch.tensor([2, 5, 6])]).exp().sum()
    assert total == pytest.approx(1, abs=1e-4)


def test_a_value_pushed_from_the_front_gets_its_gradient():
    push = nnx.PushTable(1)
    model = nn.Sequential().add(push).add(push.pull(2)).add(nn.CSubTable())
    output, gradInput = model([torch.tensor([1.0]), torch.tensor([5.0])], torch.ones(1))
    assert (output.item(), [part.item() for part in gradInput]) == (4, [-1, 1])


def test_a_spatial_classifier_trains_and_follows_a_new_classifier():
    model, x = nnx.SpatialClassifier(nn.Linear(2, 1)), torch.randn(2, 3, 4)
    before = model.classifier.bias.clone()
    model(x, torch.ones(1, 3, 4))
    model.updateParameters(0.5)
    torch.testing.assert_close(model.classifier.bias, before - 6)

    model.replace(lambda layer: nn.Tanh() if isinstance(layer, nn.Linear) else layer)
    torch.testing.assert_close(model.forward(x), x.tanh())
    torch.testing.assert_close(reloaded(model).forward(x), x.tanh())


def test_dense_layers_append_their_features():
    options = {"growthRate": 2, "bottleneck": True}
    block = nn.Sequential().add(densenet.DenseConnectLayerCustom(3, options))
    block.add(densenet.DenseConnectLayerCustom(5, options))
    x = torch.randn(2, 3, 4, 4)
    features = block.forward(x)
    assert [part.shape[1] for part in features] == [3, 2, 2]
    torch.testing.assert_close(reloaded(block).forward(x), features)


def pooled_bin_by_bin(images, regions, height, width, scale, v2):
    """inn.ROIPooling in float32, one bin at a time."""

    def rounded(value):
        return int(math.copysign(math.floor(abs(float(value)) + 0.5), value))

    def bins(first, last, count):
        first, last = (rounded(np.float32(edge - 1) * np.float32(scale)) for edge in (first, last))
        step = np.float32(max(last - first + (not v2), 1)) / np.float32(count)
        down, up = (rounded, rounded) if v2 else (math.floor, math.ceil)
        edges = [np.float32(i) * step for i in range(count + 1)]
        return [slice(max(first + down(edges[i]), 0), max(first + up(edges[i + 1]), 0)) for i in range(count)]

    output = images.new_zeros(len(regions), images.shape[1], height, width)
    for n, (image, left, top, right, bottom) in enumerate(regions.tolist()):
        for i, rows in enumerate(bins(top, bottom, height)):
            for j, columns in enumerate(bins(left, right, width)):
                window = images[int(image) - 1, :, rows, columns].flatten(1)
                if window.numel():
                    output[n, :, i, j] = window.max(1).values
    return output


@pytest.mark.parametrize("v2", [False, True])
def test_roi_pooling(v2, device):
    # Ties, halves, and regions that are reversed or stick out.
    images = torch.randint(-3, 3, (2, 2, 9, 11)).float().requires_grad_()
    regions = torch.cat([torch.randint(1, 3, (40, 1)), torch.randint(-6, 30, (40, 4))], 1).float()
    layer = inn.ROIPooling(3, 7).setSpatialScale(0.5)
    layer.v2 = v2
    expected = pooled_bin_by_bin(images, regions, 7, 3, 0.5, v2)
    gradient = torch.randn_like(expected)
    output, (of_images, of_regions) = layer([images.to(device), regions.to(device)], gradient.to(device))
    assert torch.equal(output.cpu(), expected)
    torch.testing.assert_close(of_images.cpu(), torch.autograd.grad(expected, images, gradient)[0])
    assert not of_regions.any()


def test_mc_cnn_pixels_get_unit_length():
    pixels = torch.tensor([[3.0, 0.003], [4.0, 0.001]]).view(1, 2, 1, 2)
    expected = torch.tensor([[0.6, 0.003 / 2e-5**0.5], [0.8, 0.001 / 2e-5**0.5]])
    torch.testing.assert_close(mc_cnn.Normalize2().forward(pixels)[0, :, 0], expected)


@pytest.mark.parametrize(
    ("input", "place"), [(torch.ones(2, 2, 2), r"nn\.Linear at 2\.1,"), (torch.ones(3), r"nn\.SpatialClassifier at 2,")]
)
def test_errors_inside_a_classifier_have_its_path(input, place):
    with pytest.raises(LayerError, match=place):
        nn.Sequential().add(nn.Tanh()).add(nnx.SpatialClassifier(nn.Linear(3, 2))).forward(input)
