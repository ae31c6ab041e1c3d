"""The penalised quadratic model of a working set, minimised by sweeps and Newton steps in turn."""

from typing import Any

import numpy as np

from . import concave, factor, penalty
from .faces import export
from .factor import Factors
from .gap import duality_gap
from .jit import Floats, Ints, index, kernel, pasted
from .lanes import Blocks, Lanes, Local, Scratch, load
from .newton import newton_step, step_in
from .progress import (
    CG,
    FACTOR,
    START,
    STOP,
    SWEEP,
    Effort,
    is_enough,
    negligible,
    next_action,
    note_sweep,
    start,
)
from .quadratic import Model, View, enter, leave, model_change, read, view_of
from .steps import RELAXATION
from .sweeps import BATCH, sweep
from .vectors import clear, copy

_STILL = 1e-13  # A gain of this share of the objective is rounding.


@pasted
def _measure(view: View, local: Local, state: Floats, grad: Floats, now: Any, lanes: Lanes, k: int) -> None:
    """Fill in the model's gradient, and note the gap and whether there was progress."""
    read(view, index(0), len(grad), state, local.scale, grad)
    loss = lanes.loss[k] + model_change(local, grad)
    for i in range(len(grad)):
        grad[i] += local.base[i]
    gap = duality_gap(local, local.beta, grad, loss if loss > 0 else 0.0, lanes, k, 0.0)
    now.slow, now.gap, now.loss, now.penalty = (
        gap > 0.3 * now.gap,
        gap,
        loss,
        penalty.value(local, local.beta),
    )
    fell = loss + now.penalty < now.objective - 1e-11 * lanes.least[k] - 1e-15 * abs(loss)
    now.stalls = 0 if fell or gap < 0.99 * now.least_gap else now.stalls + 1
    now.least_gap, now.objective = gap if gap < now.least_gap else now.least_gap, loss + now.penalty


@pasted
def _sweep(
    view: View, local: Local, state: Floats, scratch: Scratch, now: Any, effort: Effort, done: int, since: int
) -> tuple[int, int]:
    """A batch of sweeps, which is shorter between steps with a factor. Returns their moves, and the new `done`.

    That counts the sweeps of this call, of which `since` came before the last Newton step.
    """
    exact, last, total = now.action == FACTOR, 0.0, 0
    for _ in range(BATCH // 3 if exact else BATCH):
        moves, gain = sweep(
            view, local, state, scratch, effort, done, done - since, 1.0 if exact else RELAXATION
        )
        note_sweep(now, gain, 0.0 if exact else last, effort.sweep_cost * moves / (len(local.beta) + 1))
        total, last, done = total + moves, gain, done + 1
        if is_enough(now, effort, True):
            break
    return total, done


@kernel
def minimise(
    lo: int,
    hi: int,
    scratch: Scratch,
    model: Model,
    lanes: Lanes,
    blocks: Blocks,
    factors: Factors,
    work: Ints,
    faces: Floats,
    effort: Effort,
    progress: Any,
) -> None:
    """Minimise gradᵀδ + δᵀHδ/2 + penalty(anchor + δ) over each working set, starting from coef.

    A lane begins if its action is START, and has ended once it is STOP. It pauses at a Newton step that `factors`
    cannot serve, and leaves its system in `faces`. With the solution there, the next call goes on.
    It also pauses for sweeps that lanes make together.
    work[k] counts coordinate updates, CG steps and rows of factors.
    """
    for k in range(lo, hi):
        now, m = progress[k], lanes.n_vars[k]
        if now.action == STOP:
            continue
        local = load(lanes, blocks, k, scratch)
        view, face = view_of(model, lanes, k, local.scale, scratch), penalty.face_in(scratch.face, m)
        state = scratch.states[0, : view.n_state]
        step = step_in(scratch.step, m, scratch.states[1, : view.n_state])
        enter(view, local, step.d, state)
        clear(scratch.excess[:m])
        answered, done, since = now.action == FACTOR or now.action == CG, index(0), index(0)
        if answered:
            copy(faces[0, k, :m], step.leg)
        elif now.action == START:
            start(now, lanes.loss[k])
        while True:
            concave.touch(local)
            cost, own = effort.outside_cost, factors.order.size > 0 and effort.outside_cost == np.inf
            if own:
                factors.rank[k] *= penalty.is_flat(local)
                penalty.linearise(local, view.diag, face, 1.0)
                cost = factor.plan(face.inverse, factors, k)[0]
            now.stalls -= answered  # Nothing has moved since the pause.
            if now.action != START or not effort.settled or cost <= effort.allowance + now.credit:
                _measure(view, local, state, step.grad, now, lanes, k)
            now.negligible = negligible(effort, now.loss, lanes.least[k])
            action = now.action if answered else next_action(now, effort, cost)
            if action == SWEEP and not effort.together:
                moves, done = _sweep(view, local, state, scratch, now, effort, done, since)
                work[k, 0] += moves
            now.action, own = action, own and action == FACTOR
            if action == STOP or (action == SWEEP and effort.together):
                break
            if action == SWEEP:
                continue
            if not own:
                penalty.linearise(local, view.diag, face, 0.0)
            if not (own or answered):
                for i in range(m):
                    step.residual[i] = -(step.grad[i] + face.slope[i])
                export(local, face, step.residual, faces, k)
                break
            if own and local.shape.rate > 0:
                work[k, 2] += factor.refresh(view, local, face, factors, k, step.trial)
                if factors.singular[k]:  # The face has no minimum, but has one under the tangent.
                    factors.rank[k] = 0
                    penalty.linearise(local, view.diag, face, 0.0)
            gain, now.pinned = newton_step(
                view, local, face, step, state, factors, k, effort.budget * own, work[k]
            )
            # Unlike sweeps, Newton steps do not depend on the order of the columns, so they go as far as they can.
            now.pinned |= local.shape.rate > 0 and gain > _STILL * (abs(now.objective) + lanes.least[k])
            now.left, since, answered = now.left + gain, done, False
            if action == FACTOR:
                now.factoring += cost + effort.sweep_cost
                now.credit = now.credit if cost <= effort.allowance else now.credit / 2
        change, support = leave(view, local, state, lanes, k, 1.0)
        now.loss, now.support, now.anchor_penalty = (
            now.loss + change,
            support,
            penalty.value(local, local.anchor),
        )
