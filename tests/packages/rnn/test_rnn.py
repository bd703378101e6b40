import pickle

import pytest
import torch

import legacy_nn
from legacy_nn import LayerError, nn
from legacy_nn.packages import rnn
from legacy_nn.packages.rnn.blueprints import chain


def gradients(model, x, gradient):
    model.zeroGradParameters()
    output = model.forward(x)
    return [output, model.backward(x, gradient), *(part.clone() for part in model.parameters()[1])]


def test_single_steps_can_be_undone_after_a_sequence(doubles):
    cell, x, gradient = rnn.FastLSTM(3, 4), torch.randn(5, 2, 3), torch.randn(5, 2, 4)
    expected = gradients(rnn.Sequencer(cell), x, gradient)[1]
    rnn.Sequencer(cell).forward(x)
    torch.testing.assert_close(
        torch.stack([cell.backward(x[t], gradient[t]) for t in range(4, -1, -1)]).flip(0), expected
    )


def test_a_frozen_part_is_not_trained():
    cell, x = rnn.FastLSTM(3, 4), torch.randn(5, 2, 3)
    cell.i2g.accGradParameters = lambda *arguments: None
    gradients(rnn.Sequencer(cell), x, torch.randn(5, 2, 4))
    assert not cell.i2g.gradWeight.any()
    assert cell.o2g.gradWeight.any()


@pytest.mark.parametrize("make", [rnn.FastLSTM, rnn.GRU, lambda *sizes: chain(nn.Linear(*sizes), rnn.FastLSTM(4, 4))])
def test_backwardUpdate_is_one_step_of_descent(make, doubles):
    model, x, gradient = rnn.Sequencer(make(3, 4)), torch.randn(5, 2, 3), torch.randn(5, 2, 4)
    twin = pickle.loads(pickle.dumps(model))
    gradients(twin, x, gradient)
    twin.updateParameters(0.1)
    model.forward(x)
    model.backwardUpdate(x, gradient, 0.1)
    torch.testing.assert_close(model.parameters()[0], twin.parameters()[0])


def test_each_step_keeps_its_own_dropout_mask():
    for steps in (3, 6):
        model, x = rnn.Sequencer(nn.Dropout(0.5)), torch.ones(steps, 4, 50)
        output = model.forward(x)
        assert not torch.equal(output[0], output[1])
        torch.testing.assert_close(model.backward(x, x), output)


def test_replace_reaches_every_step():
    model, x = rnn.Sequencer(rnn.Recurrent(3, nn.Linear(3, 3), nn.Linear(3, 3), nn.Tanh())), torch.randn(3, 2, 3)
    assert (model.forward(x) < 0).any(2).any(1).all()
    model.replace(lambda module: nn.Sigmoid() if isinstance(module, nn.Tanh) else module)
    assert (model.forward(x) > 0).all()


def test_long_streams_keep_a_bounded_history():
    cell = rnn.GRU(2, 2, 3)
    for mode in (cell.training, cell.evaluate):
        mode()
        for _ in range(20):
            cell.forward(torch.randn(2))
        assert len(cell.sharedClones) <= 4
        assert len(cell.outputs) <= 6


def test_backward_without_a_record_is_refused():
    cell, x = rnn.LSTM(2, 2, 1), torch.randn(2)
    with pytest.raises(LayerError, match="more backward steps"):
        cell.backward(x, x)
    for mode, steps, reason in ((cell.training, 2, "rho = 1"), (cell.evaluate, 1, "training mode")):
        mode().forget()
        for _ in range(4):
            cell.forward(x)
        for _ in range(steps):
            cell.backward(x, x)
        with pytest.raises(LayerError, match=reason):
            cell.backward(x, x)


def test_another_batch_size_needs_forget():
    model = rnn.Sequencer(rnn.FastLSTM(2, 3)).remember()
    model.forward(torch.randn(5, 1, 2))
    with pytest.raises(LayerError, match=r"FastLSTM at 1.*forget\(\)"):
        model.forward(torch.randn(5, 4, 2))
    assert model.forget().forward(torch.randn(5, 4, 2)).shape == (5, 4, 3)


def test_the_reward_reaches_the_action_of_every_step():
    core = rnn.Recurrence(chain(nn.FlattenTable(), nn.JoinTable(2), nn.Linear(9, 4), nn.Tanh()), 4, 1)
    locator = nn.Linear(4, 2)
    model, x = rnn.RecurrentAttention(core, chain(locator, nn.ReinforceNormal(0.5)), 3, [4]), torch.randn(5, 3)
    output, reward = model.forward(x), torch.randn(5)
    means = [hidden @ locator.weight.t() + locator.bias for hidden in (torch.zeros(5, 4), *output[:2])]
    model.reinforce(reward)
    model.backward(x, [torch.zeros(5, 4)] * 3)
    expected = sum(-reward @ (action - mean) / 0.25 for action, mean in zip(model.actions, means, strict=True))
    torch.testing.assert_close(locator.gradBias, expected)


def test_whole_sequence_layers_become_step_layers():
    x = torch.randn(3, 2, 5)
    for layer, method in ((rnn.SeqLSTM(5, 4), "toFastLSTM"), (rnn.SeqGRU(5, 4), "toGRU")):
        torch.testing.assert_close(rnn.Sequencer(getattr(layer, method)()).forward(x), layer.forward(x))
    plain, bayesian = rnn.GRU(5, 4), rnn.GRU(5, 4, None, 0.5).evaluate()
    bayesian.migrate(plain.parameters()[0])
    torch.testing.assert_close(bayesian.forward(x[0]), plain.forward(x[0]))


@pytest.mark.parametrize("index", [-1, 4])
def test_a_lookup_with_padding_refuses_other_indices(index):
    with pytest.raises(LayerError, match="from 0, for padding, to 3"):
        rnn.LookupTableMaskZero(3, 2).forward(torch.tensor([0, index]))


def test_a_repeater_and_an_lstm_of_2015(tmp_path):
    cell, x = rnn.LSTM(3, 4), torch.randn(2, 3)
    model = rnn.Repeater(cell, 3).evaluate()
    expected = model.forward(x)
    model.nStep = vars(model).pop("rho")
    cell.outputs[0] = cell.startOutput = cell.cells[0] = torch.zeros(7, 4)
    legacy_nn.save(tmp_path / "old.t7", model)
    torch.testing.assert_close(legacy_nn.load(tmp_path / "old.t7").forward(x), expected)


def test_freezing_and_thawing_reach_the_steps_that_have_run():
    linear, x = nn.Linear(3, 3), torch.randn(3, 2, 3)
    model = rnn.Sequencer(linear)
    before = gradients(model, x, x)
    linear.accGradParameters = lambda *arguments: None
    assert not gradients(model, x, x)[2].any()
    del linear.accGradParameters
    torch.testing.assert_close(gradients(model, x, x), before)


@pytest.mark.parametrize("cell", [rnn.FastLSTM, rnn.GRU])
def test_a_model_without_gradients_trains_in_half_precision(cell, device):
    model, x = rnn.Sequencer(cell(3, 4)).to(device), torch.randn(5, 2, 3, device=device)
    gradient = torch.randn_like(model.forward(x))
    expected = [part.half() for part in gradients(model, x, gradient)]
    for module in model.listModules():
        module.gradWeight = module.gradBias = None
    torch.testing.assert_close(gradients(model.half(), x.half(), gradient.half()), expected, atol=0.03, rtol=0.03)
