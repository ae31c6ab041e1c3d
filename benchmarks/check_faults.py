"""Show that the performance check fails on planted faults, and passes on unchanged code."""

import argparse
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from unittest.mock import patch

from sparho._search import search
from sparho._solver import base, compiled, inner

from .check import NAMES, enter_environment, find_regressions


def _patch_all(*patches: AbstractContextManager) -> ExitStack:
    stack = ExitStack()
    for single_patch in patches:
        stack.enter_context(single_patch)
    return stack


def disable_warm_starts() -> AbstractContextManager:
    """Every solve starts from zero."""

    def start_from_zero(method: Callable[..., object]) -> Callable[..., object]:
        def solve(self: base.LaneSolver, *arguments: object) -> object:
            self.restart(0 * self.variables)
            return method(self, *arguments)

        return solve

    methods = [(base.LaneSolver, "solve"), (compiled.CompiledSolver, "evaluate_path")]
    return _patch_all(
        *(patch.object(owner, name, start_from_zero(getattr(owner, name))) for owner, name in methods)
    )


def slow_down_kernels() -> AbstractContextManager:
    """The solvers' main kernels take three times as long, and do the same work."""

    def slow_down(kernel: Callable[..., None]) -> Callable[..., None]:
        def run(*arguments: object) -> None:
            start = time.process_time()
            kernel(*arguments)
            end = start + 3 * (time.process_time() - start)
            while time.process_time() < end:
                pass

        return run

    kernels = [(inner, "minimise"), (inner, "sweep_together"), (compiled, "solve_path")]
    return _patch_all(
        *(patch.object(module, name, slow_down(getattr(module, name))) for module, name in kernels)
    )


def stop_after_one_round() -> AbstractContextManager:
    """Every solve ends after one round, and claims a gap of 0."""
    advance, evaluate_path = base.LaneSolver.advance, compiled.CompiledSolver.evaluate_path

    def advance_once(self: base.LaneSolver, hp: object, accuracy: base.Accuracy, *arguments: object) -> bool:
        advance(self, hp, replace(accuracy, max_rounds=1), *arguments)
        self._gaps[:] = 0.0
        return True

    def evaluate_once(
        self: base.LaneSolver, direction: object, alphas: object, accuracy: base.Accuracy, *arguments: object
    ) -> object:
        path = evaluate_path(self, direction, alphas, replace(accuracy, max_rounds=1), *arguments)
        return path._replace(converged=[True] * len(path.converged))

    return _patch_all(
        patch.object(base.LaneSolver, "advance", advance_once),
        patch.object(compiled.CompiledSolver, "evaluate_path", evaluate_once),
    )


def stop_search_early() -> AbstractContextManager:
    """The search claims convergence after three evaluations."""
    run = search.Search.run

    def at_most_three(self: search.Search, stage: Callable[[], str]) -> None:
        self.options = replace(self.options, n_iter=3)
        run(self, stage)
        self.status = "gain"

    return patch.object(search.Search, "run", at_most_three)


#: Each fault, and the figure on which each of some benchmarks must catch it.
FAULTS = {
    "no-warm-starts": (disable_warm_starts, {"lasso": "factor_updates", "lasso-sparse": "updates"}),
    "slow-kernel": (
        slow_down_kernels,
        dict.fromkeys(["lasso", "logistic", "lasso-dense-truth"], "cpu_ratio"),
    ),
    "one-round": (
        stop_after_one_round,
        dict.fromkeys(["solve", "solve-large-support", "fixed-alpha", "lasso-collinear"], "loss"),
    ),
    "early-stop": (stop_search_early, dict.fromkeys(["lasso", "lasso-wide", "logistic"], "loss")),
}


def main() -> None:
    """Plant each fault, then repeat the whole check."""
    enter_environment()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.check_faults", description=__doc__)
    parser.add_argument("--passes", type=int, default=10, help="runs on unchanged code (default: 10)")
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS), help="default: all")
    arguments = parser.parse_args()
    passes = arguments.passes
    for fault in arguments.faults:
        plant, figures = FAULTS[fault]
        with plant():
            found = find_regressions(figures)
        for name, figure in figures.items():
            if figure not in found.get(name, {}):
                sys.exit(f"{fault} was not caught by {name} on {figure}")
            print(f"{fault} caught by {name}: {found[name][figure]}", flush=True)
    for run in range(1, passes + 1):
        if failed := find_regressions(NAMES):
            sys.exit(f"unchanged code failed on run {run}: {failed}")
        print(f"unchanged code passed run {run} of {passes}", flush=True)


if __name__ == "__main__":
    main()
