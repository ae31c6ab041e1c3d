"""Workspaces around a user's own solver, hypergradient or criterion."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._design import is_narrow
from .._kernels.jit import Floats
from .._penalties import Hyperparam
from .._problem import Problem
from .._solver import Accuracy, SolverResult, create_row_solver
from .._threads import SERIAL
from .rows import RowWorkspace, Score, SolvedOnRows
from .workspace import Evaluation

Function = Callable[..., Any]


def _convert_to_result(result: Any) -> SolverResult:
    """A user's solver may return any object with a solution's fields."""
    if isinstance(result, SolverResult):
        return result
    return SolverResult(result.coef, result.intercept, result.active_set, result.dual_gap, result.n_iter)


def _convert_to_float64(problem: Problem) -> Problem:
    """For a user's functions, in which products of a narrow X would overflow."""
    return (
        replace(problem, design=problem.design.astype(np.float64)) if is_narrow(problem.design) else problem
    )


def _create_fold_problem(problem: Problem, weights: Floats, y: Floats) -> Problem:
    """The problem of one lane, on a copy of its rows."""
    rows, X = np.flatnonzero(weights), problem.design
    target = (
        (problem.target + (y - problem.y).T.reshape(problem.target.shape))
        if (y != problem.y).any()
        else problem.target
    )
    kept = weights[rows]
    lane = replace(
        problem,
        design=(X.tocsr()[rows].tocsc() if sparse.issparse(X) else X[rows]),
        target=target[rows],
        sample_weight=None if (kept == kept[0]).all() else kept,
        offset=None if problem.offset is None else np.asarray(problem.offset)[rows],
    )
    if len(lane.y) != len(y):
        raise ValueError("a training fold lacks a class of y, which a custom solver cannot be asked to fit")
    return lane


class PluggedWorkspace(RowWorkspace):
    """A built-in criterion on the user's `solver` and `hypergrad`, which see one lane's problem at a time."""

    def __init__(
        self,
        problem: Problem,
        weights: Floats,
        score: Score,
        functions: tuple[Function, Function],
        y: Floats | None,
    ) -> None:
        super().__init__(problem := _convert_to_float64(problem), weights, score, SERIAL, y)
        self._solver, self._hypergrad = functions
        targets = np.broadcast_to(problem.y if y is None else y, (len(weights), *problem.y.shape))
        self._problems = [_create_fold_problem(problem, *lane) for lane in zip(weights, targets, strict=True)]
        self._results: list[Any] = []

    def _solve(self, hp: Hyperparam, accuracy: Accuracy) -> bool:
        starts = [self.form.to_user(variables)[0] for variables in self.variables]
        self._results = [
            self._solver(lane, hp, x0=x0, tol=accuracy.tol)
            for lane, x0 in zip(self._problems, starts, strict=True)
        ]
        solutions = [
            self.form.from_user(r.coef, r.intercept, "the solver's coef").ravel() for r in self._results
        ]
        self.solver.place(np.array(solutions))
        self.solver.penalise(hp)
        return all(_convert_to_result(result).converged for result in self._results)

    def pull_back(self, hp: Hyperparam, d_eta: Floats) -> Hyperparam:
        d_coef = self.solver.through_intercept(d_eta)
        lanes = zip(self._problems, self._results, d_coef, strict=True)
        return sum(self._hypergrad(lane, hp, result, self.form.to_user(d)[0]) for lane, result, d in lanes)

    def _refit(self, hp: Hyperparam, tol: float, deadline: float, lanes: Floats) -> SolverResult:
        return _convert_to_result(
            self._solver(self.problem, hp, x0=self.form.to_user(lanes.mean(axis=0))[0], tol=tol)
        )


class CustomWorkspace(SolvedOnRows):
    """A user's criterion. Our solver on all rows only tells a scan where it is on the path."""

    def __init__(self, problem: Problem, criterion: Any, solver: Function, hypergrad: Function) -> None:
        super().__init__(problem := _convert_to_float64(problem), create_row_solver(problem))
        self.criterion, self._solver, self._hypergrad = criterion, solver, hypergrad
        self._coef: Any = None
        self._unsolved: Hyperparam | None = None

    def _evaluate(self, hp: Hyperparam, accuracy: Accuracy, differentiate: bool) -> Evaluation:
        result = self.criterion.value_and_hypergrad(
            self.problem, hp, self._solver, self._hypergrad, x0=self._coef, tol=accuracy.tol
        )
        self._coef, value = result.coef, float(result.value)
        self._unsolved = hp
        if not self._evaluations and 0 < abs(value) < np.inf and self.solver.null[0] > 0:
            self.unit = abs(value) / self.solver.null[0]
        hypergrad = np.asarray(result.hypergrad, dtype=np.float64)
        if hypergrad.size != np.size(hp):
            raise ValueError(
                f"criterion gave a hypergrad of shape {hypergrad.shape} for an alpha of shape {np.shape(hp)}"
            )
        slope = hypergrad.reshape(np.shape(hp)) if np.ndim(hp) else hypergrad.item()
        support = np.nan if result.active_set is None else len(result.active_set)
        return Evaluation(
            value, np.nan, slope, np.array([value]), support, getattr(result, "converged", True)
        )

    def _refit(self, hp: Hyperparam, tol: float, deadline: float, lanes: Floats) -> SolverResult:
        return _convert_to_result(self._solver(self.problem, hp, x0=None, tol=tol))

    def is_resolved(self, value: float) -> bool:
        return True

    def _follow(self) -> None:
        if self._unsolved is not None:
            self.solver.solve(self._unsolved, Accuracy.for_criterion(self.first_tol, self.solver.n_rows))
            self._unsolved = None

    def compute_training_loss(self) -> float:
        self._follow()
        return super().compute_training_loss()

    def compute_typical_coefficient(self) -> float:
        self._follow()
        return super().compute_typical_coefficient()
