"""nn's C functions, computed by our layers: `x.THNN.Name_method(x:cdata(), ...)` and the older `x.nn.Name_method`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from torch import Tensor

from ... import nn
from ..torch7.results import resize

if TYPE_CHECKING:
    from ..runtime import Runtime

_WINDOW = "kW kH dW dH padW padH"
_VOLUME = "kT kW kH dT dW dH padT padW padH"
_LINKS = "connTable nInputPlane nOutputPlane dW dH"
# For each layer, what updateOutput, updateGradInput and accGradParameters take after the arguments that all have.
# The words are the layer's fields, and `_` is scratch memory. One list serves the first two.
_LAYERS = {
    "Abs Square": "",
    "LogSoftMax Sigmoid SoftMax Tanh": "| output",
    "LogSigmoid": "_",
    "ELU": "alpha inplace | output alpha inplace",
    "HardShrink SoftShrink": "lambda",
    "HardTanh": "min_val max_val inplace",
    "LeakyReLU": "negval inplace",
    "SoftPlus": "beta threshold | output beta threshold",
    "GatedLinear": "dim",
    "Sqrt": "eps | output",
    "Threshold": "threshold val inplace",
    "PReLU": "weight nOutputPlane | weight nOutputPlane | _ weight gradWeight _ _ nOutputPlane",
    "Linear": "weight bias _ | weight | _ weight bias gradWeight gradBias _",
    "TemporalConvolution": "weight bias kW dW _ _ | weight kW dW | gradWeight gradBias kW dW",
    "TemporalMaxPooling": "_ kW dW",
    "SpatialConvolutionMM": f"weight bias _ _ {_WINDOW} | weight _ _ {_WINDOW} | gradWeight gradBias _ _ {_WINDOW}",
    "SpatialDilatedConvolution": f"""weight bias _ _ {_WINDOW} dilationW dilationH
        | weight _ {_WINDOW} dilationW dilationH | gradWeight gradBias _ _ {_WINDOW} dilationW dilationH""",
    "SpatialFullConvolution": f"""weight bias _ _ {_WINDOW} adjW adjH
        | weight _ {_WINDOW} adjW adjH | gradWeight gradBias _ _ {_WINDOW} adjW adjH""",
    "SpatialAveragePooling": f"{_WINDOW} ceil_mode count_include_pad",
    "SpatialMaxPooling": f"indices {_WINDOW} ceil_mode",
    "SpatialDilatedMaxPooling": f"indices {_WINDOW} dilationW dilationH ceil_mode",
    "SpatialAdaptiveAveragePooling": "W H |",
    "SpatialConvolutionMap": f"weight bias {_LINKS} | weight bias {_LINKS} | gradWeight gradBias {_LINKS}",
    "SpatialSubSampling": "weight bias kW kH dW dH | weight kW kH dW dH | gradWeight gradBias kW kH dW dH",
    "VolumetricConvolutionMM": f"weight bias _ {_VOLUME} | weight _ _ {_VOLUME} | gradWeight gradBias _ {_VOLUME}",
    "VolumetricMaxPooling": f"indices {_VOLUME} ceil_mode",
    "VolumetricReplicationPadding": "pleft pright ptop pbottom pfront pback",
    "SpatialUpSamplingBilinear": "oheight owidth",
    "SpatialUpSamplingNearest": "scale_factor",
    "SpatialReflectionPadding SpatialReplicationPadding": "pad_l pad_r pad_t pad_b",
}
_CRITERIA = {
    "AbsCriterion DistKLDivCriterion MSECriterion SmoothL1Criterion SoftMarginCriterion": "sizeAverage",
    "BCECriterion": "sizeAverage weights",
    "ClassNLLCriterion": "sizeAverage weights _ ignoreIndex",
    "SpatialClassNLLCriterion": "sizeAverage weights _",
    "MarginCriterion": "sizeAverage margin",
    "MultiMarginCriterion": "sizeAverage p weights margin",
    "MultiLabelMarginCriterion": "_ sizeAverage",
}
_OUR_NAMES = {"GatedLinear": "GatedLinearUnit", "VolumetricConvolutionMM": "VolumetricConvolution"}
_RUNNING = "running_mean running_var _ _ train"


def _signatures() -> dict[str, str]:
    found = {
        "LookupTable_accGradParameters": "input gradOutput gradWeight _ _ _ shouldScaleGradByFreq paddingValue scale",
        "BatchNormalization_updateOutput": f"input output weight bias {_RUNNING} momentum eps",
        "BatchNormalization_backward": f"input gradOutput gradInput gradWeight gradBias weight {_RUNNING} scale eps",
    }
    for names, lists in _LAYERS.items():
        forward, backward, *learning = lists.split("|") if "|" in lists else (lists, lists)
        for name in names.split():
            found[f"{name}_updateOutput"] = f"input output {forward}"
            found[f"{name}_updateGradInput"] = f"input gradOutput gradInput {backward}"
            found |= {f"{name}_accGradParameters": f"input gradOutput {words} scale" for words in learning}
    for names, words in _CRITERIA.items():
        for name in names.split():
            found[f"{name}_updateOutput"] = f"input target output {words}"
            found[f"{name}_updateGradInput"] = f"input target gradInput {words}"
    return found


_SIGNATURES = _signatures()


def _stand_in(name: str, fields: dict[str, Any]) -> Any:
    """One of our layers with these fields, for one call."""
    layer = object.__new__(getattr(nn, _OUR_NAMES.get(name, name)))
    vars(layer).update({key: value for key, value in fields.items() if value is not None and not callable(value)})
    if "weight" not in vars(layer) and "gradWeight" in fields:
        layer.weight, layer.bias = fields["gradWeight"], fields.get("gradBias")
    return layer


def _compute(layer: Any, method: str, input: Tensor, second: Any, scale: float, has_output: bool) -> Any:
    if isinstance(layer, nn.Criterion):
        return getattr(layer, method)(input, second)
    if method == "updateOutput":
        return layer.updateOutput(input)
    # The C functions keep nothing between calls, and some of our layers do.
    inplace, layer.inplace, layer.gradInput = vars(layer).get("inplace"), False, input.new_empty(0)
    if not has_output:
        layer.updateOutput(input)
    if method != "updateGradInput":
        layer.accGradParameters(input, second, scale)
    gradInput = None if method == "accGradParameters" else layer.updateGradInput(input, second)
    return second.copy_(gradInput) if inplace and gradInput is not None else gradInput


def _deliver(target: Any, value: Any, inplace: bool = False) -> None:
    if isinstance(target, Tensor) and value is not None:
        if not isinstance(value, Tensor):
            resize(target, (1,)).fill_(value)
        elif inplace:
            target.set_(value)  # type: ignore[call-overload]
        else:
            resize(target, value.shape).copy_(value)


def _complete(layer: Any, input: Tensor, gradOutput: Any) -> None:
    """Give `layer` the settings that the C read from the sizes of its tensors."""
    if isinstance(layer, nn.TemporalConvolution):
        layer.inputFrameSize, layer.outputFrameSize = input.shape[-1], len(layer.weight)
    elif isinstance(layer, nn.SpatialConvolutionMap):
        layer.kH, layer.kW = layer.weight.shape[-2:]
    elif isinstance(layer, nn.SpatialSubSampling):
        layer.nInputPlane = len(layer.weight)
    elif isinstance(layer, nn.SpatialAdaptiveAveragePooling) and gradOutput is not None:
        layer.H, layer.W = gradOutput.shape[-2:]


def _call_thnn(function: str, *arguments: Any) -> None:
    name, method = function.split("_")
    words = _SIGNATURES[function].split()
    # The criteria's last settings were added over the years.
    if len(arguments) > len(words) or (len(arguments) < len(words) and "target" not in words):
        raise TypeError(f"THNN.{function} takes {' '.join(words)} in nn's last release, not {len(arguments)} arguments")
    fields = dict(zip(words, arguments, strict=False))
    input, result = fields.pop("input"), fields.get("output" if method == "updateOutput" else "gradInput")
    if name == "BatchNormalization":
        name = {4: "SpatialBatchNormalization", 5: "VolumetricBatchNormalization"}.get(input.dim(), name)
        fields |= {"momentum": 0, "bias": fields["gradBias"]} if method == "backward" else {}
    layer = _stand_in(name, {"divide": True} | fields)
    _complete(layer, input, fields.get("gradOutput"))
    second = fields.get("target", fields.get("gradOutput"))
    value = _compute(layer, method, input, second, fields.get("scale", 1), "output" in fields)
    _deliver(result, value, bool(fields.get("inplace")))
    if "indices" in fields and method == "updateOutput":
        _deliver(fields["indices"], layer.indices)


def _call_before_thnn(
    runtime: Runtime, function: str, proxy: Any, input: Tensor, second: Any = None, scale: Any = 1
) -> Any:
    """Until 2016, the C functions read their settings from the layer, and wrote into its buffers."""
    name, method = function.split("_")
    fields = vars(runtime.values.to_python(proxy))
    layer = _stand_in(name, {key: value for key, value in fields.items() if key[0] != "_"})
    layer._upgrade(0)
    value = _compute(layer, method, input, second, scale or 1, "output" in _SIGNATURES.get(function, "").split())
    field = "output" if method == "updateOutput" else "gradInput"
    if not isinstance(value, Tensor):
        fields.update({} if value is None else {field: value})
        return value
    _deliver(fields[field], value, bool(fields.get("inplace")))
    return fields[field]


def _find(runtime: Runtime, family: str, function: str) -> Any:
    name, _, method = function.partition("_")
    if family == "THNN":
        return runtime.function(partial(_call_thnn, function)) if function in _SIGNATURES else None
    is_stock = name in nn.__all__ and method in ("updateOutput", "updateGradInput", "accGradParameters")
    return runtime.function(partial(_call_before_thnn, runtime, function)) if is_stock else None


def install(runtime: Runtime) -> None:
    """Give tensors their `THNN` and `nn`."""
    runtime.run_shipped("bridge/thnn.lua", runtime.function(partial(_find, runtime)))
