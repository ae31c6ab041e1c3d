"""Fail if a benchmark exceeds its budget of work, calls, loss, gap, memory or CPU time."""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

import numpy as np

from . import datasets
from .calls import list_first_fit_kernels
from .cases import CASES, Figures, measure_figures
from .environment import restart_on_one_thread
from .timing import measure_seconds

BUDGETS = Path(__file__).with_name("budgets.json")
# A figure may reach ``factor · budget + slack``. Counts get room because rounding differs between processors,
# and can change the path of a search.
_ALLOWANCES = {
    "loss": (1.001, 0),
    "gap": (2, 1e-3),  # The estimators' default tol.
    "unconverged": (1, 0),
    "peak_bytes": (1.2, 2**17),
    "cpu_ratio": (1.6, 0),
    "evaluations": (1.1, 1),
}
_COUNT_ALLOWANCE = (1.2, 10)
#: Each of these benchmarks has a figure of 1 for each kernel that a first fit to its shape needs.
FIRST_FITS = {"first-fit-tall": (200, 20), "first-fit-wide": (60, 400)}
NAMES = [*CASES, *FIRST_FITS]
_CAREFUL = 7  # Rounds of timing for a budget, or to confirm an excess.


@cache
def _create_reference_job() -> Callable[[], None]:
    """A fixed job with the same ingredients as a fit: the interpreter, BLAS and a compiled scalar loop."""
    dense = datasets.generate_ar_design(300, 300, 0)
    scattered = datasets.generate_sparse_design(2000, 2000, 0.02)
    vector = np.ones(2000)

    def job() -> None:
        sum(i * i for i in range(30_000))
        dense @ dense
        for _ in range(15):
            scattered.T @ vector

    return job


def _measure_cpu_seconds(job: Callable[[], object]) -> float:
    return measure_seconds(job, 1, time.process_time)


def measure_cpu_ratio(job: Callable[[], object], rounds: int) -> float:
    """The median, over at least so many rounds, of a job's CPU time over that of the references just around it.

    A neighbour on the same core slows both by 1.7 times, for moments at a time. The least times would not do: a
    short reference finds a quiet moment, and a long job does not.
    """
    ratios, deadline = [], time.perf_counter() + 0.1 * rounds
    while len(ratios) < rounds or time.perf_counter() < deadline:
        before = [_measure_cpu_seconds(_create_reference_job()) for _ in range(3)]
        own = _measure_cpu_seconds(job)
        ratios.append(
            own / np.median(before + [_measure_cpu_seconds(_create_reference_job()) for _ in range(3)])
        )
    return float(np.median(ratios))


def measure(name: str, rounds: int = _CAREFUL) -> Figures:
    """Every gated figure of a benchmark."""
    if name in FIRST_FITS:
        return dict.fromkeys(list_first_fit_kernels(FIRST_FITS[name]), 1.0)
    job = CASES[name]()
    return measure_figures(job) | {"cpu_ratio": measure_cpu_ratio(job, rounds)}


def find_excesses(measured: Figures, budget: Figures) -> dict[str, str]:
    """A description of each figure that is over its budget, is NaN, has no budget, or is no longer reported."""
    found = {figure: f"{figure} has no budget" for figure in measured.keys() - budget.keys()}
    found |= {figure: f"{figure} is no longer reported" for figure in budget.keys() - measured.keys()}
    for figure in measured.keys() & budget.keys():
        value = measured[figure]
        factor, slack = _ALLOWANCES.get(figure, _COUNT_ALLOWANCE)
        limit = factor * budget[figure] + slack
        if not value <= limit:
            found[figure] = f"{figure} is {value:.6g}, budget {budget[figure]:.6g}, limit {limit:.6g}"
    return found


def _measure_once(name: str) -> Figures:
    """One round can be a fifth too low, and a doubt only costs a second run."""
    measured = measure(name, 1)
    return {figure: value / 0.8 if figure == "cpu_ratio" else value for figure, value in measured.items()}


def find_regressions(names: Collection[str]) -> dict[str, dict[str, str]]:
    """The `excesses` of each benchmark that a second run, after all the first ones, confirms."""
    budgets = json.loads(BUDGETS.read_text())
    if missing := [name for name in names if name not in budgets]:
        sys.exit(f"no budget yet: run `python -m benchmarks.check --update {' '.join(missing)}`")
    suspects = [name for name in names if find_excesses(_measure_once(name), budgets[name])]
    return {name: found for name in suspects if (found := find_excesses(measure(name), budgets[name]))}


def update(names: Collection[str]) -> None:
    """Rewrite the budgets of ``names``."""
    budgets = json.loads(BUDGETS.read_text())
    for name in names:
        budgets[name] = {key: float(f"{value:.6g}") for key, value in measure(name).items()}
    BUDGETS.write_text(
        json.dumps({name: budgets[name] for name in NAMES if name in budgets}, indent=1) + "\n"
    )


def enter_environment() -> None:
    """Use one thread, and generated data only, so that the budgets hold with or without the real files."""
    restart_on_one_thread()
    os.environ.pop("SPARHO_DATA", None)


def main() -> None:
    """Run the check, or update its budgets."""
    enter_environment()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.check", description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help=f"default: all of {', '.join(NAMES)}")
    parser.add_argument("--update", action="store_true", help=f"rewrite {BUDGETS.name} from this machine")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}; --help lists them")
    if arguments.update:
        update(arguments.names)
    elif failed := find_regressions(arguments.names):
        sys.exit(
            "\n".join(f"REGRESSED {name}: {'; '.join(found.values())}" for name, found in failed.items())
        )
    else:
        print(f"{len(arguments.names)} benchmarks are within their budgets")


if __name__ == "__main__":
    main()
