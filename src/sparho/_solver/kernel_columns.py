"""The kernels' view of a design, with the memory and the callbacks that it needs."""

from collections.abc import Callable
from typing import TypeGuard

import numpy as np

from .._design import Design
from .._design.dense import DenseDesign
from .._kernels import columns
from .._kernels.core.dense_columns import DenseColumns
from .._kernels.core.row_objective import Columns
from .._kernels.core.screening import Screen, standardize_columns
from .._kernels.core.stored_columns import StoredColumns
from .._kernels.dense import GROUP, TILE_SIZE
from .._kernels.jit import Floats
from .._kernels.lanes import Lanes
from .._kernels.packs import PACK, packs
from .._threads import Threads

_INITIAL_COLUMNS_PER_FOLD = 128
#: A larger dense X is not copied in single precision, and its design makes the passes, on several threads.
_MAX_CACHED_ENTRIES = 2**25


def has_cached_columns(design: Design) -> TypeGuard[DenseDesign]:
    return isinstance(design, DenseDesign) and design.size <= _MAX_CACHED_ENTRIES


def compute_inverse_weights(design: Design) -> Floats:
    """The reciprocals of the row weights in `design.spread`, which sum to 1. A row without weight gets 0."""
    weights = design.weights
    return weights.sum() / np.where(weights > 0, weights, np.inf)


class CachedDenseColumns(DenseColumns):
    initial_capacity: int  # In columns.
    spread: Floats
    inverse_weights: Floats

    def create_screen(self) -> None:
        data = np.empty((self.row_count, len(self.shift)), np.float32)
        inverse_scale = np.divide(1.0, self.spread, out=np.zeros(len(self.spread)), where=self.spread > 0)
        standardize_columns(self.data, self.is_transposed, self.shift, inverse_scale, data)
        data[self.unweighted_rows] = 0.0
        self.screen = Screen(
            data=data,
            scale=self.spread,
            inverse_weights=self.inverse_weights,
            residuals=np.zeros((GROUP, self.row_count), np.float32),
            norms=np.empty(GROUP),
            tile=np.empty(TILE_SIZE, np.float32),
        )
        self.has_screen = True

    def clear_cache(self) -> None:
        self.has_screen = False
        vars(self).pop("screen", None)
        self._discard_columns()

    def _discard_columns(self) -> None:
        self.cache_index, self.cache = np.append(np.full(self.width, -1), 0), packs(0)

    def grow_cache(self, min_capacity: int) -> None:
        capacity = max(2 * len(self.cache) // self.vector_count, self.initial_capacity, min_capacity)
        self._discard_columns()
        self.cache = packs(min(capacity, self.width) * self.vector_count)


class _DesignColumns(StoredColumns):
    design: Design
    source: Callable[[Lanes], columns.Columns]
    lanes: Lanes
    threads: Threads

    def load_from_design(self) -> None:
        loaded = self.source(self.lanes)
        if vars(self).get("data") is not loaded.data:
            self.data, self.start, self.length, self.rows = loaded

    def multiply_by_design(self, start: int, stop: int) -> None:
        self.design.correlate(self.residuals[start:stop], self.gradients[start:stop], self.threads)


def create_kernel_columns(
    design: Design,
    source: Callable[[Lanes], columns.Columns] | None,
    lanes: Lanes,
    residuals: Floats,
    threads: Threads,
) -> Columns:
    """Its passes multiply `residuals`, of the shape (fold, output, row), into `lanes.grad`."""
    (fold_count, output_count, row_count), width = residuals.shape, lanes.width
    fields = dict(
        row_count=row_count,
        width=width,
        residuals=residuals.reshape(-1, row_count),
        gradients=lanes.grad.reshape(-1, width),
    )
    if not has_cached_columns(design):
        return _DesignColumns(design=design, source=source, lanes=lanes, threads=threads, **fields)
    data, is_transposed, shift = design.get_storage()
    vector_count = -(-row_count // PACK)
    buffer = packs(output_count * vector_count)
    buffer[:] = 0.0
    dense_columns = CachedDenseColumns(
        data=data,
        is_transposed=is_transposed,
        shift=shift,
        unweighted_rows=np.flatnonzero(design.weights == 0),
        vector_count=vector_count,
        buffer=buffer,
        product_count=np.zeros(1, np.int64),
        spread=design.spread[:-1],
        inverse_weights=compute_inverse_weights(design),
        initial_capacity=_INITIAL_COLUMNS_PER_FOLD * fold_count,
        **fields,
    )
    dense_columns.clear_cache()
    return dense_columns
