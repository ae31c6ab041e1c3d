"""First guesses at the effects on log α, for where no gradient leads: to a block with no active feature."""

import numpy as np

from .._kernels.jit import Floats, Ints
from .._solver import Scores
from .alpha_by import AlphaMap

KNEE = 20.0  # A squared score of this many medians is about 3 standard deviations.
UNEVEN = 0.5  # In the logarithm of a column's scale.
MAX_GUESS = 2.5  # In log α.
TRUST = 0.7  # The share of a guess that is taken.


def _fit_regression(alpha_map: AlphaMap, rows: Ints, target: Floats) -> tuple[Floats, float]:
    """The coefficients of a centred target on some rows of the map, and the size of the largest fitted value."""
    z = alpha_map.z[rows]
    if alpha_map.is_blocks:
        coef = target @ z / np.maximum(z.sum(axis=0), 1)
    else:
        z = z - z.mean(axis=0)
        coef = np.linalg.lstsq(z, target, rcond=1e-6)[0]
    return coef, float(np.abs(z @ coef).max())


def from_units(alpha_map: AlphaMap, scores: Scores) -> Floats:
    """The effects that make α follow the scale of the columns, as far as the map can; 0 if that is little."""
    rows = np.flatnonzero(scores.size)
    coef, reach = _fit_regression(alpha_map, rows, scores.log_scale[rows] - scores.log_scale[rows].mean())
    return coef * (reach > UNEVEN)


def from_scores(alpha_map: AlphaMap, scores: Scores) -> Floats:
    """The effects that favour the features that stand out; 0 if the map has enough of them to explain anything."""
    rows = np.flatnonzero(scores.size)
    strength = scores.strength[rows]
    if np.count_nonzero(strength) < 2 or 1.25 * len(alpha_map.names) > len(rows):
        return np.zeros(len(alpha_map.names))
    # Scores under the knee count for little: they are mostly noise, which correlated features share. Those
    # over it count by their logarithm, so that none decides alone.
    target = np.log1p((strength / (KNEE * np.median(strength[strength > 0]))) ** 2)
    coef, reach = _fit_regression(alpha_map, rows, target / target.mean() - 1)
    return -TRUST * coef * MAX_GUESS / (MAX_GUESS + reach)
