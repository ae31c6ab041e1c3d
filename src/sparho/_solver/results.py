"""What a solve returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._kernels.jit import Floats, Ints

DEFAULT_TOL = 1e-8
_NO_COEFFICIENTS, _NO_FEATURES = np.empty(0), np.empty(0, np.int64)


@dataclass(frozen=True)
class Work:
    """Counts of work. Unlike times, they are the same on every run."""

    evaluations: int = 0
    passes: int = 0
    updates: int = 0
    cg_steps: int = 0
    factor_updates: int = 0
    gram_entries: int = 0
    newton_steps: int = 0

    def __add__(self, other: Work) -> Work:
        return Work(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True, eq=False)
class SolverResult:
    """A solution. `coef` has the shape (p,), or (p, outputs); `active_set` lists its non-zero features.

    `dual_gap` bounds how far the objective is above its minimum, and `converged` says whether that is within
    `tol` times the objective. `implicit_forward` works to the same `tol`.
    """

    coef: Floats
    intercept: Any
    active_set: Ints
    dual_gap: float
    n_iter: int
    converged: bool = True
    tol: float = DEFAULT_TOL
    work: Work = field(default_factory=Work)

    @classmethod
    def without_coefficients(cls, dual_gap: float, converged: bool, tol: float, work: Work) -> SolverResult:
        return cls(_NO_COEFFICIENTS, 0.0, _NO_FEATURES, float(dual_gap), 0, bool(converged), tol, work)


#: In place of a solution that is not needed.
NO_SOLUTION = SolverResult.without_coefficients(math.nan, True, DEFAULT_TOL, Work())


class Solutions(NamedTuple):
    """Fits to all rows at several α, which is the first axis. `coefs` has the features on its last axis."""

    coefs: Floats
    intercepts: Floats
    dual_gaps: Floats
    converged: Any
    #: The work so far, for each α.
    work: Any

    @classmethod
    def concatenate(cls, batches: Sequence[Solutions]) -> Solutions:
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    @classmethod
    def from_results(cls, results: Sequence[SolverResult]) -> Solutions:
        return cls(
            np.array([result.coef.T for result in results]),
            np.array([result.intercept for result in results]),
            np.array([result.dual_gap for result in results]),
            np.array([result.converged for result in results]),
            [result.work for result in results],
        )


def find_active_features(coef: Floats) -> Ints:
    return (coef != 0 if coef.ndim == 1 else (coef != 0).any(axis=1)).nonzero()[0]


class Packed(NamedTuple):
    """Solutions that are kept, without their zeros."""

    places: Ints
    values: Floats
    shape: tuple[int, ...]

    @classmethod
    def of(cls, variables: Floats) -> Packed:
        return cls(places := (variables != 0).ravel().nonzero()[0], variables.take(places), variables.shape)

    def copy_row(self, row: int, out: Floats) -> None:
        """Write the non-zero entries of one row to the same row of `out`."""
        start, stop = self.places.searchsorted([row * self.shape[1], (row + 1) * self.shape[1]]).tolist()
        out.put(self.places[start:stop], self.values[start:stop])

    def unpacked(self) -> Floats:
        variables = np.zeros(self.shape)
        variables.put(self.places, self.values)
        return variables
