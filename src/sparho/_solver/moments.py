"""Least squares from second moments alone, for data with many more rows than columns."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels.jit import Floats
from .._kernels.quadratic import Model
from .._penalties import Hyperparam
from .._problem import Form
from .._threads import Threads
from . import costs
from .accuracy import Accuracy
from .base import Halt, LaneSolver
from .hessians import GramHessian, newton_decrement
from .implicit import InterpretedSolver
from .inner import InnerSolver
from .memory import matrix_budget
from .rounds import Stalls
from .scales import compute_column_scales, drop_redundant, find_redundancy_candidates


class MomentSolver(LaneSolver):
    """Each lane is one matrix AᵀWA, for A = [X - shift, 1, y - centre], and its working set is everything.

    The solver takes ownership of `moments`. `n_rows` only says how much work is negligible.
    """

    def __init__(self, form: Form, moments: Floats, n_rows: int, threads: Threads) -> None:
        width, n_lanes = len(form.spread), len(moments)
        moments /= moments[:, width - 1, width - 1, None, None].copy()
        diagonal = moments.diagonal(axis1=1, axis2=2)
        null = 0.5 * np.maximum(diagonal[:, width:].sum(axis=1), 0)
        scale = compute_column_scales(form, moments[:, width - 1, :width], diagonal[:, :width])
        super().__init__(form, scale, null, np.sqrt(2 * null.max()), threads)
        self.n_rows, self.passes, self.gram_entries = n_rows, 1, n_lanes * width**2
        self._gram = moments[:, :width, :width]
        if len(free := find_redundancy_candidates(form)):
            for own, gram in zip(self.lanes.scale, self._gram, strict=True):
                drop_redundant(own, form, free, gram[np.ix_(free, free)])
        self.lanes.grad[:] = -moments[:, width:, :width].reshape(n_lanes, -1)
        self._admit(np.ones(len(self.layout.unit), bool))

    def place(self, variables: Floats, likely: Any = None) -> None:
        super().place(variables)
        self.losses = np.maximum(
            self.null + 0.5 * np.vecdot(self.lanes.grad + self.gradient(), self.variables), 0
        )

    @property
    def fitted(self) -> Floats:
        return self.variables.copy()

    def variances(self) -> Floats:
        spread = self._gram.diagonal(axis1=1, axis2=2) - self.form.fit_intercept * self._gram[:, -1] ** 2
        return np.maximum(spread, 0)

    def pull_back(self, hp: Any, slope: Floats) -> Hyperparam:
        return self.pull_back_coefficients(hp, slope.reshape(self.n_lanes, -1))

    def gradient(self) -> Floats:
        tables = self.variables.reshape(self.n_lanes, -1, self.lanes.width)
        return self.lanes.grad + (tables @ self._gram).reshape(self.n_lanes, -1)

    @cached_property
    def _least_loss(self) -> float:
        gradient = self.lanes.grad[0].reshape(-1, self.lanes.width)
        return max(self.null[0] - newton_decrement(self._gram[0], gradient), 0.0)

    def spare_share(self) -> float:
        return max(1 - self._least_loss / self.losses[0], 0.0) if self.losses[0] else 1.0


class InterpretedMomentSolver(InterpretedSolver, MomentSolver):
    def __init__(self, form: Form, moments: Floats, n_rows: int, threads: Threads) -> None:
        super().__init__(form, moments, n_rows, threads)
        (n_lanes, n_vars), width = self.variables.shape, self.lanes.width
        allowance = costs.factor_allowance(n_rows * width**2 / 125)
        self.inner = InnerSolver(self.lanes, self.layout, threads, 0, allowance)
        self._hessian = GramHessian(Model(moments), costs.sweep_cost(n_vars * width, n_vars), threads)
        self._room = matrix_budget(8 * n_rows * width, n_lanes) - 2 * moments.nbytes

    def _converge(self, accuracy: Accuracy, halt: Halt) -> bool:
        # Sweeps here are cheap beside the pass over X that gave the moments, so a loose gap saves nothing.
        goal = replace(accuracy, tol=min(accuracy.tol, 1e-2 * accuracy.tol + 1e-6))
        stalls, report = Stalls(), self.inner.report
        for _ in range(accuracy.max_rounds):
            self.inner.use(self._hessian, self._room)
            self.inner.minimise(goal)
            self._gaps, self._gap_unit = report["gap"].copy(), report["loss"] + report["penalty"]
            self.losses = np.maximum(report["loss"], 0)
            enough = self.gap <= (accuracy.tol if accuracy.rough else goal.tol)
            if enough or stalls.are_final(self.gap, self._gap_unit.sum()) or halt():
                break
            goal = replace(goal, settled=0.0)  # The estimate of what was left has proved wrong.
        return self.gap <= accuracy.tol
