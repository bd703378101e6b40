"""Records what cuDNN 9 itself computes with CUDNN_SKIP_INPUT, which PyTorch never asks of it.

Run on a GPU as `python record.py OUTDIR`. cuDNN chooses the length of the weight, and where each part lies in it.
"""

import ctypes
import sys
from ctypes import byref, c_float, c_size_t, c_void_p
from pathlib import Path

import torch

import legacy_nn
from legacy_nn.packages.cudnn import RNN

MODES = ["CUDNN_RNN_RELU", "CUDNN_RNN_TANH", "CUDNN_LSTM", "CUDNN_GRU"]
STEPS, BATCH, SIZE = 4, 2, 3
DOUBLE, TWO_BIASES, SKIP_INPUT, TRAINING, PACKED = 1, 2, 1, 1, 1

torch.backends.cudnn.version()  # Loads the library.
library = ctypes.CDLL("libcudnn.so.9")


def call(name, *arguments):
    plain = [c_void_p(each.data_ptr()) if isinstance(each, torch.Tensor) else each for each in arguments]
    if status := getattr(library, f"cudnn{name}")(*plain):
        raise RuntimeError(f"cudnn{name} gave the status {status}")


def created(kind, *settings, version=""):
    made = c_void_p()
    call(f"Create{kind.replace('Nd', '')}Descriptor", byref(made))
    call(f"Set{kind}Descriptor{version}", made, *settings)
    return made


def integers(values):
    return (ctypes.c_int * len(values))(*values)


def sized(tensor):
    return c_size_t(tensor.nbytes), tensor


def sequence_descriptor(features):
    return created("RNNData", DOUBLE, PACKED, STEPS, BATCH, features, integers([STEPS] * BATCH), None)


def recording(handle, mode, layers, directions):
    dropout = created("Dropout", handle, c_float(0), None, c_size_t(0), ctypes.c_ulonglong(0))
    cell = 0, MODES.index(mode), TWO_BIASES, directions - 1, SKIP_INPUT
    rnn = created("RNN", *cell, DOUBLE, DOUBLE, 0, SIZE, SIZE, SIZE, layers, dropout, 0, version="_v8")
    of_x, of_y = sequence_descriptor(SIZE), sequence_descriptor(directions * SIZE)
    of_state = created(
        "TensorNd", DOUBLE, 3, integers([layers * directions, BATCH, SIZE]), integers([BATCH * SIZE, SIZE, 1])
    )
    sizes = c_size_t(), c_size_t(), c_size_t()
    call("GetRNNWeightSpaceSize", handle, rnn, byref(sizes[0]))
    call("GetRNNTempSpaceSizes", handle, rnn, TRAINING, of_x, byref(sizes[1]), byref(sizes[2]))
    weight, work, reserve = (torch.zeros(-(-size.value // 8)) for size in sizes)
    scratch = *sized(work), *sized(reserve)
    lengths = torch.full([BATCH], STEPS, dtype=torch.int32)
    x, dy = torch.randn(STEPS, BATCH, SIZE), torch.randn(STEPS, BATCH, directions * SIZE)
    y, dx, dw = map(torch.zeros_like, (dy, x, weight.uniform_(-0.7, 0.7)))

    start = handle, rnn
    no_states = of_state, None, None
    call("RNNForward", *start, TRAINING, lengths, of_x, x, of_y, y, *no_states, *no_states, *sized(weight), *scratch)
    no_states = *no_states, None
    call("RNNBackwardData_v8", *start, lengths, of_y, y, dy, of_x, dx, *no_states, *no_states, *sized(weight), *scratch)
    call("RNNBackwardWeights_v8", *start, 0, lengths, of_x, x, of_state, None, of_y, y, *sized(dw), *scratch)
    torch.cuda.synchronize()

    model = RNN(SIZE, SIZE, layers)
    model.mode, model.inputMode, model.numDirections = mode, "CUDNN_SKIP_INPUT", directions
    model.bidirectional = "CUDNN_BIDIRECTIONAL" if directions == 2 else "CUDNN_UNIDIRECTIONAL"
    model.weight, model.gradWeight = weight, torch.zeros_like(weight)
    results = {"input": x, "output": y, "gradOutput": dy, "gradInput": dx}
    return {name: value.cpu() for name, value in results.items()} | {
        "model": model.cpu(),
        "gradParameters": [dw.cpu()],
        "scale": 1,
    }


def main(folder):
    torch.manual_seed(1)
    torch.set_default_dtype(torch.float64)
    torch.zeros(1, device="cuda")
    handle = c_void_p()
    call("Create", byref(handle))
    for mode in MODES:
        for layers, directions in ((1, 1), (1, 2), (2, 2)):
            with torch.device("cuda"):
                recorded = recording(handle, mode, layers, directions)
            legacy_nn.save(folder / f"{mode.removeprefix('CUDNN_')}.skip-input.{layers}x{directions}.t7", recorded)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
