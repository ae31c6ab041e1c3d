"""The objective of a Cox model, whose Hessian couples the rows."""

import threading
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .._design import Design, to_dense
from .._kernels.columns import Columns
from .._kernels.core.cox_loss import JITTER
from .._kernels.jit import Floats, Ints
from .._losses.partial_likelihood import Expansion
from .._problem import Problem
from .._threads import Threads
from .objective import LEAST_NULL, Objective, Point, lane_sums

_ROUNDED, _WIDE = 0.01, 100.0  # The least staleness, and the widest η, at which times are rounded.
_UNSEEN = 1e-13  # Of a typical product with a column: a thousand times its rounding.
_CHUNK = 2**18  # Entries of X that are multiplied at a time, within these numbers of columns.
_NARROWEST, _WIDEST = 24, 256


class RowCoupling:
    """Each lane's Hessian in η: diag(h), less the part that comes from the means of the risk sets."""

    def __init__(self, expand: Callable[[], tuple[list[Expansion], Floats]], is_rounded: bool) -> None:
        """`expand` gives each lane's expansion, and h. Most Hessians are never used, so it is called on demand."""
        self._expand, self._lock = cache(expand), threading.Lock()
        self.is_rounded = is_rounded

    def _lane(self, k: int) -> tuple[Expansion, Floats]:
        with self._lock:
            lanes, h = self._expand()
        return lanes[k], h[k, 0]

    def times(self, x: Floats) -> Floats:
        """For an x with the axes of η."""
        return np.array([self.lane_times(k, rows) for k, rows in enumerate(x)])

    def lane_times(self, k: int, x: Floats) -> Floats:
        """Lane k's, with the intercept eliminated, times each row of x."""
        expansion, h = self._lane(k)
        shares = h / max(h.sum(), np.finfo(float).tiny)
        out = expansion.times(h, x - (x @ shares)[:, None])
        out -= np.outer(out.sum(axis=1), shares)
        return out

    def extend_gram(
        self, k: int, design: Design, columns: Columns, features: Ints, old: int, gram: Floats
    ) -> None:
        """Fill lane k's Gram matrix of these features from the row `old` on.

        The loss does not see an intercept. A term that holds the mean of η under h gives it a curvature, and changes
        nothing once it is eliminated.
        """
        (expansion, h), step = self._lane(k), min(max(_CHUNK // design.n // 8 * 8, _NARROWEST), _WIDEST)
        mass = max(h.sum(), np.finfo(float).tiny)
        for lo in range(old, len(features), step):
            hi = min(lo + step, len(features))
            x = to_dense(design.table(columns, features[lo:hi]))
            images = np.empty((hi - lo + 1, design.n))
            images[-1] = h
            expansion.times(h, x, images[:-1])
            products = design.products(columns, features[:hi], images)
            block = products[:-1] + np.outer(products[-1, lo:] / mass, products[-1])
            block[:, lo:] = (block[:, lo:] + block[:, lo:].T) / 2
            gram[lo:hi, :hi], gram[:lo, lo:hi] = block, block[:, :lo].T


class CoxObjective(Objective):
    """A point has no value for each row. Its curvature is each row's expected events, which bounds the Hessian."""

    staleness = 30.0  # The Hessian is a covariance within risk sets, which moves far less than its weights.

    def __init__(self, problem: Problem, weights: Floats) -> None:
        assert problem.survival is not None
        self.likelihood = problem.survival.likelihood(weights)
        super().__init__(problem, self.likelihood.weights, None)

    def of(self, eta: Floats) -> Point:
        lanes, expected = self.likelihood.at(eta)
        return Point(
            eta, eta[:0], expected - self.y, expected, np.array([lane.loss for lane in lanes]), lanes
        )

    def null(self, point: Point) -> tuple[Floats, float]:
        bend = lane_sums(self.weights, point.curvature)
        null = np.maximum(point.losses, 0) + LEAST_NULL * bend
        self._size = float(np.sqrt(2 * null.max() / bend.max())) if bend.any() else 0.0
        return null, self._size

    def sees(self, design: Design, threads: Threads) -> NDArray[np.bool_] | None:
        """For each lane, the intercept and the columns that vary within some risk set. Only rounding would move others.

        The Hessian times a random vector is orthogonal to those that do not, and almost surely to no others.
        """
        probe = np.random.default_rng(0).random((1, design.n)) - 0.5
        images, out = np.empty(self.weights.shape), np.empty((len(self.weights), design.p + 1))
        sizes = np.empty((len(out), 1))
        lanes = self.likelihood.at(np.zeros(self.shape))[0]
        for k, (weights, expansion) in enumerate(zip(self.weights, lanes, strict=True)):
            images[k], sizes[k] = (
                expansion.times(h := weights * expansion.expected, probe)[0],
                np.linalg.norm(h),
            )
        design.correlate(images, out, threads)
        out[:, -1] = np.inf
        return np.abs(out) > _UNSEEN * sizes * design.spread

    def pearson(self, point: Point) -> Floats:
        """No bound is known that is much use, so a single fit, whose gap is reported, does without.

        Folds take an estimate: the diagonal's, or near separation the loss, and twice that for the coupling.
        """
        return 2 * (super().pearson(point) + point.losses) if len(point.losses) > 1 else np.full(1, 1e100)

    def hessian(self, point: Point, gaps: Floats, stale: float = 0.0) -> tuple[Floats, None, RowCoupling]:
        """The damping is by each row's slope, which is large where one wrong row fills the risk sets.

        One that may be so `stale` can be that of rounded times, unless η is wide enough to tell those apart.
        """
        damping = np.abs(point.slope) * (self._caution * gaps / 2)[:, None, None] if self._overshot else 0.0
        exact, eta, likelihood, weights = point.expansions, point.eta, self.likelihood, self.weights[:, None]

        def diagonal(expected: Floats) -> Floats:
            return (expected * (1 + JITTER) + damping) * weights

        def rounded() -> tuple[list[Expansion], Floats]:
            lanes, expected = likelihood.coarse.at(eta)
            return lanes, diagonal(expected)

        h = diagonal(point.curvature)
        rounds = stale >= _ROUNDED and likelihood.coarse is not likelihood and np.ptp(eta) < _WIDE
        return h, None, RowCoupling(rounded if rounds else lambda: (exact, h), bool(rounds))
