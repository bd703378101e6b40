"""Pictures that Torch7 could not read, and bad ones."""

import numpy as np
import pytest
import torch
from locations import DATA
from PIL import Image

from legacy_nn import image
from legacy_nn.files.pictures import Preprocessing

DEEP = DATA / "image" / "deep"
# What each file in that folder holds. The grey ones hold the red plane.
LEVELS = (torch.arange(18).view(2, 3, 3) * 3001 + 7).permute(2, 0, 1)


@pytest.mark.parametrize("name", ["little.tif", "big.tif", "deflated.tif", "keyed.png", "white-is-zero.tif"])
def test_sixteen_bits_keep_their_depth(name):
    loaded = image.load(DEEP / name)
    torch.testing.assert_close(loaded, LEVELS[: len(loaded)] / 65535, rtol=0, atol=1e-7)


@pytest.mark.parametrize(("magic", "planes"), [(b"P5", 1), (b"P6", 3)])
@pytest.mark.parametrize("white", [65535, 1023])
def test_netpbm_runs_to_its_stated_maximum(tmp_path, magic, planes, white):
    levels = LEVELS[:planes] % (white + 1)
    pixels = levels.permute(1, 2, 0).numpy().astype(">u2").tobytes()
    (tmp_path / "deep").write_bytes(b"%s 3 2 %d\n%s" % (magic, white, pixels))
    torch.testing.assert_close(image.load(tmp_path / "deep"), levels / white, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["planar.tif", "signed.tif", "unsigned32.tif", "colour-floats.tif"])
def test_what_would_be_misread_is_refused_by_name(name):
    with pytest.raises(image.PictureError, match=name):
        image.load(DEEP / name)


def test_floats_are_taken_as_they_are(tmp_path):
    path, row = tmp_path / "floats.tif", [-3, 0.25, 153, 255]
    Image.fromarray(np.array([row] * 4, np.float32)).save(path)
    assert image.load(path)[0, 0].tolist() == row
    assert Preprocessing(size=(4,)).read(path, 1)[0, 0].tolist() == row
    with pytest.raises(image.PictureError, match=r"outside 0\.\.1"):
        image.load(path, 1, "byte")
    Image.fromarray(np.array([[np.nan]], np.float32)).save(path)
    with pytest.raises(image.PictureError, match=r"floats\.tif: it holds NaN"):
        image.load(path)


def test_the_command_lays_deep_transparency_on_white(tmp_path):
    Image.fromarray(np.array([[0, 13107]], np.uint16)).save(tmp_path / "grey.png", transparency=0)
    assert Preprocessing().read(tmp_path / "grey.png", 1).flatten().tolist() == pytest.approx([1, 0.2])
    expected = LEVELS / 65535
    expected[:, 0, 0] = 1
    torch.testing.assert_close(Preprocessing().read(DEEP / "keyed.png", 3), expected)


def test_damaged_and_unknown_files_are_named(tmp_path):
    whole = (DATA / "image" / "picture.jpg").read_bytes()
    for name, contents in {"cut.jpg": whole[:900], "empty.png": b"", "notes": b"words"}.items():
        (tmp_path / name).write_bytes(contents)
        with pytest.raises(image.PictureError, match=name):
            image.load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        image.load(tmp_path / "missing.png")


def test_supported_suffixes():
    assert [image.is_supported(suffix) for suffix in ("jpg", "PNG", "txt", "pdf")] == [True, True, False, False]


def test_compressing_and_back():
    picture = torch.randint(256, (4, 5, 6), dtype=torch.uint8)
    assert torch.equal(image.decompress(image.compressPNG(picture), None, "byte"), picture)
    assert len(image.compressJPG(picture[:3], 10)) < len(image.compressJPG(picture[:3], 100))
    with pytest.raises(image.PictureError, match="no JPEG"):
        image.decompressJPG(image.compressPNG(picture))


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (tmp_path / "old.png").write_text("old")
    for picture in (torch.full((2, 2), torch.nan), torch.zeros(5, 2, 2), torch.zeros(1, 3, 2, 2)):
        with pytest.raises(ValueError, match=r"NaN|planes"):
            image.save(tmp_path / "old.png", picture)
    assert (tmp_path / "old.png").read_text() == "old"
