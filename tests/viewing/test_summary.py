import pytest
import torch
from locations import RECORDED
from making import chain, fork, recorded

import legacy_nn
from legacy_nn import nn, summary


def test_the_table():
    model = chain(nn.SpatialConvolution(3, 7, 3, 3), nn.ReLU(True), fork(nn.Identity(), nn.SpatialMaxPooling(2, 2)))
    report = summary(model, torch.rand(1, 3, 28, 40))
    assert [(row.path, row.output, row.parameters) for row in report.rows] == [
        ("", "{1x7x26x38, 1x7x13x19}", 196),
        ("1", "1x7x26x38", 196),
        ("2", "1x7x26x38", 0),
        ("3", "{1x7x26x38, 1x7x13x19}", 0),
        ("3.1", "1x7x26x38", 0),
        ("3.2", "1x7x13x19", 0),
    ]
    lines = str(report).splitlines()
    assert lines[2].split()[-2:] == ["1x7x26x38", "196"] and lines[-1] == "196 parameters, input 1x3x28x40"


def test_the_model_the_example_and_the_random_stream_stay_as_they_are():
    model, example = chain(nn.ReLU(True), nn.Dropout(), nn.BatchNormalization(3)), -torch.ones(4, 3)
    stream = torch.get_rng_state()
    summary(model, example)
    assert example.eq(-1).all() and model.modules[2].running_var.eq(1).all() and not model.output.numel()
    assert torch.equal(stream, torch.get_rng_state())


def test_shared_parameters_count_once():
    layer = nn.Linear(3, 3)
    assert summary(chain(layer, layer.clone("weight", "bias"), nn.Linear(3, 1))).parameters == 12 + 4


def test_a_graphs_wiring():
    x, y = nn.Identity()(), nn.Identity()()
    total = nn.CAddTable()([nn.Tanh()(x), y])
    rows = {row.layer: row for row in summary(nn.gModule([x, y], [total]), list(torch.rand(2, 3))).rows}
    assert rows["nn.CAddTable"].inputs[0] == rows["nn.Tanh"].path
    assert len(rows["nn.CAddTable"].inputs) == 2 and rows["nn.CAddTable"].output == "3"


def test_an_example_that_does_not_fit_names_the_layer():
    with pytest.raises(legacy_nn.LayerError, match=r"nn.Linear"):
        summary(chain(nn.Identity(), nn.Linear(3, 3)), torch.rand(2, 4))


@pytest.mark.parametrize("name", [path.stem for path in sorted(RECORDED.glob("models/*.t7"))])
def test_every_recorded_model_has_a_summary_and_a_drawing(name):
    model, input = recorded(name)
    report = summary(model, input)
    assert report.rows[0].output and report.rows[0].output in report.dot()
