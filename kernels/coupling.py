"""Sweeping one of several coupled outputs at a time.

While the others stand still, output t is a problem of its own with the row weights d = h - q². That reads half as
much for each entry of X, and lets the intercept follow, without which sweeps over sparse columns are slow.
"""

from typing import Any

from .jit import Floats, pasted, routine
from .lanes import Local, Scratch
from .packs import get, if_above, put, zero_like
from .quadratic import View


@pasted
def uncoupled(view: View, scratch: Scratch) -> View:
    """The outputs as problems of their own."""
    diag, mean = scratch.uncoupled[0], scratch.uncoupled[1]
    return View(
        view.gram, view.n_rows, view.columns, view.d, view.q[:0], view.d, view.place, view.output, view.scale,
        diag, mean, view.mass, view.pull, view.centred, view.n_state, view.terms,
    )  # fmt: skip


@routine
def _intercept_of(alone: View, local: Local, t: int) -> int:
    """The place of output t's intercept, or -1 if the working set has none."""
    for i in range(len(local.beta)):
        if local.intercept[i] and alone.output[i] == t:
            return i
    return -1


@routine
def uncouple(view: View, alone: View, local: Local, state: Floats, own: Floats, t: int) -> Any:
    """Make output t's share of `own`, the state of `alone`. Returns what its intercept gains by following."""
    n, q, i, total = view.h.shape[1], view.q[t], _intercept_of(alone, local, t), zero_like(state)
    mine, shared, out = state[t * n :], state[len(view.q) * n :], own[t * n :]
    for r in range(n):
        put(out, r, get(mine, r) - get(q, r) * get(shared, r))
        total += get(out, r)
    total, mass = total + get(local.base, i) if i >= 0 else zero_like(state), get(view.mass, t)
    put(own, len(own) - 1 - t, total)
    return if_above(mass, 0.0, 0.5 * total * total / mass, 0.0)


@routine
def couple(view: View, alone: View, local: Local, state: Floats, own: Floats, t: int) -> None:
    """Move output t's intercept to its optimum, and carry all that changed since `uncouple` over to `state`."""
    n, i, shift = view.h.shape[1], _intercept_of(alone, local, t), zero_like(state)
    if i >= 0:
        shift = if_above(get(alone.mean, i), 0.0, get(own, len(own) - 1 - t) / get(view.mass, t), 0.0)
        put(local.beta, i, get(local.beta, i) - shift)
    mine, shared, new, h, q, d = (
        state[t * n :],
        state[len(view.q) * n :],
        own[t * n :],
        view.h[t],
        view.q[t],
        view.d[t],
    )
    for r in range(n):
        change = get(new, r) - (get(mine, r) - get(q, r) * get(shared, r))
        moved = if_above(get(d, r), 0.0, change / get(d, r), 0.0) - shift
        put(mine, r, get(mine, r) + get(h, r) * moved)
        put(shared, r, get(shared, r) + get(q, r) * moved)
