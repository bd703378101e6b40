"""Layers that run in Lua are converted by recording them."""

import copy
import pickle
import runpy
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import legacy_nn
from legacy_nn import ConversionError, nn, to_torch
from legacy_nn.convert.whole_file import convert_file
from legacy_nn.lua.runtime import Runtime

LAYERS = Path(__file__).parents[1] / "data" / "lua" / "converted" / "layers.lua"
DAMPED = "nn.Damped(nn.Sequential():add(nn.Linear(4, 4)):add(nn.Tanh()))"


@pytest.fixture(scope="module")
def build():
    runtime = Runtime()
    runtime.require("nn")
    runtime.run_file(LAYERS)
    return lambda code: runtime.to_python(runtime.execute(f"return {code}"))


def rand(*shape):
    return torch.rand(shape, dtype=torch.float64) + 0.1


def source_of(model, example, folder):
    legacy_nn.to_source(model, folder, example=example)
    return (folder / "model.py").read_text(), runpy.run_path(str(folder / "model.py"))["load"]()


def assert_same_passes(net, model, x, spread=1):
    given = x.clone().requires_grad_()
    output = net(given)
    assert_close(output, model.forward(x))
    gradient = spread * torch.randn_like(output)
    net.zero_grad(), model.zeroGradParameters()
    output.backward(gradient)
    assert_close(given.grad, model.backward(x, gradient))
    assert_close([weight.grad for weight in net.parameters()], model.parameters()[1])


def test_without_an_example_the_error_asks_for_one(build):
    with pytest.raises(ConversionError, match=r"nn\.Gain at 2: .* give one as `example`"):
        to_torch(build("nn.Sequential():add(nn.Tanh()):add(nn.Gain(4))"))


def test_source_has_fields_as_parameters_sizes_as_formulas_and_no_dead_code(build, tmp_path):
    model = build("nn.Gain(4)")
    text, net = source_of(model, rand(2, 4), tmp_path)
    assert [name for name, _ in net.named_parameters()] == ["gain"]
    assert "batch ** 0.5" in text
    assert not any(word in text for word in ("uniform", "custom_backward", "legacy_nn", "lupa"))
    for batch in (1, 2, 50):
        assert_same_passes(net, model, rand(batch, 4))
    with pytest.raises(ValueError, match="converted for the shape"):
        net(rand(2, 1))


def test_a_loop_over_the_batch_stays_a_loop(build, tmp_path):
    text, net = source_of(build("nn.RunningSum()"), rand(2, 3), tmp_path)
    assert "in range(batch - 1):" in text
    for batch in (1, 20):
        assert_close(net(x := rand(batch, 5)), x.cumsum(0))
    assert torch.autograd.gradcheck(net, rand(4, 2).requires_grad_())


@pytest.mark.slow
def test_a_recurrence_in_buffers_takes_any_length(build):
    model = build("nn.Gated()")
    net = to_torch(model, example=rand(2, 3, 4))
    for steps in (1, 2, 20):
        assert_close(net(x := rand(3, steps, 4)), model.forward(x))
    assert torch.autograd.gradcheck(net, rand(2, 4, 4).requires_grad_())


@pytest.mark.slow
def test_what_a_saved_buffer_holds_does_not_count(build):
    model = build("nn.Halves()")
    model.forward(x := rand(2, 3, 4, 6))
    net = to_torch(model, example=x)
    assert not net.state_dict()
    assert_close(net(x := rand(1, 2, 9, 15)), model.forward(x))


@pytest.mark.parametrize("name", ["ClipGradient", "UnitGradient"])
def test_a_backward_that_is_not_the_derivative_is_kept(build, name):
    model = build(f"nn.Sequential():add(nn.Linear(4, 3)):add(nn.{name}())")
    assert_same_passes(to_torch(model, example=rand(2, 4)), model, rand(5, 4), spread=200)


@pytest.mark.slow
def test_a_container_keeps_its_modules_its_modes_and_its_backward(build, tmp_path):
    model = build(DAMPED)
    _, net = source_of(model, rand(2, 4), tmp_path)
    assert type(net.body[0]) is torch.nn.Linear
    assert_same_passes(net, model, rand(7, 4))
    assert_same_passes(net.eval(), model.evaluate(), rand(1, 4))


def test_running_statistics_and_noise_follow_the_mode(build):
    net = to_torch(build("nn.Centre(4)"), example=rand(2, 4))
    x = rand(500, 4)
    first, second = net(x), net(x)
    assert (first - second).std() == pytest.approx(2**0.5, rel=0.1)
    assert_close(net.eval()(x), x - 0.19 * x.mean(0))


def test_a_selection_whose_size_is_not_used_converts(build):
    net = to_torch(build("nn.Leaky()"), example=rand(2, 4))
    assert_close(net(x := rand(9, 3) - 0.6), torch.nn.functional.leaky_relu(x, 0.25))


def test_a_stock_layer_whose_evaluate_is_replaced_keeps_that(build):
    net = to_torch(build("nn.AlwaysDropout(0.5)"), example=rand(2, 4)).eval()
    assert (net(rand(500, 4)) == 0).double().mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.slow
def test_a_table_may_have_another_length(build):
    model = build("nn.Each():add(nn.Linear(4, 2))")
    net = to_torch(model, example=[rand(2, 4), rand(2, 4)])
    assert_close(net(steps := [rand(3, 4) for _ in range(9)]), model.forward(steps))


def test_a_module_that_lua_changes_is_recorded_with_the_layer(build):
    net = to_torch(build("nn.Flatten():add(nn.View(2, -1))"), example=rand(2, 3, 4))
    assert_close(net(x := rand(5, 2, 2)), x.flatten(1))


def test_other_layers_see_what_is_written_into_the_input(build):
    model = build("nn.Sequential():add(nn.ConcatTable():add(nn.Overwrite()):add(nn.Square())):add(nn.CAddTable())")
    assert_close(to_torch(model, example=rand(2, 4))(x := rand(3, 4)), 3 * x + 9 * x**2)


@pytest.mark.parametrize("name", ["KeepsLoss", "SpecialForOne"])
def test_stored_numbers_and_a_batch_of_one_are_no_obstacle(build, name):
    model = build(f"nn.{name}()")
    net = to_torch(model, example=rand(3, 4))
    for batch in (1, 6):
        assert_close(net(x := rand(batch, 4)), model.forward(x))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("RareBranch", r"at layers\.lua:\d+ it reads a number out of a tensor"),
        ("RareSelection", r"at layers\.lua:\d+ it reads a number out of a tensor"),
        ("Share", r"at layers\.lua:\d+ it reads a number out of a tensor"),
        ("Coin", r"at layers\.lua:\d+ it draws a Lua number"),
        ("Tires", "its field calls"),
        ("SpecialForLarge", "cannot be made to hold for an input of 6x4"),
    ],
)
def test_what_cannot_be_made_right_is_refused_by_name(build, name, reason):
    with pytest.raises(ConversionError, match=rf"nn\.{name} at 2: .*{reason}"):
        to_torch(build(f"nn.Sequential():add(nn.Tanh()):add(nn.{name}())"), example=rand(3, 4))


def test_a_size_that_cannot_be_freed_is_fixed_with_a_warning(build):
    with pytest.warns(UserWarning, match="reject some sizes"):
        net = to_torch(build("nn.SpecialForWide()"), example=rand(3, 4))
    assert_close(net(x := rand(9, 4)), 2 * x)
    with pytest.raises(ValueError, match="converted for the shape"):
        net(rand(3, 40))


def test_the_other_mode_raises_if_it_cannot_be_recorded(build):
    with pytest.warns(UserWarning, match="error in training mode"):
        net = to_torch(build("nn.CoinInTraining()").evaluate(), example=rand(3, 4))
    assert_close(net(x := rand(2, 4)), x / 2)
    with pytest.raises(NotImplementedError, match=r"layers\.lua:\d+"):
        net.train()(x)


def test_lenient_keeps_a_layer_in_lua_and_it_trains(build, tmp_path):
    model = build("nn.Share()")
    net = to_torch(model, example=rand(2, 4), lenient=True)
    net.weight.data.fill_(3)
    a, b = rand(2, 4).requires_grad_(), rand(5, 4).requires_grad_()
    got = torch.autograd.grad(net(a).square().sum() + net(b).square().sum(), [a, b, net.weight])
    loss = sum((net.weight * x / x.sum()).square().sum() for x in (a, b))
    assert_close(got, torch.autograd.grad(loss, [a, b, net.weight]))
    assert model.weight.item() == 1
    with pytest.raises(ConversionError, match="reads a number"):
        legacy_nn.to_source(model, tmp_path, example=rand(2, 4), lenient=True)


def test_the_result_traces_pickles_casts_and_gives_its_weights_back(build):
    model, x = build("nn.Sequential():add(nn.Gain(4)):add(nn.Tanh())"), rand(3, 4)
    state = torch.get_rng_state()
    net = to_torch(model, example=x)
    assert torch.equal(state, torch.get_rng_state())
    for other in (torch.fx.symbolic_trace(net), pickle.loads(pickle.dumps(net)), copy.deepcopy(net)):
        assert_close(other(x[:2]), net(x[:2]))
    net[0].gain.data.neg_()
    assert_close(model.load_state_dict(net.state_dict(), example=x).forward(x), net(x))
    assert net.float()(x.float()).dtype == torch.float32


@pytest.mark.slow
def test_the_result_compiles(build):
    net = to_torch(build("nn.Sequential():add(nn.Gain(4)):add(nn.ClipGradient())"), example=rand(2, 4))
    assert_close(torch.compile(net, backend="eager")(x := rand(3, 4)), net(x))


def test_transfer_fills_a_port(build):
    model = build("nn.Sequential():add(nn.Linear(4, 3)):add(nn.ClipGradient())")
    port = legacy_nn.transfer(model, torch.nn.Linear(4, 3).double(), x := rand(2, 4))
    assert_close(port(x), model.forward(x))


def test_names_from_a_file_stay_text(build, tmp_path):
    model = build("nn.Each():add(nn.Tanh())")
    setattr(model, 'x"); import os #', model.modules[0])
    text, net = source_of(model, [rand(2, 4)], tmp_path)
    assert "import os" not in text
    assert isinstance(net.x_import_os, torch.nn.Tanh)


@pytest.mark.slow
def test_onnx_takes_other_batches(build, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = build(f"nn.Sequential():add(nn.Halves()):add(nn.Linear(8, 4)):add({DAMPED}):add(nn.Gain(4))")
    legacy_nn.to_onnx(model, tmp_path / "model.onnx", rand(2, 1, 3, 4))
    x = rand(5, 1, 3, 4)
    (output,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"input": x.numpy()})
    assert_close(torch.from_numpy(output), model.evaluate().forward(x), rtol=1e-4, atol=1e-5)


def test_converting_a_file_finds_its_own_example(build, tmp_path):
    legacy_nn.save(tmp_path / "model.t7", nn.Sequential().add(nn.Linear(3, 4).double()).add(build("nn.Gain(4)")))
    assert "relative error" in convert_file(tmp_path / "model.t7", tmp_path / "out", lua=LAYERS).notes[0]
