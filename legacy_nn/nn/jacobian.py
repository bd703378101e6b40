"""Lua's nn.Jacobian and nn.SparseJacobian, which check a layer's gradients against finite differences."""

from __future__ import annotations

import io
from collections.abc import Iterator

import torch
from torch import Tensor

from ..functional.differences import central_differences
from .core.module import Module


class Jacobian:
    """Checks of a module from one tensor to one tensor, called on the class: `Jacobian.testJacobian(module, input)`.

    A matrix is doubles (elements of the input or of `param`, elements of the output). The tests first fill `input` and
    `param` with uniform draws from `minval` to `maxval`. `perturbation` is 1e-6 for doubles, and 1e-3 for other types.
    """

    @staticmethod
    def _values(input: Tensor) -> Tensor:
        """The part of an input, or of its gradient, that can be differentiated."""
        return input

    @classmethod
    def forward(
        cls, module: Module, input: Tensor, param: Tensor | None = None, perturbation: float | None = None
    ) -> Tensor:
        """The Jacobian of `module` by `param`, or else by `input`, from central differences of `perturbation`."""
        values = cls._values(input) if param is None else param
        distance = perturbation or (1e-6 if values.dtype == torch.float64 else 1e-3)
        return central_differences(lambda: module.forward(input.clone()), values, distance)

    @classmethod
    def backward(
        cls, module: Module, input: Tensor, param: Tensor | None = None, dparam: Tensor | None = None
    ) -> Tensor:
        """The Jacobian of `module` by `param`, whose gradient is `dparam`, or else by `input`, from backward passes."""
        if param is not None and dparam is None:
            raise TypeError("a parameter needs its gradient, dparam")
        input, columns = input.clone(), []
        for gradOutput in _unit_gradients(module.forward(input)):
            gradInput = _backward(module, input, gradOutput)
            columns.append(_column(cls._values(gradInput) if dparam is None else dparam))
        return torch.stack(columns, 1)

    @classmethod
    def forwardUpdate(cls, module: Module, input: Tensor, param: Tensor, perturbation: float | None = None) -> Tensor:
        """`param` after a step of rate 1 on each output of `module` at `input`, by differences of `perturbation`."""
        return _column(param)[:, None] - cls.forward(module, input, param, perturbation)

    @staticmethod
    def backwardUpdate(module: Module, input: Tensor, param: Tensor) -> Tensor:
        """`param` after a step of rate 1 on each output of `module` at `input`, by `accUpdateGradParameters`."""
        input, columns = input.clone(), []
        originals = [(weight, weight.clone()) for weight in module.parameters()[0]]
        for gradOutput in _unit_gradients(module.forward(input)):
            module.updateGradInput(input, gradOutput)
            module.accUpdateGradParameters(input, gradOutput, 1)
            columns.append(_column(param))
            for weight, original in originals:
                weight.copy_(original)
        return torch.stack(columns, 1)

    @classmethod
    def testJacobian(
        cls, module: Module, input: Tensor, minval: float = -2, maxval: float = 2, perturbation: float | None = None
    ) -> float:
        """The largest error in the gradient of `module` by `input`."""
        _randomise(minval, maxval, cls._values(input))
        return _largest(cls.forward(module, input, None, perturbation) - cls.backward(module, input))

    @classmethod
    def testJacobianParameters(
        cls,
        module: Module,
        input: Tensor,
        param: Tensor,
        dparam: Tensor,
        minval: float = -2,
        maxval: float = 2,
        perturbation: float | None = None,
    ) -> float:
        """The largest error in `dparam`, the gradient of `module` by `param`."""
        _randomise(minval, maxval, cls._values(input), param)
        return _largest(cls.backward(module, input, param, dparam) - cls.forward(module, input, param, perturbation))

    @classmethod
    def testJacobianUpdateParameters(
        cls,
        module: Module,
        input: Tensor,
        param: Tensor,
        minval: float = -2,
        maxval: float = 2,
        perturbation: float | None = None,
    ) -> float:
        """The largest error in what `accUpdateGradParameters` of `module` does to `param`."""
        _randomise(minval, maxval, cls._values(input), param)
        stepped = cls.backwardUpdate(module, input, param)
        return _largest(stepped - cls.forwardUpdate(module, input, param, perturbation))

    @staticmethod
    def testIO(module: Module, input: Tensor, minval: float = -2, maxval: float = 2) -> tuple[float, float]:
        """The largest changes in the output and gradInput for `input`, once `module` is cleared, saved and loaded."""
        from ..files.loading import load
        from ..files.saving import save

        gradOutput = torch.empty_like(module.forward(input.clone())).uniform_(minval, maxval)

        def results(layer: Module) -> tuple[Tensor, Tensor]:
            output = layer.forward(given := input.clone()).clone()
            return output, _backward(layer, given, gradOutput.clone()).clone()

        output, gradInput = results(module)
        file = io.BytesIO()
        save(file, module.clearState())
        file.seek(0)
        new_output, new_gradInput = results(load(file, input.device))
        return _largest(output - new_output), _largest(gradInput - new_gradInput)

    @staticmethod
    def testAllUpdate(module: Module, input: Tensor, weight: str, gradWeight: str) -> dict[str, float]:
        """For each way to step `module` on `input`, the error in its field `weight`, with gradient `gradWeight`."""
        rate = float(torch.empty(()).uniform_(0.1, 1))
        gradOutput = torch.rand_like(module.clone().forward(input.clone()))

        def stepped(count: int, direct: bool) -> list[Module]:
            """`count` copies that share the weight, after each took one step."""
            twins, inputs = [module.clone() for _ in range(count)], [input.clone() for _ in range(count)]
            for twin, given in zip(twins, inputs, strict=True):
                twin.share(twins[0], weight).forward(given)
                _backward(twin, given, gradOutput.clone())
            for twin, given in zip(twins, inputs, strict=True):
                if direct:
                    twin.accUpdateGradParameters(given, gradOutput.clone(), rate)
                else:
                    twin.updateParameters(rate)
            return twins

        gradient = getattr(stepped(1, direct=False)[0], gradWeight)

        def error(count: int, direct: bool) -> float:
            expected = getattr(module, weight) - count * rate * gradient
            return sum(float((getattr(twin, weight) - expected).norm()) for twin in stepped(count, direct))

        return {
            "accGradParameters": error(1, direct=False),
            "accUpdateGradParameters": error(1, direct=True),
            "accGradParameters [shared]": error(2, direct=False),
            "accUpdateGradParameters [shared]": error(2, direct=True),
        }


class SparseJacobian(Jacobian):
    """`Jacobian`, for an input (count, 2) whose rows are an index and a value. Only the values are moved."""

    @staticmethod
    def _values(input: Tensor) -> Tensor:
        return input[:, 1]


def _unit_gradients(output: Tensor) -> Iterator[Tensor]:
    for position in range(output.numel()):
        gradOutput = output.new_zeros(output.shape)
        gradOutput.view(-1)[position] = 1
        yield gradOutput


def _backward(module: Module, input: Tensor, gradOutput: Tensor) -> Tensor:
    module.zeroGradParameters()
    gradInput: Tensor = module.updateGradInput(input, gradOutput)
    module.accGradParameters(input, gradOutput)
    return gradInput


def _column(values: Tensor) -> Tensor:
    return values.to(torch.float64, copy=True).flatten()


def _randomise(low: float, high: float, *tensors: Tensor) -> None:
    for tensor in tensors:
        tensor.uniform_(low, high)


def _largest(errors: Tensor) -> float:
    return float(errors.abs().max()) if errors.numel() else 0
