"""Sweeps of coordinate descent, on one lane or a pack.

Each returns the number of variables that it moved, and about what that gained.
"""

from typing import Any

from . import concave, momentum
from .coupling import couple, uncouple, uncoupled
from .jit import Floats, index, pasted, routine
from .lanes import Local, Scratch
from .packs import any_nonzero, get, larger, zero_like
from .progress import Effort
from .quadratic import View, move, partial
from .runs import measure_runs, sweep_runs
from .steps import step_single

BATCH = 6  # Sweeps between two looks at the gap.


@routine
def sweep_singles(view: View, local: Local, state: Floats, output: int, relaxation: float) -> tuple[int, Any]:
    """Over the features of one `output`, or with -1 over all variables."""
    moves, gain = 0, zero_like(state)
    for i in range(len(local.beta)):
        if output >= 0 and (view.output[i] != output or local.intercept[i]):
            continue
        grad = get(local.base, i) + partial(view, state, i)
        delta, gained = step_single(view, local, i, i, grad, relaxation)
        if any_nonzero(delta):
            move(view, state, i, delta)
            moves, gain = moves + 1, gain + gained
    return moves, gain


@pasted
def sweep(
    view: View,
    local: Local,
    state: Floats,
    scratch: Scratch,
    effort: Effort,
    done: int,
    streak: int,
    relaxation: float,
) -> tuple[int, Any]:
    """Whichever suits the blocks and the Hessian. It has had `done` others in this call, the last `streak` in a row."""
    apart, width = local.singles and len(view.q) > 0, effort.run_width * (done >= effort.plain_sweeps)
    alone, own, moves, gain = view, state, 0, zero_like(state)
    if apart:
        alone, own = uncoupled(view, scratch), scratch.states[1][: view.n_state]
    if width and done == effort.plain_sweeps:
        measure_runs(alone, local, scratch, width)
    if streak >= momentum.LEAD:
        momentum.carry(view, local, state, scratch, streak == momentum.LEAD)
        relaxation = 1.0
    concave.touch(local)
    for t in range(len(view.q) if apart else 1):
        if apart:
            gain += uncouple(view, alone, local, state, own, t)
        output = t if apart else index(-1)
        if local.singles and not width:
            count, gained = sweep_singles(alone, local, own, output, relaxation)
        else:
            count, gained = sweep_runs(alone, local, own, scratch, output, width)
        if apart:
            couple(view, alone, local, state, own, t)
        moves, gain = moves + count, gain + gained
    if streak >= momentum.LEAD:
        gain = larger(momentum.fall(view, local, state, scratch), gain)
    return moves, gain
