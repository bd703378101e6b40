"""Answers to the module paths of format version 1, which pickles of that version name."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each former module, and the modules that hold its names today, all below `legacy_nn`.
_HOMES: dict[str, tuple[str, ...]] = {
    "_loading": ("files.loading",),
    "_pytorch04": ("files.load_lua",),
    "_replay": ("checking.replay",),
    "_saving": ("files.saving",),
    "convert.containers": ("convert.rules.containers",),
    "convert.copying": ("convert.source.copying",),
    "convert.cunnx": ("convert.runtime.cunnx",),
    "convert.effects": ("convert.plan.effects",),
    "convert.exporting": ("convert.onnx",),
    "convert.expressions": ("convert.source.expressions",),
    "convert.graphs": ("convert.rules.nngraph",),
    "convert.linked": ("convert.runtime.linked",),
    "convert.lowering": ("convert.plan.lowering",),
    "convert.middle": ("convert.directory",),
    "convert.modules": ("convert.runtime.modules",),
    "convert.names": ("convert.plan.names",),
    "convert.printing": ("convert.source.printing",),
    "convert.recipe": ("convert.plan.recipe",),
    "convert.recurrent_cells": ("convert.runtime.recurrent_cells",),
    "convert.recurrent_modules": ("convert.runtime.recurrent_modules",),
    "convert.recurrent_weights": ("convert.rules._recurrent",),
    "convert.sequence_layers": ("convert.rules.torch_rnn",),
    "convert.step_layers": ("convert.rules.rnn",),
    "convert.stock": ("convert.rules.stock",),
    "convert.straight_line": ("convert.source.straight_line",),
    "convert.ties": ("convert.plan.ties",),
    "convert.wrappers": ("convert.rules.wrappers",),
    "nn.activation": ("nn.layers.activation",),
    "nn.activity": ("nn.core.activity",),
    "nn.adaptive_pooling": ("nn.spatial.adaptive_pooling",),
    "nn.arguments": ("nn.core.arguments",),
    "nn.autodiff": ("nn.core.autodiff",),
    "nn.base": ("nn.core.base",),
    "nn.batch_norm": ("nn.spatial.batch_norm",),
    "nn.borders": ("nn.spatial.borders",),
    "nn.bottle": ("nn.layers.bottle",),
    "nn.branching": ("nn.layers.branching",),
    "nn.casting": ("nn.layers.casting",),
    "nn.composite": ("nn.layers.composite",),
    "nn.container": ("nn.core.container",),
    "nn.convolution": ("nn.spatial.convolution",),
    "nn.criterion": ("nn.core.criterion",),
    "nn.debugging": ("nn.layers.debugging",),
    "nn.distance": ("nn.layers.distance",),
    "nn.elementary": ("nn.layers.elementary",),
    "nn.errors": ("nn.core.errors",),
    "nn.fft_convolution": ("nn.spatial.fft_convolution",),
    "nn.filter": ("nn.spatial.filter",),
    "nn.flatten": ("nn.core.flatten",),
    "nn.full_convolution": ("nn.spatial.full_convolution",),
    "nn.gradients": ("nn.layers.gradients",),
    "nn.indexing": ("nn.layers.indexing",),
    "nn.initialisation": ("nn.core.initialisation",),
    "nn.layer_norm": ("nn.layers.layer_norm",),
    "nn.linear": ("nn.layers.linear",),
    "nn.local_normalization": ("nn.spatial.local_normalization",),
    "nn.lp_pooling": ("nn.spatial.lp_pooling",),
    "nn.max_pooling": ("nn.spatial.max_pooling",),
    "nn.module": ("nn.core.module",),
    "nn.noise": ("nn.layers.noise",),
    "nn.parameterless": ("nn.core.parameterless",),
    "nn.partial_linear": ("nn.layers.partial_linear",),
    "nn.paths": ("nn.core.paths",),
    "nn.pooling": ("nn.spatial.pooling",),
    "nn.printing": ("nn.core.printing",),
    "nn.products": ("nn.layers.products",),
    "nn.reduction": ("nn.layers.reduction",),
    "nn.registry": ("nn.core.registry",),
    "nn.scaling": ("nn.layers.scaling",),
    "nn.shape": ("nn.layers.shape",),
    "nn.softmax": ("nn.layers.softmax",),
    "nn.sparse": ("nn.layers.sparse",),
    "nn.sparse_convolution": ("nn.spatial.sparse_convolution",),
    "nn.spherical": ("nn.spatial.spherical",),
    "nn.structure": ("nn.core.structure",),
    "nn.table": ("nn.layers.table",),
    "nn.table_arithmetic": ("nn.layers.table_arithmetic",),
    "nn.tape": ("nn.core.tape",),
    "nn.temporal": ("nn.spatial.temporal",),
    "nn.unknown": ("nn.core.unknown",),
    "nn.unpooling": ("nn.spatial.unpooling",),
    "nn.upsampling": ("nn.spatial.upsampling",),
    "nn.weight_norm": ("nn.layers.weight_norm",),
    "nn.window": ("nn.spatial.window",),
    "packages._bases": ("packages._shared.bases",),
    "packages._cudnn_lstm": ("packages._shared.cudnn_lstm",),
    "packages._instance_norm": ("packages._shared.instance_norm",),
    "packages._sequence_layer": ("packages._shared.sequence_layer",),
}


class _FormerModules:
    """A finder and loader, of modules that look each name up in its present home."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, former = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and former in _HOMES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for home in reversed(_HOMES[module.__name__.partition(".")[2]]):
            names = vars(importlib.import_module(f"{__package__}.{home}"))
            vars(module).update((name, value) for name, value in names.items() if not name.startswith("__"))


def install() -> None:
    sys.meta_path.append(_FormerModules())
