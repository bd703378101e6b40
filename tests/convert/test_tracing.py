import copy

import pytest
import torch
from locations import RECORDED
from making import chain, recorded
from torch.fx import symbolic_trace
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.nn.core.activity import map_tensors

MODELS = [path.stem for path in sorted(RECORDED.glob("models/*.t7"))]


def run(net, input):
    torch.manual_seed(0)
    return net(map_tensors(torch.clone, input))


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_traced_model_gives_the_same_output(name, convert):
    model, input = recorded(name)
    net = convert(model)
    assert_close(run(symbolic_trace(copy.deepcopy(net)), input), run(net, input))


def test_a_traced_resnet_takes_other_batches_and_trains(convert):
    model, input = recorded("resnet.basic-B")
    net, batch = convert(model), torch.rand(3, *input.shape[1:], dtype=input.dtype)
    traced = symbolic_trace(net)
    gradients = [torch.autograd.grad(each(batch).square().sum(), list(net.parameters())) for each in (traced, net)]
    assert_close(*gradients)


def test_stock_layers_and_residual_sums_are_nodes_of_their_own():
    net = legacy_nn.to_torch(recorded("resnet.basic-B")[0])
    nodes = symbolic_trace(net).graph.nodes
    called = [type(net.get_submodule(node.target)) for node in nodes if node.op == "call_module"]
    assert called.count(torch.nn.Conv2d) == 8
    assert sum(node.name.startswith("add") for node in nodes) == 3


def test_a_traced_model_follows_its_mode(convert):
    traced = symbolic_trace(convert(chain(nn.Dropout(0.5, True))))
    assert traced(torch.ones(100)).unique().tolist() == [0, 1]
    assert traced.eval()(torch.ones(100)).unique().tolist() == [0.5]


def test_a_model_of_one_layer(convert):
    model, x = nn.Cosine(3, 2), torch.rand(4, 3)
    traced = symbolic_trace(convert(model))
    assert_close(traced(x), model.forward(x))
    assert len(list(traced.parameters())) == 1
