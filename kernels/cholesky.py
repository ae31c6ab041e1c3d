"""A Cholesky factor UᵀU in the corner of a square array, which can grow at its end and lose any row."""

import math

from .blas import LOWER, NOT_UNIT, PLAIN, RIGHT, TRANSPOSED, gemm, syrk, trsm, trsv
from .jit import Floats, index, pasted, routine
from .vectors import clear

#: A column is taken to depend on others when less than this share of its square is its own.
RANK_TOLERANCE = 1e-11
_PANEL, _BAND = 16, 128  # Pivots between two calls of BLAS, and between two updates of all that is left.


@pasted
def is_raised(pivot: float, least: float) -> bool:
    return pivot * pivot < 1.001 * least


@routine
def _eliminate(upper: Floats, first: int, lo: int, hi: int, end: int, size: int, least: Floats) -> None:
    """Given the factor's diagonal block lo:hi, finish those rows, and take them from the rows up to `end`.

    At `end`, all rows from `first` on are taken from the rest, in one product that is deep enough to be fast.
    """
    if lo < hi < size:
        step, rest, beside = len(upper), size - hi, upper[lo, hi:]
        trsm((RIGHT, LOWER, TRANSPOSED, NOT_UNIT, rest, hi - lo, 1.0, upper[lo, lo:], step, beside, step))
        for r in range(lo, hi):
            clear(upper[r, hi : size if is_raised(upper[r, r], least[r]) else hi])
        if hi < end:
            gemm(
                (
                    PLAIN,
                    TRANSPOSED,
                    rest,
                    end - hi,
                    hi - lo,
                    -1.0,
                    beside,
                    step,
                    beside,
                    step,
                    1.0,
                    upper[hi, hi:],
                    step,
                )
            )
        else:
            syrk((LOWER, PLAIN, rest, hi - first, -1.0, upper[first, hi:], step, 1.0, upper[hi, hi:], step))


@routine
def extend(upper: Floats, rank: int, size: int, least: Floats) -> None:
    """Extend the factor from `rank` to `size` rows, given the matrix's upper triangle in those columns.

    Row r's squared pivot is raised to least[r]. LAPACK would give up on a singular matrix; this way, a Newton step
    runs far along the direction that the loss ignores. The rest of such a row is rounding, which would grow from
    one to the next, and becomes 0.
    """
    first, lo, hi, end = 0, 0, rank, rank
    while hi < size:
        _eliminate(upper, index(first), index(lo), hi, end, size, least)
        if hi == end:
            first, end = hi, hi + _BAND if hi + _BAND < size else size
        lo, hi = hi, hi + _PANEL if hi + _PANEL < size else size
        for r in range(lo, hi):
            row = upper[r, r:hi]
            pivot = math.sqrt(row[0] if row[0] > least[r] else least[r])
            inverse = 0.0 if is_raised(pivot, least[r]) else 1 / pivot
            for c in range(len(row)):
                row[c] *= inverse
            row[0] = pivot
            for below in range(1, len(row)):
                out, rest, a = upper[r + below, r + below :], row[below:], row[below]
                for c in range(len(rest)):
                    out[c] -= a * rest[c]


@pasted
def solve(upper: Floats, x: Floats) -> None:
    """x ← (UᵀU)⁻¹·x."""
    if len(x):
        trsv((LOWER, PLAIN, NOT_UNIT, len(x), upper, len(upper), x, 1))
        trsv((LOWER, TRANSPOSED, NOT_UNIT, len(x), upper, len(upper), x, 1))


@routine
def drop(upper: Floats, size: int, position: int, rhs: Floats) -> None:
    """Remove one row and column of the matrix, and restore the triangle with Givens rotations.

    If `rhs` is U⁻ᵀ·b, it becomes the same for the new U, and for b without that entry.
    """
    for r in range(position + 1):
        row = upper[r, position:size]
        for c in range(len(row) - 1):
            row[c] = row[c + 1]
    for r in range(position, size - 1):
        top, bottom = upper[r, r : size - 1], upper[r + 1, r:size]
        inverse = 1 / math.sqrt(top[0] * top[0] + bottom[1] * bottom[1])
        cos, sin = top[0] * inverse, bottom[1] * inverse
        rhs[r], rhs[r + 1] = cos * rhs[r] + sin * rhs[r + 1], cos * rhs[r + 1] - sin * rhs[r]
        for c in range(len(top)):
            a, b = top[c], bottom[c + 1]
            top[c], bottom[c] = cos * a + sin * b, cos * b - sin * a
