import pytest
import torch
from kernel_cases import assert_near

import legacy_nn
from legacy_nn import nn


@pytest.mark.parametrize("batch", [(), (3,)], ids=["unbatched", "batched"])
@pytest.mark.parametrize("route", ["backward", "split"])
@pytest.mark.parametrize("source", ["SpatialConvolution", "SpatialConvolutionMM", "no bias"])
def test_trains_as_the_convolution_that_it_replaces(source, route, batch, device):
    direct = getattr(nn, source.replace("no bias", "SpatialConvolution"))(3, 4, 5, 3, 1, 1, 2, 0).to(device)
    if source == "no bias":
        direct.noBias()
    fft = nn.SpatialConvolutionFFT.from_convolution(direct.clone())
    direct.to(torch.float64)
    x = torch.randn(*batch, 3, 9, 11, device=device)
    with torch.inference_mode():
        assert_near(fft.forward(x), direct.forward(x.double()), 1e-5)
        grad = torch.randn_like(fft.output)
        fft.forward(torch.randn_like(x))
        for _ in range(2):
            if route == "backward":
                fft.backward(x, grad, 0.5)
            else:
                fft.updateGradInput(x, grad)
                fft.accGradParameters(x, grad, 0.5)
    assert_near(fft.gradInput, direct.backward(x.double(), grad.double()), 1e-5)
    for got, want in zip(fft.parameters()[1], direct.parameters()[1], strict=True):
        assert_near(got, want.view_as(got), 1e-5)


def test_shares_the_parameters_of_the_convolution():
    direct = nn.SpatialConvolutionMM(2, 3, 3, 3)
    fft = nn.SpatialConvolutionFFT.from_convolution(direct)
    for mine, theirs in zip(fft.parameters(), direct.parameters(), strict=True):
        assert [tensor.data_ptr() for tensor in mine] == [tensor.data_ptr() for tensor in theirs]


def test_leaves_as_a_plain_convolution(tmp_path):
    fft, x = nn.SpatialConvolutionFFT(2, 3, 5, 5, 1, 1, 2), torch.randn(2, 2, 8, 8)
    legacy_nn.save(tmp_path / "fft.t7", fft)
    loaded, converted = legacy_nn.load(tmp_path / "fft.t7"), legacy_nn.to_torch(fft)
    assert type(loaded) is nn.SpatialConvolution
    assert any(isinstance(module, torch.nn.Conv2d) for module in converted.modules())
    assert type(legacy_nn.to_torch(fft, kernels=False)) is torch.nn.Conv2d
    assert_near(loaded.forward(x), fft.forward(x), 1e-5)
    assert_near(converted(x), fft.forward(x), 1e-5)


def test_refuses_what_it_cannot_stand_in_for():
    with pytest.raises(ValueError, match="needs a stride"):
        nn.SpatialConvolutionFFT(2, 3, 5, 5, 2, 1)
    with pytest.raises(ValueError, match="needs a stride"):
        nn.SpatialConvolutionFFT.from_convolution(nn.SpatialDilatedConvolution(2, 3, 3, 3, 1, 1, 0, 0, 2, 2))
    with pytest.raises(TypeError, match=r"nn\.SpatialFullConvolution is not"):
        nn.SpatialConvolutionFFT.from_convolution(nn.SpatialFullConvolution(2, 3, 3, 3))


def test_refuses_a_gradient_of_the_wrong_shape(device):
    fft = nn.SpatialConvolutionFFT(2, 3, 3, 3).to(device)
    with pytest.raises(Exception, match="gradOutput must have the output's shape, 1x3x6x6"):
        fft.backward(torch.ones(1, 2, 8, 8, device=device), torch.ones(1, 3, 8, 8, device=device))
