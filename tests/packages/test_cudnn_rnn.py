import pytest
import torch

import legacy_nn
from legacy_nn import LayerError
from legacy_nn.packages.cudnn import rnn as cudnn

KINDS = [
    (cudnn.LSTM, torch.nn.LSTM, {}),
    (cudnn.BLSTM, torch.nn.LSTM, {"bidirectional": True}),
    (cudnn.GRU, torch.nn.GRU, {}),
    (cudnn.BGRU, torch.nn.GRU, {"bidirectional": True}),
    (cudnn.RNNTanh, torch.nn.RNN, {}),
    (cudnn.RNNReLU, torch.nn.RNN, {"nonlinearity": "relu"}),
]


@pytest.mark.gpu
@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("sizes", [(5, 7), (16, 32)])
@pytest.mark.parametrize(("ours", "theirs", "options"), KINDS)
def test_the_flat_weight_is_laid_out_as_cudnn_lays_it_out(ours, theirs, options, sizes, layers):
    # On CUDA, PyTorch keeps its parameters as views of one buffer, at the offsets that cuDNN reports.
    reference = theirs(*sizes, layers, **options).cuda()
    reference.flatten_parameters()
    parameters = list(reference.parameters())
    assert len({parameter.untyped_storage().data_ptr() for parameter in parameters}) == 1, "cuDNN is not in use"
    layer = ours(*sizes, layers)
    pieces = [piece for group in layer._unflattened(layer.weight) for piece in group]
    assert [piece.storage_offset() for piece in pieces] == [parameter.storage_offset() for parameter in parameters]

    layer.weight.copy_(parameters[0].detach().as_strided(layer.weight.shape, (1,), 0))
    x = torch.randn(6, 2, sizes[0])
    torch.testing.assert_close(layer.forward(x), reference(x.cuda())[0].cpu(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("ours", [kind[0] for kind in KINDS])
def test_both_faces_agree_forward_and_backward(ours, device, doubles):
    layer = ours(3, 4, 2, True).to(device)
    net = legacy_nn.to_torch(layer)
    x = torch.randn(2, 5, 3, device=device, requires_grad=True)
    gradient = torch.randn_like(output := net(x))
    output.backward(gradient)
    torch.testing.assert_close(layer.forward(x.detach()), output)
    torch.testing.assert_close(layer.backward(x.detach(), gradient, 0.5), x.grad)
    pieces = [piece for group in layer._unflattened(layer.gradWeight) for piece in group]
    torch.testing.assert_close(pieces, [parameter.grad / 2 for parameter in net.parameters()])


@pytest.mark.parametrize("ours", [cudnn.LSTM, cudnn.GRU])
def test_remembered_states_continue_the_sequence(ours, device):
    layer, x = ours(3, 4, 2, rememberStates=True).to(device), torch.randn(6, 2, 3, device=device)
    whole = layer.forward(x)
    layer.resetStates()
    layer.forward(x[:2])
    net = legacy_nn.to_torch(layer)
    torch.testing.assert_close(layer.forward(x[2:]), whole[2:])
    torch.testing.assert_close(torch.cat([net(x[2:3]), net(x[3:])]), whole[2:])


def test_gradients_pass_through_the_states(doubles):
    layer, x = cudnn.LSTM(3, 4, 2), torch.randn(6, 2, 3)
    gradient = torch.randn_like(layer.forward(x))
    expected = layer.backward(x, gradient)
    first, second = layer.clone(), layer.clone()
    first.forward(x[:3])
    second.hiddenInput, second.cellInput = first.hiddenOutput, first.cellOutput
    second.forward(x[3:])
    second.backward(x[3:], gradient[3:])
    first.gradHiddenOutput, first.gradCellOutput = second.gradHiddenInput, second.gradCellInput
    torch.testing.assert_close(first.backward(x[:3], gradient[:3]), expected[:3])


def test_packed_sequences_end_at_their_own_lengths(device):
    layer, x = cudnn.BGRU(3, 4, 1).to(device), torch.randn(5, 2, 3, device=device)
    packed = layer.packPaddedSequence(x, [5, 2])
    output = layer.forward(packed)
    assert layer.backward(packed, output).shape == (7, 3)
    padded, lengths = layer.padPackedSequence([output, packed[1]])
    assert lengths == [5, 2]
    torch.testing.assert_close(padded[:2, 1:], layer.forward(x[:2, 1:]))


def test_backward_uses_the_dropout_of_its_forward(device):
    # Without biases a ReLU net is homogeneous, so <x, gradInput> is <output, gradOutput> under the same masks.
    layer, x = cudnn.RNNReLU(3, 16, 3, dropout=0.5).to(device), torch.randn(4, 8, 3, device=device)
    for group in layer.biases():
        torch._foreach_zero_(group)
    output = layer.forward(x)
    torch.testing.assert_close((x * layer.backward(x, output)).sum(), output.square().sum(), rtol=1e-4, atol=0)
    with pytest.raises(LayerError, match="its own forward"):
        layer.backward(x, output)


def test_a_weight_of_another_length_is_refused():
    layer = cudnn.LSTM(3, 4, 1)
    layer.weight = torch.zeros(len(layer.weight) + 4)
    with pytest.raises(LayerError, match="call for 144 numbers"):
        layer.forward(torch.randn(2, 2, 3))
