"""The example of examples/distributed, on loopback."""

import os
import socket
import subprocess
import sys

import pytest
import torch
from locations import ROOT
from making import chain
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn


def fine_tuned(folder, processes):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    script = [ROOT / "examples" / "distributed" / "fine_tune.py", "model.t7", "data.t7", "tuned.pth"]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(
        [*torchrun, *script, "--epochs=1", "--batch=8"], cwd=folder, env=environment, check=True, timeout=300
    )
    return torch.load(folder / "tuned.pth")


@pytest.mark.slow
def test_two_processes_take_the_same_steps_as_one(tmp_path, doubles):
    encoder, decoder = nn.Linear(8, 5), nn.Linear(5, 8)
    decoder.weight = encoder.weight.t()
    features = chain(nn.SpatialConvolution(1, 2, 3, 3), nn.ReLU(True), nn.View(8))
    model = chain(features, encoder, nn.Tanh(), decoder, nn.LogSoftMax())
    legacy_nn.save(tmp_path / "model.t7", {"model": model})
    legacy_nn.save(tmp_path / "data.t7", {"images": torch.randn(16, 1, 4, 4), "labels": torch.randint(1, 9, (16,))})
    alone, together = fine_tuned(tmp_path, 1), fine_tuned(tmp_path, 2)
    assert_close(together, alone, rtol=0, atol=1e-12)
    assert (alone["1.weight"] - encoder.weight).abs().max() > 1e-4
