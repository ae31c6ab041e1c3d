"""Symmetric matrices of a few rows, on one lane or a pack. They lie in a vector, with `width` entries to a row."""

from typing import Any

from .jit import Floats, routine
from .packs import get, if_above, larger, put, zero_like

#: Added to the diagonal, as a share of it, wherever the matrix is used. So copies of a column do not make it singular.
_LIFT = 1e-9


@routine
def multiply(matrix: Floats, width: int, x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        row = matrix[i * width :]
        total = _LIFT * get(row, i) * get(x, i)
        for j in range(len(x)):
            total += get(row, j) * get(x, j)
        put(out, i, total)


@routine
def factorise(matrix: Floats, width: int, times: Any, plus: Any, m: int, factor: Floats) -> None:
    """times·matrix + plus·I = L·D·Lᵀ, with m entries to a row of L. Its diagonal gets 1/D, or 0 for an empty row."""
    for i in range(m):
        given, row = matrix[i * width :], factor[i * m :]
        for j in range(i):
            total, other = times * get(given, j), factor[j * m :]
            for c in range(j):
                total -= get(row, c) * get(other, c)
            put(row, j, total)
        least, pivot = _LIFT * times * get(given, i) + plus, zero_like(matrix)
        for j in range(i):
            entry = get(row, j) * get(factor, j * m + j)
            pivot += entry * get(row, j)
            put(row, j, entry)
        pivot = larger(times * get(given, i) - pivot, 0.0) + least
        put(row, i, if_above(pivot, 0.0, 1.0 / pivot, 0.0))


@routine
def solve(factor: Floats, given: Floats, out: Floats) -> None:
    m = len(given)
    for i in range(m):
        total, row = get(given, i), factor[i * m :]
        for j in range(i):
            total -= get(row, j) * get(out, j)
        put(out, i, total)
    for i in range(m):
        put(out, i, get(out, i) * get(factor, i * m + i))
    for i in range(m - 1, 0, -1):
        x, row = get(out, i), factor[i * m :]
        for j in range(i):
            put(out, j, get(out, j) - get(row, j) * x)
