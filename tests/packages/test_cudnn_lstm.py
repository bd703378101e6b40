import pytest
import torch

from legacy_nn.packages._shared import cudnn_lstm as _cudnn_lstm
from legacy_nn.packages.rnn import SeqLSTM
from legacy_nn.packages.torch_rnn import LSTM


def test_the_buffer_holds_the_weights_of_torchs_lstm(doubles):
    layer, reference, x = LSTM(3, 5), torch.nn.LSTM(3, 5, batch_first=True), torch.randn(2, 3, 3)
    layer.bias.normal_()
    plan = _cudnn_lstm.layout(3, 5, x.dtype, x.device)
    ours = torch.cat([layer.weight.flatten(), layer.bias])
    buffer = torch.cat([ours, plan.zero])[plan.gather]
    torch.nn.utils.vector_to_parameters(buffer, reference.parameters())
    torch.testing.assert_close(reference(x)[0].detach(), layer.forward(x))
    assert torch.equal(buffer[plan.scatter], ours)


@pytest.mark.gpu
@pytest.mark.parametrize("cls", [LSTM, SeqLSTM])
@pytest.mark.parametrize("mode", ["training", "evaluate"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 1e-4), (torch.half, 3e-2)])
def test_cudnn_agrees_with_the_cpu(cls, mode, dtype, tolerance, doubles):
    on_cpu = getattr(cls(5, 7), mode)()
    on_gpu = on_cpu.clone().to("cuda", dtype)
    given, gradient = [torch.randn(4, 7), torch.randn(4, 7), torch.randn(4, 4, 5)], torch.randn(4, 4, 7)
    results = []
    for layer in (on_cpu, on_gpu):
        x = [tensor.to(layer.weight) for tensor in given]
        output = layer.forward(x)
        for _ in range(2):
            gradInput = layer.backward(x, gradient.to(layer.weight))
        results.append([tensor.double().cpu() for tensor in (output, *gradInput, *layer.parameters()[1])])
    assert isinstance(on_gpu._py_tape, _cudnn_lstm.CudnnLstmTape)
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)
