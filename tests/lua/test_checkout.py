"""Finding a model's classes in a repository."""

import io
import textwrap

import pytest
import torch
from locations import DATA
from typer.testing import CliRunner

import legacy_nn
from legacy_nn import nn
from legacy_nn.cli.app import app
from legacy_nn.lua import Checkout, LuaError
from legacy_nn.t7.values import LuaFunction, Origin, TorchObject

LUA = DATA / "lua"
X = torch.ones(1)


def layer(factor, name="nn.Times", parent="nn.Module", start=""):
    return f"""
        local Layer, parent = torch.class('{name}', '{parent}')
        function Layer:__init() parent.__init(self) {start} end
        function Layer:updateOutput(x) return x * ({factor}) end
    """


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(**files):
        for name, source in files.items():
            path = tmp_path / "repo" / f"{name.replace('__', '/')}.lua"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source if isinstance(source, bytes) else textwrap.dedent(source).encode())
        return tmp_path / "repo"

    return write


def loaded(lua, name="nn.Times", **fields):
    value = TorchObject()
    vars(value).update(fields, _py_origin=Origin(name, 1))
    legacy_nn.save(file := io.BytesIO(), value)
    return legacy_nn.load(io.BytesIO(file.getvalue()), lua=lua)


def test_a_script_gives_its_class_without_doing_its_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    leak = legacy_nn.load(LUA / "recorded/script.t7", lua=LUA / "checkout/scripts/train.lua")["model"].get(2)
    assert leak.forward(-5 * X).item() == pytest.approx(-1)
    assert not list(tmp_path.iterdir())
    with pytest.raises(LuaError, match=r"train.lua:6 reads a script's command line"):
        leak.rate()


@pytest.mark.parametrize("action", ["os.execute('touch made')", "io.open('made', 'w')", "torch.save('made', 1)"])
def test_what_a_class_needs_cannot_start_programs_or_write(repository, action):
    folder = repository(a=f"local needed = {action}" + layer("needed"))
    with pytest.raises(legacy_nn.LayerError, match="not allowed while Lua classes are being loaded"):
        loaded(folder).forward(X)
    assert not (folder.parent / "made").exists()


def test_a_required_file_is_not_run_as_a_script(repository):
    folder = repository(
        models__a="require 'data' local sizes = require 'lib.sizes'" + layer("sizes.large() + OFFSET()"),
        data="function OFFSET() return 1 end error('the download has started')",
        lib__sizes="local M, base = {}, 2 error('so has this') function M.large() return 2 * base end return M",
    )
    assert loaded(folder).forward(X) == loaded(folder / "models/a.lua").forward(X) == 5


def test_parents_and_namespaces_are_found(repository):
    child = "local _, parent = torch.class('lab.Child', 'lab.Base')"
    assert loaded(repository(a=child, deep__b=layer(3, "lab.Base")), "lab.Child").forward(X) == 3


def test_methods_may_come_from_a_mixin_or_a_condition(repository):
    mixin = "return function(class) function class:updateOutput(x) return x * self:factor() end end"
    source = """
        local Layer = torch.class('nn.Times', 'nn.Module')
        local mix = require 'mixin'
        mix(Layer)
        if nn.Tanh then
           math.randomseed(1)
           function Layer:factor() return 6 end
        end
    """
    assert loaded(repository(a=source, mixin=mixin)).forward(X) == 6


def test_an_old_style_module_is_found(repository):
    helpers = "module('helpers', package.seeall) function three() return math.sqrt(9) end"
    folder = repository(a="local h = require 'helpers'" + layer("h.three()"), helpers=helpers)
    assert loaded(folder).forward(X) == 3


def test_fields_decide_between_definitions(repository):
    folder = repository(a=layer("self.a", start="self.a = 1"), b=layer("-self.b", start="self.b = 1"))
    assert (loaded(folder, a=2).forward(X), loaded(folder, b=2).forward(X)) == (2, -2)


def test_definitions_that_fit_alike_are_listed_until_one_is_named(repository):
    folder = repository(a=layer(2), b=layer(3), copy="-- a copy" + layer(2), test__c=layer(4))
    with pytest.raises(LuaError, match=r"several files define nn.Times.*\n.*a.lua:2\n.*b.lua:2$"):
        loaded(folder)
    assert loaded([folder, folder / "b.lua"]).forward(X) == 3


def test_two_checkouts_keep_their_own_classes(repository):
    first, second = (loaded(repository(a=layer(factor))) for factor in (2, 3))
    assert nn.Sequential().add(first).add(second).forward(X) == 6


def test_our_class_serves_an_object_that_the_source_cannot_have_saved(repository):
    folder = repository(a=layer(7, "nn.LeakyReLU", start="self.slope = 1"))
    assert loaded(folder, "nn.LeakyReLU", slope=1).forward(X) == 7
    assert type(loaded(folder, "nn.LeakyReLU", negval=0.1)) is nn.LeakyReLU


def test_a_patch_from_an_unrelated_file_is_applied_and_announced(repository):
    folder = repository(viewer="function nn.Tanh:updateOutput(x) return x * 9 end")
    with pytest.warns(legacy_nn.AssumptionWarning, match=r"nn.Tanh.updateOutput is replaced by .*viewer.lua:1"):
        assert loaded(folder, "nn.Tanh").forward(X) == 9


def test_a_global_that_a_script_computes_is_left_to_the_user(repository):
    checkout = Checkout(repository(a=layer("opt.factor"), train="opt = parseOptions()"))
    with pytest.raises(legacy_nn.LayerError, match="global 'opt'"):
        loaded(checkout).forward(X)
    checkout["opt"] = {"factor": 4}
    assert loaded(checkout).forward(X) == 4


def test_a_parent_from_a_missing_rock_is_named(repository):
    with pytest.raises(LuaError, match=r"cannot define nn.Times: .*a.lua:2: unknown Torch class <fbnn.Base>"):
        loaded(repository(a=layer(2, parent="fbnn.Base")))


def test_a_syntax_error_matters_only_in_a_file_that_is_needed(repository):
    assert loaded(repository(a=layer(2), broken="if then (")).forward(X) == 2
    with pytest.raises(LuaError, match=r"a.lua:5:"):
        loaded(repository(a=layer(2) + "function Layer:more( end"))


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: b"#!/usr/bin/env th\n-- caf\xe9" + text,
        lambda text: b"local pattern = '\\%d'" + text,
        lambda text: text.decode().encode("utf-16"),
    ],
)
def test_files_as_editors_leave_them(repository, rewrite):
    assert loaded(repository(a=rewrite(layer(2).encode()))).forward(X) == 2


def test_a_function_in_a_file_never_runs(repository):
    saved = LuaFunction(b"os.exit(3)", [], 8)
    with pytest.raises(legacy_nn.LayerError, match="the function 'factor' comes from a file"):
        loaded(repository(a=layer("self.factor()")), factor=saved).forward(X)


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere, which does not exist"):
        Checkout(tmp_path / "nowhere")
    with pytest.raises(FileNotFoundError, match=r"holds no \.lua file"):
        Checkout(tmp_path)


def test_every_loader_and_command_takes_the_source():
    path, lua = LUA / "recorded/nested.t7", LUA / "checkout"
    for case in (legacy_nn.load_all(path, lua=lua)[0], legacy_nn.load_lua(path, lua=lua)):
        torch.testing.assert_close(case["model"].forward(case["input"]), case["output"])
    for command in (["inspect"], ["verify"], ["run", "--key", "model", str(path), "--input-key", "input"]):
        result = CliRunner().invoke(app, [*command, str(path), "--lua", str(lua)])
        assert (result.exit_code, "unknown" in result.output) == (0, False), result.output
