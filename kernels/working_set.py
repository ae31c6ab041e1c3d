"""Choosing the blocks that the inner solver works on."""

from typing import Any

import numpy as np

from .gap import duality_gap
from .jit import Floats, Indices, index, inlined, kernel, routine
from .lanes import Blocks, Lanes, Scratch, load
from .penalty import is_always_free, pulls

_LEAST_ROOM = 10


@kernel
def select(
    lo: int, hi: int, pull: Floats, lanes: Lanes, blocks: Blocks, prune: bool, slack: float, outside: Floats
) -> None:
    """Add the blocks with the strongest pull above 1 to each working set, if any is above 1 + slack.

    About as many are added as are in the support, and outside[k] gets the strongest pull above 1 that is left.
    With `prune`, zero blocks leave first. `pull` is scratch space.
    """
    for k in range(lo, hi):
        pulls(lanes, blocks, k, pull)
        support = _keep(lanes, blocks, k, prune, pull)
        outside[k] = _widen(lanes, blocks, k, pull, slack, _LEAST_ROOM + support)


@kernel
def unite(lanes: Lanes, blocks: Blocks, order: Indices, wanted: Any) -> None:
    """Give every lane the union of the working sets, with the blocks of `order` first. `wanted` is all false."""
    for k in range(len(lanes.n_blocks)):
        for position in range(lanes.n_blocks[k]):
            wanted[lanes.block[k, position]] = True
    lanes.n_blocks[0] = lanes.n_vars[0] = 0
    for position in range(len(order) + len(wanted)):
        b = index(order[position]) if position < len(order) else position - len(order)
        if wanted[b]:
            wanted[b] = False
            _append(lanes, blocks, index(0), b)
    for k in range(1, len(lanes.n_blocks)):
        lanes.n_blocks[k], lanes.n_vars[k] = lanes.n_blocks[0], lanes.n_vars[0]
        for position in range(lanes.n_blocks[0]):
            lanes.block[k, position] = lanes.block[0, position]
        for i in range(lanes.n_vars[0]):
            lanes.var[k, i] = lanes.var[0, i]


@kernel
def anchor_gaps(
    lo: int, hi: int, scratch: Scratch, lanes: Lanes, blocks: Blocks, outside: Floats, gaps: Floats
) -> None:
    """Each lane's relative duality gap at its anchor, over all features."""
    for k in range(lo, hi):
        local = load(lanes, blocks, k, scratch)
        gaps[k] = duality_gap(local, local.anchor, local.base, lanes.loss[k], lanes, k, outside[k])


@inlined
def _append(lanes: Lanes, blocks: Blocks, k: int, b: int) -> None:
    lanes.block[k, lanes.n_blocks[k]] = b
    lanes.n_blocks[k] += 1
    for e in range(blocks.first[b], blocks.first[b + 1]):
        lanes.var[k, lanes.n_vars[k]] = blocks.member[e]
        lanes.n_vars[k] += 1


@routine
def _keep(lanes: Lanes, blocks: Blocks, k: int, prune: bool, pull: Floats) -> int:
    """Rewrite the working set with the blocks that stay, whose pull becomes 0. Returns the support's size."""
    n_blocks, support = lanes.n_blocks[k], 0
    lanes.n_blocks[k] = lanes.n_vars[k] = 0
    for position in range(n_blocks):
        b = lanes.block[k, position]
        used, e = is_always_free(blocks, k, b), blocks.first[b]
        while not used and e < blocks.first[b + 1]:
            v, e = blocks.member[e], e + np.uint32(1)
            used = lanes.coef[k, v] != 0 or (prune and lanes.anchor[k, v] != 0)
        support += used
        if used or not prune:
            pull[b] = 0.0
            _append(lanes, blocks, k, b)
    return support


@routine
def _widen(lanes: Lanes, blocks: Blocks, k: int, pull: Floats, slack: float, room: int) -> float:
    """Append about `room` of the strongest blocks, and all unpenalised ones. Returns the strongest pull left."""
    # The candidates queue up behind the working set, which overwrites none before it is read.
    candidate, count, strongest = lanes.block[k, lanes.n_blocks[k] :], 0, 0.0
    for b in range(len(pull)):
        if pull[b] > 1:
            candidate[np.uint64(count)] = b
            pull[np.uint64(count)] = pull[b]
            count += 1
            strongest = pull[b] if pull[b] > strongest else strongest
    if strongest <= 1 + slack:
        return strongest
    # Bisect on 1/pull, which lies in [0, 1), for a cut that lets a little fewer than `room` through.
    low, high, cut, through = 0.0, 1.0, 1.0, count
    for _ in range(60):
        if through <= room and (through == count or 10 * through >= 8 * room):
            break
        low, high = (low, cut) if through > room else (cut, high)
        cut = 0.5 * (low + high) if low > 0 else high * (0.7 if high > 0.1 else 1e-2)
        through = 0
        for c in range(count):
            through += pull[c] * cut > 1
    if 10 * through < 8 * room:  # Ties straddle the cut.
        cut = high
    outside = 0.0
    for c in range(count):
        if pull[c] * cut > 1 and (room > 0 or pull[c] == np.inf):
            _append(lanes, blocks, k, candidate[c])
            room -= 1
        elif pull[c] > outside:
            outside = pull[c]
    return outside
