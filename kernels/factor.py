"""A Cholesky factor of the system on the support, from a Gram matrix. It follows the variables that enter and leave."""

from typing import NamedTuple

import numpy as np

from . import cholesky
from .cholesky import RANK_TOLERANCE
from .jit import Floats, Ints, index, inlined, kernel, pasted, routine
from .lanes import Local, span
from .penalty import Face
from .quadratic import View
from .vectors import clear

#: Multiplications in a product of matrices that take as long as one in a sweep.
BLAS_SPEED = 12.0
_HELD = 1e30  # Multiplies the pivot of a variable that is not to move.
_PENALISED = 2


class Factors(NamedTuple):
    upper: Floats  # (lane, capacity, capacity)
    order: Ints  # Row r of lane k's factor is variable order[k, r] of its working set.
    rank: Ints  # The rows in use. Setting it to 0 discards the factor.
    singular: Ints  # 1 if a pivot has been raised since then. Rotations can hide that.


def factors_for(n_lanes: int, capacity: int) -> Factors:
    order = np.empty((n_lanes, capacity), np.int64)
    return Factors(np.empty((n_lanes, capacity, capacity)), order, *np.zeros((2, n_lanes), np.int64))


@pasted
def _cost_to_extend(rank: int, size: int) -> float:
    """The multiplications, at the speed of a sweep, that take a factor from `rank` rows to `size`."""
    old, new = float(rank), float(size)
    return (new * new * new - old * old * old) / (6 * BLAS_SPEED) + 3 * (new * new - old * old)


@routine
def plan(inverse: Floats, factors: Factors, k: int) -> tuple[float, int]:
    """The cost of `refresh`, and the rows that it does not make anew. Among those, a row leaves by rotations."""
    rank, order, size = factors.rank[k], factors.order[k], 0
    for i in range(len(inverse)):
        size += inverse[i] != 0
    if size > len(order):
        return np.inf, 0
    cost, rows, kept, rotations = _cost_to_extend(0, size), 0, 0, 0.0
    for r in range(rank + 1):
        if r < rank and inverse[order[r]] != 0:
            kept += 1
            continue
        if rotations + _cost_to_extend(kept, size) < cost:
            cost, rows = rotations + _cost_to_extend(kept, size), r
        rotations += 1.5 * rank * (rank - r)
    return cost, rows


@pasted
def _add_bends(local: Local, face: Face, row_of: Floats, first: int, upper: Floats) -> None:
    """Add the part of the penalty's Hessian that couples a block's variables, in the columns from `first` on."""
    for b in range(local.n_blocks):
        lo, hi = span(local.start, b)
        for i in range(lo, hi):
            for j in range(lo, hi if row_of[i] >= 0 else 0):
                if row_of[j] > row_of[i] and row_of[j] >= first:
                    upper[int(row_of[i]), int(row_of[j])] -= face.bend[i] * face.unit[i] * face.unit[j]


@inlined
def _turn(local: Local, face: Face, i: int) -> int:
    """The factor takes intercepts first, then what is unpenalised, and then the rest.

    Centred columns can depend on the intercept so faintly that its pivot, if it came last, would be all rounding.
    """
    if face.slope[i] != 0 or face.ridge[i] + face.bend[i] != 0:
        return _PENALISED
    return 0 if local.intercept[i] else 1


@routine
def refresh(view: View, local: Local, face: Face, factors: Factors, k: int, packed: Floats) -> int:
    """Make the factor that of the free variables. Returns the number of rows that changed."""
    upper, order, inverse = factors.upper[k], factors.order[k], face.inverse
    rank, changed = plan(inverse, factors, k)[1], 0
    for r in range(rank - 1, -1, -1):
        if inverse[order[r]] == 0:
            cholesky.drop(upper, rank, r, packed)
            rank, changed = rank - 1, changed + 1
            for later in range(r, rank):
                order[later] = order[later + 1]
    size, row_of = rank, packed
    for i in range(len(inverse)):
        row_of[i] = -1
    for r in range(rank):
        row_of[order[r]] = r
    for i in range(len(inverse)):
        if inverse[i] != 0 and row_of[i] < 0 and _turn(local, face, i) < _PENALISED:
            size = rank = index(0)
    for turn in range(_PENALISED + 1):
        for i in range(len(inverse)):
            if inverse[i] != 0 and (row_of[i] < 0 or not rank) and _turn(local, face, i) == turn:
                order[size], row_of[i] = i, size
                size += 1
    for r in range(size if size > rank else 0):
        i, first = order[r], r if r > rank else rank
        gram, out, others = view.gram[view.place[i]], upper[r, first:size], order[first:size]
        for c in range(len(out)):
            j = np.uint64(others[c])
            out[c] = gram[view.place[j]] * view.scale[j] * view.scale[i] * (view.output[j] == view.output[i])
        if r >= rank:
            out[0] = 1 / inverse[i]
    if not local.singles:
        _add_bends(local, face, row_of, rank, upper)
    for r in range(size):
        packed[r] = RANK_TOLERANCE / inverse[order[r]]
    cholesky.extend(upper, rank, size, packed)
    factors.rank[k], factors.singular[k] = size, factors.singular[k] * (rank > 0)
    for r in range(rank, size):
        if cholesky.is_raised(upper[r, r], packed[r]):
            factors.singular[k] = 1
            # Among unpenalised columns, the slope along a dependence is rounding. A step would magnify it.
            upper[r, r] *= _HELD if _turn(local, face, order[r]) < _PENALISED else 1.0
    return changed + size - rank


@pasted
def hold_dependent(factors: Factors, k: int, inverse: Floats) -> None:
    """Hold fixed the variables whose columns depend on those before them in the factor."""
    for r in range(factors.rank[k]):
        pivot, i = factors.upper[k, r, r], factors.order[k, r]
        if cholesky.is_raised(pivot, RANK_TOLERANCE / inverse[i]):
            inverse[i] = 0.0


@routine
def divide(factors: Factors, k: int, x: Floats, packed: Floats) -> None:
    """Solve with the factor for the entries of x that it has. The others become 0."""
    order, packed = factors.order[k], packed[: factors.rank[k]]
    for r in range(len(packed)):
        packed[r] = x[order[r]]
    cholesky.solve(factors.upper[k], packed)
    clear(x)
    for r in range(len(packed)):
        x[order[r]] = packed[r]


@kernel
def divide_lanes(lo: int, hi: int, factors: Factors, x: Floats) -> None:
    """`divide` each lane's row of x. x[k, 1] is scratch space."""
    for k in range(lo, hi):
        divide(factors, k, x[k, 0], x[k, 1])
