import gzip
import io
import os
import pickle

import numpy as np
import pytest
import torch
from locations import RECORDED
from torch.utils.data import DataLoader, TensorDataset

import legacy_nn
from legacy_nn import FormatError, LazyTensor, Storage, Table, nn
from legacy_nn.t7 import decoding, lazy
from legacy_nn.t7.sharing import storage_key

BLOCK = torch.arange(7 * 5 * 6.0).view(7, 5, 6)
VIEWS = {
    "contiguous": BLOCK,
    "permuted": BLOCK.view(6, 7, 5).permute(1, 2, 0),
    "narrowed": torch.arange(2000.0).view(10, 10, 20)[2:9, ::2, 3:9],
    "expanded": BLOCK[:, :1].expand(7, 5, 6),
    "bytes": BLOCK.byte(),
}
MASK = torch.tensor([True, False, False, True, True, False, True])
at = np.s_
INDICES = [
    *(at[3], at[-1], np.int64(2), torch.tensor(4), at[:], at[2:5], at[::3], at[5:2], at[...], at[None], at[1, 2, 3]),
    *(at[:, 1], at[..., -2], at[1:4, None, ::2], [4, 0, 4, -1], [], np.array([1, 6]), torch.tensor([[0, 1], [6, 0]])),
    *(MASK, MASK.numpy(), at[MASK, 1:3], at[:, [3, 1]], at[..., [5, 0]], at[[1, 2], :, [0, 5]], at[2, :, [1, 3]]),
    *(at[None, 1:, [0, 1], [2, 3]], at[[1, 2], 0, [0, 5]], BLOCK[:, :, 0] > 100, range(2, 5), True),
]


@pytest.fixture
def stored(tmp_path):
    def store(value, mode="binary"):
        legacy_nn.save(tmp_path / "data.t7", value, mode)
        return tmp_path / "data.t7"

    return store


@pytest.mark.parametrize("mode", ["binary", "ascii"])
@pytest.mark.parametrize("name", VIEWS)
def test_indexing_gives_what_it_gives_on_a_tensor(stored, monkeypatch, name, mode):
    monkeypatch.setattr(lazy, "_NEARBY", 64)
    monkeypatch.setattr(decoding, "_TEXT_PIECE", 50)
    view = VIEWS[name]
    tensor = legacy_nn.load(stored(view, mode), lazy=True)
    assert (type(tensor), tensor.shape, tensor.dtype, len(tensor)) == (LazyTensor, view.shape, view.dtype, 7)
    for index in INDICES:
        torch.testing.assert_close(tensor[index], view[index], msg=str(index))


@pytest.mark.parametrize("index", [7, -8, [0, 7], MASK[:3], at[0, 0, 0, 0], [0.5]], ids=str)
def test_an_index_that_does_not_fit_is_refused(stored, index):
    with pytest.raises(IndexError):
        legacy_nn.load(stored(BLOCK), lazy=True)[index]


@pytest.mark.parametrize("path", sorted((RECORDED / "formats" / "data").glob("*.t7")), ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore:.*holds . values")
def test_a_lazy_value_saves_as_the_eager_one_does(path):
    files = io.BytesIO(), io.BytesIO()
    for file, is_lazy in zip(files, (False, True), strict=True):
        legacy_nn.save(file, legacy_nn.load(path, lazy=is_lazy))
    assert files[0].getvalue() == files[1].getvalue()


def test_layers_are_read_and_the_data_beside_them_is_not(stored):
    labels = torch.tensor([1, 2, 1, 1, 3, 2, 1])
    value = {"model": nn.Linear(6, 2), "data": BLOCK, "labels": labels, "sizes": Storage([4, 5])}
    got = legacy_nn.load(stored(value), lazy=True)
    assert torch.equal(got["model"].forward(got["data"][0]), value["model"].forward(BLOCK[0]))
    assert torch.equal(got["data"][got["labels"] == 2], BLOCK[labels == 2])
    assert (np.asarray(got["labels"]).tolist(), list(got["sizes"])) == (labels.tolist(), [4, 5])


@pytest.mark.slow
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_of_a_data_loader_read_rows(stored, start):
    data = legacy_nn.load(stored(BLOCK), lazy=True)
    assert torch.equal(data[0], BLOCK[0])
    loader = DataLoader(TensorDataset(data), batch_size=2, num_workers=2, multiprocessing_context=start)
    assert torch.equal(torch.cat([batch for (batch,) in loader]), BLOCK)


def overwrite(path):
    with open(path, "r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"1234")


@pytest.mark.parametrize(
    "change", [overwrite, lambda path: os.truncate(path, 100), lambda p: legacy_nn.save(p, -BLOCK)]
)
def test_a_file_that_changes_gives_an_error(stored, change):
    tensor = legacy_nn.load(path := stored(BLOCK), lazy=True)
    change(path)
    for reader in (tensor, pickle.loads(pickle.dumps(tensor))):
        with pytest.raises(FormatError, match="has changed since it was loaded"):
            reader[-1]


def test_the_file_is_found_from_another_folder_and_after_it_was_closed(stored, monkeypatch):
    monkeypatch.chdir(stored(BLOCK).parent)
    with open("data.t7", "rb") as file:
        tensor = legacy_nn.load(file, lazy=True)
    monkeypatch.chdir("..")
    assert torch.equal(tensor[1], BLOCK[1])


def test_a_stream_is_read_whole_with_a_warning(stored):
    packed = io.BytesIO(gzip.compress(stored([BLOCK]).read_bytes()))
    with pytest.warns(UserWarning, match="in spite of `lazy`"):
        got = legacy_nn.load(gzip.GzipFile(fileobj=packed), lazy=True)
    assert torch.equal(got[0], BLOCK)


class Counting(io.BytesIO):
    count = 0

    def readinto(self, buffer):
        self.count += len(buffer)
        return super().readinto(buffer)


def test_a_key_reads_only_its_storages_and_keeps_their_ties(stored):
    part = {"a.b": [BLOCK, BLOCK[1:].transpose(0, 1)], "keyed": Table([(BLOCK, 1)])}
    file = Counting(stored({"other": torch.ones(10_000), "model": nn.Linear(50, 50), "part": part}).read_bytes())
    got = legacy_nn.load(file, key="part")
    assert file.count == BLOCK.nbytes
    whole, view = got["a.b"]
    assert torch.equal(view, part["a.b"][1]) and storage_key(view) == storage_key(whole) and got["keyed"][whole] == 1


def test_a_key_leads_through_lists_and_layers(stored):
    model = nn.Sequential().add(nn.Tanh()).add(nn.Linear(2, 2))
    path = stored({"nets": [model], "epoch": 3})
    assert legacy_nn.load(path, key="epoch") == 3
    assert torch.equal(legacy_nn.load(path, key="nets.1.modules.2").weight, model.get(2).weight)
    assert legacy_nn.load(path, key="nets.1.modules.2.bias", device="meta").is_meta
    assert isinstance(legacy_nn.load(path, key="nets.1.modules.2.bias", lazy=True), LazyTensor)
    with pytest.raises(LookupError, match="it has nets, epoch"):
        legacy_nn.load(path, key="net")
