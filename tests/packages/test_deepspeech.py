import io
import runpy

import pytest
import torch
import torch.nn.functional as F

import legacy_nn
from legacy_nn.packages.deepspeech import BatchBRNNReLU


def by_the_formula(layer, x, recurrent, biases):
    linear, norm = layer.get(2), layer.get(3)
    given = F.batch_norm(x.flatten(0, 1) @ linear.weight.t(), None, None, norm.weight, norm.bias, True)
    given = given.view(*x.shape[:2], -1)
    total = torch.zeros_like(given)
    for times, matrix, bias in zip((range(len(x)), reversed(range(len(x)))), recurrent, biases, strict=True):
        h = torch.zeros_like(given[0])
        for time in times:
            h = (given[time] + h @ matrix.t() + bias.sum(0)).relu()
            total[time] += h.clamp(0, 20)
    return total


@pytest.mark.parametrize("release", [5, 6])
def test_every_route_sums_both_directions(release, device, doubles, tmp_path):
    layer, recurrent, biases = BatchBRNNReLU(5, 3), torch.randn(2, 3, 3), 8 * torch.rand(2, 2, 3)
    # cuDNN 5 kept room for the input matrices that it skipped.
    matrices = torch.stack([torch.randn(2, 3, 3), recurrent], 1) if release == 5 else recurrent
    layer.rnn.weight = torch.cat([matrices.flatten(), biases.flatten()])
    file = io.BytesIO()
    legacy_nn.save(file, layer)
    legacy_nn.to_source(layer, tmp_path)
    loaded = legacy_nn.load(io.BytesIO(file.getvalue()), device)
    nets = legacy_nn.to_torch(loaded), runpy.run_path(str(tmp_path / "model.py"))["load"]().to(device)
    for shape in ((6, 2, 5), (3, 1, 5)):
        x = torch.randn(shape)
        expected = by_the_formula(layer, x, recurrent, biases).to(device)
        for forward in (loaded.forward, *nets):
            torch.testing.assert_close(forward(x.to(device)), expected)


def test_both_faces_take_the_same_step(device, doubles):
    layer, x = BatchBRNNReLU(5, 3).to(device), torch.randn(6, 2, 5, device=device)
    net, gradient = legacy_nn.to_torch(layer), torch.randn_like(layer.forward(x))
    layer.backward(x, gradient)
    layer.updateParameters(0.1)
    net(x).backward(gradient)
    torch.optim.SGD(net.parameters(), lr=0.1).step()
    torch.testing.assert_close(net(x), layer.forward(x))
