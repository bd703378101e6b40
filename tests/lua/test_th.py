"""`legacy-nn th`: arguments, search paths, statuses, the prompt and Ctrl-C."""

import io
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from typer.testing import CliRunner

import legacy_nn
from legacy_nn.cli.app import app
from legacy_nn.lua import th
from legacy_nn.t7.layout import FUNCTION
from legacy_nn.t7.values import LuaFunction


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs th in a scratch folder, checks its exit status, and gives Lua's output followed by the command's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LUA_PATH", raising=False)

    def run(*arguments, status=0, files=None):
        for name, source in (files or {}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(source, encoding="utf-8")
        result = CliRunner().invoke(app, ["th", *arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return capfd.readouterr().out + result.output

    # The command changes this for its whole process.
    before = signal.getsignal(signal.SIGPIPE)
    yield run
    signal.signal(signal.SIGPIPE, before)


def test_what_follows_the_script_is_the_scripts(command):
    files = {"a.lua": "io.write(table.concat(arg, '|', 0))"}
    assert command("a.lua", "-e", "--help", "é b", files=files) == "a.lua|-e|--help|é b"


def test_libraries_then_statements_then_the_script(command):
    files = {"first.lua": "io.write(1)", "a.lua": "io.write(3)"}
    assert command("-e", "io.write(2)", "-lfirst", "a.lua", files=files) == "123"


def test_require_looks_in_the_folder_on_lua_path_and_beside_the_caller(command, monkeypatch):
    monkeypatch.setenv("LUA_PATH", "rocks/?/init.lua;;")
    files = {
        "here/one.lua": "return 1",
        "rocks/two/init.lua": "return 2",
        "three.lua": "return 3",
        "src/four.lua": "return 4",
        "src/a.lua": "io.write(require 'here.one', require 'two', require '../three', paths.dofile('four.lua'))",
    }
    assert command("src/a.lua", files=files) == "1234"


def test_the_users_optim_is_preferred_but_not_a_file_of_that_name(command):
    assert command("-e", "io.write(type(require('optim').sgd))", files={"optim.lua": "return {}"}) == "function"
    Path("optim.lua").unlink()
    files = {"optim/init.lua": "return 'mine'", "optim/sgd.lua": ""}
    assert command("-e", "io.write((require 'optim'))", files=files) == "mine"


@pytest.mark.parametrize(("code", "status"), [("os.exit()", 0), ("os.exit(false)", 1), ("pcall(os.exit, 3)", 3)])
def test_exit_gives_its_status_and_loses_nothing_written(command, code, status):
    start = "a, b = io.open('a', 'w'), torch.DiskFile('b', 'w') a:write('a') b:writeString('b') io.write('c') "
    assert command("-e", f"{start} {code} io.write('d')", status=status) == "c"
    assert Path("a").read_text() + Path("b").read_text() == "ab"


def test_an_error_gives_a_lua_traceback(command):
    files = {"a.lua": "require 'nn'\nlocal function f()\n  nn.Linear(2, 3):forward(torch.ones(4))\nend\nf()"}
    printed = command("a.lua", files=files, status=1)
    assert printed.startswith("error: a.lua:3: ")
    assert printed.endswith("stack traceback:\n    a.lua:3: in function 'f'\n    a.lua:5: in main chunk\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none.lua"], "cannot open none.lua"),
        (["-l", "none", "-e", ""], "module 'none' not found"),
        (["-e", "x = = 1"], "(command line):1: unexpected symbol"),
        (["-e", "require 'loadcaffe' io.write('ok') loadcaffe.load()"], "loadcaffe.load is missing"),
        (["-e", "lapp 'text'"], "package.path has no module 'pl'"),
    ],
)
def test_what_is_lacking_is_named(command, arguments, message):
    assert message in command(*arguments, status=1)


def test_a_saved_function_never_runs(command):
    legacy_nn.save("data.t7", {"size": LuaFunction(b"io.open('made', 'w')", [], FUNCTION)})
    printed = command("-e", "local data = torch.load('data.t7') torch.save('again.t7', data) data.size()", status=1)
    assert "the function 'size' comes from a file" in printed
    assert not Path("made").exists()
    assert Path("again.t7").read_bytes() == Path("data.t7").read_bytes()


def test_cuda_scripts_run_with_or_without_a_gpu(command):
    code = """require 'cunn' cutorch.setDevice(1)
              local model = nn.Linear(2, 1):cuda()
              model.weight:fill(1) model.bias:zero()
              local x = torch.CudaTensor{1, 2}
              x[x:gt(1)] = 5
              io.write(torch.deserialize(torch.serialize(model)):forward(x):float()[1])"""
    notice = "warning: there is no GPU, so Lua's CUDA types and packages use the CPU\n"
    assert command("-e", code) == "6" + ("" if torch.cuda.is_available() else notice)


@pytest.mark.parametrize(
    ("options", "layer", "is_normalised"),
    [
        ([], "nn.Sequential():add(nn.SpatialBatchNormalization(1))", False),
        (["--release", "2016"], "nn.Sequential():add(nn.SpatialBatchNormalization(1))", True),
        ([], "nn.SpatialBatchNormalization(1)", True),
        ([], "nn.Sequential():add(require('cudnn').SpatialBatchNormalization(1))", True),
    ],
)
def test_one_image_is_normalised_as_by_the_release(command, options, layer, is_normalised):
    printed = command(*options, "-lnn", "-e", f"print({layer}:forward(torch.range(1, 4):view(1, 1, 2, 2)):min() < 0)")
    assert printed.split()[0] == str(is_normalised).lower()
    assert ("--release 2016" in printed) != is_normalised


def test_seeding_ends_with_the_script(command):
    before = torch.manual_seed(1) and torch.rand(2)
    command("-e", "torch.manualSeed(1)")
    assert torch.equal(torch.manual_seed(1) and torch.rand(2), before)


def test_the_prompt_prints_values_joins_lines_and_outlives_errors(monkeypatch, capfd):
    monkeypatch.setattr(sys, "stdin", io.StringIO("x = 2\nfunction f()\nreturn x * 3\nend\nerror('oops')\nf()\nf();\n"))
    assert th.run() == 0
    printed = capfd.readouterr()
    assert printed.out == "6\t\n"
    assert "stdin:1: oops" in printed.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "loop",
    [
        "while true do pcall(function() while true do end end) end",
        "coroutine.wrap(function() while true do end end)()",
        "local x = torch.ones(9) while true do pcall(x.storage, x:clone()) end",
    ],
)
def test_ctrl_c_stops_a_loop(loop):
    words = [sys.executable, "-m", "legacy_nn", "th", "-e", f"print('started') {loop}"]
    # A shell that runs the tests in the background has told its children to ignore Ctrl-C.
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
