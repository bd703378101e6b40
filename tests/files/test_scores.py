import pytest
import torch
from making import chain

from legacy_nn import nn
from legacy_nn.files.scores import class_scores, read_labels


@pytest.mark.parametrize(
    "text",
    ["a cat\ndog\nowl", "a cat  \ndog\t\n owl \n \n", "\ufeffa cat\r\ndog\r\nowl\r\n", "\na cat\n\ndog\n\nowl\n\n"],
)
def test_labels_as_editors_leave_them(tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels.txt", 3) == ["a cat", "dog", "owl"]


def test_a_blank_line_may_stand_for_a_class(tmp_path):
    (tmp_path / "labels.txt").write_text("cat\n\nowl\n")
    assert read_labels(tmp_path / "labels.txt", 3) == ["cat", "", "owl"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"a\nb", "has 2 names"), (b"caf\xe9\nb\nc", "UTF-8"), ("a\nb\nc".encode("utf-16-le"), "UTF-16")],
)
def test_unusable_labels_name_the_cause(tmp_path, data, cause):
    (tmp_path / "labels.txt").write_bytes(data)
    with pytest.raises(ValueError, match=cause):
        read_labels(tmp_path / "labels.txt", 3)


def test_the_model_and_not_the_values_decides_whether_scores_are_probabilities():
    scores = torch.tensor([[0.7, 0.2, 0.1]])
    assert not class_scores(scores, chain(nn.Linear(3, 3)), None, None).probabilities
    assert class_scores(scores.log(), chain(nn.Linear(3, 3), nn.LogSoftMax()), None, None).probabilities
