"""A saved model, with the way from a picture to its input and from its output back."""

from __future__ import annotations

from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

from .. import image
from ..files.arrays import for_model, input_planes
from ..files.checkpoint import choose_model
from ..files.devices import usable_device, without_tf32
from ..files.loading import Need, load_contents
from ..files.pictures import Preprocessing
from ..files.scores import Scores, class_scores
from ..files.writing import FilePath
from ..image.formats import encode
from ..nn.core.activity import Activity, describe, map_tensors
from ..nn.core.base import Device


class Runner:
    """`run_file` describes the arguments."""

    def __init__(
        self,
        file: FilePath,
        *,
        key: str | None = None,
        layer: str | None = None,
        train: bool = False,
        seed: int | None = None,
        device: Device = "cpu",
        compile: bool = False,
        preset: str | None = None,
        preset_size: int | None = None,
        pictures: Preprocessing | None = None,
        output_pictures: Preprocessing | None = None,
        unbatched: bool = False,
        residual: bool = False,
        labels: FilePath | None = None,
        **loading: Any,
    ) -> None:
        self.pictures, self.output_pictures = pictures or Preprocessing(), output_pictures
        self.layer, self.unbatched, self.residual, self.labels = layer, unbatched, residual, labels
        if preset is None and preset_size is not None:
            raise ValueError("`preset_size` needs a `preset`")
        if preset is not None and (self.pictures != Preprocessing() or residual):
            raise ValueError(
                "`preset` takes the place of `scale`, `crop`, `range`, `bgr`, `mean`, `std` and `residual`"
            )
        target = usable_device(device)
        contents = load_contents(file, key=key, need=Need.FORWARD, **loading)
        self._checkpoint = contents.root
        self.preset = None if preset is None else image.preset(preset, preset_size, contents.root)
        self.model = choose_model(contents.part, key).clearState().to(target)
        self.training = train or (self.preset is not None and self.preset.training)
        self.model.training() if self.training else self.model.evaluate()
        if compile:
            self.model.compile()
        self.planes = input_planes(self.model)
        self._scoring = self.model if layer is None else self.model.layer(layer)
        self._names: list[str] | None = None
        if seed is not None:
            torch.manual_seed(seed)

    def read(self, path: Path) -> Tensor:
        """The prepared picture (planes, height, width)."""
        return self.pictures.read(path, self.planes) if self.preset is None else self.preset(path)

    def input_for(self, picture: Tensor) -> Tensor:
        return picture if self.unbatched else picture[None]

    def forward(self, input: Activity) -> Activity:
        input = for_model(input, self.model)
        # A first layer that works in place must not change what is added to the output, or run a second time.
        given = map_tensors(Tensor.clone, input)
        with without_tf32():
            output = self.model.forward(given) if self.layer is None else self.model.features(given, self.layer)[0]
        if not self.residual:
            return output
        if not (isinstance(input, Tensor) and isinstance(output, Tensor) and input.shape == output.shape):
            shapes = f"{describe(input)}, but it is {describe(output)}"
            raise ValueError(f"`residual` needs an output like the input, {shapes}")
        return output + input

    def scores(self, output: Activity) -> Scores | None:
        """The scores for classes in `output`, if it has their shape."""
        scores = class_scores(output, self._scoring, self._checkpoint, None if self._names else self.labels)
        if scores is None:
            return None
        self._names = self._names or scores.names
        if self.preset is not None and self.preset.softmax and self.layer is None and not scores.probabilities:
            return Scores(scores.values.softmax(1), True, self._names)
        return scores._replace(names=self._names)

    def write_picture(self, file: IO[bytes], format: str, output: Activity, input: Activity) -> None:
        if self.preset is None or self.output_pictures is not None:
            (self.output_pictures or self.pictures).write(file, format, output)
        elif isinstance(output, Tensor):
            encode(file, format, self.preset.restore(output.float().cpu(), input))
        else:
            raise ValueError(f"the output is {describe(output)}, not a picture: choose a part of it with `layer`")
