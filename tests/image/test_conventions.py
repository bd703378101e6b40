import pytest
import torch

from legacy_nn import image


def test_a_destination_is_filled_and_may_be_the_source():
    picture = torch.tensor([[1.0, 2], [3, 4]])
    assert image.hflip(picture, picture) is picture
    assert picture.tolist() == [[2, 1], [4, 3]]
    assert image.crop(torch.empty(1, 2), picture, 0, 1).tolist() == [[4, 3]]


@pytest.mark.parametrize(
    "call", [lambda x: image.scale(x, 1, 1), lambda x: image.crop(x, 0, 0, 1, 1), image.hflip, image.toDisplayTensor]
)
def test_a_result_never_shares_the_source(call):
    picture = torch.ones(1, 1)
    call(picture).fill_(5)
    assert picture.item() == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: image.scale(x, "big"), "a size is"),
        (lambda x: image.scale(x, 2, 2, "lanczos"), "one of bilinear, bicubic, simple"),
        (lambda x: image.scale(x[None], 2, 2), "planes x height x width"),
        (lambda x: image.crop(x, "c", 5, 5), "outside the picture, 4x4"),
        (lambda x: image.rgb2hsv(x[:2]), "3 x height x width"),
        (lambda x: image.rgb2lab(x.byte()), "give floats"),
        (lambda x: image.y2jet(x[0] * 0), "count from 1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(torch.ones(3, 4, 4))


def test_text_is_drawn_in_cells_that_wrap_and_are_cut_at_the_edges():
    blank, options = torch.zeros(3, 30, 16), {"color": (255, 0, 0), "bg": (0, 0, 255)}
    red, _, blue = image.drawText(blank, "HHH", 2, 1, options)
    covered = torch.zeros(30, 16)
    covered[1:12, 2:14] = covered[12:23, :6] = 1
    assert torch.equal(red + blue, covered)
    assert red[1:12, 2:8].any() and torch.equal(red[1:12, 2:8], red[12:23, :6])
    assert torch.equal(image.drawText(blank, "H", -2, -3)[0, :8, :4], red[4:12, 4:8])
    assert not blank.any()
