"""Products of the working sets' columns with a vector, for each lane or for a pack of lanes."""

import numpy as np

from .bundles import BUNDLE, add_bundle, dot_bundle
from .columns import Columns, column_add, column_dot
from .jit import Floats, Indices, index, inlined, kernel
from .lanes import Lanes, split
from .packs import across, any_nonzero, get, packs, put, put_across
from .vectors import clear


@kernel
def combine(
    lo: int, hi: int, columns: Columns, lanes: Lanes, coef: Floats, eta: Floats, by_position: bool
) -> None:
    """eta[k, t] = X·coef[k, t]. Each variable is at its index in coef, or `by_position` in its working set."""
    for k in range(lo, hi):
        for t in range(eta.shape[1]):
            clear(eta[k, t])
        for i in range(lanes.n_vars[k]):
            a = coef[k, i if by_position else index(lanes.var[k, i])]
            if a != 0:
                t, j = split(lanes.var[k, i], lanes.width)
                column_add(columns, j, (a, eta[k, t]))


@kernel
def correlate_working_set(
    lo: int, hi: int, columns: Columns, lanes: Lanes, r: Floats, out: Floats, by_position: bool
) -> None:
    """x_jᵀ·r[k, t] for each variable of the working sets, in the same places."""
    for k in range(lo, hi):
        for i in range(lanes.n_vars[k]):
            t, j = split(lanes.var[k, i], lanes.width)
            out[k, i if by_position else index(lanes.var[k, i])] = column_dot(columns, j, r[k, t])


@inlined
def _end_of_bundle(columns: Columns, var: Indices, lo: int, width: int) -> int:
    """Variables from lo on that have dense columns and the same output."""
    hi = lo + 1
    while columns.length and hi < len(var) and hi < lo + BUNDLE and var[hi] // width == var[lo] // width:
        hi += 1
    return hi


@kernel
def combine_together(
    k: int, columns: Columns, lanes: Lanes, coef: Floats, eta: Floats, by_position: bool, m: int, room: Floats
) -> None:
    """`combine` for a pack of lanes that share their m variables. A row of `eta` has all of a lane's outputs.

    `room` has packs for that row and a bundle.
    """
    terms, sums, var, hi = room[:BUNDLE], room[BUNDLE:], lanes.var[k, :m], index(0)
    clear(sums)
    while hi < m:
        lo, hi, used = hi, _end_of_bundle(columns, var, hi, lanes.width), False
        for i in range(lo, hi):
            put(terms, i - lo, across(coef, k, i if by_position else index(var[i]), sums))
            used |= any_nonzero(get(terms, i - lo))
        t, j = split(var[lo], lanes.width)
        out = sums[t * (len(sums) // lanes.n_outputs) :]
        if used and columns.length:
            add_bundle(columns, var[lo:hi], t * lanes.width, sums[:0], terms, out)
        elif used:
            column_add(columns, j, (get(terms, 0), out))
    for i in range(len(sums)):
        put_across(eta, k, i, get(sums, i))


@kernel
def correlate_together(
    lo: int,
    hi: int,
    k: int,
    columns: Columns,
    var: Indices,
    width: int,
    r: Floats,
    out: Floats,
    by_position: bool,
    sums: Floats,
) -> None:
    """`correlate_working_set` for a pack of lanes, over var[lo:hi] or if that is empty the sparse features lo:hi.

    r has the shape (output, row, lane), and `sums` has a bundle of packs.
    """
    while lo < hi:
        end, v = _end_of_bundle(columns, var[:hi], lo, width), index(var[lo]) if len(var) else lo
        t, j = split(v, width)
        if columns.length:
            dot_bundle(columns, var[lo:end], t * width, sums[:0], r[t], sums)
        else:
            put(sums, 0, column_dot(columns, j, r[t]))
        for i in range(lo, end):
            put_across(out, k, i if by_position or not len(var) else index(var[i]), get(sums, i - lo))
        lo = end


@kernel
def _interleave(k: int, table: Floats, out: Floats) -> None:
    for i in range(len(out)):
        put(out, i, across(table, k, i, out))


def as_packs(table: Floats, k: int) -> Floats:
    """The lanes of `table` from k on, moved from its first axis to a last one of packs."""
    out = packs(*table.shape[1:])
    _interleave(
        k, np.require(table, requirements=["C", "W"]).reshape(len(table), -1), out.reshape(-1, out.shape[-1])
    )
    return out
