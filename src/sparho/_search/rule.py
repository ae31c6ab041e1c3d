"""HOAG's acceptance rule, as a pure function from state to state.

Values and gradients here are already divided by the size of the first finite value, so no constant
depends on the user's units.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .options import Options

Vector = Any  # A float or a 1-D array. The arithmetic is the same, and floats keep one α cheap.

BAD_RISE = 0.2
GOOD_SHRINK = 0.95
SMALL_GRADIENT = 1e-3


class Point(NamedTuple):
    """``g(θ)`` and ``∇g(θ)``, computed to the tolerance ``τ``."""

    theta: Vector
    value: float
    gradient: Vector
    tol: float

    @property
    def finite(self) -> bool:
        return math.isfinite(self.value) and math.isfinite(compute_norm(self.gradient))


@dataclass(frozen=True)
class State:
    """The point to step from, ``L``, and the verdict on the step that was last judged."""

    point: Point
    lipschitz: float
    verdict: str = "start"

    @property
    def step(self) -> float:
        """``Δ = ‖∇g‖ / L``."""
        return compute_norm(self.point.gradient) / self.lipschitz

    @property
    def rejected(self) -> bool:
        return self.verdict in ("bad", "not_finite")


def compute_norm(vector: Vector) -> float:
    """The Euclidean length."""
    return abs(vector) if isinstance(vector, float) else float(np.linalg.norm(vector))


def estimate_curvature(old: Point, new: Point) -> float:
    """``(∇g_new − ∇g_old)ᵀs / ‖s‖²`` along ``s = θ_new − θ_old``, or 0 if θ did not move."""
    move = new.theta - old.theta
    squared = compute_norm(move) ** 2
    return float(np.dot(new.gradient - old.gradient, move)) / squared if squared else 0.0


def cap_step(point: Point, lipschitz: float, verdict: str, options: Options) -> State:
    """The state with ``L`` raised until ``‖∇g‖ / L ≤ max_step``. Steps are never clipped afterwards."""
    return State(point, max(lipschitz, compute_norm(point.gradient) / options.max_step) or 1.0, verdict)


def initialize_state(point: Point, options: Options, lipschitz: float | None = None) -> State:
    """The first state. Unless given, ``L`` is ``‖∇g‖ / √q``, or 1 if ``‖∇g‖ ≤ 1e-3``."""
    if lipschitz is None:
        size = compute_norm(point.gradient)
        lipschitz = size / math.sqrt(np.size(point.theta)) if size > SMALL_GRADIENT else 1.0
    return cap_step(point, lipschitz, "start", options)


def _count_steps(state: State, options: Options) -> int:
    return 2 if options.double_step and state.verdict == "good" else 1


def propose_step(state: State, options: Options) -> Vector:
    """``θ − ∇g / L``, with a second such step after a good one."""
    return state.point.theta - _count_steps(state, options) / state.lipschitz * state.point.gradient


def classify_step(state: State, new: Point, options: Options) -> State:
    """The state after the step from ``state`` has arrived at ``new``.

    The step is good if ``g_k ≤ g_{k−1} + C·τ_k + τ_{k−1}·(C + κ)·Δ − κ·L·Δ²``, with the ``Δ`` and ``L``
    that drove it, and bad if ``g_k − g_{k−1} ≥ 0.2·|g_{k−1}|``. Two steps must deliver the
    decrease of both: judged as one they would always pass, and ``L`` would fall too slowly.
    """
    old, L, delta = state.point, state.lipschitz, state.step
    if not new.finite:
        return State(old, 2 * L, "not_finite")
    C, kappa, rise = options.C, options.factor, new.value - old.value
    if rise <= C * new.tol + _count_steps(state, options) * (
        old.tol * (C + kappa) * delta - kappa * L * delta**2
    ):
        return cap_step(new, GOOD_SHRINK * L, "good", options)
    if rise >= BAD_RISE * abs(old.value):
        return State(old, 2 * L, "bad")
    if rise >= 0:
        return cap_step(new, max(2 * L, estimate_curvature(old, new)), "rose", options)
    # With κ = 1 no step on a convex stretch is good, so raising L here would stall the search.
    return cap_step(new, max(L / 2, estimate_curvature(old, new)), "fell", options)
