"""Least squares from Gram matrices, on the compiled driver."""

from typing import Any

import numpy as np

from .._kernels.core.gram_objective import GramCriterion, GramObjective
from .._kernels.jit import Floats
from .._problem import Form
from .._threads import Threads
from .base import LaneSolver
from .compiled import CompiledSolver
from .moments import MomentSolver


class CompiledMomentSolver(CompiledSolver, MomentSolver):
    _has_full_working_sets = True

    def __init__(self, form: Form, moments: Floats, n_rows: int, threads: Threads) -> None:
        super().__init__(form, moments, n_rows, threads)
        width = self.lanes.width
        objective = GramObjective(
            is_quadratic=True,
            entry_flops=1.0,
            evaluation_flops=float(width * width),
            grams=moments,
            curvature_scale=float(self.lanes.stiffness[0]),
            gradients=np.empty((self.n_lanes, len(form.centre), width)),
        )
        self._create_driver(objective, np.empty(self.variables.shape), objective.gradients.shape[1:], 0)
        self._move_to_coefficients()

    def set_validation(self, grams: Floats, fold_weights: Floats) -> Floats:
        """Let `evaluate_path` give the sum of squared residuals under each fold's Gram matrix of `grams`.

        Returns the array in which the kernels keep the largest rounding error of each, over the machine epsilon.
        """
        rounding = np.zeros(self.n_lanes)
        self._set_criterion(
            GramCriterion(grams=grams, coef=self.variables, rounding=rounding), 2.0, fold_weights
        )
        return rounding

    def place(self, variables: Floats, likely: Any = None) -> None:
        LaneSolver.place(self, variables)
        self._move_to_coefficients()
