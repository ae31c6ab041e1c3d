"""X as it lies: in any type, in a file or on other machines. It is read in passes and in blocks, never whole."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._kernels.jit import Floats, Ints
from .._kernels.narrow import DTYPES
from .._threads import Threads

type Index = slice | Ints

ALL = slice(None)
_BLOCK = 2**18  # Entries copied at a time,
_DEEP = 1024  # but BLAS wants sums over so many.


class Piece(NamedTuple):
    """Some columns in their own type, as the rows of `lines`. See `Storage.pieces`."""

    places: Ints
    kind: int
    lines: Any
    fill: Floats


def convert_to_slice(places: Ints) -> Index:
    """A slice if that is the same, which saves a copy."""
    in_order = len(places) and (places[1:] - places[:-1] == 1).all()
    return slice(int(places[0]), int(places[-1]) + 1) if in_order else places


def split_indices(places: Ints, step: int) -> Iterator[tuple[slice, Index]]:
    """`places` in parts: where each lies in it, and its index."""
    for lo in range(0, len(places), step):
        yield slice(lo, min(lo + step, len(places))), convert_to_slice(places[lo : lo + step])


class Storage(ABC):
    """A `shift` has an entry for each column, which is taken from it before any product."""

    shape: tuple[int, int]
    nbytes: int
    by_column = True  # Whether a column is quicker to read than a row.
    is_sparse = False
    #: Whether every reading has a cost of its own, however little it asks for.
    is_remote: ClassVar[bool] = False

    @abstractmethod
    def correlate(self, r: Floats, shift: Floats, squared: bool, threads: Threads) -> Floats:
        """r·(X - shift), or r·(X - shift)², in one pass."""

    @abstractmethod
    def block(self, rows: Index, columns: Index) -> Any:
        """X[rows][:, columns], as an array of any type of number, or if `is_sparse` as a sparse one."""

    @abstractmethod
    def select(self, rows: Index, columns: Index) -> Storage:
        """The same as another storage."""

    @property
    @abstractmethod
    def kinds(self) -> Ints:
        """That of each column, as `narrow.py` numbers them."""

    def iterate_pieces(self, rows: Index, columns: Ints) -> Iterator[Piece]:
        """`block`, without widening any column. `places` are in `columns`."""
        lines = self.block(rows, columns).T
        yield Piece(np.arange(len(columns)), DTYPES.index(lines.dtype), lines, np.zeros(len(columns)))

    def counts(self) -> Ints:
        """The stored entries of each column."""
        return np.full(self.shape[1], self.shape[0])

    @property
    def fill(self) -> Floats:
        """For each column, what stands for a missing entry, or NaN if nothing does yet."""
        return np.full(self.shape[1], np.nan)

    def fill_missing(self, weights: Floats, given: Floats | None = None) -> Storage:
        """With a `fill` wherever an entry can be missing: the `given` one, or else the column's weighted mean."""
        return self

    def sum_over_rows(self, task: Callable[[Storage, Floats], Floats], table: Floats) -> Floats:
        """The sum of `task` over parts of X that hold whole rows, each with its own columns of `table`."""
        return task(self, table)

    def combine(self, coef: Floats, shift: Floats, rows: Ints) -> Floats:
        """coef·(X - shift)[rows]ᵀ. Where that saves time, it reads only the columns that have a coefficient."""
        out, used = np.zeros((len(coef), len(rows))), np.flatnonzero(coef.any(axis=0))
        if not self.by_column and 4 * len(used) > len(shift):
            used = np.arange(len(shift))
        height = _BLOCK // 4 if self.by_column else _BLOCK // 4 // (len(used) + 1) + 1
        width = 4 * _BLOCK // min(height, len(rows) + 1)
        # Dask's workers map each new array afresh, which costs more than filling it.
        room = np.empty(min(height, len(rows)) * min(width, len(used)))
        for _, columns in split_indices(used, width):
            factors, centres = coef[:, columns], shift[columns]
            for where, index in split_indices(rows, height):
                block = self.block(index, columns)
                shifted = room[: block.size].reshape(block.shape, order="F" if self.by_column else "C")
                out[:, where] += factors @ np.subtract(block, centres, out=shifted).T
        return out

    def compute_augmented_gram(self, rows: Ints, weights: Floats, y: Floats, shift: Floats) -> Floats:
        """See `Design.moments`."""
        p, width = len(shift), len(shift) + 1 + len(y)
        out = np.zeros((width, width))
        # Scattered rows are gathered first, which is a second copy.
        copy_count = 1 if len(rows) <= _DEEP or isinstance(convert_to_slice(rows), slice) else 2
        for where, index in split_indices(rows, max(_BLOCK // (copy_count * p), _DEEP)):
            block = np.empty((where.stop - where.start, width), order="F" if self.by_column else "C")
            np.subtract(self.block(index, ALL), shift, out=block[:, :p])
            block[:, p], block[:, p + 1 :] = 1.0, y[:, index].T
            if (weights[index] != 1).any():
                block *= np.sqrt(weights[index])[:, None]
            out += block.T @ block
        return out

    def compute_kernel_matrix(self, weights: Floats, shift: Floats) -> Floats:
        """(X - shift)·diag(weights)·(X - shift)ᵀ."""
        n = self.shape[0]
        out = np.zeros((n, n))
        for _, columns in split_indices(np.flatnonzero(weights), max(_BLOCK // n, _DEEP)):
            block = self.block(ALL, columns) - shift[columns]
            block *= np.sqrt(weights[columns])
            out += block @ block.T
        return out

    def __getitem__(self, rows: Ints) -> Storage:
        return self.select(rows, ALL)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self.block(ALL, ALL), dtype)
