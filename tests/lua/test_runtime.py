"""The border between Lua and Python: errors, memory and the guard."""

import gc
import pickle
import weakref

import pytest
import torch

from legacy_nn.lua.runtime import LuaError, Runtime


@pytest.fixture
def runtime():
    return Runtime()


def test_tensors_and_several_results_cross_both_ways(runtime):
    x = torch.ones(3)
    same, total, nothing = runtime.execute("local x = ... return x:mul(2), x:sum(), nil", x)
    assert same is x
    assert (x.tolist(), total, nothing) == ([2, 2, 2], 6, None)


def test_python_attributes_are_hidden(runtime):
    assert runtime.execute("local x = ... return x.shape, x.__class__, python", torch.ones(1)) == (None, None, None)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("error('mine')", "mine"),
        ("local y = x + nil", "invalid arguments"),
        ("x:add(torch.ones(2))", "inconsistent tensor size"),
        ("x:add(0.5, nil)", "invalid arguments to add: DoubleTensor number nil"),
        ("x:add(x:float())", "invalid arguments to add: DoubleTensor FloatTensor"),
        ("x[4] = 1", "index 4 out of range"),
        ("x[{{1, 'a'}}] = 1", "number expected, got string"),
        ("x:index(1, torch.LongTensor{9})", "out of range"),
        ("x:apply(function() error('inside') end)", "inside"),
        ("torch.Tensor(2^50)", "memory"),
        ("torch.DiskFile('no such file')", "no such file"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("coroutine.wrap(function() return x[9] end)()", "index 9 out of range"),
        ("require('no_such_rock').go()", "no_such_rock.go is missing"),
        ("require('ffi').C.puts('a')", "puts is C code"),
    ],
)
def test_an_error_names_the_line_and_the_state_lives_on(runtime, statement, message):
    with pytest.raises(LuaError, match=rf"^script\.lua:2: .*{message}"):
        runtime.execute(f"local x = torch.ones(3)\n{statement}", name="@script.lua")
    assert runtime.execute("return torch.ones(3):sum()") == 3


def test_an_error_keeps_its_cause_and_traceback(runtime):
    with pytest.raises(LuaError) as caught:
        runtime.execute("local function inner() torch.ones(1):size(2) end\ninner()", name="@a.lua")
    assert isinstance(caught.value.__cause__, IndexError)
    assert "a.lua:2: in main chunk" in pickle.loads(pickle.dumps(caught.value)).traceback


def test_pcall_and_resume_give_a_message(runtime):
    code = """local function f() return torch.ones(1)[2] end
              return select(2, pcall(f)), select(2, coroutine.resume(coroutine.create(f)))"""
    assert runtime.execute(code, name="@a.lua") == ("a.lua:1: index 2 out of range of a dimension of size 1",) * 2


def test_an_error_value_survives_a_passage_through_python(runtime):
    through_python = runtime.function(runtime.call)
    assert runtime.execute("return select(2, pcall(..., error, {code = 7})).code", through_python) == 7


def test_bytecode_is_never_loaded(runtime):
    assert runtime.execute("return load(string.dump(function() end))") == (
        None,
        "Lua bytecode is never loaded: use its source",
    )


def test_short_lived_objects_never_come_back_as_others(runtime):
    """lupa's weak cache of wrappers races with Lua's incremental collector, unless we prevent it."""
    code = """local box, unbox = ...
              collectgarbage('setpause', 100)
              local wrong = 0
              for i = 1, 30000 do
                 local kept, _ = box(i), {box(-1), tostring(i)}
                 if unbox(kept) ~= i or torch.Tensor(1):fill(i)[1] ~= i then wrong = wrong + 1 end
              end
              return wrong"""
    assert runtime.execute(code, runtime.function(lambda i: [i]), runtime.function(lambda box: box[0])) == 0


@pytest.mark.parametrize("step", ["x:clone()", "x + x", "x[1]", "x:t():narrow(1, 1, 2)", "x:size()"])
def test_memory_stays_flat(runtime, step):
    loop = runtime.execute(f"local x = torch.ones(4, 4) return function(n) for _ = 1, n do local y = {step} end end")
    runtime.call(loop, 1000)
    objects = len(gc.get_objects())
    runtime.call(loop, 10_000)
    assert len(gc.get_objects()) < objects + 3 * runtime.execute("return collectgarbage('count')") + 1000


def test_large_tensors_are_freed_though_lua_cannot_see_their_size(runtime):
    alive, most = weakref.WeakValueDictionary(), 0

    def watch(x):
        nonlocal most
        alive[id(x)] = x
        most = max(most, len(alive))

    runtime.execute("for _ = 1, 100 do (...)(torch.ByteTensor(2^24)) end", runtime.function(watch))
    assert most <= 6


@pytest.mark.parametrize(
    "statement",
    [
        "io.open('made', 'w')",
        "io.output('made')",
        "io.popen('touch made')",
        "os.execute('touch made')",
        "os.rename('kept', 'made')",
        "os.remove('kept')",
        "os.exit()",
        "torch.save('made', 1)",
        "torch.DiskFile('made', 'w')",
        "torch.PipeFile('touch made')",
        "torch.ByteStorage('made', true, 1)",
        "require('paths').mkdir('made')",
        "require('lfs').mkdir('made')",
        "require('sys').execute('touch made')",
        "require('image').save('made.png', torch.ones(2, 2))",
    ],
)
def test_the_guard_stops_programs_and_writing(runtime, tmp_path, monkeypatch, statement):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept").write_text("text")
    with runtime.guarded():
        assert runtime.execute("return io.open('kept'):read()") == "text"
        with pytest.raises(LuaError, match="not allowed while Lua classes are being loaded"):
            runtime.execute(statement)
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
    assert runtime.execute("return io.open('made', 'w'):close()")


def test_runtimes_share_nothing():
    one, other = Runtime(), Runtime()
    one.execute("torch.setdefaulttensortype('torch.FloatTensor') function torch.DoubleTensor.mine() end")
    assert other.execute("return torch.ones(1):type(), torch.ones(1).mine") == ("torch.DoubleTensor", None)


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"#!/usr/bin/env th\r\n", b"-- caf\xe9\r\n"])
def test_files_run_as_editors_saved_them(runtime, tmp_path, start):
    script = tmp_path / "naïve name.lua"
    script.write_bytes(start + b"local goto = '\\.'\r\nreturn goto")
    assert runtime.run_file(script) == "."
