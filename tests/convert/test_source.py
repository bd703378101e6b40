import ast
import subprocess
import sys

import pytest
import torch
from making import chain, fork, recorded
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn

NAMES = ['"); raise SystemExit #', "a\nimport os", "../../up", "class", "forward", "training", "0", "é\udcff", "x"]
NAMES += ["twice", "twice", "__class__", "torch", "join", "self", "\\", "model"]


def test_stands_alone(tmp_path):
    model, x = recorded("openface.nn4")
    legacy_nn.to_source(model, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.py", "model.safetensors"]
    torch.save((x, model.forward(x)), tmp_path / "case.pt")
    script = """
import pickle, sys, torch
sys.modules["legacy_nn"] = None
from model import load
x, y = torch.load("case.pt")
torch.testing.assert_close(pickle.loads(pickle.dumps(load()))(x), y)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", ["resnet.basic-A", "openface.nn4", "char-rnn.lstm", "enet", "siamese", "hourglass"])
def test_defines_only_what_it_uses_and_has_the_keys_of_to_torch(through_source, name):
    model, _ = recorded(name)
    assert through_source(model).state_dict().keys() == legacy_nn.to_torch(model).state_dict().keys()
    tree = ast.parse(through_source.text)
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    imports = (node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom))
    defined |= {alias.asname or alias.name for node in imports for alias in node.names}
    assert defined - {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} == {"load"}


def test_repeated_blocks_become_a_function(through_source):
    def block(width):
        body = chain(nn.Linear(4, width), nn.ReLU(), nn.Linear(width, 4))
        return chain(fork(body, nn.Identity()), nn.CAddTable())

    model, x = chain(*map(block, [5, 5, 5, 6])), torch.randn(4)
    net = through_source(model)
    assert "*[residual_block(5) for _ in range(3)],\n        residual_block(6)," in through_source.text
    assert len(list(net.parameters())) == 16
    assert_close(net(x), model.forward(x))


def test_names_from_a_file_stay_names(convert):
    layers = [nn.Linear(2, 2) for _ in NAMES]
    node = start = nn.Identity()()
    for layer, name in zip(layers, NAMES, strict=True):
        layer.name = name
        named = nn.Linear(4, 2)(nn.JoinTable(1)([nn.Tanh()(node), node]))
        node = named.annotate(name=name)
    model, x = chain(*layers, nn.gModule([start], [node])), torch.randn(2)
    assert_close(convert(model)(x), model.forward(x))


@pytest.mark.parametrize("key", NAMES)
def test_strings_from_a_file_stay_strings(through_source, key):
    assert through_source(nn.SelectTable(key))({key: 7}) == 7
    assert through_source.text.isascii()


def test_fields_of_the_wrong_kind_do_not_become_code(through_source):
    layer = nn.LeakyReLU()
    layer.negval = "print('ran')"
    assert through_source(layer).negative_slope == "print('ran')"


def test_a_failure_leaves_the_folder_as_it_was(tmp_path):
    (tmp_path / "model.py").write_text("mine")
    (tmp_path / "model.safetensors").mkdir()
    with pytest.raises(IsADirectoryError):
        legacy_nn.to_source(nn.Linear(2, 2), tmp_path)
    assert (tmp_path / "model.py").read_text() == "mine"
    assert len(list(tmp_path.iterdir())) == 2
