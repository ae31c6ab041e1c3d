"""Semismooth Newton steps in the dual, for a support that a ridge term lets outgrow the rows.

Let W be the loss's Hessian in η, g its gradient in the coefficients x0, and e the change in η. A variable with l2 > 0
minimises the quadratic model at

    x(e) = clip(soft_threshold(-g - XᵀW·e, l1)/l2),

so the model is solved where e = X·(x(e) - x0). That is the stationary point of a convex, piecewise quadratic function
of e. With K = Σ x_j·x_jᵀ/l2 over the variables at which x(e) is linear, and the columns U of those without a penalty,
a Newton step solves the Woodbury system

    [ I + K·W   -U ] [ δ   ]   [ X·(x(e) - x0) - e ]
    [ UᵀW        0 ] [ d_U ] = [ -g_U - UᵀW·e      ]

whose size does not depend on the support.
"""

import math
from typing import Annotated, Any

import numpy as np

from ..blas import TRANSPOSED, getrf, getrs
from ..jit import inlined, leaf
from ..structs import IndexVector, Table, Vector, flatten
from ..vectors import axpy, clear, copy, dot
from .interfaces import Penalty, State, Subproblem, get_working_set, split_variable
from .kernel_matrix import KernelMatrix
from .row_objective import RowObjective
from .terms import Terms, is_smooth

#: The primal solver gets no step that could make the support larger than this multiple of the rows.
MAX_PRIMAL_RATIO = 4
#: Where l2 is tiny beside l1, each iteration passes few kinks. After this many, the fold goes to the primal solver
#: for as long as it has at most `_MAX_FALLBACK_SUPPORT` non-zero coefficients.
_MAX_ITERATIONS, _MAX_FALLBACK_SUPPORT = 50, 1000
_MAX_LINE_STEPS = 30
#: x(e) loses as many digits as a column's curvature exceeds its l2. So a proximal term, centred on x0, raises l2 to
#: this fraction of that curvature, and the driver's next steps remove its effect.
_MIN_RIDGE_FRACTION = 1e-10
#: The iteration ends once the Newton decrement is this fraction of its largest value, which is rounding.
_MIN_DECREMENT_RATIO = 1e-20
#: A line search ends where the slope is between this fraction of its first value and 0.
_SLOPE_FRACTION = 0.1
#: In place of the 0 in the system, as a fraction of the typical curvature. Multinomial intercepts make it singular.
_UNPENALIZED_RIDGE = 1e-12


class DualNewton(Subproblem):
    """It passes a fold to `primal` unless every penalised variable has l2 > 0 and the support exceeds the rows."""

    state: State
    objective: RowObjective
    penalty: Penalty
    primal: Subproblem
    terms: Terms
    kernel_matrix: KernelMatrix
    #: Whether each fold's last step was made here, so that `primal` has no factor for it.
    is_dual: Annotated[Any, np.dtype(bool), 1]
    #: Whether each fold has ever reached `_MAX_ITERATIONS`.
    has_failed: Annotated[Any, np.dtype(bool), 1]
    #: The system by rows, its right side, and the pivots of its LU decomposition followed by the status.
    system: Vector
    rhs: Vector
    pivots: Annotated[Any, np.dtype(np.int32), 1]
    #: (output, row): e, W·δ, X·(x(e) - x0) - e, and scratch space.
    change: Table
    weighted_step: Table
    residual: Table
    buffer: Table
    #: Indexed by variable: -g - XᵀW·e, its change along δ, x(e) - x0, and 1/l2 where x(e) is linear or else 0.
    arguments: Vector
    argument_steps: Vector
    steps: Vector
    inverse_ridges: Vector
    #: Indexed by variable: l2 with the proximal term.
    ridges: Vector

    @leaf
    def take_step(self, fold: int, uses_concavity: bool) -> float:
        unpenalized_count = self.order_variables(fold)
        if unpenalized_count < 0:
            return self.primal.take_step(fold, uses_concavity)
        state, columns, terms = self.state, self.objective.columns, self.terms
        coef, gradient = state.coef[fold], state.gradient[fold]
        (variables,) = get_working_set(state, fold)
        unpenalized, penalized = variables[:unpenalized_count], variables[unpenalized_count:]
        arguments, steps = self.arguments, self.steps
        change, residual = flatten(self.change), flatten(self.residual)
        size = len(change)
        clear(change)
        for v in variables:
            arguments[v] = (self.ridges[v] - terms[v].l2) * coef[v] - gradient[v]
        self.update_steps(fold, penalized)
        max_decrement = 0.0
        for iteration in range(_MAX_ITERATIONS):
            self.multiply_columns(penalized, steps)
            axpy(-1.0, change, self.rhs)
            copy(self.rhs[:size], residual)
            self.solve_system(fold, unpenalized, penalized, arguments)
            columns.dot_columns(variables, self.weighted_step, self.argument_steps)
            decrement = dot(flatten(self.weighted_step), residual)
            max_decrement = max(abs(decrement), max_decrement)
            # The first step satisfies the conditions of the unpenalised variables, and later ones keep them.
            length = self.search_line(penalized, decrement) if iteration else 1.0
            axpy(length, self.rhs[:size], change)
            for v in variables:
                arguments[v] -= length * self.argument_steps[v]
            has_changed = self.update_steps(fold, penalized)
            state.work[0].newton_steps += 1
            if length == 1 and not has_changed:
                break
            if iteration and not decrement > _MIN_DECREMENT_RATIO * max_decrement:
                break
        else:
            self.has_failed[fold] = True
            return self.primal.take_step(fold, uses_concavity) if self.order_variables(fold) < 0 else 0.0
        for a, v in enumerate(unpenalized):
            steps[v] = self.rhs[size + a] * state.coefficient_scale[v]
            coef[v] += steps[v]
        for v in penalized:
            coef[v] = _minimize_term(terms[v], self.ridges[v], arguments[v])
        self.update_active_set(fold, unpenalized_count)
        copy(change, self.rhs)
        self.multiply_hessian(fold)
        decrease = -0.5 * dot(flatten(self.weighted_step), self.rhs) - self.penalty.compute_change(fold)
        for v in variables:
            decrease -= gradient[v] * steps[v]
        return max(decrease, 0.0)

    @leaf
    def solve_adjoint(self, fold: int, vector: Vector) -> None:
        unpenalized_count = self.order_variables(fold)
        if unpenalized_count < 0:
            self.primal.solve_adjoint(fold, vector)
            return
        self.update_active_set(fold, unpenalized_count)
        (variables,) = get_working_set(self.state, fold)
        active_count, steps = self.state.folds[fold].active_count, self.steps
        unpenalized, active = variables[:unpenalized_count], variables[unpenalized_count:active_count]
        for position in range(unpenalized_count, len(variables)):
            v = variables[position]
            self.inverse_ridges[v] = 1 / self.ridges[v] if position < active_count else 0.0
            steps[v] = vector[v] * self.inverse_ridges[v]
        self.multiply_columns(active, steps)
        self.solve_system(fold, unpenalized, variables[unpenalized_count:], vector)
        self.objective.columns.dot_columns(active, self.weighted_step, steps)
        for v in active:
            vector[v] = (vector[v] - steps[v]) * self.inverse_ridges[v]
        for a, v in enumerate(unpenalized):
            vector[v] = self.rhs[self.change.size + a] * self.state.coefficient_scale[v]

    @leaf
    def order_variables(self, fold: int) -> int:
        """Set `ridges`, move the unpenalised variables to the front, and count them.

        Returns -1 if the fold is for `primal`.
        """
        current, terms, coef = self.state.folds[fold], self.terms, self.state.coef[fold]
        (variables,) = get_working_set(self.state, fold)
        support = violator_count = unpenalized_count = 0
        is_supported = True
        for v in variables:
            term = terms[v]
            self.ridges[v] = 0.0
            if term.l2 > 0:
                unit = self.state.coefficient_scale[v]
                self.ridges[v] = max(term.l2, _MIN_RIDGE_FRACTION * current.curvature_scale / (unit * unit))
                is_nonzero = coef[v] != 0 or term.l1 == 0
                support += is_nonzero
                violator_count += not is_nonzero and abs(self.state.gradient[fold, v]) > term.l1
            elif term.lower < term.upper:
                unpenalized_count += 1
                is_supported &= term.l1 == 0 and term.lower == -math.inf and term.upper == math.inf
        size = self.change.size
        is_large = support > size or support + violator_count > MAX_PRIMAL_RATIO * size
        is_supported &= not (self.has_failed[fold] and support <= _MAX_FALLBACK_SUPPORT)
        if not (is_supported and is_large and size + unpenalized_count <= len(self.rhs)):
            if self.is_dual[fold]:
                self.is_dual[fold] = current.is_factorized = False
            return -1
        self.is_dual[fold] = True
        end = 0
        for position, v in enumerate(variables):
            if terms[v].l2 == 0 and terms[v].lower < terms[v].upper:
                variables[position], variables[end] = variables[end], v
                end += 1
        return unpenalized_count

    @leaf
    def update_active_set(self, fold: int, unpenalized_count: int) -> None:
        """Make the active set the unpenalised variables, and then those at which the penalty is smooth."""
        current, coef, end = self.state.folds[fold], self.state.coef[fold], unpenalized_count
        (variables,) = get_working_set(self.state, fold)
        for position in range(unpenalized_count, len(variables)):
            v = variables[position]
            if is_smooth(self.terms[v], coef[v]):
                variables[position], variables[end] = variables[end], v
                end += 1
        current.active_count = end
        current.min_pivot = 0.0
        current.is_factorized = True
        current.flops_since_hessian = math.inf  # The system is built anew in any case.

    @leaf
    def update_steps(self, fold: int, penalized: IndexVector) -> bool:
        """Set `steps` and `inverse_ridges` from `arguments`. Returns whether x(e) has reached another linear piece."""
        terms, coef, has_changed = self.terms, self.state.coef[fold], False
        arguments, steps, inverse_ridges = self.arguments, self.steps, self.inverse_ridges
        ridges = self.ridges
        for v in penalized:
            term = terms[v]
            x = _minimize_term(term, ridges[v], arguments[v])
            inverse = 1 / ridges[v] if is_smooth(term, x) else 0.0
            has_changed |= inverse != inverse_ridges[v] or (inverse == 0 and x - coef[v] != steps[v])
            has_changed |= term.l1 > 0 and x * (coef[v] + steps[v]) < 0
            steps[v], inverse_ridges[v] = x - coef[v], inverse
        return has_changed

    @leaf
    def search_line(self, penalized: IndexVector, decrement: float) -> float:
        """The length of δ at which the dual function's slope, which starts at -`decrement`, is nearly 0."""
        terms, arguments, argument_steps = self.terms, self.arguments, self.argument_steps
        ridges = self.ridges
        curvature = dot(flatten(self.weighted_step), self.rhs)
        low, low_slope, high, high_slope, length = 0.0, -decrement, 1.0, 0.0, 1.0
        for _ in range(_MAX_LINE_STEPS):
            slope = length * curvature - decrement
            for v in penalized:
                term, step = terms[v], argument_steps[v]
                x = _minimize_term(term, ridges[v], arguments[v] - length * step)
                slope -= step * (x - _minimize_term(term, ridges[v], arguments[v]))
            if abs(slope) <= _SLOPE_FRACTION * decrement or (length == 1 and slope <= 0):
                break
            if slope < 0:
                low, low_slope = length, slope
            else:
                high, high_slope = length, slope
            length = low + (high - low) * min(max(low_slope / (low_slope - high_slope), 0.1), 0.9)
        return length

    @leaf
    def multiply_columns(self, variables: IndexVector, coef: Vector) -> None:
        """The start of `rhs` = X·coef."""
        buffer = self.buffer
        clear(flatten(buffer))
        self.objective.columns.add_columns(variables, coef, buffer)
        copy(flatten(buffer), self.rhs)

    @leaf
    def multiply_hessian(self, fold: int) -> None:
        """`weighted_step` = W times the start of `rhs`."""
        out, buffer = flatten(self.weighted_step), self.buffer
        output_count, row_count = buffer.shape
        clear(out)
        for t in range(output_count):
            self.objective.loss.multiply_hessian(
                fold, t, self.rhs[t * row_count : (t + 1) * row_count], buffer
            )
            axpy(1.0, flatten(buffer), out)

    @leaf
    def solve_system(
        self, fold: int, unpenalized: IndexVector, penalized: IndexVector, unpenalized_rhs: Vector
    ) -> None:
        """Solve for `rhs`, whose last entries come from `unpenalized_rhs`, and set `weighted_step`.

        d_U is in units of `coefficient_scale`, and the last rows are scaled to the magnitude of the others.
        """
        objective, state, system, buffer = self.objective, self.state, self.system, self.buffer
        output_count, row_count = buffer.shape
        size = buffer.size
        order = size + len(unpenalized)
        kernel_scale = self.kernel_matrix.update(fold, penalized, self.inverse_ridges)
        clear(system[: order * order])
        for t in range(output_count):
            for i in range(row_count):
                row = system[(t * row_count + i) * order :]
                kernel_row = self.kernel_matrix.matrices[fold * output_count + t, i]
                objective.loss.multiply_hessian(fold, t, kernel_row, buffer)
                axpy(kernel_scale, flatten(buffer), row)
                row[t * row_count + i] += 1.0
        inverse_curvature = 1 / (state.folds[fold].curvature_scale + abs(state.folds[fold].loss))
        for a, v in enumerate(unpenalized):
            output, feature = split_variable(v, state.width)
            unit, row = state.coefficient_scale[v], system[(size + a) * order :]
            objective.columns.copy_column(feature, objective.column)
            objective.loss.multiply_hessian(fold, output, objective.column, buffer)
            row_scale = unit * inverse_curvature * math.sqrt(objective.predictor_variance)
            axpy(row_scale, flatten(buffer), row)
            row[size + a] = _UNPENALIZED_RIDGE * math.sqrt(objective.predictor_variance)
            self.rhs[size + a] = row_scale * unpenalized_rhs[v]
            for i in range(row_count):
                system[(output * row_count + i) * order + size + a] = -unit * objective.column[i]
        status = self.pivots[order:]
        getrf((order, order, system, order, self.pivots, status))
        getrs((TRANSPOSED, order, 1, system, order, self.pivots, self.rhs, order, status))
        state.work[0].factor_updates += order
        self.multiply_hessian(fold)


@inlined
def _minimize_term(term: Any, ridge: float, argument: float) -> float:
    """The x that minimises l1·|x| + ridge·x²/2 - argument·x within the bounds. Without a ridge, it is fixed at 0."""
    excess = abs(argument) - term.l1
    if not (excess > 0 and ridge > 0):
        return 0.0
    return min(max(math.copysign(excess, argument) / ridge, term.lower), term.upper)
