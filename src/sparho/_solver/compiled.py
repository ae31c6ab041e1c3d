"""The Python side of the compiled driver in `kernels/core`: its memory, its penalty, and its callbacks."""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._kernels.core.driver import (
    GAP,
    OBJECTIVE,
    RESULT_COUNT,
    SLOPE,
    VALUE,
    Driver,
    evaluate_losses,
    solve_adjoints,
    solve_path,
)
from .._kernels.core.interfaces import FOLD_STATE, WORK, Criterion, Objective, State
from .._kernels.core.separable_penalty import GAP_TERMS, SeparablePenalty
from .._kernels.core.terms import TERM
from .._kernels.jit import Floats
from .._kernels.lanes import Blocks
from .._penalties import Hyperparam, StrengthMap
from .._threads import check_time
from .accuracy import POLISHED_TOLERANCE, ROUGH, Accuracy
from .base import Halt, LaneSolver, never
from .results import Solutions, Work
from .subproblems import create_primal_solver

#: A validation loss is of first order in the error of the coefficients, so working sets are solved beyond `tol`. A
#: search interpolates between nearly equal losses, which magnifies that error, so the solves of a path need less.
_WORKING_SET_TOL, _PATH_WORKING_SET_TOL, _INEXACT_WORKING_SET_TOL = 1e-7, 1e-5, 1e-4
_DIRECTION_TOLERANCE = 1e-15
_NO_COEFFICIENTS = np.empty((0, 0))
_PATH_CHUNK_ENTRIES = 2**16  # Coefficients that one call of the driver records.


class PathValues(NamedTuple):
    """For each α: the criterion in each fold, its derivative in α, and whether the solves converged."""

    values: Floats
    slopes: Floats
    converged: list[bool]


class _Ray(NamedTuple):
    """A map, a hyperparameter of it whose entries sum to 1, and its strengths there."""

    strengths: StrengthMap
    direction: list[float]
    blocks: Blocks

    def matches(self, strengths: StrengthMap, direction: list[float]) -> bool:
        """Up to the rounding of a hyperparameter that has been scaled along the ray."""
        is_close = partial(math.isclose, rel_tol=_DIRECTION_TOLERANCE)
        return strengths is self.strengths and all(map(is_close, direction, self.direction, strict=True))


class _Adjoint(NamedTuple):
    given: Floats
    unit: Floats
    beta: Floats


class BatchDriver(Driver):
    """The `Inner` of a `CompiledSolver`. Its penalty is `multiplier` times the strengths that the kernels hold."""

    penalty: SeparablePenalty
    halt: Callable[[], bool] = staticmethod(never)
    multiplier: float
    #: If passes over X may be skipped, the `Design.spread` of each variable, or 0 if it is in every working set.
    column_rms: Floats | None = None
    _unit_blocks: Blocks | None = None
    _configuration: tuple[Any, ...] = ()

    @property
    def report(self) -> Any:
        return self.state.folds

    @property
    def calls(self) -> int:
        return int(self.state.work["rounds"][0])

    @property
    def blocks(self) -> Blocks:
        blocks = self._unit_blocks
        assert blocks is not None
        if self.multiplier == 1:
            return blocks
        return blocks._replace(l1=self.multiplier * blocks.l1, l2=self.multiplier * blocks.l2)

    def should_stop(self) -> bool:
        check_time()
        return bool(self.halt())

    def configure(
        self,
        accuracy: Accuracy,
        resolves_penalty: bool,
        last_result: int,
        has_fixed_working_sets: bool,
        is_path: bool,
    ) -> None:
        configuration = accuracy, resolves_penalty, last_result, has_fixed_working_sets, is_path
        if configuration == self._configuration:
            return
        self._configuration = configuration
        self.tol = min(accuracy.tol, POLISHED_TOLERANCE if accuracy.polish else ROUGH)
        exact_tol = _PATH_WORKING_SET_TOL if is_path else _WORKING_SET_TOL
        self.working_set_tol = _INEXACT_WORKING_SET_TOL if accuracy.rough else exact_tol
        self.resolves_penalty = resolves_penalty and not accuracy.rough
        self.max_rounds = accuracy.max_rounds
        self.has_fixed_working_sets = has_fixed_working_sets
        self.validates = last_result >= VALUE
        self.differentiates = last_result >= SLOPE

    def penalise(self, blocks: Blocks, multiplier: float = 1.0) -> None:
        penalty, folds = self.penalty, self.state.folds
        if blocks is self._unit_blocks and not blocks.shape.rate:
            if self.has_ridge:
                folds["is_factorized"] = False
            if self.column_rms is not None and penalty.max_column_ratio == math.inf:
                penalty.max_column_ratio = self._compute_max_column_ratio(self.column_rms)
            self.multiplier = multiplier
            return
        has_ridge = bool(blocks.l2.any())
        penalty.max_column_ratio = math.inf
        folds["max_outside_multiplier"] = math.inf
        folds["multiplier"] = 0.0
        if has_ridge or self.has_ridge or penalty.is_concave:  # The factors include the penalty's curvature.
            folds["is_factorized"] = False
        self._unit_blocks, self.multiplier, self.has_ridge = blocks, multiplier, has_ridge
        penalty.l1, penalty.l2 = np.ascontiguousarray(blocks.l1), np.ascontiguousarray(blocks.l2)
        if blocks.shape.rate or penalty.is_concave:
            penalty.is_concave = blocks.shape.rate > 0 and not penalty.uses_tangent
            penalty.concavity, penalty.breakpoint, penalty.min_slope_fraction = blocks.shape
            penalty.block_curvature = blocks.firmness

    def _compute_max_column_ratio(self, column_rms: Floats) -> float:
        """The result is finite, because a `max_column_ratio` of inf means that it has yet to be computed."""
        scaled_rms, l1 = column_rms * self.penalty.scale.max(axis=0), self.penalty.l1
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            return min(float((scaled_rms / l1).max(where=scaled_rms > 0, initial=0.0)), sys.float_info.max)

    def restart(self) -> None:
        self.state.folds["damping"] = 1.0
        self.state.folds["has_backtracked"] = False

    def discard_factors(self) -> None:
        self.state.folds["is_factorized"] = False
        self.state.folds["active_count"] = 0


class CompiledSolver(LaneSolver):
    """A solver whose rounds `kernels/core/driver.py` drives."""

    inner: BatchDriver
    #: Whether every working set has all variables.
    _has_full_working_sets: bool
    #: The last ray of hyperparameters.
    _ray: _Ray | None = None
    #: What multiplies each fold's value of the driver's criterion, and its slope in their mean.
    _criterion_factor: float
    _slope_weights: Floats
    #: Whether an exception ended the last solve, which may have been between a step and its evaluation.
    _was_interrupted = False

    def _create_driver(
        self, objective: Objective, gradient: Floats, fitted_shape: tuple[int, ...], candidate_count: int
    ) -> None:
        """`objective` writes to `gradient`, and the fitted values of one fold have `fitted_shape`."""
        lanes, blocks = self.lanes, self.layout.create_blocks(0.0, 0.0)
        fold_count, variable_count = lanes.coef.shape
        state = State(
            folds=np.zeros(fold_count, FOLD_STATE),
            work=np.zeros(1, WORK),
            coef=lanes.coef,
            gradient=gradient,
            corrections=np.zeros((0 if objective.is_quadratic else fold_count, variable_count)),
            variables=lanes.var,
            variable_counts=lanes.n_vars,
            coefficient_scale=lanes.reach,
            null_loss=self.null,
            objective_epsilon=lanes.least,
            previous_coef=np.empty(variable_count),
            width=lanes.width,
        )
        state.folds["curvature_scale"] = 2 * self.null
        flag_words = np.zeros(variable_count // 64 + 1, np.uint64)
        terms = np.empty(variable_count, TERM)
        penalty = SeparablePenalty(
            state=state,
            is_concave=False,
            is_quadratic=objective.is_quadratic,
            scale=lanes.scale,
            lower=blocks.lower,
            upper=blocks.upper,
            block_curvature=blocks.firmness,
            uses_tangent=False,
            tangent_point=lanes.anchor,
            fixes_zeros=False,
            candidate_count=candidate_count,
            terms=terms,
            gap_terms=np.zeros(fold_count, GAP_TERMS),
            candidates=np.empty(variable_count, np.uint32),
            flags=flag_words.view(np.uint8),
            flag_words=flag_words,
            kkt_ratios=np.empty(variable_count),
        )
        self.inner = BatchDriver(
            state=state,
            objective=objective,
            penalty=penalty,
            subproblem=create_primal_solver(state, objective, penalty),
            has_ridge=False,
            allows_bounds=self.layout.limits is None,
            slope=np.empty(fitted_shape),
        )
        self.inner.penalise(blocks)
        self.inner.restart()

    def _set_criterion(self, criterion: Criterion, factor: float, fold_weights: Floats) -> None:
        self.inner.criterion, self._criterion_factor, self._slope_weights = (
            criterion,
            factor,
            factor * fold_weights,
        )

    def penalise(self, hp: Hyperparam | Blocks) -> None:
        """Along a ray, only the driver's multiplier changes, which lets it skip passes and correct its first steps."""
        strengths = self.map_of(hp)
        if isinstance(hp, float):
            multiplier, direction = hp, [1.0]
        elif isinstance(hp, np.ndarray) and hp.shape == (2,) and hp.any():
            multiplier = float(hp.sum())
            direction = (hp / multiplier).tolist()
        else:
            self.inner.penalise(strengths.create_blocks(hp))
            return
        if self._ray is None or not self._ray.matches(strengths, direction):
            self._ray = _Ray(
                strengths, direction, strengths.create_blocks(np.reshape(direction, np.shape(hp))[()])
            )
        self.inner.penalise(self._ray.blocks, multiplier)

    def _run_driver(
        self,
        multipliers: Floats,
        accuracy: Accuracy,
        halt: Halt,
        *,
        resolves_penalty: bool,
        last_result: int = OBJECTIVE,
        coefs: Floats = _NO_COEFFICIENTS,
    ) -> Floats:
        """The results of `solve_path` up to `last_result`. An α that `halt` skips has a gap of 1, and else NaN."""
        check_time()
        driver = self.inner
        if self._was_interrupted:
            self._move_to_coefficients()
        has_fixed_working_sets = self._has_full_working_sets or self._confined or driver.penalty.fixes_zeros
        is_path = len(multipliers) > 1
        driver.configure(accuracy, resolves_penalty, last_result, has_fixed_working_sets, is_path)
        results = np.full((len(multipliers), RESULT_COUNT, self.n_lanes), np.nan)
        results[:, GAP] = 1.0
        self._gaps = results[-1, GAP]
        self._invalidate_caches()
        vars(driver)["halt"] = halt
        try:
            solve_path(driver, multipliers, results, coefs)
        except BaseException:
            self._was_interrupted = True
            raise
        finally:
            vars(driver)["halt"] = never  # It may refer to this solver.
        self._read_losses()
        self._gap_unit = results[-1, OBJECTIVE]
        return results

    def _converge(self, accuracy: Accuracy, halt: Halt) -> bool:
        multipliers = np.array([self.inner.multiplier])
        self._run_driver(multipliers, accuracy, halt, resolves_penalty=accuracy.resolves_penalty)
        return self.gap <= accuracy.tol

    def solve_tangent(self, blocks: Blocks, accuracy: Accuracy, halt: Halt) -> bool:
        self.inner.penalty.tangent_point[:] = self.variables
        return self._advance_with("uses_tangent", blocks, accuracy, halt)

    def solve_on_support(self, blocks: Blocks, accuracy: Accuracy, halt: Halt) -> None:
        self._advance_with("fixes_zeros", blocks, accuracy, halt)

    def _advance_with(self, penalty_flag: str, blocks: Blocks, accuracy: Accuracy, halt: Halt) -> bool:
        setattr(self.inner.penalty, penalty_flag, True)
        try:
            return self.advance(blocks, accuracy, halt)
        finally:
            setattr(self.inner.penalty, penalty_flag, False)

    def _set_path_penalty(self, direction: Hyperparam, alphas: Floats) -> Floats:
        """Set the penalty to that of the last α times `direction`, and return the driver's multipliers."""
        self.penalise(direction)
        multipliers = self.inner.multiplier * alphas
        self.inner.multiplier = float(multipliers[-1])
        return multipliers

    def solve_sequence(self, direction: Hyperparam, alphas: Floats, accuracy: Accuracy, halt: Halt) -> None:
        if len(alphas) and not halt():
            self._set_accuracy(accuracy)
            self._run_driver(self._set_path_penalty(direction, alphas), accuracy, halt, resolves_penalty=True)

    def evaluate_path(
        self, direction: Hyperparam, alphas: Floats, accuracy: Accuracy, halt: Halt, differentiate: bool
    ) -> PathValues:
        """`solve` at each α times `direction`, and evaluate the criterion that has been set, in one kernel call."""
        self._set_accuracy(accuracy)
        last_result = SLOPE if differentiate else VALUE
        multipliers = self._set_path_penalty(direction, alphas)
        results = self._run_driver(
            multipliers, accuracy, halt, resolves_penalty=True, last_result=last_result
        )
        self.resolved = self._is_resolved(accuracy)
        converged = [max(gaps) <= accuracy.tol for gaps in results[:, GAP].tolist()]
        slopes = results[:, SLOPE] @ self._slope_weights / alphas if differentiate else alphas * np.nan
        return PathValues(self._criterion_factor * results[:, VALUE], slopes, converged)

    def iterate_solutions(self, direction: Hyperparam, alphas: Floats, tol: float) -> Iterator[Solutions]:
        self._set_accuracy(accuracy := Accuracy(tol))
        variable_count = self.variables.shape[1]
        chunk_size = max(_PATH_CHUNK_ENTRIES // variable_count, 1)
        for start in range(0, len(alphas), chunk_size):
            multipliers = self._set_path_penalty(direction, alphas[start : start + chunk_size])
            coefs = np.empty((len(multipliers), variable_count))
            results = self._run_driver(multipliers, accuracy, never, resolves_penalty=True, coefs=coefs)
            gaps = results[:, GAP, 0]
            dual_gaps = self._compute_absolute_gap(gaps, results[:, OBJECTIVE, 0])
            yield Solutions(
                *self.form.convert_solutions(coefs), dual_gaps, gaps <= tol, [self.work] * len(gaps)
            )

    def _invalidate_caches(self) -> None:
        """Discard what Python has derived from the coefficients, before they change."""

    def _read_losses(self) -> None:
        """Copy `losses` from the kernels, once they have evaluated the objective."""
        self.losses = np.maximum(self.inner.report["loss"], 0)

    def _move_to_coefficients(self) -> None:
        """Evaluate the objective at `variables` that Python has written, whose support the factors lack."""
        self._invalidate_caches()
        self.inner.discard_factors()
        evaluate_losses(self.inner)
        self._was_interrupted = False
        self._read_losses()

    def _restore_derived_state(self) -> None:
        self.inner.penalty.max_column_ratio = math.inf  # It depends on the scales.
        self._move_to_coefficients()

    def pull_back(self, hp: Any, slope: Floats) -> Hyperparam:
        return self._compute_hypergradient(hp, slope, is_fitted=True)

    def pull_back_coefficients(self, hp: Any, gradient: Floats) -> Hyperparam:
        return self._compute_hypergradient(hp, gradient, is_fitted=False)

    def _compute_hypergradient(self, hp: Any, slopes: Floats, is_fitted: bool) -> Hyperparam:
        lanes = self.lanes
        adjoint = np.zeros((self.n_lanes, max(lanes.n_vars.tolist())))
        slopes = np.ascontiguousarray(slopes).reshape(self.n_lanes, lanes.n_outputs, -1)
        solve_adjoints(self.inner, self.inner.multiplier, slopes, is_fitted, adjoint)
        size = max(self.inner.report["active_count"].tolist())
        variables, folds = lanes.var[:, :size], np.arange(self.n_lanes)[:, None]
        scale = lanes.scale[folds if len(lanes.scale) > 1 else 0, variables]
        inverse = np.divide(1.0, scale, out=np.zeros(scale.shape), where=scale > 0)
        beta = lanes.coef[folds, variables] * inverse
        faces = _Adjoint(adjoint[:, :size] * inverse, np.sign(beta), beta)
        return self.map_of(hp).contract_adjoint(faces, variables)

    @property
    def work(self) -> Work:
        _, passes, newton_steps, factor_updates = self.inner.state.work[0].tolist()
        return Work(
            passes=self.passes + passes,
            factor_updates=factor_updates,
            gram_entries=self.gram_entries,
            newton_steps=newton_steps,
        )
