"""Exports to ONNX, and checks the file in ONNX Runtime at several sizes before anyone sees it."""

from __future__ import annotations

import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..checking.trial import trial_copy, trial_forward
from ..files.writing import staged
from ..nn.core.activity import Activity, describe, map_tensors, tensors_of
from ..nn.core.module import Module
from ..t7.errors import printable
from .building import Builder
from .checking import checked_error, expected_output
from .errors import ConversionError
from .onnx_sizes import Case, Sizes
from .plan.lowering import Target, lower

# These log about their own affairs.
_EXPORTER_LOGS = ("torch.onnx", "onnxscript", "onnx_ir")
_AXES = {4: ("batch", "planes", "height", "width"), 5: ("batch", "planes", "depth", "height", "width")}


class Exported(NamedTuple):
    # The largest relative error in ONNX Runtime, or None if the model is random.
    error: float | None
    # The shape of each input, with a name for each size that is free.
    shapes: list[list[int | str]]


class _Interface(nn.Module):
    """Takes and gives flat lists of tensors in the example's number type, and computes in float32."""

    def __init__(self, net: nn.Module, example: Activity) -> None:
        super().__init__()
        self.net = net
        self.layout = map_tensors(lambda _: ..., example)
        self.dtype = next((x.dtype for x in tensors_of(example) if x.is_floating_point()), torch.float32)

    def nested(self, inputs: list[Tensor]) -> Activity:
        return _filled(self.layout, iter(_cast(inputs, torch.float32)))

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        return _cast(tensors_of(self.net(self.nested(inputs))), self.dtype)


def _cast(tensors: list[Tensor], dtype: torch.dtype) -> list[Tensor]:
    return [x.to(dtype) if x.is_floating_point() and x.dtype != dtype else x for x in tensors]


def _filled(layout: Activity, tensors: Iterator[Tensor]) -> Activity:
    if isinstance(layout, dict):
        return {key: _filled(item, tensors) for key, item in layout.items()}
    if isinstance(layout, list):
        return [_filled(item, tensors) for item in layout]
    return next(tensors) if layout is ... else layout


def to_onnx(model: Module, path: str | os.PathLike[str], example_input: Activity) -> None:
    """Write a model, in evaluate mode, as an ONNX file with free batch and image sizes. This needs the `onnx` extra.

    Args:
        model: A legacy module.
        path: The file. It is written only if ONNX Runtime gives the model's numbers.
        example_input: A tensor or a list of tensors. The file takes and gives its number type, and computes in float32.
    """
    with staged(Path(path).parent) as staging:
        export(model, staging / Path(path).name, example_input)


def export(model: Module, path: Path, example: Activity) -> Exported:
    try:
        import onnxruntime  # noqa: F401
        import onnxscript  # noqa: F401  (PyTorch's exporter needs it)
    except ImportError as error:
        raise ImportError(f"ONNX needs {error.name}: pip install onnx onnxscript onnxruntime") from error
    given = [x.detach().cpu().contiguous() for x in tensors_of(example)]
    if not given:
        raise TypeError(f"the example input must be a tensor or a list of tensors, not {describe(example)}")
    if isinstance(model, Module):
        model = trial_copy(model).to("cpu", torch.float32)
    single = map_tensors(lambda x: x.detach().to("cpu", torch.float32 if x.is_floating_point() else None), example)
    root, conversion = lower(model, lenient=True, example=single, target=Target.INFERENCE)
    net = _Interface(Builder(conversion).build(root), example).eval()
    sizes = Sizes(given, lambda inputs: expected_output(model, net.nested(inputs)))
    output_count = len(tensors_of(trial_forward(model, net.nested(given))))
    # A size on which the model branches, or loops, shows as a case that fails. It must be fixed.
    first_cause = None
    while isinstance(outcome := _written_and_checked(net, sizes, output_count, path), _Failure):
        if not sizes.free:
            raise ConversionError(f"cannot export to ONNX: {_cause(outcome.error)}") from outcome.error
        first_cause = first_cause or _cause(outcome.error)
        sizes.keep_only_batch(outcome.dims)
    if first_cause is not None:
        fixed = f"every size but that of dimension {min(sizes.free)}" if sizes.free else "every size"
        warnings.warn(f"{fixed} is fixed in the ONNX file. When free, {first_cause}", stacklevel=3)
    return outcome


class _Failure(NamedTuple):
    error: Exception
    # Those in which the cases that failed differ from the example.
    dims: set[int]


def _written_and_checked(net: nn.Module, sizes: Sizes, output_count: int, path: Path) -> Exported | _Failure:
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as status

    # ONNX Runtime's errors have no base of their own.
    refusals = (
        status.Fail,
        status.InvalidArgument,
        status.InvalidGraph,
        status.NotImplemented,
        status.RuntimeException,
    )
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        with _quiet_exporter():
            _write(net, sizes.traced_inputs(), sizes.dynamic_shapes(), output_count, path)
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except (torch.onnx.OnnxExporterError, *refusals) as error:
        return _Failure(error, set())
    errors, failures = [], []
    for case in sizes.cases:
        try:
            errors.append(_error(session, case))
        except (ConversionError, *refusals) as error:
            failures.append(_Failure(error, set(case.dims)))
    if failures:
        return _Failure(failures[0].error, {dim for failure in failures for dim in failure.dims})
    worst = max((error for error in errors if error is not None), default=None)
    return Exported(worst, [each.shape for each in session.get_inputs()])


def _cause(error: BaseException | None) -> str:
    while error is not None and error.__cause__ is not None:
        error = error.__cause__
    return printable(str(error).strip().partition("\n")[0], 400)


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    with ExitStack() as restore, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for logger in map(logging.getLogger, _EXPORTER_LOGS):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


def _numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{number}" for number in range(1, count + 1)]


def _write(
    net: nn.Module, inputs: list[Tensor], free_dims: list[dict[int, Any]], output_count: int, path: Path
) -> None:
    program: Any = torch.onnx.export(
        net,
        ([x.clone() for x in inputs],),
        dynamic_shapes=(free_dims,),
        dynamo=True,
        verbose=False,
        input_names=_numbered("input", len(inputs)),
        output_names=_numbered("output", output_count),
    )
    graph = program.model.graph
    for node in graph:
        # These hold stack traces, with paths of the exporting machine.
        node.metadata_props.clear()
    _name_sizes(graph)
    program.save(path)


def _name_sizes(graph: Any) -> None:
    """Replace the exporter's symbols, such as s77, by words."""
    words: dict[str, str] = {}
    for value in graph.inputs:
        for dim, size in enumerate(value.shape):
            if not isinstance(size, int) and str(size) not in words and str(size).isidentifier():
                axes = _AXES.get(len(value.shape))
                word = axes[dim] if axes else f"size{dim}" if dim else "batch"
                words[str(size)] = f"{value.name}_{word}" if word in words.values() else word
    for value in [*graph.inputs, *(output for node in graph for output in node.outputs)]:
        if value.shape is not None:
            value.shape = type(value.shape)(
                size
                if isinstance(size, int) or size.value is None
                else re.sub(r"\bs\d+\b", lambda s: words.get(s[0], s[0]), str(size))
                for size in value.shape
            )


def _error(session: Any, case: Case) -> float | None:
    """The file's relative error on `case`. None if the model is random, or if the file declares other sizes."""
    declared = {each.name: each.shape for each in session.get_inputs()}
    named = zip(_numbered("input", len(case.inputs)), case.inputs, strict=True)
    feed = {name: x for name, x in named if name in declared}
    sizes = [pair for name, x in feed.items() for pair in zip(declared[name], x.shape, strict=True)]
    if case.dims and any(isinstance(fixed, int) and fixed != size for fixed, size in sizes):
        return None
    got = [torch.from_numpy(y) for y in session.run(None, {name: x.numpy() for name, x in feed.items()})]
    if case.expected is None:
        return None
    if len(got) != len(tensors_of(case.expected)):
        raise ConversionError("the number of outputs depends on the input's size")
    # Torch7's View drops a batch dimension of 1, but the rank of an ONNX output is fixed.
    pairs = zip(got, tensors_of(case.expected), strict=True)
    want = [y[None] if mine.shape == (1, *y.shape) else y for mine, y in pairs]
    return checked_error(got, _cast(want, torch.float16) if got[0].dtype == torch.float16 else want)
