"""Reading a dense X where it lies. `data` is C-contiguous: X itself, or Xᵀ if `by_column`."""

from typing import Any

import numpy as np

from .jit import Floats, Ints, inlined, kernel, pasted, routine
from .lanes import Lanes, split

GROUP = 5  # Residuals that share one reading of X.
TILE_WIDTH = 520  # Columns summed at a time, so that their sums stay in the first-level cache.
TILE_SIZE = GROUP * TILE_WIDTH
_TILE = 32  # Rows gathered at a time, so that neighbouring columns share cache lines.


@kernel
def sum_columns(data: Floats, by_column: bool, origin: Floats, sums: Floats, squares: Floats) -> None:
    """Add Σ_i (x_ij - origin_j) to sums and Σ_i (x_ij - origin_j)² to squares."""
    for a in range(len(data)):
        line = data[a]
        if by_column:
            total, square, centre = 0.0, 0.0, origin[a]
            for i in range(len(line)):
                d = line[i] - centre
                total += d
                square += d * d
            sums[a] += total
            squares[a] += square
        else:
            for j in range(len(line)):
                d = line[j] - origin[j]
                sums[j] += d
                squares[j] += d * d


@kernel
def assign_slots(lanes: Lanes, slot: Ints, feature: Ints, used: int) -> int:
    """Give a slot to each feature of a working set that has none. Returns the number of slots in use."""
    for k in range(len(lanes.n_vars)):
        for i in range(lanes.n_vars[k]):
            j = split(lanes.var[k, i], lanes.width)[1]
            if slot[j] < 0:
                slot[j], feature[used] = used, j
                used += 1
    return used


@kernel
def gather(data: Floats, by_column: bool, shift: Floats, features: Ints, pool: Floats) -> None:
    """Copy the shifted columns `features` to the rows of `pool`."""
    n = pool.shape[1]
    tile = n if by_column else _TILE
    for lo in range(0, n, tile):
        hi = lo + tile if lo + tile < n else n
        for f in range(len(features)):
            j = np.uint64(features[f])
            out, centre = pool[f, lo:hi], shift[j]
            if by_column:
                for i in range(n):
                    out[i] = data[j, i] - centre
            else:
                for i in range(hi - lo):
                    out[i] = data[np.uint64(lo + i), j] - centre


@routine
def sum_rows(data: Any, lo: int, hi: int, r: tuple[Any, ...], tile: Any) -> None:
    """tile[c·TILE_WIDTH + j] = Σ_i r[c][i]·data[i, lo + j]. Four rows at a time, to load and store the sums less."""
    n = len(data)
    for j in range(len(tile)):
        tile[j] = 0.0
    for i in range(0, n, 4):
        # Rows past the end are the last row again, with no weight.
        i1, i2, i3 = i + (i + 1 < n), i + 2 * (i + 2 < n), i + 3 * (i + 3 < n)
        x0, x1, x2, x3 = data[i, lo:hi], data[i1, lo:hi], data[i2, lo:hi], data[i3, lo:hi]
        a, b, c = four(r[0], i, n), four(r[1], i, n), four(r[2], i, n)
        d, e = four(r[3], i, n), four(r[4], i, n)
        for j in range(len(x0)):
            v0, v1, v2, v3 = x0[j], x1[j], x2[j], x3[j]
            tile[j] += a[0] * v0 + a[1] * v1 + a[2] * v2 + a[3] * v3
            tile[j + TILE_WIDTH] += b[0] * v0 + b[1] * v1 + b[2] * v2 + b[3] * v3
            tile[j + 2 * TILE_WIDTH] += c[0] * v0 + c[1] * v1 + c[2] * v2 + c[3] * v3
            tile[j + 3 * TILE_WIDTH] += d[0] * v0 + d[1] * v1 + d[2] * v2 + d[3] * v3
            tile[j + 4 * TILE_WIDTH] += e[0] * v0 + e[1] * v1 + e[2] * v2 + e[3] * v3


@inlined
def four(r: Floats, i: int, n: int) -> tuple[Any, Any, Any, Any]:
    zero = np.float32(0)  # It does not widen an r in single precision.
    return (
        r[i],
        r[i + 1] if i + 1 < n else zero,
        r[i + 2] if i + 2 < n else zero,
        r[i + 3] if i + 3 < n else zero,
    )


@routine
def _dot_columns(data: Floats, lo: int, hi: int, r: tuple[Floats, ...], tile: Floats) -> None:
    """The same sums, where data[j] is a column."""
    r0, r1, r2, r3, r4 = r
    for j in range(hi - lo):
        x = data[lo + j]
        a = b = c = d = e = x[0] - x[0]  # A zero of the data's own precision.
        for i in range(len(x)):
            a, b, c = a + x[i] * r0[i], b + x[i] * r1[i], c + x[i] * r2[i]
            d, e = d + x[i] * r3[i], e + x[i] * r4[i]
        tile[j], tile[j + TILE_WIDTH], tile[j + 2 * TILE_WIDTH] = a, b, c
        tile[j + 3 * TILE_WIDTH], tile[j + 4 * TILE_WIDTH] = d, e


@pasted
def correlate_rows(data: Any, by_column: bool, r: Any, start: int, stop: int, tile: Any, out: Floats) -> None:
    """out[:, start:stop] = r·X[:, start:stop], for a few rows r."""
    n = len(r)
    for lo in range(start, stop, TILE_WIDTH):
        hi = lo + TILE_WIDTH if lo + TILE_WIDTH < stop else stop
        for k in range(0, n, GROUP):
            group = (r[k], r[(k + 1) % n], r[(k + 2) % n], r[(k + 3) % n], r[(k + 4) % n])
            if by_column:
                _dot_columns(data, lo, hi, group, tile)
            else:
                sum_rows(data, lo, hi, group, tile)
            for c in range(GROUP if k + GROUP < n else n - k):
                sums, row = tile[c * TILE_WIDTH :], out[k + c, lo:hi]
                for j in range(len(row)):
                    row[j] = sums[j]


@kernel
def correlate_group(
    data: Floats, by_column: bool, r: Floats, start: int, stop: int, tile: Floats, out: Floats
) -> None:
    correlate_rows(data, by_column, r, start, stop, tile, out)


@kernel
def correlate_coarse(data: Any, r: Any, tile: Any, out: Floats) -> None:
    """The same for all of Xᵀ = `data`. All but `out` are in single precision."""
    correlate_rows(data, True, r, 0, len(data), tile, out)
