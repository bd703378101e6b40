"""Times inference against OpenCV 4's readNetFromTorch, on one picture: python -m benchmarks.models.opencv"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import torch

import legacy_nn

from ..interleaving import interleaved, milliseconds, ratio
from .catalogue import CONVOLUTIONAL


def row(name: str, folder: Path, threads: int, rounds: int) -> None:
    entry = CONVOLUTIONAL[name]
    model, x = entry.legacy(entry.by_hand()).evaluate(), entry.input(1)
    legacy_nn.save(folder / "model.t7", model)
    legacy_nn.to_onnx(model, folder / "model.onnx", x)
    opencv = cv2.dnn.readNetFromTorch(str(folder / "model.t7"))
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    # Spinning threads would take the cores from the next rival.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(folder / "model.onnx", settings)
    tuned = legacy_nn.convert.for_cpu_inference(legacy_nn.to_torch(model))
    compiled = torch.compile(tuned, dynamic=False, options={"freezing": True})

    def run_opencv() -> np.ndarray:
        opencv.setInput(x.numpy())
        return opencv.forward()

    rivals = {
        "OpenCV": run_opencv,
        "ONNX Runtime": lambda: session.run(None, {session.get_inputs()[0].name: x.numpy()})[0],
        "tuned": lambda: tuned(x).numpy(),
        "compiled": torch.no_grad()(lambda: compiled(x).numpy()),
        "legacy": lambda: model.forward(x).numpy(),
    }
    expected = rivals["legacy"]()
    for rival, call in rivals.items():
        assert np.abs(call() - expected).max() <= 1e-3 * np.abs(expected).max(), f"{rival} differs on {name}"
    times = interleaved(rivals, rounds, seconds=0.3)
    ratios = (f"{ratio(times, rival, 'OpenCV'):.2f}" for rival in list(rivals)[1:])
    print("|", " | ".join((name, milliseconds(times["OpenCV"]), *ratios)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    cv2.setNumThreads(options.threads)
    torch.set_num_threads(options.threads)
    print(f"{options.threads} threads, OpenCV {cv2.__version__}, ONNX Runtime {onnxruntime.__version__}\n")
    print("| Model | OpenCV | ONNX Runtime | `for_cpu_inference` | The same, compiled | Legacy face |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in CONVOLUTIONAL:
        with tempfile.TemporaryDirectory() as folder:
            row(name, Path(folder), options.threads, options.rounds)


if __name__ == "__main__":
    main()
