"""Regressors whose loss has a setting that follows the residuals unless it is given."""

from typing import ClassVar

from .._criteria.folds import Fold
from .._fitting.attributes import Attributes
from .._fitting.nuisance import Revision, fit_and_revise
from .._fitting.result import Fit
from .._fitting.stages import Settings
from .._kernels.jit import Floats, Ints
from .._problem import Problem
from .regression import RegressorHO


class RevisingHO(RegressorHO):
    _setting: ClassVar[str]  # Its name in the estimator and in the loss.
    _revision: ClassVar[Revision]

    def _compute_row_attributes(self, problem: Problem, coef: Floats, rows: Ints | None = None) -> Attributes:
        return {f"{self._setting}_": getattr(problem.datafit, self._setting)}

    def _tune_loss_parameter(
        self, problem: Problem, folds: list[Fold], settings: Settings
    ) -> tuple[Problem, Fit | None]:
        fit = None
        if getattr(self, self._setting) is None:
            fit, problem = fit_and_revise(problem, folds, settings, None, self._revision)
            setattr(self, self._setting, getattr(problem.datafit, self._setting))
        return problem, fit

    def _fit_problem(self, problem: Problem, folds: list[Fold], settings: Settings) -> tuple[Fit, Problem]:
        if getattr(self, self._setting) is not None:
            return super()._fit_problem(problem, folds, settings)
        return fit_and_revise(problem, folds, settings, self.alpha, self._revision)
