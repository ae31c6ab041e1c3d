"""Newton steps on the active set, with a Cholesky factor that is updated as variables enter and leave.

The active variables are the first of the working set, in the order of the factor UᵀU = H + diag(l2 - concavity).
"""

import math
from typing import Any

from .. import cholesky
from ..cholesky import RANK_TOLERANCE
from ..jit import inlined, leaf, routine
from ..structs import IndexVector, Stack, Vector, callback
from ..vectors import dot
from .interfaces import (
    GRADIENT_ROUNDING,
    MIN_PIVOT_FRACTION,
    Objective,
    Penalty,
    State,
    Subproblem,
    get_working_set,
    is_intercept,
)
from .terms import Terms, compute_violation, is_smooth
from .triangular import TriangularSolver

#: A variable enters only if its violation exceeds this fraction of its l1, so that copies of a column stay out. The
#: second is for a linearly dependent variable, whose step magnifies rounding errors.
_MIN_RELATIVE_VIOLATION, _MIN_DEPENDENT_VIOLATION = 1e-12, 1e-9
#: The least squared pivot of a variable that has entered, over that of a linearly independent one.
_MIN_PIVOT_RATIO = MIN_PIVOT_FRACTION / RANK_TOLERANCE
#: If the step on the active set would decrease the loss by more than this fraction, the quadratic model cannot tell
#: which variables violate the KKT conditions after it.
_MAX_TRUSTED_DECREASE = 0.1


class ActiveSetNewton(Subproblem):
    state: State
    objective: Objective
    terms: Terms
    triangular: TriangularSolver
    penalty: Penalty
    factors: Stack
    #: Indexed by variable.
    hessian_row: Vector
    #: Indexed by position in the working set: U⁻ᵀ times the negative gradient of the model, and the side of 0 to
    #: stay on.
    residual: Vector
    signs: Vector
    #: Scratch space, indexed in the same way.
    column: Vector
    direction: Vector

    @callback
    def grow_factors(self) -> None:
        """Replace `factors` by larger ones with the same entries."""

    @leaf
    def take_step(self, fold: int, uses_concavity: bool) -> float:
        if self.penalty.is_concave or not self.state.folds[fold].is_factorized:
            self.factorize(fold, uses_concavity, _MIN_PIVOT_RATIO)
        self.add_violators(fold)
        return self.follow_directions(fold)

    @leaf
    def solve_adjoint(self, fold: int, vector: Vector) -> None:
        current, direction = self.state.folds[fold], self.direction
        if self.penalty.is_concave or current.is_rank_deficient or not current.is_factorized:
            self.factorize(fold, True, 1.0)
        active = self.state.variables[fold, : current.active_count]
        for a in range(len(active)):
            direction[a] = vector[active[a]]
        self.triangular.solve_forward(self.factors[fold], direction[: len(active)])
        self.triangular.solve_backward(self.factors[fold], direction[: len(active)])
        for a in range(len(active)):
            vector[active[a]] = direction[a]

    @leaf
    def compute_pivot(self, fold: int, position: int) -> float:
        """Put in `column` what the variable at `position` would add to the factor, and return its squared pivot.

        The entry of `column` after those gets the least squared pivot of a linearly independent variable.
        """
        state, row, column = self.state, self.hessian_row, self.column
        current, variables = state.folds[fold], state.variables[fold]
        size, v = current.active_count, variables[position]
        _swap(variables, size, position)
        self.objective.compute_hessian_row(fold, v, variables[: size + 1], row)
        _swap(variables, size, position)
        for a in range(size):
            column[a] = row[variables[a]]
        self.triangular.solve_forward(self.factors[fold], column[:size])
        term, unit = self.terms[v], state.coefficient_scale[v]
        diagonal = row[v] + term.l2
        typical = (current.curvature_scale + abs(current.loss)) / (unit * unit)
        column[size] = RANK_TOLERANCE * (diagonal if diagonal > 0 else typical)
        return diagonal - term.concavity - dot(column[:size], column)

    @leaf
    def append(self, fold: int, position: int, pivot: float) -> None:
        """Make the variable of the last `compute_pivot` active, with this pivot."""
        current, column = self.state.folds[fold], self.column
        size = current.active_count
        if size == self.factors.shape[1]:
            self.grow_factors()
        upper = self.factors[fold]
        for a in range(size):
            upper[a, size] = column[a]
        upper[size, size] = pivot
        scaled_pivot = pivot * self.state.coefficient_scale[self.state.variables[fold, position]]
        current.min_pivot = min(current.min_pivot, scaled_pivot * scaled_pivot)
        _swap(self.state.variables[fold], size, position)
        current.active_count += 1
        self.state.work[0].factor_updates += 1

    @leaf
    def factorize(self, fold: int, uses_concavity: bool, pivot_ratio: float) -> None:
        """Make the active set the linearly independent variables at which the penalty is smooth.

        Intercepts come first: a centred column can depend on them so weakly that their pivots would be all rounding.
        A non-zero variable needs only `pivot_ratio` times the squared pivot of an independent one.
        If the concavity makes the matrix indefinite, the factor is that of the penalty's tangent.
        """
        current, coef, terms = self.state.folds[fold], self.state.coef[fold], self.terms
        (variables,) = get_working_set(self.state, fold)
        current.active_count, current.min_pivot = 0, math.inf
        current.is_factorized, current.is_rank_deficient = True, False
        has_concavity = False
        for v in variables[: len(variables) * self.penalty.is_concave]:
            terms[v].concavity *= uses_concavity
            has_concavity |= terms[v].concavity > 0
        for takes_intercepts in (True, False):
            for position in range(current.active_count, len(variables)):
                v = variables[position]
                if not is_smooth(terms[v], coef[v]) or is_intercept(v, self.state.width) != takes_intercepts:
                    continue
                square = self.compute_pivot(fold, position)
                min_square = self.column[current.active_count]
                current.is_rank_deficient |= not square > min_square
                if square > (pivot_ratio * min_square if coef[v] != 0 else min_square):
                    self.append(fold, position, math.sqrt(square))
                elif has_concavity and square < -min_square:
                    self.factorize(fold, False, pivot_ratio)
                    return

    @leaf
    def add_violators(self, fold: int) -> None:
        """Fill `residual` and `signs`, and activate inactive variables in the order of their KKT violations.

        A variable is rejected if the Newton step with those before it would not move it in its descent direction.
        """
        state, terms = self.state, self.terms
        current, coef, gradient = state.folds[fold], state.coef[fold], state.gradient[fold]
        residual, signs, column = self.residual, self.signs, self.column
        (variables,) = get_working_set(state, fold)
        size = end = initial_size = current.active_count
        for a in range(size):
            term, x = terms[variables[a]], coef[variables[a]]
            signs[a] = -1.0 if x < 0 else 1.0
            residual[a] = -(gradient[variables[a]] + term.l2 * x + term.l1 * signs[a])
        self.triangular.solve_forward(self.factors[fold], residual[:size])
        decrease = 0.5 * dot(residual[:size], residual)
        if not self.objective.is_quadratic and decrease > _MAX_TRUSTED_DECREASE * abs(current.loss):
            return
        noise = GRADIENT_ROUNDING * (current.curvature_scale + abs(current.loss)) * current.magnitude
        # Until it is active, a violator has its violation in `residual` and its priority in `signs`.
        for position in range(size, len(variables)):
            v = variables[position]
            if coef[v] == 0 and abs(gradient[v]) <= terms[v].l1:
                continue
            violation = compute_violation(terms[v], coef[v], gradient[v])
            if violation != 0:
                _swap(variables, end, position)
                residual[end], signs[end] = violation, abs(violation) * state.coefficient_scale[v]
                end += 1
        # Rejections may cost about half as much as the gradient that the next step starts with.
        rejection_budget = 1 + len(variables) // (2 * size + 8)
        while size < end and rejection_budget:
            best = size
            for position in range(size + 1, end):
                best = position if signs[position] > signs[best] else best
            _swap_violators(self, variables, size, best)
            v, violation = variables[size], residual[size]
            square = self.compute_pivot(fold, size)
            is_dependent = not square > column[size]
            remaining = violation - dot(column[:size], residual)
            min_fraction = _MIN_DEPENDENT_VIOLATION if is_dependent else _MIN_RELATIVE_VIOLATION
            threshold = min_fraction * terms[v].l1 + noise / state.coefficient_scale[v]
            is_violator = math.copysign(1.0, violation) * remaining > threshold
            if not is_violator or (is_dependent and size > initial_size):
                end -= 1
                _swap_violators(self, variables, size, end)
                # Rounding errors must not hide a violator that has a lower priority.
                rejection_budget -= size > initial_size or abs(violation) > threshold
                continue
            # With a clamped pivot, the step follows the null direction until an active variable reaches 0.
            pivot = math.sqrt(max(abs(square), _MIN_PIVOT_RATIO * column[size]))
            self.append(fold, size, pivot)
            residual[size] = remaining / pivot
            signs[size] = math.copysign(1.0, coef[v] if coef[v] != 0 else violation)
            size += 1
            if is_dependent:
                current.is_rank_deficient = True
                return

    @leaf
    def follow_directions(self, fold: int) -> float:
        """Go to the model's minimum on the active set, which each variable leaves as it reaches 0 or a bound."""
        current, coef, variables = self.state.folds[fold], self.state.coef[fold], self.state.variables[fold]
        terms, residual, signs, upper = self.terms, self.residual, self.signs, self.factors[fold]
        decrease = 0.0
        while True:
            size = current.active_count
            direction = self.direction[:size]
            for a in range(size):
                direction[a] = residual[a]
            self.triangular.solve_backward(upper, direction)
            length, blocking, boundary = 1.0, -1, 0.0
            for a in range(size):
                limit = _get_limit(terms[variables[a]], signs[a], direction[a])
                distance = abs(limit - coef[variables[a]])
                if distance < length * abs(direction[a]):
                    length, blocking, boundary = distance / abs(direction[a]), a, limit
            decrease += length * (1 - 0.5 * length) * dot(residual[:size], residual)
            for a in range(size):
                limit = _get_limit(terms[variables[a]], signs[a], direction[a])
                x = coef[variables[a]] + length * direction[a]
                coef[variables[a]] = limit if (x - limit) * direction[a] > 0 else x
                residual[a] *= 1 - length
            self.state.work[0].newton_steps += 1
            if blocking < 0:
                return decrease
            leaving = variables[blocking]
            coef[leaving] = boundary
            cholesky.drop(upper, size, blocking, residual)
            for a in range(blocking, size - 1):
                variables[a], signs[a] = variables[a + 1], signs[a + 1]
            variables[size - 1] = leaving
            current.active_count -= 1
            self.state.work[0].factor_updates += 1


@inlined
def _get_limit(term: Any, sign: float, direction: float) -> float:
    """The value at which a variable on this side of 0 leaves the active set."""
    if term.l1_at_zero > 0 and sign * direction < 0:
        return 0.0
    return term.upper if direction > 0 else term.lower


@inlined
def _swap(array: Any, first: int, second: int) -> None:
    array[first], array[second] = array[second], array[first]


@routine
def _swap_violators(solver: ActiveSetNewton, variables: IndexVector, first: int, second: int) -> None:
    _swap(variables, first, second)
    _swap(solver.residual, first, second)
    _swap(solver.signs, first, second)
