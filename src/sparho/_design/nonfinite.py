"""The error for NaN or infinity in X, which names every affected column with its row count.

Callers detect the problem from a sum that they compute anyway, so valid data is never scanned here.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .. import _checks
from .._kernels.jit import Floats, Ints
from .storage import ALL, Storage, split_indices

_BLOCK_SIZE = 2**20  # Entries that are read at a time.


class NonFiniteError(ValueError):
    """X has NaN, infinity or a value whose square overflows."""


def count_nonfinite(X: Any) -> Ints:
    """The number of rows with NaN, and with infinity, in each column of an array, sparse matrix or storage."""
    row_count, column_count = X.shape
    if sparse.issparse(X):
        entries = sparse.coo_array(X, copy=True)
        entries.sum_duplicates()
        masks = np.isnan(entries.data), np.isinf(entries.data)
        return np.array([np.bincount(entries.col[mask], minlength=column_count) for mask in masks])
    if isinstance(X, Storage):
        return X.sum_over_rows(_count_in_storage, np.zeros((1, row_count), bool)).astype(np.int64)
    return _count_in_blocks(X.__getitem__, X.shape)


def _count_in_storage(storage: Storage, _: Floats) -> Any:
    if storage.is_sparse:
        return count_nonfinite(storage.block(ALL, ALL))
    return _count_in_blocks(partial(storage.block, columns=ALL), storage.shape)


def _count_in_blocks(read_rows: Any, shape: tuple[int, int]) -> Ints:
    counts = np.zeros((2, shape[1]), np.int64)
    for rows, _ in split_indices(np.arange(shape[0]), _BLOCK_SIZE // shape[1] + 1):
        block = read_rows(rows)
        counts[0] += np.isnan(block).sum(axis=0)
        counts[1] += np.isinf(block).sum(axis=0)
    return counts


def describe_nonfinite(counts: Ints, names: Any) -> str:
    """The message for the result of `count_nonfinite`."""
    clauses = [
        f"{kind} in {_checks.format_column_counts(row_counts, names)}"
        for kind, row_counts in zip(("NaN (missing values)", "infinity"), counts, strict=True)
        if row_counts.any()
    ]
    return f"X contains {'; and '.join(clauses)}. Replace those values, or drop their rows or columns"


def reject_nonfinite(X: Any, names: Any) -> None:
    """Scan X, and raise if it has NaN or infinity."""
    counts = count_nonfinite(X)
    if counts.any():
        raise NonFiniteError(describe_nonfinite(counts, names)) from None


def check_columns(squares: Floats, X: Any, names: Any) -> None:
    """Reject X unless `squares`, the sum of squares of each column, is finite."""
    is_finite = np.isfinite(squares)
    if not is_finite.all():
        reject_nonfinite(X, names)
        label = _checks.get_column_label(names, int(is_finite.argmin()))
        raise NonFiniteError(f"X contains a value too large to square in column {label}")
