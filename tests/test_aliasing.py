"""One rule on every route: forward is Torch7's, overwrites included, and backward is the gradient of that forward."""

import runpy

import pytest
import torch
from making import chain, fork, saved_and_loaded
from nests import random_nest
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.nn.core import overwriting
from legacy_nn.packages import waifu2x

STEP = 1e-6


def assert_true_gradients(loss, tensors, gradients, seed):
    """Compares one random direction in each tensor with central differences."""
    for position, (tensor, gradient) in enumerate(zip(tensors, gradients, strict=True)):
        direction, original, losses = torch.randn_like(tensor), tensor.clone(), []
        for step in (STEP, -STEP):
            tensor.copy_(original + step * direction)
            losses.append(loss())
        tensor.copy_(original)
        slope = (losses[0] - losses[1]) / (2 * STEP)
        assert_close((gradient * direction).sum(), slope, rtol=1e-5, atol=1e-6, msg=f"seed {seed}, tensor {position}")


def in_one_call(model, x, gradOutput):
    return model.backward(x, gradOutput)


def in_two_calls(model, x, gradOutput):
    gradInput = model.updateGradInput(x, gradOutput)
    model.accGradParameters(x, gradOutput, 1)
    return gradInput


def for_the_second_time(model, x, gradOutput):
    model.backward(x, torch.randn_like(gradOutput))
    model.zeroGradParameters()
    return model.backward(x, gradOutput)


def check_legacy(model, x, gradOutput, backward, seed):
    given = x.clone()
    model.zeroGradParameters()
    model.forward(given)
    gradInput = backward(model, given, gradOutput)
    weights, gradients = model.parameters()
    assert_true_gradients(
        lambda: (model.forward(x.clone()) * gradOutput).sum(), [x, *weights], [gradInput, *gradients], seed
    )


def check_converted(net, model, x, gradOutput, seed):
    given = x.clone().requires_grad_()
    output = net(given)
    assert_close(output, model.forward(x.clone()), msg=f"seed {seed}")
    assert torch.equal(given, x), f"seed {seed}"
    gradients = torch.autograd.grad(output, [given, *net.parameters()], gradOutput, materialize_grads=True)
    with torch.no_grad():
        assert_true_gradients(lambda: (net(x) * gradOutput).sum(), [x, *net.parameters()], gradients, seed)


SEEDS = [range(25), pytest.param(range(25, 300), marks=pytest.mark.slow)]


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
@pytest.mark.parametrize("backward", [in_one_call, in_two_calls, for_the_second_time])
def test_legacy_gradients_of_random_nests(seeds, backward, doubles):
    for seed in seeds:
        check_legacy(*random_nest(seed), backward, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seeds", SEEDS, ids=str)
def test_gradients_of_random_nests_that_were_saved(seeds, doubles):
    for seed in seeds:
        model, x, gradOutput = random_nest(seed)
        check_legacy(saved_and_loaded(model), x, gradOutput, in_one_call, seed)


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
def test_to_torch_of_random_nests(seeds, doubles):
    for seed in seeds:
        model, x, gradOutput = random_nest(seed)
        check_converted(legacy_nn.to_torch(model), model, x, gradOutput, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [range(8), range(8, 80)], ids=str)
def test_source_of_random_nests(seeds, doubles, tmp_path):
    for seed in seeds:
        model, x, gradOutput = random_nest(seed)
        legacy_nn.to_source(model, tmp_path / str(seed))
        check_converted(runpy.run_path(str(tmp_path / str(seed) / "model.py"))["load"](), model, x, gradOutput, seed)


def test_a_sibling_of_an_in_place_dropout_gets_the_mask_in_its_gradient():
    model, x = chain(fork(nn.Dropout(0.5, False, True), nn.Identity()), nn.CAddTable()), torch.ones(50)
    output = model.forward(x)
    assert_close(model.backward(x, torch.ones(50)), output)


def test_a_layer_that_is_always_in_place_spares_the_gradient_before_it():
    model, x = chain(nn.Tanh(), waifu2x.InplaceClip01()), -torch.ones(2)
    model.forward(x)
    assert_close(model.backward(x, torch.ones(2)), 1 - x.tanh() ** 2)


def test_backward_gives_the_caller_an_input_back_that_constants_changed():
    model, x = chain(nn.MulConstant(2, True), nn.AddConstant(1, True), nn.Linear(2, 2)), torch.ones(2)
    model.forward(x)
    assert x.tolist() == [3, 3]
    model.backward(x, torch.ones(2))
    assert x.tolist() == [1, 1]


def test_the_usual_in_place_layers_cost_no_copy():
    def convolved():
        return [nn.SpatialConvolution(2, 2, 1, 1), nn.SpatialBatchNormalization(2)]

    body = chain(*convolved(), nn.ReLU(True), *convolved())
    start = nn.SpatialConvolution(2, 2, 1, 1)()
    graph = nn.gModule([start], [nn.ReLU(True)(start)])
    model, time = chain(fork(body, nn.Identity()), nn.CAddTable(True), nn.ReLU(True), graph), overwriting.now
    model.forward(torch.randn(2, 2, 3, 3))
    assert overwriting.now == time


def test_copies_and_clearState_drop_the_record_of_a_write():
    model = chain(nn.Tanh(), nn.ReLU(True))
    model.forward(torch.ones(2))
    assert model.get(2)._py_write is not None
    assert model.clone().get(2)._py_write is None
    assert model.clearState().get(2)._py_write is None


@pytest.mark.parametrize("designed", [lambda: nn.GradientReversal(0.5), lambda: nn.L1Penalty(0.3), nn.ZeroGrad])
def test_the_faces_agree_on_a_designed_gradient_before_a_write_that_a_sibling_sees(designed):
    model = chain(nn.Linear(3, 3), fork(chain(designed(), nn.LeakyReLU(0.2, True)), nn.Tanh()), nn.CAddTable())
    x, gradOutput = torch.randn(4, 3, requires_grad=True), torch.randn(4, 3)
    output = legacy_nn.to_torch(model)(x)
    assert_close(output, model.forward(x.detach()))
    assert_close(torch.autograd.grad(output, x, gradOutput)[0], model.backward(x.detach(), gradOutput))
