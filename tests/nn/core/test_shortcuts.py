"""Every hand-written forward and backward, against the formula that it stands for."""

import copy
import warnings
from collections import defaultdict
from unittest import mock

import pytest
import torch
from kernel_cases import spherical_map
from locations import DATA, RECORDED
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.nn.core.activity import is_absent, map_tensors, tensors_of
from legacy_nn.nn.core.module import LUA_METHODS
from legacy_nn.nn.core.registry import registered
from legacy_nn.nn.core.shortcuts import definer
from legacy_nn.packages import ccn2, cudnn

CASES_FOR_EACH_CLASS = 12
GENERAL = (nn.Module._compute, nn.Module._compute_replayably, nn.Module._backward)
GENERAL += (nn.Criterion._compute, nn.Criterion._backward)
# As in Torch7, these have no backward in evaluate mode.
ONLY_TRAINED = nn.SpatialDropout | nn.VolumetricDropout | nn.WhiteNoise


def has_formula(cls):
    return issubclass(cls, nn.Module | nn.Criterion) and definer(cls, "formula") not in (nn.Module, nn.Criterion)


def has_shortcut(cls):
    return any(getattr(cls, name) not in GENERAL for name in ("_compute", "_backward"))


CLASSES = list(dict.fromkeys(cls for classes in registered().values() for cls in classes if has_formula(cls)))
WITH_SHORTCUTS = list(filter(has_shortcut, CLASSES))


def cloned(activity):
    return map_tensors(torch.clone, activity)


def unrecorded():
    """A model and its arguments, for each class that no recording runs, or none in training."""
    x, image, batch_last = torch.randn(4, 8), torch.randn(2, 3, 6, 6), torch.randn(3, 5, 5, 32)
    starts, blocks = torch.tensor([1, 2, 1, 2]), [torch.tensor([[1, 3]] * 4), torch.rand(4, 2)]
    links = spherical_map("conv", 16, 4, 3), spherical_map("deconv", 16, 4, 3)
    return [
        (ccn2.SpatialConvolution(3, 16, 3), batch_last),
        (ccn2.SpatialConvolutionLocal(3, 16, 5, 3), batch_last),
        (cudnn.SpatialDilatedConvolution(3, 2, 2, 2, 1, 1, 1, 1, 2, 2), image),
        (cudnn.VolumetricDilatedConvolution(2, 2, 2, 2, 2), image),
        (nn.BCECriterion2(), x.sigmoid(), x.sign().relu()),
        (nn.BlockSparse(1, 8, 3, 2), [x, blocks]),
        (nn.Dropout(0.3), x),
        (nn.LazyKBest(2), x),
        (nn.MultinomialStatistics(), x.abs()),
        (nn.NCECriterion(), [torch.rand(4), torch.rand(4, 3), torch.rand(4), torch.rand(4, 3)], None),
        (nn.NCEModule(8, 5, 3, torch.ones(5), 1), [x, starts]),
        (nn.NoisyReLU(), x),
        (nn.ReinforceGamma(1), x.abs()),
        (nn.RReLU(), x),
        (nn.Sort(), x),
        (nn.SpatialDropout(), image),
        (nn.SpatialConstDiagonal(3), image),
        (nn.SpatialConvolutionFFT(3, 2, 3, 3), image),
        (nn.SphericalConvolution(8, 2, 3, links[0], 4), torch.randn(16, 8)),
        (nn.SphericalDeconvolution(8, 2, 3, links[1]), x),
        (nn.SphericalFullyConnected(8, 2), x),
        (nn.TotalDropout(), x),
        (nn.VolumetricDropout(), image),
        (nn.WhiteNoise(), x),
        (nn.WindowGate(4, 16), x.softmax(1)),
        (nn.WindowGate2(4, 8), x.softmax(1)),
        (nn.WindowSparse(10, 8, 3), [x, starts, starts]),
    ]


@pytest.fixture(scope="module")
def cases():
    """For each class, some layers with the arguments that they got while the recordings ran."""
    found = defaultdict(list)

    def watched(base):
        updateOutput = base.updateOutput

        def noting(layer, *arguments):
            if type(layer) in WITH_SHORTCUTS and len(found[type(layer)]) < CASES_FOR_EACH_CLASS:
                found[type(layer)].append((copy.deepcopy(layer), cloned(arguments)))
            return updateOutput(layer, *arguments)

        return noting

    folders = [RECORDED / name for name in ("nn", "criteria", "packages", "gpu-saved", "more-packages", "models")]
    paths = [path for folder in [*folders, *sorted((DATA / "extra").iterdir())] for path in sorted(folder.glob("*.t7"))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        recordings = list(map(legacy_nn.load, paths))
    runs = [(r["model"], r["input"], *[r.get("target")] * isinstance(r["model"], nn.Criterion)) for r in recordings]
    with (
        mock.patch.object(nn.Module, "updateOutput", watched(nn.Module)),
        mock.patch.object(nn.Criterion, "updateOutput", watched(nn.Criterion)),
    ):
        for model, *arguments in [*unrecorded(), *runs]:
            model.to(torch.float64).forward(*map_tensors(as_double, arguments))
    return found


def as_double(tensor):
    return tensor.double() if tensor.is_floating_point() else tensor


def by_autograd(layer, x, *target):
    """The formula's value, a gradOutput, and the gradients of the input's tensors and of the parameters."""
    weights = layer.parameters()[0] if isinstance(layer, nn.Module) else []
    leaves = [tensor.requires_grad_(tensor.is_floating_point()) for tensor in (*tensors_of(x), *weights)]
    torch.manual_seed(0)
    output = layer.formula()(cloned(x), *target)
    gradOutput = map_tensors(torch.ones_like if target else lambda y: torch.randn(y.shape).to(y), output)
    pairs = [pair for pair in zip(tensors_of(output), tensors_of(gradOutput), strict=True) if pair[0].requires_grad]
    torch.autograd.backward([y for y, _ in pairs], [seed for _, seed in pairs])
    gradients = [torch.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in leaves]
    return output, gradOutput, gradients[: len(leaves) - len(weights)], gradients[len(leaves) - len(weights) :]


def assert_same_elements(got, expected):
    for ours, theirs in zip(tensors_of(got), expected, strict=False):
        if not is_absent(ours) and theirs.is_floating_point():
            assert_close(ours.flatten(), theirs.flatten(), check_dtype=False, rtol=1e-6, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("cls", WITH_SHORTCUTS, ids=lambda cls: f"{cls._typename}")
def test_a_shortcut_agrees_with_its_formula(cls, cases):
    assert cases[cls], "no recording runs this class: add a case to unrecorded()"
    for original, arguments in cases[cls]:
        layer, (x, *target) = copy.deepcopy(original), cloned(arguments)
        output, gradOutput, of_input, of_weights = by_autograd(copy.deepcopy(original), *cloned(arguments))
        torch.manual_seed(0)
        got = layer.forward(x, *target)
        assert_close(torch.tensor(got, dtype=output.dtype) if target else got, output)
        if cls._departs_from_formula or (isinstance(layer, ONLY_TRAINED) and layer.train is False):
            continue
        if target:
            assert_same_elements(layer.backward(x, *target), of_input)
            continue
        layer.zeroGradParameters()
        assert_same_elements(layer.backward(x, gradOutput), of_input)
        assert_same_elements(layer.parameters()[1], of_weights)


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: f"{cls._typename}")
def test_no_class_gets_round_its_formula(cls):
    """A shortcut lives in `_compute` or `_backward`, which a subclass with another formula does not inherit."""
    base = nn.Module if issubclass(cls, nn.Module) else nn.Criterion
    subclass = type("Other", (cls,), {"formula": lambda self: None})
    assert not has_shortcut(subclass)
    replaced = [name for name in LUA_METHODS if getattr(subclass, name, None) is not getattr(base, name, None)]
    assert not replaced or cls._departs_from_formula
