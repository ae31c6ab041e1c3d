"""A Dask array as a `Storage`. Each reading is one graph, so Dask recomputes whatever a lost worker held."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import distributed  # noqa: F401
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from scipy import sparse

from .._design import ALL, Index, Numbers, Storage
from .._design.storage import convert_to_slice, split_indices
from .._kernels.jit import Floats, Ints
from .._threads import SERIAL, Threads, check_time
from .arrays import check_table, read_chunk, rechunk_by_rows, require_known_shape

#: Bytes up to which an array is fitted in memory. Each pass over it would cost more than that whole fit.
SMALL = 2**25
_GATHERED = 2**25  # Entries that are brought here at a time for products of rows.
_ADDED = 32  # Results of a pass that one task adds up. Gram matrices are too large for so many.


def _wrap_in_chunk(task: Callable[..., Any], meta: Any, chunk: Any, *tables: Any) -> Any:
    """A result as a chunk of one object. Dask adds those up like numbers."""
    if sparse.issparse(chunk) != sparse.issparse(meta) or not np.can_cast(chunk.dtype, meta.dtype):
        raise ValueError(
            f"X is declared to have chunks of {type(meta).__name__} and {meta.dtype}, but has one of "
            f"{type(chunk).__name__} and {chunk.dtype}; correct the dtype or meta where X is made"
        )
    box = np.empty((1, 1), object)
    box[0, 0] = task(read_chunk(chunk), *tables)
    return box


def _correlate_chunk(squared: bool, chunk: Storage, r: Floats, shift: Floats) -> Floats:
    return chunk.correlate(r, shift[0], squared, SERIAL)


def _combine(chunk: Storage, table: Floats) -> Floats:
    return chunk.combine(table[:-1], table[-1], np.arange(chunk.shape[0]))


def _read_chunk_block(chunk: Storage, rows: Any, columns: Any) -> Any:
    return chunk.block(ALL if rows.all() else np.flatnonzero(rows), np.flatnonzero(columns))


def _compute_chunk_moments(shift: Floats, chunk: Storage, table: Floats) -> Floats:
    return chunk.compute_augmented_gram(np.flatnonzero(table[0]), table[0], table[1:], shift)


class DaskStorage(Storage):
    is_remote = True

    def __init__(self, X: Any) -> None:
        self._X = X = check_table(X)
        self.is_sparse, self._dtype = sparse.issparse(X._meta), Numbers(np.empty((1, 1), X.dtype)).array.dtype
        self.shape, self.nbytes = X.shape, X.size * self._dtype.itemsize

    def _grid(
        self, task: Callable[..., Any], by_rows: Any = None, by_columns: Any = None, X: Any = None
    ) -> Any:
        """`task` of each chunk and its parts of these tables, lazily. They are cut along their last axis.

        The parts are in the graph, and not scattered, so that they outlive a worker. A key costs the scheduler about
        as long as a pass over 20 MB, so only a part that chunks share gets one.
        """
        X, name, cuts = self._X if X is None else X, f"sparho-{uuid4().hex}", {}
        graph: dict[Any, Any] = {}
        for axis, table in enumerate((by_rows, by_columns)):
            if table is not None:
                parts = np.split(np.atleast_2d(table), np.cumsum(X.chunks[axis][:-1]), axis=1)
                cuts[axis] = [DataNode((f"{name}-table", axis, k), part) for k, part in enumerate(parts)]
                if X.numblocks[1 - axis] > 1:
                    graph |= {node.key: node for node in cuts[axis]}
                    cuts[axis] = [node.ref() for node in cuts[axis]]
        boxed = partial(_wrap_in_chunk, task, X._meta)
        for at in np.ndindex(X.numblocks):
            own = (parts[at[axis]] for axis, parts in cuts.items())
            graph[name, *at] = Task((name, *at), boxed, TaskRef((X.name, *at)), *own)
        chunks = tuple((1,) * count for count in X.numblocks)
        return da.Array(
            HighLevelGraph.from_collections(name, graph, [X]), name, chunks, meta=np.empty((0, 0), object)
        )

    def _find_chunks(self, axis: int, wanted: Any) -> Ints:
        return np.flatnonzero(np.logical_or.reduceat(wanted, np.cumsum((0, *self._X.chunks[axis][:-1]))))

    @property
    def kinds(self) -> Ints:
        return Numbers(np.empty((1, self.shape[1]), self._dtype)).kinds

    def counts(self) -> Ints:
        return self._counts if self.is_sparse else super().counts()

    @cached_property
    def _counts(self) -> Ints:
        return _sum_chunks(self._grid(lambda chunk: chunk.counts()), axis=0)

    def correlate(self, r: Floats, shift: Floats, squared: bool, threads: Threads) -> Floats:
        check_time()  # Never in `block`, which would leave a pool without columns that it counts as there.
        return _sum_chunks(self._grid(partial(_correlate_chunk, squared), r, shift), axis=0)

    def combine(self, coef: Floats, shift: Floats, rows: Ints) -> Floats:
        if not len(used := self._find_chunks(1, coef.any(axis=0))):
            return np.zeros((len(coef), len(rows)))
        grid = self._grid(_combine, None, np.vstack([coef, shift])).blocks[:, used]
        return _sum_chunks(grid, axis=1)[:, rows]

    def block(self, rows: Index, columns: Index) -> Any:
        places = [np.arange(size)[index] for size, index in zip(self.shape, (rows, columns), strict=True)]
        if not all(map(len, places)):
            return np.empty((len(places[0]), len(places[1])), self._dtype)
        masks = [np.bincount(own, minlength=size) > 0 for own, size in zip(places, self.shape, strict=True)]
        grid = self._grid(_read_chunk_block, *masks)
        parts = _compute_graph(
            grid.blocks[self._find_chunks(0, masks[0])].blocks[:, self._find_chunks(1, masks[1])]
        )
        table = sparse.block_array(parts, format="csc") if self.is_sparse else np.block(parts.tolist())
        table = table if self.is_sparse else table.astype(self._dtype, copy=False)
        order = [mask.cumsum()[own] - 1 for mask, own in zip(masks, places, strict=True)]
        return table[convert_to_slice(order[0]), :][:, convert_to_slice(order[1])]

    def select(self, rows: Index, columns: Index) -> Storage:
        return DaskStorage(self._X[rows][:, columns])

    def sum_over_rows(self, task: Callable[[Storage, Floats], Floats], table: Floats) -> Floats:
        check_time()
        return _compute_graph(self._grid(task, table, X=rechunk_by_rows(self._X)).sum(keepdims=True))[0, 0]

    def compute_augmented_gram(self, rows: Ints, weights: Floats, y: Floats, shift: Floats) -> Floats:
        table = np.vstack([np.bincount(rows, minlength=len(weights)) * weights, y])
        return self.sum_over_rows(partial(_compute_chunk_moments, shift), table)

    def compute_kernel_matrix(self, weights: Floats, shift: Floats) -> Floats:
        out = np.zeros((self.shape[0], self.shape[0]))
        for _, columns in split_indices(np.flatnonzero(weights), _GATHERED // self.shape[0] + 1):
            out += read_chunk(self.block(ALL, columns)).compute_kernel_matrix(
                weights[columns], shift[columns]
            )
        return out


def _compute_graph(grid: Any) -> Any:
    # The residuals are meant to be in the graph. This setting exists once `distributed` is imported.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        return grid.compute()


def _sum_chunks(grid: Any, axis: int) -> Any:
    """The results, added along this axis of the grid and joined along the other."""
    grid = grid.sum(axis=axis, keepdims=True, split_every=_ADDED) if grid.shape[axis] > 1 else grid
    return np.hstack(_compute_graph(grid).ravel())


def gather_arguments(X: Any, *others: Any) -> tuple[Any, ...]:
    """X as a storage, or if it is small in memory, and the other arguments of a fit in memory."""
    storage = DaskStorage(X)
    for name, values in zip(("y", "sample_weight", "groups", "offset"), others, strict=True):
        if getattr(require_known_shape(values, name), "shape", ())[:1] not in ((), X.shape[:1]):
            raise ValueError(f"{name} has shape {values.shape}, but X has {len(X)} rows: the lengths differ")
    others = dask.compute(*others, traverse=False)
    return storage.block(ALL, ALL) if storage.nbytes <= SMALL else storage, *others
