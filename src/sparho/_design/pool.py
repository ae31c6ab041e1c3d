"""Copies of the columns that the working sets use, in the form that kernels read."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from .._kernels.columns import Columns
from .._kernels.dense import assign_slots
from .._kernels.jit import Floats, Ints
from .._kernels.lanes import Lanes
from .._kernels.narrow import FLOAT64, column_sizes, write_column
from .entries import subtract_shift
from .storage import ALL, Index, Storage, split_indices

#: Bytes of columns that are gathered from other machines.
GATHER_LIMIT = 64 * 2**30
_FIRST = 2**25  # The most numbers that a pool begins with.
_BATCH = 2**24  # Those that are read at a time.

#: Of (features, their offsets, data). It writes those columns there, and gives their `Columns.start`.
Writer = Callable[[Ints, Ints, Floats], Ints]


def _check_size(n_bytes: float, n_columns: int) -> None:
    if n_bytes > GATHER_LIMIT:
        raise MemoryError(
            f"the model needs {n_columns} columns of X on this machine, which take {n_bytes / 2**30:.0f} GiB, above "
            f"the limit of {GATHER_LIMIT >> 30} GiB. Use a sparser penalty, or a narrower type for X"
        )


class Pool:
    """Dense columns, of which column j takes sizes[j] numbers. The intercept's is first.

    When it is full, a new one takes only the columns in use. So what it has handed out stays valid.
    """

    def __init__(self, n: int, sizes: Ints, write: Writer, remote: bool = False) -> None:
        self._n, self._sizes, self._write, self._remote = n, sizes, write, remote
        self._total = int(sizes.sum())
        self._slot, self._feature = np.empty(len(sizes) + 1, np.int64), np.empty(len(sizes) + 1, np.int64)
        self._forget()
        self._allocate(0)

    def _forget(self) -> None:
        self._slot[:-1], self._slot[-1], self._used, self._end = -1, 0, 1, self._n

    def _allocate(self, needed: int) -> None:
        share = 1 if self._remote else 8  # Columns from elsewhere are dear to get again.
        least = max(min(self._total // share, _FIRST), 64 * self._total // len(self._sizes))
        # Past a quarter of X, make room for all of it: two large pools must never be alive together.
        room = self._total if 4 * needed > self._total else min(max(2 * needed, least), self._total)
        room = -(-(min(room, GATHER_LIMIT // 8) if self._remote else room) // self._n) * self._n
        self._columns = Columns(np.empty(self._n + room), np.zeros(len(self._slot), np.int64), self._n)
        self._columns.data[: self._n] = 1.0

    def _find_uncached_features(self, lanes: Lanes) -> Ints:
        old, self._used = self._used, assign_slots(lanes, self._slot, self._feature, self._used)
        return np.sort(self._feature[old : self._used])

    def __call__(self, lanes: Lanes) -> Columns:
        if not len(features := self._find_uncached_features(lanes)):
            return self._columns
        sizes = self._sizes[features]
        if self._end + sizes.sum() > len(self._columns.data):
            self._forget()
            sizes = self._sizes[features := self._find_uncached_features(lanes)]
            _check_size(8 * int(sizes.sum()) * self._remote, len(features))
            self._allocate(int(sizes.sum()))
        ends = self._end + sizes.cumsum()
        self._columns.start[features] = self._write(features, ends - sizes, self._columns.data)
        self._end = int(ends[-1])
        return self._columns


def create_column_cache(storage: Storage, shift: Floats, weights: Floats) -> Pool:
    """Each column stays in its own type. A row without weight holds the heaviest, so that nothing overflows there."""
    n, kinds = storage.shape[0], storage.kinds
    rows: Index = ALL if weights.all() else np.where(weights > 0, np.arange(n), weights.argmax())
    sizes = np.where(kinds == FLOAT64, n, column_sizes(kinds, n))

    def write(features: Ints, offsets: Ints, data: Floats) -> Ints:
        batch = _BATCH * (8 if storage.is_remote else 1) // int(sizes[features].max()) + 1
        for where, _ in split_indices(features, batch):
            for places, kind, lines, fill in storage.iterate_pieces(rows, features[where]):
                starts, centres = offsets[where][places].tolist(), shift[features[where][places]]
                for at, centre, gap, line in zip(starts, centres, fill, lines, strict=True):
                    if kind == FLOAT64:
                        np.subtract(line, centre, out=data[at : at + n])
                    else:
                        write_column(data, at, kind, centre, gap, line)
        return np.where(kinds[features] == FLOAT64, offsets, ~offsets)

    return Pool(n, sizes, write, storage.is_remote)


class SparsePool:
    """Z as a sparse matrix, in which only the columns that any lane has used have their entries."""

    def __init__(self, storage: Storage, shift: Floats, weights: Floats, counts: Ints) -> None:
        self._storage, self._shift, self._weights, self._counts = storage, shift, weights, counts
        n, p = storage.shape
        self._slot, self._feature, self._used = np.append(np.full(p, -1), 0), np.full(p + 1, p), 1
        self._adopt(
            sparse.csc_array((np.ones(n), np.arange(n), np.append(np.zeros(p + 1, int), n)), (n, p + 1))
        )

    def _adopt(self, matrix: sparse.csc_array) -> None:
        self._matrix = matrix
        self._columns = Columns(
            matrix.data, matrix.indptr.astype(np.int64), 0, matrix.indices.astype(np.uint32)
        )

    def __call__(self, lanes: Lanes) -> Columns:
        old, self._used = self._used, assign_slots(lanes, self._slot, self._feature, self._used)
        if self._used > old:
            _check_size(12 * self._counts[self._feature[: self._used]].sum(), self._used)
            features, ends = np.sort(self._feature[old : self._used]), np.zeros(len(self._slot) + 1, np.int64)
            new = subtract_shift(self._storage.block(ALL, features), self._shift[features])
            new.data *= self._weights[new.indices] > 0
            new.sort_indices()
            ends[features + 1] = np.diff(new.indptr)
            self._adopt(
                self._matrix + sparse.csc_array((new.data, new.indices, ends.cumsum()), self._matrix.shape)
            )
        return self._columns
