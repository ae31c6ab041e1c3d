"""Newton steps under a multi-task penalty, from factors with a row for each feature and not for each variable.

With M = G + diag(ridge + bend) and v_j = √bend_j·unit_j, the system is A = M ⊗ I - Σ_j v_j·v_jᵀ, and by Woodbury

    A⁻¹ = M⁻¹ ⊗ I + (M⁻¹ ⊗ I)·V·C⁻¹·Vᵀ·(M⁻¹ ⊗ I),        C = I - M⁻¹ ∘ (VᵀV).

C is singular where columns are copies. A line search makes that safe for a step, but not for a hypergradient.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from .._kernels.cholesky import RANK_TOLERANCE
from .._kernels.jit import Floats, Ints
from .krylov import Mask
from .support import Support

_GUESSES = 6  # At which groups a step takes to 0.
_LIFT = 1e-8  # Keeps C positive definite in spite of rounding, where columns are copies.
_PAST = 1 + 1e-9  # Such a step must reach 0 in spite of rounding.


class _Factor(NamedTuple):
    rows: Ints  # The free features' places in the working set.
    inverse: Floats  # The lower triangle of M⁻¹.
    v: Floats
    lower: Floats | None  # Of C. Without it the step is that of M, which lies above A.


def _factorise(system: Support, k: int, n_tasks: int) -> _Factor | None:
    faces = system.faces
    rows = np.flatnonzero(system.free[k, ::n_tasks])
    scale, bend = faces.scale[k, ::n_tasks][rows], faces.bend[k, ::n_tasks][rows]
    matrix = system.hessian.model.gram[k].take(rows, axis=0).take(rows, axis=1).T
    matrix *= scale
    matrix *= scale[:, None]
    matrix.flat[:: len(rows) + 1] = (
        (1 + RANK_TOLERANCE) * matrix.diagonal() + faces.ridge[k, ::n_tasks][rows] + bend
    )
    lower, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
    if failed:
        return None
    inverse = lapack.dpotri(lower, lower=True, overwrite_c=True)[0]
    v = faces.unit[k].reshape(-1, n_tasks)[rows] * np.sqrt(bend)[:, None]
    capacitance = blas.dsyrk(-1.0, v, lower=True)
    capacitance *= inverse
    capacitance.flat[:: len(rows) + 1] += 1 + _LIFT
    lower, failed = lapack.dpotrf(capacitance, lower=True, overwrite_a=True, clean=False)
    return _Factor(rows, inverse, v, None if failed else lower)


def _at_least(lower: Floats, shares: Floats, least: Floats) -> tuple[Floats, Ints]:
    """The nearest shares above `least`, as C measures distance, and those that are at it.

    Where a share is below, its group has turned. Cutting the step there would remove one group with each factor.
    """
    moved, guess = shares, np.flatnonzero(shares < least)
    held = guess[:0]
    for _ in range(_GUESSES):
        if not len(guess) or np.array_equal(guess, held):
            break
        units = np.zeros((len(shares), len(guess)), order="F")
        units[guess, np.arange(len(guess))] = 1.0
        responses = lapack.dpotrs(lower, units, lower=True)[0]
        _, forces, failed = lapack.dposv(responses[guess], (least - shares)[guess])
        if failed:
            break
        moved, held = shares + responses @ forces, guess
        wanted = moved < least
        wanted[held] = forces > 0
        guess = np.flatnonzero(wanted)
    return moved, held


def task_directions(system: Support, wanted: Mask, n_tasks: int) -> Floats:
    """Newton's direction in the wanted lanes, with no group going further than to 0, and 0 in the others."""
    faces, out = system.faces, np.zeros(system.faces.given.shape)
    for k in np.flatnonzero(wanted & system.free.any(axis=1)).tolist():
        if (factor := _factorise(system, k, n_tasks)) is None:
            continue
        rows, inverse, v, lower = factor
        given, beta = (values[k].reshape(-1, n_tasks)[rows] for values in (faces.given, faces.beta))
        x = blas.dsymm(1.0, inverse, given, lower=True)
        if lower is not None:
            shares = lapack.dpotrs(lower, np.vecdot(v, x), lower=True)[0]
            shares, held = _at_least(lower, shares, -np.vecdot(v, beta))
            x += blas.dsymm(1.0, inverse, v * shares[:, None], lower=True)
            x[held] = -_PAST * beta[held]
        out[k].reshape(-1, n_tasks)[rows] = x
        system.counts[k, 2] += len(rows)
    return out
