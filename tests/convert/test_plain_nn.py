import pytest
import torch
from locations import RECORDED

import legacy_nn
from legacy_nn import ConversionError, nn
from legacy_nn.checking.replay import relative_error
from legacy_nn.files.arrays import for_model
from legacy_nn.nn.core.activity import tensors_of

RECURRENT = ("BGRU", "BLSTM", "GRU", "LSTM", "RNNReLU", "RNNTanh")
SAVED = sorted(RECORDED.glob("gpu-saved/*.t7"))
PLAIN = [path for path in SAVED if path.stem.split(".")[1] not in RECURRENT]


@pytest.mark.parametrize("path", PLAIN, ids=lambda path: path.stem)
def test_the_file_names_nothing_of_the_gpu_and_gives_torch7s_output(path, tmp_path):
    recording = legacy_nn.load(path)
    recording.pop("note", None)
    legacy_nn.save(tmp_path / "cpu.t7", legacy_nn.to_plain_nn(recording, {"model": recording["input"]}))

    written = (tmp_path / "cpu.t7").read_bytes()
    assert not [word for word in (b"cudnn.", b"torch.Cuda", b"nn.DataParallelTable", b"nn.GPU") if word in written]
    again = legacy_nn.load(tmp_path / "cpu.t7")
    assert again.keys() == recording.keys()
    assert not any(x.numel() for layer in again["model"].listModules() for x in tensors_of(layer.output))
    got = again["model"].forward(for_model(recording["input"], again["model"]))
    assert relative_error(got, recording["output"]) < recording.get("tolerance", 1e-4)


def test_the_original_keeps_its_classes():
    model = legacy_nn.load(RECORDED / "gpu-saved/cudnn.classifier.t7")["model"]
    before = str(model)
    assert "cudnn" in before and "cudnn" not in str(legacy_nn.to_plain_nn(model))
    assert str(model) == before


def test_a_layer_that_nn_lacks_is_named_with_its_place():
    lstm = legacy_nn.load(RECORDED / "gpu-saved/cudnn.LSTM.two-layers.t7")["model"]
    with pytest.raises(ConversionError, match=r"cudnn.LSTM at net.2: nn has no such layer"):
        legacy_nn.to_plain_nn({"net": nn.Sequential().add(nn.Identity()).add(lstm), "losses": torch.ones(3)})
