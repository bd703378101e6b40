"""`torch.legacy.nn`, against what PyTorch 0.4's classes computed."""

import io
import pickle
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from making import chain, filled
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn import torch_legacy as old


def through_load_lua(value):
    file = io.BytesIO()
    legacy_nn.save(file, value)
    return legacy_nn.load_lua(io.BytesIO(file.getvalue()))


# Each with what it computes of a 2x3x4 input.
LAYERS = {
    "Concat": (lambda: filled(old.Concat(0), old.Identity(), old.Abs()), lambda x: torch.cat([x, x.abs()])),
    "Parallel": (lambda: filled(old.Parallel(0, 1), old.Identity(), old.Identity()), lambda x: torch.cat([*x], 1)),
    "Copy": (lambda: old.Copy(torch.FloatTensor, torch.DoubleTensor), lambda x: x.double()),
    "Dropout": (lambda: old.Dropout(0.5, True).evaluate(), lambda x: x),
    "LogSoftMax": (lambda: old.LogSoftMax(dim=2), lambda x: x.log_softmax(2)),
    "Max": (lambda: old.Max(), lambda x: x.amax(0)),
    "Mean": (lambda: old.Mean(-1), lambda x: x.mean(2)),
    "Narrow": (lambda: old.Narrow(2, 1, 2), lambda x: x[..., 1:3]),
    "Padding": (lambda: old.Padding(2, -2, 7), lambda x: F.pad(x, (2, 0), value=7)),
    "Replicate": (lambda: old.Replicate(5, 1), lambda x: x[:, None].expand(2, 5, 3, 4)),
    "Reshape": (lambda: old.Reshape(6, 2), lambda x: x.view(2, 6, 2)),
    "Select": (lambda: old.Select(1, 0), lambda x: x[:, 0]),
    "SoftMax": (lambda: old.SoftMax(1), lambda x: x.softmax(1)),
    "SoftMin": (lambda: old.SoftMin(), lambda x: (-x).softmax(0)),
    "SoftPlus": (lambda: old.SoftPlus(2, threshold=1), lambda x: F.softplus(x, 2, 1)),
    "Sum": (lambda: old.Sum(1, True), lambda x: x.mean(1)),
    "Threshold": (lambda: old.Threshold(value=-1), lambda x: F.threshold(x, 0, -1)),
    "Transpose": (lambda: old.Transpose((0, 2)), lambda x: x.transpose(0, 2)),
    "View": (lambda: old.View(torch.Size([4, 6])), lambda x: x.view(4, 6)),
    "tables": (
        lambda: filled(old.Sequential(), old.SplitTable(1), old.NarrowTable(1, 2), old.JoinTable(0)),
        lambda x: torch.cat([x[:, 1], x[:, 2]]),
    ),
    "volumes": (
        lambda: chain(old.Unsqueeze(0), old.VolumetricAveragePooling(2, 2, 2, padW=1, count_include_pad=False)),
        lambda x: F.avg_pool3d(x[None], 2, padding=(0, 0, 1), count_include_pad=False),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_constructed_layer_computes_trains_and_converts(name):
    make, expected = LAYERS[name]
    layer, x = pickle.loads(pickle.dumps(make())), torch.randn(2, 3, 4, requires_grad=True)
    y = expected(x)
    gradOutput = torch.randn_like(y)
    assert_close(layer.forward(x.detach()), y)
    assert_close(layer.backward(x.detach(), gradOutput), torch.autograd.grad(y, x, gradOutput)[0])
    assert_close(legacy_nn.to_torch(layer)(x.detach()), y)


def test_convolutions_have_their_old_defaults():
    assert old.SpatialFullConvolution(1, 1, 4, 4, 2, 2, 1).padH == 1
    dilated = old.SpatialDilatedConvolution(1, 1, 2, 2, 1, 1, 0, 0, 3, 2)
    assert dilated.forward(torch.ones(1, 5, 5)).shape == (1, 2, 3)
    assert old.SpatialDilatedConvolution(1, 1, 2, 2, dilationH=3).dilationW == 3
    linked = old.SpatialConvolutionMap(old.SpatialConvolutionMap.maps.oneToOne(2), 1, 1)
    assert linked.connTable.tolist() == [[0, 0], [1, 1]] and linked.forward(torch.ones(2, 1, 1)).shape == (2, 1, 1)


def test_criteria_take_labels_from_zero_and_ignore_one():
    scores, labels = torch.randn(2, 3, 1, 2), torch.tensor([[[0, 2]], [[1, 0]]])
    spatial, rows = old.SpatialClassNLLCriterion(ignore_index=0), scores[..., 0, 0]
    assert spatial.forward(scores, labels) == pytest.approx(F.nll_loss(scores, labels, ignore_index=0).item())
    for criterion in (old.ClassNLLCriterion(), through_load_lua(nn.ClassNLLCriterion())):
        assert criterion.ignore_index == -100
        assert criterion.forward(rows, torch.tensor([-100, 2])) == pytest.approx(-rows[1, 2].item())
    several = torch.tensor([[0, 2, -1], [1, -1, 0]])
    expected = F.multilabel_margin_loss(rows, several, reduction="sum").item()
    assert old.MultiLabelMarginCriterion(False).forward(rows, several) == pytest.approx(expected)
    assert old.MarginRankingCriterion().margin == 0


def test_a_lookup_table_pads_and_updates_from_zero():
    assert old.LookupTable(3, 1).paddingValue == -1
    table, indices = old.LookupTable(3, 1, paddingValue=0), torch.tensor([0, 1])
    table.weight.zero_()
    table.backwardUpdate(indices, torch.ones(2, 1), 1)
    assert table.weight.flatten().tolist() == [0, -1, 0]


def test_loaded_layers_are_instances_of_the_old_classes():
    model = through_load_lua(chain(nn.ReLU(), filled(nn.DepthConcat(1), nn.Threshold(), nn.Linear(1, 1))))
    relu, branches = model.modules
    assert type(model) is old.Sequential and isinstance(branches, old.Concat) and isinstance(branches, old.Container)
    assert model.findModules(old.Threshold) == ([relu, branches.get(0)], [model, branches])
    assert model.findModules(old.Sequential) == ([model], [None])
    assert model.findModules("nn.Linear") == model.findModules(old.Linear) == ([branches.get(1)], [branches])


def test_a_field_reads_the_same_for_every_caller():
    layer = through_load_lua(nn.JoinTable(2))
    assert eval("layer.dimension", {"__name__": "legacy_nn.nn", "layer": layer}) == layer.dimension == 1
    assert through_load_lua(nn.View(2, 3)).size == torch.Size([2, 3])


def test_a_subclass_is_not_converted_as_its_parent():
    class Doubled(old.Select):
        def updateOutput(self, input):
            return 2 * super().updateOutput(input)

    assert Doubled(0, 1).forward(torch.eye(2)).tolist() == [0, 2]
    with pytest.raises(legacy_nn.ConversionError, match="would not reproduce"):
        legacy_nn.to_torch(Doubled(0, 1))


def test_an_option_that_torch7_lacks_is_not_lost_in_saving():
    assert through_load_lua(old.SoftMax()).dim is None
    with pytest.raises(TypeError, match="has no dim"):
        through_load_lua(old.SoftMax(0))


def test_earlier_pickles_find_their_classes():
    assert pickle.loads(b"clegacy_nn._pytorch04\n_Narrow\n.") is old.Narrow


OLD_IMPORTS = """
import legacy_nn
legacy_nn.provide_torch_legacy()
import torch.legacy.nn as lnn
from torch.legacy import nn, optim
from torch.legacy.nn import *
from torch.legacy.nn.Sequential import Sequential as Chain
from torch.legacy.optim import sgd
from torch.utils.serialization import load_lua
assert lnn is nn and Chain is Sequential is nn.Sequential and Linear is nn.Linear and load_lua is legacy_nn.load_lua
"""


@pytest.mark.slow
def test_old_imports_work():
    subprocess.run([sys.executable, "-c", OLD_IMPORTS], check=True)
