import copy

import pytest
import torch
import torch.nn.functional as F
from locations import RECORDED
from making import chain, filled, fork, recorded
from torch import nn as tnn

import legacy_nn
from legacy_nn import ConversionError, nn, transfer


class Block(tnn.Module):
    """As torchvision writes it, but with the shortcut declared first and run last."""

    def __init__(self, ins, outs, stride):
        super().__init__()
        self.downsample = None
        if stride > 1:
            self.downsample = tnn.Sequential(tnn.Conv2d(ins, outs, 1, stride, bias=False), tnn.BatchNorm2d(outs))
        self.bn2, self.conv2 = tnn.BatchNorm2d(outs), tnn.Conv2d(outs, outs, 3, 1, 1, bias=False)
        self.bn1, self.conv1 = tnn.BatchNorm2d(outs), tnn.Conv2d(ins, outs, 3, stride, 1, bias=False)

    def forward(self, x):
        y = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)), inplace=True)))
        y += x if self.downsample is None else self.downsample(x)
        return y.relu_()


class ResNet(tnn.Module):
    def __init__(self, activation=F.relu, padding=3, classes=5):
        super().__init__()
        self.fc, self.activation = tnn.Linear(8, classes), activation
        self.conv, self.bn = tnn.Conv2d(3, 4, 7, 2, padding, bias=False), tnn.BatchNorm2d(4)
        self.blocks = tnn.Sequential(Block(4, 4, 1), Block(4, 4, 1), Block(4, 8, 2))

    def forward(self, x):
        x = F.max_pool2d(self.activation(self.bn(self.conv(x))), 3, 2, 1)
        return self.fc(self.blocks(x).mean((2, 3)))


def assert_same(port, model, x):
    with torch.no_grad():
        torch.testing.assert_close(port.eval()(x), model.evaluate().forward(x), rtol=1e-4, atol=1e-5)


def with_statistics(norm):
    for tensor in (norm.running_mean, norm.running_var, norm.weight, norm.bias):
        tensor.uniform_(0.5, 1.5)
    return norm


def test_a_resnet_port_gives_what_torch7_gave(device):
    recording = legacy_nn.load(RECORDED / "models/resnet.basic-B.t7")
    port = ResNet().to(device, recording["input"].dtype)
    assert transfer(recording["model"], port, recording["input"]) is port
    assert port.training
    torch.testing.assert_close(port.eval()(recording["input"].to(device)).cpu(), recording["output"])


def test_an_example_of_zeros_is_enough():
    model, input = recorded("resnet.basic-B")
    assert_same(transfer(model, ResNet().to(input.dtype), torch.zeros_like(input)), model, input)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"activation": F.elu}, "blocks.0.conv1 gets another input .* ran elu, .* ran relu"),
        ({"padding": 2}, r"port's conv differs from the model's nn.SpatialConvolution at 1.* padding \(2, 2\)"),
        ({"classes": 6}, "port's fc differs .* weight 6x8, not 5x8"),
    ],
)
def test_the_first_difference_is_named_and_the_port_is_untouched(options, words):
    model, input = recorded("resnet.basic-B")
    port = ResNet(**options).to(input.dtype)
    before = copy.deepcopy(port.state_dict())
    with pytest.raises(ConversionError, match=words):
        transfer(model, port, input)
    torch.testing.assert_close(port.state_dict(), before, rtol=0, atol=0)


def test_a_difference_after_the_last_weights_is_found():
    with pytest.raises(ConversionError, match=r"outputs differ.* ran nothing.* ran tanh"):
        transfer(chain(nn.Linear(3, 2), nn.Tanh()), tnn.Linear(3, 2), torch.rand(4, 3))


def test_a_bias_is_folded_into_the_next_batch_norm():
    model = chain(nn.SpatialConvolution(2, 3, 3, 3), with_statistics(nn.SpatialBatchNormalization(3)))
    port = tnn.Sequential(tnn.Conv2d(2, 3, 3, bias=False), tnn.BatchNorm2d(3))
    assert_same(transfer(model, port, torch.rand(1, 2, 5, 5)), model, torch.randn(3, 2, 7, 6))


def test_a_bias_is_folded_into_the_next_linear_map():
    model = chain(nn.Linear(4, 3), nn.Linear(3, 2))
    port = tnn.Sequential(tnn.Linear(4, 3, bias=False), tnn.Linear(3, 2))
    assert_same(transfer(model, port, torch.rand(2, 4)), model, torch.randn(5, 4))


def test_a_bias_that_cannot_be_folded_is_refused():
    model = chain(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 2))
    port = tnn.Sequential(tnn.Linear(4, 3, bias=False), tnn.Tanh(), tnn.Linear(3, 2))
    with pytest.raises(ConversionError, match="bias"):
        transfer(model, port, torch.rand(6, 4))


def test_a_bias_that_only_the_port_has_becomes_zero():
    model = nn.Linear(4, 3, False)
    assert not transfer(model, tnn.Linear(4, 3), torch.rand(2, 4)).bias.any()


def test_branches_that_look_alike_are_told_apart_by_their_use():
    class Gated(tnn.Module):
        def __init__(self):
            super().__init__()
            self.value, self.gate = tnn.Linear(4, 3), tnn.Linear(4, 3)

        def forward(self, x):
            return self.gate(x).sigmoid() * self.value(x).tanh()

    model = chain(fork(chain(nn.Linear(4, 3), nn.Tanh()), chain(nn.Linear(4, 3), nn.Sigmoid())), nn.CMulTable())
    assert_same(transfer(model, Gated(), torch.rand(2, 4)), model, torch.randn(5, 4))


def test_weights_that_the_port_applies_by_hand():
    class ByHand(tnn.Module):
        def __init__(self):
            super().__init__()
            self.matrix = tnn.Parameter(torch.zeros(4, 4))

        def forward(self, x):
            return x @ self.matrix

    model = nn.Linear(4, 4, False)
    assert_same(transfer(model, ByHand(), torch.rand(2, 4)), model, torch.randn(5, 4))


def test_shared_weights():
    class Siamese(tnn.Module):
        def __init__(self):
            super().__init__()
            self.tower = tnn.Linear(4, 3)

        def forward(self, pair):
            return self.tower(pair[0]) - self.tower(pair[1])

    tower = nn.Linear(4, 3)
    model = chain(filled(nn.ParallelTable(), tower, tower.clone("weight", "bias")), nn.CSubTable())
    assert_same(transfer(model, Siamese(), list(torch.rand(2, 2, 4))), model, list(torch.randn(2, 5, 4)))


def test_a_language_model_whose_port_stacks_its_layers_and_counts_from_0():
    class Language(tnn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.lstm = tnn.Embedding(8, 4), tnn.LSTM(4, 5, 2, batch_first=True)
            self.decode = tnn.Linear(5, 8)

        def forward(self, x):
            return self.decode(self.lstm(self.embed(x))[0])

    recording = legacy_nn.load(RECORDED / "models/torch-rnn.lstm.t7")
    indices, want = recording["input"].long(), recording["output"]
    port = transfer(recording["model"], Language().to(want.dtype), indices, port_example=indices - 1)
    torch.testing.assert_close(port(indices - 1), want)


def test_parts_that_the_example_never_reaches_are_named():
    port = tnn.Linear(4, 3)
    port.auxiliary = tnn.Linear(3, 3)
    with pytest.warns(UserWarning, match="auxiliary.weight, auxiliary.bias"):
        transfer(nn.Linear(4, 3), port, torch.rand(2, 4))


def test_a_difference_inside_a_residual_block_names_the_layer_and_not_the_block():
    model, input = recorded("resnet.basic-B")
    port = ResNet().to(input.dtype)
    port.blocks[1].conv2.dilation = port.blocks[1].conv2.padding = (2, 2)
    with pytest.raises(ConversionError, match=r"blocks.1.conv2 differs .*SpatialConvolution at 5.2.1.1.4"):
        transfer(model, port, input)
