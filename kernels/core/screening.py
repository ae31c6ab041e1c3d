"""Upper bounds on the magnitudes of the gradients, from a copy of X in single precision.

Outside the working sets, a gradient only has to be shown to be under its threshold. A variable whose bound exceeds the
threshold enters the working set, where it gets its exact gradient.
"""

import math
from typing import Annotated, Any

import numpy as np

from ..dense import GROUP, TILE_WIDTH, four, sum_rows
from ..jit import kernel, leaf, routine
from ..structs import Struct, Table, Vector

SingleTable = Annotated[Any, np.dtype(np.float32), 2]
SingleVector = Annotated[Any, np.dtype(np.float32), 1]
_UNIT_ROUNDOFF = 2.0**-24
_CACHE_LINE_ENTRIES = 16
#: Up to this many residuals are multiplied one at a time, and not as an incomplete group.
_MAX_UNGROUPED = 2


class Screen(Struct):
    #: Z = (X - shift)/scale, with the axes (row, feature).
    data: SingleTable
    scale: Vector
    #: For each row, 1/weight in the root mean squares that `scale` holds.
    inverse_weights: Vector
    #: Scratch space: `GROUP` normalised residuals, their norms, and `TILE_WIDTH` sums for each.
    residuals: SingleTable
    norms: Vector
    tile: SingleVector

    @leaf
    def bound_gradients(self, residuals: Table, out: Table) -> None:
        """out = residuals·(X - shift), moved away from 0 by a bound on its rounding error."""
        data, normalized, norms, tile = self.data, self.residuals, self.norms, self.tile
        row_count, feature_count = data.shape
        error = (row_count + 4) * _UNIT_ROUNDOFF
        first = 0
        while first < len(residuals):
            remaining_count = len(residuals) - first
            count = min(remaining_count, GROUP) if remaining_count > _MAX_UNGROUPED else 1
            for k in range(count):
                norms[k] = _normalize(residuals[first + k], self.inverse_weights, normalized[k])
            for start in range(0, feature_count, TILE_WIDTH):
                stop = min(start + TILE_WIDTH, feature_count)
                if count > 1:
                    group = normalized[0], normalized[1], normalized[2], normalized[3], normalized[4]
                    sum_rows(data, start, stop, group, tile)
                else:
                    _sum_rows_for_residual(data, start, normalized[0], tile[: stop - start])
                scale = self.scale[start:stop]
                for k in range(count):
                    sums, bounds, norm = tile[k * TILE_WIDTH :], out[first + k, start:], norms[k]
                    for j in range(len(scale)):
                        total = np.float64(sums[j])
                        bounds[j] = (total + math.copysign(error, total)) * norm * scale[j]
            first += count


@kernel
def standardize_columns(
    data: Table, is_transposed: bool, shift: Vector, inverse_scale: Vector, out: SingleTable
) -> None:
    """out = (X - shift)·inverse_scale, where `data` is X, or Xᵀ if it `is_transposed`."""
    row_count, feature_count = out.shape
    if not is_transposed:
        for i in range(row_count):
            for j in range(feature_count):
                out[i, j] = (data[i, j] - shift[j]) * inverse_scale[j]
        return
    for start in range(0, feature_count, _CACHE_LINE_ENTRIES):
        for i in range(row_count):
            for j in range(start, min(start + _CACHE_LINE_ENTRIES, feature_count)):
                out[i, j] = (data[j, i] - shift[j]) * inverse_scale[j]


@routine
def _normalize(values: Vector, inverse_weights: Vector, out: SingleVector) -> float:
    """Divide by the norm that bounds Σ|z·values| for every column z, and return that norm."""
    square_sum = 0.0
    for i in range(len(values)):
        square_sum += values[i] * values[i] * inverse_weights[i]
    norm = math.sqrt(square_sum)
    for i in range(len(values)):
        out[i] = values[i] / norm if norm != 0 else 0.0
    return norm


@routine
def _sum_rows_for_residual(data: SingleTable, start: int, residual: SingleVector, sums: SingleVector) -> None:
    """`sum_rows` for one residual."""
    last = len(data) - 1
    for j in range(len(sums)):
        sums[j] = 0.0
    for i in range(0, len(data), 4):
        x0, x1 = data[i, start:], data[min(i + 1, last), start:]
        x2, x3 = data[min(i + 2, last), start:], data[min(i + 3, last), start:]
        r0, r1, r2, r3 = four(residual, i, len(data))
        for j in range(len(sums)):
            sums[j] += r0 * x0[j] + r1 * x1[j] + r2 * x2[j] + r3 * x3[j]
