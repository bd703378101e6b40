import warnings

import pytest
import torch

from legacy_nn.compiling import CompileWarning, cuda_graphs, execution
from legacy_nn.nn.core.activity import map_tensors


@pytest.fixture(autouse=True)
def _no_fallback():
    with warnings.catch_warnings():
        warnings.simplefilter("error", CompileWarning)
        yield


@pytest.fixture
def graphs_as_they_are():
    """The recorded graphs run without PyTorch's compiler, which takes most of the time."""
    with torch.compiler.set_stance("force_eager"):
        yield


class Replaying:
    """A CUDA graph's use of memory, on the CPU: it reads and writes the same tensors on every call."""

    def __init__(self, function, arguments, device, written=()):
        self._function, self._arguments = function, [argument.clone() for argument in arguments]
        self._groups = cuda_graphs.by_type(self._arguments)
        before = [tensor.clone() for tensor in written]
        with torch.random.fork_rng([]):
            self.outputs = tuple(output.clone() for output in function(*self._arguments))
        for tensor, values in zip(written, before, strict=True):
            tensor.copy_(values)

    __call__ = cuda_graphs.Captured.__call__

    def replay(self):
        for own, output in zip(self.outputs, self._function(*self._arguments), strict=True):
            own.copy_(output)


@pytest.fixture
def as_on_a_gpu(monkeypatch, device):
    if device == "cpu":
        monkeypatch.setattr(execution, "Captured", Replaying)
        monkeypatch.setattr(execution, "can_capture", lambda _: True)


@pytest.fixture
def agree(device):
    """Asserts that `script(model, randn)` gives and leaves the same, compiled or not. Gives the compiled model."""

    def check(model, script, tolerance=1e-4, **options):
        results = []
        for twin in (model.clone().to(device), model.clone().to(device).compile(**options)):
            torch.manual_seed(1)
            result = script(twin, lambda *size: torch.randn(*size).to(device))
            statistics = [getattr(layer, name) for layer in twin.listModules() for name in layer._running_fields]
            results.append(map_tensors(torch.clone, [result, twin.parameters(), statistics]))
        torch.testing.assert_close(results[1], results[0], rtol=tolerance, atol=tolerance)
        return twin

    return check
