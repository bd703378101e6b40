import pytest
import torch
from making import saved_and_loaded

from legacy_nn import LayerError, nn
from legacy_nn.packages import nngraph


def fork():
    x = nn.Linear(3, 4)().annotate(name="stem")
    left, right = nn.Linear(4, 2)(x).annotate(name="left"), nn.Linear(4, 5)(x)
    return nn.gModule([x], [left, right])


def test_a_node_with_two_consumers_sums_their_gradients(device):
    graph = fork().to(device)
    stem, left, right = graph.modules
    x, gradients = torch.randn(6, 3, device=device), [torch.randn(6, n, device=device) for n in (2, 5)]
    hidden = x @ stem.weight.t() + stem.bias
    torch.testing.assert_close(graph.forward(x), [hidden @ m.weight.t() + m.bias for m in (left, right)])
    into_stem = gradients[0] @ left.weight + gradients[1] @ right.weight
    torch.testing.assert_close(graph.backward(x, gradients, 0.5), into_stem @ stem.weight)
    torch.testing.assert_close(stem.gradWeight, 0.5 * into_stem.t() @ x)


def test_several_inputs_and_a_split_of_a_nested_graph():
    inner, a, b = fork(), nn.Linear(2, 3)(), nn.Linear(7, 1)()
    first, second = inner(a).split(2)
    graph = saved_and_loaded(nn.gModule([b, a], [second, b, first]))
    x = [torch.randn(7), torch.randn(2)]
    expected = inner.forward(a.module.forward(x[1]))
    output = graph.forward(x)
    torch.testing.assert_close(output, [expected[1], b.module.forward(x[0]), expected[0]])
    gradInput = graph.backward(x, output)
    torch.testing.assert_close(
        gradInput, [output[1] @ b.module.weight, inner.backward(None, expected) @ a.module.weight]
    )
    with pytest.raises(LayerError, match="list of 2"):
        graph.forward([*x, x[0]])


def test_ten_thousand_nodes_need_no_recursion():
    first = node = nngraph.JustTable()()
    for position in range(9999):
        node = node - (nngraph.JustTable() if position % 2 else nngraph.JustElement())
    graph = nn.gModule([first], [node])
    x = torch.randn(2)
    assert len(graph) == 10000
    assert graph.forward(x) is x
    assert graph.backward(x, x) is x


def test_names_find_nodes_and_place_errors():
    graph = fork()
    assert graph.findNode("left").module is graph.modules[1]
    assert graph.layer("left") is graph.modules[1]
    with pytest.raises(LookupError, match="left, stem"):
        graph.findNode("right")
    with pytest.raises(LayerError, match=r"nn\.Linear at stem"):
        graph.forward(torch.randn(9))


def test_replace_reaches_the_nodes_of_a_graph_that_has_run():
    graph, x, other = fork(), torch.randn(3), nn.Linear(4, 9)
    graph.forward(x)
    old = graph.findNode("left").module
    graph.replace(lambda module: other if module is old else module)
    assert graph.forward(x)[0].shape == (9,)
    assert graph.modules[1] is other


def test_a_clone_runs_its_own_modules():
    graph, x = fork(), torch.randn(3)
    before = graph.forward(x)
    twin = graph.clone()
    graph.reset()
    torch.testing.assert_close(twin.forward(x), before)


def test_clearState_drops_what_backward_needs():
    graph, x = fork(), torch.randn(3)
    output = graph.forward(x)
    with pytest.raises(LayerError, match="forward first"):
        graph.clearState().backward(x, output)


def test_an_old_file_without_modules_or_nInputs():
    graph, x = fork(), torch.randn(3)
    expected = graph.forward(x)
    del graph.modules, graph.nInputs
    old = saved_and_loaded(graph)
    torch.testing.assert_close(old.forward(x), expected)
    assert len(old.parameters()[0]) == 6


def test_faulty_wiring_is_refused_and_can_be_mended():
    x = -nn.Linear(3, 3)
    used, dangling = nn.Linear(3, 1)(x), nn.Linear(3, 2)(x)
    with pytest.raises(ValueError, match=r"3 -> 2.*does not lead to an output"):
        nn.gModule([x], [used])
    with pytest.raises(TypeError, match="call it"):
        nn.gModule([x], [nn.Linear(1, 1)])
    with pytest.raises(ValueError, match="twice"):
        nn.Linear(1, 1)([x, x])
    assert len(nn.gModule([x], [used, dangling])) == 3


def test_a_criterion_as_a_node():
    x, target = nn.Identity()(), nn.Identity()()
    graph = nn.gModule([x, target], [nn.MSECriterion()([x, target])])
    pair = [torch.tensor([1.0, 3.0]), torch.zeros(2)]
    assert graph.forward(pair).tolist() == [5]
    assert [part.tolist() for part in graph.backward(pair, torch.tensor([2.0]))] == [[2, 6], [0, 0]]
