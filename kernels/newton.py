"""Newton steps on the face of the penalty that the coefficients are on.

The way to the minimum of the second-order model goes in legs. Variables that leave the face during a leg are
pinned there, and the next leg is solved without them. The model is poor for a group near 0, so the end of each leg
only gives a direction to search along.
"""

from typing import NamedTuple

from . import factor, penalty
from .factor import Factors
from .jit import Floats, Ints, index, pasted, routine
from .lanes import Local, within
from .penalty import Face
from .quadratic import View, displace, multiply
from .vectors import copy, dot

_HALVINGS = 60  # More would shorten a step to less than its rounding.


class Step(NamedTuple):
    grad: Floats  # Of the loss's model, at β.
    d: Floats  # From β to the end of the last leg.
    product: Floats  # H·d
    residual: Floats  # The second-order model's negative gradient at d.
    leg: Floats
    trial: Floats
    best: Floats
    state: Floats  # For products with H.


@pasted
def step_in(rows: Floats, m: int, state: Floats) -> Step:
    return Step(
        rows[0, :m], rows[1, :m], rows[2, :m], rows[3, :m], rows[4, :m], rows[5, :m], rows[6, :m], state
    )


@routine
def _line_search(local: Local, d: Floats, grad: Floats, product: Floats) -> tuple[float, float]:
    """The best t among 1, 1/2, 1/4, ... for the step t·d, and what it gains."""
    slope, curvature, t, best, most = dot(d, grad), dot(d, product), 1.0, 0.0, 0.0
    for _ in range(_HALVINGS):
        gain = -t * (slope + 0.5 * t * curvature) - penalty.change(local, t, d)
        if gain > most:
            best, most = t, gain
        elif most > 0:
            break
        t *= 0.5
    return best, most


@routine
def _stops_before(stops: Floats, t: float) -> tuple[float, float]:
    """The first stop before t, and a length that passes about half of those. Without any, both are t."""
    total, first, count = 0.0, t, 0
    for i in range(len(stops)):
        if stops[i] < t:
            total, first, count = total + stops[i], stops[i] if stops[i] < first else first, count + 1
    return first, total / count if count and first < total / count < t else first


@pasted
def _try_leg(view: View, local: Local, face: Face, step: Step, t: float, pin: bool) -> float:
    """Go the share t of the leg, with what stops on the way at its end if `pin`. Returns the model's value."""
    trial, residual, total = step.trial, step.residual, 0.0
    for i in range(len(trial)):
        trial[i] = face.ends[i] - local.beta[i] if pin and face.stops[i] <= t else step.d[i] + t * step.leg[i]
        residual[i] = abs(trial[i]) + face.inverse[i]
    multiply(view, trial, residual, step.state, step.product)
    copy(step.product, residual)
    penalty.add_curvature(local, face, trial, residual)
    for i in range(len(trial)):
        slope = step.grad[i] + face.slope[i]
        total += trial[i] * (slope + 0.5 * residual[i])
        residual[i] = -(slope + residual[i])
    return total


@pasted
def _keep_best(local: Local, step: Step, level: float, most: float) -> float:
    """Keep the best point toward the trial if it gains more than `most`. On a flat face the model is exact."""
    t, gain = (
        (1.0, -level) if penalty.is_flat(local) else _line_search(local, step.trial, step.grad, step.product)
    )
    for i in range(len(step.best) if gain >= most else 0):
        step.best[i] = t * step.trial[i]
    return gain if gain > most else most


@pasted
def _take_leg(
    view: View, local: Local, face: Face, step: Step, level: float, most: float, caution: int
) -> tuple[float, float, int]:
    """Follow the leg past as many stops as does better than ending at the first, and pin what stopped.

    `level` is the model's value, `most` the best gain, and `caution` how often to halve the stops before any is
    tried. Returns them anew.
    """
    penalty.find_stops(local, face, step.d, step.leg)
    first = _stops_before(face.stops, 1.0)[0]
    safe = level - first * (1 - 0.5 * first) * dot(step.leg, step.residual)
    # A group that turns is still far from 0, so the way to its stop is worth a search too.
    t, halvings, pin = 1.0, 0, penalty.is_flat(local) or first == 1
    while True:
        if halvings >= caution or t <= first or not pin:
            level = _try_leg(view, local, face, step, t if pin else first, pin)
            most = _keep_best(local, step, level, most)
            if pin and (t <= first or level <= safe):
                break
        if pin:
            t, halvings = _stops_before(face.stops, t)[1], halvings + 1
        pin = True
    for i in range(len(face.stops)):
        step.d[i], face.inverse[i] = step.trial[i], 0.0 if face.stops[i] <= t else face.inverse[i]
    return level, most, halvings - 1


@pasted
def newton_step(
    view: View,
    local: Local,
    face: Face,
    step: Step,
    state: Floats,
    factors: Factors,
    k: int,
    budget: float,
    work: Ints,
) -> tuple[float, bool]:
    """Move β and its `state`. Returns the gain, and whether the step was cut short by a single variable.

    The face must be linearised, and `step.grad` current. There are as many legs as `budget` multiplications pay
    for. With no budget there is one, which `step.leg` holds.
    """
    m, most, level, caution = len(step.d), 0.0, 0.0, 0
    for i in range(m):
        step.residual[i], step.d[i], step.best[i] = -(step.grad[i] + face.slope[i]), 0.0, 0.0
    while True:
        if budget > 0:
            budget -= factor.plan(face.inverse, factors, k)[0] + 4.0 * m * factors.rank[k]
            work[2] += factor.refresh(view, local, face, factors, k, step.trial)
            copy(step.residual, step.leg)
            factor.divide(factors, k, step.leg, step.trial)
        level, most, caution = _take_leg(view, local, face, step, level, most, caution)
        stopped = _stops_before(face.stops, 1.0)[0] < 1
        if not (stopped and budget > 0):
            break
    for i in range(m):
        new = within(local, i, local.beta[i] + step.best[i])
        local.beta[i], step.best[i] = new, new - local.beta[i]
    displace(view, index(0), m, step.best, state)
    return most, stopped and penalty.is_flat(local)
