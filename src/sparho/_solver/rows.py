"""Several fits on one shared design, each with its own row weights."""

from collections.abc import Callable

import numpy as np

from .._design import to_dense
from .._kernels.columns import Columns
from .._kernels.jit import Floats
from .._kernels.lanes import Lanes
from .._problem import Problem
from .._threads import SERIAL, Threads
from . import costs
from .base import LaneSolver
from .coupled import CoxObjective
from .hessians import newton_decrement
from .objective import Objective, Point
from .scales import compute_fold_scales, drop_redundant, find_redundancy_candidates

_DIGITS = 1e-3  # A loss that has fallen to this share has its least value found again.


class RowSolver(LaneSolver):
    """What does not depend on how the fits are solved."""

    #: The loss at the coefficients.
    point: Point

    def __init__(
        self,
        problem: Problem,
        weights: Floats | None = None,
        threads: Threads = SERIAL,
        *,
        y: Floats | None = None,
        source: Callable[[Lanes], Columns] | None = None,
    ) -> None:
        """`weights` has a row for each lane; by default, one with all rows. `y` may give each its own target."""
        weights = problem.weights[None] if weights is None else weights
        design, form, loss = costs.stored_for(problem, len(weights)), problem.form, problem.datafit
        weights = weights / weights.sum(axis=1, keepdims=True)
        self.problem, self.design = problem, design
        self.objective = (
            CoxObjective(problem, weights) if problem.survival else Objective(problem, weights, y)
        )
        self.point = self.objective.at(np.zeros(self.objective.shape) + problem.start[:, None])
        scale, passes = compute_fold_scales(problem, weights, threads)
        if (seen := self.objective.sees(design, threads)) is not None:
            scale, passes = scale * seen, passes + 1
        super().__init__(form, scale, *self.objective.null(self.point), threads)
        self.passes, self.n_rows, self.losses = passes, design.n, self.point.losses
        self._quadratic, self._shared_source = loss.quadratic, source
        self._end: tuple[float, float] | None = None  # See `spare_share`.
        self.variables[:, design.p :: design.p + 1] = problem.start
        self._admit(self.layout.l1_weight == 0)
        if len(free := find_redundancy_candidates(form)):
            table = design.table(self.load_columns(), free)
            for own, row in zip(self.lanes.scale, weights, strict=True):
                drop_redundant(own, form, free, to_dense((table * row) @ table.T))

    def load_columns(self, lanes: Lanes | None = None) -> Columns:
        """Those of the working sets, or of other `lanes`, as the design's own methods take them."""
        self._shared_source = self._shared_source or self.design.create_column_source()
        return self._shared_source(self.lanes if lanes is None else lanes)

    def release_columns(self, problem: Problem) -> Callable[[Lanes], Columns] | None:
        """Free what only speeds up later solves. Returns the columns, if a fit to `problem` can use them."""
        return self._shared_source if self.design is costs.stored_for(problem, 1) else None

    @property
    def sees_end(self) -> bool:
        """Whether `spare_share` is measured."""
        n_rows = int(np.count_nonzero(self.objective.weights[0]))
        return costs.sees_end(self.design, len(self.layout.member), int(self.lanes.n_vars.max()), n_rows)

    def spare_share(self) -> float:
        if (loss := self.losses[0]) <= 0 or not self.sees_end:
            return 1.0
        if not self._quadratic:  # Toward separation a loss falls by twice what its quadratic model does.
            return min(2 * self._fall() / loss, 1.0)
        # The least loss is constant, but known only to the rounding of the loss that it was found from.
        if self._end is None or loss < self._end[1] * _DIGITS:
            self._end = loss - self._fall(), loss
        return min(max(1 - self._end[0] / loss, 0.0), 1.0)

    def _fall(self) -> float:
        """How far the first lane's quadratic model can fall without a penalty."""
        if self.problem.survival:
            return newton_decrement(self._coupled_gram(), self.gradient()[:1])
        rows = np.flatnonzero(self.objective.weights[0])
        h = (
            np.broadcast_to(self.objective.diagonal(self.point), self.objective.shape)[0]
            * self.objective.weights[0]
        )
        grams = [
            self.design.compute_augmented_gram(rows, row, self.problem.y[:0])
            for row in h[: 1 if self._quadratic else None]
        ]
        gradients = self.gradient()[0].reshape(len(grams), -1, self.lanes.width)
        return sum(map(newton_decrement, grams, gradients, strict=True))

    def _coupled_gram(self) -> Floats:
        """The first lane's Hessian in all variables."""
        features, gram = np.arange(self.lanes.width), np.empty((self.lanes.width, self.lanes.width))
        every = self.lanes._replace(var=features[None].astype(np.uint32), n_vars=np.array([len(features)]))
        coupling = self.objective.hessian(self.point, 0 * self._gaps, 1.0)[2]
        coupling.extend_gram(0, self.design, self.load_columns(every), features, 0, gram)
        return gram

    @property
    def fitted(self) -> Floats:
        return self.point.eta

    def variances(self) -> Floats:
        weights, mean = self.objective.weights, np.zeros((self.n_lanes, self.lanes.width))
        if self.form.fit_intercept:
            self.design.correlate(weights, mean, self.threads)
        return np.maximum(self.design.compute_weighted_squares(weights) - mean * mean, 0)

    def _bends(self) -> Floats:
        weights, spread = self.objective.weights, self.variances()
        bend = np.vecdot(
            np.broadcast_to(self.objective.diagonal(self.point), self.objective.shape), weights[:, None]
        )
        return (bend[:, :, None] * spread[:, None]).reshape(self.n_lanes, -1)

    def through_intercept(self, d_eta: Floats) -> Floats:
        """dC/dβ for each lane, given dC/dη, when the intercept follows β as its optimality condition says."""
        if self.form.fit_intercept and not self.form.hides_intercept:
            # responses[k, t] = W·(a unit move of output t's intercept)
            units = np.eye(d_eta.shape[1])[:, :, None]
            responses = np.stack([self.objective.times(self.point, unit) for unit in units], axis=1)
            moves = np.linalg.pinv(responses.sum(axis=3), rtol=1e-9) @ d_eta.sum(axis=2)[:, :, None]
            d_eta = d_eta - (moves[..., None] * responses).sum(axis=1)
        rows, out = d_eta.reshape(-1, self.design.n), np.empty(self.variables.shape)
        self.design.correlate(rows, out.reshape(len(rows), -1), self.threads)
        return out
