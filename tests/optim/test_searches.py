"""The optimisers that evaluate many times in one call, against every point that Torch7 evaluated."""

import copy

import pytest
import torch
from locations import DATA

import legacy_nn
from legacy_nn import optim
from legacy_nn.generator import Generator

RECORDED = legacy_nn.load(DATA / "training" / "searches.t7")
RUNS = RECORDED["runs"]


def valley(x):
    x = x.detach().flatten().requires_grad_()
    loss = (100 * (x[1:] - x[:-1] ** 2) ** 2 + (x[:-1] - 1) ** 2).sum()
    return loss.detach(), torch.autograd.grad(loss, x)[0]


def bowl(x, *_):
    A, b = RECORDED["A"].to(x), RECORDED["b"].to(x)
    return float((A @ x - b).cosh().log().sum()), A.t() @ (A @ x - b).tanh()


def check(ours, theirs):
    ours, theirs = (torch.as_tensor(value, dtype=torch.float64).cpu() for value in (ours, theirs))
    torch.testing.assert_close(ours, theirs, rtol=1e-7, atol=1e-7)


def follow(run, calls, device):
    x, state = calls[0]["before"]["x"].to(device, copy=True), dict(copy.deepcopy(calls[0]["before"]["state"]))
    if "lineSearch" in state:
        state["lineSearch"] = optim.lswolfe
    visited, buffer = [], torch.empty_like(x)

    def feval(point):
        visited.append(point.clone())
        loss, gradient = {"valley": valley, "bowl": bowl}[run["problem"]](point)
        return loss, buffer.copy_(gradient) if run["reused"] else gradient

    for call in calls:
        draws = {"normal": Generator(5).normal} if run["method"] == "cmaes" else {}
        results = getattr(optim, run["method"])(feval, x, state, **draws)
        check(torch.stack(visited), call["visited"])
        # Lua's lbfgs leaves out the count when it has nothing to do.
        for ours, theirs in zip(results, call["results"], strict=len(visited) > 1):
            check(ours, theirs)
        visited.clear()


@pytest.mark.parametrize("name", sorted(RUNS))
def test_trajectory(name, device):
    follow(RUNS[name], RUNS[name]["calls"], device)


@pytest.mark.parametrize("name", sorted(name for name, run in RUNS.items() if len(run["calls"]) == 2))
def test_resumes_from_the_state_of_torch7(name):
    follow(RUNS[name], RUNS[name]["calls"][1:], "cpu")


@pytest.mark.parametrize("run", RECORDED["fista"])
def test_fista(run):
    def shrink(x, lipschitz):
        x.copy_(torch.nn.functional.softshrink(x, 0.3 / lipschitz))

    x, params = torch.ones(3, dtype=torch.float64), dict(run["params"])
    solution, history = optim.FistaLS(bowl, lambda x: 0.3 * x.abs().sum(), shrink, x, params)
    check(solution, run["solution"])
    check(x, run["solution"])
    assert history == [pytest.approx(dict(record)) for record in run["history"]]
    assert params["L"] == history[-1]["L"]


@pytest.mark.parametrize("call", RECORDED["interpolations"])
def test_polyinterp(call):
    results = optim.polyinterp(*call["arguments"])
    check(results if isinstance(results, tuple) else [results], call["results"])


def test_checkgrad():
    x = torch.tensor([-1.2, 1, 0.3], dtype=torch.float64)
    for ours, theirs in zip(optim.checkgrad(valley, x, 0.01), RECORDED["checkgrad"], strict=True):
        check(ours, theirs)
    assert x.tolist() == [-1.2, 1, 0.3]
    assert optim.checkgrad(valley, x.float())[0] < 1e-3
    assert optim.checkgrad(lambda x: (valley(x)[0], 2 * valley(x)[1]), x)[0] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("method", "config"),
    [
        (optim.lbfgs, {"maxIter": 100, "lineSearch": optim.lswolfe}),
        (optim.cg, {"maxEval": 300}),
        (optim.cmaes, {"sigma": 0.5, "ftarget": 1e-8}),
    ],
)
def test_x_may_have_any_shape_and_need_gradients(method, config):
    best = method(valley, torch.zeros(2, 1, requires_grad=True), dict(config))[0]
    assert best.flatten().tolist() == pytest.approx([1, 1], abs=1e-2)


@pytest.mark.parametrize("method", [optim.lbfgs, optim.cg])
def test_a_minimum_is_left_where_it_is(method):
    assert method(valley, torch.ones(2), {"maxIter": 3})[0].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("method", "config", "message"),
    [
        (optim.cmaes, {}, "needs sigma"),
        (optim.de, {"scaleFactor": 0.5, "crossoverRate": 0.5}, "needs maxFEs"),
        (optim.de, {"scaleFactor": 0.5, "crossoverRate": 0.5, "maxFEs": 9, "popsize": 2}, "from 3 to maxFEs"),
        (optim.lbfgs, {"lineSearch": legacy_nn.LuaFunction(b"", [], 8)}, "put optim.lswolfe in its place"),
    ],
)
def test_a_bad_config_is_named(method, config, message):
    with pytest.raises((ValueError, TypeError), match=message):
        method(valley, torch.zeros(2), config)
