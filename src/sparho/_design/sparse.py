"""A sparse design: one canonical CSC copy, never densified."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .. import _checks
from .._kernels.bundles import BUNDLE
from .._kernels.columns import Columns
from .._kernels.jit import Floats, Ints
from .._kernels.lanes import Lanes
from .._kernels.packs import PACK, packs
from .._kernels.products import as_packs, correlate_together
from .._kernels.quadratic import Model
from .._kernels.sparse_gram import extend_sparse
from .._threads import SERIAL, Threads
from .base import Design, check_shape
from .nonfinite import check_columns
from .spread import LEAST, correct_underflowed_std, is_rounding

_SLAB = 2**20  # About twice the entries in one thread's share of a product.
_EVERY = np.empty(0, np.uint32)


def to_dense(matrix: Any) -> Any:
    """For a small result that may be sparse, never for X."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def check_sparse(X: Any) -> Any:
    """X as float64 CSR, CSC or BSR with sound indices. It may share X's arrays, and X is not touched."""
    if X.format not in ("csr", "csc", "bsr", "coo"):
        X = X.tocoo()
    data = _checks.to_float64(X.data, "X")
    try:
        if X.format == "coo":
            return sparse.coo_array((data, X.coords), shape=X.shape).tocsc()
        X = type(X)((data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(
            f"X is a sparse matrix whose indices are out of range or corrupt: {error}"
        ) from error
    return X


class SparseColumns(Design):
    """A design whose working sets have sparse columns."""

    packs_lanes = True
    _counts: Ints  # Of each column's entries.

    def extend_gram(
        self, model: Model, lanes: Lanes, built: Ints, threads: Threads, slow: bool, whole: bool
    ) -> None:
        var, n_outputs = lanes.var[0, : lanes.n_vars[0] : model.stride], model.h.shape[1] // model.stride

        def extend(k: int) -> None:
            h, q = as_packs(model.h[:, :n_outputs], k), as_packs(model.q, k)
            extend_sparse(model.columns, h, q, var, int(built[0]), model.gram[k : k + PACK])

        if len(var) > built[0]:
            threads.run_packs(extend, len(built))
        built[:] = len(var)

    def count_entries(self, lanes: Lanes, stride: int) -> float:
        return float(self._counts[lanes.var[0, : max(lanes.n_vars.tolist()) : stride] % lanes.width].sum())


class SparseDesign(SparseColumns):
    def __init__(self, X: Any, centre: bool, names: Any, sample_weight: Any) -> None:
        self.source, self.names = X, names
        self.n, self.p = n, p = check_shape(X.shape)
        self.weights = _checks.read_row_weights(sample_weight, n)
        X = check_sparse(X).tocsc()
        ends = np.append(X.indptr.astype(np.int64), X.nnz + n)
        data, rows = np.append(X.data, np.ones(n)), np.append(X.indices, np.arange(n, dtype=X.indices.dtype))
        Z = sparse.csc_array((data, rows, ends.astype(rows.dtype) if ends[-1] < 2**31 else ends), (n, p + 1))
        del X
        Z.sum_duplicates()
        self._weightless = np.flatnonzero(self.weights == 0)
        if len(self._weightless):
            self._aside = Z[self._weightless]  # For `predict`.
            with np.errstate(over="ignore"):
                check_columns(self._aside.power(2).sum(axis=0), self.source, names)
            entries = slice(Z.indptr[p])
            Z.data[entries][self.weights[Z.indices[entries]] == 0] = 0.0
        Z.eliminate_zeros()
        self._counts = np.diff(Z.indptr)
        self.shift = self._shift_full_columns(Z) if centre else np.zeros(p)
        self._Z = Z
        indices = Z.indices.view(np.uint32) if Z.indices.itemsize == 4 else Z.indices.astype(np.uint32)
        self._columns = Columns(Z.data, Z.indptr.astype(np.int64), 0, indices)
        self.size, self.nbytes = Z.nnz, Z.data.nbytes + indices.nbytes
        self.spread = np.append(self._spread(centre), 1.0)

    @np.errstate(invalid="ignore", over="ignore")
    def _shift_full_columns(self, Z: Any) -> Floats:
        """Only a column with no zeros can have a mean far beyond its spread, and it can be shifted for free."""
        shift, shares = np.zeros(self.p), self.weights[self.weights > 0] / self.weights.sum()
        heaviest = shares.argmax()
        for j in np.flatnonzero(self._counts[:-1] == len(shares)):
            values = Z.data[Z.indptr[j] : Z.indptr[j + 1]]
            shift[j] = values[heaviest] + (values - values[heaviest]) @ shares
            values -= shift[j]
            if shift[j] and is_rounding(np.sqrt(np.square(values / shift[j]) @ shares), 1.0):
                values[:] = 0.0
        return shift

    @np.errstate(invalid="ignore", over="ignore")
    def _spread(self, centre: bool) -> Floats:
        shares, mean = (self.weights / self.weights.sum())[None], np.zeros((1, self.p + 1))
        square = self.compute_weighted_squares(shares)[0, :-1]
        check_columns(square, self.source, self.names)
        if centre:
            self.correlate(shares, mean, SERIAL)
            self.mean = mean[0, :-1] + self.shift
        variance = square - mean[0, :-1] ** 2
        spread = np.sqrt(variance * (variance > 1e-14 * square))
        if len(faint := np.flatnonzero((spread < LEAST) & (self._counts[:-1] > 0))):
            spread[faint] = correct_underflowed_std(
                spread[faint], abs(self._Z[:, faint]).max(axis=0).toarray().ravel()
            )
        return spread

    def correlate(self, r: Floats, out: Floats, threads: Threads) -> None:
        self._correlate(self._columns, r, out, threads)

    def _correlate(self, columns: Columns, r: Floats, out: Floats, threads: Threads) -> None:
        slabs = 2 * (self.size // _SLAB) + 1
        ends = np.append(
            np.searchsorted(columns.start, np.arange(slabs) * (self.size / slabs)), self.p + 1
        ).tolist()

        def multiply(lo: int, hi: int, k: int, group: Floats) -> None:
            correlate_together(
                ends[lo], ends[hi], k, columns, _EVERY, self.p + 1, group, out, False, packs(BUNDLE)
            )

        for k in range(0, len(r), PACK):
            threads.run(multiply, slabs, k, as_packs(r[:, None], k))

    def compute_weighted_squares(self, weights: Floats) -> Floats:
        out = np.empty((len(weights), self.p + 1))
        with np.errstate(over="ignore"):
            squared = self._columns._replace(data=np.square(self._columns.data))
        self._correlate(squared, weights, out, SERIAL)
        return out

    def compute_augmented_gram(self, rows: Ints, weights: Floats, y: Floats) -> Floats:
        width = self.p + 1
        w = np.bincount(rows, minlength=self.n) * weights
        gram, h = np.empty((width, width)), as_packs(w[None, None], 0)
        extend_sparse(self._columns, h, h[:0], np.arange(width, dtype=np.uint32), 0, gram[None])
        return self._augment_gram(gram, w, y)

    def compute_kernel_matrix(self, weights: Floats) -> Floats:
        columns = self._Z[:, (used := np.flatnonzero(weights))]
        return ((columns * weights[used]) @ columns.T).toarray()

    def predict(self, rows: Ints, coef: Floats) -> Floats:
        eta = self._Z @ coef.T
        if len(self._weightless):
            eta[self._weightless] = self._aside @ coef.T - coef[:, :-1] @ self.shift
        return eta[rows].T

    def create_column_source(self) -> Callable[[Lanes], Columns]:
        return lambda lanes: self._columns

    def table(self, columns: Columns, features: Ints) -> Any:
        return self._Z[:, features].T
