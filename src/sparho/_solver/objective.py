"""Each lane's weighted loss as a function of its linear predictor. The solver knows a loss only through this."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._design import Design
from .._kernels.jit import Floats
from .._problem import Problem
from .._threads import Threads

# The damping for each unit of the gap lies between these. At the most, the model lies above a Huber loss.
_CAUTION = (1e-6, 2.0)
_CHUNK = 2**14  # Entries whose intermediate values stay in the cache.
#: Times the mean curvature, what is added to the empty model's loss where η has no unit.
LEAST_NULL = 1e-2
_NONE = np.empty((0, 0, 0))


class Point(NamedTuple):
    """The loss at one linear predictor. Arrays have the axes (lane, output, row) and carry no row weights."""

    eta: Floats
    value: Floats
    slope: Floats
    curvature: Floats
    losses: Floats  # Each lane's weighted mean value.
    expansions: Any = None  # Of a loss that couples the rows.

    @property
    def bare(self) -> Point:
        """With only what the origin of a step needs."""
        return Point(self.eta, _NONE, _NONE, _NONE, self.losses)


def lane_sums(weights: Floats, terms: Floats) -> Floats:
    """Σ_t Σ_i weights[k, i]·terms[k, t, i] for each lane k."""
    sums = np.vecdot(terms, weights[:, None])
    return sums[:, 0] if sums.shape[1] == 1 else sums.sum(axis=1)


class Objective:
    """`weights` sums to 1 in each lane. `y` may give each lane its own target."""

    #: Times a solve's tolerance, the share by which the row weights of a Hessian may be out of date.
    staleness: ClassVar[float] = 1.0

    def __init__(self, problem: Problem, weights: Floats, y: Floats | None) -> None:
        self.loss, self.weights, self.offset = problem.datafit, weights, problem.eta_offset
        self.y = problem.y[None] if y is None else y
        self.shape = (len(weights), *problem.y.shape)
        self._size = 0.0
        self.restart()

    def restart(self) -> None:
        """Unlearn what earlier steps have shown."""
        self._overshot = False  # A Newton step has had to be shortened.
        self._caution = np.ones(self.shape[0])

    def at(self, fitted: Floats) -> Point:
        """The point where X·β + b is `fitted`."""
        return self.of(fitted if self.offset is None else fitted + self.offset)

    def of(self, eta: Floats) -> Point:
        """The point with this linear predictor."""
        value, slope, curvature = self._derivatives(eta)
        return Point(eta, value, slope, curvature, lane_sums(self.weights, value))

    def _derivatives(self, eta: Floats) -> Sequence[Floats]:
        if eta.size <= 2 * _CHUNK or self.loss.quadratic:
            return self.loss.derivatives(eta, self.y)
        results: list[Floats] = []
        step = max(_CHUNK * eta.shape[2] // eta.size, 256)
        for rows in (slice(lo, lo + step) for lo in range(0, eta.shape[2], step)):
            parts = self.loss.derivatives(eta[..., rows], self.y[..., rows])
            results = results or [np.empty((*part.shape[:2], eta.shape[2])) for part in parts]
            for result, part in zip(results, parts, strict=True):
                result[..., rows] = part
        return results

    def gradient(self, point: Point) -> Floats:
        """In η."""
        return point.slope * self.weights[:, None]

    def times(self, point: Point, x: Floats) -> Floats:
        """The Hessian in η times x, for a loss that does not couple the rows."""
        h, q, _ = self.hessian(point, np.zeros(len(self.weights)))
        return h * x if q is None else h * x - q * (q * x).sum(axis=1, keepdims=True)

    def diagonal(self, point: Point) -> Floats:
        """That of the Hessian in η, without the row weights."""
        q = self.loss.coupling(point.curvature)
        return point.curvature if q is None else point.curvature - q * q

    def null(self, point: Point) -> tuple[Floats, float]:
        """From the point with no features: each lane's loss, and the size of η that would remove it."""
        null = np.maximum(point.losses, 0)
        slopes = lane_sums(self.weights, point.slope * point.slope)
        if not self.loss.quadratic:
            bend = lane_sums(self.weights, point.curvature) / self.shape[1]
            # Rows far out on a linear tail add a constant, which must not loosen the tolerance.
            null = np.minimum(null, np.divide(10 * slopes, bend, out=null.copy(), where=bend > 1e-100))
            if not self.loss.residual:  # η has no unit, and the floor keeps a constant y above rounding.
                null, slopes = null + LEAST_NULL * bend, slopes + LEAST_NULL * bend * bend
        self._size = float(2 * null.max() / np.sqrt(slopes.max())) if slopes.any() else 0.0
        return null, self._size

    def sees(self, design: Design, threads: Threads) -> NDArray[np.bool_] | None:
        """For each lane, the columns that the loss depends on, if one that varies can fail to be among them."""
        return None

    def stiffness(self, point: Point) -> Floats:
        """Each lane's mean curvature in one output, for an η of the size that `null` gave."""
        return lane_sums(self.weights, self.diagonal(point)) * (self._size**2 / self.shape[1])

    def pearson(self, point: Point) -> Floats:
        """Σ w·g²/h. Times (1 - s)², it bounds the Fenchel-Young gap of a likelihood at s times its gradient."""
        terms = np.maximum(point.curvature, 1e-100)
        np.divide(point.slope, terms, out=terms)
        terms *= point.slope
        return lane_sums(self.weights, terms)

    def hessian(self, point: Point, gaps: Floats, stale: float = 0.0) -> tuple[Floats, Floats | None, Any]:
        """(h, q) with the row weights in them, and a `RowCoupling` if the loss has one.

        Where the loss is nearly linear, Newton's method runs wild. If it has, or the loss has linear stretches,
        each row gets at least a share of the curvature of the parabola that touches the loss there. The share is
        proportional to the lane's duality gap.
        """
        _, value, slope, curvature, *_ = point
        q, h = self.loss.coupling(curvature), np.empty(self.shape)
        if self._overshot or not curvature.all():
            # In a row that is fitted exactly, the loss rounds to 0 before its slope does.
            np.multiply(curvature, 1e-20, out=h)
            h += np.maximum(value, 1e-100)
            np.divide(slope, h, out=h)
            h *= slope
            h *= (self._caution * gaps / 2)[:, None, None]
            curvature = np.maximum(curvature, h, out=h)
        np.multiply(curvature, self.weights[:, None], out=h)
        return h, None if q is None else q * np.sqrt(self.weights)[:, None], None

    @np.errstate(invalid="ignore", over="ignore")
    def step(
        self, origin: Point, end: Point, promised: Floats, rise: Floats, null: Floats
    ) -> tuple[Point, Floats]:
        """The longest step t ≤ 1 toward `end` that keeps some of the `promised` change in the objective, and its point.

        By convexity it adds at most t·`rise` to the penalty. A lane that finds none, as when `end` is not finite,
        gets t = 0.
        """
        t, point, loss = np.ones(len(rise)), end, origin.losses
        # A predicted start can leave the model a little above the anchor, and the objective may follow it.
        allowed = np.minimum(np.maximum(1e-4 * promised, 2 * promised), 1e-3 * np.minimum(loss, null)) - rise
        while (failed := ~(point.losses <= loss + 1e-13 * (loss + null) + t * allowed) & (t > 0)).any():
            t[failed] *= np.where(t[failed] > 1e-20, 0.4, 0.0)
            self._overshot, share = True, t[:, None, None]
            point = self.of(origin.eta + share * np.where(share > 0, end.eta - origin.eta, 0.0))
        # Levenberg and Marquardt's rule: damp less when a step gains more than promised, and more when far less.
        change = point.losses - loss + rise
        factor = np.where(
            (t < 1) | (change > 0.25 * promised), 4.0, np.where(change < 1.25 * promised, 0.25, 1.0)
        )
        self._caution = np.minimum(np.maximum(self._caution * factor, _CAUTION[0]), _CAUTION[1])
        return point, t
