"""CUDA graphs of cuDNN's LSTM. Its layer carries a state and so runs eagerly, but launches kernels for every step."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from torch import Tensor

from ..nn.core.activity import tensors_of
from ..nn.core.autodiff import substituted
from ..nn.core.tape import Compute, Tape
from ..packages._shared.cudnn_lstm import CudnnLstmTape
from .cuda_graphs import Captured, can_capture, copies, precision
from .fields import layout_of
from .tracing import rebuilt
from .whole import MAX_VARIANTS


class _Passes:
    """Both passes, for sources of one shape."""

    def __init__(self, compute: Compute, sources: Sequence[Tensor], record: bool) -> None:
        self._tape, self._device = CudnnLstmTape(), sources[0].device
        self.forward = Captured(lambda *given: self._tape.forward(compute, given, record), sources, self._device)
        self._backward: dict[Hashable, Captured] = {}

    def backward(self, seeds: Sequence[Tensor | None]) -> Sequence[Tensor]:
        def pull_back(*given: Tensor) -> Sequence[Tensor]:
            with substituted(self._tape, {"_kept": self._tape._kept}):
                return self._tape._pull_back(rebuilt(seeds, given))

        key = layout_of(seeds)
        if key not in self._backward:
            self._backward[key] = Captured(pull_back, tensors_of(seeds), self._device)
            self.forward.replay()  # cuDNN's backward uses up what its forward left.
        return self._backward[key](tensors_of(seeds))


class LstmGraphs:
    """Makes the tapes of one layer."""

    def __init__(self) -> None:
        self._passes: dict[Hashable, _Passes] = {}

    def __call__(self) -> Tape:
        return _ReplayingTape(self)

    def passes(self, compute: Compute, sources: Sequence[Tensor], record: bool) -> _Passes | None:
        if not can_capture(sources[0].device):
            return None
        key = layout_of(sources), record, precision()
        if key not in self._passes and len(self._passes) < MAX_VARIANTS:
            self._passes[key] = _Passes(compute, sources, record)
        return self._passes.get(key)


class _ReplayingTape(CudnnLstmTape):
    _passes: _Passes | None = None

    def __init__(self, graphs: LstmGraphs) -> None:
        super().__init__()
        self._graphs = graphs

    def forward(self, compute: Compute, sources: Sequence[Tensor], record: bool) -> tuple[Tensor, ...]:
        self._passes = self._graphs.passes(compute, sources, record)
        if self._passes is None:
            return super().forward(compute, sources, record)
        results = tuple(copies(self._passes.forward(sources)))
        if record:
            self._keep(sources, results)
        return results

    def _pull_back(self, seeds: Sequence[Tensor | None]) -> Sequence[Tensor]:
        if self._passes is None:
            return super()._pull_back(seeds)
        return copies(self._passes.backward(seeds))
