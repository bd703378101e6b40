"""Times every kernel on random shapes, types, layouts and alignments, against the best eager PyTorch call.

Run `python -m benchmarks.kernels.sweep` from the project's root. It also checks that the two agree.
"""

import argparse
import random
import statistics
import sys
from collections import defaultdict
from fnmatch import fnmatch

import torch

from legacy_nn import kernels

from .sweep_cases import FAMILIES, Trial
from .timing import measure

# Below this many microseconds, a call times Python rather than the card.
LARGE = 50
TOLERANCE = {torch.float64: 1e-9, torch.float32: 2e-3, torch.float16: 2e-2, torch.bfloat16: 1e-1}


def disagreement(trial: Trial) -> float:
    """The largest difference from the first rival's result, over its largest value and the type's tolerance."""
    if not trial.is_comparable:
        return 0
    got = torch.as_tensor(trial.ours()).double().clone()
    want = torch.as_tensor(trial.rivals[0]()).double().reshape(got.shape)
    return float((got - want).abs().max() / want.abs().max()) / TOLERANCE[trial.dtype]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globs", nargs="*", default=["*"], help="which operations to time, such as 'fft*'")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=15, help="the number of cases for each operation")
    parser.add_argument("--over", type=float, default=1.1, help="list the large cases whose ratio is over this")
    options = parser.parse_args()
    if not (status := kernels.status()).in_use:
        sys.exit(status.reason)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

    ratios, wrong, count = defaultdict(list), 0, 0
    for name, draw in FAMILIES.items():
        for number in range(options.each * any(fnmatch(name, glob) for glob in options.globs)):
            torch.manual_seed(number)
            trial, count = draw(random.Random(f"{options.seed} {name} {number}")), count + 1
            if not (error := disagreement(trial)) <= 1:
                wrong += 1
                print(f"WRONG by {error:.1f} tolerances: {name}, {trial}")
            ours, *rivals = (measure([call], repeats=3, seconds=0.002) for call in (trial.ours, *trial.rivals))
            if max(ours, min(rivals)) >= LARGE:
                ratios[name].append(ours / min(rivals))
                if ratios[name][-1] > options.over:
                    print(f"{ratios[name][-1]:.2f}x, {ours:.0f} against {min(rivals):.0f}: {name}, {trial}", flush=True)

    print(f"\n{torch.cuda.get_device_name()}, torch {torch.__version__}. {count} cases, {wrong} wrong.\n")
    print("| operation | large cases | median | worst |\n|---|--:|--:|--:|")
    ratios["all"] = [ratio for found in ratios.values() for ratio in found]
    for name, found in ratios.items():
        print(f"| {name} | {len(found)} | {statistics.median(found):.2f} | {max(found):.2f} |")
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
