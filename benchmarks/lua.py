"""Times Lua against the same work in Python: python -m benchmarks.lua"""

import time
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path

import torch

from legacy_nn import nn
from legacy_nn.lua import Checkout
from legacy_nn.lua.runtime import Runtime

CALLS, ROUNDS = 500, 40
# The planes of each convolution, and their side. The second is the size of a middle stage of ResNet.
CONV_NETS = [(64, 32), (256, 14)]

# Each statement in Lua, and what a Python programmer would write. The tensors are 8x8, so the call is the cost.
METHODS = {
    "x:add(y)": "x.add_(y)",
    "x:add(0.5, y)": "x.add_(y, alpha=0.5)",
    "x:mul(1)": "x.mul_(1)",
    "x:cmul(y, z)": "torch.mul(y, z, out=x)",
    "x:addcmul(y, z)": "x.addcmul_(y, z)",
    "x:tanh(y)": "torch.tanh(y, out=x)",
    "x:zero()": "x.zero_()",
    "x:fill(1)": "x.fill_(1)",
    "x:copy(y)": "x.copy_(y)",
    "x:resizeAs(y)": "x.resize_as_(y)",
    "x:resize(8, 8)": "x.resize_(8, 8)",
    "x:addmm(y, z)": "x.addmm_(y, z)",
    "r = x:sum()": "r = x.sum().item()",
    "r = x:sum(2)": "r = x.sum(1, keepdim=True)",
    "r = x:max(2)": "r = x.max(1, keepdim=True)",
    "r = x:clone()": "r = x.clone()",
    "r = x:narrow(1, 2, 3)": "r = x.narrow(0, 1, 3)",
    "r = x:select(2, 3)": "r = x.select(1, 2)",
    "r = x:view(4, 16)": "r = x.view(4, 16)",
    "r = x:t()": "r = x.t()",
    "r = x + y": "r = x + y",
    "r = x[3]": "r = x[2]",
    "r = x[{{2, 3}, {}}]": "r = x[1:3, :]",
    "r = v[3]": "r = v[2].item()",
    "v[3] = 1": "v[2] = 1",
    "r = x:size(1)": "r = x.size(0)",
    "r = x:dim()": "r = x.dim()",
}


def cpu_seconds(rivals: dict[str, object]) -> dict[str, float]:
    """Each rival's lower quartile of CPU time, over rounds in which they take turns."""
    times = {name: [] for name in rivals}
    for _ in range(ROUNDS):
        for name, call in rivals.items():
            start = time.process_time()
            call()
            times[name].append(time.process_time() - start)
    return {name: sorted(seconds)[ROUNDS // 4] for name, seconds in times.items()}


def tensor_method(runtime: Runtime, in_lua: str, in_python: str) -> dict[str, float]:
    tensors = [torch.rand(8, 8), torch.rand(8, 8), torch.rand(8, 8), torch.rand(8)]
    lua_loop = runtime.execute(f"return function(x, y, z, v) local r for _ = 1, {CALLS} do {in_lua} end end")
    names = {"torch": torch}
    exec(f"def loop(x, y, z, v):\n for _ in range({CALLS}): {in_python}", names)
    return cpu_seconds({"Lua": lambda: runtime.call(lua_loop, *tensors), "Python": lambda: names["loop"](*tensors)})


def conv_net(planes: int, scale: type, residual: Callable[[nn.Module], nn.Module]) -> nn.Module:
    """Seven convolutions, with two residual blocks and a scale between them."""

    def chain(*modules: nn.Module) -> nn.Module:
        return reduce(nn.Sequential.add, modules, nn.Sequential())

    def conv(inputs: int = planes) -> nn.Module:
        return nn.SpatialConvolution(inputs, planes, 3, 3, 1, 1, 1, 1)

    torch.manual_seed(0)
    first, second = (residual(chain(conv(), nn.ReLU(True), conv())) for _ in range(2))
    return chain(conv(3), nn.ReLU(True), first, conv(), nn.ReLU(True), scale(0.5), second, conv())


def built_in_residual(branch: nn.Module) -> nn.Module:
    return nn.Sequential().add(nn.ConcatTable().add(branch).add(nn.Identity())).add(nn.CAddTable())


def train(net: nn.Module, x: torch.Tensor) -> torch.Tensor:
    return net.backward(x, net.forward(x))


def layers() -> None:
    checkout = Checkout(Path(__file__).with_name("scripts") / "layers.lua")
    kinds = {"Lua": (checkout["nn.Scale"], checkout["nn.Residual"]), "built in": (nn.MulConstant, built_in_residual)}
    print("| Conv net | Three Lua layers, ms | Built-in ones, ms | Ratio |\n|---|---|---|---|")
    for planes, side in CONV_NETS:
        nets, x = {kind: conv_net(planes, *parts) for kind, parts in kinds.items()}, torch.randn(4, 3, side, side)
        torch.testing.assert_close(*(train(net, x) for net in nets.values()))
        for name, step in {"forward": nn.Module.forward, "training": train}.items():
            lua, built_in = cpu_seconds({kind: partial(step, net, x) for kind, net in nets.items()}).values()
            row = f"{planes} planes of {side}x{side}, {name} | {1e3 * lua:.1f} | {1e3 * built_in:.1f}"
            print(f"| {row} | {lua / built_in:.2f} |", flush=True)


def main() -> None:
    torch.set_num_threads(1)
    layers()
    runtime = Runtime()
    print("\n| Call | Lua, µs | Python, µs | Ratio |\n|---|---|---|---|")
    for in_lua, in_python in METHODS.items():
        lua, python = (1e6 * seconds / CALLS for seconds in tensor_method(runtime, in_lua, in_python).values())
        print(f"| `{in_lua.removeprefix('r = ')}` | {lua:.2f} | {python:.2f} | {lua / python:.1f} |", flush=True)


if __name__ == "__main__":
    main()
