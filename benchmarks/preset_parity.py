"""Compares the fb.resnet preset with the real Torch7, on a trained ResNet-18 and 200 crops of photographs.

    python -m benchmarks.preset_parity WEIGHTS CHECKOUT TH PHOTOGRAPH...

WEIGHTS is model.safetensors of timm/resnet18.a1_in1k, CHECKOUT is fb.resnet.torch, and TH is Torch7's `th`.
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.torch import load_file

import legacy_nn
from legacy_nn import nn

CROPS = 200
IN_TORCH7 = """
require 'nn'
require 'image'
local transforms = dofile(checkout .. '/datasets/transforms.lua')
local statistics = {mean = {0.485, 0.456, 0.406}, std = {0.229, 0.224, 0.225}}
local prepare = transforms.Compose{
   transforms.Scale(256), transforms.ColorNormalize(statistics), transforms.CenterCrop(224)}
local model, names, scores = torch.load('model.t7'), paths.dir('crops'), {}
table.sort(names)
model:evaluate()
for i = 3, #names do
   local picture = prepare(image.load('crops/' .. names[i], 3, 'float'))
   table.insert(scores, model:forward(picture:view(1, 3, 224, 224)):clone():view(1, -1))
end
torch.save('scores.t7', torch.cat(scores, 1))
"""


def resnet18(weights):
    def filled(layer, name):
        for field in ("weight", "bias", "running_mean", "running_var"):
            if f"{name}.{field}" in weights:
                getattr(layer, field).copy_(weights[f"{name}.{field}"])
        return layer

    def convolution(name, norm, stride):
        planes, inputs, side, _ = weights[f"{name}.weight"].shape
        layer = nn.SpatialConvolution(inputs, planes, side, side, stride, stride, side // 2, side // 2).noBias()
        return nn.Sequential().add(filled(layer, name)).add(filled(nn.SpatialBatchNormalization(planes), norm))

    model = convolution("conv1", "bn1", 2).add(nn.ReLU(True)).add(nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
    for name in (f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)):
        shrinks = f"{name}.downsample.0.weight" in weights
        branch = convolution(f"{name}.conv1", f"{name}.bn1", 2 if shrinks else 1).add(nn.ReLU(True))
        branch.add(convolution(f"{name}.conv2", f"{name}.bn2", 1))
        shortcut = convolution(f"{name}.downsample.0", f"{name}.downsample.1", 2) if shrinks else nn.Identity()
        both = nn.ConcatTable().add(branch).add(shortcut)
        model.add(nn.Sequential().add(both).add(nn.CAddTable(True)).add(nn.ReLU(True)))
    model.add(nn.SpatialAveragePooling(7, 7, 1, 1)).add(nn.View(512).setNumInputDims(3))
    return model.add(filled(nn.Linear(512, 1000), "fc"))


def write_crops(photographs, folder):
    """Rectangles of a third of each side or more, as JPEG and PNG in turn."""
    draws = random.Random(0)
    folder.mkdir()
    for number in range(CROPS):
        with Image.open(draws.choice(photographs)) as photograph:
            width, height = (draws.randint(side // 3, side) for side in photograph.size)
            left, top = draws.randint(0, photograph.width - width), draws.randint(0, photograph.height - height)
            name = f"{number:03}.{'png' if number % 2 else 'jpg'}"
            photograph.crop((left, top, left + width, top + height)).save(folder / name)


def main(weights, checkout, th, *photographs):
    pillow = legacy_nn.Preprocessing(size=(256,), crop=224, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        legacy_nn.save(scratch / "model.t7", resnet18(load_file(weights)))
        write_crops(photographs, scratch / "crops")
        (scratch / "run.lua").write_text(f"local checkout = arg[1]\n{IN_TORCH7}")
        subprocess.run([th, "run.lua", Path(checkout).absolute()], cwd=scratch, check=True)
        theirs = legacy_nn.load(scratch / "scores.t7").numpy()
        print(f"Torch7 gives {len(set(theirs.argmax(1)))} different top classes")
        for label, options in {"preset": {"preset": "fb.resnet"}, "Pillow": {"pictures": pillow}}.items():
            legacy_nn.run_folder(scratch / "model.t7", scratch / "crops", scratch / "ours.npy", **options)
            ours = np.load(scratch / "ours.npy")
            same = (ours.argmax(1) == theirs.argmax(1)).sum()
            print(f"{label}: the same top class for {same} of {CROPS}, scores within {abs(ours - theirs).max():.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
