"""A pass over X where it lies, in any of the kinds of storage of `narrow.py`. Sums are in float64.

It gives r·(X - shift), or r·(X - shift)², for one row r or for a `GROUP` of them.
"""

from typing import Any, NamedTuple

import numpy as np

from .dense import GROUP, four
from .jit import HAS_AVX512, Floats, Ints, index, inlined, kernel, on_stack
from .narrow import FLOAT64, eight, for_each_kind
from .packs import PACK, get, load, put, store, summed, zero_like
from .vectors import clear

# The columns whose sums the registers hold, and the packs of rows whose residuals stay in a cache while a band of
# columns passes. One column at a time reads them so often that it must be the first-level cache.
_ABREAST, _ROWS, _BAND = (4, 1024, 4096) if HAS_AVX512 else (1, 64, 16)
_SUMS = _ABREAST * GROUP * PACK


class Lines(NamedTuple):
    """The rows or the columns of X. Each has `length` entries, and starts at its own byte of `memory`."""

    memory: Any
    start: Ints
    length: int
    kind: int


@inlined
def _dot(kind: int, operands: Any, lanes: int, squared: bool) -> None:
    """Add the sums of `_ABREAST` columns from j on, over the packs lo:hi of rows. The last stands for any beyond it."""
    (memory, start, n, _), j, last, lo, hi, r, shift, fill, _, out = operands
    sums = on_stack(_SUMS)  # In registers, since the loops over it have constant lengths.
    for k in range(_ABREAST * lanes):
        store(sums, k, zero_like(r))

    def add(i: int, count: int) -> None:
        for c in range(_ABREAST):
            own = np.uint64(min(j + c, last))
            x = eight(kind, memory, start[own], i, count, shift[own], fill[own])
            x = x * x if squared else x
            for k in range(lanes):
                store(sums, c * lanes + k, load(sums, c * lanes + k) + x * get(r, i * lanes + k))

    for i in range(lo, min(hi, n // PACK)):
        add(i, PACK)
    if hi > n // PACK:
        add(n // PACK, n % PACK)
    for c in range(_ABREAST):
        for k in range(lanes):
            total = summed(load(sums, c * lanes + k))
            if j + c <= last and k < len(out):
                out[k, j + c] += total


@for_each_kind
def _dot_columns(kind: int, operands: Any) -> None:
    squared, single = operands[-2], len(operands[-1]) == 1
    if single:
        _dot(kind, operands, index(1), squared)
    elif squared:  # The same call twice, so that neither copy tests this in its loop.
        _dot(kind, operands, index(GROUP), squared)
    else:
        _dot(kind, operands, index(GROUP), squared)


@kernel
def correlate_columns(
    lo: int, hi: int, lines: Lines, r: Floats, shift: Floats, fill: Floats, squared: bool, out: Floats
) -> None:
    """Add the pass over the columns lo:hi to `out`. r[i·lanes + k] has lane k's i-th pack of rows, padded with 0."""
    count = -(-lines.length // PACK)
    for left in range(lo, hi, _BAND):
        last = min(left + _BAND, hi) - 1
        for top in range(0, count, _ROWS):
            end = min(top + _ROWS, count)
            for j in range(left, last + 1, _ABREAST):
                _dot_columns(lines.kind, (lines, j, last, top, end, r, shift, fill, squared, out))


@inlined
def _add_four(sums: Floats, i: int, x: Any, r: Any) -> None:
    put(sums, i, get(sums, i) + r[0] * x[0] + r[1] * x[1] + r[2] * x[2] + r[3] * x[3])


@inlined
def _add_rows(kind: int, operands: Any, i: int, count: int, squared: bool) -> None:
    memory, (b0, b1, b2, b3), lo, _, r, shift, single, _, sums = operands
    centre = eight(index(FLOAT64), shift, index(0), lo + i, count, 0.0, 0.0)
    x0, x1 = (
        eight(kind, memory, b0, lo + i, count, centre, 0.0),
        eight(kind, memory, b1, lo + i, count, centre, 0.0),
    )
    x2, x3 = (
        eight(kind, memory, b2, lo + i, count, centre, 0.0),
        eight(kind, memory, b3, lo + i, count, centre, 0.0),
    )
    x = (x0 * x0, x1 * x1, x2 * x2, x3 * x3) if squared else (x0, x1, x2, x3)
    _add_four(sums, GROUP * i, x, r[0])
    if not single:
        _add_four(sums, GROUP * i + 1, x, r[1])
        _add_four(sums, GROUP * i + 2, x, r[2])
        _add_four(sums, GROUP * i + 3, x, r[3])
        _add_four(sums, GROUP * i + 4, x, r[4])


@for_each_kind
def _sum_rows(kind: int, operands: Any) -> None:
    count, squared = operands[3], operands[7]
    quick = 0 if squared else count // PACK
    if not squared:  # So this copy tests neither that nor the count.
        for i in range(quick):
            _add_rows(kind, operands, i, index(PACK), squared)
    for i in range(quick, -(-count // PACK)):
        _add_rows(kind, operands, i, min(count - i * PACK, PACK), squared)


@kernel
def correlate_rows(
    lo: int, hi: int, lines: Lines, r: Floats, shift: Floats, squared: bool, sums: Floats, out: Floats
) -> None:
    """The pass over the columns lo:hi, where lo is a multiple of `PACK`. `sums` has `GROUP` numbers for each."""
    start, n, last = lines.start, len(lines.start), len(r) - 1
    clear(sums)
    for i in range(0, n, 4):
        # Rows past the end are the first again, with no weight.
        rows = start[i], start[i + (i + 1 < n)], start[i + 2 * (i + 2 < n)], start[i + 3 * (i + 3 < n)]
        weights = (
            four(r[0], i, n),
            four(r[min(1, last)], i, n),
            four(r[min(2, last)], i, n),
            four(r[min(3, last)], i, n),
            four(r[last], i, n),
        )
        _sum_rows(
            lines.kind, (lines.memory, rows, lo // PACK, hi - lo, weights, shift, last == 0, squared, sums)
        )
    for c in range(len(out)):
        for j in range(hi - lo):
            out[c, lo + j] = sums[j // PACK * GROUP + c, j % PACK]
