"""A sparse matrix as a storage, for the chunks of an array that lies elsewhere."""

from typing import Any

import numpy as np
from scipy import sparse

from .._kernels.jit import Floats, Ints
from .._kernels.narrow import FLOAT64
from .._threads import Threads
from .sparse import check_sparse
from .storage import ALL, Index, Storage


def subtract_shift(matrix: Any, shift: Floats) -> Any:
    """A CSC matrix less `shift`, which must be 0 for a column that does not store every row."""
    data = matrix.data - np.repeat(shift, np.diff(matrix.indptr))
    return sparse.csc_array((data, matrix.indices, matrix.indptr), matrix.shape)


class Entries(Storage):
    """Only a column that stores every row can have a shift."""

    is_sparse = True

    def __init__(self, X: Any) -> None:
        self._matrix = sparse.csc_array(check_sparse(X), copy=X.format in ("csc", "bsr"))
        self._matrix.sum_duplicates()
        self.shape, self.nbytes = X.shape, 12 * self._matrix.nnz

    @property
    def kinds(self) -> Ints:
        return np.full(self.shape[1], FLOAT64)

    def counts(self) -> Ints:
        return np.diff(self._matrix.indptr).astype(np.int64)

    @np.errstate(invalid="ignore", over="ignore")
    def correlate(self, r: Floats, shift: Floats, squared: bool, threads: Threads) -> Floats:
        matrix = subtract_shift(self._matrix, shift)
        return r @ (matrix.power(2) if squared else matrix)

    def block(self, rows: Index, columns: Index) -> Any:
        return self._matrix[:, columns][rows]

    def select(self, rows: Index, columns: Index) -> Entries:
        return Entries(self.block(rows, columns))

    def combine(self, coef: Floats, shift: Floats, rows: Ints) -> Floats:
        return (subtract_shift(self._matrix, shift) @ coef.T)[rows].T

    def compute_augmented_gram(self, rows: Ints, weights: Floats, y: Floats, shift: Floats) -> Floats:
        border = sparse.csc_array(np.vstack([np.ones(self.shape[0]), y]).T)
        table = sparse.hstack([subtract_shift(self._matrix, shift), border], "csr")[rows]
        return ((table.T * weights[rows]) @ table).toarray()

    def compute_kernel_matrix(self, weights: Floats, shift: Floats) -> Floats:
        used = np.flatnonzero(weights)
        columns = subtract_shift(self.block(ALL, used), shift[used])
        return ((columns * weights[used]) @ columns.T).toarray()
