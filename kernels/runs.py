"""Sweeps that minimise over a run of neighbouring blocks at a time, on the run's own small Hessian.

Neighbours are often correlated, as are the columns of a group, and a sweep over single variables is then slow. A run
also reads its columns in bundles. Row i of the Hessian of the run that starts at lo is scratch.near[i·width:], and
has the entry for variable j at j - lo.
"""

from typing import Any

from .bundles import BUNDLE
from .jit import Floats, index, inlined, pasted, routine
from .lanes import Local, Scratch, span
from .packs import any_above, any_nonzero, get, if_above, put, root, smaller, zero_like
from .penalty import minimise_block
from .quadratic import View, displace, read, read_among
from .steps import RELAXATION, step_block, step_single
from .vectors import clear

_TURNS = 6  # Over a run. More save no sweeps.
_SETTLED = 0.02  # A turn that gains this share of those before it is the last.


@inlined
def _end_of_run(view: View, local: Local, b: int, width: int) -> int:
    """The block after the run that starts with b. Several blocks share a run if they fit in a bundle."""
    lo, end = index(local.start[b]), b + 1
    while width and end < local.n_blocks and index(local.start[end + 1]) - lo <= BUNDLE:
        if view.output[local.start[end]] != view.output[lo]:
            break
        end += 1
    return end


@pasted
def _probe(view: View, lo: int, hi: int, width: int, scratch: Scratch, state: Floats) -> None:
    """As `read_among`, for any run: by how its gradient answers a step of unit curvature in each variable."""
    step, before, after = scratch.step[0], scratch.step[1], scratch.step[2]
    read(view, lo + 1, hi, state, view.scale, before)
    for i in range(lo, hi - 1):
        size = root(get(view.diag, i))
        put(step, i, if_above(size, 0.0, 1.0 / size, 0.0))
        displace(view, i, i + 1, step, state)
        read(view, i + 1, hi, state, view.scale, after)
        for j in range(i + 1, hi):
            put(scratch.near, i * width + j - lo, (get(after, j) - get(before, j)) * size)
            put(before, j, get(after, j))


@routine
def measure_runs(view: View, local: Local, scratch: Scratch, width: int) -> None:
    """Fill in each run's Hessian. A variable without curvature has no other entry either."""
    state, near, b = scratch.states[1][: view.n_state], scratch.near, index(0)
    clear(state)
    while b < local.n_blocks:
        lo, b = index(local.start[b]), _end_of_run(view, local, b, width)
        hi = index(local.start[b])
        if hi - lo > width:
            continue
        if not read_among(view, lo, hi, width, near):
            _probe(view, lo, hi, width, scratch, state)
        for i in range(lo, hi):
            put(near, i * width + i - lo, get(view.diag, i))
            for j in range(i + 1, hi):
                least = smaller(get(view.diag, i), get(view.diag, j))
                entry = if_above(least, 0.0, get(near, i * width + j - lo), 0.0)
                put(near, i * width + j - lo, entry)
                put(near, j * width + i - lo, entry)


@pasted
def _turn(
    view: View, local: Local, scratch: Scratch, blocks: range, width: int, skip: bool, relaxation: float
) -> Any:
    """Minimise over each block of a run in turn, and keep the run's gradient and its move up to date."""
    grad, moved, delta, gain = scratch.step[0], scratch.step[1], scratch.step[2], zero_like(local.beta)
    first, last = index(local.start[blocks.start]), index(local.start[blocks.stop])
    for b in blocks:
        lo, hi = span(local.start, b)
        if skip and local.intercept[lo]:
            continue
        if hi - lo == 1:
            change, gained = step_single(view, local, b, lo, get(grad, lo), relaxation)
            put(delta, lo, change)
            gain += gained
        else:
            gain += minimise_block(
                local, b, scratch.near[lo * width + lo - first :], width, grad, delta, scratch.small
            )
        for i in range(lo, hi):
            if any_nonzero(get(delta, i)):
                change, row, out = get(delta, i), scratch.near[i * width :], grad[first:last]
                put(moved, i, get(moved, i) + change)
                for j in range(len(out)):
                    put(out, j, get(out, j) + change * get(row, j))
    return gain


@routine
def sweep_runs(
    view: View, local: Local, state: Floats, scratch: Scratch, output: int, width: int
) -> tuple[int, Any]:
    """Over the features of one `output`, or with -1 over all variables. A block above `width` gets a gradient step."""
    grad, moved, end, moves, gain = scratch.step[0], scratch.step[1], index(0), 0, zero_like(state)
    while end < local.n_blocks:
        b, end = end, _end_of_run(view, local, end, width)
        lo, hi, total = index(local.start[b]), index(local.start[end]), zero_like(state)
        if output >= 0 and view.output[lo] != output:
            continue
        if hi - lo > width:
            total = step_block(view, local, b, state, scratch.excess, scratch.step)
        else:
            read(view, lo, hi, state, view.scale, grad)
            for i in range(lo, hi):
                put(grad, i, get(grad, i) + get(local.base, i))
                put(moved, i, 0.0)
            relaxation = (
                RELAXATION if end > b + 1 else 1.0
            )  # This is a solve of its own, whatever the sweep does.
            for _ in range(_TURNS):
                gained = _turn(view, local, scratch, range(b, end), width, output >= 0, relaxation)
                total += gained
                if end == b + 1 or not any_above(gained, _SETTLED * total):
                    break
            displace(view, lo, hi, moved, state)
        moves, gain = moves + (hi - lo) * any_above(total, 0.0), gain + total
    return moves, gain
