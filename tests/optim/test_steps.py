"""The optimisers against Torch7's trajectories."""

import io

import pytest
import torch
from locations import DATA

import legacy_nn
from legacy_nn import optim

PATH = DATA / "training" / "optimisers.t7"
each_run = pytest.mark.parametrize("name", sorted(legacy_nn.load(PATH)["runs"]))


class Run:
    def __init__(self, name):
        self.problem = legacy_nn.load(PATH)
        vars(self).update(self.problem["runs"][name])
        self.config = dict(self.config)

    def feval(self, x):
        A, b = self.problem["A"].to(x), self.problem["b"].to(x)
        return float((A @ x - b).cosh().log().sum()), A.t() @ (A @ x - b).tanh()

    def follow(self, x, steps, config, state=None, tolerance=1e-12):
        for step in steps:
            returned, losses = getattr(optim, self.method)(self.feval, x, config, state)
            assert returned is x
            assert losses == [pytest.approx(self.losses[step], rel=tolerance)]
            torch.testing.assert_close(x, self.points[step].to(x), rtol=0, atol=tolerance)


@each_run
def test_trajectory_and_state(name):
    run = Run(name)
    run.follow(run.problem["start"], range(12), run.config)
    assert run.config.keys() == run.final.keys()
    for key, value in run.final.items():
        ours = run.config[key]
        if torch.is_tensor(value):
            torch.testing.assert_close(ours.flatten(), value.flatten(), rtol=0, atol=1e-12)
        else:
            assert ours == value


@each_run
def test_separate_state_leaves_the_config_alone(name):
    run, state = Run(name), {}
    keys = set(run.config)
    run.follow(run.problem["start"], range(12), run.config or [], state)
    assert set(run.config) == keys
    assert set(state) == set(run.final) - keys


@each_run
def test_resumes_from_torch7_and_from_our_own_file(name):
    run = Run(name)
    x = run.points[5].clone()
    run.follow(x, range(6, 9), run.halfway)
    file = io.BytesIO()
    legacy_nn.save(file, run.halfway)
    file.seek(0)
    run.follow(x, range(9, 12), legacy_nn.load(file))


@each_run
def test_saved_state_follows_x_to_its_type_and_device(name, device):
    run = Run(name)
    run.follow(run.points[5].to(device, torch.float32), range(6, 12), run.halfway, tolerance=1e-4)


def quadratic(x):
    return float(x.detach().square().sum()), 2 * x.detach()


def test_feval_may_use_autograd():
    x = torch.ones(3, requires_grad=True)

    def feval(x):
        loss = x.square().sum()
        return loss.item(), torch.autograd.grad(loss, x)[0]

    optim.sgd(feval, x, {"learningRate": 0.25})
    assert x.tolist() == [0.5] * 3


def test_an_empty_lua_table_cannot_hold_state():
    x = torch.ones(3)
    with pytest.raises(TypeError, match=r"loads as \[\], so put \{\}"):
        optim.adam(quadratic, x, {}, [])
    assert x.tolist() == [1] * 3


def test_the_state_of_another_model_is_refused():
    x = torch.ones(3)
    with pytest.raises(ValueError, match="dfdx has 1 elements, but x needs 3"):
        optim.sgd(quadratic, x, {"momentum": 0.9, "dfdx": torch.zeros(1)})
    assert x.tolist() == [1] * 3


@pytest.mark.parametrize(
    ("method", "config"), [(optim.sgd, {"nesterov": True, "momentum": 0.9}), (optim.nag, {"momentum": 0})]
)
def test_impossible_momentum_is_refused(method, config):
    with pytest.raises(ValueError, match="momentum"):
        method(quadratic, torch.ones(3), config)
