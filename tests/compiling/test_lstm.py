"""torch-rnn's LSTM inside a compiled part. On the CPU, plain PyTorch stands in for cuDNN's two passes."""

import pytest
import torch
from making import chain, is_compiled, saved_and_loaded

import legacy_nn
from legacy_nn import nn
from legacy_nn.functional.recurrent import unrolled
from legacy_nn.packages._shared import cudnn_lstm
from legacy_nn.packages._shared.packed_cell import unpacked
from legacy_nn.packages.torch_rnn import LSTM, LanguageModel


def run(x, h, c, rows):
    cell = unpacked("lstm", x.shape[2], rows[:-1], rows[-1])
    return unrolled(x, [h, c], None, cell.gates, **cell.weights)


def forward(x, h, c, rows, record):
    return *(part.clone() for part in run(x, h, c, rows)), torch.ones(8 * record, dtype=torch.uint8)


def backward(x, h, c, rows, output, reserve, seeds):
    assert reserve.all(), "the reserve is used up"
    reserve.zero_()
    with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.AutogradFunctionality, False), torch.enable_grad():
        leaves = [given.detach().requires_grad_() for given in (x, h, c, rows)]
        return tuple(part.contiguous() for part in torch.autograd.grad(run(*leaves)[0], leaves, seeds[0]))


@pytest.fixture(autouse=True)
def _with_cudnn(monkeypatch, device):
    if device == "cpu":
        monkeypatch.setattr(cudnn_lstm, "is_usable", lambda _: True)
        monkeypatch.setattr(cudnn_lstm, "packed", lambda weight, bias: torch.cat([weight, bias[None]]))
        monkeypatch.setattr(cudnn_lstm, "forward", forward)
        monkeypatch.setattr(cudnn_lstm, "backward", backward)


def language_model():
    return LanguageModel(idx_to_token=list("abc"), model_type="lstm", wordvec_size=4, rnn_size=8, num_layers=2)


def tokens(randn, length=5):
    return randn(2, length).sign().long() + 2


def states(model):
    return [[getattr(layer, name).clone() for name in ("h0", "c0", "output", "cell")] for layer in model.rnns]


def step(model, randn, length=5):
    given = tokens(randn, length)
    model.zeroGradParameters()
    output = model.forward(given)
    model.backward(given, randn(*output.shape))
    model.updateParameters(0.1)
    return [output, states(model)]


def other_lengths(model, randn):
    return [step(model, randn, length) for length in (5, 5, 6, 5)]


def reset_between(model, randn):
    return [step(model, randn), step(model, randn), model.resetStates(), step(model, randn)]


def cleared_between(model, randn):
    before = [step(model, randn), step(model, randn)]
    return [before, step(model.clearState(), randn), step(model, randn)]


def state_edited(model, randn):
    before = step(model, randn)
    model.rnns[0].output[:, -1] = 0.5
    model.rnns[1].cell = randn(2, 1, 8)
    return [before, step(model, randn)]


def forgetful(model, randn):
    before = [step(model, randn), step(model, randn)]
    model.rnns[0].remember_states = False
    return [before, step(model, randn)]


def backward_twice_and_in_halves(model, randn):
    before, given, gradient = step(model, randn), tokens(randn), randn(2, 5, 3)
    model.forward(given)
    model.backward(given, gradient, 0.5)
    model.backward(given, randn(2, 5, 3))
    model.updateGradInput(given, gradient)
    model.accGradParameters(given, gradient, 2)
    return [before, states(model)]


def backward_that_was_not_recorded(model, randn):
    """In evaluate mode the first backward repeats forward, which must not move the state on again."""
    model.evaluate().forward(tokens(randn))
    return [step(model, randn), step(model, randn)]


def start_replaced_before_backward(model, randn):
    before, given = step(model, randn), tokens(randn)
    model.forward(given)
    model.rnns[1].h0 = randn(2, 8)
    model.backward(given, randn(2, 5, 3))
    return [before, states(model), model.forward(given)]


def copied(model, randn):
    before = step(model, randn)
    twins = model.clone(), saved_and_loaded(model).to(randn(1))
    return [before, [step(twin, randn) for twin in twins], step(model, randn)]


SCRIPTS = [other_lengths, reset_between, cleared_between, state_edited, forgetful, backward_twice_and_in_halves]
SCRIPTS += [backward_that_was_not_recorded, start_replaced_before_backward, copied]


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_language_model_is_one_part(agree, script, graphs_as_they_are):
    assert is_compiled(agree(language_model(), script).net.get(1))


@pytest.mark.slow
def test_through_inductor_and_graphs(agree, as_on_a_gpu):
    agree(language_model(), reset_between)


def test_its_gradient_raises_and_is_never_stale(device, graphs_as_they_are):
    model, given = language_model().to(device), torch.ones(2, 5, dtype=torch.int64, device=device)
    model.backward(given, model.forward(given))
    model.backward(given, model.compile().forward(given))
    with pytest.raises(RuntimeError, match="inside a compiled model"):
        assert model.rnns[0].gradInput is None
    model.compile(False).backward(given, model.forward(given))
    assert model.rnns[0].gradInput.shape == (2, 5, 4)


def test_a_reset_before_backward_is_an_error(device, graphs_as_they_are):
    model, given = language_model().to(device).compile(), torch.ones(2, 5, dtype=torch.int64, device=device)
    output = model.forward(given)
    model.resetStates()
    with pytest.raises(legacy_nn.LayerError, match="no resetStates in between"):
        model.backward(given, output)


def test_another_batch_size_is_an_error_that_spoils_nothing(agree, graphs_as_they_are):
    def script(model, randn):
        before = step(model, randn)
        with pytest.raises(legacy_nn.LayerError, match="before changing the batch size"):
            model.forward(tokens(randn)[:1])
        return [before, step(model, randn)]

    assert is_compiled(agree(language_model(), script).net.get(1))


@pytest.mark.parametrize("after", [None, lambda: nn.ReLU(True), lambda: nn.Select(2, -1)])
@pytest.mark.parametrize("state_count", [0, 1, 2])
def test_states_in_the_input_and_layers_that_follow(agree, after, state_count, graphs_as_they_are):
    def script(model, randn):
        results = []
        for _ in range(3):
            x = [*(randn(2, 4) for _ in range(state_count)), randn(2, 5, 3)] if state_count else randn(2, 5, 3)
            results += [model.forward(x).clone(), model.backward(x, randn(*model.output.shape))]
        return results

    layer = LSTM(3, 4)
    layer.remember_states = True
    model = agree(chain(layer, after()) if after else layer, script)
    assert (model.get(1) if after else model)._py_tape is None or isinstance(model.get(2), nn.Select)
