"""Growing the Gram matrix of a working set from dense columns."""

import math

import numpy as np

from .blas import PLAIN, TRANSPOSED, UPPER, gemm, syrk
from .columns import Columns, stretch
from .jit import Floats, Indices, Ints, index, kernel, on_stack, routine
from .lanes import Lanes, split
from .packs import PACK
from .quadratic import Model
from .vectors import clear, copy

TILE = 256  # The most rows that are multiplied at a time. Rows without weight are left out.
_SPAN = 2048  # Of the rows of X that they are taken from.


@routine
def mirror(gram: Floats, old: int, m: int) -> None:
    """Copy the new rows of the lower triangle to the upper, in strips that stay in the cache."""
    for first in range(old, m, 16):
        last = first + 16 if first + 16 < m else m
        for b in range(last):
            for a in range(np.uint64(first if first > b else b), np.uint64(last)):
                gram[b, a] = gram[a, b]


@routine
def _add_products(
    columns: Columns,
    var: Indices,
    width: int,
    weights: Floats,
    coupling: bool,
    old: int,
    tile: Floats,
    rows: Indices,
    gram: Floats,
) -> None:
    """Add Σ_i u_ia·u_ib to the rows from `old` on, where u = √weights·x, or if `coupling` subtract it for weights·x."""
    m, n, n_outputs, sign = len(var), columns.length, len(weights), -1.0 if coupling else 1.0
    i, room = 0, on_stack(_SPAN)
    while i < n:
        count = 0
        while i < n and count < TILE and not (count and i >= rows[0] + _SPAN - PACK):
            used = False
            for t in range(n_outputs):
                tile[m + t, count] = weights[t, i] if coupling else math.sqrt(weights[t, i])
                used |= weights[t, i] != 0
            rows[count], count, i = i, count + used, i + 1
        for a in range(m if count else 0):
            t, j = split(var[a], width)
            first, factor, out = index(rows[0]) // PACK * PACK, tile[m + t], tile[a]
            (x,) = stretch(columns, j, first, index(rows[count - 1]) + 1, room)
            if rows[count - 1] - rows[0] == count - 1:
                x = x[rows[0] - first :]
                for r in range(count):
                    out[r] = x[r] * factor[r]
            else:
                for r in range(count):
                    out[r] = x[np.uint64(rows[r] - first)] * factor[r]
        if count:
            new, step = tile[old], len(gram)
            gemm((TRANSPOSED, PLAIN, old, m - old, count, sign, tile, TILE, new, TILE, 1.0, gram[old], step))
            syrk((UPPER, TRANSPOSED, m - old, count, sign, new, TILE, 1.0, gram[old, old:], step))


@kernel
def extend_dense(
    lo: int, hi: int, tile: Floats, rows: Indices, model: Model, lanes: Lanes, built: Ints, whole: bool
) -> None:
    """Fill each lane's Gram matrix from the row built[k] on. `tile` has a row for each variable and output.

    Unless `whole`, only the lower triangle is filled.
    """
    for k in range(lo, hi):
        gram, old, var = model.gram[k], built[k], lanes.var[k, : lanes.n_vars[k] : model.stride]
        m, h, q = len(var), model.h[k, : model.h.shape[1] // model.stride], model.q[k]
        for a in range(old, m):
            clear(gram[a, : a + 1])
        for coupling in range((2 if len(q) else 1) * (m > old)):
            _add_products(
                model.columns, var, lanes.width, q if coupling else h, coupling > 0, old, tile, rows, gram
            )
            for a in range(old, m if len(h) > 1 and not coupling else 0):
                first = split(var[a], lanes.width)[0] * lanes.width
                for b in range(a):
                    gram[a, b] *= (
                        first <= var[b] < first + lanes.width
                    )  # h joins only variables of one output.
        mirror(gram, old, m * whole)
        built[k] = m


@kernel
def blend(gram: Floats, mix: Floats, old: int, m: int, spare: Floats) -> None:
    """Replace the rows old:m of the lanes' lower triangles by `mix` times them, and mirror those."""
    n_lanes, step = len(gram), gram.shape[1] * gram.shape[2]
    for a in range(old, m):
        gemm((PLAIN, PLAIN, a + 1, n_lanes, n_lanes, 1.0, gram[0, a], step, mix, n_lanes, 0.0, spare, m))
        for k in range(n_lanes):
            copy(spare[k, : a + 1], gram[k, a])
    for k in range(n_lanes):
        mirror(gram[k], old, m)
