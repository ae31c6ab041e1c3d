"""Preconditioned conjugate gradients (CG), for the systems of all lanes together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._kernels.jit import Floats, Ints

Mask = NDArray[np.bool_]

_BLOWN_UP = (
    1e4  # A residual's square this many times its least shows a right side out of a singular system's range.
)


class Run(NamedTuple):
    x: Floats
    solved: Mask
    steps: Ints
    left: Floats  # The share of the residual that is left.


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def conjugate_gradients(
    times: Callable[[Floats, Mask], Floats],
    precondition: Callable[[Floats], Floats],
    given: Floats,
    tol: float,
    limit: int,
) -> Run:
    """Solve A·x = given in each row, until the residual has fallen by the factor `tol` or for `limit` steps.

    `times` need only multiply the rows in its mask. A row whose residual blows up keeps its best iterate.
    """
    residual, (x, best, direction) = given.copy(), np.zeros((3, *given.shape))
    steps, going = np.zeros(len(x), np.int64), np.ones(len(x), bool)
    least = last = np.full(len(x), np.inf)
    for step in range(limit + 1):
        lead = precondition(residual)
        size = np.vecdot(residual, lead)
        if not step:
            first, goal = size, tol * tol * size
        solved, sound = np.abs(size) <= goal, (size > 0) & (size < _BLOWN_UP * least)
        going &= sound & ~solved
        if step == limit or not going.any():
            break
        best[size < least], least = x[size < least], np.fmin(size, least)
        direction *= np.where(going, size / last, 0.0)[:, None]
        np.add(direction, lead, out=direction, where=going[:, None])
        product = times(direction, going)
        curvature = np.vecdot(direction, product)
        going &= curvature > 1e-14 * size
        length = np.where(going, size / curvature, 0.0)[:, None]
        x += length * direction
        residual -= length * product
        last, steps = size, steps + going
    return Run(
        np.where((solved | sound)[:, None], x, best),
        solved,
        steps,
        np.sqrt(np.fmin(np.abs(size), least) / first),
    )
