"""A penalty that is a sum over the coefficients: working sets, and the duality gap."""

import math
from typing import Annotated, Any

import numpy as np

from ..bits import count_trailing_zeros
from ..cholesky import RANK_TOLERANCE
from ..jit import index, inlined, leaf, record, routine
from ..packs import PACK, get_exceeding_bits, load
from ..structs import IndexVector, Table, Vector
from .interfaces import GRADIENT_ROUNDING, MIN_PIVOT_FRACTION, Penalty, State, get_working_set, is_intercept
from .terms import Terms, compute_violation

#: A variable whose gradient is under this fraction of its l1 stays out of the working set.
_MIN_KKT_RATIO = 0.8
#: A smaller KKT ratio is rounding, as for a copy of a column in the support.
_ENTERING_KKT_RATIO = 1 + 1e-9
#: A variable counts as unpenalised in the gap if l1·coefficient_scale is under this fraction of the objective's
#: epsilon, since rounding alone would keep its gradient outside so small a dual ball.
_NEGLIGIBLE_PENALTY = 1e-3
#: A penalty is scaled down until l1·coefficient_scale is this multiple of the null loss. A larger one has the same
#: solution of 0, and would make Newton steps overflow.
_MAX_RELATIVE_PENALTY = 1e30
#: The slope of a concave penalty can be 0, so errors are relative to it plus this fraction of the slope at 0.
_CONCAVE_SLOPE_EPSILON = 0.01

#: The sums over a working set from which `_compute_gap` bounds the gap.
GAP_TERMS = record(
    smooth=float,  # The loss and the ridge term.
    lasso=float,  # Σ l1·|x|
    inner_product=float,  # Σ g·x, for the gradient g of the smooth part.
    max_kkt_ratio=float,
    unpenalized_error=float,
    total_error=float,
    has_nan=bool,
)


@inlined
def _get_fold_row(table: Table, fold: int) -> tuple[Vector]:
    return (table[fold if len(table) > 1 else 0],)


@inlined
def _compute_concave_correction(term: Any, x: float, min_fraction: float) -> float:
    """l1_at_zero·|x|, less the concave penalty."""
    beyond = abs(x) - term.breakpoint
    if beyond <= 0 or term.max_concavity == 0:
        return 0.0
    decrease = min(term.max_concavity * beyond, term.l1_at_zero - min_fraction * term.l1_at_zero)
    return decrease * (beyond - 0.5 * decrease / term.max_concavity)


@inlined
def _linearize(term: Any, x: float, min_fraction: float) -> None:
    """Set the slope and the concavity at x."""
    slope = term.l1_at_zero - term.max_concavity * max(abs(x) - term.breakpoint, 0.0)
    term.l1 = max(slope, min_fraction * term.l1_at_zero)
    term.concavity = term.max_concavity if min_fraction * term.l1_at_zero < slope < term.l1_at_zero else 0.0


class SeparablePenalty(Penalty):
    """The strengths apply to coef/scale, and a variable with a scale of 0 is fixed at 0.

    In each table, one row may serve all folds. The bounds are empty if there are none.
    """

    state: State
    is_quadratic: bool
    l1: Table
    l2: Table
    scale: Table
    lower: Table
    upper: Table
    #: See `kernels/concave.py`.
    block_curvature: Table
    concavity: float
    breakpoint: float
    min_slope_fraction: float
    #: Whether the penalty is the convex one that is tangent to that at `tangent_point`.
    uses_tangent: bool
    tangent_point: Table
    #: Whether the penalised coefficients that are 0 stay so.
    fixes_zeros: bool
    #: A working set gains at most twice as many variables as are active, plus this number.
    candidate_count: int
    terms: Terms
    gap_terms: Annotated[Any, GAP_TERMS, 1]
    #: Scratch space: a list of variables, and their KKT ratios.
    candidates: IndexVector
    kkt_ratios: Vector
    #: A bit for each variable, padded with 0 to whole words, and the same memory as little-endian words.
    flags: Annotated[Any, np.dtype(np.uint8), 1]
    flag_words: Annotated[Any, np.dtype(np.uint64), 1]

    @leaf
    def find_candidates(self, fold: int, multiplier: float, min_ratio: float) -> int:
        """List the variables outside the working set whose |gradient|/l1 is above `min_ratio`, and count them."""
        (l1,), (scale,) = _get_fold_row(self.l1, fold), _get_fold_row(self.scale, fold)
        gradient, candidates, ratios = self.state.gradient[fold], self.candidates, self.kkt_ratios
        flags, words, threshold = self.flags, self.flag_words, min_ratio * multiplier
        pack_count = len(gradient) // PACK
        for i in range(pack_count):  # NaN is flagged.
            flags[i] = get_exceeding_bits(abs(load(gradient, i)) * load(scale, i), threshold * load(l1, i))
        flags[pack_count] = 0
        for v in range(pack_count * PACK, len(gradient)):
            flags[pack_count] |= (not abs(gradient[v]) * scale[v] <= threshold * l1[v]) << (v % PACK)
        for v in get_working_set(self.state, fold)[0]:
            flags[v // PACK] &= 0xFF ^ (1 << (v % PACK))
        lower, upper, count = self.lower[0], self.upper[0], 0
        for word_index in range(len(words)):
            word = words[word_index]
            while word:
                v = 64 * word_index + index(count_trailing_zeros(word))
                word &= word - np.uint64(1)
                if not len(lower) or (lower[v] if gradient[v] > 0 else upper[v]) != 0:
                    ratio = abs(gradient[v]) * scale[v] / (multiplier * l1[v])
                    candidates[count], ratios[count] = v, math.inf if math.isnan(ratio) else ratio
                    count += 1
        return count

    @leaf
    def select(self, fold: int, multiplier: float, prunes: bool) -> None:
        state = self.state
        variables, coef, (l1,) = state.variables[fold], state.coef[fold], _get_fold_row(self.l1, fold)
        count = state.folds[fold].active_count
        for v in variables[count : state.variable_counts[fold]]:
            if not prunes or coef[v] != 0 or multiplier * l1[v] == 0:
                variables[count] = v
                count += 1
        state.variable_counts[fold] = count
        min_ratio = _MIN_KKT_RATIO if prunes else math.sqrt(_MIN_KKT_RATIO)
        ratios = self.kkt_ratios[: self.find_candidates(fold, multiplier, min_ratio)]
        limit = 2 * state.folds[fold].active_count + self.candidate_count
        threshold = _find_threshold(ratios, limit)
        # Those above the threshold come first, and then ties with it. Without l1, a ridge term leaves none at 0.
        end, candidates, (l2,) = count + limit, self.candidates, _get_fold_row(self.l2, fold)
        for takes_ties in (False, True):
            for position in range(len(ratios)):
                ratio, v = ratios[position], candidates[position]
                if takes_ties:
                    is_ridge = l1[v] == 0 and multiplier * l2[v] > 0
                    is_selected = ratio == threshold and (count < end or is_ridge)
                else:
                    is_selected = ratio > threshold
                if is_selected:
                    variables[count] = v
                    count += 1
        state.variable_counts[fold] = count
        if state.folds[fold].has_current_gradient:
            state.folds[fold].max_outside_multiplier = multiplier * max(threshold, min_ratio)

    @leaf
    def bound_gap(self, fold: int, multiplier: float) -> bool:
        max_ratio = 0.0
        for ratio in self.kkt_ratios[: self.find_candidates(fold, multiplier, 1.0)]:
            max_ratio = max(ratio, max_ratio)
        self.state.folds[fold].gap = _compute_gap(self, fold, max_ratio)
        return max_ratio > _ENTERING_KKT_RATIO

    @leaf
    def load(self, fold: int, multiplier: float) -> None:
        (l1,), (l2,) = _get_fold_row(self.l1, fold), _get_fold_row(self.l2, fold)
        (scale,) = _get_fold_row(self.scale, fold)
        (block_curvature,) = _get_fold_row(self.block_curvature, fold)
        terms, coef, units = self.terms, self.state.coef[fold], self.state.coefficient_scale
        lower, upper = self.lower[0], self.upper[0]
        uses_tangent, fixes_zeros = self.uses_tangent, self.fixes_zeros
        has_concavity, point = (
            self.is_concave or uses_tangent,
            self.tangent_point[fold] if uses_tangent else coef,
        )
        max_penalty = _MAX_RELATIVE_PENALTY * max(self.state.null_loss[fold], 1e-120)
        for v in get_working_set(self.state, fold)[0]:
            term = terms[v]
            inverse = 1 / scale[v] if scale[v] > 0 else 0.0
            strength = multiplier * l1[v] * inverse
            clipped = multiplier
            if strength * units[v] > max_penalty:
                clipped = max_penalty / (l1[v] * inverse * units[v])
            term.l1 = term.l1_at_zero = clipped * l1[v] * inverse
            term.l2 = clipped * l2[v] * inverse * inverse
            is_fixed = inverse == 0 or (fixes_zeros and coef[v] == 0 and strength > 0)
            term.lower = 0.0 if is_fixed else lower[v] if len(lower) else -math.inf
            term.upper = 0.0 if is_fixed else upper[v] if len(upper) else math.inf
            term.concavity = 0.0
            if has_concavity:
                curvature = block_curvature[v] * inverse * inverse
                term.max_concavity = self.concavity * curvature
                term.breakpoint = self.breakpoint * term.l1_at_zero / curvature if curvature > 0 else 0.0
                _linearize(term, point[v], self.min_slope_fraction)
            if uses_tangent:
                term.l1_at_zero, term.concavity = term.l1, 0.0

    @leaf
    def measure_gap(self, fold: int) -> float:
        """No scaling makes the dual point feasible for an unpenalised variable, so it adds an error term to the gap.

        With e its KKT violation and μ a lower bound on the curvature, that term is e²/(2μ) + |e·x|, where the second
        e leaves out rounding. μ is l2 plus `MIN_PIVOT_FRACTION` of the typical curvature, so the bound treats closer
        columns as copies. On the active set, the pivots can raise that fraction up to `RANK_TOLERANCE`. An intercept is
        taken to be within its coefficient_scale of the solution, and its first term is e times that.
        """
        state, terms = self.state, self.terms
        current, sums = state.folds[fold], self.gap_terms[fold]
        coef, gradient, units = state.coef[fold], state.gradient[fold], state.coefficient_scale
        (variables,) = get_working_set(state, fold)
        is_concave, negligible = self.is_concave, _NEGLIGIBLE_PENALTY * state.objective_epsilon[fold]
        magnitude = 1.0
        for v in variables[: current.active_count]:
            magnitude += abs(coef[v]) / units[v] if units[v] > 0 else 0.0
        curvature_scale = current.curvature_scale + abs(current.loss)
        noise = GRADIENT_ROUNDING * curvature_scale * magnitude
        inactive_curvature = MIN_PIVOT_FRACTION * curvature_scale
        active_curvature = min(
            current.min_pivot / (current.active_count + 1), RANK_TOLERANCE * curvature_scale
        )
        active_curvature = max(active_curvature, inactive_curvature)
        ridge = lasso = penalty = inner_product = unpenalized_error = total_error = 0.0
        max_ratio, support, has_nan = 1.0, 0, math.isnan(current.loss)
        for position, v in enumerate(variables):
            term, x = terms[v], coef[v]
            if is_concave:
                _linearize(term, x, self.min_slope_fraction)
                penalty -= _compute_concave_correction(term, x, self.min_slope_fraction)
            if x == 0 and abs(gradient[v]) <= term.l1:
                continue
            unit = units[v]
            violation = compute_violation(term, x, gradient[v])
            has_nan |= math.isnan(gradient[v])
            if x == 0 and violation == 0:
                continue
            is_intercept_variable = is_intercept(v, state.width)
            support += x != 0 and not is_intercept_variable
            ridge += 0.5 * term.l2 * x * x
            penalty += term.l1_at_zero * abs(x)
            total = abs(violation) * unit
            error = max(total - noise, 0.0)
            error_term = error * (abs(x) / unit + is_intercept_variable) if error > 0 else 0.0
            if total > 0 and not is_intercept_variable:
                min_curvature = active_curvature if position < current.active_count else inactive_curvature
                error_term += 0.5 * total * (total / (term.l2 * unit * unit + min_curvature))
            total_error += error_term
            if term.l1_at_zero * unit <= negligible:
                unpenalized_error += error_term
                continue
            lasso += term.l1 * abs(x)
            inner_product -= term.l1 * abs(x) + violation * x
            if not is_concave:
                ratio = abs(violation + math.copysign(term.l1, x if x != 0 else violation)) / term.l1
            elif error > 0:
                ratio = 1 + error / (unit * (term.l1 + _CONCAVE_SLOPE_EPSILON * term.l1_at_zero))
            else:
                ratio = 1.0
            max_ratio = max(ratio, max_ratio)
        current.penalty, current.support, current.magnitude = penalty + ridge, support, magnitude
        sums.smooth, sums.lasso, sums.inner_product = max(current.loss, 0.0) + ridge, lasso, inner_product
        sums.unpenalized_error, sums.total_error = unpenalized_error, total_error
        sums.max_kkt_ratio, sums.has_nan = max_ratio, has_nan
        return _compute_gap(self, fold, 0.0)

    @leaf
    def shift_coefficients(self, fold: int, shifts: Vector, factor: float) -> bool:
        terms, coef = self.terms, self.state.coef[fold]
        active = self.state.variables[fold, : self.state.folds[fold].active_count]
        for v in active:
            x = coef[v] + factor * shifts[v]
            if not terms[v].lower < x < terms[v].upper or (x * coef[v] <= 0 < terms[v].l1_at_zero):
                return False
        for v in active:
            coef[v] += factor * shifts[v]
        return True

    @leaf
    def compute_change(self, fold: int) -> float:
        terms, coef, previous = self.terms, self.state.coef[fold], self.state.previous_coef
        is_concave, change = self.is_concave, 0.0
        for v in get_working_set(self.state, fold)[0]:
            term, new, old = terms[v], coef[v], previous[v]
            if new != old:
                change += term.l1_at_zero * (abs(new) - abs(old)) + 0.5 * term.l2 * (new - old) * (new + old)
                if is_concave:
                    change -= _compute_concave_correction(
                        term, new, self.min_slope_fraction
                    ) - _compute_concave_correction(term, old, self.min_slope_fraction)
        return change

    @leaf
    def differentiate(self, fold: int, adjoint: Vector) -> float:
        terms, coef, derivative = self.terms, self.state.coef[fold], 0.0
        for v in self.state.variables[fold, : self.state.folds[fold].active_count]:
            derivative -= adjoint[v] * (math.copysign(terms[v].l1, coef[v]) + terms[v].l2 * coef[v])
        return derivative


@routine
def _find_threshold(ratios: Vector, limit: int) -> float:
    """One of the `ratios` that between 3/4 of `limit` and `limit` exceed, unless it ties. It is 0 if they are fewer."""
    low, high = 0.0, math.inf
    while len(ratios) > limit:
        # As in quickselect, the pivot is one of the ratios that are still in question.
        pivot, step = high, int(0.618 * len(ratios))
        for position in range(step, step + len(ratios)):
            ratio = ratios[position if position < len(ratios) else position - len(ratios)]
            if low < ratio < high:
                pivot = ratio
                break
        if pivot == high:
            return high
        count = 0
        for position in range(len(ratios)):
            count += ratios[position] > pivot
        if 3 * limit <= 4 * count <= 4 * limit:
            return pivot
        low, high = (pivot, high) if count > limit else (low, pivot)
    return 0.0


@routine
def _compute_gap(penalty: SeparablePenalty, fold: int, max_outside_ratio: float) -> float:
    """An upper bound on the duality gap, relative to the objective.

    The dual point is s times the gradient g of the smooth part, with the largest s ≤ 1 that is feasible. Then

        gap ≤ (1 - s)·smooth + Σ (l1·|x| + s·g·x),

    because the least value of the loss is 0. For squared loss, the first term has (1 - s)². The error terms of all
    variables give a second bound, which is the lower one if l1 is small beside l2 or rounding. A
    concave penalty has no duality gap, and gets the largest relative KKT violation.
    """
    state, sums = penalty.state, penalty.gap_terms[fold]
    epsilon = state.objective_epsilon[fold]
    if sums.has_nan:
        return 1.0
    max_ratio = max(sums.max_kkt_ratio, max_outside_ratio)
    slack = 1 - 1 / max_ratio
    # Outliers on a linear tail add a constant to the loss, which must not loosen the tolerance.
    excess_loss = 0.0 if penalty.is_quadratic else max(state.folds[fold].loss - state.null_loss[fold], 0.0)
    objective = sums.smooth - excess_loss + sums.lasso + epsilon
    if penalty.is_concave:
        gap = slack * objective + sums.unpenalized_error
    else:
        gap = slack * (slack if penalty.is_quadratic else 1.0) * sums.smooth + sums.unpenalized_error
        gap += sums.lasso + sums.inner_product / max_ratio
        if max_outside_ratio <= _ENTERING_KKT_RATIO:
            gap = min(gap, sums.total_error + max(max_outside_ratio - 1, 0.0) * sums.lasso)
    if gap <= 0 or epsilon == 0:
        return 0.0
    return gap / objective if gap < objective else 1.0
