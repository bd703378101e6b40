"""Classes that we lack, and other people's classes under names that we know."""

import re
import textwrap
import warnings
from functools import partial

import pytest
import torch
from making import chain, saved_and_loaded
from torch.testing import assert_close

import legacy_nn
from legacy_nn import AssumptionWarning, UnknownClassError, nn
from legacy_nn.nn.core import registry
from legacy_nn.t7.keys import value_at
from legacy_nn.t7.values import Origin


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_entries", dict(registry._entries))


def foreign(name, /, **fields):
    """An object as Torch7 would hold it, of any class."""
    value = legacy_nn.TorchObject()
    value._py_origin = Origin(name, 1)
    vars(value).update({"output": torch.empty(0), "gradInput": torch.empty(0), **fields})
    return value


def defined(value, answer):
    """`value` loaded after its suggested skeleton was completed with `answer`."""
    with pytest.raises(UnknownClassError) as error:
        saved_and_loaded(value).forward(torch.ones(2))
    source = re.search(r"^    (from|import) .*", str(error.value), re.MULTILINE | re.DOTALL)[0]
    exec(textwrap.dedent(source).replace("return ...", f"return {answer}"), {"__name__": "plugin"})
    return saved_and_loaded(value)


def encoder():
    net = chain(nn.Linear(3, 4), nn.Dropout(0.5), nn.Linear(4, 2))
    return foreign("demo.Encoder", net=net, first=net.modules[0])


def test_the_network_inside_is_reached_once():
    model = saved_and_loaded(encoder())
    assert [tuple(weight.shape) for weight in model.parameters()[0]] == [(4, 3), (4,), (2, 4), (2,)]
    assert model.evaluate().layer("net.2").train is False
    assert "nn.Dropout" in repr(model)
    assert value_at({"model": model}, "model.net") is model.net
    assert saved_and_loaded(model.clone()).layer("net.1").weight.equal(model.first.weight)


def test_networks_in_tables_and_under_the_names_of_methods_are_reached():
    model = saved_and_loaded(
        foreign("demo.Towers", towers=[nn.Linear(1, 2), nn.Linear(1, 3)], features=nn.Linear(1, 4))
    )
    assert [len(weight) for weight in model.parameters()[0][::2]] == [4, 2, 3]
    assert len(model.layer("towers:2").bias) == 3 and len(value_at(model, "features").bias) == 4


def test_references_to_a_parent_or_a_sibling_are_no_children():
    model = chain(nn.Linear(2, 2))
    model.modules.append(foreign("demo.Skip", parent=model, source=model.modules[0]))
    assert len(saved_and_loaded(model).listModules()) == 3


def test_the_skeleton_of_a_layer_gives_its_weights_their_gradient():
    settings = {f"a{number}": number for number in range(12)} | {"lambda": 1, "x": 2}
    slope = foreign("demo.Slope", slope=torch.tensor([2.0, 3]), gradSlope=torch.zeros(2), **settings)
    layer, x = defined(slope, "x * slope"), torch.tensor([5.0, 7])
    assert layer.forward(x).tolist() == [10, 21]
    assert layer.backward(x, torch.ones(2)).tolist() == [2, 3] and layer.gradSlope.tolist() == [5, 7]


def test_the_skeleton_of_a_container_trains_and_converts():
    inner, x = nn.Linear(2, 2), torch.randn(3, 2)
    branches = "legacy_nn.nn.ConcatTable().add(self.field('features')).add(legacy_nn.nn.Identity())"
    answer = f"legacy_nn.nn.Sequential().add({branches}).add(legacy_nn.nn.CAddTable())"
    model = defined(foreign("demo.Residual", features=inner), answer)
    assert_close(model.forward(x), inner.forward(x) + x)
    assert_close(model.backward(x, x), inner.backward(x, x) + x)
    assert_close(model.parameters()[1], inner.parameters()[1])
    assert_close(legacy_nn.to_torch(model)(x), saved_and_loaded(model).forward(x))


def test_a_formula_that_runs_a_network_is_refused_in_backward():
    class Residual(nn.Module):
        def formula(self):
            return partial(lambda x, net: x + net.forward(x), net=nn.MulConstant(3))

    layer, x = Residual(), torch.ones(2)
    assert layer.forward(x).tolist() == [4, 4]
    with pytest.raises(legacy_nn.LayerError, match="CustomContainer"):
        layer.backward(x, x)


def test_the_error_suggests_the_classes_own_lua():
    with pytest.raises(UnknownClassError, match="lua=PATH or --lua PATH"):
        saved_and_loaded(encoder()).forward(torch.ones(3))


def test_the_skeleton_of_a_criterion_displaces_its_namesake():
    criterion = defined(foreign("nn.BCECriterion", output=0, factor=2), "factor * (x * target).sum()")
    assert criterion.backward(torch.ones(2), torch.tensor([1.0, 3])).tolist() == [2, 6]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("nn.OneHot", {"depth": 4}),
        ("nn.Normalize", {}),
        ("nn.DistanceRatioCriterion", {"SoftMax": nn.SoftMax()}),
        ("nn.Rectifier", {"weight": torch.ones(1), "gradWeight": torch.zeros(1)}),
        ("nn.Rectifier", {"weight": torch.ones(1)}),
        ("nn.GatedLinearUnit", {"modules": [nn.Linear(2, 2)]}),
        ("nn.Linear", {"weight": torch.ones(2, 2), "gain": torch.ones(2), "gradGain": torch.zeros(2)}),
        ("nn.ELU", {"alpha": torch.ones(2), "gradAlpha": torch.zeros(2)}),
    ],
)
def test_a_class_whose_fields_do_not_fit_is_unknown(name, fields):
    with pytest.raises(UnknownClassError, match=rf"{name} \(unlike each class"):
        saved_and_loaded(foreign(name, **fields)).forward(torch.ones(2))


def test_a_users_own_notes_on_a_layer_do_not_make_it_unknown():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert type(saved_and_loaded(foreign("nn.Tanh", name="t", rate=2, mask=torch.ones(2)))) is nn.Tanh


def test_buffers_that_are_named_like_weights_do_not_make_a_class_unknown():
    assert (
        type(saved_and_loaded(foreign("nn.CMaxTable", maxVals=torch.ones(2), gradMaxVals=torch.ones(2))))
        is nn.CMaxTable
    )


def test_the_assumed_package_is_named_once():
    with pytest.warns(AssumptionWarning, match="stn's") as caught:
        saved_and_loaded([nn.BilinearSamplerBHWD(), nn.BilinearSamplerBHWD()])
    assert len(caught) == 1
