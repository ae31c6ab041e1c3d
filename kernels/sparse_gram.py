"""Growing the Gram matrices of a pack of lanes from sparse columns."""

from typing import NamedTuple

import numpy as np

from .columns import Columns
from .gram import mirror
from .jit import Floats, Indices, Ints, index, kernel, pasted
from .packs import any_above, get, packs, put, zero_like
from .vectors import clear

_TILE = 30_000  # Entries.


class _Work(NamedTuple):
    output: Indices  # Of each variable.
    cursor: Ints  # Its column's next entry,
    end: Ints  # and where those end.
    first: Ints  # Where each row of the tile begins in `place` and `value`,
    last: Ints  # and how far it is filled.
    place: Indices
    value: Floats


@pasted
def _add_row(
    h: Floats, q: Floats, t: int, i: int, x: float, row: tuple[Indices, Floats, Indices], sums: Floats
) -> None:
    """Add x·W_i·(row i) for the output t. `row` has its places, its values, and each place's output."""
    (place, value, output), weights = row, sums[len(sums) - len(h) :]
    own = get(h[t], i) * x
    if len(h) == 1:
        for f in range(len(place)):
            put(sums, place[f], get(sums, place[f]) + own * value[f])
        return
    for u in range(len(h)):
        put(weights, u, get(q[t], i) * get(q[u], i) * -x if len(q) else zero_like(sums))
    put(weights, t, get(weights, t) + own)
    for f in range(len(place)):
        put(sums, place[f], get(sums, place[f]) + get(weights, output[place[f]]) * value[f])


@pasted
def _add_tile(
    columns: Columns, h: Floats, q: Floats, lo: int, old: int, work: _Work, gram: Floats, sums: Floats
) -> None:
    """Add the products of the rows from `lo` on that `work` has room for."""
    (output, cursor, end, first, last, place, value), values, rows = work, columns.data, columns.rows
    hi = lo + len(last)
    for i in range(len(first)):
        first[i] = 0
    for a in range(len(output)):
        for row in rows[cursor[a] : end[a]]:
            if row >= hi:
                break
            first[np.uint64(row - lo + 1)] += 1
    for i in range(len(last)):
        first[i + 1], last[i] = first[i + 1] + first[i], first[i]
    for a in range(len(output)):
        t, e = index(output[a]), np.uint64(cursor[a])
        clear(sums[: (a + 1) * (a >= old)])
        while index(e) < end[a] and rows[e] < hi:
            i, x, at, e = index(rows[e]), values[e], np.uint64(rows[e] - lo), e + np.uint64(1)
            if any_above(get(h[t], i), 0.0):
                begin, stop = np.uint64(first[at]), np.uint64(last[at] + 1)
                place[np.uint64(last[at])], value[np.uint64(last[at])], last[at] = a, x, stop
                if a >= old:
                    _add_row(h, q, t, i, x, (place[begin:stop], value[begin:stop], output), sums)
        cursor[a] = e
        for c in range(len(gram) * (a >= old)):
            out = gram[c, a]
            for b in range(a + 1):
                out[b] = sums[b, c] + (out[b] if lo else 0.0)


@kernel
def _extend_sparse(
    columns: Columns, h: Floats, q: Floats, old: int, work: _Work, gram: Floats, sums: Floats
) -> None:
    for lo in range(0, h.shape[1], len(work.last)):
        _add_tile(columns, h, q, lo, old, work, gram, sums)
    for c in range(len(gram)):
        mirror(gram[c], old, len(work.output))


def extend_sparse(columns: Columns, h: Floats, q: Floats, var: Indices, old: int, gram: Floats) -> None:
    """Fill the Gram matrices of a pack of lanes from the row `old` on. h and q hold packs.

    Row a is Σ_i x_ia·h_i·(row i of the columns up to a), which costs the squares of the rows' lengths. Those rows
    are laid out a tile at a time, to stay in the cache.
    """
    output, feature = np.divmod(var, np.uint32(len(columns.start) - 1))
    cursor, end = columns.start[feature], columns.start[feature + 1]
    entries = int((end - cursor).sum())
    tile = h.shape[1] // (entries // (_TILE + len(var) ** 2) + 1) + 1
    rows = (
        np.empty(tile + 1, np.int64),
        np.empty(tile, np.int64),
        np.empty(entries, np.uint32),
        np.empty(entries),
    )
    _extend_sparse(columns, h, q, old, _Work(output, cursor, end, *rows), gram, packs(len(var) + len(h)))
