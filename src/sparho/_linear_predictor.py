"""The linear predictor of new rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ._design import Storage, check_sparse
from ._design.nonfinite import reject_nonfinite
from ._kernels.jit import Floats

_LARGE = 2**14  # Multiplications below which finding the support costs more than it saves.
_CAST = 2**16  # Entries made float64 at a time, so that the copy stays in cache.


class Linear(NamedTuple):
    coef: Floats  # Like `coef_`.
    intercept: Any
    names: Any  # Of the features, or None.

    def of(self, X: Any, offset: Floats | None = None) -> Floats:
        """X·coefᵀ + intercept + offset. Every column must be finite, whatever its coefficient."""
        coef, columns = self.coef.T, X
        with np.errstate(invalid="ignore", over="ignore"):
            if sparse.issparse(X):
                X = columns = check_sparse(X)
            elif _can_skip_columns(X, coef):
                support = np.flatnonzero(coef.reshape(len(coef), -1).any(axis=1))
                if 4 * len(support) < len(coef) and _has_finite_sums(X):
                    columns, coef = X[:, support], coef[support]
            eta = _compute_product(columns, coef)
        if not np.isfinite(eta).all():  # 0·NaN and 0·∞ are NaN too.
            reject_nonfinite(X, self.names)
            raise ValueError("X has values so large that the prediction overflows")
        return eta + self.intercept if offset is None else eta + self.intercept + offset.reshape(eta.shape)


def _can_skip_columns(X: Any, coef: Floats) -> bool:
    """A cast or several outputs cost more than one look at an array. Otherwise the product is that look."""
    dear = isinstance(X, np.ndarray) and (X.dtype != np.float64 or coef.size > len(coef))
    return dear and len(X) * coef.size > _LARGE


def _compute_product(X: Any, coef: Floats) -> Floats:
    if isinstance(X, Storage):
        eta = X.combine(np.atleast_2d(coef.T), np.zeros(len(coef)), np.arange(X.shape[0]))
        return eta.T if coef.ndim == 2 else eta[0]
    if X.dtype == np.float64 or sparse.issparse(X):
        return X @ coef
    step = _CAST // (X.shape[1] + 1) + 1
    return np.concatenate([X[lo : lo + step].astype(np.float64) @ coef for lo in range(0, len(X) or 1, step)])


def _has_finite_sums(X: Any) -> bool:
    return X.dtype.kind != "f" or bool(np.isfinite(X @ np.ones(X.shape[1], X.dtype)).all())
