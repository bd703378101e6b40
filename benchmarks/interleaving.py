"""Times rivals in turns, so that drift in the machine's speed falls on all alike."""

import random
import statistics
import time
from collections.abc import Callable


def interleaved(
    rivals: dict[str, Callable[[], object]], rounds: int, seconds: float = 0.05, wait: Callable[[], object] = int
) -> dict[str, list[float]]:
    """Each rival's seconds per call in each round. A turn lasts about `seconds`, and ends with `wait()`."""

    def turn(call: Callable[[], object], count: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    for call in rivals.values():
        turn(call, 2)
    count = max(1, round(seconds / turn(next(iter(rivals.values())), 1)))
    names, times = list(rivals), {name: [] for name in rivals}
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(names, len(names)):
            times[name].append(turn(rivals[name], count))
    return times


def ratio(times: dict[str, list[float]], name: str, baseline: str) -> float:
    """The median, over the rounds, of one rival's time over the other's."""
    return statistics.median(mine / theirs for mine, theirs in zip(times[name], times[baseline], strict=True))


def milliseconds(seconds: list[float]) -> str:
    value = 1000 * statistics.median(seconds)
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"
