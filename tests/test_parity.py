"""Every recording, by every route that a user can take to its model."""

import copy
import io
import pickle

import pytest
import torch
from locations import DATA, RECORDED

import legacy_nn
from legacy_nn import nn
from legacy_nn.checking.replay import Replay, accidents

FOLDERS = [RECORDED / name for name in ("nn", "criteria", "models", "packages", "gpu-saved", "formats")]
FOLDERS += [RECORDED / "more-packages", RECORDED / "old-releases", RECORDED / "composite"]
FOLDERS += sorted(folder for folder in (DATA / "extra").glob("*") if folder.is_dir())
PATHS = [path for folder in FOLDERS for path in sorted(folder.glob("*.t7")) if "output" not in accidents(path)]


def for_each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}/{path.stem}")


def replay_of(path, device="cpu"):
    return Replay(legacy_nn.load(path), device, accidents(path))


def saved_again(model, mode):
    file = io.BytesIO()
    legacy_nn.save(file, model, mode)
    file.seek(0)
    return legacy_nn.load(file)


@for_each(PATHS)
def test_loaded(path):
    replay_of(path).run()


@for_each(PATHS)
def test_split_backward_under_inference_mode(path):
    replay = replay_of(path)
    with torch.inference_mode():
        replay.run(split=True)


@pytest.mark.slow
@for_each(PATHS)
def test_saved_and_copied(path):
    replay = replay_of(path)
    model = saved_again(saved_again(replay.recording["model"], "binary"), "ascii")
    replay.run(copy.deepcopy(pickle.loads(pickle.dumps(model))))


@for_each([path for path in PATHS if b"\x03\x00\x00\x00new\x03" in path.read_bytes()])
def test_constructed(path, doubles):
    replay = replay_of(path)
    saved, new = replay.recording["model"], replay.recording["new"]
    _, *arguments = new if isinstance(new, list) else [new.get(key + 1) for key in range(max(new))]
    if replay.single:
        torch.set_default_dtype(torch.float32)
    model = type(saved)(*arguments)
    if isinstance(model, nn.Module):
        for mine, theirs in zip(model.parameters()[0], saved.parameters()[0], strict=True):
            mine.copy_(theirs.reshape(mine.shape))
        model.training() if replay.recording["train"] else model.evaluate()
    replay.run(saved_again(model, "binary"))


@pytest.mark.gpu
@for_each(PATHS)
def test_on_cuda(path):
    replay_of(path, "cuda").run()
