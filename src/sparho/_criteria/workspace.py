"""The mutable side of a criterion: the warm starts and factors that one search owns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels.jit import Floats, Ints
from .._penalties import Hyperparam
from .._problem import Form
from .._solver import (
    ROUGH,
    Accuracy,
    CompiledSolver,
    Halt,
    LaneSolver,
    Packed,
    PathValues,
    Scores,
    SolverResult,
    Work,
    bound_loss_decrease,
    compute_alpha_max,
    compute_coefficient_scale,
    compute_typical_coefficient,
    never,
    refit_from_folds,
    solve_from_empty,
    unit_scores,
)
from .prior import LOG_LIKELIHOOD_PER_UNIT, AlphaPrior
from .weights import ONE_FOLD

#: The shares of the empty model's loss that are as good as 0. Separable classes have no least loss, but at
#: the second every probability rounds to 0 or 1.
_ROUNDING, _SEPARATED = 1e-13, 1e-8
_NOISE = 0.3  # Generalised cross-validation is seldom under this share of the true loss by chance.
_WILD = 5.0  # A loss this many times the empty model's comes from predictions that magnify any error.
_FREE = 0.1  # A fit with a smaller share of its degrees of freedom left is near interpolation.

#: From each lane's variables to a loss on its validation rows.
FoldLosses = Callable[[Floats], Floats]


class Evaluation(NamedTuple):
    value: float
    std_error: float  # NaN without several folds.
    hypergrad: Hyperparam  # dC/dα. NaN if the linear solve failed.
    fold_values: Floats
    support: float  # The mean number of active features.
    converged: bool  # The inner solves reached their tolerance.
    settled: Hyperparam | None = None  # The hyperparameter, if the evaluation has chosen part of it.


class Factors(NamedTuple):
    """Of α, for each unit of the penalty: a row for each lane, and those for a fit to all rows."""

    lanes: Floats
    whole: Floats
    ridge_power: int = 1  # Of the factors on l2. At 2 they rescale the columns.
    weight: float = 0.0  # Of the effects of `alpha_by` in them.


class Workspace(ABC):
    """A criterion on one problem. Each evaluation starts from the last, so nearby points are cheap."""

    def __init__(self, form: Form, solver: LaneSolver, n_rows: float) -> None:
        self.form, self.solver = form, solver
        #: The number of rows that the weights are worth.
        self.n_rows = n_rows
        #: Whether the hyperparameter is α times a share and its complement.
        self.paired = form.layout.penalty.paired
        #: Whether a large enough α empties the model.
        self.has_plateau = form.layout.penalty.l1_share != 0
        #: Whether one warm start may serve all lanes without showing them their validation rows.
        self.may_share_start = solver.n_lanes == 1
        #: Whether the end of the path costs so much that a search should stop on evidence.
        self.dear = False
        #: An evaluation whose value settles above this is given up.
        self.give_up_above = math.inf
        #: Lets a caller end the solves of an evaluation.
        self.halt: Halt = never
        #: The part of the last value that no α can change, and the standard error of the rest.
        self.floor, self.spread = 0.0, math.nan
        #: The criterion's worth of one unit of training loss.
        self.unit = 2 / len(form.centre)
        #: Whether the model can separate the rows, by their classes or by the order of their events.
        self.classifies = False
        #: The share of the empty model's training loss under which the solver cannot follow the path.
        self.least_training = _ROUNDING
        #: How the lanes' values are pooled.
        self.folds = ONE_FOLD
        #: If set, evaluations report these in place of the criterion, and have no slope.
        self.fold_losses: FoldLosses | None = None
        #: Whether a search adds `AlphaPrior` to the criterion.
        self.has_prior = False
        self.factors: Factors | None = None
        self._prior: AlphaPrior | None = None  # For the current `factors`.
        self._evaluations, self._other_work = 0, Work()
        self._first = math.inf  # The loss that a scan starts from, which is the empty model's.
        self._last = math.inf
        self._kept: Packed
        self._kept_factors: Factors | None = None
        #: Whether the criterion has been set in a `CompiledSolver`.
        self.is_compiled = False

    @abstractmethod
    def _evaluate(self, hp: Hyperparam, accuracy: Accuracy, differentiate: bool) -> Evaluation: ...

    @abstractmethod
    def _create_refit_solver(self) -> LaneSolver: ...

    def create_refit_solver(self) -> LaneSolver:
        """A new solver with one lane of all rows. The workspace may hand it memory, and is slower afterwards."""
        solver = self._create_refit_solver()
        if self.factors is not None:
            solver.set_penalty_factors(self.factors.whole[None], self.factors.ridge_power)
        return solver

    def set_penalty_factors(self, factors: Factors | None) -> None:
        """From now on, multiply a common α by these."""
        self.factors = factors
        self._prior = None
        self.solver.set_penalty_factors(*(factors.lanes, factors.ridge_power) if factors else ())

    def restore(self) -> None:
        """Go back to the factors of the solutions that were kept."""
        self.set_penalty_factors(self._kept_factors)

    def add_work(self, work: Work) -> None:
        """Count work that was done elsewhere."""
        self._other_work += work

    @property
    def second(self) -> str:
        """See `SearchResult`."""
        return "within_groups" if self.form.layout.penalty.kink_share is None else "l1_ratio"

    @property
    def current(self) -> Workspace:
        """The workspace that does this one's solves."""
        return self

    def validate(self, fitted: Floats) -> tuple[Floats, Floats]:
        """The values to pool at a solver's `fitted`, and the derivative of the pooled value in that."""
        raise NotImplementedError

    def _refit(self, hp: Hyperparam, tol: float, deadline: float, lanes: Floats) -> SolverResult:
        """Solve on all rows, from the solutions of the `lanes`."""
        support = np.count_nonzero(lanes != 0) / (len(lanes) * len(self.form.centre))
        is_lasso = self.form.layout.separable and self.form.layout.penalty.l1_share == 1
        if is_lasso and abs(self._get_free_fraction(support)) <= _FREE:
            # The folds interpolate their rows, so their supports say little about that of all rows.
            return solve_from_empty(self.create_refit_solver(), hp, tol, deadline)
        return refit_from_folds(self.create_refit_solver(), hp, tol, lanes, deadline)

    def _get_free_fraction(self, support: float) -> float:
        """The fraction of a fold's degrees of freedom that this support leaves."""
        fold_count = self.solver.n_lanes
        return 1 - support / (self.n_rows * (1 - 1 / fold_count if fold_count > 1 else 1))

    @property
    def first_tol(self) -> float:
        """The τ that a scan starts with."""
        return 10 * ROUGH if self.dear else ROUGH / 10

    @property
    def variables(self) -> Floats:
        """Each lane's solution at the last evaluation, in the solver's variables."""
        return self.solver.variables

    def evaluate(self, hp: Hyperparam, tol: float, differentiate: bool = True) -> Evaluation:
        """The criterion and its derivative, from solves to the relative duality gap `tol`."""
        accuracy = Accuracy.for_criterion(tol, self.solver.n_rows)
        differentiate = differentiate and self.fold_losses is None
        path = None
        if self.is_compiled and isinstance(hp, float) and hp > 0:
            path = self._evaluate_compiled(1.0, np.array([hp]), accuracy, differentiate)
        if path is None:
            with np.errstate(over="ignore", invalid="ignore"):  # A wild trial step is rejected by its value.
                evaluation = self._evaluate(hp, accuracy, differentiate)
                self.floor, self.spread = self._split_loss_offset(evaluation)
        else:
            values, slope, converged = path.values[0], path.slopes.item(), path.converged[0]
            evaluation = Evaluation(
                *self.folds.compute_mean_and_standard_error(values),
                slope,
                values,
                self.solver.support,
                converged,
            )
            self.floor, self.spread = self._split_loss_offset(evaluation)
        if not self._evaluations:
            self._first = max(evaluation.value - self.floor, self.unit * float(self.solver.null.max()))
        self._evaluations, self._last = self._evaluations + 1, evaluation.value - self.floor
        if self.fold_losses is None:
            return evaluation
        value, self.spread = self.folds.compute_mean_and_standard_error(
            values := self.fold_losses(self.variables)
        )
        return evaluation._replace(
            value=value, std_error=self.spread, hypergrad=hp * math.nan, fold_values=values
        )

    def _evaluate_compiled(
        self, direction: Hyperparam, alphas: Floats, accuracy: Accuracy, differentiate: bool
    ) -> PathValues | None:
        """The criterion from one kernel call, or None if `_evaluate` must give it after all."""
        assert isinstance(self.solver, CompiledSolver)
        return self.solver.evaluate_path(direction, alphas, accuracy, self.halt, differentiate)

    def evaluate_path(self, direction: Hyperparam, alphas: Floats, tol: float) -> Floats:
        """A row for each α times `direction`: the value, its `spread`, and whether the solves converged."""
        path = None
        if self.is_compiled and self.fold_losses is None:
            path = self._evaluate_compiled(
                direction, alphas, Accuracy.for_criterion(tol, self.solver.n_rows), False
            )
        if path is not None:
            self.add_work(Work(evaluations=len(alphas)))
            return np.column_stack(
                [
                    [self.folds.compute_mean_and_standard_error(values) for values in path.values],
                    path.converged,
                ]
            )
        evaluations = (
            self.evaluate(alpha * direction, tol, differentiate=False) for alpha in alphas.tolist()
        )
        return np.array([(result.value, self.spread, result.converged) for result in evaluations])

    def evaluate_prior(self, hp: Hyperparam) -> tuple[float, Hyperparam]:
        """The term that a search adds to the criterion at `hp`, and its derivative. Scores have no such term."""
        if not self.has_prior or self.fold_losses is not None:
            return 0.0, 0.0
        if self._prior is None:
            layout = self.form.layout
            factors = 1.0 if self.factors is None else self.factors.lanes.take(layout.unit, axis=1)
            lasso_alpha_max = compute_alpha_max(self.solver, layout.create_blocks(factors, 0.0))
            weight = LOG_LIKELIHOOD_PER_UNIT / self.n_rows
            self._prior = AlphaPrior(
                layout.penalty, weight, lasso_alpha_max, self.compute_coefficient_scale()
            )
        return self._prior.evaluate(hp)

    def evaluate_solutions(self, variables: Floats) -> Evaluation:
        """Move the lanes to `variables`, which need solve nothing, and give their criterion without a slope."""
        self.solver.place(variables)
        values = self.current.validate(self.solver.fitted)[0]
        return Evaluation(
            *self.folds.compute_mean_and_standard_error(values), math.nan, values, self.solver.support, True
        )

    def _split_loss_offset(self, evaluation: Evaluation) -> tuple[float, float]:
        """`floor` and `spread` after this evaluation."""
        return self.floor, evaluation.std_error

    def is_resolved(self, value: float) -> bool:
        """Whether the error of the last solves is too small for their `value` to feel it."""
        if (loss := value - self.floor) > _WILD * self._first:
            return False
        # A rough solve is judged by the training loss, which is no guide to a value so far above the noise.
        return self.solver.resolved and not (self.solver.accuracy.rough and self.is_extrapolating(loss))

    def save_checkpoint(self) -> None:
        """Remember the last solutions, as those of the α that is chosen so far."""
        self._kept, self._kept_factors = Packed.of(self.variables), self.factors

    @property
    def kept(self) -> Floats:
        return self._kept.unpacked()

    @property
    def has_gram(self) -> bool:
        """Whether `rewind` would discard Gram matrices and factors."""
        return self.solver.has_gram

    def restore_checkpoint(self) -> None:
        """Start the next evaluation from the solutions that were kept."""
        self.solver.place(self.kept)

    def refit(self, hp: Hyperparam, tol: float, deadline: float, lanes: Floats | None = None) -> SolverResult:
        """Solve on all rows, from the solutions of the `lanes` or those kept. No round starts after `deadline`."""
        result = self._refit(hp, tol, deadline, self.kept if lanes is None else lanes)
        self.add_work(result.work)
        return result

    @property
    def work(self) -> Work:
        return self.solver.work + self._other_work + Work(evaluations=self._evaluations)

    # What the model says of its path. All but the first describe the last evaluation.

    def alpha_max(self, direction: Hyperparam = 1.0) -> float:
        """The least t at which t·direction gives the empty model in every lane; 0 if there is nothing to fit."""
        return compute_alpha_max(self.solver, direction)

    def compute_training_loss(self) -> float:
        """The mean training loss, in the criterion's units."""
        return self.unit * self.solver.mean_loss

    def is_extrapolating(self, loss: float) -> bool:
        """Whether a validation `loss` is mostly not noise, but error in directions that training rows hardly span.

        The noise is estimated by generalised cross-validation. That says nothing for classes, which a few
        features can separate, or near interpolation.
        """
        free = self._get_free_fraction(self.solver.support)
        return free > _FREE and not self.classifies and self.compute_training_loss() < _NOISE * loss * free**2

    @property
    def resolution(self) -> float:
        """The loss that is as good as 0."""
        return (_SEPARATED if self.classifies else _ROUNDING) * self._null

    @property
    def _null(self) -> float:
        return self.unit * float(self.solver.null.sum()) / self.solver.n_lanes

    def is_interpolating(self) -> bool:
        """Whether the training rows are fitted as closely as the solver can tell, or all classes are certain."""
        return self.compute_training_loss() <= self.least_training * self._null or (
            self.classifies and self._last <= self.resolution
        )

    def bound_loss_decrease(self) -> tuple[float, float]:
        """A bound on the further fall of `training`, and how far log α can fall before anything new happens."""
        room, lull = bound_loss_decrease(self.solver)
        return self.unit * room, lull

    def compute_support_limited_step(self) -> float:
        """How far log α can fall without a leap in the support, and so in the cost."""
        return math.inf

    def compute_cost_limited_step(self) -> float:
        """How far it can fall before a step past the minimum would waste more than another evaluation costs."""
        return math.inf

    def has_far_lower_noise(self) -> bool:
        """Whether the end of the path is known to explain most of what now looks like noise."""
        return False

    def is_signal_estimate_complete(self) -> bool:
        """Whether `estimate_remaining_signal` covers the active features too, or those are the minority."""
        return True

    def compute_effective_sample_size(self) -> float:
        """The number of rows with Gaussian errors whose mean loss would be as certain as the last value."""
        return self.n_rows

    def estimate_remaining_signal(self) -> float:
        """How much more of the residual the inactive features explain than chance would, on the scale of χ².

        It is infinite where walking on is the cheaper way to find out.
        """
        return math.inf

    def estimate_block_alphas(self, block_of: Ints) -> Floats | None:
        """Each lane's log α for each block of features under a ridge, if its own rows can tell that cheaply."""
        return None

    def compute_unit_scores(self) -> Scores:
        """How far each unit of the penalty stands out from the noise."""
        return unit_scores(self.solver, self.n_rows)

    def compute_coefficient_scale(self) -> float:
        """The typical size of a coefficient that alone would explain y, as the penalty measures it."""
        return compute_coefficient_scale(self.solver)

    def compute_typical_coefficient(self) -> float:
        """The typical size of a coefficient, as the penalty measures it."""
        return compute_typical_coefficient(self.solver)
