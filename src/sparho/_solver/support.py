"""The system on the support of every lane: A = H plus the penalty's Hessian, on the variables that are free."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels.faces import Faces
from .._kernels.jit import Floats, Indices, Ints
from .._kernels.lanes import Lanes
from .hessians import Hessian
from .krylov import Mask, Run, conjugate_gradients

_USABLE = 1e-2  # The share of the residual that rounding may leave of a solve.
_CORRECTIONS = 20  # Steps of CG on a factor that has only some of the digits.


class Support:
    """Vectors have the shape (lane, position in the working set). `block` is each position's block.

    Each lane's work is added to `counts`, which is that of `InnerSolver`.
    """

    def __init__(self, faces: Faces, block: Indices, hessian: Hessian, lanes: Lanes, counts: Ints) -> None:
        self.faces, self.block, self.hessian, self.lanes, self.counts = faces, block, hessian, lanes, counts

    def only(self, wanted: Mask) -> Lanes:
        """The lanes, with empty working sets where they are not wanted."""
        return self.lanes._replace(n_vars=self.lanes.n_vars * wanted)

    @cached_property
    def free(self) -> Mask:
        return self.faces.inverse != 0

    @cached_property
    def owner(self) -> Ints | None:
        """A number for each block of each lane, or None if no block bends."""
        if not self.faces.bend.any():
            return None
        return np.cumsum(np.diff(self.block.astype(np.int64), prepend=-1) != 0).reshape(self.block.shape)

    def sum_blocks(self, x: Floats) -> Any:
        """At each position, the sum over its block, if blocks bend."""
        return 0.0 if self.owner is None else np.bincount(self.owner.ravel(), x.ravel())[self.owner]

    def times(self, x: Floats, lanes: Mask) -> Floats:
        faces = self.faces
        product = self.hessian.times(self.only(lanes), x * faces.scale)
        product *= faces.scale
        product += faces.ridge * x
        if self.owner is not None:
            product += faces.bend * (x - self.sum_blocks(faces.unit * x) * faces.unit)
        return product * (self.free & lanes[:, None])

    def iterate(self, given: Floats, tol: float, limit: int, damping: float = 0.0) -> Run:
        """CG, preconditioned by A's diagonal. `damping` times that diagonal is added to A."""
        inverse = self.faces.inverse
        lift = np.divide(damping, inverse, out=np.zeros(inverse.shape), where=self.free) if damping else None
        times = self.times if lift is None else lambda x, lanes: self.times(x, lanes) + lift * x
        run = conjugate_gradients(times, lambda r: r * inverse, given * self.free, tol, limit)
        self.counts[:, 1] += run.steps
        return run

    def correct(self, given: Floats, tol: float, divide: Callable[[Floats], Floats]) -> Floats:
        """A⁻¹·given, from a `divide` that only nearly applies A⁻¹. NaN in a lane where that is too far off."""
        run = conjugate_gradients(self.times, divide, given * self.free, tol, _CORRECTIONS)
        return np.where((run.solved | (run.left < _USABLE))[:, None], run.x, np.nan)

    def in_range(self, given: Floats, tol: float, limit: int) -> Floats:
        """Columns that differ only on validation rows put a right side out of A's range. A⁻¹·A brings it back."""
        inverse = self.faces.inverse
        x = self.iterate(self.times(given * inverse, np.ones(len(given), bool)), tol, limit).x
        return np.divide(x, inverse, out=np.zeros(x.shape), where=self.free)
