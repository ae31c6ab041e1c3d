"""The validation loss of a penalty's variant, along the direction that a search of the plain penalty has found."""

import math
from dataclasses import replace

import numpy as np

from .._kernels.jit import Floats
from .._penalties import Hyperparam
from .._solver import Accuracy, LaneSolver, SolverResult, Work, create_variant_solver, solve_from_empty
from .workspace import Evaluation, Workspace


class VariedWorkspace(Workspace):
    """Its hyperparameter is α, or if γ is free the pair α·(s, 1 - s) for the variant's share s.

    The plain penalty then has the hyperparameter α·`direction`. Given α alone, a free γ is the best for it.
    """

    def __init__(self, plain: Workspace, direction: Hyperparam, gamma: float | None) -> None:
        self._plain, self._outer = plain.current, plain
        super().__init__(plain.form, self._plain.solver, plain.n_rows)
        variant = plain.form.layout.variant
        assert variant is not None
        self.variant, self.direction, self.gamma, self.paired = variant, direction, gamma, gamma is None
        self.folds, self.unit, self.dear, self.classifies = (
            plain.folds,
            plain.unit,
            plain.dear,
            plain.classifies,
        )
        self.factors = plain.factors
        self.least_training, self._fit = plain.least_training, create_variant_solver(self.solver)
        self._variables, self._start = self.solver.variables.copy(), self.solver.variables.copy()

    def split(self, hp: Hyperparam) -> tuple[Hyperparam, float | None]:
        """The plain penalty's hyperparameter, and γ."""
        if not np.ndim(hp):
            return hp * self.direction, self.gamma
        alpha = float(np.sum(hp))
        return alpha * self.direction, self.variant.round_gamma(float(np.asarray(hp)[0]) / alpha)

    @property
    def second(self) -> str:
        return self.variant.name

    @property
    def variables(self) -> Floats:
        return self._variables

    def _evaluate(self, hp: Hyperparam, accuracy: Accuracy, differentiate: bool) -> Evaluation:
        plain, solver = self._plain, self.solver

        def validate(fitted: Floats) -> tuple[float, Floats]:
            values, slope = plain.validate(fitted)
            return float(self.folds.shares @ values), slope

        solution = self._fit.solve(
            *self.split(hp),
            lambda at: solver.solve(at, accuracy, self.halt),
            self.halt,
            validate,
            differentiate,
        )
        self._variables, values = solution.variables, plain.validate(solution.fitted)[0]
        alpha, share, (along, across) = (
            float(np.sum(hp)),
            self.variant.convert_gamma_to_share(solution.gamma),
            solution.slopes,
        )
        hypergrad = (along + across * np.array([1 - share, -share]) if np.ndim(hp) else along) / (
            alpha or math.nan
        )
        features = solution.variables.reshape(len(values), -1, solver.lanes.width)[..., :-1]
        support = np.count_nonzero(features) / (len(values) * len(self.form.centre))
        evaluation = Evaluation(
            *self.folds.compute_mean_and_standard_error(values),
            hypergrad,
            values,
            support,
            solution.converged,
        )
        if self.paired and not np.ndim(hp):
            return evaluation._replace(
                hypergrad=np.full(2, math.nan), settled=alpha * np.array([share, 1 - share])
            )
        return evaluation

    def evaluate_prior(self, hp: Hyperparam) -> tuple[float, Hyperparam]:
        """That of the plain penalty, times the power of α at which the variant's penalty falls."""
        if self.fold_losses is not None or not self._outer.has_prior:
            return 0.0, 0.0
        alpha, rate = float(np.sum(hp)), self.variant.exponent_rate
        plain_hp, gamma = self.split(hp)
        value, gradient = self._outer.evaluate_prior(plain_hp)
        share = 1.0 if gamma is None else self.variant.convert_gamma_to_share(gamma)
        exponent = 1 + rate * (1 - share)
        slope: Hyperparam = exponent * float(np.sum(gradient * self.direction))
        if np.ndim(hp):
            slope = slope + value * rate * np.array([share - 1, share]) / alpha
        return exponent * value, slope

    def evaluate_solutions(self, variables: Floats) -> Evaluation:
        self._variables = variables
        return self._plain.evaluate_solutions(variables)

    def _split_loss_offset(self, evaluation: Evaluation) -> tuple[float, float]:
        return self._plain._split_loss_offset(evaluation)

    def is_resolved(self, value: float) -> bool:
        return True

    def alpha_max(self, direction: Hyperparam = 1.0) -> float:
        return self._plain.alpha_max(self.direction) / float(np.sum(direction))

    def save_checkpoint(self) -> None:
        super().save_checkpoint()
        self._outer._kept, self._start = self._kept, self.solver.variables.copy()

    def restore_checkpoint(self) -> None:
        self.solver.place(self._start)

    def _create_refit_solver(self) -> LaneSolver:
        return self._plain._create_refit_solver()

    def _refit(self, hp: Hyperparam, tol: float, deadline: float, lanes: Floats) -> SolverResult:
        """As a fit at a given α, which owes nothing to the folds."""
        plain, gamma = self.split(hp)
        return solve_from_empty(self.create_refit_solver(), plain, tol, deadline, gamma)

    @property
    def work(self) -> Work:
        before = self._outer.work
        return replace(before + self._other_work, evaluations=before.evaluations + self._evaluations)
