import io

import pytest
import torch

import legacy_nn
from legacy_nn import LayerError, UnknownClassError
from legacy_nn.packages import rnn, torch_rnn


def language_model(tokens="abc\n", **settings):
    settings = {"model_type": "lstm", "wordvec_size": 6, "rnn_size": 16, "num_layers": 1} | settings
    return torch_rnn.LanguageModel(idx_to_token=list(tokens), **settings)


def test_a_model_learns_a_text_and_samples_it(device):
    model, criterion = language_model().to(device), torch_rnn.TemporalCrossEntropyCriterion()
    text = model.encode_string("abcb\n" * 4).to(device)[None]
    for _ in range(150):
        model.resetStates()
        model.zeroGradParameters()
        scores = model.forward(text[:, :-1])
        criterion.forward(scores, text[:, 1:])
        model.backward(text[:, :-1], criterion.backward(scores, text[:, 1:]))
        model.updateParameters(0.05)
    assert model.sample(start_text="ab", length=10, sample=0) == "abcb\nabcb\n"
    assert model.sample({"start_text": "a", "length": 5, "temperature": 0.1, "gpu": 0}) == "abcb\n"
    assert len(model.sample(length=7)) == 7


def test_texts_outside_ascii():
    assert language_model("aé").encode_string("éa").tolist() == [2, 1]
    in_bytes = language_model("a\udcc3\udca9")
    assert in_bytes.decode_string(in_bytes.encode_string("éa")) == "éa"
    with pytest.raises(ValueError, match="lacks 'z'"):
        in_bytes.sample(start_text="z")


@pytest.mark.parametrize("kind", ["lstm", "rnn"])
def test_single_steps_and_the_fused_kernel_agree(kind, device):
    model, text = language_model(model_type=kind, num_layers=2).to(device), torch.randint(1, 5, (3, 9), device=device)
    whole = model.forward(text)
    model.resetStates()
    torch.testing.assert_close(torch.cat([model.forward(step) for step in text.split(1, 1)], 1), whole)
    with pytest.raises(LayerError, match="resetStates"):
        model.forward(text[:1])


@pytest.mark.parametrize("spoil", ["nothing", "another forward", "in-place layer", "backward", "evaluate", "clone"])
def test_backward_is_right_whatever_became_of_the_graph(spoil, device, doubles):
    layer, x, gradient = torch_rnn.LSTM(3, 4).to(device), *(torch.randn(2, 6, n, device=device) for n in (3, 4))
    leaf = x.clone().requires_grad_()
    legacy_nn.to_torch(layer)(leaf).backward(gradient)
    output = (layer.evaluate() if spoil == "evaluate" else layer).forward(x)
    if spoil == "another forward":
        layer.forward(torch.randn_like(x))
    elif spoil == "in-place layer":
        output.zero_()
    elif spoil == "backward":
        layer.backward(x, -gradient)
    layer = layer.clone() if spoil == "clone" else layer
    torch.testing.assert_close(layer.backward(x, gradient), leaf.grad)


def test_training_runs_the_kernel_once(monkeypatch):
    calls, kernel = [], torch.lstm
    monkeypatch.setattr(torch, "lstm", lambda *arguments: calls.append(1) or kernel(*arguments))
    layer, x = torch_rnn.LSTM(3, 4), torch.randn(2, 6, 3)
    output = layer.forward(x)
    layer.updateGradInput(x, output)
    layer.accGradParameters(x, output)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("layer", "field"),
    [(torch_rnn.LSTM(2, 3), "hidden_dim"), (rnn.LSTM(2, 3), "recurrentModule"), (language_model(), "rnns")],
)
def test_classes_of_one_name_are_told_apart_by_their_fields(layer, field):
    def reloaded():
        file = io.BytesIO()
        legacy_nn.save(file, [layer])
        file.seek(0)
        return legacy_nn.load(file)[0]

    assert type(reloaded()) is type(layer)
    fields = layer._saved_fields()
    layer._saved_fields = lambda: {name: value for name, value in fields.items() if name != field}
    with pytest.raises(UnknownClassError, match="unlike each class"):
        reloaded().forward(torch.ones(2, 2))


def test_the_criterion_refuses_classes_out_of_range():
    with pytest.raises(LayerError, match="from 1 to 3"):
        torch_rnn.TemporalCrossEntropyCriterion().forward(torch.randn(1, 2, 3), torch.tensor([[1, -1]]))
