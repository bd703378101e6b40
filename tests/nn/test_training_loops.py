"""Whole training runs against Torch7's."""

import pytest
import torch
from locations import DATA, DIGITS

import legacy_nn
from legacy_nn import nn, optim


def recorded(name):
    return legacy_nn.load(DATA / "training" / f"{name}.t7")


def assert_close(ours, theirs):
    torch.testing.assert_close(ours.cpu(), theirs, rtol=0, atol=1e-8)


def train(model, criterion, batches, method, state):
    weights, gradients = model.getParameters()
    losses = []
    for x, y in batches:

        def feval(_, x=x, y=y):
            gradients.zero_()
            loss = criterion.forward(model.forward(x), y)
            model.backward(x, criterion.backward(model.output, y))
            return loss, gradients

        losses += method(feval, weights, state)[1]
    return losses, weights


def digits(device="cpu"):
    """The example model without dropout, whose draws are not Torch7's, and its batches."""
    model = legacy_nn.load(DIGITS / "digits.t7")["model"].to(device, torch.float64).training()
    model.findModules("nn.Dropout")[0][0].setp(0)
    data = legacy_nn.load(DIGITS / "digits.test.t7", device)
    return model, list(zip(data["images"].double().split(25), data["labels"].split(25), strict=True))


def test_the_example_trains_as_in_torch7(device):
    run, (model, batches) = recorded("digits"), digits(device)
    losses, weights = train(model, nn.ClassNLLCriterion(), batches, optim.sgd, run["config"])
    assert losses == pytest.approx(run["losses"], rel=1e-8)
    assert_close(weights, run["weights"])
    assert_close(model.evaluate().forward(batches[0][0]), run["output"])


def test_a_new_head_fine_tunes_as_in_torch7():
    run, (model, batches) = recorded("new-head"), digits()
    model.remove()
    model.remove()
    model.add(run["head"])
    odd = [(x, (y - 1) % 2 + 1) for x, y in batches]
    losses, _ = train(model, nn.CrossEntropyCriterion(), odd, optim.adam, run["config"])
    assert losses == pytest.approx(run["losses"], rel=1e-8)
    assert_close(model.forward(batches[0][0]), run["output"])


def test_training_with_dropout_follows_the_seed():
    def losses(seed):
        model, batches = digits()
        model.findModules("nn.Dropout")[0][0].setp(0.3)
        torch.manual_seed(seed)
        return train(model, nn.ClassNLLCriterion(), batches[:2], optim.sgd, {"learningRate": 0.1})[0]

    assert losses(1) == losses(1) != losses(2)


def test_shared_weights_train_as_in_torch7():
    run = recorded("siamese")
    twin = run["tower"].clone("weight", "bias", "gradWeight", "gradBias")
    model = nn.ParallelTable().add(run["tower"]).add(twin)
    batches = run["first"] + run["second"]
    losses, weights = train(model, nn.CosineEmbeddingCriterion(), batches, optim.rmsprop, run["config"])
    assert losses == pytest.approx(run["firstLosses"] + run["secondLosses"], rel=1e-8)
    assert_close(weights, run["weights"])


def test_a_checkpoint_resumes():
    run = recorded("siamese")
    saved = run["checkpoint"]
    losses, weights = train(saved["model"], saved["criterion"], run["second"], optim.rmsprop, saved["optimState"])
    assert losses == pytest.approx(run["secondLosses"], rel=1e-8)
    assert_close(weights, run["weights"])


@pytest.mark.parametrize("as_table", [False, True])
def test_stochastic_gradient(as_table, capsys):
    run, errors = recorded("stochastic-gradient"), {}
    trainer = nn.StochasticGradient(run["model"], nn.ClassNLLCriterion())
    trainer.learningRate, trainer.learningRateDecay, trainer.maxIteration, trainer.shuffleIndices = 0.2, 0.1, 5, False
    trainer.hookIteration = lambda _, iteration, error: errors.update({iteration: error})
    trainer.train({**dict(enumerate(run["examples"], 1)), "size": None} if as_table else run["examples"])
    assert errors == pytest.approx(dict(enumerate(run["errors"], 1)), rel=1e-8)
    assert_close(run["model"].getParameters()[0], run["weights"])
    assert f"# training error = {run['errors'][-1]:.6}"[:-1] in capsys.readouterr().out


def test_stochastic_gradient_shuffles_once():
    seen = []
    trainer = nn.StochasticGradient(nn.Linear(1, 1), nn.MSECriterion())
    trainer.maxIteration, trainer.verbose = 2, False
    trainer.hookExample = lambda _, example: seen.append(int(example[1]))
    trainer.train(torch.utils.data.TensorDataset(torch.zeros(8, 1), torch.arange(8.0)[:, None]))
    assert seen[:8] == seen[8:] != sorted(seen[:8]) == list(range(8))
