"""Least squares with a ridge penalty for each block of columns, on one n × n matrix for each, and for many targets.

With K_b = X_b·X_bᵀ on centred rows times the roots of their weights, the solution is

    β_b = X_bᵀ·a / α_b,        (I + Σ_b K_b / α_b)·a = y.

Everything is held in the eigenvectors of the *anchor*, the sum of the K_b scaled to equal traces. All targets share
that decomposition, and its diagonal preconditions their systems. Tables have one row for each target.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from .._kernels.jit import Floats, Ints
from .krylov import Mask, conjugate_gradients

_NULL = 1e-12  # A smaller share of a trace is rounding.
_CG_STEPS = 60  # These cost about as much as a factor.
#: Ratios of signal to noise in a typical direction, one of which the estimate of the variances starts from.
_RATIOS = np.exp(np.arange(-3.0, 9.0))
_PRIOR = 0.5  # ν of the density θ^ν / (1 + θ)^2ν in log θ, whose tails let a block vanish or take over.
_UPDATES = 100  # Of θ. Blocks that are hard to tell apart move slowly, and stay near the anchor.


class BlockLane:
    """The rows that one fold trains on, by their `weights`, and those that it predicts."""

    def __init__(self, products: Floats, weights: Floats, held_out: Ints, centred: bool) -> None:
        """`products` has each block's X_b·X_bᵀ on all rows."""
        self.rows = rows = np.flatnonzero(weights)
        self.shares = weights[rows] / weights.sum()
        own, cross = products[:, rows[:, None], rows], products[:, held_out[:, None], rows]
        sizes, root = own.diagonal(axis1=1, axis2=2) @ self.shares, np.sqrt(self.shares)
        if centred:
            means = (self.shares @ own)[:, None]
            for table in (own, cross):
                table -= means
                table -= (table @ self.shares)[..., None]
        own *= np.outer(root, root)
        traces = own.trace(axis1=1, axis2=2)
        #: Whether each block varies on these rows.
        self.seen = traces > _NULL * sizes
        #: What each K_b is divided by.
        self.traces = np.where(self.seen, traces, 1.0)
        scale = (self.seen / self.traces)[:, None, None]
        own *= scale
        values, vectors = eigh(own.sum(axis=0), overwrite_a=True, check_finite=False, driver="evd")
        # No coefficient reaches the other directions. Repeated rows add such, and must act as weights do.
        self._values, vectors = values[values > _NULL], vectors[:, values > _NULL]
        vectors -= centred * np.outer(root, root @ vectors)
        self._basis = vectors * root[:, None]
        self._blocks, self._cross = vectors.T @ own @ vectors, (cross * scale) @ self._basis
        self._centred, self._information = centred, dict[int, Floats]()

    def level(self, y: Floats) -> Floats:
        """The prediction of the empty model, as a column."""
        return (y[:, self.rows] @ self.shares)[:, None] * self._centred

    def rotated(self, y: Floats) -> Floats:
        return (y[:, self.rows] - self.level(y)) @ self._basis

    def on_rows(self, a: Floats) -> Floats:
        """The weights of the training rows in β."""
        return a @ self._basis.T

    @cached_property
    def _single(self) -> tuple[Floats, Floats, Floats]:
        values, vectors = eigh(np.tensordot(self.traces, self._blocks, 1), check_finite=False, driver="evd")
        return np.maximum(values, 0), vectors, np.tensordot(self.traces, self._cross, 1) @ vectors

    @property
    def spectrum(self) -> Floats:
        """The eigenvalues of Σ K_b."""
        return self._single[0]

    def for_single(self, z: Floats) -> Floats:
        """`rotated` targets as `predict_single` takes them."""
        return z @ self._single[1]

    def predict_single(self, z: Floats, alpha: Floats | float) -> Floats:
        """For one α in all blocks, without the `level`."""
        return (z / (self.spectrum + alpha)) @ self._single[2].T

    def _sum(self, tables: Floats, a: Floats, alphas: Floats) -> Floats:
        total = np.zeros((len(a), tables.shape[1]))
        for table, ratio in zip(tables, (self.traces / alphas).T, strict=True):
            total += (a * ratio[:, None]) @ table.T
        return total

    def predict(self, a: Floats, alphas: Floats) -> Floats:
        """Without the `level`."""
        return self._sum(self._cross, a, alphas)

    def solve(self, z: Floats, alphas: Floats, tol: float) -> Floats:
        """a for `rotated` targets, to a residual of `tol` times theirs."""
        ratios = self.traces / alphas
        diagonal = 1 + ratios @ self._blocks.diagonal(axis1=1, axis2=2)

        def times(a: Floats, wanted: Mask) -> Floats:
            product = a.copy()
            product[wanted] += self._sum(self._blocks, a[wanted], alphas[wanted])
            return product

        run = conjugate_gradients(times, lambda residual: residual / diagonal, z, tol, _CG_STEPS)
        for t in np.flatnonzero(~run.solved).tolist():
            matrix = np.tensordot(ratios[t], self._blocks, 1)
            matrix.flat[:: len(matrix) + 1] += 1 + 1e-15 * matrix.trace()
            run.x[t] = cho_solve(cho_factor(matrix, overwrite_a=True, check_finite=False), z[t])
        return run.x

    def gaps(self, z: Floats, a: Floats, alphas: Floats) -> Floats:
        """The duality gap of each target's a."""
        residual = z - a - self._sum(self._blocks, a, alphas)
        return np.vecdot(residual, residual) / 2

    def _fisher(self, start: int, ratio: float) -> Floats:
        """``tr(V⁻¹·A_b·V⁻¹·A_c)`` for the terms A of V = ratio·anchor + I."""
        if start not in self._information:
            inverse = 1 / (1 + ratio * self._values)
            terms = (self._blocks * (ratio * np.sqrt(np.outer(inverse, inverse)))).reshape(len(self.seen), -1)
            border = ratio * self._blocks.diagonal(axis1=1, axis2=2) @ inverse**2
            self._information[start] = np.block(
                [[terms @ terms.T, border[:, None]], [border, inverse @ inverse]]
            )
        return self._information[start]

    def likeliest(self, z: Floats) -> Floats:
        """Each target's α_b, as the variance of the noise over that of the block's coefficients.

        From the likeliest multiple of the anchor, the variances θ take one step of Fisher scoring on the restricted
        likelihood (Rao's MINQUE), under a prior that keeps them positive. That needs no decomposition for a target.
        """
        ratios = _RATIOS * len(self._values) / max(int(self.seen.sum()), 1)
        variances = 1 + np.outer(ratios, self._values)
        noise = np.maximum(np.square(z) @ (1 / variances.T) / len(self._values), np.finfo(float).tiny)
        start = (len(self._values) * np.log(noise) + np.log(variances).sum(axis=1)).argmin(axis=1)
        a = z / variances[start] / np.sqrt(np.take_along_axis(noise, start[:, None], axis=1))
        seen = [np.maximum(np.vecdot(a @ block, a), 0) * ratios[start] for block in self._blocks]
        squares = np.column_stack([*seen, np.vecdot(a, a)])
        fisher, theta = np.array([self._fisher(k, ratios[k]) for k in start.tolist()]), np.ones(squares.shape)
        for _ in range(_UPDATES):
            theta = (theta * squares + 2 * _PRIOR) / (np.matvec(fisher, theta) + 4 * _PRIOR / (1 + theta))
        return self.traces * theta[:, -1:] / (theta[:, :-1] * ratios[start, None])
