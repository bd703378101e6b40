"""nn and its packages, as Lua scripts see them."""

import pytest
import torch
from locations import DATA

from legacy_nn import nn, typename
from legacy_nn.lua import th
from legacy_nn.lua.runtime import LuaError, Runtime
from legacy_nn.packages import rnn, rnn2


@pytest.mark.parametrize("script", sorted((DATA / "lua/scripts").glob("*.lua")), ids=lambda path: path.stem)
def test_scripts_print_what_torch7_printed(script, capfd):
    assert th.run(str(script)) == 0
    assert capfd.readouterr().out == script.with_suffix(".txt").read_text()


def run(code, *arguments):
    runtime = Runtime()
    runtime.torch.cuda_is_cpu = True
    return runtime.values.call(runtime.call(runtime.host.compile, code, "=test"), *arguments)


def test_lua_builds_our_own_classes_in_its_default_type():
    layer = run("require 'nn' return nn.Linear(2, 3, nil, 'one too many')")
    assert (type(layer), layer.weight.dtype, layer.bias.shape) == (nn.Linear, torch.float64, (3,))


def test_a_package_has_only_its_own_classes_and_methods():
    code = "require 'nn' local a, b = nn.LSTM, nn.Tanh().forget require '{}' return a, b, torch.type(nn.LSTM(2, 2))"
    assert run(code.format("rnn")) == (None, None, "nn.LSTM")
    assert type(run("require 'torch-rnn' return nn.LSTM(2, 2)")) is not type(run("require 'rnn' return nn.LSTM(2, 2)"))


@pytest.mark.parametrize(("rock", "package"), [("rnn", rnn), ("rnn2", rnn2)])
def test_rnn_has_its_successors_classes_and_rnn2_chooses_their_namesakes(rock, package):
    code = f"require '{rock}' require 'rnn' return nn.RecLSTM(2, 2), nn.SeqLSTM(2, 2), nn.MaskZero(nn.Tanh(), 1)"
    assert list(map(type, run(code))) == [rnn2.RecLSTM, package.SeqLSTM, package.MaskZero]


def test_nce_normalises_the_unigrams_of_a_script():
    assert run("require 'dpnn' local u = torch.Tensor{1, 3} nn.NCEModule(2, 2, 1, u) return u").tolist() == [0.25, 0.75]


def test_cudnn_converts_both_ways():
    net = nn.Sequential().add(nn.SpatialConvolution(1, 2, 2, 2)).add(nn.ReLU(True)).add(nn.SpatialAveragePooling(2, 2))
    x = torch.randn(1, 1, 5, 5)
    expected = net.forward(x)
    for target in ("cudnn", "nn"):
        run(f"require 'cudnn' cudnn.convert(..., {target})", net)
        assert {typename(module).split(".")[0] for module in net.modules} == {target}
        torch.testing.assert_close(net.forward(x), expected)


def test_c_functions_from_before_thnn_use_the_layers_fields():
    code = """
        require 'nn'
        local Old = torch.class('nn.Old', 'nn.Module')
        local layer, x = nn.Old(), torch.Tensor{-1, 2}
        layer.threshold, layer.val = 0, 5
        return x.nn.Threshold_updateOutput(layer, x) == layer.output, layer.output,
            x.nn.Threshold_updateGradInput(layer, x, torch.Tensor{3, 4})
    """
    is_buffer, output, gradInput = run(code)
    assert (is_buffer, output.tolist(), gradInput.tolist()) == (True, [5, 2], [0, 4])


def test_the_c_of_stn_adds_up_the_gradients_of_an_expanded_image():
    code = """
        require 'stn'
        local image, grids, gradOutput = ...
        local images, gradImage, gradGrids = image:expand(2, 3, 3, 1), image * 0, grids * 0
        local updateGradInput = image.nn.BilinearSamplerBHWD_updateGradInput
        updateGradInput({}, images, grids, gradImage:expandAs(images), gradGrids, gradOutput)
        return gradImage
    """
    assert run(code, torch.rand(1, 3, 3, 1), torch.zeros(2, 1, 1, 2), torch.ones(2, 1, 1, 1))[0, 1, 1].item() == 2


def test_a_gradient_for_lua_is_its_own_memory():
    code = "require 'nn' local g = torch.ones(2) nn.CAddTable():backward({g, g}, g)[1]:zero() return g"
    assert run(code).tolist() == [1, 1]


def test_a_cell_builds_its_step_in_lua_or_is_refused():
    start = "require 'rnn' local Cell = torch.class('nn.Cell', 'nn.GRU') "
    cell = run(start + "function Cell:buildModel() return nn.CAddTable() end return nn.Cell(2, 2)")
    assert nn.Sequencer(cell).forward(torch.ones(3, 1, 2))[-1].tolist() == [[3, 3]]
    with pytest.raises(LuaError, match=r"nn\.Cell replaces buildGate"):
        run(start + "function Cell:buildGate() end nn.Cell(2, 2)")


def test_a_steps_clone_keeps_the_layers_that_lua_marks():
    code = """
        require 'dpnn'
        torch.class('nn.Stateful', 'nn.Module').dpnn_stepclone = true
        local net = nn.Sequential():add(nn.Stateful()):add(nn.Tanh())
        local clone = net:sharedClone(true, true, true)
        return clone:get(1) == net:get(1), clone:get(2) == net:get(2), net:float():get(1)._type
    """
    assert run(code) == (True, False, "torch.FloatTensor")


def test_a_reinforce_layer_gets_its_reward():
    code = """
        require 'dpnn'
        torch.class('nn.Rewarded', 'nn.Reinforce').updateGradInput = function(self, x) return self:rewardAs(x) end
        return nn.Sequential():add(nn.Rewarded())
    """
    net = run(code)
    net.reinforce(torch.tensor([1.0, 2.0]))
    assert net.backward(torch.ones(2, 2), torch.ones(2, 2)).tolist() == [[1, 1], [2, 2]]
