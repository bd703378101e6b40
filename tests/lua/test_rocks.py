"""The rocks that the Torch7 behind our recordings lacks, against their own manuals."""

import pytest
import torch

import legacy_nn
from legacy_nn.lua.runtime import LuaError, Runtime
from legacy_nn.t7.values import TdsHash, TdsVec


@pytest.fixture
def lua(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Runtime().execute


def test_a_hash_counts_its_entries_and_takes_any_word(lua):
    code = """local hash, sum = require('tds').Hash{new = 1, list = {4, 5}}, 0
              hash[3], hash.free, hash.new = 2, 7, nil
              for _, value in pairs(hash) do sum = sum + (tonumber(value) or #value) end
              return #hash, sum, hash.new, torch.type(hash.list)"""
    assert lua(code) == (3, 11, None, "tds.Vec")


def test_a_vec_has_holes_and_methods(lua):
    code = """local vec = require('tds').Vec(3, 1)
              vec:insert(2) vec:insert(1, 9) vec:sort(function(a, b) return a < b end)
              local text, last = vec:concat(','), vec:remove()
              vec[5] = 'a'
              return text, last, #vec, vec[4], vec[6]"""
    assert lua(code) == ("1,2,3,9", 9, 5, None, None)
    with pytest.raises(LuaError, match="tds holds only"):
        lua("require('tds').Vec():insert({})")


def test_tds_containers_load_and_save_as_themselves(lua):
    legacy_nn.save("in.t7", {"words": TdsHash({"é": TdsVec([1, 2])})})
    assert (
        lua("data = torch.load('in.t7') data.words['é']:insert(3) torch.save('out.t7', data) return #data.words") == 1
    )
    words = legacy_nn.load("out.t7")["words"]
    assert (type(words), type(words["é"]), words["é"]) == (TdsHash, TdsVec, [1, 2, 3])


def test_the_tester_counts_and_reports(lua):
    code = """local tester, suite = torch.Tester(), torch.TestSuite()
              function suite.good() tester:eq({torch.ones(2)}, {torch.ones(2) + 0.1}, 0.2) tester:assertError(error) end
              function suite.bad() tester:assertTensorEq(torch.ones(2), torch.zeros(2), 0.5, 'mine') end
              return tester:add(suite):run('good'), (pcall(tester.run, tester)), #tester.errors, tester.errors[1]"""
    *counts, report = lua(code)
    assert counts == [0, False, 1]
    assert report.startswith("bad\nmine\nassertTensorEq violation")


def test_an_atomic_counter_gives_the_value_before(lua):
    assert lua("local counter = require('tds').AtomicCounter() return counter:inc(), counter:get()") == (0, 1)


def test_threads_keep_their_own_globals_and_call_back_in_order(lua):
    code = """local pool, seen = require('threads').Threads(2, function(id) mine = 10 * id end), {}
              for i = 1, 3 do
                 pool:addjob(function(n) return mine + n end, function(sum) table.insert(seen, sum) end, i)
              end
              pool:synchronize()
              return table.concat(seen, ' '), mine, select(2, pcall(pool.addjob, pool, function() error('a', 0) end))"""
    assert lua(code) == ("11 22 13", None, "[thread 2 callback] a")


def test_each_worker_gets_the_classes_that_it_defines(lua):
    code = """local function define() torch.class('Loader') return torch.type(Loader()) end
              local _, results = require('threads').Threads(2, define)
              return results[1][1], results[2][1], Loader"""
    assert lua(code) == ("Loader", "Loader", None)


def test_a_worker_can_be_kept_a_job_ahead(lua):
    code = """local pool, latest = require('threads').Threads(1), nil
              for i = 1, 2 do pool:addjob(function() return i end, function(batch) latest = batch end) end
              pool:dojob()
              return latest"""
    assert lua(code) == 1


def test_hdf5_reads_whole_and_in_part_and_writes(lua):
    h5py = pytest.importorskip("h5py")
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("group/labels", data=[[1, 2, 3], [4, 5, 6]], dtype="uint32")
    code = """require 'hdf5'
              local labels = hdf5.open('in.h5', 'r'):read('/group/labels')
              local out = hdf5.open('out.h5', 'w')
              out:write('/', {x = torch.FloatTensor{1, 2}}) out:append('x', torch.FloatTensor{3}) out:close()
              return labels:all(), labels:partial({2, 2}, {1, 2}), labels:dataspaceSize()[2]"""
    whole, part, columns = lua(code)
    assert (whole.dtype, whole.sum(), part.tolist(), columns) == (torch.int32, 21, [[4, 5]], 3)
    with h5py.File("out.h5") as file:
        assert file["x"][()].tolist() == [1, 2, 3]


def test_utf8_splits_a_word_into_characters(lua):
    code = """local utf8, codes = require 'lua-utf8', {}
              for _, code in utf8.next, 'aé€😀' do table.insert(codes, code) end
              return utf8.len('aé€😀'), utf8.char(unpack(codes)) == 'aé€😀', unpack(codes)"""
    assert lua(code) == (4, True, *map(ord, "aé€😀"))


def test_ffi_stops_at_the_end_of_a_storage(lua):
    with pytest.raises(LuaError, match="outside the storage"):
        lua("require('ffi').copy(torch.CharTensor(2):data(), 'long')")


def test_optnet_and_display_do_nothing(lua):
    assert lua("return require('optnet').optimizeMemory(7), require('display').image({}, {win = 2})") == (7, 2)


def test_the_sample_pictures_say_that_they_are_stand_ins(lua):
    with pytest.warns(UserWarning, match="test pattern"):
        lena, fabio = lua("require 'image' return image.lena(), image.fabio()")
    assert (lena.shape, lena.dtype, fabio.shape) == ((3, 512, 512), torch.float64, (512, 512))
