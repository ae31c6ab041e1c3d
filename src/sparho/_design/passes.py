"""A pass over lines of memory, cut into groups of residuals and slabs of columns."""

import numpy as np

from .._kernels.dense import GROUP
from .._kernels.jit import Floats
from .._kernels.packs import PACK, packs
from .._kernels.passes import Lines, correlate_columns, correlate_rows
from .._threads import Threads

_SLAB = 2**24  # Entries in one call.
_BAND = (
    1024 * PACK
)  # Columns whose sums stay in the second-level cache. Shorter runs of a row are slow to fetch.


def correlate_by_columns(
    lines: Lines, r: Floats, shift: Floats, fill: Floats, squared: bool, threads: Threads
) -> Floats:
    """`Storage.correlate`, where each line is a column."""
    n, p = lines.length, len(lines.start)
    out, width = np.zeros((len(r), p)), max(_SLAB // (n + 1), 16)
    shift, fill = np.array(shift), np.array(fill)  # Views would each have a compiled type of their own.

    def multiply(lo: int, hi: int, turns: Floats, sums: Floats) -> None:
        correlate_columns(lo * width, min(hi * width, p), lines, turns, shift, fill, squared, sums)

    for k in range(0, len(r), GROUP):
        group = r[k : k + GROUP]
        padded = np.zeros((GROUP if len(group) > 1 else 1, n // PACK + 1, PACK))
        padded.reshape(len(padded), -1)[: len(group), :n] = group
        (turns := packs(padded.shape[1], len(padded)))[:] = padded.swapaxes(0, 1)
        threads.run(multiply, -(-p // width), turns.reshape(-1, PACK), out[k : k + GROUP])
    return out


def correlate_by_rows(lines: Lines, r: Floats, shift: Floats, squared: bool, threads: Threads) -> Floats:
    """The same where each is a row."""
    p, shift, r = lines.length, np.array(shift), np.require(r, np.float64, ["C", "W"])
    out = np.empty((len(r), p))

    def multiply(lo: int, hi: int, group: slice) -> None:
        sums = packs(GROUP * (min(p, _BAND) // PACK + 1))
        for left in range(lo * _BAND, min(hi * _BAND, p), _BAND):
            correlate_rows(left, min(left + _BAND, p), lines, r[group], shift, squared, sums, out[group])

    for k in range(0, len(r), GROUP):
        threads.run(multiply, -(-p // _BAND), slice(k, k + GROUP))
    return out
