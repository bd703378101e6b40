"""Layers that run in Lua, as Python sees them."""

import copy
import gc
import io
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import torch
from locations import DATA

import legacy_nn
from legacy_nn import nn
from legacy_nn.lua import Checkout, LuaError

LUA = DATA / "lua"
SOURCES = [LUA / "checkout", LUA / "checkout/garden/patches.lua"]
RECORDINGS = sorted((LUA / "recorded").glob("*.t7"))


@pytest.fixture(scope="module")
def garden():
    return Checkout(SOURCES)


def recording(name, lua=SOURCES):
    return legacy_nn.load(LUA / "recorded" / f"{name}.t7", lua=lua)


def saved_again(value, lua):
    legacy_nn.save(file := io.BytesIO(), value)
    return legacy_nn.load(io.BytesIO(file.getvalue()), lua=lua)


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_recordings(path, device):
    (verdict,) = legacy_nn.verify(path, device=device, lua=SOURCES)
    assert verdict.outcome == "ok", verdict.detail


@pytest.mark.parametrize("path", [path for path in RECORDINGS if path.stem != "criterion"], ids=lambda path: path.stem)
def test_a_saved_clone_gives_the_same_in_separate_steps(path, garden):
    case = recording(path.stem, garden)
    model = saved_again(case["model"].clone(), garden)
    torch.testing.assert_close(model.updateOutput(case["input"]), case["output"])
    torch.testing.assert_close(model.updateGradInput(case["input"], case["gradOutput"]), case["gradInput"])
    model.accGradParameters(case["input"], case["gradOutput"], case["scale"])
    torch.testing.assert_close(model.parameters()[1], case["gradParameters"])


def test_results_are_not_overwritten_by_the_next_call(garden):
    model = nn.Sequential().add(garden["garden.Gain"](3, 2)).add(nn.View(-1))
    x = torch.ones(1, 3)
    output, gradInput = model.forward(x), model.backward(x, torch.ones(3))
    model.forward(5 * x), model.backward(x, torch.zeros(3))
    assert (output.tolist(), gradInput.tolist()) == ([2, 2, 2], [[2, 2, 2]])


def test_a_result_that_is_not_stored_does_not_displace_the_buffer(garden):
    case = recording("thnn", garden)
    for _ in range(2):
        case["model"].forward(case["input"])
        torch.testing.assert_close(case["model"].backward(case["input"], case["gradOutput"]), case["gradInput"])


def test_parameters_can_be_flattened_and_shared(garden):
    layer = garden["garden.Gain"](3)
    weights, gradients = nn.Sequential().add(layer).add(layer.clone("weight", "gradWeight")).getParameters()
    weights.fill_(3)
    layer.backward(layer.forward(torch.ones(2, 3)), torch.ones(2, 3))
    assert (layer.output.tolist(), gradients.tolist()) == ([[3] * 3] * 2, [6] * 3)


def test_casts_modes_and_clearing_reach_inside(garden):
    case = recording("nested", garden)
    model = case["model"].float().evaluate()
    torch.testing.assert_close(model.forward(case["input"].float()), case["output"].float())
    assert [module.train for module in model.get(2).listModules()] == [False] * 6
    assert model.clearState().layer("2.1.2").output.numel() == 0


def test_a_class_may_cast_and_store_itself(garden):
    layer = recording("packed", garden)["model"].float().double().get(2)
    assert (layer.offsets.dtype, layer.output.dtype, layer.versionRead) == (torch.float32, torch.float64, 3)
    assert legacy_nn.save(file := io.BytesIO(), layer) is None
    assert legacy_nn.load(io.BytesIO(file.getvalue())).numbers == [1, 2, 3]


def test_printing_uses_the_classes_own_text(garden):
    assert "(1): garden.Gain(3)\n  (2): garden.Residual {" in repr(recording("nested", garden)["model"])


def test_a_plain_class_is_loaded_called_and_constructed(garden):
    saved = legacy_nn.load(LUA / "tagger.t7", lua=garden)
    tags, scores = saved["tagger"].tag(saved["input"], separator="+")
    assert (tags, scores.shape) == (saved["tags"], (8, 3))
    fresh = type(saved["tagger"])(["a", "b"])
    assert (fresh.words, fresh.net.get(2).weight.tolist()) == (["a", "b"], [2, 2])


def test_an_error_names_the_line_and_the_layer(garden):
    model = nn.Sequential().add(nn.Identity()).add(nn.Sequential().add(garden["garden.Gain"](3)))
    with pytest.raises(legacy_nn.LayerError, match=r"garden.Gain at 2.1, given input 1x4 .*Gain.lua:11: wrong number"):
        model.forward(torch.ones(1, 4))
    assert model.forward(torch.ones(1, 3)).sum() == 3


def test_missing_rocks_and_c_code_fail_by_name_when_used(garden):
    with pytest.raises(LuaError, match=r"odd.lua:\d+: .*a_rock_that_nobody_has"):
        garden["garden.Tempered"]().describe()
    with pytest.raises(legacy_nn.LayerError, match=r"nn.Native_updateOutput is C or CUDA code"):
        garden["garden.Native"]().forward(torch.ones(1))


def test_patches_and_namesakes_stay_in_their_checkout(garden):
    recording("patched", garden), recording("namesake", garden)
    plain = recording("patched", None)
    plain["model"].backward(plain["input"], plain["model"].forward(plain["input"]))
    assert plain["model"].get(1).gradBias[0] != 0
    assert type(recording("namesake", None)["model"].get(2)) is nn.SoftSign


def test_layers_of_two_checkouts_work_inside_each_other(garden):
    model = garden["garden.Residual"](Checkout(SOURCES)["garden.Gain"](2, 3))
    assert model.forward(torch.ones(1, 2)).tolist() == [[4, 4]]


def test_inference_mode_leaves_no_buffers_behind(garden):
    layer = garden["garden.Gain"](2, 3)
    with torch.inference_mode():
        layer.forward(torch.ones(1, 2))
    assert layer.forward(torch.ones(4, 2, requires_grad=True)).sum() == 24


def test_threads_take_turns(garden):
    layers = [garden["garden.Gain"](2, 2).to(dtype) for dtype in (torch.float32, torch.float64)]

    def run(step):
        layer = layers[step % 2]
        return layer.forward(layer.weight.new_full((1, 2), step))[0, 0].item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(100))) == list(range(0, 200, 2))


def test_a_parents_backward_reads_the_output_field_and_not_what_was_returned(tmp_path):
    (source := tmp_path / "Negated.lua").write_text("""
        local Negated, parent = torch.class('Negated', 'nn.ELU')
        function Negated:updateOutput(input) return -parent.updateOutput(self, input) end
    """)
    model, x = nn.Sequential().add(Checkout(source)["Negated"]()), torch.tensor([-1.0, 2.0])
    torch.testing.assert_close(model.forward(x), -torch.nn.functional.elu(x))
    torch.testing.assert_close(model.backward(x, torch.ones(2)), x.exp().clamp(max=1))


def blank_by(constructor, folder):
    (source := folder / "Blank.lua").write_text(f"""
        require 'cutorch'
        local Blank = torch.class('Blank', 'nn.Module')
        function Blank:updateOutput(x) return {constructor}(x:size()):zero() end
    """)
    return Checkout(source)["Blank"]()


def test_a_long_tensor_takes_sizes_as_its_values_on_every_device(tmp_path, device):
    layer, x = blank_by("x.new", tmp_path), torch.ones(3, 4, dtype=torch.int64, device=device)
    with pytest.warns(legacy_nn.AssumptionWarning, match="cutorch") if x.is_cuda else nullcontext():
        assert layer.forward(x).shape == (2,)
    assert layer.forward(x.float()).shape == (3, 4)


def test_a_cuda_long_tensor_takes_sizes_as_its_shape_on_every_device(tmp_path, device):
    output = blank_by("torch.CudaLongTensor", tmp_path).forward(torch.ones(3, 4, device=device))
    assert (output.shape, output.dtype, output.device.type) == ((3, 4), torch.int64, device)


def test_pickling_points_to_save(garden):
    layer = garden["garden.Gain"](2)
    assert copy.deepcopy(layer).weight.tolist() == [1, 1]
    with pytest.raises(TypeError, match=r"use legacy_nn\.save"):
        pickle.dumps(layer)


def test_a_dropped_model_is_freed():
    case = recording("nested")
    case["model"].forward(case["input"])
    weight = weakref.ref(case["model"].get(1).weight)
    del case
    gc.collect(), gc.collect()
    assert weight() is None


@pytest.mark.slow
def test_memory_is_flat_over_10000_steps(garden):
    model, x = nn.Sequential().add(garden["garden.Unrolled"](garden["garden.Gain"](3), 1)), torch.ones(2, 3)

    def held_after(steps):
        for _ in range(steps):
            model.backward(x, model.forward(x))
        gc.collect()
        return len(gc.get_objects()), model.get(1)._runtime.execute("return collectgarbage('count')")

    early, late = held_after(1000), held_after(9000)
    assert late[0] < early[0] + 5000
    assert late[1] < 2 * early[1]
