"""The moments of one chunk of rows, in a form that adds up without losing precision."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _checks
from .._criteria.weights import WeightSums
from .._design import create_design
from .._design.spread import LEAST, correct_underflowed_std, is_rounding
from .._fitting.fold_moments import compute_centre_and_std
from .._kernels.jit import Floats, Ints


@dataclass(frozen=True, eq=False)
class Sums:
    """What a fit needs to know of some rows. Each part is taken about its own means, so nothing cancels."""

    moments: dict[int, Floats]  # AᵀWA, for each cell that has weight here.
    rows: Counter[int]  # The number of rows with weight in each.
    p: int  # The place in A of the column of ones.
    origin: Floats  # [shift, 0, centre]
    extent: (
        Floats  # About how far apart the values of each column lie, which squares may be too small to tell.
    )
    unit: float  # The largest weight, by which W and `weights` are divided.
    weights: WeightSums

    def _about(self, origin: Floats, unit: float) -> dict[int, Floats]:
        """With A' = A + 1·dᵀ and m = AᵀW1, A'ᵀWA' = AᵀWA + d·hᵀ + h·dᵀ, where h = m + d·Σw/2."""
        d, p, moments = self.origin - origin, self.p, {}
        for cell, matrix in self.moments.items():
            update = np.outer(d, matrix[p] + d * (matrix[p, p] / 2))
            moments[cell] = (matrix + (update + update.T)) * (self.unit / unit)
        return moments

    def __add__(self, other: Sums) -> Sums:
        heavy, light = (self, other) if self.unit >= other.unit else (other, self)
        if not light.unit:
            return heavy
        added, step = light.weights * (light.unit / heavy.unit), light.origin - heavy.origin
        weights = heavy.weights + added
        # In this form, a constant column keeps its exact value, and so moments of exactly 0.
        origin = heavy.origin + added.total / weights.total * step
        a, b = heavy._about(origin, heavy.unit), light._about(origin, heavy.unit)
        return replace(
            heavy,
            moments=a | {cell: matrix + a.get(cell, 0) for cell, matrix in b.items()},
            rows=self.rows + other.rows,
            origin=origin,
            extent=np.maximum.reduce([self.extent, other.extent, np.abs(step)]),
            weights=weights,
        )

    def spread(self, centred: bool) -> Floats:
        """As `Design.spread`, for every column of A."""
        mean = sum(matrix[self.p] for matrix in self.moments.values()) * (centred / self.weights.total)
        square = sum(matrix.diagonal() for matrix in self.moments.values()) / self.weights.total
        spread = np.sqrt(np.maximum(square - mean * mean, 0))
        spread = np.where(spread < LEAST, correct_underflowed_std(spread, self.extent), spread)
        spread[is_rounding(spread, self.origin)] = 0.0
        spread[self.p] = 1.0
        return spread


def reduce_chunk(X: Any, y: Any, weights: Any, cells: Ints, rows: Ints, *, centred: bool) -> Any:
    """The sums of one chunk, in an array of one object, which Dask adds up like any other."""
    (X,), (y,) = X, y  # Dask lists the chunks along the columns, and there is one.
    where = f", in the chunk that starts at row {rows[0]},"
    y = _checks.check_finite(y, "y" + where).T
    weights = _checks.check_non_negative(
        _checks.check_finite(weights, "sample_weight" + where), "sample_weight"
    )
    unit = float(weights.max())
    design = create_design(X, centred, sample_weight=weights if unit else None)
    weights = design.weights
    y = np.where(weights > 0, y, y[:, [weights.argmax()]])
    if unit and not np.abs(y).max() < 1e150:
        raise ValueError("y contains a value too large to square")
    centre, size = compute_centre_and_std(y, weights, centred)
    y = y - centre[:, None]
    counts = np.bincount(cells[weights > 0]) * bool(unit)
    present = Counter({cell: int(counts[cell]) for cell in np.flatnonzero(counts).tolist()})
    moments = {
        cell: design.compute_augmented_gram(np.flatnonzero(cells == cell), weights, y) for cell in present
    }
    origin, extent = np.concatenate([design.shift, [0.0], centre]), np.append(design.spread, size)
    return np.array([Sums(moments, present, design.p, origin, extent, unit, WeightSums.of(weights))])
