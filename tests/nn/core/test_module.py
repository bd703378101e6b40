import copy
import io
import pickle
from functools import partial

import pytest
import torch

import legacy_nn
from legacy_nn import LayerError, nn

pytestmark = pytest.mark.usefixtures("doubles")
ALL = ("weight", "bias", "gradWeight", "gradBias")


def mlp():
    return nn.Sequential().add(nn.Linear(3, 4)).add(nn.Sequential().add(nn.Tanh()).add(nn.Linear(4, 2)))


def reloaded(value, old=b"", new=b""):
    file = io.BytesIO()
    legacy_nn.save(file, value)
    return legacy_nn.load(io.BytesIO(file.getvalue().replace(old, new)))


def test_backward_update_equals_backward_then_step():
    one, x, g = mlp(), torch.randn(5, 3), torch.randn(5, 2)
    other = one.clone()
    one.forward(x), other.forward(x)
    expected = one.backward(x, g)
    one.updateParameters(0.1)
    torch.testing.assert_close(other.backwardUpdate(x, g, 0.1), expected)
    torch.testing.assert_close(other.parameters()[0], one.parameters()[0])
    assert not any(gradient.any() for gradient in other.parameters()[1])


def test_backward_takes_the_input_it_is_given():
    layer, a = nn.Cosine(3, 2), torch.randn(3)
    layer.forward(a)
    expected = layer.backward(a, torch.ones(2))
    layer.forward(torch.randn(3))
    assert torch.equal(layer.backward(a, torch.ones(2)), expected)


def test_inputs_that_require_grad_leave_no_graph():
    model, x = mlp(), torch.randn(5, 3, requires_grad=True)
    output, gradInput = model(x, torch.ones(5, 2))
    assert not any(tensor.requires_grad for tensor in (output, gradInput, *model.parameters()[1]))


def tied():
    first = nn.Linear(3, 4)
    last = nn.Linear(4, 3)
    last.weight, last.gradWeight = first.weight.t(), first.gradWeight.t()
    return nn.Sequential().add(first).add(last).add(first.clone(*ALL))


@pytest.mark.parametrize(
    "change",
    [lambda m: m, nn.Module.clone, nn.Module.float, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), reloaded],
)
def test_ties_survive(change):
    model = change(tied())
    weights, gradients = model.getParameters()
    assert len(weights) == len(gradients) == 12 + 4 + 3
    weights.copy_(torch.arange(19))
    assert torch.equal(model.get(2).weight, model.get(1).weight.t())
    assert model.get(3).bias.tolist() == [12, 13, 14, 15]


def test_get_parameters_drops_what_removed_layers_held():
    model = mlp()
    model.getParameters()
    model.remove(1)
    before = model.layer("1.2").weight.clone()
    assert len(model.getParameters()[0]) == 10
    assert torch.equal(model.layer("1.2").weight, before)


def test_get_parameters_refuses_half_shared_layers_and_changes_nothing():
    layer = nn.Linear(2, 2)
    address = layer.weight.data_ptr()
    with pytest.raises(ValueError, match="not tied alike"):
        nn.Sequential().add(layer).add(layer.clone("weight", "bias")).getParameters()
    assert layer.weight.data_ptr() == address


def test_a_tensor_cache_keeps_ties_between_models():
    one, cache = nn.Linear(2, 2), {}
    other = one.clone("weight")
    one.float(cache), other.float(cache)
    assert one.type() == "torch.FloatTensor" and one.weight.data_ptr() == other.weight.data_ptr()


def test_containers_count_from_one():
    model, relu = mlp(), nn.ReLU()
    model.insert(relu, 2)
    assert (model.size(), model.get(2), model.modules[1]) == (3, relu, relu)
    assert model.remove(2) is relu
    with pytest.raises(IndexError, match=r"outside 1\.\.2"):
        model.get(0)


def test_searching_and_replacing():
    model = mlp()
    assert model.findModules("nn.Linear") == ([model.get(1), model.layer("2.2")], [model, model.get(2)])
    model.replace(lambda module: nn.ReLU() if isinstance(module, nn.Tanh) else module)
    assert [legacy_nn.typename(module) for module in model.listModules()[2:4]] == ["nn.Sequential", "nn.ReLU"]


def test_printing():
    assert repr(nn.Sequential().add(nn.ConcatTable().add(nn.Linear(3, 4)).add(nn.Identity()))).splitlines() == [
        "nn.Sequential {",
        "  [input -> (1) -> output]",
        "  (1): nn.ConcatTable {",
        "    input",
        "      |`-> (1): nn.Linear(3 -> 4)",
        "       `-> (2): nn.Identity",
        "       ... -> output",
        "  }",
        "}",
    ]


def test_errors_give_path_and_shapes():
    model = mlp()
    model.get(2).add(nn.Linear(7, 1))
    with pytest.raises(LayerError, match=r"nn\.Linear at 2\.3, given input 5x2 float64"):
        model.forward(torch.ones(5, 3))
    model.get(2).remove()
    model.forward(torch.ones(5, 3))
    with pytest.raises(LayerError, match=r"nn\.Linear at 2\.2, given input 5x4 float64 and gradOutput 5x9"):
        model.backward(torch.ones(5, 3), torch.ones(5, 9))


def test_features_are_taken_before_in_place_layers():
    linear, x = nn.Linear(3, 8), torch.randn(4, 3)
    linear.name = "fc"
    model = nn.Sequential().add(linear).add(nn.ReLU(True))
    before, after = model.features(x, "fc", "2")
    assert before.min() < 0 and torch.equal(before.relu(), after)
    with pytest.raises(LookupError, match="the names are fc"):
        model.layer("pool")


def test_all_unknown_classes_are_named_at_once():
    model = reloaded(reloaded(mlp().add(nn.Abs()), b"nn.Tanh", b"my.Gate"), b"nn.Abs", b"nn.Odd")
    with pytest.raises(legacy_nn.UnknownClassError, match=r"@legacy_nn.register\('my.Gate'\)") as caught:
        model.evaluate().forward(torch.ones(3))
    assert caught.value.classes == ["my.Gate", "nn.Odd"]
    assert legacy_nn.typename(reloaded(model).layer("2.1")) == "my.Gate"


def gain(x, weight):
    return x.sin() * weight


@legacy_nn.register("test.ByFormula")
class ByFormula(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.tensor([2.0, 3.0])

    def formula(self):
        return partial(gain, weight=self.weight)


@legacy_nn.register("test.ByForward")
class ByForward(nn.Module):
    def __init__(self):
        self.weight = torch.tensor([2.0, 3.0])

    def updateOutput(self, input):
        return gain(input, self.weight)


@legacy_nn.register("test.AsInLua")
class AsInLua(ByForward):
    def updateGradInput(self, input, gradOutput):
        self.gradInput = gradOutput * input.cos() * self.weight
        return self.gradInput

    def accGradParameters(self, input, gradOutput, scale=1):
        self.gradWeight += scale * gradOutput * input.sin()


@pytest.mark.parametrize("cls", [ByFormula, ByForward, AsInLua])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_layer_of_ones_own(cls, mode):
    model = reloaded(nn.Sequential().add(cls()))
    with mode():
        x = torch.tensor([0.5, 1.0])
        model.zeroGradParameters()
        model.forward(x)
        torch.testing.assert_close(model.backward(x, torch.ones(2), 0.5), x.cos() * torch.tensor([2.0, 3.0]))
        torch.testing.assert_close(model.parameters()[1], [0.5 * x.sin()])


def test_an_override_of_one_backward_method_is_called():
    class Frozen(nn.Linear):
        def accGradParameters(self, input, gradOutput, scale=1):
            pass

    model = nn.Sequential().add(Frozen(2, 2))
    _, gradInput = model(torch.ones(2), torch.ones(2))
    assert torch.equal(gradInput, model.get(1).weight.sum(0))
    assert not model.get(1).gradWeight.any()


def test_a_name_is_registered_once():
    with pytest.raises(ValueError, match="already registered"):
        legacy_nn.register("nn.Linear")(type("Other", (nn.Module,), {}))
