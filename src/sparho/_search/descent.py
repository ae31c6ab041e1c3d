"""The loop that drives the acceptance rule over any ``(θ, τ) → (value, gradient)``, and its stop tests."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .curve import Sample, find_cubic_minimum
from .options import Options
from .rule import (
    Point,
    State,
    Vector,
    cap_step,
    classify_step,
    compute_norm,
    estimate_curvature,
    initialize_state,
    propose_step,
)

Objective = Callable[[Vector, float], tuple[float, Vector]]
Bounds = tuple[Vector, Vector]

MIN_STEP = 1e-5
MAX_FAILURES = 5
PATIENCE = 3  # Idle iterations before a stop, once a step can gain no more than τ.
LONG_PATIENCE = 15  # The same, however long the steps.


class Iteration(NamedTuple):
    """One iteration, in the objective's units. Only the last one has a ``status``.

    ``lipschitz`` and ``step`` are the ``L`` and ``Δ`` of the step that follows. ``evaluated`` is false
    for a start that the caller supplied.
    """

    point: Point
    lipschitz: float
    step: float
    verdict: str
    status: str | None
    evaluated: bool


class _Progress:
    """What has happened since the best value last improved by more than τ."""

    def __init__(self, best: float) -> None:
        self.best = best
        self.idle = 0
        self.failures = 0
        self.turned = False  # A step has passed a minimum, so slow progress is not for want of length.

    def after(self, old: Point, new: Point, verdict: str, tol: float) -> _Progress:
        if verdict == "not_finite":
            self.failures += 1
        elif new.value < self.best - tol * min(1.0, abs(self.best)):
            return _Progress(new.value)
        else:
            self.idle += 1
            self.turned |= verdict in ("rose", "bad") or bool(np.dot(old.gradient, new.gradient) < 0)
        return self


def _check_stopping_rules(state: State, progress: _Progress, tol: float, options: Options) -> str | None:
    size, step = compute_norm(state.point.gradient), state.step
    if progress.failures >= MAX_FAILURES:
        return "failed"
    if size < options.outer_tol or size == 0:
        return "gradient"
    if size * step / 2 < options.min_gain * abs(state.point.value) and not progress.failures:
        return "gain"
    if not progress.turned:
        return None
    if step < MIN_STEP:
        return "step"
    # Early in a decreasing schedule, the lack of progress may be only the looseness of τ.
    if tol <= 10 * options.inner_tol and progress.idle >= (PATIENCE if size * step <= tol else LONG_PATIENCE):
        return "stalled"
    return None


def _is_minimum_resolved(old: Point, new: Point, min_gain: float) -> bool:
    """Whether a step in one θ has passed the minimum, and the cubic through its ends gains under `min_gain` on both.

    The gain ``‖∇g‖² / 2L`` is measured from one end alone, and overstates what is left at a kink.
    """
    if np.ndim(new.theta) or not new.finite:
        return False
    low, high = sorted(Sample(float(p.theta), p.value, float(p.gradient)) for p in (old, new))
    best_value = min(low.value, high.value)
    has_minimum = low.slope < 0 < high.slope
    return has_minimum and best_value - find_cubic_minimum(low, high).value < min_gain * abs(best_value)


def _clip_to_bounds(theta: Vector, bounds: Bounds | None) -> Vector:
    if bounds is None:
        return theta
    return min(max(theta, bounds[0]), bounds[1]) if isinstance(theta, float) else np.clip(theta, *bounds)


def _normalize_point(point: Point, scale: float, bounds: Bounds | None) -> Point:
    """The point as the rule sees it: without units, and without slopes that point out of the bounds."""
    theta, gradient = point.theta, point.gradient / scale
    if bounds is not None and point.finite:
        free = ((theta > bounds[0]) | (gradient < 0)) & ((theta < bounds[1]) | (gradient > 0))
        gradient = gradient * free
    return Point(theta, point.value / scale, gradient, point.tol)


def run_hoag(
    objective: Objective,
    start: Vector | Point,
    options: Options,
    *,
    lipschitz: float | None = None,
    bounds: Bounds | None = None,
    escape: Callable[[Vector], Vector | None] | None = None,
) -> Iterator[Iteration]:
    """Run HOAG, yielding each iteration straight after its evaluation. The caller keeps the best.

    Parameters
    ----------
    objective
        ``(θ, τ) → (value, gradient)``, for θ a float or a 1-D array.
    start
        The first θ, or a point that is already evaluated.
    lipschitz
        The first ``L``, in the objective's units.
    bounds
        The lower and upper limits of θ, which may be infinite.
    escape
        Called where the gradient is exactly 0. It returns the edge of the plateau that θ is on, or None
        if θ is on none. A second visit to the plateau ends the descent with the status ``"empty"``.
    """
    known = start if isinstance(start, Point) else None
    theta = known.theta if known else _clip_to_bounds(start, bounds)
    state, progress, scale, escaped = None, _Progress(math.inf), 1.0, False
    status: str | None

    for k in range(options.n_iter + (known is not None)):
        tol = options.get_tolerance(k)
        seen = known or Point(theta, *objective(theta, tol), tol)
        evaluated, known = known is None, None
        last = "max_iter" if k == options.n_iter - (not isinstance(start, Point)) else None

        edge = escape(theta) if escape and compute_norm(seen.gradient) == 0 else None
        if edge is not None or (state is None and not seen.finite):
            # Nothing here says which way to step: start afresh from the edge, or try the point again.
            if edge is None:
                progress.failures += 1
                verdict, status = "not_finite", "failed" if progress.failures >= MAX_FAILURES else None
            else:
                verdict, status = "plateau", "empty" if escaped else None
                theta, state, escaped = edge, None, True
            yield Iteration(seen, math.nan, 0.0, verdict, status or last, evaluated)
            if status:
                return
            continue

        is_resolved = False
        if state is None:
            scale = abs(seen.value) or compute_norm(seen.gradient) or 1.0
            new = _normalize_point(seen, scale, bounds)
            state = initialize_state(new, options, None if lipschitz is None else lipschitz / scale)
            progress = _Progress(new.value)
        else:
            old, new = state.point, _normalize_point(seen, scale, bounds)
            is_resolved = _is_minimum_resolved(old, new, options.min_gain)
            state = classify_step(state, new, options)
            progress = progress.after(old, new, state.verdict, options.inner_tol)
            if progress.idle >= PATIENCE and not progress.turned and not state.rejected:
                # Every tiny step passes the good test, which would take hundreds of them to lower L.
                state = cap_step(new, min(state.lipschitz, estimate_curvature(old, new)), "fell", options)

        status = "gain" if is_resolved else _check_stopping_rules(state, progress, tol, options) or last
        step = 0.0 if status else state.step
        yield Iteration(seen, state.lipschitz * scale, step, state.verdict, status, evaluated)
        if status:
            return

        if state.rejected:
            theta = state.point.theta
            seen = Point(theta, *objective(theta, tol / 2), tol / 2)
            if seen.finite:
                state = cap_step(
                    _normalize_point(seen, scale, bounds), state.lipschitz, state.verdict, options
                )
            yield Iteration(seen, state.lipschitz * scale, state.step, "again", None, True)
        theta = _clip_to_bounds(propose_step(state, options), bounds)
