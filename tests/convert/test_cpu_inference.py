import pickle
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from locations import RECORDED
from making import chain, recorded
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.convert import cpu_inference, features, for_cpu_inference
from legacy_nn.convert.cpu_inference import WinogradConv2d
from legacy_nn.functional.winograd import winograd_convolution, winograd_filters
from legacy_nn.nn.core.activity import map_tensors


def wide():
    return nn.SpatialConvolution(128, 128, 3, 3, 1, 1, 1, 1)


def assert_near(got, expected):
    assert_close(got, expected, rtol=0, atol=3e-5 * expected.abs().max().item())


@pytest.mark.parametrize("size", [(3, 3), (4, 9), (6, 6), (13, 8)])
@pytest.mark.parametrize("padding", [(0, 0), (1, 1), (0, 3)])
@pytest.mark.parametrize("biased", [True, False])
def test_winograd_is_the_convolution(doubles, size, padding, biased):
    x, weight, bias = torch.randn(2, 3, *size), torch.randn(5, 3, 3, 3), torch.randn(5) if biased else None
    got = winograd_convolution(x, winograd_filters(weight), bias, padding)
    assert_close(got, F.conv2d(x, weight, bias, padding=padding), rtol=0, atol=1e-12)


@pytest.mark.parametrize("path", sorted((RECORDED / "models").glob("*.t7")), ids=lambda path: path.stem)
def test_recorded_models_give_the_same_output(path):
    model, x = recorded(path.stem)
    # In float64, where the order of a sum does not show.
    net, x = legacy_nn.to_torch(model.double()), map_tensors(torch.Tensor.double, x)
    assert_close(for_cpu_inference(net)(x), net.eval()(x), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("name", ["vgg-loadcaffe", "resnet.basic-B"])
def test_recorded_models_by_winograds_route(name, monkeypatch):
    # The recorded models are too narrow for that route to pay.
    for limit in ("_MIN_INPUT_PLANES", "_MIN_OUTPUT_PLANES", "_MIN_PIXELS"):
        monkeypatch.setattr(cpu_inference, limit, 1)
    route = mock.Mock(wraps=winograd_convolution)
    monkeypatch.setattr(cpu_inference, "winograd_convolution", route)
    model, x = recorded(name)
    net, x = legacy_nn.to_torch(model.float()).eval(), x.float()
    assert_near(for_cpu_inference(net)(x), net(x))
    assert route.called


@pytest.mark.parametrize("shape", [(1, 128, 15, 18), (3, 128, 9, 9), (1, 128, 4, 4), (1, 128, 1, 200), (128, 15, 15)])
def test_takes_any_size(shape):
    model, x = chain(wide(), nn.ReLU(True), wide(), nn.View(-1)), torch.randn(shape)
    tuned = for_cpu_inference(legacy_nn.to_torch(model))
    assert type(tuned[0]) is WinogradConv2d
    assert_near(pickle.loads(pickle.dumps(tuned))(x), model.forward(x))
    assert_near(features(tuned, x, 1)[0], model.features(x, 1)[0])


def test_leaves_the_original_trainable():
    net = legacy_nn.to_torch(chain(wide(), nn.SpatialBatchNormalization(128)))
    tuned = for_cpu_inference(net)
    assert not tuned.training and not any(parameter.requires_grad for parameter in tuned.parameters())
    assert net.training and net[0].weight.requires_grad and net[0].weight.is_contiguous()


def test_tied_and_repeated_convolutions():
    first, turned = wide(), wide()
    turned.weight = first.weight.transpose(0, 1)
    model, x = chain(first, turned, first), torch.randn(1, 128, 16, 16)
    assert_near(for_cpu_inference(legacy_nn.to_torch(model))(x), model.forward(x))


def test_hooks_stay():
    net = legacy_nn.to_torch(chain(wide()))
    net[0].register_forward_hook(lambda layer, inputs, output: 0 * output)
    assert not for_cpu_inference(net)(torch.randn(1, 128, 16, 16)).any()


def test_autocast_takes_the_direct_route():
    net, x = legacy_nn.to_torch(chain(wide())), torch.randn(1, 128, 16, 16)
    tuned = for_cpu_inference(net)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(tuned(x), net(x), rtol=0, atol=0.02)


def test_new_weights_are_refused():
    net = legacy_nn.to_torch(chain(wide()))
    with pytest.raises(RuntimeError, match="Unexpected key"):
        for_cpu_inference(net).load_state_dict(net.state_dict())
