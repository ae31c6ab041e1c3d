"""A factor of the system on a support that has more variables than X has rows.

With H = XᵀRᵀRX and D the penalty's Hessian, Woodbury's identity gives

    (H + D)⁻¹ = D⁻¹ - D⁻¹·XᵀRᵀ·K⁻¹·RX·D⁻¹,        K = I + R·X·D⁻¹·Xᵀ·Rᵀ,

and K has one row for each row and output of the data. On each block D⁻¹ = diag(w) + v·vᵀ. The dear part of K,
X·diag(w)·Xᵀ, does not depend on the row weights, and a ridge penalty only scales it, so it is kept and mended.

D is raised to a small share of A's diagonal where it is less, as for an unpenalised variable. With that and
the cancellation in the formula, a solve may have only a few digits, so it serves as a step or as a preconditioner.

A Hessian W in η that couples the rows has no handy R. There RᵀK⁻¹R = (I + W·X·D⁻¹·Xᵀ)⁻¹·W, by an LU factor.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, lu_factor, lu_solve

from .._design import to_dense
from .._kernels.cholesky import RANK_TOLERANCE
from .._kernels.jit import Floats, Ints
from .._kernels.lanes import Lanes
from . import costs
from .hessians import ColumnHessian, Hessian
from .krylov import Mask
from .support import Support

_UNPENALISED = 1e3  # Raises D further where it is 0, which balances that error with rounding.
_SAME = 1e-12  # Weights that differ by less than this share are equal but for rounding.
_CHUNK = 2**20  # Entries of X that are copied at a time.

Table = Callable[[Ints], Any]  # Columns of X as the rows of a dense or sparse matrix.


class Products(NamedTuple):
    """X·diag(weights[t])·Xᵀ for each output t. `lost` is the trace that was taken away since they were made."""

    weights: Floats
    matrices: Floats
    lost: float


def _mended(old: Products | None, weights: Floats, table: Table, n: int) -> Products:
    """From `old` if that saves half of the work, and what it has lost does not swamp the rest."""
    change, matrices, lost = weights, None, 0.0
    if old is not None and (common := (old.weights > 0) & (weights > 0)).any():
        ratio = weights.flat[common.argmax()] / old.weights.flat[common.argmax()]
        difference = weights - ratio * old.weights
        difference[np.abs(difference) <= _SAME * weights] = 0.0
        if 2 * np.count_nonzero(difference) < np.count_nonzero(weights):
            change, matrices, lost = difference, ratio * old.matrices, ratio * old.lost
    matrices = np.zeros((len(weights), n, n)) if matrices is None else matrices
    for matrix, row in zip(matrices, change, strict=True):
        for sign in (1, -1):
            features = np.flatnonzero(sign * row > 0)
            for lo in range(0, len(features), step := _CHUNK // n + 1):
                part = table(features[lo : lo + step]) * np.sqrt(sign * row[features[lo : lo + step], None])
                product = to_dense(part.T @ part)
                matrix += sign * product
                lost += (sign < 0) * product.trace()
    worn = lost > matrices.trace(axis1=1, axis2=2).sum()
    return _mended(None, weights, table, n) if worn else Products(weights, matrices, lost)


class Root(NamedTuple):
    """R = (I - lean·leanᵀ)·diag(size) on each row's outputs, and then a projection that removes `level`."""

    size: Floats  # (output, row)
    lean: Floats | None
    level: Floats | None

    @classmethod
    def of(cls, h: Floats, q: Floats, centred: bool) -> Root:
        """With RᵀR = diag(h) - q·qᵀ, less what an intercept can absorb if `centred`."""
        size, lean, level = np.sqrt(h), None, None
        if len(q):
            lean = np.divide(q, size, out=np.zeros(q.shape), where=size > 0)
            lean /= np.sqrt(1 + np.sqrt(np.maximum(1 - np.square(lean).sum(axis=0), 0)))
        if centred:
            level = size / np.sqrt(np.maximum(h.sum(axis=1, keepdims=True), np.finfo(float).tiny))
        return cls(size, lean, level)

    def project(self, x: Floats) -> Floats:
        """The symmetric factor of R, applied in place to the last two axes."""
        if self.lean is not None:
            x -= self.lean * (self.lean * x).sum(axis=-2, keepdims=True)
        if self.level is not None:
            x -= self.level * np.vecdot(x, self.level)[..., None]
        return x


def _by_root(root: Root, matrix: Floats) -> Callable[[Floats], Floats]:
    size = root.size.size
    for _ in range(2):
        matrix = root.project(matrix.reshape(size, *root.size.shape) * root.size).reshape(size, size).T
    # Rounding is a share of the largest entries, and must not make K indefinite.
    matrix.flat[:: size + 1] += 1 + 1e-15 * size * matrix.diagonal().max(initial=0.0)
    lower = lapack.dpotrf(matrix, lower=True, overwrite_a=True, clean=False)[0]

    def apply(eta: Floats) -> Floats:
        z = lapack.dpotrs(lower, root.project(eta * root.size).ravel(), lower=True)[0]
        return root.project(z.reshape(root.size.shape)) * root.size

    return apply


def _by_coupling(times: Callable[[Floats], Floats], matrix: Floats) -> Callable[[Floats], Floats]:
    factor = lu_factor(times(matrix).T + np.eye(len(matrix)), overwrite_a=True, check_finite=False)
    return lambda eta: lu_solve(factor, times(eta)[0], check_finite=False)[None]


class _Factor(NamedTuple):
    apply: Callable[[Floats], Floats]  # RᵀK⁻¹R, on an η of the shape (output, row).
    rows: Ints  # Those with weight.
    h: Floats  # With `w`, what it was made from.
    w: Floats


class Dual:
    """The factors of all lanes, and the products that outlast them."""

    def __init__(self, separable: bool) -> None:
        self._separable = separable
        self._products: dict[int, Products] = {}
        self._factors: dict[tuple[int, bool], _Factor] = {}

    def cost(self, hessian: Hessian, support: int) -> float:
        _, n_outputs, n_rows = hessian.model.h.shape
        return costs.dual_cost(n_outputs, n_rows, support, mended=self._separable and bool(self._products))

    def inverse(self, support: Support, wanted: Mask) -> Callable[[Floats], Floats]:
        """A function that applies A⁻¹ in the wanted lanes, and gives 0 in the others."""
        faces, free, lanes, hessian = (
            support.faces,
            support.free & wanted[:, None],
            support.only(wanted),
            support.hessian,
        )
        assert isinstance(hessian, ColumnHessian)
        support.counts[wanted, 2] += hessian.model.h[0].size
        least = np.divide(RANK_TOLERANCE, faces.inverse, out=np.ones(free.shape), where=free)
        own = np.maximum(faces.ridge, np.where(faces.ridge + faces.bend > 0, least, _UNPENALISED * least))
        w, v = free / (own + faces.bend), np.zeros(free.shape)
        if support.owner is not None:  # The sum is 1 - bend·Σ w·u², in a form that does not cancel.
            rest = support.sum_blocks(faces.unit**2 * np.where(free, own * w, 1.0))
            v = np.sqrt(np.divide(faces.bend, rest, out=v, where=faces.bend > 0)) * w * faces.unit
        raised = free & (own > faces.ridge + faces.bend)  # Such a w is huge, and does not follow the others.
        for k in np.flatnonzero(wanted).tolist():
            m, scale = lanes.n_vars[k], faces.scale[k]
            owner = None if support.owner is None else support.owner[k]
            self._factorise(
                hessian, k, lanes.var[k, :m], (w[k] * scale**2)[:m], raised[k, :m], v[k] * scale, owner
            )
        return partial(self._divide, hessian, support, lanes, w, v)

    def _factorise(
        self, hessian: ColumnHessian, k: int, var: Any, w: Floats, raised: Mask, v: Floats, owner: Ints | None
    ) -> None:
        model, old = hessian.model, self._factors.get((k, hessian.whole))
        (n_outputs, n), width = model.h.shape[1:], hessian.design.p + 1
        weights = np.zeros(n_outputs * width)
        weights[var] = w
        if old is not None and old.h is model.h and owner is None and np.array_equal(old.w, weights):
            return
        kept = weights.copy()
        kept[var[raised]] = 0.0
        start = self._products.get(k) or self._products.get(k - 1)  # Folds often have the same weights.
        self._products[k] = products = _mended(start, kept.reshape(n_outputs, width), hessian.table, n)
        rows = np.flatnonzero(model.h[k].any(axis=0) | hessian.whole)
        matrix: Floats = np.zeros((n_outputs, len(rows), n_outputs, len(rows)))
        for t, product in enumerate(products.matrices):
            matrix[t, :, t] = product.take(rows, axis=0).take(rows, axis=1)
        size = n_outputs * len(rows)
        for at, values, term in ((raised, np.sqrt(w), np.arange(len(w))), (v[: len(w)] != 0, v, owner)):
            if len(at := np.flatnonzero(at)) and term is not None:
                output, feature = np.divmod(var[at].astype(np.int64), width)
                term = np.unique(term[at], return_inverse=True)[1]
                shape = ((term[-1] + 1) * n_outputs, len(at))
                mix = sparse.csr_array((values[at], (term * n_outputs + output, np.arange(len(at)))), shape)
                images = to_dense(mix @ hessian.table(feature))[:, rows].reshape(-1, size)
                matrix += (images.T @ images).reshape(matrix.shape)
        if hessian.whole and hessian.coupling is not None:
            apply = _by_coupling(partial(hessian.coupling.lane_times, k), matrix.reshape(n, n))
        else:
            apply = _by_root(Root.of(model.h[k][:, rows], model.q[k][:, rows], hessian.centred), matrix)
        self._factors[k, hessian.whole] = _Factor(apply, rows, model.h, weights)

    def _divide(
        self, hessian: ColumnHessian, support: Support, lanes: Lanes, w: Floats, v: Floats, given: Floats
    ) -> Floats:
        def by_penalty(x: Floats) -> Floats:
            return w * x + v * support.sum_blocks(v * x)

        eta = hessian.combine(lanes, by_penalty(given) * support.faces.scale)
        pulled = np.zeros(eta.shape)
        for k in np.flatnonzero(lanes.n_vars).tolist():
            apply, rows, _, _ = self._factors[k, hessian.whole]
            if len(rows):
                pulled[k][:, rows] = apply(eta[k][:, rows])
        return by_penalty(given - hessian.correlate(lanes, pulled, given.shape[1]) * support.faces.scale)
