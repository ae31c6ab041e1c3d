"""When a column counts as constant, and the spreads that a fit accepts."""

from typing import Any

import numpy as np

from .._checks import get_column_label
from .._kernels.jit import Floats

# A fit forms products of up to six spreads, as in the square of a slope in a ridge penalty. They must be floats.
LEAST, MOST = 1e-50, 1e50
_ROUNDING = 16 * np.finfo(np.float64).eps  # What a short computation of one number can leave, relative to it.


def is_rounding(spread: Any, size: Any) -> Any:
    """Whether values of this size that differ by `spread` are one number, such as 0.3 and 0.1 + 0.2."""
    return spread <= _ROUNDING * np.abs(size)


def correct_underflowed_std(spread: Floats, extent: Floats) -> Floats:
    """Spreads under `LEAST`, whose squares may have underflowed, given how far apart the values lie.

    A column that is faint only because it varies on rows of next to no weight is constant.
    """
    constant = (extent >= LEAST) & is_rounding(spread, extent)
    return np.where(constant, 0.0, np.where(spread > 0, spread, extent))


def compute_root_mean_square(table: Floats, weights: Floats) -> Floats:
    """Of each row of `table`, with no overflow or underflow in the squares."""
    top = np.abs(table).max(axis=1)
    unit = table / np.where(top > 0, top, 1.0)[:, None]
    size = top * np.sqrt((unit * unit) @ weights / weights.sum())
    return size if size.min() >= LEAST else np.where(size < LEAST, correct_underflowed_std(size, top), size)


def check_spread(spread: Floats, name: str, names: Any = None) -> None:
    """Refuse the first column that varies, but on a scale beyond the limits."""
    beyond = ~(spread <= MOST) | ((spread < LEAST) & (spread > 0))
    if beyond.any():
        j = int(np.argmax(beyond))
        where = f" in column {get_column_label(names, j)}" * (name == "X" or len(spread) > 1)
        raise ValueError(
            f"{name} is too {'small' if spread[j] < LEAST else 'large'}{where}: its spread is about "
            f"{spread[j]:.0e}, and the limits are {LEAST:.0e} and {MOST:.0e}. Change its unit"
        )
