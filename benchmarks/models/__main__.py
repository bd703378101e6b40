"""Times both faces against hand-written eager PyTorch: python -m benchmarks.models [--device cuda] [MODEL...]"""

import argparse
import copy
from collections.abc import Callable

import torch

import legacy_nn
from legacy_nn.nn.core.activity import map_tensors

from ..interleaving import interleaved, milliseconds, ratio
from .catalogue import MODELS
from .tasks import legacy_step, require_alike, torch_forward, torch_step


def peak_bytes(call: Callable[[], object], net: torch.nn.Module, device: str) -> int:
    """The most memory that the module's own tensors and one call hold at once."""
    net.zero_grad()
    own = sum(tensor.nbytes for tensor in (*net.parameters(), *net.buffers()))
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return own + torch.cuda.max_memory_allocated() - before
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    changes = torch.tensor([event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())])
    return own + int(changes.cumsum(0).max())


def rows(name: str, device: str, rounds: int) -> None:
    entry = MODELS[name]
    batch = entry.gpu_batch if device == "cuda" else entry.cpu_batch
    by_hand = entry.by_hand()
    model = entry.legacy(by_hand).to(device).evaluate()
    converted, x = legacy_nn.to_torch(model), map_tensors(lambda tensor: tensor.to(device), entry.input(batch))
    # The copy's ratio shows how much of the others' is noise.
    nets = {"by hand": by_hand, "copy": copy.deepcopy(by_hand), "to_torch": converted}
    for net in nets.values():
        net.to(device).eval()
    expected = torch_forward(by_hand, x)()
    for output in (model.forward(x), torch_forward(converted, x)()):
        require_alike(name, output, expected)
    target = map_tensors(torch.randn_like, expected)
    forward = {rival: torch_forward(net, x) for rival, net in nets.items()} | {"legacy": lambda: model.forward(x)}
    step = {rival: torch_step(net, x, target) for rival, net in nets.items()} | {
        "legacy": legacy_step(model, x, target)
    }
    for task, rivals in (("forward", forward), ("training step", step)):
        times = interleaved(rivals, rounds, wait=torch.cuda.synchronize if device == "cuda" else int)
        memory = peak_bytes(rivals["to_torch"], converted, device) / peak_bytes(rivals["by hand"], by_hand, device)
        ratios = (*(ratio(times, rival, "by hand") for rival in ("copy", "legacy", "to_torch")), memory)
        cells = (f"{name}, batch {batch}", task, milliseconds(times["by hand"]), *(f"{value:.2f}" for value in ratios))
        print("|", " | ".join(cells), "|", flush=True)
        model.training()
        for net in nets.values():
            net.train()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=31)
    options = parser.parse_args()
    torch.manual_seed(0)
    machine = torch.cuda.get_device_name() if options.device == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    print(f"{machine}, PyTorch {torch.__version__}\n")
    print("| Model | Task | By hand | Its copy | Legacy face | `to_torch` | `to_torch`, peak memory |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in options.models or MODELS:
        rows(name, options.device, options.rounds)


if __name__ == "__main__":
    main()
