"""Row indices or masks held as runs, which for folds such as those of leave-one-out takes next to no memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.jit import Ints


@dataclass(frozen=True, eq=False)
class Runs:
    """Each run is a value that rises by 1 in every place, or in a mask stays the same."""

    first: Any
    lengths: Ints

    def unpack(self) -> Any:
        if self.first.dtype == bool:
            return np.repeat(self.first, self.lengths)
        starts = np.cumsum(self.lengths) - self.lengths
        return np.repeat(self.first.astype(np.int64) - starts, self.lengths) + np.arange(self.lengths.sum())


def pack(rows: Any) -> Any:
    """A non-empty vector as `Runs` if that is much smaller, and else as it is."""
    # Compared and not subtracted alone, because small integers wrap around.
    breaks = np.diff(rows) if rows.dtype == bool else (np.diff(rows) != 1) | (rows[1:] < rows[:-1])
    starts = np.append(0, np.flatnonzero(breaks) + 1)
    return Runs(rows[starts], np.diff(starts, append=len(rows))) if 64 * len(starts) < rows.nbytes else rows


def unpack(rows: Any) -> Any:
    return rows.unpack() if isinstance(rows, Runs) else rows
