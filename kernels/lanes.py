"""The state of all lanes, and one lane's working set copied into contiguous vectors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .bundles import BUNDLE
from .jit import Floats, Indices, Ints, index, inlined, routine
from .packs import across, get, if_above, packs, put

_NONE = np.empty((1, 0))
# Scaling rounds a bound, so a coefficient within this share of it is at it.
_AT_BOUND = 1 - 1e-15


class Shape(NamedTuple):
    """Of a concave penalty; see `concave.py`. With a rate of 0 it is convex."""

    rate: float = 0.0
    knee: float = 0.0
    least: float = 0.0


class Blocks(NamedTuple):
    """Sets of variables that enter the model together, and their penalty."""

    first: Indices  # Block b holds the variables member[first[b]:first[b + 1]].
    member: Indices
    l1: Floats  # (lane, block). One row may serve all lanes.
    l2: Floats
    kink: Floats = _NONE  # The same, or empty.
    lower: Floats = _NONE  # (1, variable), in the units of the coefficients, or empty. So is `upper`.
    upper: Floats = _NONE
    firmness: Floats = _NONE  # (lane, block): the h of a concave penalty.
    shape: Shape = Shape()


class Lanes(NamedTuple):
    """Each lane's coefficients, working set, and expansion of its loss at an anchor. Axis 0 is the lane."""

    coef: Floats
    anchor: Floats
    grad: Floats  # Of the loss, at the anchor.
    loss: Floats  # At the anchor.
    pearson: Floats  # Σ w·g²/h over the loss, which bounds the conjugate in the duality gap.
    stiffness: Floats  # The loss's typical curvature, for a coefficient measured in its reach.
    least: Floats  # Gaps are relative to the objective plus this, which keeps them above rounding.
    scale: Floats  # The penalty applies to coef / scale. One row may serve all lanes.
    reach: Floats  # The size at which one coefficient alone would explain the target. Same for all lanes.
    n_blocks: Ints
    n_vars: Ints
    block: Indices
    var: Indices  # In the order of their blocks.
    width: int  # The features and the intercept.
    n_outputs: int


class Local(NamedTuple):
    """One working set, in the units that the penalty applies to. Its floats are one lane's, or packs."""

    scale: Floats
    beta: Floats
    anchor: Floats
    base: Floats  # The gradient at the anchor.
    reach: Floats
    intercept: Indices  # 1 for an intercept, and else 0.
    floor: Floats
    ceiling: Floats
    l1: Floats  # For each block, as are the next four.
    l2: Floats
    kink: Floats
    top: Floats  # l1 at 0, which under a concave penalty is above l1.
    firmness: Floats
    shape: Shape
    start: Indices  # Block b holds the variables from start[b] to start[b + 1].
    n_blocks: int
    singles: bool  # Every block is one variable.


class Scratch(NamedTuple):
    """Memory for a kernel's use on one lane or pack at a time. Most rows become the fields of a tuple of that name."""

    local: Floats
    hessian: Floats
    uncoupled: Floats  # The same for `coupling.py`.
    excess: Floats  # What `step_block` has learnt in this call.
    earlier: Floats  # β before the last sweep.
    face: Floats
    step: Floats
    indices: Indices
    states: Floats  # That of the coefficients, one for products with the Hessian, and that of `earlier`.
    outputs: Floats  # Two numbers for each output.
    pace: Floats  # For `momentum.py`.
    terms: Floats  # A number for each pair of columns in a bundle.
    near: Floats  # The Hessians of `runs.py`.
    small: Floats  # For `minimise_block`.


def scratch_for(
    n_vars: int, n_state: int, n_outputs: int, together: bool = False, run_width: int = 0
) -> Scratch:
    """For one lane, or if `together` for a pack, which takes no Newton step."""
    empty, m = packs if together else lambda *shape: np.empty(shape), n_vars + 1
    return Scratch(
        local=empty(12, m), hessian=empty(2, m), uncoupled=empty(2, m), excess=empty(m), earlier=empty(m),
        face=empty(7 * (not together), m), step=empty(5 if together else 7, m), indices=np.empty((4, m), np.uint32),
        states=empty(3, max(n_state, n_vars)), outputs=empty(2, n_outputs), pace=empty(2), terms=empty(BUNDLE**2),
        near=empty(m * run_width), small=empty(run_width * (run_width + 4)),
    )  # fmt: skip


@inlined
def span(start: Indices | None, b: int) -> tuple[int, int]:
    """The variables of block b. With None each is one variable, and loops over a block compile to nothing."""
    if start is None:
        return b, b + 1
    return index(start[b]), index(start[b + 1])


def over_blocks[R](loop: Callable[..., R]) -> Callable[..., R]:
    """Make ``loop(start, local, *rest)`` a routine of ``(local, *rest)``, with a version for single variables."""
    compiled = routine(loop)

    def over(local: Local, *rest: Any) -> R:
        return compiled(None, local, *rest) if local.singles else compiled(local.start, local, *rest)

    over.__qualname__ = f"{loop.__name__}_over"  # Cached code is linked by name.
    return routine(over)


@inlined
def split(v: int, width: int) -> tuple[int, int]:
    """The output and the feature of a variable."""
    t = index(0 if v < width else np.uint32(v) // np.uint32(width))
    return t, index(v) - t * width


@inlined
def row_for(table: Floats, k: int) -> int:
    """Lane k's row of a table in which one row may serve all lanes."""
    return k if len(table) > 1 else 0


@inlined
def within(local: Local, i: int, x: Any) -> Any:
    """x, or the bound of variable i that it is at or beyond."""
    floor, ceiling = get(local.floor, i), get(local.ceiling, i)
    return if_above(_AT_BOUND * floor, x, floor, if_above(x, _AT_BOUND * ceiling, ceiling, x))


@routine
def load(lanes: Lanes, blocks: Blocks, k: int, scratch: Scratch) -> Local:
    """Lane k, or if `scratch` holds packs, the lanes from k on, which must share their working set."""
    n, m, start, rows = lanes.n_blocks[k], lanes.n_vars[k], scratch.indices[0], scratch.local
    scale, beta, anchor, base, reach = rows[0][:m], rows[1][:m], rows[2][:m], rows[3][:m], rows[4][:m]
    floor, ceiling, top = rows[5], rows[6], rows[10] if blocks.shape.rate > 0 else rows[7]
    local = Local(
        scale, beta, anchor, base, reach, scratch.indices[3], floor, ceiling, rows[7], rows[8], rows[9], top, rows[11],
        blocks.shape, start, n, n == m,
    )  # fmt: skip
    start[0] = 0
    for b in range(n):
        block = lanes.block[k, b]
        put(local.l1, b, across(blocks.l1, k, block, beta))
        put(local.l2, b, across(blocks.l2, k, block, beta))
        put(local.kink, b, 0.0)
        if blocks.kink.size:
            put(local.kink, b, across(blocks.kink, k, block, beta))
        if blocks.shape.rate > 0:
            put(top, b, get(local.l1, b))
            put(local.firmness, b, across(blocks.firmness, k, block, beta))
        start[b + 1] = start[b] + (
            1 if local.singles else index(blocks.first[block + 1] - blocks.first[block])
        )
    for i in range(m):
        var = lanes.var[k, i]
        put(scale, i, across(lanes.scale, k, var, beta))
        inverse = if_above(get(scale, i), 0.0, 1.0 / get(scale, i), 0.0)
        put(beta, i, across(lanes.coef, k, var, beta) * inverse)
        put(anchor, i, across(lanes.anchor, k, var, beta) * inverse)
        put(base, i, across(lanes.grad, k, var, beta) * get(scale, i))
        put(reach, i, lanes.reach[var] * inverse)
        local.intercept[i] = split(var, lanes.width)[1] == lanes.width - 1
        put(floor, i, -np.inf)
        put(ceiling, i, np.inf)
        if blocks.lower.size:
            put(floor, i, if_above(inverse, 0.0, blocks.lower[0, var] * inverse, 0.0))
            put(ceiling, i, if_above(inverse, 0.0, blocks.upper[0, var] * inverse, 0.0))
            put(beta, i, within(local, i, get(beta, i)))
            put(anchor, i, within(local, i, get(anchor, i)))
    return local
