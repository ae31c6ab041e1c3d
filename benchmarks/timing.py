"""The rules by which time and memory are measured."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    """The time a job took and the penalty it chose. With no ``alpha``, it was cut off after ``seconds``."""

    seconds: float
    alpha: float | None = None
    l1_ratio: float = 1.0
    second: float | None = None  # `gamma` or `within_groups`.


def find_fastest(runs: dict[str, Run]) -> str:
    """The library with the shortest run, among those that finished if any did."""
    return min(runs, key=lambda who: (runs[who].alpha is None, runs[who].seconds))


def select_fastest_run(runs: Iterator[Run], *, repeats: int = 7, patience: float = 1.5) -> Run:
    """The fastest of ``repeats`` runs, or of as many as start within ``patience`` seconds.

    The first run is the warm-up. It is also the only run of a job too slow for a warm-up to matter.
    """
    done = [next(runs)]
    while len(done) < repeats and done[-1].alpha is not None and sum(r.seconds for r in done) < patience:
        done.append(next(runs))
    return min(done, key=lambda run: run.seconds)


def measure_seconds(
    job: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The shortest time of ``repeats`` calls."""
    times = []
    for _ in range(repeats):
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def measure_peak_bytes(job: Callable[[], object]) -> int:
    """The most memory a call holds at once, through Python, NumPy and Numba, beyond what it was given."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
