"""ConfusionMatrix and Logger, against Torch7's."""

import pytest
import torch
from locations import DATA

import legacy_nn
from legacy_nn import optim

RECORDED = legacy_nn.load(DATA / "training" / "searches.t7")
CONFUSION = RECORDED["confusion"]


@pytest.mark.parametrize(("name", "classes"), [("named", ["cat", "dog", "fox", "owl"]), ("counted", 4)])
def test_confusion(name, classes, device):
    ours, theirs, scores = optim.ConfusionMatrix(classes), CONFUSION[name], CONFUSION["scores"].to(device)
    ours.batchAdd(scores, CONFUSION["targets"])
    ours.add(2, 3)
    ours.add(scores[0], torch.tensor(1))
    ours.add(scores[1], torch.tensor([0, 1, 0, 0]))
    assert str(ours) == str(theirs["matrix"]) == theirs["text"]
    torch.testing.assert_close(list(ours.farFrr()), theirs["rates"])


def test_a_matrix_is_saved_and_goes_on_counting(tmp_path):
    matrix = optim.ConfusionMatrix(2)
    matrix.add(1, 2)
    legacy_nn.save(tmp_path / "matrix.t7", matrix)
    matrix = legacy_nn.load(tmp_path / "matrix.t7")
    matrix.batchAdd(torch.tensor([[1], [2]]), torch.tensor([2, 2]))
    assert matrix.mat.tolist() == [[0, 0], [2, 1]]


def test_a_class_out_of_range_counts_nothing():
    matrix = optim.ConfusionMatrix(2)
    with pytest.raises(ValueError, match="from 1 to 2, so 0 is none"):
        matrix.batchAdd(torch.tensor([1, 0]), torch.tensor([2, 2]))
    assert not matrix.mat.any()


def test_a_drawing_has_the_best_class_first():
    matrix = optim.ConfusionMatrix(["cat", "dog"])
    matrix.batchAdd(torch.tensor([1, 2, 2, 2, 2]), torch.tensor([1, 1, 1, 1, 2]))
    picture = matrix.render()
    assert picture.shape == (3, 50, 250)
    assert picture[0, ::25, :50:25].tolist() == [[1, 0], [0.75, 0.25]]
    assert matrix.render("occurrence")[0, ::25, :50:25].tolist() == [[0.25, 0.75], [0, 1]]


def test_a_log_is_that_of_torch7(tmp_path):
    logger = optim.Logger(tmp_path / "new" / "train.log").setNames(["epoch", "loss", "note"])
    logger.add([1, torch.tensor(-0.000123456), "first"])
    logger.add({"note": "second", "epoch": 20, "loss": 1234567.8})
    assert (tmp_path / "new" / "train.log").read_text() == RECORDED["log"]
    assert logger.symbols[1] == [1, 20]


def test_figures_stay_in_their_columns(capsys):
    logger = optim.Logger()
    logger.add({"train": 1, "test": 2})
    logger.add({"test": 3})
    with pytest.raises(ValueError, match="no column 'valid', only train, test"):
        logger.add({"valid": 4})
    with pytest.warns(UserWarning, match="draws no plots"):
        logger.style({"test": "-"}).plot()
    assert capsys.readouterr().out == "train\ttest\t\n 1.0000e+00\t 2.0000e+00\t\n\t 3.0000e+00\t\n"
