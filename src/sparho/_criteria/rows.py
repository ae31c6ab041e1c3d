"""Criteria that are functions of each lane's linear predictor."""

import math
from collections.abc import Callable

import numpy as np

from .._kernels.jit import Floats, Ints
from .._penalties import Hyperparam
from .._problem import Problem
from .._solver import (
    ROUGH,
    Accuracy,
    CompiledSolver,
    Point,
    RowSolver,
    affordable_newcomers,
    compute_support_limited_step,
    create_row_solver,
    likeliest_alphas,
    newton_starts_roughly,
    noise_is_far_lower,
    path_is_dear,
    prefers_block_products,
    signal_left,
)
from .._threads import Threads
from .weights import compute_effective_sample_size
from .workspace import Evaluation, Workspace

#: The values to pool, and the derivative of the pooled value in η.
Score = Callable[[Point], tuple[Floats, Floats]]

#: With fewer variables than this the next step is cheap.
_FEW = 50
#: The first τ for a loss with linear tails, along which the gap is small while coefficients are still far off.
_LINEAR_TOL = 1e-5
_PATIENCE = 20  # Rounds after which even a cheap evaluation may be given up.


class SolvedOnRows(Workspace):
    """A workspace whose solver reads X, and so can cost far more at the end of the path than at the minimum."""

    solver: RowSolver

    def __init__(self, problem: Problem, solver: RowSolver) -> None:
        super().__init__(problem.form, solver, compute_effective_sample_size(problem.weights))
        self.problem, n = problem, int(np.count_nonzero(problem.weights))
        #: The problem of the fit to all rows. Its penalty factors may differ from those of the folds.
        self.refit_problem = problem
        shape = n, problem.n_features, len(problem.y), problem.penalty.l1_share != 1
        self.dear = path_is_dear(*shape)
        self._rough = self.dear if problem.datafit.quadratic else newton_starts_roughly(*shape)
        self.least_training = max(self.least_training, problem.datafit.finest)
        self.classifies = problem.datafit.classes(problem.y) is not None or problem.survival is not None

    @property
    def first_tol(self) -> float:
        return super().first_tol if self._rough else ROUGH / 10

    def _create_refit_solver(self) -> RowSolver:
        source = self.solver.release_columns(self.refit_problem)
        return create_row_solver(self.refit_problem, None, self.solver.threads, source=source)

    def compute_support_limited_step(self) -> float:
        return (
            compute_support_limited_step(self.solver, max(_FEW, int(self.solver.support)))
            if self.dear
            else math.inf
        )

    def compute_cost_limited_step(self) -> float:
        newcomers = affordable_newcomers(self.solver.design, self.solver.support)
        return (
            compute_support_limited_step(self.solver, newcomers)
            if newcomers < self.problem.n_features
            else math.inf
        )

    def estimate_remaining_signal(self) -> float:
        saving = self.solver.support * len(self.form.centre) >= _FEW
        return self.n_rows * signal_left(self.solver) if saving else math.inf

    def estimate_block_alphas(self, block_of: Ints) -> Floats | None:
        if not prefers_block_products(
            self.problem.matrix, int(block_of.max()) + 1, self.solver.n_lanes, math.inf
        ):
            return None
        logs = likeliest_alphas(self.solver, block_of)
        self.restore_checkpoint()
        return logs

    def has_far_lower_noise(self) -> bool:
        return noise_is_far_lower(self.solver)

    def is_signal_estimate_complete(self) -> bool:
        return 2 * self.solver.support * len(self.form.centre) <= len(self.form.layout.member)


class RowWorkspace(SolvedOnRows):
    """`weights` are each lane's training weights, and `y` its target if that is not the problem's."""

    _validated: Point  # The last, if there are `outliers`.

    def __init__(
        self, problem: Problem, weights: Floats, score: Score, threads: Threads, y: Floats | None = None
    ) -> None:
        super().__init__(problem, create_row_solver(problem, weights, threads, y=y))
        self.score = score
        #: Each lane's weights on its validation rows, if it has any.
        self.held_out: Floats | None = None
        #: Each lane's value from rows that are far beyond any prediction, if the loss has such rows.
        self.outliers: Callable[[Point], Floats] | None = None
        #: Gives `floor` from the last value, if that follows the values.
        self.floor_under: Callable[[float], float] | None = None

    @property
    def first_tol(self) -> float:
        return super().first_tol if self.outliers is None else _LINEAR_TOL

    def _evaluate(self, hp: Hyperparam, accuracy: Accuracy, differentiate: bool) -> Evaluation:
        converged = self._solve(hp, accuracy)
        values, d_eta = self.validate(self.solver.fitted)
        hypergrad = self.pull_back(hp, d_eta) if differentiate else np.nan
        return Evaluation(
            *self.folds.compute_mean_and_standard_error(values),
            hypergrad,
            values,
            self.solver.support,
            converged,
        )

    def validate(self, fitted: Floats) -> tuple[Floats, Floats]:
        solver = self.solver
        point = solver.point if fitted is solver.fitted else solver.objective.of(fitted)
        if self.outliers is not None:
            self._validated = point
        return self.score(point)

    def _split_loss_offset(self, evaluation: Evaluation) -> tuple[float, float]:
        if self.floor_under is not None:
            return self.floor_under(evaluation.value), evaluation.std_error
        if self.outliers is None:
            return super()._split_loss_offset(evaluation)
        bulk, error = self.folds.compute_mean_and_standard_error(
            evaluation.fold_values - self.outliers(self._validated)
        )
        return evaluation.value - bulk, min(error, evaluation.std_error)

    def compute_effective_sample_size(self) -> float:
        if self.held_out is None or self.outliers is not None:
            return self.n_rows
        losses, total = self.solver.point.value.sum(axis=1), self.held_out.sum()
        losses /= np.vdot(self.held_out, losses) / total or 1.0
        square = float(np.vdot(self.held_out, np.square(losses, out=losses)) / total)
        # Squared Gaussian errors have a variance of twice their squared mean.
        return self.n_rows * 2 / max(square - 1, 2)

    def _solve(self, hp: Hyperparam, accuracy: Accuracy) -> bool:
        # The compiled driver solves one fold after another, so it has no intermediate value to judge.
        if not self.give_up_above < math.inf or isinstance(self.solver, CompiledSolver):
            return self.solver.solve(hp, accuracy, self.halt)
        values: list[float] = []
        rounds = self.solver.rounds + (0 if self.dear else _PATIENCE)

        def hopeless() -> bool:
            """Whether three rounds were all above the limit, by more than they differ."""
            if self.solver.rounds > rounds:
                values.append(self.folds.compute_mean_and_standard_error(self.score(self.solver.point)[0])[0])
            return len(values) > 2 and 2 * min(values[-3:]) - max(values[-3:]) > self.give_up_above

        return self.solver.solve(hp, accuracy, hopeless)

    def pull_back(self, hp: Hyperparam, d_eta: Floats) -> Hyperparam:
        """dC/dhp, given dC/dη of shape (lane, output, row)."""
        return self.solver.pull_back(hp, d_eta)
