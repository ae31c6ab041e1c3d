"""The cross-validated partial likelihood of Verweij and van Houwelingen."""

import math

import numpy as np

from .._kernels.jit import Floats
from .._problem import Problem
from .._solver import CompiledRowSolver, Point
from .weights import compute_effective_sample_size

# Most of a partial likelihood is the log of the size of the risk sets, which no α changes. With this much of it left,
# n times a relative change is on the scale of χ², as the search expects.
_TELLING = 1.0


class HeldOutLikelihood:
    """A fold's loss is that of its rows on both sides less that of its training rows, over its validation weight.

    A few validation rows have no risk sets worth the name, so they join those of the training rows. The weights are
    scaled to sum to the rows that they are worth, since their scale would add a constant.
    """

    def __init__(self, problem: Problem, train: Floats, held_out: Floats, shares: Floats) -> None:
        assert problem.survival is not None
        self._events, self._shares, sizes = problem.y, shares[:, None, None], held_out.sum(axis=1)
        self._train = train / sizes[:, None]
        self._both = problem.survival.likelihood(self._train + held_out / sizes[:, None])
        scale = sizes * (compute_effective_sample_size(problem.weights) / problem.weights.sum())
        self._least = (
            self._both.least(scale) - problem.survival.likelihood(self._train).least(scale)
        ) / scale
        self._totals, self._floor = self._train.sum(axis=1), float(shares @ self._least)
        self._best = math.inf

    def __call__(self, point: Point) -> tuple[Floats, Floats]:
        lanes, d_eta = self._both.at(point.eta)
        losses = np.array([lane.loss for lane in lanes])
        d_eta -= self._events
        d_eta *= self._both.weights[:, None]
        d_eta -= point.slope * self._train[:, None]
        return losses - self._totals * point.losses + self._least, np.multiply(d_eta, self._shares, out=d_eta)

    def set_as_validation(self, solver: CompiledRowSolver) -> None:
        solver.set_cox_validation(self._both, self._totals, self._least, self._shares.ravel())

    def floor(self, value: float) -> float:
        """The part to leave out of this value and of those before it."""
        self._best = min(self._best, value)
        return max(self._floor, self._best - _TELLING)
