import pytest

from legacy_nn.kernels import fft_passes


@pytest.fixture(autouse=True)
def _always_through_the_transform(monkeypatch):
    """The tests' shapes are so small that `fft_conv` would convolve them directly."""
    monkeypatch.setattr(fft_passes, "is_direct_quicker", lambda *_: False)
    monkeypatch.setattr(fft_passes, "is_twin_slower", lambda *_: False)
