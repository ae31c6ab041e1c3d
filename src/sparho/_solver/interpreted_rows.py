"""Proximal Newton on working sets in the rounds of `rounds.py`, for problems that the compiled driver does not take."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._design import RowDesign
from .._kernels.columns import Columns
from .._kernels.jit import Floats
from .._kernels.lanes import Lanes
from .._kernels.working_set import anchor_gaps, select, unite
from .._penalties import Hyperparam
from .._problem import Problem
from . import costs, rounds
from .accuracy import Accuracy
from .base import Halt
from .correction import correct
from .forecast import Forecast
from .implicit import InterpretedSolver, hypergradient
from .inner import InnerSolver
from .parts import Parts
from .products import WholeRows, WorkingColumns
from .rounds import Doubt, Outcome, Sight, Stalls
from .rows import RowSolver
from .store import HessianStore


class InterpretedRowSolver(InterpretedSolver, RowSolver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        problem, design, form, loss = self.problem, self.design, self.form, self.problem.datafit
        n_state = (len(problem.y) + 1) * (design.n + 1) * design.has_columns
        self.inner = InnerSolver(
            self.lanes, self.layout, self.threads, n_state, costs.factor_allowance(design.size)
        )
        self.columns = self.load_columns()
        stride = self.layout.stride if loss.quadratic else 1
        self._store = HessianStore(
            design, self.n_lanes, stride, loss.quadratic, form.fit_intercept, self.threads
        )
        self._packed = design.packs_lanes and self.n_lanes > 1
        if (loss.quadratic or len(problem.y) == 1) and costs.shares_gram(design, self._store.max_size):
            self._store.parts = Parts.of(self.objective.weights)
        #: Whether all lanes have the same working set.
        self._united = self._packed or self._store.parts is not None
        self._anchor, self._warm = self.point.bare, False  # Warm, the model at the anchor is at hand.
        self._doubt = Doubt(dense=design.has_columns and not design.packs_lanes)
        self._forecast: Forecast | None = None
        self._shortened = False  # The last step was shortened.

    def release_columns(self, problem: Problem) -> Callable[[Lanes], Columns] | None:
        self._store.release()
        self.inner.release()
        self._forecast, self.previous = None, np.empty((0, 0))
        return super().release_columns(problem)

    def limit_setup_time(self, seconds: float) -> None:
        self._store.setup_seconds = seconds

    @property
    def has_gram(self) -> bool:
        return self._store.has_gram

    @property
    def _working(self) -> WorkingColumns | WholeRows:
        if isinstance(self.design, RowDesign):
            return WholeRows(self.design, self.threads)
        together = self._packed or (self._united and costs.fills_packs(self.n_lanes, self.layout.has_runs))
        return WorkingColumns(self.columns, self.design.n, together, self.threads)

    def place(self, variables: Floats, likely: Any = None) -> None:
        super().place(variables)
        layout, used = self.layout, np.asarray(self.variables.any(axis=0))
        if likely is not None and costs.admits_at_once(int(np.count_nonzero(likely)), self.design.p):
            used |= likely
        if not (self._quadratic and self.has_gram and self._holds()):
            self._admit(layout.sum_blocks(used) | (layout.l1_weight == 0))
            self._store.forget()
        self._warm, self._shortened, self.columns = False, False, self.load_columns(self.lanes)
        self._forecast, self.previous = None, np.empty((0, 0))
        self._predict()

    def restart(self, variables: Floats) -> None:
        self._store.restart()
        self.objective.restart()
        super().restart(variables)

    def _holds(self) -> bool:
        """Whether every coefficient that is not 0 is in its lane's working set."""
        lanes = zip(self.variables, self.lanes.var, self.lanes.n_vars, strict=True)
        return all(np.count_nonzero(coef[var[:m]]) == np.count_nonzero(coef) for coef, var, m in lanes)

    def _predict(self) -> None:
        fitted = self._working.combine(self.lanes, self.variables, by_position=False)
        self.point = self.point.bare  # Its memory serves the next.
        self.point = self.objective.at(fitted)
        self.losses = self.point.losses

    def _take_gradient(self, everywhere: bool = True, prune: bool = False, slack: float = 0.0) -> Floats:
        """Move the anchor here: on the working sets alone, or in a pass over X that widens them.

        Returns the strongest pull left outside each. Pulls up to 1 + `slack` are ignored.
        """
        lanes, self._anchor, self._warm = self.lanes, self.point.bare, True
        lanes.anchor[:], lanes.loss[:] = lanes.coef, self.losses
        residual, outside, exact = self.objective.gradient(self.point), np.zeros(self.n_lanes), False
        if everywhere:
            rows, out = residual.reshape(-1, self.design.n), lanes.grad.reshape(-1, lanes.width)
            exact = self.design.screen(rows, out, self.threads, precise=not slack)
            self.passes += 1
            outside = self._select(lanes, prune, slack)
        if not exact:
            self._working.correlate(lanes, residual, lanes.grad, by_position=False)
        if not self._quadratic:
            np.minimum(np.maximum(lanes.loss, 1e-300), self.null, out=lanes.loss)
            np.maximum(
                self.objective.pearson(self.point) / np.maximum(lanes.loss, 1e-100),
                1,
                out=lanes.pearson,
            )
            lanes.stiffness[:] = self.objective.stiffness(self.point) + lanes.loss
        return outside

    def _select(self, lanes: Lanes, prune: bool, slack: float = 0.0) -> Floats:
        """Widen the working sets by the gradient in `lanes`. Returns the strongest pull left outside each."""
        if prune:
            self._store.forget()
        outside = np.empty(self.n_lanes)
        arguments = (lanes, self.inner.blocks, prune, slack, outside)
        # A Gram matrix needs the old blocks first. Without one, their own order reads X in sequence.
        order = lanes.block[0, : lanes.n_blocks[0] * self.has_gram].copy()
        self.threads.run_with(lambda: np.empty(len(self.layout.unit)), select, self.n_lanes, *arguments)
        if self._united:
            unite(lanes, self.inner.blocks, order, np.zeros(len(self.layout.unit), bool))
        self.columns = self.load_columns(lanes)
        return outside

    def _start_packing(self) -> bool:
        """Whether the lanes turn to packs now. The next `_select` then unites and reorders their working sets."""
        layout, shared = self.layout, self._store.parts is not None
        if self._packed or not (self.accuracy.rough and costs.fills_packs(self.n_lanes, layout.has_runs)):
            return False
        size = min(self.inner.size, 2 * self.inner.support)  # A working set can be far larger for a round.
        if costs.prefers_packs(self.design, size, self._quadratic, shared, not layout.separable):
            self._packed = self._united = True
            self._store.forget()
        return self._packed

    def _is_bloated(self) -> bool:
        size, support = self.inner.size, self.inner.support
        if self._united and costs.is_bloated(size, support, self.has_gram):
            support = int(self.variables.take(self.lanes.var[0, :size], axis=1).any(axis=0).sum())
        return costs.is_bloated(size, support, self.has_gram)

    def _reweigh(self, gaps: Floats, tol: float) -> bool:
        """Take the Hessian at the current point, unless the one at hand is within `tol` of it."""
        if self._quadratic and self._store.has_weights:
            return False
        return self._store.reweigh(*self.objective.hessian(self.point, gaps, tol), tol)

    def _build_model(self) -> None:
        store, inner, lanes, size = self._store, self.inner, self.lanes, self.inner.size
        groups, room = not self.layout.separable, store.budget / self.n_lanes
        support = inner.support if inner.blocks.l1.any() else size
        # Without curvature in the penalty, a support above the rows is singular, and does not last.
        dual = (inner.curved or groups) and costs.prefers_dual(
            len(self.form.centre), self.design.n, support, groups, room, store.stride
        )
        if not store.has_gram:
            inner.forget()
        working, packed = self._working, self._packed and self.accuracy.rough
        if isinstance(working, WholeRows) or (not dual and store.prefers_gram(lanes, size, packed)):
            hessian = store.as_gram(self.columns, lanes, size)
            inner.use(hessian, store.budget - hessian.model.gram.nbytes)
        else:
            inner.use(store.as_columns(working, lanes, size, self._packed and not dual), 0.0, dual)
        self.gram_entries = store.entries

    def make_room_for_factors(self) -> None:
        usual, self._store.patience = self._store.patience, np.inf
        self._build_model()
        self._store.patience = usual
        super().make_room_for_factors()

    def _step(self, goal: Accuracy, hasty: bool, taken: int = 0) -> Outcome:
        """Solve the model, and move toward its minimum as far as the objective falls as the model says."""
        lanes, report = self.lanes, self.inner.report
        self._build_model()
        blocks = self.inner.blocks
        # Only under a convex penalty is part of a step sure to gain.
        if cautious := self._shortened and self.inner.concave:
            self.inner.penalise(self.tangent(blocks))
        sweeps, cut = self.inner.minimise(goal, hasty)
        self._store.note(sweeps, cut and not hasty)
        if self.inner.hessian.is_bound and rounds.is_slow(self.accuracy, taken):
            correct(self.inner, goal, taken)
        self._predict()
        self._gap_unit = lanes.loss + report["anchor_penalty"]
        promised, moved, shortened = report["loss"] + report["penalty"] - self._gap_unit, 0.0, False
        if not self._quadratic:
            rise = report["penalty"] - report["anchor_penalty"]
            self.point, t = self.objective.step(self._anchor, self.point, promised, rise, self.null)
            if shortened := bool((short := t < 1).any()):
                t = t * (not self.inner.concave)
                change = t[:, None] * np.where(t[:, None] > 0, lanes.coef - lanes.anchor, 0.0)
                lanes.coef[short] = (lanes.anchor + change)[short]
                if self.inner.concave:
                    self._predict()
            self.losses = self.point.losses
            moved = float((np.abs(self.losses - self._anchor.losses) / (lanes.loss + 1e-300)).max())
        self._shortened = shortened
        if cautious:
            self.inner.penalise(blocks)
        return Outcome(
            float((np.abs(promised) / (lanes.loss + lanes.least + 1e-300)).max()), moved, cut, shortened
        )

    def _anticipate(self, accuracy: Accuracy) -> None:
        """Step to where the last model puts the new solution, without a pass over X."""
        self._forecast = self._forecast or Forecast(self.lanes)
        self._start_packing()
        with self._forecast.at(self.inner.blocks, move=not self.has_gram) as expected:
            self._select(expected, self._quadratic and self._is_bloated())
        self.previous = self._forecast.previous
        self._step(rounds.forecast_goal(accuracy), rounds.is_hasty(accuracy, self._quadratic, None))

    def _look(self, accuracy: Accuracy, everywhere: bool, least_gap: float) -> Sight:
        """`least_gap` is that of this solve's passes over X so far."""
        lanes, inner, before = self.lanes, self.inner, self.lanes.n_vars.tolist()
        passing = everywhere and not self._confined  # Confined, the working sets are all that there is.
        prune = passing and (not self._quadratic or least_gap < np.inf) and self._is_bloated()
        reordered = (passing and self._start_packing()) or prune
        outside = self._take_gradient(passing, prune, rounds.slack(accuracy))
        anchor_gaps(0, self.n_lanes, inner.scratch(), lanes, inner.blocks, outside, self._gaps)
        stale = min(accuracy.tol * self.objective.staleness, 0.1)
        reweighed = self._reweigh(self._gaps, stale if self.gap < 0.5 * least_gap else 0.0)
        widened, model_gap = reordered or before != lanes.n_vars.tolist(), max(inner.report["gap"].tolist())
        return Sight(everywhere, self.gap, max(outside.tolist()), widened, reweighed, model_gap)

    def _converge(self, accuracy: Accuracy, halt: Halt) -> bool:
        stalls, everywhere = Stalls(), self._warm or self._confined or accuracy.max_rounds == 1
        outcome, doubt = None, self._doubt
        doubt.begin()
        if self._warm and not self._confined:
            self._anticipate(accuracy)
        for taken in range(accuracy.max_rounds):
            sight = self._look(accuracy, everywhere, stalls.gap)
            if rounds.is_there(sight, accuracy, self._quadratic):
                return True
            goal = rounds.step_goal(sight, accuracy, taken, stalls.count > 0)
            if doubt.holds:
                outcome = self._step(replace(goal, settled=0.0), False, taken)
            else:
                outcome = self._step(goal, rounds.is_hasty(accuracy, self._quadratic, outcome), taken)
            if doubt.allows_end(sight, outcome, accuracy):
                return True
            objective = (self._anchor.losses + self.inner.report["anchor_penalty"]).sum()
            if everywhere and (stalls.are_final(sight.gap, objective) or halt()):
                break
            everywhere = rounds.looks_everywhere(
                sight, accuracy, self._quadratic, accuracy.max_rounds - taken - 1
            )
        return False

    def gradient(self) -> Floats:
        if not self._warm:
            self._take_gradient()
            self._warm = False
        return self.lanes.grad

    def linearise(self, hp: Hyperparam) -> None:
        self.penalise(hp)
        self._reweigh(np.zeros(self.n_lanes), 0.0)
        self._build_model()

    def _restore_derived_state(self) -> None:
        self._reweigh(np.zeros(self.n_lanes), 0.0)

    def pull_back(self, hp: Any, slope: Floats) -> Hyperparam:
        rhs = np.empty((self.n_lanes, self.inner.size))
        self._working.correlate(self.lanes, slope, rhs, by_position=True)
        return hypergradient(self, hp, rhs, self.accuracy)
