"""A dense design. A contiguous float64 X is read where it lies."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.columns import Columns
from .._kernels.dense import GROUP, TILE_SIZE, correlate_group, gather, sum_columns
from .._kernels.gram import TILE, extend_dense
from .._kernels.jit import Floats, Ints
from .._kernels.lanes import Lanes
from .._kernels.quadratic import Model
from .._threads import Threads
from .base import Design, check_shape
from .nonfinite import check_columns
from .numbers import Numbers
from .pool import Pool
from .spread import LEAST, correct_underflowed_std, is_rounding
from .storage import Index, split_indices

_CHUNK = 2**18  # Entries copied at a time.
_SLAB = 2**21  # Entries of X in one thread's share of a product.
_SPARSE_RATIO = 16  # The time to gather an entry of X, over that to multiply it where it lies.
_FAR = 1e3  # A mean this many spreads from 0 is removed in a copy, because products with X would cancel.


def extend_dense_gram(
    model: Model, lanes: Lanes, built: Ints, threads: Threads, slow: bool, whole: bool
) -> None:
    def extend(lo: int, hi: int) -> None:
        tile = np.empty((max(lanes.n_vars.tolist()) // model.stride + model.h.shape[1], TILE))
        extend_dense(lo, hi, tile, np.empty(TILE, np.uint32), model, lanes, built, whole)

    threads.run(extend, len(built), slow=slow)


class DenseColumns(Design):
    """A design whose working sets have dense columns."""

    def extend_gram(
        self, model: Model, lanes: Lanes, built: Ints, threads: Threads, slow: bool, whole: bool
    ) -> None:
        extend_dense_gram(model, lanes, built, threads, slow, whole)

    def count_entries(self, lanes: Lanes, stride: int) -> float:
        return max(lanes.n_vars.tolist()) // stride * self.n


class DenseDesign(DenseColumns):
    def __init__(self, X: Any, centre: bool, names: Any, sample_weight: Any) -> None:
        self.source = X = _checks.to_float64(X, "X")
        self.n, self.p = check_shape(X.shape)
        self.size, self.nbytes, self.names, self._centre = X.size, X.nbytes, names, centre
        self.weights = _checks.read_row_weights(sample_weight, self.n)
        self._weightless = np.flatnonzero(self.weights == 0)
        self._adopt(X if X.flags.forc and X.flags.aligned else X.copy())
        self.shift, spread = self._shift, self.spread[:-1]
        if (np.abs(self.shift) > _FAR * spread)[spread > 0].any():
            centred = X - self.shift
            centred[:, is_rounding(spread, self.shift)] = 0.0
            self._adopt(centred)
            self.shift = self.shift + self._shift
        if centre:
            self.mean = self.shift

    def _adopt(self, X: Floats) -> None:
        self._X = X = X.view()
        X.flags.writeable = False  # Also gives every caller's array the same compiled type.
        self._by_column = not X.flags.c_contiguous
        self._data = X.T if self._by_column else X
        # Sums about the heaviest row do not cancel, and are exactly 0 for a constant column.
        origin = X[self.weights.argmax()].copy() if self._centre else np.zeros(self.p)
        mean, square = self._compute_means_about(origin)
        mean *= self._centre
        self._shift, spread = origin + mean, np.sqrt(np.maximum(square - mean * mean, 0))
        if len(faint := np.flatnonzero(spread < LEAST)):
            spread[faint] = correct_underflowed_std(spread[faint], self._measure_extent(faint, origin[faint]))
        self.spread = np.append(spread, 1.0)

    def get_storage(self) -> tuple[Floats, bool, Floats]:
        """A C-contiguous array, whether it is Xᵀ and not X, and the shift that remains to be subtracted from it."""
        return self._data, self._by_column, self._shift

    def _compute_means_about(self, origin: Floats) -> Floats:
        """The weighted means of X - origin and of its square. Every row must be finite, whatever its weight."""
        sums = np.zeros((2, self.p))
        sum_columns(self._data, self._by_column, origin, sums[0], sums[1])
        check_columns(sums[1], self.source, self.names)
        if self.weights.min() < 1:
            sums[:] = 0.0
            for _, index in self._split_rows(np.arange(self.n), least=16):
                block = self._X[index] - origin
                sums[0] += self.weights[index] @ block
                sums[1] += self.weights[index] @ np.square(block, out=block)
        return sums / self.weights.sum()

    def _measure_extent(self, columns: Ints, origin: Floats) -> Floats:
        """The greatest distance from `origin` in these columns, among the rows with weight."""
        extent, step = np.zeros(len(columns)), _CHUNK // len(columns) + 1
        for lo in range(0, self.n, step):
            block = self._X[lo : lo + step, columns][self.weights[lo : lo + step] > 0]
            extent = np.maximum(extent, np.abs(block - origin).max(axis=0, initial=0.0))
        return extent

    def correlate(self, r: Floats, out: Floats, threads: Threads) -> None:
        total = out[:, -1] = r.sum(axis=1)
        if self._centre:  # Centring r has the effect of centring X.
            r = r - (total / self.weights.sum())[:, None] * self.weights
        slabs = 1 if self.size < _SLAB else min(2 * (self.size // _SLAB // 8 + 1), 1 + self.p // 512)

        def multiply(lo: int, hi: int) -> None:
            columns = slice(self.p * lo // slabs, self.p * hi // slabs)
            if len(r) > 3 * GROUP:  # With fewer rows, BLAS would spend longer packing X than multiplying.
                np.matmul(r, self._X[:, columns], out=out[:, columns])
                return
            # One row more than whole groups costs less alone than another group would.
            if grouped := len(r) - (len(r) % GROUP == 1):
                tile, ends = np.empty(TILE_SIZE), (columns.start, columns.stop)
                correlate_group(self._data, self._by_column, r[:grouped], *ends, tile, out)
            if grouped < len(r):
                np.matmul(r[-1], self._X[:, columns], out=out[-1, columns])

        threads.run(multiply, slabs)

    def _split_rows(self, rows: Ints, least: int = 1) -> Iterator[tuple[slice, Index]]:
        return split_indices(rows, max(_CHUNK // self.p, least))

    def compute_weighted_squares(self, weights: Floats) -> Floats:
        out = np.zeros((len(weights), self.p + 1))
        out[:, -1] = weights.sum(axis=1)
        for _, index in self._split_rows(np.arange(self.n), least=16):
            block = self._X[index] - self._shift
            out[:, :-1] += weights[:, index] @ np.square(block, out=block)
        return out

    def compute_augmented_gram(self, rows: Ints, weights: Floats, y: Floats) -> Floats:
        return Numbers(self._X).compute_augmented_gram(rows, weights, y, self._shift)

    def compute_kernel_matrix(self, weights: Floats) -> Floats:
        return Numbers(self._X).compute_kernel_matrix(weights, self._shift)

    def predict(self, rows: Ints, coef: Floats) -> Floats:
        used = (coef[:, :-1] != 0).any(axis=0).nonzero()[0]
        if _SPARSE_RATIO * len(used) < self.p and len(rows) * len(used) <= _CHUNK:
            return coef[:, used] @ (self._X[rows[:, None], used] - self._shift[used]).T + coef[:, -1:]
        out = np.empty((len(coef), len(rows)))
        for where, index in self._split_rows(rows):
            out[:, where] = coef[:, :-1] @ self._X[index].T
        return out + (coef[:, -1] - coef[:, :-1] @ self._shift)[:, None]

    def create_column_source(self) -> Callable[[Lanes], Columns]:
        return Pool(self.n, np.full(self.p, self.n), self._write)

    def _write(self, features: Ints, offsets: Ints, data: Floats) -> Ints:
        """Shifted, with 0 in the rows without weight."""
        new = data[offsets[0] : offsets[-1] + self.n].reshape(-1, self.n)
        gather(self._data, self._by_column, self._shift, features, new)
        new[:, self._weightless] = 0.0
        return offsets

    def table(self, columns: Columns, features: Ints) -> Floats:
        return columns.data.reshape(-1, self.n)[columns.start[features] // self.n]

    def products(self, columns: Columns, features: Ints, r: Floats) -> Floats:
        slots = columns.start[features] // self.n
        if slots.max() > 2 * len(slots):
            return super().products(columns, features, r)
        return (r @ columns.data.reshape(-1, self.n)[: slots.max() + 1].T)[:, slots]  # Spares a copy.
