"""Replays a recording, and reports where our numbers differ from Torch7's."""

from __future__ import annotations

import csv
from collections.abc import Collection, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..nn.core import paths
from ..nn.core.activity import Activity, describe, is_absent, map_tensors, tensors_of
from ..nn.core.base import Device, Layer
from ..nn.core.module import Module
from ..t7.errors import printable
from ..t7.values import typename

RESULTS = ("output", "gradInput", "gradParameters", "outputAfterStep")
# Torch7 writes the largest finite number where PyTorch writes infinity.
_HUGE = 1e30


class Mismatch(Exception):
    """Our result is not the recorded one."""


def accidents(path: Path) -> set[str]:
    """The results that an accidents.tsv, beside the recording or one folder up, lists as not to be copied."""
    skipped: set[str] = set()
    for folder in path.resolve().parents[:2]:
        if (folder / "accidents.tsv").is_file():
            for row in csv.DictReader((folder / "accidents.tsv").read_text("utf-8-sig").splitlines(), delimiter="\t"):
                if fnmatch(path.stem, row["recording"]):
                    skipped.update(RESULTS if row["not compared"] == "all" else row["not compared"].split())
    return skipped


def _magnitude(activity: Activity) -> float:
    sizes = [tensor.double().abs() for tensor in tensors_of(activity)]
    return max((float(size[size < _HUGE].max()) for size in sizes if (size < _HUGE).any()), default=0.0)


def relative_error(got: Activity, want: Activity, floor: float = 1e-5, allow_extra: bool = False) -> float:
    """The largest difference, over the largest expected value or `floor`. Other shapes raise Mismatch."""
    if is_absent(want):
        return 0.0
    unlike = Mismatch(f"got {describe(got)}, expected {describe(want)}")
    if isinstance(want, list | Mapping):
        if not isinstance(got, list | tuple | Mapping) or len(got) < len(want):
            raise unlike
        keys = want if isinstance(want, Mapping) else range(len(want))
        if (len(got) > len(want) and not allow_extra) or (isinstance(got, Mapping) and any(k not in got for k in keys)):
            raise unlike
        return max(relative_error(got[key], want[key], floor, allow_extra) for key in keys)
    if not isinstance(got, Tensor | int | float):
        raise unlike
    ours, theirs = (torch.as_tensor(v, dtype=torch.float64).detach().cpu().clamp(-_HUGE, _HUGE) for v in (got, want))
    if ours.shape != theirs.shape if isinstance(want, Tensor) else ours.numel() != 1:
        raise unlike
    difference = (ours - theirs).abs().masked_fill(ours.isnan() & theirs.isnan(), 0).nan_to_num(nan=torch.inf)
    return float(difference.max()) / max(_magnitude(theirs), floor)


class Replay:
    """One recording. `worst` is the largest relative error seen so far."""

    def __init__(self, recording: Any, device: Device = "cpu", skipped: Collection[str] = ()) -> None:
        if not isinstance(recording, Mapping) or not isinstance(recording.get("model"), Layer):
            raise ValueError("this is not a recording, which is a table with a model, its input and its output")
        if missing := [name for name in ("input", "output") if name not in recording]:
            raise ValueError(f"this is not a recording: it has no {' and no '.join(missing)}")
        self.recording, self.device, self.skipped = recording, device, skipped
        self.single = single = any(
            t.dtype == torch.float32 for t in tensors_of([recording["input"], recording["output"]])
        )
        self.tolerance: float = max(recording.get("tolerance", 0), 1e-4 if single else 1e-6)
        self.worst = 0.0
        # Recordings of GPU files hold CPU floats, whatever the model's type.
        weights = recording["model"].parameters()[0] if isinstance(recording["model"], Module) else []
        types = {weight.dtype for weight in weights}
        self._input_type = types.pop() if len(types) == 1 and single else None

    def given(self, name: str) -> Activity:
        def prepared(tensor: Tensor) -> Tensor:
            return tensor.to(self.device, self._input_type if tensor.is_floating_point() else None, copy=True)

        return map_tensors(prepared, self.recording.get(name))

    def check(self, name: str, got: Activity) -> None:
        if name in self.skipped:
            return
        want = self.recording.get(name)
        floor = {"gradInput": 1e-2, "gradParameters": max(_magnitude(want), 1e-2)}.get(name, 1e-5)
        self._compare(name, got, want, floor, allow_extra=name == "gradInput")

    def _compare(self, what: str, got: Activity, want: Activity, floor: float, allow_extra: bool = False) -> None:
        try:
            error = relative_error(got, want, floor, allow_extra)
        except Mismatch as mismatch:
            raise Mismatch(f"{what}: {mismatch}") from None
        self.worst = max(self.worst, error)
        if not error <= self.tolerance:
            raise Mismatch(f"{what}: relative error {error:.1e}, allowed {self.tolerance:.0e}")

    def run(self, model: Any = None, split: bool = False) -> None:
        """Forward, backward and one step. `split` goes through updateGradInput and accGradParameters."""
        recording = self.recording
        model = (recording["model"] if model is None else model).to(self.device)
        input = self.given("input")
        if not isinstance(model, Module):
            target = self.given("target")
            self.check("output", model.forward(input, target))
            if "gradInput" in recording:
                self.check("gradInput", (model.updateGradInput if split else model.backward)(input, target))
            return
        if "gradOutput" in recording:
            model.zeroGradParameters()
        self.check("output", self._forward_by_layer(model, input))
        if "gradOutput" not in recording:
            return
        gradOutput, scale = self.given("gradOutput"), recording.get("scale", 1)
        if split:
            self.check("gradInput", model.updateGradInput(input, gradOutput))
            model.accGradParameters(input, gradOutput, scale)
        else:
            self.check("gradInput", model.backward(input, gradOutput, scale))
        self.check("gradParameters", model.parameters()[1])
        if "outputAfterStep" in recording:
            model.updateParameters(recording["learningRate"])
            model.evaluate()
            self.check("outputAfterStep", model.forward(self.given("input")))

    def _forward_by_layer(self, model: Module, input: Activity) -> Activity:
        """Forward, checking the layers that record.lua wrote down, in the order in which they finished."""
        if not self.recording.get("layers"):
            return model.forward(input)
        places = {id(layer): (path, name) for path, name, layer in paths.walk(model)}
        calls = [call for call in self.recording["layers"] if id(call["module"]) in places]
        failure = None
        with paths.watching(call["module"] for call in calls) as outputs:
            try:
                output = model.forward(input)
            except RuntimeError as error:
                # A wrong shape fails further on than where it arises.
                failure = error
        for call in calls:
            layer = call["module"]
            if outputs[id(layer)]:
                path, name = places[id(layer)]
                what = printable(" ".join(filter(None, (path, typename(layer), name and f"({name})"))))
                self._compare(
                    f"the first layer that differs is {what}", outputs[id(layer)].pop(0), call["output"], 1e-5
                )
        if failure is not None:
            raise failure
        return output
