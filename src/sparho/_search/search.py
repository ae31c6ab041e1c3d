"""One search on an open workspace: its evaluations, its history and its budget."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._criteria import Evaluation, Workspace
from .._kernels.jit import Floats
from .._solver import SolverResult
from .._threads import OutOfTime, set_deadline
from .descent import Bounds, Iteration, run_hoag
from .options import Options
from .results import CONVERGED, IterationRecord, SearchResult
from .rule import Point, Vector, compute_norm

ABOVE = 1e-6  # Far enough above α_max that rounding activates no feature.
FAR = 2.0  # In log α. A warm start from further away is worth less than the factors that a restart loses.
NEAR = 0.5  # The same where there are none, and it loses only the last gradient.
MAX_SLOPES = 32

Callback = Callable[[IterationRecord], object]


class _OutOfEvaluations(Exception):
    """Unwinds a stage."""


def scale_hyperparam(hp: Vector, theta: Vector) -> Vector:
    """``hp·e^θ``. A strength of 0 stays 0."""
    return hp * (np.exp(theta) if isinstance(theta, np.ndarray) else math.exp(theta))


def _sum_entries(values: Vector) -> float:
    """`np.sum` of a float costs as much as the rest of a record."""
    return float(values.sum() if isinstance(values, np.ndarray) else values)


class Search:
    """The mutable side of a search. Run stages on it, then read ``best`` or call :meth:`result`.

    Parameters
    ----------
    workspace
        Evaluates the criterion and keeps the warm starts.
    options
        ``options.n_iter`` limits the records of all stages together.
    callback
        Called with each new record.
    deadline
        The ``time.monotonic()`` at which the evaluation in progress is ended, unless it is the very first.
    """

    best: IterationRecord
    _last: tuple[Vector, float, Evaluation]
    _prior: float  # Of the last evaluation.

    def __init__(
        self,
        workspace: Workspace,
        options: Options,
        *,
        callback: Callback | None = None,
        deadline: float = math.inf,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable or None, not {callback!r}")
        self.workspace, self.options, self.callback, self.deadline = workspace, options, callback, deadline
        self.paired = workspace.paired
        self.history: list[IterationRecord] = []
        self.status = "max_iter"
        #: The τ that the folds are solved to, unless a stage says otherwise.
        self.tol = workspace.first_tol
        #: The part of the best value that no α can change, and the standard error of the rest.
        self.floor, self.spread = 0.0, math.nan

    def run_next_stage(self, workspace: Workspace, stage: Callable[[Search], str]) -> Search:
        """Run a stage in a new search, which reports it if this one may not have seen the whole path."""
        search = Search(workspace, self.options, callback=self.callback, deadline=self.deadline)
        search.tol = self.tol
        search.run(lambda: stage(search))
        if self.status in ("max_iter", "max_time"):
            search.status = self.status
        return search

    def evaluate(self, hp: Vector, tol: float, differentiate: bool = True) -> tuple[float, Vector]:
        """The criterion plus its prior at ``hp``, and its derivative. A call of :meth:`record` must follow."""
        self._check_budget()
        with set_deadline(self.deadline if self.history else math.inf):
            if self.history and self._should_restore_checkpoint(hp):
                self.workspace.restore_checkpoint()
            evaluation = self.workspace.evaluate(hp, tol, differentiate)
        self._last = hp if evaluation.settled is None else evaluation.settled, tol, evaluation
        self._prior, prior_gradient = self.workspace.evaluate_prior(hp)
        return float(evaluation.value) + self._prior, evaluation.hypergrad + prior_gradient

    def evaluate_solutions(self, variables: Floats, converged: bool) -> None:
        """As :meth:`evaluate` at the best α, but of these solutions."""
        self._check_budget()
        self._prior = self.best.prior
        self._last = (
            self.best.hyperparam,
            self.tol,
            self.workspace.evaluate_solutions(variables)._replace(converged=converged),
        )

    def _check_budget(self) -> None:
        if len(self.history) >= self.options.n_iter:
            raise _OutOfEvaluations

    def _should_restore_checkpoint(self, hp: Vector) -> bool:
        """Whether the best solutions are a better start for ``hp`` than the last."""
        if self._last[0] is self.best.hyperparam:
            return False
        here, last, best = (
            math.log(_sum_entries(h) or 1.0) for h in (hp, self._last[0], self.best.hyperparam)
        )
        failed = not (self._last[2].converged and math.isfinite(self._last[2].value))
        return failed or abs(here - last) > abs(here - best) + (FAR if self.workspace.has_gram else NEAR)

    def record(
        self, phase: str, iteration: Iteration | None = None, *, contend: bool = True
    ) -> IterationRecord:
        """Add the last evaluation to the history. With ``contend``, it becomes the best if it is lower."""
        hp, tol, evaluation = self._last
        gradient = hp * evaluation.hypergrad
        is_vector = isinstance(gradient, np.ndarray) and gradient.ndim > 0
        slope = gradient if is_vector else float(gradient)
        record = IterationRecord(
            iteration=len(self.history),
            hyperparam=hp,
            value=float(evaluation.value),
            grad_norm=compute_norm(slope),
            lipschitz=iteration.lipschitz if iteration else math.nan,
            tol=tol,
            step=iteration.step if iteration else 0.0,
            phase=phase,
            verdict=iteration.verdict if iteration else "",
            slope=None if is_vector and np.size(slope) > MAX_SLOPES else slope,
            fold_values=evaluation.fold_values,
            support=float(evaluation.support),
            converged=bool(evaluation.converged),
            std_error=evaluation.std_error,
            abandoned=not (
                evaluation.converged and (phase != "scan" or self.workspace.is_resolved(evaluation.value))
            ),
            prior=self._prior,
        )
        self.history.append(record)
        if len(self.history) == 1 or (
            contend and math.isfinite(record.value) and not record.objective >= self.best.objective
        ):
            self.choose()
        if self.callback is not None:
            self.callback(record)
        return record

    def choose(self) -> None:
        """Make the last record the best, whatever its value, and keep its solutions."""
        self.best = self.history[-1]
        if self.best.hyperparam is not self._last[0]:
            self.best = replace(self.best, hyperparam=self._last[0])
        self.floor, self.spread = self.workspace.floor, self.workspace.spread
        self.workspace.save_checkpoint()

    def invalidate_records(self, tol: float) -> None:
        """Mark every record that is as loose as ``tol`` as abandoned."""
        self.history = [replace(r, abandoned=True) if r.tol >= tol else r for r in self.history]

    def evaluate_on_ray(self, direction: Vector, t: float) -> tuple[float, float]:
        """A scan's evaluation at ``direction·e^t``: the value, and its slope in t."""
        hp = scale_hyperparam(direction, t)
        value, hypergrad = self.evaluate(hp, self.tol)
        # A solve that missed its tolerance is followed only for as long as it still gains.
        lost = not self.record("scan").converged and value > self.best.objective
        return value, math.nan if lost else _sum_entries(hp * hypergrad)

    def compute_objective_slope(self, record: IterationRecord) -> Vector:
        """The gradient of the record's ``objective`` in log α."""
        assert record.slope is not None
        return record.slope + record.hyperparam * self.workspace.evaluate_prior(record.hyperparam)[1]

    def compute_log_alpha_max(self, direction: Vector) -> float:
        """The t above which ``direction·e^t`` gives the empty model; −∞ if there is nothing to fit."""
        largest = float(np.max(direction))
        alpha_max = self.workspace.alpha_max(direction / largest)
        return math.log(alpha_max) - math.log(largest) + ABOVE if alpha_max else -math.inf

    def is_ridge(self, direction: Vector) -> bool:
        """Whether no feature ever enters or leaves along it."""
        return not np.any(self.workspace.form.layout.penalty.compute_strengths(direction)[::2])

    def descend(
        self,
        hp: Vector,
        slope: Vector | None = None,
        *,
        lipschitz: float | None = None,
        bounds: Bounds | None = None,
        escape: Callable[[Vector], Vector | None] | None = None,
        start_phase: str = "hoag",
    ) -> str:
        """Run HOAG on ``θ = log(α / hp)`` from 0, and return its status.

        With its ``slope``, the start is the best record, the solves are made to ``self.tol``, and the rule takes
        ``options.inner_tol`` as the error of their values. Otherwise the first value replaces a scan's best,
        and is recorded under ``start_phase``.
        """
        options, tol = self.options, None if slope is None else self.tol
        floor = self.floor if self.history else None

        def objective(theta: Vector, tau: float) -> tuple[float, Vector]:
            nonlocal floor
            alpha = scale_hyperparam(hp, theta)
            value, hypergrad = self.evaluate(alpha, tau if tol is None else tol * (tau / options.inner_tol))
            floor = self.workspace.floor if floor is None else floor
            value = value if tol is None or self._last[2].converged else math.nan
            return value - floor, alpha * hypergrad if np.ndim(alpha) else float(alpha * hypergrad)

        start: Vector | Point = np.zeros(np.shape(hp)) if np.ndim(hp) else 0.0
        if slope is not None:
            start = Point(start, self.best.objective - self.floor, slope, options.inner_tol)
        for it in run_hoag(objective, start, options, lipschitz=lipschitz, bounds=bounds, escape=escape):
            if it.evaluated:
                finite = math.isfinite(it.point.value)
                self.record(start_phase if it.verdict == "start" else "hoag", it, contend=finite)
                if finite and slope is None and self.best.phase == "scan":
                    self.choose()
        assert it.status is not None
        return it.status

    def run(self, stage: Callable[[], str]) -> None:
        """Run a stage until it returns its status or the budget is spent."""
        try:
            self.status = stage()
        except _OutOfEvaluations:
            self.status = "max_iter"
        except OutOfTime:
            self.status = "max_time"
        self.workspace.give_up_above = math.inf  # A stage that was cut short has left its limit.

    def result(self, tol: float, deadline: float = math.inf, fit: SolverResult | None = None) -> SearchResult:
        """Refit on all rows at the best record, unless that `fit` is given. At ``deadline`` it stops where it is."""
        fit, status = fit or self.workspace.refit(self.best.hyperparam, tol, deadline), self.status
        if status in CONVERGED and not (self.best.converged and fit.converged):
            status = "max_time" if time.monotonic() > deadline else "inner_solve"
        history = list(self.history)
        history[self.best.iteration] = replace(history[self.best.iteration], hyperparam=self.best.hyperparam)
        return SearchResult(
            best_hyperparam=self.best.hyperparam,
            best_coef=fit.coef,
            best_intercept=fit.intercept,
            best_value=self.best.value,
            history=tuple(history),
            converged=status in CONVERGED,
            status=status,
            n_iter=len(history),
            dual_gap=fit.dual_gap,
            second=self.workspace.second,
            work=self.workspace.work,
        )
