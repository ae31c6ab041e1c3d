"""Designs on any `Storage`. They ask it for passes, and for the columns of the working sets."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from .. import _checks
from .._kernels.columns import Columns, copy_columns
from .._kernels.jit import Floats, Ints
from .._kernels.lanes import Lanes
from .._kernels.quadratic import Model
from .._threads import SERIAL, Threads
from .base import Design, RowDesign, check_shape
from .dense import DenseColumns, extend_dense_gram
from .nonfinite import check_columns
from .pool import SparsePool, create_column_cache
from .sparse import SparseColumns
from .spread import LEAST, correct_underflowed_std, is_rounding
from .storage import ALL, Storage, split_indices

_ALLOWED = 2 * 2**30  # Up to these bytes, a solver gets the memory that it would beside a float64 X.
_TABLE = 2**20  # Entries widened at a time.


class StoredDesign(Design):
    """`source` is what `storage` wraps, if users know it in that form."""

    def __init__(
        self, storage: Storage, centre: bool, names: Any, sample_weight: Any, source: Any = None
    ) -> None:
        self.n, self.p = n, _ = check_shape(storage.shape)
        self.names, self.weights = names, _checks.read_row_weights(sample_weight, n)
        self._storage = storage = storage.fill_missing(self.weights)
        self.source, self.is_remote = storage if source is None else source, storage.is_remote
        self._counts = np.append(storage.counts(), n)
        self.size = int(self._counts[:-1].sum())
        self.nbytes = max(min(8 * self.size, _ALLOWED), 0 if storage.is_remote else storage.nbytes)
        self._measure(centre, self._counts[:-1] == n)

    @np.errstate(invalid="ignore", over="ignore")
    def _measure(self, centre: bool, full: Any) -> None:
        """Only `full` columns are shifted. Sums about the heaviest row are exactly 0 for a constant one."""
        storage, shares, origin = self._storage, self.weights / self.weights.sum(), np.zeros(self.p)
        if centre and full.any():
            row = storage.block(self.weights.argmax(keepdims=True), ALL)
            origin = np.where(full, row.toarray() if storage.is_sparse else row, 0.0)[0].astype(np.float64)
        # A NaN or infinity spoils the sums even in a row without weight.
        square = storage.correlate(shares[None], origin, True, SERIAL)[0]
        check_columns(square, storage, self.names)
        mean = storage.correlate(shares[None], origin, False, SERIAL)[0] if centre else origin
        variance = square - mean * mean
        self.shift = (origin + mean) * full
        if centre:
            self.mean = origin + mean
        spread = np.sqrt(variance * (variance > 1e-14 * square * ~full))
        spread[is_rounding(spread, self.shift)] = 0.0
        if (faint := square < LEAST**2).any():
            # Squares may have underflowed. A sum with random factors is about as large as the largest entry.
            probe = np.random.default_rng(0).uniform(-1, 1, (1, self.n)) * (self.weights > 0)
            extent = np.abs(storage.correlate(probe, origin, False, SERIAL)[0])
            spread[faint] = correct_underflowed_std(spread[faint], extent[faint])
        self.spread = np.append(spread, 1.0)

    def correlate(self, r: Floats, out: Floats, threads: Threads) -> None:
        out[:, :-1], out[:, -1] = self._storage.correlate(r, self.shift, False, threads), r.sum(axis=1)

    def compute_weighted_squares(self, weights: Floats) -> Floats:
        return np.column_stack(
            [self._storage.correlate(weights, self.shift, True, SERIAL), weights.sum(axis=1)]
        )

    def compute_augmented_gram(self, rows: Ints, weights: Floats, y: Floats) -> Floats:
        return self._storage.compute_augmented_gram(rows, weights, y, self.shift)

    def compute_kernel_matrix(self, weights: Floats) -> Floats:
        return self._storage.compute_kernel_matrix(weights, self.shift)

    def predict(self, rows: Ints, coef: Floats) -> Floats:
        return self._storage.combine(coef[:, :-1], self.shift, rows) + coef[:, -1:]


class StoredDense(StoredDesign, DenseColumns):
    def create_column_source(self) -> Callable[[Lanes], Columns]:
        return create_column_cache(self._storage, self.shift, self.weights)

    def table(self, columns: Columns, features: Ints) -> Floats:
        copy_columns(columns, np.array(features, np.int64), out := np.empty((len(features), self.n)))
        return out

    def products(self, columns: Columns, features: Ints, r: Floats) -> Floats:
        parts = split_indices(features, _TABLE // self.n + 1)
        return np.hstack([r @ self.table(columns, features[where]).T for where, _ in parts])


class StoredSparse(StoredDesign, SparseColumns):
    def create_column_source(self) -> Callable[[Lanes], Columns]:
        return SparsePool(self._storage, self.shift, self.weights, self._counts)

    def table(self, columns: Columns, features: Ints) -> Any:
        rows = columns.rows.view(np.int32)
        return sparse.csc_array((columns.data, rows, columns.start), (self.n, self.p + 1))[:, features].T


class StoredRows(StoredDesign, RowDesign):
    """Tall data on other machines. Its rows stay there, and each part of them adds its share of a Gram matrix."""

    @cached_property
    def with_columns(self) -> Design:
        design = object.__new__(StoredDense)
        vars(design).update(vars(self))
        return design

    def combine(self, coef: Floats, threads: Threads) -> Floats:
        eta = self.predict(np.arange(self.n), coef)
        eta[:, self.weights == 0] = 0.0
        return eta

    def table(self, columns: Columns, features: Ints) -> Floats:
        table, own = np.ones((len(features), self.n)), features < self.p
        table[own] = (self._storage.block(ALL, features[own]) - self.shift[features[own]]).T * (
            self.weights > 0
        )
        return table

    def extend_gram(
        self, model: Model, lanes: Lanes, built: Ints, threads: Threads, slow: bool, whole: bool
    ) -> None:
        sizes = lanes.n_vars // model.stride
        if (sizes > built).any():
            task = partial(
                _compute_row_gram, self.shift, lanes, model.stride, built.copy(), model.h.shape[1], whole
            )
            grams = self._storage.sum_over_rows(task, np.hstack([model.h, model.q]).reshape(-1, self.n))
            for gram, new, old, m in zip(model.gram, grams, built, sizes, strict=True):
                gram[old:m, :m], gram[:old, old:m] = new[old:m, :m], new[:old, old:m]
        built[:] = sizes

    def count_entries(self, lanes: Lanes, stride: int) -> float:
        """Those of one call here. A Gram matrix that grew in bands would read X for each."""
        return max(lanes.n_vars.tolist()) / stride


def _compute_row_gram(
    shift: Floats,
    lanes: Lanes,
    stride: int,
    built: Ints,
    n_outputs: int,
    whole: bool,
    part: Storage,
    both: Floats,
) -> Floats:
    # Arrays that have travelled may be read-only, which would be another compiled type.
    lanes = Lanes._make(np.array(field) if isinstance(field, np.ndarray) else field for field in lanes)
    size, columns = (
        max(lanes.n_vars.tolist()) // stride,
        create_column_cache(part, shift, np.ones(part.shape[0]))(lanes),
    )
    h, q = (
        np.array(table, order="C")
        for table in np.hsplit(both.reshape(len(built), -1, columns.length), [n_outputs])
    )
    model = Model(np.zeros((len(built), size, size)), stride, columns, h, q)
    extend_dense_gram(model, lanes, built.copy(), SERIAL, False, whole)
    return model.gram
