"""Loops over one column of X, however it is stored.

The storage is told apart as a loop starts, not by its type, so that the solver around them is compiled only once.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .jit import Floats, Indices, Ints, index, inlined, kernel, on_stack
from .narrow import widen
from .packs import get, put, zero_like
from .vectors import copy

STRETCH = 256  # The rows of a narrow column that are widened at a time.


class Columns(NamedTuple):
    """Column j begins at data[start[j]]. A dense one has `length` entries, and a sparse one lists its `rows`.

    A dense one that is kept in a narrow type has a negative start, and begins at data[~start[j]]; see `widen`.
    """

    data: Floats
    start: Ints
    length: int = 0
    rows: Indices = np.empty(0, np.uint32)


@inlined
def stretch(columns: Columns, j: int, lo: int, hi: int, room: Floats) -> tuple[Floats]:
    """The rows lo:hi of a dense column, where lo is a multiple of `PACK`. Only a narrow one uses `room`.

    Without reference counts, Numba returns a view only in a tuple.
    """
    at, data = columns.start[j], columns.data
    if at >= 0:
        return (data[at + lo : at + hi],)
    widen(data, ~at, lo, hi, room)
    return (room[: hi - lo],)


@kernel
def copy_columns(columns: Columns, features: Ints, out: Floats) -> None:
    """Dense ones, to the rows of `out`."""
    room = on_stack(STRETCH)
    for c in range(len(features)):
        for lo in range(0, columns.length, STRETCH):
            copy(stretch(columns, features[c], lo, min(lo + STRETCH, columns.length), room)[0], out[c, lo:])


@inlined
def _row(rows: Any, e: int) -> int:
    """The row of entry e, given the first or all. Numba compiles only the branch that the type of `rows` takes."""
    if isinstance(rows, (int, np.int64)):
        return index(rows + e)
    return index(rows[e])


@inlined
def _add_pairs(a: Any, b: Any) -> Any:
    return a[0] + b[0], a[1] + b[1]


def _over_column(loop: Callable[..., Any], plus: Callable[..., Any] = operator.add) -> Callable[..., Any]:
    """Make ``loop(values, rows, operands)`` a routine of ``(columns, j, operands)``. `plus` joins its results."""
    compiled = inlined(loop)

    def over(columns: Columns, j: int, operands: Any) -> Any:
        lo, n = columns.start[j], columns.length
        if not n:
            hi = columns.start[j + 1]
            return compiled(columns.data[lo:hi], columns.rows[lo:hi], operands)
        room, step, first = on_stack(STRETCH), n if lo >= 0 else STRETCH, index(0)
        total = compiled(room[:0], first, operands)
        while first < n:
            (values,) = stretch(columns, j, first, min(first + step, n), room)
            total, first = plus(total, compiled(values, first, operands)), first + step
        return total

    over.__qualname__ = f"{loop.__name__}_over"  # Cached code is linked by name.
    return inlined(over)


@_over_column
def column_dot(values: Any, rows: Any, v: Floats) -> Any:
    total = zero_like(v)
    for e in range(len(values)):
        total += values[e] * get(v, _row(rows, e))
    return total


@_over_column
def weighted_dot(values: Any, rows: Any, operands: tuple[Floats, Floats]) -> Any:
    weight, v = operands
    total = zero_like(v)
    for e in range(len(values)):
        i = _row(rows, e)
        total += values[e] * get(weight, i) * get(v, i)
    return total


@_over_column
def column_add(values: Any, rows: Any, operands: tuple[Any, Floats]) -> int:
    a, out = operands
    for e in range(len(values)):
        i = _row(rows, e)
        put(out, i, get(out, i) + a * values[e])
    return 0


@_over_column
def weighted_add(values: Any, rows: Any, operands: tuple[Any, Floats, Floats]) -> int:
    a, weight, out = operands
    for e in range(len(values)):
        i = _row(rows, e)
        put(out, i, get(out, i) + a * values[e] * get(weight, i))
    return 0


@partial(_over_column, plus=_add_pairs)
def column_moments(values: Any, rows: Any, weight: Floats) -> tuple[Any, Any]:
    """Σ w·x and Σ w·x²."""
    total = square = zero_like(weight)
    for e in range(len(values)):
        term = values[e] * get(weight, _row(rows, e))
        total, square = total + term, square + term * values[e]
    return total, square
