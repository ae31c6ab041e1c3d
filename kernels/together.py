"""Sweeps over the columns for a pack of lanes at once, which cost about twice those of one lane."""

from typing import Any

from . import penalty
from .jit import Floats, Ints, index, kernel, pasted
from .lanes import Blocks, Lanes, Local, Scratch, load
from .packs import PACK, get, put
from .progress import START, STOP, SWEEP, Effort, is_enough, negligible, note_sweep, start
from .quadratic import Model, View, enter, leave, model_change, read, view_of
from .steps import RELAXATION
from .sweeps import BATCH, sweep
from .vectors import clear

#: Rows of `notes`, which hold a pack that is read lane by lane.
_GOING, _GAIN, _LAST, _LOSS, _PENALTY, _ANCHOR_PENALTY, _SUPPORT = range(7)
NOTES = 7

# Sweeps in a call. A look at the gap takes each lane on its own and ends the momentum, so it comes more seldom.
_MOST = 6 * BATCH


@pasted
def _finish(
    view: View, local: Local, state: Floats, spare: Floats, lanes: Lanes, k: int, notes: Floats
) -> None:
    """Store the coefficients of the lanes that are going, and note what their reports need."""
    for i in range(len(local.beta)):
        put(spare, i, get(local.beta, i) - get(local.anchor, i))
    read(view, index(0), len(local.beta), state, spare, spare)
    loss = model_change(local, spare)
    change, support = leave(view, local, state, lanes, k, get(notes, _GOING))
    put(notes, _LOSS, loss + change)
    put(notes, _SUPPORT, support)
    put(notes, _PENALTY, penalty.value(local, local.beta))
    put(notes, _ANCHOR_PENALTY, penalty.value(local, local.anchor))


@kernel
def sweep_together(
    k: int,
    scratch: Scratch,
    model: Model,
    lanes: Lanes,
    blocks: Blocks,
    work: Ints,
    effort: Effort,
    progress: Any,
    notes: Floats,
) -> None:
    """Sweep the lanes from k on whose action is START or SWEEP. They share a working set, and `model` holds packs.

    A lane that seems to have little enough left to gain gets the action STOP. The others need `minimise`.
    """
    progress, least = progress[k : k + PACK], 1
    clear(notes)
    for c in range(len(progress)):
        now = progress[c]
        if now.action == SWEEP:
            least = BATCH
        if now.action == START:
            start(now, lanes.loss[k + c])
            now.action, now.negligible = SWEEP, negligible(effort, now.loss, lanes.least[k + c])
        notes[_GOING, c] = now.action == SWEEP
    local = load(lanes, blocks, k, scratch)
    view, rows = view_of(model, lanes, k, local.scale, scratch), scratch.step
    state = scratch.states[0][: view.n_state]
    enter(view, local, rows[0], state)
    clear(scratch.excess[: local.n_blocks * (not local.singles)])
    for done in range(_MOST):
        moves, gain = sweep(view, local, state, scratch, effort, done, done, RELAXATION)
        put(notes, _GAIN, gain)
        settled = close = True
        for c in range(len(progress)):
            now = progress[c]
            if now.action == SWEEP and not (done and is_enough(now, effort, True)):
                note_sweep(now, notes[_GAIN, c], notes[_LAST, c], effort.sweep_cost)
                work[k + c, 0] += moves
                settled &= is_enough(now, effort, True) or now.spent >= effort.max_sweeps
                close &= now.left <= (0.1 * effort.tol) ** 2 * now.loss  # The gap is about the root of that.
        put(notes, _LAST, gain)
        if settled or (close and done + 1 >= least):
            break
    _finish(view, local, state, rows[0], lanes, k, notes)
    for c in range(len(progress)):
        now = progress[c]
        if now.action == SWEEP and is_enough(now, effort, True):
            now.action, now.loss, now.support = STOP, lanes.loss[k + c] + notes[_LOSS, c], notes[_SUPPORT, c]
            now.penalty, now.anchor_penalty = notes[_PENALTY, c], notes[_ANCHOR_PENALTY, c]
