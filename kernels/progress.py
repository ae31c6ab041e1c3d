"""A lane's progress toward the minimum of its model, and the pure choice of what to do next."""

from typing import Any, NamedTuple

import numpy as np

from .jit import record, routine

#: One lane's state in `minimise`. Python reads it too. `rate` and `credit` carry over to the next call.
PROGRESS = record(
    gap=float, loss=float, penalty=float, anchor_penalty=float, support=int, spent=int,  # In sweeps and CG steps.
    rate=float,  # By how much each sweep's gain has been falling.
    credit=float,  # What a factor may cost beyond the allowance: about as much as has gone to doing without it.
    factoring=float,  # The multiplications that have gone to factors.
    left=float, negligible=float,  # What seems left to gain, and how much of that may stay.
    least_gap=float, objective=float, stalls=int, slow=bool, pinned=bool, action=int,
)  # fmt: skip
START, SWEEP, FACTOR, CG, STOP = range(5)

_EXACT = 1e-9  # With a factor at hand, this gap costs no more than a loose one.
_STALLS = 8  # Actions in a row that may gain nothing.


class Effort(NamedTuple):
    """When `minimise` stops, and what it may spend. Costs are multiplications."""

    tol: float  # The relative duality gap.
    settled: float  # Also stop once what is left to gain seems less than this share of the loss.
    free: float  # Work that costs less than this is done even beyond those.
    allowance: float  # What a factor may cost before any sweep is tried.
    max_sweeps: int
    budget: float  # For factors.
    sweep_cost: float
    outside_cost: float  # Of a factor outside the kernel, if there is one, and else infinite.
    together: bool  # Sweeps are left to `sweep_together`.
    run_width: int  # The most variables in a run of `runs.py`, or 0.
    plain_sweeps: (
        int  # Those before runs are measured, counted from the start of a call or the end of a pause.
    )


@routine
def is_enough(now: Any, effort: Effort, trusted: bool) -> bool:
    """Whether the goal is met, and no more work is free. `left` counts only if it is `trusted`."""
    met = now.gap <= effort.tol or (trusted and now.left < now.negligible)
    # Only sweeps let variables enter, and under a ridge the gap hardly sees one that is waiting to.
    swept = now.spent > 0 or now.action == START
    return met and (now.gap <= _EXACT or (swept and (now.spent + 2) * effort.sweep_cost > effort.free))


@routine
def next_action(now: Any, effort: Effort, cost: float) -> int:
    """`cost` is that of bringing a factor up to date."""
    stuck, factored = now.stalls > _STALLS, now.factoring > 0
    affordable = cost <= effort.allowance + now.credit or (stuck and not factored and cost < np.inf)
    # Sweeps gain little on a support that is nearly singular, so where there is a factor, it has the last word.
    if is_enough(now, effort, not affordable or now.action == FACTOR) or (
        stuck and (factored or not affordable)
    ):
        return STOP
    if now.spent >= effort.max_sweeps or now.factoring >= effort.budget:
        return STOP
    if now.action == FACTOR or now.action == CG:
        return FACTOR if now.pinned and now.action == FACTOR else SWEEP
    return FACTOR if affordable else CG if now.slow and now.left > 5 * now.negligible else SWEEP


@routine
def note_sweep(now: Any, gain: float, last: float, cost: float) -> None:
    """What is left to gain is the rest of a geometric series, or of a slower one."""
    if last > 0:
        now.rate = 0.5 * (now.rate + (gain / last if gain < last else 1.0))
    slowness = 1 / (1.001 - now.rate)
    now.left = gain * (slowness if slowness > now.spent else now.spent)
    now.spent, now.credit = now.spent + 1, now.credit + cost


@routine
def negligible(effort: Effort, loss: float, least: float) -> float:
    """Against the loss, not the objective: near interpolation that is all penalty, and hides errors."""
    return effort.settled * ((loss if loss > 0 else 0.0) + least)


@routine
def start(now: Any, loss: float) -> None:
    now.gap = now.least_gap = now.objective = now.left = np.inf
    now.loss, now.credit = loss, now.credit / 2
    now.spent, now.stalls, now.factoring, now.slow, now.pinned = 0, 0, 0.0, False, False
