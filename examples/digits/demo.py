"""Classifies handwritten digits with a model that Torch7 trained, and compares with what Torch7 gave."""

from pathlib import Path

import legacy_nn

FOLDER = Path(__file__).parent
SHOWN = 8
SHADES = " .:*#"

checkpoint = legacy_nn.load(FOLDER / "digits.t7")
test = legacy_nn.load(FOLDER / "digits.test.t7")
model, classes = checkpoint["model"], checkpoint["classes"]
print(model, end="\n\n")

model.evaluate()
scores = model.forward(test["images"])
predictions = scores.argmax(dim=1)

for row in range(8):
    pixels = (test["images"][:SHOWN, 0, row] * (len(SHADES) - 1)).round().int().tolist()
    print("  ".join("".join(SHADES[pixel] for pixel in image) for image in pixels))
print("  ".join(f"is a {classes[index]}".center(8) for index in predictions[:SHOWN]), end="\n\n")

right = int((predictions + 1 == test["labels"]).sum())  # Torch7's labels count from 1.
distance = (scores - legacy_nn.load(FOLDER / "digits.recording.t7")["output"]).abs().max()
print(f"{right} of {len(predictions)} digits right")
print(f"largest distance from Torch7's output: {distance:.1e}")
