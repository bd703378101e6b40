import pytest

from legacy_nn.kernels import fft_passes, fft_shortcut


@pytest.fixture(autouse=True)
def _always_through_the_transform(monkeypatch):
    """The tests' shapes are so small that `fft_conv` would convolve them directly."""
    monkeypatch.setattr(fft_passes, "_passes", fft_passes._passes.__wrapped__)
    monkeypatch.setattr(fft_shortcut, "_is_direct", fft_shortcut._is_direct.__wrapped__)
    monkeypatch.setattr(fft_passes, "is_direct_quicker", lambda *_: False)
    monkeypatch.setattr(fft_passes, "is_twin_slower", lambda *_: False)
