"""Working-set proximal Newton for a batch of folds, along a sequence of penalties.

A round solves each fold on its working set, and then one pass over X gives the full gradients of all folds. They
bound the duality gaps, and choose the next working sets.
"""

import math

from ..jit import kernel, leaf
from ..structs import Stack, Struct, Table, Vector, callback, flatten
from ..vectors import copy
from .interfaces import GRADIENT_ROUNDING, Criterion, Objective, Penalty, State, Subproblem, get_working_set

#: If the penalty is a smaller fraction of the objective, the tolerance is relative to the penalty.
SMALL_PENALTY_FRACTION = 0.1
#: That tolerance is never below this.
MIN_TOLERANCE = 1e-11
#: The relative duality gap, the objective that it is relative to, the criterion, and its slope in log(multiplier).
GAP, OBJECTIVE, VALUE, SLOPE = range(RESULT_COUNT := 4)
#: For squared loss, the gap at the solution for another α is of second order in the difference, and is further scaled
#: by the loss over the objective. So a solve ends without a step only if its gap is this fraction of its goal.
_FIRST_STEP_GAP_FRACTION = 1e-6
_MAX_STALLED_STEPS = 3
_STEPS_PER_ROUND = 4
#: Later rounds take exact gradients, since under a tiny penalty the rounding in their bounds exceeds every threshold.
_MAX_BOUNDED_ROUNDS = 4
_FLOPS_BETWEEN_POLLS = 2e7
_SUFFICIENT_DECREASE = 1e-4
_BACKTRACKING_FACTOR, _MIN_STEP_LENGTH = 0.4, 1e-20
#: At the maximum, the quadratic model lies above a Huber loss.
_MIN_DAMPING, _MAX_DAMPING = 1e-6, 2.0
#: The Hessian is taken again if the decrease differs from the model's by more than this fraction.
_MAX_MODEL_ERROR = 0.25
#: A correction is extrapolated to a step of at most this multiple of its own, and must keep this fraction of the
#: predicted decrease.
_MAX_STEP_RATIO, _MIN_CORRECTED_GAIN = 2.1, 0.9


class Driver(Struct):
    state: State
    objective: Objective
    penalty: Penalty
    subproblem: Subproblem
    #: A fold has converged when its relative duality gap is within this.
    tol: float
    #: Each working set is solved to this gap too, since further steps cost little beside a pass over X.
    working_set_tol: float
    #: Whether `tol` becomes tol^1.5 of a penalty that is under `SMALL_PENALTY_FRACTION` of the objective.
    resolves_penalty: bool
    max_rounds: int
    #: Whether the working sets have every variable that may move, so that no pass over X is needed.
    has_fixed_working_sets: bool
    #: Whether a pass may give bounds on the magnitudes of the gradients. At a bound of 0, their signs matter too.
    allows_bounds: bool
    #: Whether the Hessian of the penalty depends on its multiplier.
    has_ridge: bool
    #: If `validates`, a path evaluates it, and if `differentiates` also its hypergradient.
    criterion: Criterion
    validates: bool
    differentiates: bool
    #: Scratch space, with the shape of one fold's fitted values.
    slope: Table

    @callback
    def should_stop(self) -> bool:
        """Polled during long solves, which also lets Python handle Ctrl-C."""
        return False

    @leaf
    def get_tolerance(self, fold: int) -> float:
        """Only the penalty bounds a coefficient that separates the rows, or the contrast of two near-copies.

        Such a coefficient can be far from its solution within a gap that exceeds the penalty.
        """
        current, tol = self.state.folds[fold], self.tol
        fraction = current.penalty / (
            current.penalty + abs(current.loss) + self.state.objective_epsilon[fold]
        )
        if self.resolves_penalty and 0 < fraction < SMALL_PENALTY_FRACTION:
            return min(tol, max(tol * math.sqrt(tol) * fraction, MIN_TOLERANCE))
        return tol

    @leaf
    def search_line(self, fold: int, predicted: float) -> float:
        """Backtrack toward `previous_coef` until the objective decreases.

        Returns the decrease as a fraction of the `predicted` one, or 0 if the step was shortened.
        """
        state = self.state
        current, coef, previous = state.folds[fold], state.coef[fold], state.previous_coef
        (variables,) = get_working_set(state, fold)
        old_loss = current.loss
        rounding = 1e-13 * (abs(old_loss) + state.objective_epsilon[fold])
        # A quadratic loss may come from a Gram matrix, in which the squares of the terms cancel.
        cancellation = current.magnitude * (current.magnitude if self.objective.is_quadratic else 1.0)
        rounding += GRADIENT_ROUNDING * current.curvature_scale * cancellation
        length = 1.0
        while True:
            current.loss = self.objective.evaluate(fold, variables, coef)
            decrease = old_loss - current.loss - self.penalty.compute_change(fold)
            if decrease >= _SUFFICIENT_DECREASE * length * predicted - rounding or length == 0:
                break
            length = length * _BACKTRACKING_FACTOR if length > _MIN_STEP_LENGTH else 0.0
            for v in variables:
                coef[v] = (
                    previous[v] + _BACKTRACKING_FACTOR * (coef[v] - previous[v]) if length else previous[v]
                )
        if length < 1:
            return 0.0
        return decrease / predicted if predicted > 100 * rounding else 1.0

    @leaf
    def correct_first_step(self, fold: int, multiplier: float, predicted: float) -> bool:
        """Add the last solve's `corrections` to the first step at a new multiplier, if the objective then decreases.

        They are of second order in the step in log(multiplier). If this returns True, the objective has been evaluated.
        """
        state = self.state
        current, corrections = state.folds[fold], state.corrections[fold]
        (variables,) = get_working_set(state, fold)
        log_step = math.log(multiplier / current.multiplier) if multiplier > 0 < current.multiplier else 0.0
        step_ratio = log_step / current.log_step
        current.multiplier, current.log_step = multiplier, log_step
        factor = step_ratio * step_ratio
        is_corrected = 0 < step_ratio < _MAX_STEP_RATIO and self.penalty.shift_coefficients(
            fold, corrections, factor
        )
        if is_corrected:
            loss = self.objective.evaluate(fold, variables, state.coef[fold])
            is_corrected = (
                current.loss - loss - self.penalty.compute_change(fold) > _MIN_CORRECTED_GAIN * predicted
            )
            if is_corrected:
                current.loss = loss
            else:
                self.penalty.shift_coefficients(fold, corrections, -factor)
        for position, v in enumerate(variables):
            corrections[v] = (
                factor * corrections[v] if is_corrected and position < current.active_count else 0.0
            )
        return is_corrected

    @leaf
    def solve_working_set(self, fold: int, multiplier: float, flops: float) -> tuple[float, float]:
        """Take proximal Newton steps. Returns the gap on the working set, and the `flops` of `solve_folds`."""
        state, objective, penalty = self.state, self.objective, self.penalty
        current, coef, previous = state.folds[fold], state.coef[fold], state.previous_coef
        (variables,) = get_working_set(state, fold)
        penalty.load(fold, multiplier)
        best_gap = best_objective = predicted = math.inf
        gain_ratio = 1.0
        step_count = stalled_count = 0
        while True:
            objective.compute_gradient(fold, variables, state.gradient[fold])
            gap = penalty.measure_gap(fold)
            value = current.loss + current.penalty
            has_progressed = gap < 0.9 * best_gap or value < best_objective - 1e-14 * abs(value)
            stalled_count = 0 if has_progressed else stalled_count + 1
            best_gap, best_objective = min(gap, best_gap), min(value, best_objective)
            goal = min(self.working_set_tol, 0.3 * self.get_tolerance(fold))
            if step_count == 0 and objective.is_quadratic and not penalty.is_concave:
                goal *= _FIRST_STEP_GAP_FRACTION
            if gap <= goal or stalled_count > _MAX_STALLED_STEPS:
                return gap, flops
            if step_count == _STEPS_PER_ROUND * self.max_rounds:
                return gap, flops
            if flops > _FLOPS_BETWEEN_POLLS:
                if self.should_stop():
                    return gap, math.nan
                flops = 0.0

            # A new Hessian is taken once the steps on the old one have cost as much.
            size = float(current.active_count)
            hessian_flops = size * size * (objective.entry_flops / 2 + size / 6)
            is_inaccurate = abs(gain_ratio - 1) > _MAX_MODEL_ERROR or stalled_count > 0
            is_due = penalty.is_concave or current.flops_since_hessian >= hessian_flops
            if is_inaccurate or not current.is_factorized or (is_due and not objective.is_quadratic):
                # Under a tiny l1 the gap stays near 1 until the last steps, but their predicted decrease does not.
                distance = min(gap, math.sqrt(abs(predicted / (value + state.objective_epsilon[fold]))))
                damping = current.damping * distance / 2
                current.curvature_scale = objective.update_hessian(fold, damping, current.has_backtracked)
                current.is_factorized = False
                current.flops_since_hessian = 0.0
                flops += hessian_flops
            step_flops = (
                objective.evaluation_flops + (len(variables) + size) * objective.entry_flops + size * size
            )
            current.flops_since_hessian += step_flops
            flops += step_flops

            for v in variables:
                previous[v] = coef[v]
            predicted = self.subproblem.take_step(fold, gain_ratio > 0)
            is_first = current.multiplier != multiplier and not objective.is_quadratic
            if is_first and self.correct_first_step(fold, multiplier, predicted):
                gain_ratio = 1.0
            else:
                gain_ratio = self.search_line(fold, predicted)
                if not (is_first or objective.is_quadratic):
                    for v in variables:
                        state.corrections[fold, v] += coef[v] - previous[v]
            step_count += 1
            current.has_current_gradient = False
            if gain_ratio == 0:  # Variables that left the active set are no longer at 0.
                current.has_backtracked, current.is_factorized = True, False
            if gain_ratio < _MAX_MODEL_ERROR:
                current.damping = min(4 * current.damping, _MAX_DAMPING)
            elif gain_ratio > 1 + _MAX_MODEL_ERROR:
                current.damping = max(current.damping / 4, _MIN_DAMPING)

    @leaf
    def are_working_sets_complete(self, multiplier: float) -> bool:
        """Whether the residuals have changed too little since the last pass for any other variable to enter."""
        folds, max_column_ratio = self.state.folds, self.penalty.max_column_ratio
        if max_column_ratio == math.inf:
            return False
        for fold in range(len(folds)):
            if folds[fold].is_pending:
                ratio, drift = self.objective.measure_drift(fold)
                if not ratio * folds[fold].max_outside_multiplier + drift * max_column_ratio <= multiplier:
                    return False
        return True

    @leaf
    def update_gradients(self, start: int, stop: int, allows_bounds: bool) -> float:
        """Make a pass over X for those of the folds start:stop that need one, and return its flops."""
        state, first, last = self.state, stop, start - 1
        for fold in range(start, stop):
            current = state.folds[fold]
            current.max_outside_multiplier = math.inf
            if not (current.has_current_gradient and (allows_bounds or current.has_exact_gradient)):
                first, last = min(first, fold), fold
        if last < first:
            return 0.0
        is_exact = self.objective.compute_full_gradients(first, last + 1, allows_bounds)
        for fold in range(first, last + 1):
            state.folds[fold].has_current_gradient = True
            state.folds[fold].has_exact_gradient = is_exact
        state.work[0].passes += 1
        return (last + 1 - first) * len(state.coefficient_scale) * self.objective.entry_flops

    @leaf
    def solve_folds(self, multiplier: float) -> float:
        """Run rounds until every fold has converged. Returns the flops since the last poll, or NaN after a stop."""
        state, objective, penalty = self.state, self.objective, self.penalty
        folds, flops, is_certified = state.folds, 0.0, False
        for fold in range(len(folds)):
            folds[fold].is_pending, folds[fold].gap = True, 1.0
            folds[fold].is_factorized &= not self.has_ridge
        for round_index in range(self.max_rounds):
            start, stop = len(folds), 0
            for fold in range(len(folds)):
                if folds[fold].is_pending:
                    start, stop = min(start, fold), fold + 1
                    has_outside_bound = folds[fold].max_outside_multiplier < math.inf
                    if not (self.has_fixed_working_sets or has_outside_bound):
                        penalty.select(fold, multiplier, round_index == 0)
            if not stop:
                break
            state.work[0].rounds += 1
            objective.load(state.variables, state.variable_counts)
            for fold in range(start, stop):
                if folds[fold].is_pending:
                    folds[fold].working_set_gap, flops = self.solve_working_set(fold, multiplier, flops)
                    if math.isnan(flops):
                        return flops
            if self.has_fixed_working_sets or self.are_working_sets_complete(multiplier):
                for fold in range(start, stop):
                    if folds[fold].is_pending:
                        folds[fold].gap = folds[fold].working_set_gap
                break
            # The last round only decreased the objectives, so gaps that were within the tolerance still are.
            if is_certified:
                for fold in range(start, stop):  # Without an outside bound, the next solve selects again.
                    folds[fold].max_outside_multiplier = math.inf
                break
            allows_bounds = self.allows_bounds and round_index < _MAX_BOUNDED_ROUNDS
            flops += self.update_gradients(start, stop, allows_bounds)
            is_certified = True
            for fold in range(start, stop):
                if folds[fold].is_pending:
                    folds[fold].is_pending = penalty.bound_gap(fold, multiplier)
                    is_certified &= not folds[fold].is_pending or folds[fold].gap <= self.get_tolerance(fold)
        return flops

    @leaf
    def solve_adjoint(self, fold: int, multiplier: float, adjoint: Vector) -> None:
        """Multiply a criterion's gradient by the inverse Hessian of the objective on the active set, in place."""
        current = self.state.folds[fold]
        self.penalty.load(fold, multiplier)
        if not (self.objective.is_quadratic and current.is_factorized):
            current.curvature_scale = self.objective.update_hessian(fold, 0.0, False)
            current.is_factorized = False
            current.flops_since_hessian = 0.0
        self.subproblem.solve_adjoint(fold, adjoint)


@kernel
def solve_path(driver: Driver, multipliers: Vector, results: Stack, coefs: Table) -> None:
    """Solve at each multiplier of the penalty in turn.

    `results` has the axes (multiplier, quantity, fold), for the quantities from `GAP` to `SLOPE`. If `coefs` is not
    empty, it gets the first fold's coefficients. After a stop, the remaining multipliers are skipped.
    """
    state, adjoint, flops = driver.state, driver.state.previous_coef, 0.0
    for index in range(len(multipliers)):
        flops += driver.solve_folds(multipliers[index])
        for fold in range(len(state.folds)):
            current = state.folds[fold]
            results[index, GAP, fold] = current.gap
            results[index, OBJECTIVE, fold] = min(current.loss, state.null_loss[fold]) + current.penalty
            if driver.validates:
                results[index, VALUE, fold] = driver.criterion.evaluate(fold, driver.slope)
            if driver.differentiates:
                driver.objective.pull_back(driver.slope, get_working_set(state, fold)[0], adjoint)
                driver.solve_adjoint(fold, multipliers[index], adjoint)
                results[index, SLOPE, fold] = driver.penalty.differentiate(fold, adjoint)
        if len(coefs):
            copy(state.coef[0], coefs[index])
        if math.isnan(flops) or (flops > _FLOPS_BETWEEN_POLLS and driver.should_stop()):
            break
        flops = 0.0 if flops > _FLOPS_BETWEEN_POLLS else flops


@kernel
def evaluate_losses(driver: Driver) -> None:
    """Evaluate the objective and its gradient on the working sets, after Python has changed the coefficients."""
    state = driver.state
    driver.objective.load(state.variables, state.variable_counts)
    for fold in range(len(state.folds)):
        (variables,) = get_working_set(state, fold)
        state.folds[fold].has_current_gradient = False
        state.folds[fold].max_outside_multiplier = math.inf
        state.folds[fold].multiplier = 0.0
        state.folds[fold].loss = driver.objective.evaluate(fold, variables, state.coef[fold])
        driver.objective.compute_gradient(fold, variables, state.gradient[fold])


@kernel
def solve_adjoints(
    driver: Driver, multiplier: float, slopes: Stack, is_fitted: bool, adjoints: Table
) -> None:
    """`Driver.solve_adjoint` for each fold.

    `slopes` has the gradients in the fitted values if `is_fitted`, and else in the coefficients. `adjoints` must be
    0, and gets the results in the order of the working sets.
    """
    state, adjoint = driver.state, driver.state.previous_coef
    driver.objective.load(state.variables, state.variable_counts)
    for fold in range(len(slopes)):
        (variables,) = get_working_set(state, fold)
        if is_fitted:
            driver.objective.pull_back(slopes[fold], variables, adjoint)
        else:
            copy(flatten(slopes[fold]), adjoint)
        driver.solve_adjoint(fold, multiplier, adjoint)
        for a in range(state.folds[fold].active_count):
            adjoints[fold, a] = adjoint[variables[a]]
