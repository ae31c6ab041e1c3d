"""What the built-in criteria share: their two public methods are one-shot uses of a workspace."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from .. import _checks
from .._kernels.jit import Floats, Ints
from .._penalties import Hyperparam
from .._problem import Problem
from .._solver import DEFAULT_TOL, find_active_features, implicit_forward, read_starting_point, solve
from .._threads import SERIAL, Threads
from .plugged import Function, PluggedWorkspace
from .rows import RowWorkspace, Score
from .workspace import Workspace

Functions = tuple[Function, Function]
BUILT_IN: Functions = (solve, implicit_forward)


@dataclass(frozen=True, eq=False)
class CriterionResult:
    """The criterion's `value` and `hypergrad` = dC/dα, with the fitted `coef` and its non-zero features.

    Over several folds `coef` is the mean of their coefficients. `converged` is False if a solve fell short.
    """

    value: float
    hypergrad: Hyperparam
    coef: Floats
    active_set: Ints
    converged: bool = True


class Criterion(ABC):
    """An immutable recipe, which can be used on any problem that its indices fit."""

    @abstractmethod
    def open(self, problem: Problem, functions: Functions = BUILT_IN, threads: Threads = SERIAL) -> Workspace:
        """A new workspace on `problem`."""

    def _fitted(self, variables: Floats) -> Floats:
        """The one solution that stands for those of all lanes."""
        return variables.mean(axis=0)

    def value(
        self,
        problem: Problem,
        hp: ArrayLike,
        solver: Function = solve,
        *,
        x0: Any = None,
        tol: float = DEFAULT_TOL,
    ) -> float:
        """The criterion at `hp`."""
        return self._evaluate_once(
            problem, hp, (solver, implicit_forward), x0, tol, differentiate=False
        ).value

    def value_and_hypergrad(
        self,
        problem: Problem,
        hp: ArrayLike,
        solver: Function = solve,
        hypergrad: Function = implicit_forward,
        *,
        x0: Any = None,
        tol: float = DEFAULT_TOL,
    ) -> CriterionResult:
        """The criterion at `hp` and its derivative, from solves to the relative duality gap `tol`.

        Several folds ignore `x0`, because one start for all of them has seen their validation rows.
        """
        return self._evaluate_once(problem, hp, (solver, hypergrad), x0, tol, differentiate=True)

    def _evaluate_once(
        self, problem: Problem, hp: ArrayLike, functions: Functions, x0: Any, tol: float, differentiate: bool
    ) -> CriterionResult:
        alpha, tol = problem.check_hp(hp), _checks.check_positive_number(tol, "tol")
        start, workspace = read_starting_point(problem, x0), self.open(problem, functions)
        if start is not None and workspace.may_share_start:
            workspace.solver.start_from(start)
        evaluation = workspace.evaluate(alpha, tol, differentiate)
        if not (evaluation.converged or differentiate):  # A bare value has nowhere else to say so.
            warnings.warn(f"a solve did not converge to tol={tol:.2g}", RuntimeWarning, stacklevel=3)
        coef, _ = problem.form.solution(self._fitted(workspace.variables))
        return CriterionResult(
            evaluation.value, evaluation.hypergrad, coef, find_active_features(coef), evaluation.converged
        )


def create_row_workspace(
    problem: Problem,
    weights: Floats,
    score: Score,
    functions: Functions,
    threads: Threads,
    y: Floats | None = None,
) -> RowWorkspace:
    if functions == BUILT_IN:
        return RowWorkspace(problem, weights, score, threads, y)
    return PluggedWorkspace(problem, weights, score, functions, y)
