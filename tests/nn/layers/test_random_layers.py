import pytest
import torch

from legacy_nn import nn

RANDOM = {
    "Dropout": lambda: nn.Dropout(0.3),
    "Dropout v1": lambda: nn.Dropout(0.3, True),
    "SpatialDropout": lambda: nn.SpatialDropout(0.3),
    "VolumetricDropout": lambda: nn.VolumetricDropout(0.3),
    "RReLU": lambda: nn.RReLU(),
    "WhiteNoise": lambda: nn.WhiteNoise(1, 2),
}
# The legacy face keeps its draw, and the formula is what a converted model runs.
both_faces = pytest.mark.parametrize("run", [lambda m, x: m.forward(x), lambda m, x: m.formula()(x)])


@pytest.mark.parametrize("name", RANDOM)
def test_draws_follow_the_seed(name, device):
    layer, x = RANDOM[name]().to(device), torch.randn(20, 4, 3, 3, device=device)
    torch.manual_seed(5)
    first, second = layer.forward(x), layer.forward(x)
    torch.manual_seed(5)
    assert torch.equal(layer.forward(x), first)
    assert not torch.equal(first, second)


@pytest.mark.parametrize("name", [name for name in RANDOM if name != "WhiteNoise"])
def test_backward_uses_the_draw_of_forward(name, device):
    layer = RANDOM[name]().to(device)
    x, gradient = torch.randn(2, 20, 4, 3, 3, device=device)
    slopes = layer.forward(x) / x
    torch.testing.assert_close(layer.noise.expand_as(x), slopes)
    torch.testing.assert_close(layer.backward(x, gradient), gradient * slopes)


@both_faces
@pytest.mark.parametrize(("v1", "kept"), [(False, 1 / 0.7), (True, 1)])
def test_dropout_zeroes_its_share_and_scales_the_rest(run, v1, kept):
    y = run(nn.Dropout(0.3, v1), torch.ones(100_000))
    assert y.unique().tolist() == pytest.approx([0, kept])
    assert (y == 0).float().mean() == pytest.approx(0.3, abs=0.006)


@both_faces
@pytest.mark.parametrize(
    ("name", "shape", "dims"),
    [
        ("SpatialDropout", (20_000, 2, 3), 2),
        ("SpatialDropout", (100, 200, 2, 3), 2),
        ("VolumetricDropout", (20_000, 2, 2, 3), 3),
        ("VolumetricDropout", (100, 200, 2, 2, 3), 3),
    ],
)
def test_plane_dropout_zeroes_whole_planes_without_scaling(run, name, shape, dims):
    planes = run(RANDOM[name](), torch.ones(shape)).flatten(-dims).mean(-1)
    assert planes.unique().tolist() == [0, 1]
    assert planes.mean() == pytest.approx(0.7, abs=0.015)


@both_faces
def test_rrelu_slopes_are_uniform_and_spare_positive_input(run):
    y = run(nn.RReLU(0.1, 0.4), torch.tensor([-1.0, 1.0]).repeat(50_000, 1))
    slopes = -y[:, 0]
    assert (y[:, 1] == 1).all()
    assert slopes.quantile(torch.tensor([0, 0.25, 0.5, 1])).tolist() == pytest.approx([0.1, 0.175, 0.25, 0.4], abs=3e-3)


@both_faces
def test_white_noise_has_its_mean_and_deviation(run):
    noise = run(nn.WhiteNoise(1, 2), torch.full((100_000,), 5.0)) - 5
    assert (noise.mean(), noise.std()) == pytest.approx((1, 2), abs=0.025)


@both_faces
@pytest.mark.parametrize("layer", [nn.Dropout(0.5, None, None, True), nn.SpatialDropout(0.5, True)])
def test_stochastic_inference_drops_in_evaluation(run, layer):
    assert (run(layer.evaluate(), torch.ones(10_000, 1, 1)) == 0).float().mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("layer", [nn.Dropout(0.5, False, True), nn.RReLU(None, None, True)])
def test_in_place_noise_overwrites_the_input_but_not_gradOutput(layer):
    x, gradient = -torch.ones(100), torch.ones(100)
    layer.forward(x)
    assert torch.equal(x, -layer.noise)
    assert torch.equal(layer.backward(x, gradient), layer.noise)
    assert (gradient == 1).all()


def test_lazy_dropout_keeps_its_mask_until_backward():
    layer, x = nn.Dropout(lazy=True), torch.ones(4, 50)
    first = layer.forward(x)
    assert torch.equal(layer.forward(x), first)
    assert torch.equal(layer.backward(x, x), first)
    assert not torch.equal(layer.forward(x), first)


def test_mono_dropout_gives_every_sample_one_mask_as_the_batch_shrinks():
    layer = nn.Dropout(lazy=True, mono=True)
    y = torch.cat([layer.forward(torch.ones(4, 50)), layer.forward(torch.ones(2, 50))])
    assert (y == y[0]).all()
    assert y.unique().tolist() == [0, 2]


def test_a_mask_is_not_spread_over_another_size():
    layer = nn.Dropout()
    layer.forward(torch.ones(1, 5))
    with pytest.raises(RuntimeError, match="not drawn for an input of this size"):
        layer.backward(torch.ones(3, 5), torch.ones(3, 5))


@pytest.mark.parametrize("name", ["SpatialDropout", "VolumetricDropout", "WhiteNoise"])
def test_backward_in_evaluation_is_refused_as_in_torch7(name):
    layer, x = RANDOM[name]().evaluate(), torch.ones(2, 2, 2, 2)
    with pytest.raises(RuntimeError, match="only defined after training"):
        layer.backward(x, layer.forward(x))
