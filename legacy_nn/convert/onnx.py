"""Exports to ONNX, and checks the file in ONNX Runtime at several sizes before anyone sees it."""

from __future__ import annotations

import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.export import Dim

from ..files.writing import staged
from ..nn.core.activity import Activity, describe, map_tensors, tensors_of
from ..nn.core.errors import LayerError
from ..nn.core.module import Module
from ..t7.errors import printable
from .building import to_torch
from .checking import checked_error, expected_output
from .errors import ConversionError

# Inputs, and what the legacy model gives for them.
Case = tuple[list[Tensor], Activity]

_CHANGES = (
    {0: (1, 2)},
    {0: (0, 1)},
    {1: (1, 1)},
    {-3: (2, 0)},
    {-2: (1, 1), -1: (1, 2)},
    {-2: (1, 2), -1: (1, 3)},
    {-2: (2, 0), -1: (2, 0)},
)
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
    """Write `model`, in evaluate mode, as an ONNX file at `path`, with free batch and image sizes.

    The file takes and gives the number type of `example_input`, and computes in float32. It is written only if ONNX
    Runtime gives the model's numbers. This needs the `onnx` extra.
    """
    with staged(Path(path).parent) as staging:
        export(model, staging / Path(path).name, example_input)


def export(model: Module, path: Path, example: Activity) -> Exported:
    try:
        import onnxruntime
        import onnxscript  # noqa: F401  (PyTorch's exporter needs it)
    except ImportError as error:
        raise ImportError(f"ONNX needs {error.name}: pip install onnx onnxscript onnxruntime") from error
    given = [x.detach().cpu().contiguous() for x in tensors_of(example)]
    if not given:
        raise TypeError(f"the example input must be a tensor or a list of tensors, not {describe(example)}")
    if isinstance(model, Module):
        model = model.clone().to("cpu", torch.float32).evaluate()
    net = _Interface(to_torch(model, lenient=True, kernels=False), example).eval()
    cases = [(given, expected_output(model, net.nested(given)))]

    def add_case(inputs: list[Tensor]) -> bool:
        try:
            cases.append((inputs, expected_output(model, net.nested(inputs))))
        except LayerError:
            return False
        return True

    for inputs in _other_sizes(given):
        add_case(inputs)
    output_count = len(tensors_of(model.clone().forward(net.nested([x.clone() for x in given]))))
    failure = None
    for inputs, free_dims, fixed in _attempts(cases, add_case):
        try:
            with _quietly():
                _write(net, inputs, free_dims, output_count, path)
                options = onnxruntime.SessionOptions()
                options.log_severity_level = 4
                session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
                result = _check(session, cases, len(given))
        except Exception as error:
            failure = error
            continue
        if fixed:
            warnings.warn(f"{fixed} is fixed in the ONNX file. When free, {_cause(failure)}", stacklevel=3)
        return result
    raise ConversionError(f"cannot export to ONNX: {_cause(failure)}") from failure


def _attempts(
    cases: list[Case], add_case: Callable[[list[Tensor]], bool]
) -> Iterator[tuple[list[Tensor], list[dict[int, Any]], str | None]]:
    """An example, the free dimensions of each input, and words for the sizes given up, from best to worst.

    A size on which the model branches must be fixed, or the file would be wrong at other sizes.
    """
    given = cases[0][0]
    # The exporter takes a size of 1 for a fixed one.
    several = next((inputs for inputs, _ in cases if all(x.shape[:1] != (1,) for x in inputs)), given)
    free = [
        {dim: Dim.AUTO for inputs, _ in cases for dim in range(x.dim()) if inputs[position].shape[dim] != x.shape[dim]}
        for position, x in enumerate(given)
    ]
    yield several, free, None
    # The exporter cannot work out by itself on which image sizes an encoder and its decoder agree.
    steps = (
        step
        for step in (2, 4, 8, 16, 32, 64, 128, 256)
        if add_case([_resized(x, {-2: (1, step), -1: (1, step)}) for x in given])
    )
    if any(dim >= 2 for dims in free for dim in dims) and (step := next(steps, None)):
        multiples = [
            {dim: step * Dim(f"input{i}_size{dim}", min=x.shape[dim] // step) if dim >= 2 else Dim.AUTO for dim in dims}
            for i, (x, dims) in enumerate(zip(several, free, strict=True), 1)
        ]
        yield several, multiples, None
    # In a sequence, the batch may come second.
    for example, batch in ((several, 0), (given, 1)):
        if any(batch in dims for dims in free):
            yield (
                example,
                [{batch: Dim.AUTO} if batch in dims else {} for dims in free],
                f"every size but that of dimension {batch}",
            )
    yield given, [{} for _ in given], "every size"


def _cause(error: BaseException | None) -> str:
    while error is not None and error.__cause__ is not None:
        error = error.__cause__
    return printable(str(error).strip().partition("\n")[0], 400)


def _resized(x: Tensor, change: dict[int, tuple[int, int]]) -> Tensor:
    """`x` with each size `n` of `change` made `factor * n + more`. Its values repeat, so indices stay in range."""
    for dim, (factor, more) in change.items():
        # An image that is one pixel wide, such as a sound, stays so.
        if x.dim() > dim >= 0 or (dim < 0 and x.dim() > (2 if dim >= -2 else 4) and x.shape[dim] > 1):
            x = x.index_select(dim, torch.arange(factor * x.shape[dim] + more) % x.shape[dim])
    return x


def _other_sizes(inputs: list[Tensor]) -> Iterator[list[Tensor]]:
    """The inputs with other batch sizes, lengths and image sizes: all at once, then the first few alone."""
    everyone = range(len(inputs))
    for chosen in [everyone, *([position] for position in everyone[:3] if len(inputs) > 1)]:
        for change in _CHANGES:
            resized = [_resized(x, change) if position in chosen else x for position, x in enumerate(inputs)]
            if any(x.shape != y.shape for x, y in zip(inputs, resized, strict=True)):
                yield resized


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter logs and warns about its own affairs."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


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


def _check(session: Any, cases: list[Case], input_count: int) -> Exported:
    declared = {each.name: each.shape for each in session.get_inputs()}
    errors = []
    for inputs, expected in cases:
        feed = {name: x for name, x in zip(_numbered("input", input_count), inputs, strict=True) if name in declared}
        sizes = [pair for name, x in feed.items() for pair in zip(declared[name], x.shape, strict=True)]
        if inputs is not cases[0][0] and any(isinstance(fixed, int) and fixed != size for fixed, size in sizes):
            continue
        got = [torch.from_numpy(y) for y in session.run(None, {name: x.numpy() for name, x in feed.items()})]
        if expected is not None:
            if len(got) != len(tensors_of(expected)):
                raise ConversionError("the number of outputs depends on the input's size")
            # Torch7's View drops a batch dimension of 1, but the rank of an ONNX output is fixed.
            pairs = zip(got, tensors_of(expected), strict=True)
            want = [y[None] if mine.shape == (1, *y.shape) else y for mine, y in pairs]
            errors.append(checked_error(got, _cast(want, torch.float16) if got[0].dtype == torch.float16 else want))
    return Exported(max(errors, default=None), list(declared.values()))
