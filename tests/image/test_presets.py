"""The presets, against each release's own Lua."""

import pytest
import torch
from locations import DATA
from PIL import Image

import legacy_nn
from legacy_nn import image

PICTURE = DATA / "image" / "picture.jpg"
RECORDED = legacy_nn.load(DATA / "image" / "presets.t7")


def preset_for(release):
    name, _, method = release.partition(" ")
    return image.preset(name, checkpoint={"opt": {"preprocessing": method}} if method else None)


@pytest.mark.parametrize("release", sorted(RECORDED["releases"]))
def test_the_way_there(release):
    turned = image.load(PICTURE, 3, "byte").transpose(1, 2)
    for picture, theirs in zip([PICTURE, turned], RECORDED["releases"][release]["prepared"], strict=True):
        ours = preset_for(release)(picture)
        assert list(ours.shape) == theirs["shape"]
        torch.testing.assert_close(ours.flatten()[:: theirs["step"]], theirs["samples"], rtol=0, atol=1e-6)


@pytest.mark.parametrize("release", sorted(name for name, ways in RECORDED["releases"].items() if "restored" in ways))
def test_the_way_back(release):
    ours = preset_for(release).restore(RECORDED["output"], RECORDED["input"])
    torch.testing.assert_close(ours, RECORDED["releases"][release]["restored"], rtol=0, atol=1e-6)


def test_dcgan_gives_a_grid_and_takes_no_picture():
    torch.testing.assert_close(image.preset("dcgan").restore(RECORDED["batch"]), RECORDED["grid"])
    with pytest.raises(ValueError, match="takes noise"):
        image.preset("dcgan")(PICTURE)


def test_every_form_of_a_picture_gives_the_same():
    prepare = image.preset("openface")
    with Image.open(PICTURE) as opened:
        for picture in (str(PICTURE), opened, image.load(PICTURE), image.load(PICTURE, 3, "byte")):
            assert torch.equal(prepare(picture), prepare(PICTURE))
    assert prepare(torch.rand(5, 4)).shape == (3, 96, 96)
    with pytest.raises(image.PictureError, match="up to 4 planes"):
        prepare(torch.rand(20, 30, 3))


def test_another_size():
    assert image.preset("fast-neural-style", 106)(PICTURE).shape == (3, 58, 106)
    assert image.preset("fast-neural-style", 0)(PICTURE).shape == (3, 29, 53)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"one of fb\.resnet, .*not 'vgg'"):
        image.preset("vgg")
    with pytest.raises(TypeError, match="added to its input"):
        image.preset("vdsr").restore(RECORDED["output"])
    with pytest.raises(ValueError, match="7x3x2x2, is not one picture"):
        image.preset("pix2pix").restore(RECORDED["batch"])
