import re
import shutil
from xml.etree import ElementTree

import pytest
import torch
from making import chain, fork

from legacy_nn import nn, summary

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def edges(report):
    """Each edge, as the first words of the two labels."""
    names = dict(re.findall(r'(\w+) \[label="?([\w.]+)', report.dot()))
    return sorted((names[start], names[end]) for start, end in re.findall(r"^\t(\w+) -> (\w+)", report.dot(), re.M))


def test_containers_become_edges():
    model = chain(nn.Linear(3, 3), fork(chain(nn.Tanh(), nn.Abs()), nn.Sigmoid()), nn.CAddTable())
    assert edges(summary(model)) == [
        ("input", "nn.Linear"),
        ("nn.Abs", "nn.CAddTable"),
        ("nn.CAddTable", "output"),
        ("nn.Linear", "nn.Sigmoid"),
        ("nn.Linear", "nn.Tanh"),
        ("nn.Sigmoid", "nn.CAddTable"),
        ("nn.Tanh", "nn.Abs"),
    ]


def test_a_graph_has_every_edge_even_a_double_one():
    x = nn.SplitTable(1)()
    graph = nn.gModule([x], [nn.CMulTable()(list(x.split(2)))])
    doubled = [("nn.SplitTable", "nn.CMulTable")] * 2
    assert edges(summary(graph)) == [("input", "nn.SplitTable"), ("nn.CMulTable", "output"), *doubled]


@needs_dot
@pytest.mark.parametrize("name", ['a" ]; evil [label="b', "<b>&amp;</b>", r"\N\l", "ends in \\"])
def test_a_name_stays_text(name, tmp_path):
    layer = nn.Linear(3, 2)
    layer.name = name
    summary(chain(layer), torch.rand(3)).draw(tmp_path / "model.svg")
    drawing = ElementTree.parse(tmp_path / "model.svg")
    assert len(drawing.findall(".//{*}g[@class='node']")) == 3
    assert any(name in text.text for text in drawing.findall(".//{*}text"))


def test_dot_needs_no_graphviz_and_svg_says_that_it_does(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    report = summary(nn.Linear(3, 2))
    report.draw(tmp_path / "model.dot")
    assert (tmp_path / "model.dot").read_text() == report.dot()
    with pytest.raises(FileNotFoundError, match="needs Graphviz"):
        report.draw(tmp_path / "model.svg")
    with pytest.raises(ValueError, match=r"must end in .dot"):
        report.draw(tmp_path / "model.txt")
    assert [path.name for path in tmp_path.iterdir()] == ["model.dot"]
