import io

import pytest
import torch

import legacy_nn
from legacy_nn import ConversionError, LayerError, nn
from legacy_nn.convert import set_zero_mask
from legacy_nn.files.loading import load_contents
from legacy_nn.files.needs import Need
from legacy_nn.packages import rnn, rnn2
from legacy_nn.packages.rnn.blueprints import branches, chain

MASKED = {
    "SeqLSTM": lambda: rnn2.SeqLSTM(3, 4).maskZero(),
    "RecGRU": lambda: rnn.Sequencer(rnn2.RecGRU(3, 4)).maskZero(),
    "SeqBGRU": lambda: rnn2.SeqBGRU(3, 4).maskZero(),
}


@pytest.mark.parametrize("name", ["SeqLSTM", "SeqGRU", "MaskZero", "MaskZeroCriterion", "BiSequencer", "Recurrence"])
def test_a_shared_name_in_nn_is_that_of_the_older_package(name):
    assert getattr(nn, name) is getattr(rnn, name)
    assert nn.RecLSTM is rnn2.RecLSTM


@pytest.mark.parametrize("package", [rnn, rnn2])
def test_namesakes_load_as_what_was_saved(package):
    layers = [
        *(package.SeqLSTM(2, 3), package.SeqLSTMP(2, 3, 4), package.SeqGRU(2, 3)),
        *(package.MaskZero(nn.Tanh(), 1), package.MaskZeroCriterion(nn.MSECriterion(), 1)),
        *(package.BiSequencer(rnn.GRU(2, 3)), package.Recurrence(nn.CAddTable(), 2, 1)),
    ]
    file = io.BytesIO()
    legacy_nn.save(file, layers)
    file.seek(0)
    assert list(map(type, legacy_nn.load(file))) == list(map(type, layers))


@pytest.mark.parametrize("name", MASKED)
def test_both_faces_refuse_to_guess_a_mask(name):
    model, x = MASKED[name](), torch.randn(5, 2, 3)
    net = legacy_nn.to_torch(model)
    for mask, reason in ((None, "needs a zero mask"), (torch.zeros(5, 3, dtype=torch.bool), "size")):
        if mask is not None:
            model.setZeroMask(mask)
            set_zero_mask(net, mask)
        with pytest.raises(LayerError, match=reason):
            model.forward(x)
        with pytest.raises(ValueError, match=reason):
            net(x)


def test_a_step_layer_uses_its_mask_up():
    model, x = MASKED["RecGRU"](), torch.randn(5, 2, 3)
    model.setZeroMask(torch.zeros(5, 2, dtype=torch.bool))
    net = legacy_nn.to_torch(model)
    torch.testing.assert_close(net(x), model.forward(x))
    with pytest.raises(LayerError, match="call setZeroMask before each sequence"):
        model.forward(x)
    with pytest.raises(ValueError, match="call set_zero_mask before each sequence"):
        net(x)


@pytest.mark.parametrize(
    "older", [rnn.SeqLSTM(3, 4).maskZero(), rnn.MaskZero(nn.Tanh(), 1), rnn.MaskZeroCriterion(nn.MSECriterion(), 1)]
)
def test_the_older_classes_do_not_ignore_a_mask(older):
    with pytest.raises((TypeError, ValueError), match="masks rows of zeros"):
        older.setZeroMask(torch.zeros(5, 2, dtype=torch.bool))


def test_a_mask_of_numbers_is_refused():
    with pytest.raises(ValueError, match="booleans or bytes"):
        MASKED["SeqLSTM"]().setZeroMask(torch.zeros(5, 2))


def test_variable_length_equals_each_sequence_alone(device):
    inner = rnn2.SeqBLSTM(3, 4).to(device)
    sequences = [torch.randn(length, 3, device=device) for length in (2, 7, 1, 3)]
    alone = [inner.forward(sequence[:, None])[:, 0] for sequence in sequences]
    torch.testing.assert_close(rnn2.VariableLength(inner).forward(sequences), alone)


def test_whole_sequence_layers_become_step_layers():
    x = torch.randn(3, 2, 5)
    x[1, 0] = 0
    for layer, method in ((rnn2.SeqLSTM(5, 4, 2), "toRecLSTM"), (rnn2.SeqGRU(5, 4).maskZero(True), "toRecGRU")):
        torch.testing.assert_close(rnn.Sequencer(getattr(layer, method)()).forward(x), layer.forward(x))


def test_a_start_state_that_torch7_ignored_is_not_ignored_silently():
    with pytest.warns(UserWarning, match="ignores a start state"):
        rnn2.SeqGRU(3, 4).setHiddenState(0, torch.ones(2, 4))


def test_a_step_names_the_sizes_that_it_takes():
    with pytest.raises(LayerError, match="batch x 3, batch x 4, batch x 4"):
        rnn2.StepLSTM(3, 4).forward([torch.randn(2, 3), torch.randn(1, 4), torch.randn(2, 4)])


def test_masking_an_input_that_others_read_is_not_converted():
    with pytest.raises(ConversionError, match="maskinput"):
        legacy_nn.to_torch(branches(rnn2.MaskZero(nn.Tanh(), False, True), nn.Identity()))


@pytest.mark.parametrize("make", [rnn2.SeqLSTM, lambda *sizes: rnn.Sequencer(chain(rnn2.RecLSTM(*sizes), nn.Tanh()))])
def test_an_lstm_without_a_mask_becomes_pytorchs(make):
    assert any(type(layer) is torch.nn.LSTM for layer in legacy_nn.to_torch(make(3, 4)).modules())


def test_the_mask_reaches_step_layers_inside_a_step():
    first, second = rnn2.RecLSTM(3, 4).maskZero(), rnn2.RecGRU(4, 2).maskZero()
    x, mask = torch.randn(5, 2, 3), torch.tensor([[0, 1], [1, 0], [0, 0], [0, 1], [0, 0]]).bool()
    apart, nested = chain(rnn.Sequencer(first), rnn.Sequencer(second)).clone(), rnn.Sequencer(chain(first, second))
    net = legacy_nn.to_torch(nested)
    set_zero_mask(net, mask)
    for model in (apart, nested):
        model.setZeroMask(mask)
    torch.testing.assert_close([nested.forward(x), net(x)], [apart.forward(x)] * 2)


def test_a_number_means_rows_of_zeros_as_any_true_value_did():
    output = rnn2.LookupRNN(5, 3).maskZero(1).forward(torch.tensor([2, 0]))
    assert output.any(1).tolist() == [True, False]


@pytest.mark.parametrize("need", [Need.WEIGHTS, Need.FORWARD])
@pytest.mark.parametrize(
    "make", [rnn2.SeqLSTM, rnn2.SeqGRU, rnn.SeqLSTM, rnn.SeqGRU, lambda *sizes: rnn.Sequencer(rnn2.RecLSTM(*sizes))]
)
def test_a_remembered_state_is_not_taken_for_a_stale_buffer(make, need, tmp_path):
    model, x = make(3, 32).remember().evaluate(), torch.randn(2, 40, 3)
    model.forward(x)
    legacy_nn.save(tmp_path / "model.t7", model)
    torch.testing.assert_close(load_contents(tmp_path / "model.t7", need=need).values[0].forward(x), model.forward(x))
