"""What to_torch gives is an ordinary torch.nn.Module."""

import copy
import pickle

import pytest
import torch
from making import chain, filled, fork, recorded
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn
from legacy_nn.convert import features, layer
from legacy_nn.nn.core.activity import map_tensors, tensors_of
from legacy_nn.nn.core.paths import walk

MODELS = ["resnet.basic-A", "openface.nn4", "pix2pix.unet", "char-rnn.lstm", "enet", "autoencoder.tied", "text-cnn"]


def fresh(x):
    return map_tensors(torch.clone, x)


def test_a_plain_network_is_all_stock_layers():
    net = legacy_nn.to_torch(recorded("vgg-loadcaffe")[0])
    assert all(type(module).__module__.startswith("torch.nn") for module in net.modules())
    assert type(net.conv1_1) is torch.nn.Conv2d


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_compiles_exports_and_pickles(name):
    model, x = recorded(name)
    net = legacy_nn.to_torch(model.evaluate())
    expected = model.forward(fresh(x))
    torch.compiler.reset()
    assert_close(torch.compile(net, fullgraph=True, backend="eager")(x), expected)
    assert_close(torch.export.export(net, (x,)).module()(x), expected)
    assert_close(net(x), expected)
    assert_close(pickle.loads(pickle.dumps(copy.deepcopy(net)))(x), expected)


@pytest.mark.parametrize("name", MODELS)
def test_trains_under_autocast_without_touching_the_legacy_model(name):
    model, x = recorded(name)
    before = model.float().evaluate().clone()
    x = map_tensors(torch.Tensor.float, x)
    net = legacy_nn.to_torch(model).train()
    with torch.autocast("cpu", torch.bfloat16):
        loss = sum(y.float().square().mean() for y in tensors_of(net(x)))
    loss.backward()
    assert all(parameter.grad is not None for parameter in net.parameters())
    torch.optim.SGD(net.parameters(), lr=1).step()
    assert_close(model.forward(fresh(x)), before.forward(fresh(x)), rtol=0, atol=0)


def test_one_step_matches_the_legacy_face(convert):
    model, x = recorded("resnet.basic-A-training")
    net = convert(model)
    net(x).square().sum().backward()
    torch.optim.SGD(net.parameters(), lr=0.01).step()
    model.zeroGradParameters()
    model.backward(x, 2 * model.forward(x))
    model.updateParameters(0.01)
    assert_close(net.eval()(x), model.evaluate().forward(x))


def test_spends_no_random_numbers_and_works_under_inference_mode():
    model = chain(nn.Linear(3, 2), nn.CMul(2))
    state = torch.get_rng_state()
    with torch.inference_mode():
        net = legacy_nn.to_torch(model)
    assert torch.equal(state, torch.get_rng_state())
    net(torch.ones(3)).sum().backward()
    assert net[1].weight.grad is not None


def test_each_layer_keeps_its_mode(convert):
    model = chain(nn.Linear(3, 3), nn.BatchNormalization(3), nn.Dropout(0.5, True), nn.Dropout()).training()
    model.get(2).evaluate()
    net = convert(model)
    assert [net.training, net[1].training, net[2].training] == [True, False, True]
    x = torch.randn(4, 3)
    assert_close(net.eval()(x), model.evaluate().forward(x))


def test_mixed_number_types(convert):
    model = chain(nn.Linear(3, 3), nn.DontCast(nn.Linear(3, 2), True), nn.CMul(2)).double()
    x = torch.randn(4, 3, dtype=torch.float64)
    assert_close(convert(model)(x), model.forward(x))


@pytest.mark.parametrize("shape", [(3, 6, 6), (1, 3, 6, 6), (2, 3, 5, 7)])
@pytest.mark.parametrize(
    "make",
    [nn.SoftMax, nn.LogSoftMax, lambda: nn.SpatialCrossMapLRN(3, 1), lambda: nn.SpatialUpSamplingNearest(2)],
)
def test_layers_that_depend_on_rank(make, shape):
    x = torch.randn(shape)
    for model in (make(), chain(nn.SpatialConvolution(3, 3, 1, 1), make())):
        assert_close(legacy_nn.to_torch(model)(x), model.forward(x))


def test_a_residual_sum_never_broadcasts(convert):
    model = chain(fork(nn.Identity(), nn.View(4, 1)), nn.CAddTable())
    x = torch.randn(4)
    assert_close(convert(model)(x), 2 * x)


def test_weight_norm_trains_direction_and_length(convert):
    model = nn.WeightNorm(nn.TemporalConvolution(3, 4, 2))
    net, x = convert(model), torch.randn(2, 5, 3)
    assert_close(net(x), model.forward(x))
    assert sorted(p.numel() for p in net.parameters()) == [4, 4, 24]


class TestTies:
    def trained(self, net, x):
        sum(y.square().sum() for y in tensors_of(net(x))).backward()
        torch.optim.SGD(net.parameters(), lr=0.1).step()
        return net(x)

    @pytest.mark.parametrize(
        ("view", "sizes"),
        [(lambda w: w, (4, 6)), (torch.t, (6, 4)), (lambda w: w.view(3, 8), (8, 3)), (lambda w: w[1:, 1:3], (2, 5))],
        ids=["same", "transposed", "reshaped", "part"],
    )
    def test_views_follow_their_source(self, convert, view, sizes):
        first, second = nn.Linear(4, 6, False), nn.Linear(*sizes, False)
        second.weight = view(first.weight)
        net = convert(filled(nn.ParallelTable(), first, second)).double()
        (weight,) = net.parameters()
        x = [torch.randn(4).double(), torch.randn(sizes[0]).double()]
        assert_close(self.trained(net, x), [weight @ x[0], view(weight) @ x[1]])

    def test_views_of_one_flat_vector_become_separate(self, convert):
        model, _ = recorded("siamese.flattened")
        parameters = list(convert(model).parameters())
        assert len(parameters) == len(model.parameters()[0]) // 2
        assert all(p.untyped_storage().nbytes() == p.numel() * p.element_size() for p in parameters)

    def test_interleaved_views_are_not_ties(self, convert):
        first, second, whole = nn.Linear(2, 3, False), nn.Linear(2, 3, False), torch.randn(3, 4)
        first.weight, second.weight = whole[:, :2], whole[:, 2:]
        assert len(list(convert(fork(first, second)).parameters())) == 2

    def test_partial_overlaps_are_refused(self):
        first, second, whole = nn.Linear(2, 2), nn.Linear(2, 2), torch.randn(3, 2)
        first.weight, second.weight = whole[:2], whole[1:]
        with pytest.raises(legacy_nn.ConversionError, match=r"nn.Linear at 2: its weight overlaps"):
            legacy_nn.to_torch(fork(first, second))


class TestMiddleLayers:
    @pytest.mark.parametrize("name", ["resnet.basic-B", "pix2pix.unet", "graph.nested", "openface.nn4"])
    def test_every_path_gives_what_the_legacy_face_does(self, name):
        model, x = recorded(name)
        paths = [path for path, _, module in walk(model.evaluate()) if path and type(module) is not nn.ConcatTable]
        assert_close(features(legacy_nn.to_torch(model), x, *paths), model.features(fresh(x), *paths))

    def test_names_and_gradients(self):
        model, x = recorded("vgg-loadcaffe")
        net = pickle.loads(pickle.dumps(legacy_nn.to_torch(model)))
        assert layer(net, "conv2_1") is layer(net, 6) is net.conv2_1
        (before_relu,) = features(net, x.requires_grad_(), "conv1_1")
        assert before_relu.min() < 0
        assert torch.autograd.grad(before_relu.sum(), x)[0].any()
        assert not net.conv1_1._forward_hooks
        with pytest.raises(LookupError, match=r"no layer 'conv9'.*conv1_1"):
            layer(net, "conv9")


@pytest.mark.slow
def test_a_graph_of_ten_thousand_nodes(convert):
    node = start = nn.Identity()()
    for _ in range(2500):
        node = nn.CAddTable()([nn.MulConstant(0.5)(nn.Tanh()(nn.Add(2)(node))), node])
    model, x = nn.gModule([start], [node]), torch.randn(2)
    assert_close(convert(model)(x), model.forward(x))


def test_lenient_layers_take_all_that_torch7s_do():
    model = chain(nn.SpatialConvolution(2, 3, 4, 4), nn.SpatialBatchNormalization(3))
    image = torch.randn(2, 4, 4)
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        legacy_nn.to_torch(model)(image[None])
    net = legacy_nn.to_torch(model, lenient=True)
    assert_close(net(image[None]), model.forward(image[None]))
    assert_close(net.eval()(image), model.evaluate().forward(image))


def test_a_layer_that_trains_by_a_reward_says_what_is_lost(convert):
    with pytest.warns(UserWarning, match="takes no reward"):
        net = convert(nn.ReinforceBernoulli().training())
    assert set(net(torch.full((100,), 0.5)).tolist()) == {0, 1}
