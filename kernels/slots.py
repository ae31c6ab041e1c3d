"""Products with a matrix whose every row has one entry in each slot, as a frame has one level of each factor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .gram import mirror
from .jit import Floats, Ints, index, inlined, kernel
from .packs import across, get, put, put_across
from .vectors import clear

#: The rows whose packs stay in the nearest cache.
ROWS = 256


class Slots(NamedTuple):
    """In slot s, row i has values[value_row[s], i] in the column first[s] + codes[code_row[s], i].

    Factors share a row of values that are 1, and numbers a row of codes that are 0.
    """

    codes: NDArray[np.uint16]
    values: Floats
    code_row: Ints
    value_row: Ints
    first: Ints  # Rising.


@inlined
def _slot(slots: Slots, s: int, lo: int, hi: int) -> tuple[NDArray[np.uint16], Floats]:
    return slots.codes[slots.code_row[s], lo:hi], slots.values[slots.value_row[s], lo:hi]


@kernel
def combine_slots(k: int, slots: Slots, coef: Floats, out: Floats, sums: Floats) -> None:
    """out = coef·Zᵀ for the pack of lanes from k on. `coef` holds packs, as does `sums` for `ROWS` rows."""
    for lo in range(0, out.shape[1], ROWS):
        hi = lo + ROWS if lo + ROWS < out.shape[1] else out.shape[1]
        clear(sums)
        for s in range(len(slots.first)):
            (codes, values), own = _slot(slots, s, lo, hi), coef[slots.first[s] :]
            for i in range(len(codes)):
                put(sums, i, get(sums, i) + values[i] * get(own, codes[i]))
        for i in range(hi - lo):
            put_across(out, k, lo + i, get(sums, i))


@kernel
def correlate_slots(k: int, slots: Slots, r: Floats, out: Floats, terms: Floats) -> None:
    """The transpose of `combine_slots`, into the packs `out`."""
    clear(out)
    for lo in range(0, r.shape[1], ROWS):
        hi = lo + ROWS if lo + ROWS < r.shape[1] else r.shape[1]
        for i in range(hi - lo):
            put(terms, i, across(r, k, lo + i, terms))
        for s in range(len(slots.first)):
            (codes, values), own = _slot(slots, s, lo, hi), out[slots.first[s] :]
            for i in range(len(codes)):
                put(own, codes[i], get(own, codes[i]) + values[i] * get(terms, i))


@kernel
def add_slot_products(slots: Slots, h: Floats, gram: Floats, terms: Floats, last: bool) -> None:
    """Add Zᵀ·diag(h)·Z to the lower triangle, and after the `last` rows mirror that. `terms` is as long as h.

    Two slots at a time touch so little of the matrix that it stays in the cache.
    """
    for s in range(len(slots.first)):
        down, values = _slot(slots, s, index(0), len(h))
        for i in range(len(h)):
            terms[i] = h[i] * values[i]
        for t in range(s + 1):
            (along, values), block = _slot(slots, t, index(0), len(h)), gram[slots.first[s] :]
            left = np.uint64(slots.first[t])
            for i in range(len(h)):
                block[down[i], left + along[i]] += terms[i] * values[i]
    mirror(gram, index(0), len(gram) * last)
