"""Whatever a program does with a model, compiling it changes no result."""

import copy
import pickle

import pytest
import torch
from making import chain, filled, fork, is_compiled, saved_and_loaded

import legacy_nn
from legacy_nn import nn, optim
from legacy_nn.packages.torch_rnn import LanguageModel

pytestmark = pytest.mark.usefixtures("graphs_as_they_are")


def network():
    block = chain(fork(nn.Linear(4, 4), nn.Identity()), nn.CAddTable(True), nn.ReLU(True))
    return chain(nn.Linear(3, 4), nn.BatchNormalization(4), nn.Tanh(), nn.Dropout(0.25), block, nn.Linear(4, 2))


def step(model, randn, batch=5):
    x = randn(batch, 3)
    output = model.forward(x)
    return [output, model.backward(x, randn(*output.shape))]


def other_input(model, randn):
    a, b = randn(5, 3), randn(5, 3)
    return [model.forward(a), model.forward(b), model.backward(a, randn(5, 2))]


def backward_twice(model, randn):
    x = randn(5, 3)
    return [model.forward(x), model.backward(x, randn(5, 2), 0.5), model.backward(x, randn(5, 2), -3)]


def halves(model, randn):
    x, gradient = randn(5, 3), randn(5, 2)
    results = [model.forward(x), model.updateGradInput(x, gradient)]
    model.accGradParameters(x, gradient, 2)
    model.accGradParameters(x, randn(5, 2))
    return results


def accumulating_after_backward(model, randn):
    x, gradient = randn(5, 3), randn(5, 2)
    results = [model.forward(x), model.backward(x, gradient)]
    model.accGradParameters(x, gradient, 2)
    return results


def updating_directly(model, randn):
    x = randn(5, 3)
    return [model.forward(x), model.backwardUpdate(x, randn(5, 2), 0.1), model.forward(x)]


def weights_stepped_before_backward(model, randn):
    """As dcgan.torch treats its discriminator."""
    results, x = step(model, randn), randn(5, 3)
    model.forward(x)
    model.getParameters()[0].mul_(1.5)
    return [results, model.updateGradInput(x, randn(5, 2))]


def mode_changed_before_backward(model, randn):
    x = randn(5, 3)
    return [model.forward(x), model.evaluate().backward(x, randn(5, 2))]


def output_overwritten(model, randn):
    x = randn(5, 3)
    return [model.forward(x).zero_(), model.backward(x, randn(5, 2))]


def uncompiled_forward_between(model, randn):
    x = randn(5, 3)
    return [step(model, randn), model.updateOutput(x), model.backward(x, randn(5, 2)), step(model, randn)]


def under_inference_mode(model, randn):
    with torch.inference_mode():
        results = [step(model, randn), step(model, randn)]
    return [results, step(model, randn)]


def optimising(model, randn):
    step(model, randn)
    (weights, gradients), state = model.getParameters(), {"learningRate": 0.1, "momentum": 0.9}

    def feval(_):
        gradients.zero_()
        return step(model, randn)[0].sum().item(), gradients

    return [optim.sgd(feval, weights, state)[1] for _ in range(3)]


def stepping(model, randn):
    for _ in range(3):
        model.zeroGradParameters()
        step(model, randn)
        model.updateParameters(0.1)


ORDERS = [other_input, backward_twice, halves, accumulating_after_backward, updating_directly, output_overwritten]
ORDERS += [weights_stepped_before_backward, mode_changed_before_backward, uncompiled_forward_between]
ORDERS += [under_inference_mode, optimising, stepping]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["training", "evaluate"])
@pytest.mark.parametrize("script", ORDERS)
def test_call_orders(agree, script, mode):
    agree(getattr(network(), mode)(), script)


def test_replays_overwrite_nothing_of_the_callers(agree, as_on_a_gpu):
    agree(
        network(), lambda *given: [script(*given) for script in (step, halves, weights_stepped_before_backward, step)]
    )


def test_a_layer_that_restores_its_input(agree):
    def script(model, randn):
        x = randn(5, 3)
        return [model.forward(x).clone(), model.backward(x, randn(5, 3))]

    agree(chain(nn.Linear(3, 3), nn.Tanh(), nn.MulConstant(2, True)), script)


def share_with_another(model):
    other = nn.Linear(3, 4).to(model.get(1).weight)
    model.get(1).share(other, "weight", "bias")
    other.weight.add_(1)


CHANGES = {
    "written": lambda model: model.get(1).weight.data.mul_(2),
    "flattened": lambda model: model.getParameters()[0].mul_(2),
    "replaced": lambda model: setattr(model.get(1), "weight", model.get(1).weight * 2),
    "new gradient": lambda model: setattr(model.get(1), "gradWeight", model.get(1).weight * 0),
    "transposed": lambda model: model.layer("5.1.1").weight.t_(),
    "data transposed": lambda model: setattr(model.layer("5.1.1").weight, "data", model.layer("5.1.1").weight.t()),
    "shared": share_with_another,
    "setting": lambda model: model.get(4).setp(0.75),
    "no bias": lambda model: model.get(1).noBias(),
    "no gradInput": lambda model: setattr(model.get(1), "gradInput", None),
    "one mode": lambda model: model.get(2).evaluate(),
    "all modes": lambda model: model.evaluate(),
    "added": lambda model: model.get(5).add(nn.Sigmoid()),
    "swapped": lambda model: model.modules.__setitem__(2, nn.Sigmoid()),
    "cleared": lambda model: model.clearState(),
    "cast and back": lambda model: model.to(torch.float16).to(torch.float32),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_changes_are_seen(agree, change):
    def script(model, randn):
        before = step(model, randn)
        change(model)
        return [before, step(model, randn), step(model, randn)]

    assert is_compiled(agree(network(), script).get(3))


def test_new_shapes_and_types(agree):
    def script(model, randn):
        results = [step(model, randn, batch) for batch in (5, 2, 5)]
        return [results, step(model.to(torch.float64), lambda *size: randn(*size).double())]

    assert is_compiled(agree(network(), script).get(3))


def test_a_size_that_is_edited_in_place(agree):
    def script(model, randn):
        before = model.forward(randn(4, 3))
        model.get(2).size[0], model.get(2).size[1] = 8, 2
        return [before, model.forward(randn(4, 3))]

    agree(chain(nn.Linear(3, 4), nn.View(2, 8), nn.Tanh()), script)


def test_tied_layers_add_up(agree):
    branch = chain(nn.Linear(3, 4), nn.BatchNormalization(4))
    twin = branch.clone("weight", "bias", "gradWeight", "gradBias", "running_mean", "running_var")
    assert is_compiled(agree(chain(fork(branch, twin), nn.CMulTable()), stepping).layer("1.2"))


class Counting(nn.Module):
    calls = 0

    def updateOutput(self, input):
        self.calls += 1
        self.output = input * self.calls
        return self.output

    def updateGradInput(self, input, gradOutput):
        self.gradInput = gradOutput * self.calls
        return self.gradInput


class Branchy(nn.Module):
    def formula(self):
        return lambda x: x * 2 if x.sum() > 0 else -x


class Peaked(nn.Module):
    def formula(self):
        return lambda x: x / x.abs().max().item()


@pytest.mark.parametrize("script", [stepping, other_input, halves])
@pytest.mark.parametrize("eager", [Counting, Branchy, Peaked, lambda: nn.Dropout(lazy=True)])
def test_other_layers_run_between_the_compiled_ones(agree, eager, script):
    inner = chain(nn.Linear(4, 4), nn.Tanh(), eager(), nn.ReLU(True), nn.Linear(4, 4), nn.Tanh())
    model = chain(nn.Linear(3, 4), nn.Tanh(), fork(inner, nn.Identity()), nn.CAddTable(True), nn.Linear(4, 2))
    model = agree(model, lambda *given: [step(*given), script(*given)])
    assert [is_compiled(model.layer(path)) for path in ("1", "3.1.1", "3.1.3", "3.1.5")] == [True, True, False, True]


def test_writes_into_the_input_reach_it(agree):
    def script(model, randn):
        inputs = [randn(5, 3) for _ in range(3)]
        return [[model.forward(x) for x in inputs], inputs]

    assert is_compiled(agree(chain(nn.ReLU(True), nn.Linear(3, 3), nn.Tanh()), script).get(2))


def test_a_later_layer_may_overwrite_what_a_compiled_part_read(agree):
    reader = chain(nn.View(3), nn.Linear(3, 3), nn.Tanh())
    agree(chain(nn.Linear(3, 3), fork(reader, chain(nn.ReLU(True), Counting())), nn.CAddTable()), stepping)


def test_a_language_model_goes_on_from_its_state(agree):
    model = LanguageModel(idx_to_token=list("abc"), model_type="lstm", wordvec_size=4, rnn_size=8, num_layers=2)

    def script(model, randn):
        results = []
        for length in (5, 5, 6, 5):
            tokens = randn(2, length).sign().long() + 2
            results.append(model.forward(tokens))
            model.backward(tokens, randn(2, length, 3))
            model.backward(tokens, randn(2, length, 3), 0.5)
            model.updateParameters(0.01)
        return results

    assert is_compiled(agree(model, script).view1)


def test_inner_results_raise_and_are_never_stale(device):
    model, x = network().to(device).evaluate(), torch.randn(5, 3, device=device)
    expected = model.features(x, 3)
    model.forward(x + 1)
    model.compile().forward(x)
    for name in ("output", "gradInput"):
        with pytest.raises(RuntimeError, match=f"nn.Tanh ran inside a compiled model.*its {name}"):
            getattr(model.get(3), name)
    torch.testing.assert_close(model.features(x, 3), expected)
    model.forward(x + 2)
    assert is_compiled(model.get(3))
    model.compile(False).forward(x)
    torch.testing.assert_close([model.get(3).output], expected)


def test_a_backward_that_cannot_be_right_raises():
    model, x = network().evaluate().compile(), torch.randn(5, 3)
    model.forward(x)
    model.getParameters()[0].mul_(2)
    with pytest.raises(legacy_nn.LayerError, match="call forward again"):
        model.backward(x, torch.ones(5, 2))


@pytest.mark.parametrize(
    "copied", [nn.Module.clone, copy.deepcopy, saved_and_loaded, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_copies_are_whole_and_uncompiled(agree, copied):
    def script(model, randn):
        step(model, randn)
        twin = copied(model).to(randn(1))
        results = step(twin, randn)
        return [results, twin.get(3).output, twin.get(3).gradInput, step(model, randn)]

    agree(network(), script)


def test_it_still_converts():
    model, x = chain(nn.OneHot(3), nn.Linear(3, 2)).compile(), torch.tensor([1, 3])
    torch.testing.assert_close(model.forward(x), legacy_nn.to_torch(model)(x))


@pytest.mark.parametrize("between", [nn.Identity, Counting])
def test_errors_name_the_layer_and_spoil_nothing(between):
    model = chain(nn.Tanh(), nn.Tanh(), between(), nn.Tanh(), chain(nn.Tanh(), nn.Linear(3, 2))).compile()
    with pytest.raises(legacy_nn.LayerError, match=r"nn.Linear at 5\.2, given input 5x4"):
        model.forward(torch.ones(5, 4))
    model.forward(torch.ones(5, 3))
    assert is_compiled(model.layer("5.2"))
    with pytest.raises(legacy_nn.LayerError, match=r"nn.Linear at 5\.2"):
        model.backward(torch.ones(5, 3), torch.ones(5, 7))


def test_a_bad_index_is_named():
    model = chain(nn.LookupTable(3, 2), nn.Tanh()).compile()
    model.forward(torch.tensor([1, 2]))
    with pytest.raises(legacy_nn.LayerError, match=r"indices must lie in 1\.\.3"):
        model.forward(torch.tensor([1, 4]))


@pytest.mark.parametrize("size", [(2, 1, 5, 6), (1, 5, 6)])
def test_images_of_one_plane(agree, size):
    def script(model, randn):
        x = randn(*size)
        return [model.forward(x), model.backward(x, randn(*model.output.shape))]

    agree(chain(nn.SpatialConvolution(1, 3, 3, 2), nn.Tanh(), nn.SpatialFullConvolution(3, 1, 2, 3)), script)


def test_tables_in_and_out(agree):
    def script(model, randn):
        x = [randn(5, 3), [randn(5, 3), randn(5, 3)]]
        return [model.forward(x), model.backward(x, [randn(5, 3), randn(5, 3)])]

    model = filled(nn.ParallelTable(), nn.Identity(), chain(nn.CMulTable(), nn.Linear(3, 3)))
    assert is_compiled(agree(model, script).get(2))
