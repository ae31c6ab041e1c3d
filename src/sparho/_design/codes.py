"""A table of numbers and of the codes of factors, which stands for the matrix with an indicator for each level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels.jit import Floats, Ints

# Products of all pairs of up to this many columns cost no more than a solve's sweeps, on this many rows for each
# feature. The most features are those whose Gram matrix a single lane has room for.
_MOST_COLUMNS, _ROWS_PER_FEATURE, _MOST_FEATURES = 64, 20, 5000


@dataclass(frozen=True, eq=False)
class Coded:
    """Each column holds numbers, or if it has `levels` each row's place among those, which may be -1 for none."""

    columns: Sequence[Any]
    levels: Sequence[int]

    @property
    def starts(self) -> Ints:
        """Each column's first feature, and the number of all."""
        return np.cumsum([0, *np.maximum(self.levels, 1)])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), int(self.starts[-1])

    @property
    def is_tall(self) -> bool:
        n, p = self.shape
        return len(self.columns) <= _MOST_COLUMNS and p <= min(n / _ROWS_PER_FEATURE, _MOST_FEATURES)

    def toarray(self) -> Floats:
        matrix = np.empty(self.shape[::-1])
        for column, count, block in zip(
            self.columns, self.levels, np.split(matrix, self.starts[1:-1]), strict=True
        ):
            block[:] = column == np.arange(count)[:, None] if count else column
        return matrix.T

    def tocsc(self, features: Ints | None = None) -> Any:
        """All features, or some that are listed in rising order."""
        (n, p), starts, blocks = self.shape, self.starts, []
        wanted = np.isin(np.arange(p), np.arange(p) if features is None else features)
        for column, count, own in zip(self.columns, self.levels, np.split(wanted, starts[1:-1]), strict=True):
            if not count:
                blocks += [sparse.csc_array(column[:, None])] if own[0] else []
            elif own.any():
                rows = np.flatnonzero(np.append(own, False)[column]).astype(np.int32)
                places = own.cumsum(dtype=np.int32)[column[rows]] - 1
                blocks.append(sparse.csc_array((np.ones(len(rows)), (rows, places)), (n, own.sum())))
        return sparse.hstack(blocks, "csc") if blocks else sparse.csc_array((n, 0))

    def __getitem__(self, rows: Any) -> Any:
        """Some rows, as a sparse matrix."""
        return Coded([column[rows] for column in self.columns], self.levels).tocsc()
