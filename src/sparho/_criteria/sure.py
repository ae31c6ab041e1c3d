"""Stein's unbiased risk estimate, which needs no held-out rows."""

from dataclasses import dataclass

import numpy as np

from .. import _checks
from .._kernels.jit import Floats
from .._problem import Problem
from .._solver import Point
from .._threads import SERIAL, Threads
from .base import BUILT_IN, Criterion, Functions, create_row_workspace
from .workspace import Workspace


@dataclass(frozen=True)
class Sure(Criterion):
    """An estimate of the mean squared distance from the fit to the noiseless y, for Gaussian noise of size σ.

    With η(y) the fitted values and δ one standard normal probe, it is the mean over rows and outputs of

        (y - η(y))² - σ² + 2σ²·δ·(η(y + ε·δ) - η(y))/ε.

    `epsilon` defaults to 2σ/n^0.3. `random_state` seeds the probe, and None is the seed 0, so that every
    evaluation sees the same function. The value can be negative.
    """

    sigma: float
    epsilon: float | None = None
    random_state: int | None = None

    def __post_init__(self) -> None:
        _checks.check_positive_number(self.sigma, "sigma")
        if self.epsilon is not None:
            _checks.check_positive_number(self.epsilon, "epsilon")
        if self.random_state is not None:
            _checks.check_integer(self.random_state, "random_state", 0)

    def _fitted(self, variables: Floats) -> Floats:
        return variables[0]

    def open(self, problem: Problem, functions: Functions = BUILT_IN, threads: Threads = SERIAL) -> Workspace:
        if not problem.datafit.residual:
            raise ValueError(f"Sure assumes Gaussian noise on y, which {problem.datafit} does not model")
        y, variance = problem.y, self.sigma**2
        epsilon = self.epsilon or 2 * self.sigma / problem.n_samples**0.3
        probe = np.random.default_rng(self.random_state or 0).standard_normal(y.T.shape).T
        share = problem.weights / (problem.weights.sum() * len(y))
        d_moved = 2 * variance / epsilon * share * probe

        def score(point: Point) -> tuple[Floats, Floats]:
            fit, moved = point.eta
            value = (share * (fit - y) ** 2 + d_moved * (moved - fit)).sum() - variance
            return np.array([value]), np.array([2 * share * (fit - y) - d_moved, d_moved])

        weights, targets = np.tile(problem.weights, (2, 1)), np.array([y, y + epsilon * probe])
        workspace = create_row_workspace(problem, weights, score, functions, threads, targets)
        workspace.may_share_start, workspace.floor = True, -variance
        return workspace
