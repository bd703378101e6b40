"""With PyTorch's compiler itself."""

import pytest
import torch
from making import chain, fork

from legacy_nn import LayerError, nn
from legacy_nn.compiling import CompileWarning, rewriting, whole
from legacy_nn.packages.fast_neural_style import InstanceNormalization


class Collecting(list):
    """A backend that keeps the graphs."""

    __hash__ = object.__hash__

    def __call__(self, graph, _):
        self.append(graph)
        return graph


def training(size):
    def script(model, randn):
        results = []
        for _ in range(3):
            x = randn(*size)
            model.zeroGradParameters()
            results += [model.forward(x), model.backward(x, randn(*model.output.shape))]
            model.updateParameters(0.01)
        return [results, model.evaluate().forward(x)]

    return script


@pytest.mark.slow
def test_only_a_new_shape_mode_or_structure_recompiles():
    graphs = Collecting()
    model = chain(nn.Linear(3, 3), nn.Dropout()).training().compile(backend=graphs)

    def count_after(batch=2):
        x = torch.ones(batch, 3)
        model.backward(x, model.forward(x), torch.rand(()).item())
        return len(graphs)

    assert count_after() == 2
    model.getParameters()[0].add_(1)
    model.get(1).bias = torch.ones(3)
    assert count_after() == 2
    assert count_after(batch=4) == 4
    model.evaluate().forward(torch.ones(2, 3))
    model.training()
    assert count_after() == 5
    model.add(nn.Tanh())
    assert count_after() == 7


@pytest.mark.slow
def test_inductor(agree):
    body = chain(nn.SpatialConvolution(4, 4, 3, 3, 1, 1, 1, 1), InstanceNormalization(4))
    model = chain(
        *(nn.SpatialConvolution(3, 4, 3, 3), nn.SpatialBatchNormalization(4), nn.ReLU(True)),
        *(fork(body, nn.Identity()), nn.CAddTable(True), nn.SpatialMaxPooling(2, 2)),
        *(nn.View(36), nn.Dropout(), nn.Linear(36, 2), nn.LogSoftMax()),
    )
    agree(model, training((2, 3, 8, 8)))


@pytest.mark.slow
@pytest.mark.gpu
def test_one_hot_keeps_its_type():
    model, indices = chain(nn.OneHot(5), nn.Linear(5, 3)).cuda().evaluate(), torch.tensor([1, 5], device="cuda")
    torch.testing.assert_close(model.clone().compile().forward(indices), model.forward(indices))


@pytest.mark.slow
def test_convolutions_through_the_fourier_transform(agree, monkeypatch):
    monkeypatch.setattr(rewriting, "_fft_pays", lambda *_: True)
    graphs = Collecting()
    model = chain(nn.SpatialConvolution(2, 3, 5, 3, 1, 1, 2, 1), nn.Tanh(), nn.SpatialConvolution(3, 2, 5, 5))
    agree(model, training((2, 2, 9, 9)), backend=graphs)
    assert ["fft_conv" in graph.code and "convolution." not in graph.code for graph in graphs] == [True] * 3


@pytest.mark.slow
def test_few_patches_are_cut_out_so_that_the_filters_stay_as_they_are(agree, monkeypatch):
    monkeypatch.setattr(rewriting, "_patches_pay", lambda _: True)
    graphs = Collecting()
    model = chain(
        *(nn.SpatialConvolution(2, 3, 5, 3, 2, 1, 2, 0), nn.Tanh()),
        nn.SpatialDilatedConvolution(3, 2, 2, 3, 1, 1, 0, 1, 3, 2),
    )
    agree(model.evaluate(), lambda model, randn: model.forward(randn(2, 2, 9, 11)), backend=graphs)
    assert [str(node.target).count("im2col") for node in graphs[0].graph.nodes].count(1) == 2


@pytest.mark.slow
def test_backward_under_autocast_keeps_the_precision_of_its_forward():
    model, x = chain(nn.SpatialConvolution(2, 3, 3, 3), nn.Tanh()).training(), torch.randn(2, 2, 5, 5)
    expected = model.backward(x, model.forward(x))
    output = model.compile().forward(x)
    with torch.autocast("cpu"):
        torch.testing.assert_close(model.backward(x, output), expected)


@pytest.mark.slow
def test_one_tensor_may_be_two_inputs_in_some_calls(agree):
    def script(model, randn):
        a, b = randn(2, 3), randn(2, 3)
        return [model.forward(pair) for pair in ([a, a], [a, a], [a, b], [b, a], [b, b])]

    agree(chain(nn.CSubTable(), nn.Tanh()), script)


@pytest.mark.gpu
def test_large_filters_take_the_fourier_transform_by_themselves():
    graphs = Collecting()
    model = chain(nn.SpatialConvolution(128, 128, 11, 11), nn.SpatialConvolution(128, 8, 1, 1)).cuda().evaluate()
    model.compile(backend=graphs).forward(torch.randn(16, 128, 46, 46, device="cuda"))
    assert [str(node.target).count("fft_conv") for node in graphs[0].graph.nodes].count(1) == 1


@pytest.mark.slow
def test_a_failing_compiler_costs_only_speed(agree):
    def failing(graph, _):
        raise OSError("no C++ compiler")

    with pytest.warns(CompileWarning, match=r"no C\+\+ compiler"):
        agree(chain(nn.Linear(3, 3), nn.Tanh()), training((2, 3)), backend=failing)


@pytest.mark.slow
def test_a_compiler_that_errs_is_not_believed(agree):
    def erring(graph, _):
        return lambda *inputs: [output * 1.5 for output in graph(*inputs)]

    with pytest.warns(CompileWarning, match="differs from its own graph"):
        agree(chain(nn.Linear(3, 3), nn.BatchNormalization(3)), training((2, 3)), backend=erring)


@pytest.mark.slow
def test_the_gradient_of_windows_that_overhang(agree):
    pools = nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1), nn.SpatialAveragePooling(5, 5, 3, 3).ceil()
    agree(chain(nn.SpatialConvolution(2, 4, 1, 1), *pools), training((2, 2, 6, 6)))


def test_shapes_beyond_the_limit_run_uncompiled(agree, monkeypatch, graphs_as_they_are):
    monkeypatch.setattr(whole, "MAX_VARIANTS", 1)
    with pytest.warns(CompileWarning, match="further ones run uncompiled"):
        agree(chain(nn.Linear(3, 3), nn.Tanh()), lambda *given: [training((rows, 3))(*given) for rows in (1, 2, 1)])


def test_an_unknown_backend_is_reported_at_once():
    with pytest.raises(Exception, match="Invalid backend"):
        nn.Tanh().compile(backend="inducter")


@pytest.mark.slow
def test_a_bad_index_does_not_end_the_process():
    model, indices = chain(nn.LookupTable(30, 512), nn.Tanh()).evaluate(), torch.randint(1, 31, (64, 64))
    model.compile(options={"cpp.threads": 2}).forward(indices)
    indices[-1, -1] = 31
    with pytest.raises(LayerError, match=r"indices must lie in 1\.\.30"):
        model.forward(indices)
