"""A dense design that serves many fits, and so can afford copies that speed up each."""

from collections.abc import Callable

import numpy as np

from .._kernels.columns import Columns
from .._kernels.dense import TILE_SIZE, correlate_coarse
from .._kernels.jit import Floats
from .._kernels.lanes import Lanes
from .._threads import Threads
from .dense import DenseDesign


class SharedDesign(DenseDesign):
    """Keeps Zᵀ, and its standardised columns in single precision. Fits only read them, so threads can share it."""

    def __init__(self, design: DenseDesign) -> None:
        vars(self).update(vars(design))
        pool = np.ones((self.p + 1, self.n))
        np.subtract(self._X.T, self._shift[:, None], out=pool[:-1])
        pool[:-1, self._weightless] = 0.0
        self._columns = Columns(pool.ravel(), np.arange(0, pool.size, self.n), self.n)
        self._coarse = np.zeros((self.p + 1, -(-self.n // 32) * 32), np.float32)  # Whole vectors sum faster.
        np.divide(
            pool,
            np.where(self.spread > 0, self.spread, 1.0)[:, None],
            out=self._coarse[:, : self.n],
            casting="same_kind",
        )

    def screen(self, r: Floats, out: Floats, threads: Threads, precise: bool) -> bool:
        if precise:
            return super().screen(r, out, threads, precise)
        size = np.abs(r).max() or 1.0
        unit = np.zeros((len(r), self._coarse.shape[1]), np.float32)
        unit[:, : self.n] = r / size
        correlate_coarse(self._coarse, unit, np.empty(TILE_SIZE, np.float32), out)
        out *= size * self.spread
        return False

    def create_column_source(self) -> Callable[[Lanes], Columns]:
        return lambda lanes: self._columns
