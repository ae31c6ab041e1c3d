"""Loops over vectors. Numba's own array expressions compile tens of times slower."""

from typing import Any

from .jit import Floats, inlined, routine
from .packs import get, put, root, zero_like


@inlined
def dot(x: Floats, y: Floats) -> float:
    """Over the length of x, as are the others."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@inlined
def axpy(a: float, x: Floats, y: Floats) -> None:
    """y += a·x."""
    for i in range(len(x)):
        put(y, i, get(y, i) + a * x[i])


@routine
def copy(x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        out[i] = x[i]


@routine
def clear(x: Floats) -> None:
    for i in range(len(x)):
        put(x, i, 0.0)


@inlined
def block_norm(x: Floats, lo: int, hi: int) -> Any:
    if hi - lo == 1:
        return abs(get(x, lo))
    total = zero_like(x)
    for i in range(lo, hi):
        total += get(x, i) * get(x, i)
    return root(total)
