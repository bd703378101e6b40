"""`sample`, against what char-rnn's and torch-rnn's own code wrote."""

import pytest
import torch
from locations import DATA, DIGITS

import legacy_nn

FOLDER = DATA / "text"


@pytest.mark.parametrize("case", legacy_nn.load(FOLDER / "texts.t7"), ids=lambda case: case["file"])
def test_the_text_is_that_of_torch7(case, device):
    options = dict(case["settings"], length=case["length"], device=device)
    assert legacy_nn.sample(FOLDER / case["file"], options.pop("start"), **options) == case["text"]


@pytest.mark.parametrize("name", ["torch-rnn.t7", "char-rnn.lstm.t7"])
def test_a_loaded_checkpoint_is_left_as_it_is(name):
    checkpoint = legacy_nn.load(FOLDER / name)
    [model] = legacy_nn.find_models(checkpoint).values()
    model.training()
    assert legacy_nn.sample(checkpoint, seed=1, length=20) == legacy_nn.sample(FOLDER / name, seed=1, length=20)
    assert model.train


def test_without_a_seed_texts_differ():
    assert len({legacy_nn.sample(FOLDER / "torch-rnn.t7", length=50) for _ in range(2)}) == 2


def test_a_tiny_temperature_does_not_overflow():
    texts = {legacy_nn.sample(FOLDER / "torch-rnn.t7", "a", length=9, temperature=value) for value in (0, 1e-9)}
    assert len(texts) == 1


def test_mistakes_are_named():
    checkpoint = legacy_nn.load(FOLDER / "char-rnn.gru.t7")
    with pytest.raises(ValueError, match="vocabulary lacks 'Z'"):
        legacy_nn.sample(checkpoint, "aZ")
    with pytest.raises(ValueError, match="no checkpoint of char-rnn"):
        legacy_nn.sample(DIGITS / "digits.t7")
    with pytest.raises(ValueError, match="scores 9 tokens, but its vocab has 1"):
        legacy_nn.sample({**checkpoint, "vocab": {"a": 1}})
    checkpoint["protos"]["rnn"].parameters()[0][0].fill_(torch.nan)
    with pytest.raises(ValueError, match="diverged"):
        legacy_nn.sample(checkpoint)
