"""An array of numbers in memory, or mapped to it."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .. import _checks
from .._kernels.jit import Floats, Ints
from .._kernels.narrow import DTYPES
from .._kernels.passes import Lines
from .._threads import Threads
from .passes import correlate_by_columns, correlate_by_rows
from .storage import Index, Storage


def is_narrow(X: Any) -> bool:
    """Whether X is an array that is read in its own type, and that is not float64."""
    return isinstance(X, np.ndarray) and X.dtype in (np.bool_, *DTYPES[1:]) and not np.ma.is_masked(X)


class Numbers(Storage):
    """Other types than those of `narrow.py` are converted."""

    def __init__(self, X: Any) -> None:
        X = np.asarray(X) if is_narrow(X) else _checks.to_float64(X, "X")
        if X.dtype == np.bool_:
            X = _checks.normalize_booleans(X).view(np.uint8)
        self.array = X
        self.shape = X.shape
        self.nbytes = X.nbytes
        self.by_column = X.shape[1] == 1 or abs(X.strides[0]) < abs(X.strides[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return Numbers, (self.array,)

    @cached_property
    def _lines(self) -> Lines:
        """They may lie any distance apart. Only an array with gaps within them is copied."""
        table = self.array.T if self.by_column else self.array
        if table.strides[1] != table.itemsize:
            table = np.ascontiguousarray(table)
        start = np.arange(len(table)) * table.strides[0]
        lowest = table[start.argmin()].view(np.uint8)
        memory = as_strided(lowest, (np.ptp(start) + len(lowest),), (1,), writeable=False)
        return Lines(memory, start - start.min(), table.shape[1], DTYPES.index(table.dtype))

    @property
    def kinds(self) -> Ints:
        return np.full(self.shape[1], DTYPES.index(self.array.dtype))

    def correlate(self, r: Floats, shift: Floats, squared: bool, threads: Threads) -> Floats:
        if self.by_column:
            return correlate_by_columns(self._lines, r, shift, shift, squared, threads)
        return correlate_by_rows(self._lines, r, shift, squared, threads)

    def block(self, rows: Index, columns: Index) -> Any:
        if isinstance(columns, slice):
            return self.array[rows, columns]
        if not isinstance(rows, slice):
            return self.array[np.ix_(rows, columns)]
        # `take` is five times as fast, but would first copy an array in any other order.
        band = self.array[rows]
        return band.take(columns, axis=1) if band.flags.c_contiguous else band[:, columns]

    def select(self, rows: Index, columns: Index) -> Numbers:
        return Numbers(self.block(rows, columns))
