import copy
import pickle
import runpy

import pytest
import torch
from locations import DATA, RECORDED

import legacy_nn
from legacy_nn import ConversionError, nn
from legacy_nn.checking.replay import Replay
from legacy_nn.convert import forget
from legacy_nn.nn.core.activity import map_tensors, tensors_of
from legacy_nn.packages import rnn, rnn2, torch_rnn
from legacy_nn.packages.cudnn import rnn as cudnn
from legacy_nn.packages.rnn.blueprints import chain, parallel


def remembering(layer):
    layer.remember_states = True
    return layer


MODELS = {
    "torch-rnn": lambda: remembering(torch_rnn.LSTM(3, 4)),
    "cudnn": lambda: cudnn.BGRU(3, 4, 2),
    "fused": lambda: rnn.Sequencer(chain(rnn.FastLSTM(3, 4), rnn.GRU(4, 4), nn.Linear(4, 2))).remember(),
    "plain LSTM": lambda: rnn.Sequencer(rnn.LSTM(3, 4, None, False)),
    "peepholes": lambda: rnn.Sequencer(rnn.LSTM(3, 4)).remember(),
    "simple": lambda: rnn.Sequencer(rnn.Recurrent(4, nn.Linear(3, 4), nn.Linear(4, 4))),
    "stabilised": lambda: rnn.Sequencer(chain(rnn.GRU(3, 4), rnn.NormStabilizer(0.5))),
    "masked": lambda: rnn.SeqLSTM(3, 4).maskZero(),
    "projected": lambda: rnn.SeqLSTMP(3, 5, 4).maskZero(),
    "two ways": lambda: rnn.SeqBRNN(3, 4),
    "2017": lambda: chain(rnn2.SeqBGRU(3, 4), rnn.Sequencer(rnn2.RecLSTM(4, 4).maskZero(True))).remember(),
}


@pytest.fixture(params=MODELS)
def model(request, doubles):
    return MODELS[request.param]()


def test_both_faces_take_the_same_steps(model, device):
    net = legacy_nn.to_torch(model.to(device))
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    for _ in range(3):
        x = torch.randn(5, 2, 3, device=device)
        x[1, 0] = 0
        output, gradient = net(x), torch.randn_like(model.forward(x))
        torch.testing.assert_close(output, model.output)
        optimizer.zero_grad()
        output.backward(gradient)
        optimizer.step()
        model.zeroGradParameters()
        model.backward(x, gradient)
        model.updateParameters(0.1)


def test_source_and_copies_go_on_from_the_remembered_state(model, tmp_path):
    x = torch.randn(5, 2, 3)
    fresh = model.evaluate().forward(x)
    legacy_nn.to_source(model, tmp_path)
    source = runpy.run_path(str(tmp_path / "model.py"))
    net = legacy_nn.to_torch(model)
    loaded, second, third = source["load"](), model.forward(x), model.forward(x)
    torch.testing.assert_close([loaded(x), loaded(x), net(x)], [second, third, second])
    torch.testing.assert_close([copy.deepcopy(net)(x), pickle.loads(pickle.dumps(net))(x)], [third, third])
    torch.testing.assert_close(net.apply(forget)(x), fresh)


@pytest.mark.filterwarnings("ignore:The tensor attribute")
def test_export(model):
    net, x = legacy_nn.to_torch(model.evaluate()), torch.randn(3, 2, 3)
    torch.testing.assert_close(torch.export.export(net, (x,)).module()(x), model.forward(x))


@pytest.mark.slow
def test_compile_carries_the_state(model):
    compiled = torch.compile(legacy_nn.to_torch(model.evaluate()), fullgraph=True, backend="eager")
    torch._dynamo.reset()
    # Without this, PyTorch breaks the graph at its own nn.LSTM.
    with torch._dynamo.config.patch(allow_rnn=True):
        for x in torch.randn(2, 3, 2, 3):
            torch.testing.assert_close(compiled(x), model.forward(x))


@pytest.mark.parametrize(("name", "count"), [("torch-rnn", 1), ("fused", 1), ("plain LSTM", 1), ("two ways", 2)])
def test_lstms_become_pytorchs(name, count):
    assert sum(type(layer) is torch.nn.LSTM for layer in legacy_nn.to_torch(MODELS[name]()).modules()) == count


@pytest.mark.parametrize("name", ["torch-rnn", "fused", "peepholes", "cudnn"])
def test_twins_stay_tied(name):
    tower = MODELS[name]()
    twins = parallel(tower, tower.clone("weight", "bias", "gradWeight", "gradBias"))

    def trainable(model):
        return sum(parameter.numel() for parameter in legacy_nn.to_torch(model).parameters() if parameter.requires_grad)

    assert trainable(twins) == trainable(tower)


def test_what_cannot_be_kept_is_refused():
    given = rnn.SeqGRU(3, 4)
    given.userPrevOutput = torch.randn(2, 4)
    first = rnn.SeqLSTM(3, 4)
    for model, reason in (
        (given, "userPrevOutput"),
        (chain(remembering(torch_rnn.LSTM(3, 4)), nn.ReLU(True)), "in-place layer after it"),
        (parallel(first, first.clone("weight")), "only some of its weights"),
    ):
        with pytest.raises(ConversionError, match=reason):
            legacy_nn.to_torch(model)


STEP_LAYERS = {
    "FastLSTM": lambda: rnn.FastLSTM(3, 3),
    "RecGRU": lambda: rnn2.RecGRU(3, 3),
    "Recurrent": lambda: rnn.Recurrent(3, nn.Linear(3, 3), nn.Linear(3, 3)),
    "LinearRNN": lambda: rnn2.LinearRNN(3, 3),
    "stabilised": lambda: rnn.Recursor(chain(rnn.GRU(3, 3), rnn.NormStabilizer())),
}


@pytest.mark.parametrize("name", STEP_LAYERS)
def test_a_stream_keeps_its_graph_only_in_training(name):
    net = legacy_nn.to_torch(STEP_LAYERS[name]())
    for training in (True, False):
        first = torch.randn(2, 3, requires_grad=True)
        net.train(training).apply(forget)(first)
        (gradient,) = torch.autograd.grad(net(torch.randn(2, 3)).sum(), first, allow_unused=True)
        assert (gradient is not None) == training


RECORDINGS = [*(RECORDED / "more-packages").glob("rnn2.*.t7"), *(DATA / "extra" / "rnn2").glob("*.t7")]
RECORDINGS += (DATA / "extra" / "cudnn").glob("*.t7")


@pytest.mark.parametrize("path", sorted(RECORDINGS), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_recording_converted(path, convert):
    replay = Replay(legacy_nn.load(path))
    model, x = replay.recording["model"], replay.given("input")
    if not isinstance(model, nn.Module):
        pytest.skip("a criterion")
    # Whole numbers are indices.
    leaves = [part for part in tensors_of(x) if not part.equal(part.round())]
    given = map_tensors(lambda part: part.requires_grad_(not part.equal(part.round())).clone(), x)
    output = convert(model)(given)
    replay.check("output", output)
    if leaves and "gradInput" in replay.recording:
        torch.autograd.backward(tensors_of(output), tensors_of(replay.given("gradOutput")))
        replay.check("gradInput", map_tensors(lambda part: part.grad, x))
