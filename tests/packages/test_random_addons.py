"""The random layers of the add-on packages, which no recording can show."""

import io

import pytest
import torch

import legacy_nn
from legacy_nn import LayerError, nn
from legacy_nn.packages import dpnn, inn, texture_nets

pytestmark = pytest.mark.usefixtures("doubles")

LINEAR_IN_THE_INPUT = [
    lambda: dpnn.TotalDropout(0.5),
    lambda: dpnn.SpatialRegionDropout(0.4),
    lambda: dpnn.SpatialUniformCrop(3, 4),
    lambda: dpnn.SpatialUniformCrop(3, 4, {"min": 0.7, "max": 1.5}),
]


@pytest.mark.parametrize("make", LINEAR_IN_THE_INPUT)
def test_backward_uses_the_draw_of_forward(make, device):
    layer, x = make().to(device), torch.randn(4, 2, 6, 7, device=device)
    for _ in range(6):
        y = layer.forward(x)
        gradient = torch.randn_like(y)
        torch.testing.assert_close((layer.backward(x, gradient) * x).sum(), (gradient * y).sum())


def test_backward_leaves_the_generator_alone():
    def later_draw(with_backward):
        torch.manual_seed(1)
        layer, x = dpnn.SpatialRegionDropout(), torch.ones(1, 5, 5)
        layer.forward(x)
        torch.rand(3)
        if with_backward:
            layer.backward(x, x)
        return torch.rand(())

    assert later_draw(True) == later_draw(False)


def test_total_dropout_drops_all_or_nothing():
    layer = dpnn.TotalDropout(0.3)
    sums = torch.stack([layer.forward(torch.ones(4)).sum() for _ in range(1000)])
    assert set(sums.tolist()) == {0, 4}
    assert layer.noise * 4 == sums[-1]
    assert (sums == 0).double().mean() == pytest.approx(0.3, abs=0.05)


def test_region_dropout_clears_one_of_four_sides():
    layer = dpnn.SpatialRegionDropout(0.25)
    seen = {tuple(layer.forward(torch.ones(1, 4, 9)).flatten().tolist()) for _ in range(60)}
    sides = torch.full((4, 4, 9), 1 / 0.75)
    sides[0, :1] = sides[1, -1:] = sides[2, :, :2] = sides[3, :, -2:] = 0
    assert seen == set(map(tuple, sides.flatten(1).tolist()))


def test_crops_start_anywhere_but_the_last_place():
    crops = dpnn.SpatialUniformCrop(2, 3).forward(torch.arange(30.0).view(5, 6).expand(300, 1, 5, 6))
    corners = crops[:, 0, 0, 0]
    assert set(corners.tolist()) == {6 * row + column for row in range(3) for column in range(3)}
    assert (crops[:, 0] - corners[:, None, None] == torch.tensor([[0, 1, 2], [6, 7, 8]])).all()


def test_color_shifts_have_their_spread():
    x = torch.zeros(4000, 2, 1, 2)
    shifts = dpnn.SimpleColorTransform(2, torch.tensor([1.0, 3.0])).forward(x)
    assert (shifts[..., 0] == shifts[..., 1]).all()
    assert shifts.amax((0, 2, 3)).tolist() == pytest.approx([1, 3], abs=0.02)
    assert shifts.amin((0, 2, 3)).tolist() == pytest.approx([-1, -3], abs=0.02)

    vectors = torch.tensor([[0.6, -0.8], [0.8, 0.6]])
    shifts = dpnn.PCAColorTransform(2, vectors, torch.tensor([2.0, 0.5]), 0.1).forward(x)
    assert (shifts[:, :, 0, 0] @ vectors).std(0).tolist() == pytest.approx([0.2, 0.05], rel=0.05)


@pytest.mark.parametrize(
    ("layer", "input", "slopes"),
    [
        (dpnn.ReinforceBernoulli(), [0.3], [1]),
        (dpnn.ReinforceCategorical(), [0.3, 0.7], [1, 0]),
        (dpnn.ReinforceNormal(0.5), [0.3], [1]),
        (dpnn.ReinforceGamma(0.5), [2.0], [0.5]),
    ],
)
def test_reinforce_estimates_the_gradient_of_the_expected_reward(layer, input, slopes):
    x = torch.tensor(input).expand(20_000, -1)
    layer.reinforce(layer.forward(x)[:, 0])
    assert (-layer.backward(x, torch.zeros_like(x)).mean(0)).tolist() == pytest.approx(slopes, abs=0.05)


@pytest.mark.parametrize(("layer", "slopes"), [(dpnn.ReinforceNormal(), [4, 1]), (dpnn.ReinforceGamma(), [1.25, 6])])
def test_reinforce_reaches_both_parameters(layer, slopes):
    # The expected square is mean^2 + stdev^2, or shape * (shape + 1) * scale^2.
    pair = [torch.full((200_000, 1), 2.0), torch.full((200_000, 1), 0.5)]
    layer.reinforce(layer.forward(pair)[:, 0] ** 2)
    assert [-float(part.mean()) for part in layer.backward(pair, pair[0])] == pytest.approx(slopes, rel=0.1)


def test_the_reward_criterion_reaches_the_samplers():
    sampler = dpnn.ReinforceNormal(0.1)
    model = nn.Sequential().add(nn.Sequential().add(sampler))
    with pytest.raises(LayerError, match="reinforce"):
        model(torch.zeros(2, 2), torch.zeros(2, 2))
    dpnn.VRClassReward(model, 2)([torch.eye(2), torch.full((2, 1), 0.5)], torch.tensor([1, 1]))
    assert sampler.reward.tolist() == [0.75, -0.25]


def test_nce_draws_from_the_unigrams_and_saves_a_sampler_that_does():
    unigrams = torch.tensor([0.1, 0.2, 0.05, 0.65])
    layer, file = dpnn.NCEModule(2, 4, 5000, unigrams), io.BytesIO()
    priors = layer.forward([torch.randn(1, 2), torch.tensor([1])])[3]
    torch.testing.assert_close(priors[0, :, None].isclose(unigrams).double().mean(0), unigrams, rtol=0, atol=0.03)

    legacy_nn.save(file, layer)
    file.seek(0)
    sampler = legacy_nn.load(file).aliasmultinomial
    torch.testing.assert_close(sampler.q.index_add(0, sampler.J - 1, 1 - sampler.q) / 4, unigrams)


@pytest.mark.parametrize("is_shared", [True, False])
def test_nce_scores_the_noise_that_its_sampler_gives(is_shared):
    layer, x = dpnn.NCEModule(2, 4, 2, torch.ones(4), 1), torch.randn(1, 2)
    layer.batchnoise = is_shared
    layer.noiseSample = lambda sampleidx, batchsize, k: torch.tensor([[4, 2]])
    output = layer.forward(pair := [x, torch.tensor([3])])
    assert layer.sampleidx.tolist() == ([4, 2, 3] if is_shared else [[3, 4, 2]])
    scores = (layer.weight @ x[0] + layer.bias).exp()
    torch.testing.assert_close(output[1][0], scores[[3, 1]])
    layer.backward(pair, [torch.ones_like(part) for part in output])
    torch.testing.assert_close(layer.gradBias, scores * torch.tensor([0, 1, 1, 1]))


def test_texture_noise_is_drawn_in_both_modes():
    x = torch.full((2, 5, 30, 30), 7.0)
    filled = texture_nets.NoiseFill(2).evaluate().forward(x)
    assert (filled[:, :3] == 7).all()
    assert filled[:, 3:].mean() == pytest.approx(0.5, abs=0.03)

    noise = texture_nets.GenNoise(2).evaluate().forward(x)
    assert noise.shape == (2, 2, 30, 30)
    assert noise.std() == pytest.approx(1, abs=0.05)


def test_the_first_gen_noise_overwrites_three_planes():
    layer, x = texture_nets.GenNoise(None), torch.full((2, 5, 30, 30), 7.0)
    assert layer.forward(x) is x
    assert (x[:, 3:] == 7).all()
    assert x[:, :3].mean() == pytest.approx(0.5, abs=0.03)


def test_stochastic_pooling_draws_in_proportion():
    # The second window sticks out, and holds only the last column.
    x = torch.tensor([[1.0, 0, 2], [3, 4, 0]]).expand(5000, 1, 2, 3)
    layer = inn.SpatialStochasticPooling(2, 2)
    y = layer.forward(x)
    assert [(y[:, 0, 0, 0] == value).double().mean() for value in (0, 1, 3, 4)] == pytest.approx(
        [0, 1 / 8, 3 / 8, 4 / 8], abs=0.02
    )
    torch.testing.assert_close((layer.backward(x, torch.ones_like(y)) * x).sum((2, 3)), y.sum((2, 3)))
    assert layer.evaluate().forward(x[0]).tolist() == [[[26 / 8, 2]]]
