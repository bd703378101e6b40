"""Writes the features of every picture in a folder, and names the picture most like each."""

import argparse

import numpy as np

import legacy_nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a .t7 file")
parser.add_argument("folder")
parser.add_argument("output", help="a .npy file, with a row for each picture")
parser.add_argument("--layer", required=True, help="a path such as 10, or a name such as fc7")
parser.add_argument("--preset", default="fb.resnet")
options = parser.parse_args()

result = legacy_nn.run_folder(options.model, options.folder, options.output, layer=options.layer, preset=options.preset)
for error in result.errors.values():
    print(error)

# A picture that could not be read has a row of NaN.
rows = [row for row, path in enumerate(result.pictures) if path not in result.errors]
features = np.load(options.output)[rows].reshape(len(rows), -1)
features /= np.linalg.norm(features, axis=1, keepdims=True)
for position, row in enumerate(rows):
    cosines = features @ features[position]
    cosines[position] = -np.inf
    nearest = result.pictures[rows[cosines.argmax()]]
    print(f"{result.pictures[row].name} is most like {nearest.name} ({cosines.max():.2f})")
