"""Genotypes at two bits a call, as PLINK stores them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._kernels.jit import Floats, Ints
from .._kernels.narrow import CALLS, COPIES, pick_calls
from .._kernels.passes import Lines
from .._threads import SERIAL, Threads
from .passes import correlate_by_columns
from .storage import Index, Piece, Storage

_FEW = 4  # A fit copies a selection of under one row in so many, since a pass would read them all.
_PREFIX_SIZE = (
    4096  # Bytes that are compared, since a rewrite within one clock tick keeps the modification time.
)
_FILE_CHANGED = "{} has changed since it was read; call read_bed again"


class Mapped:
    """A file's bytes. A pickle holds only its path and its `stamp`: the size and the modification time."""

    def __init__(self, path: Path, stamp: tuple[int, int] | None = None) -> None:
        self.path = path
        self.stamp = _read_stamp(path)
        if stamp not in (None, self.stamp):
            raise ValueError(_FILE_CHANGED.format(path))
        self._memory = np.asarray(np.memmap(path, np.uint8, "r"))
        self._prefix = self._memory[:_PREFIX_SIZE].tobytes()

    @property
    def memory(self) -> Any:
        """The bytes, checked at every access: a rewritten file gives other data, and a truncated one SIGBUS."""
        try:
            stamp = _read_stamp(self.path)
        except FileNotFoundError:  # The mapping of a deleted file stays valid.
            return self._memory
        if stamp != self.stamp or self._memory[:_PREFIX_SIZE].tobytes() != self._prefix:
            raise ValueError(_FILE_CHANGED.format(self.path))
        return self._memory

    def __reduce__(self) -> tuple[Any, ...]:
        return Mapped, (self.path, self.stamp)


def _read_stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True, eq=False)
class Calls(Storage):
    """Each column is a line of `length` calls, from its `start` in `source`. `rows` picks among those, or is None."""

    source: Mapped | Any
    start: Ints
    length: int
    rows: Ints | None = None
    _fill: Floats | None = None

    def __post_init__(self) -> None:
        n = self.length if self.rows is None else len(self.rows)
        vars(self).update(shape=(n, len(self.start)), nbytes=-(-n // 4) * len(self.start))

    @property
    def _memory(self) -> Any:
        memory = (self.source.memory if isinstance(self.source, Mapped) else self.source).view()
        memory.flags.writeable = False
        return memory

    def __reduce__(self) -> tuple[Any, ...]:
        return Calls, (self.source, self.start, self.length, self.rows, self._fill)

    @property
    def kinds(self) -> Ints:
        return np.full(len(self.start), CALLS)

    @property
    def fill(self) -> Floats:
        return super().fill if self._fill is None else self._fill

    def select(self, rows: Index, columns: Index) -> Calls:
        whole = isinstance(rows, slice) and rows.indices(self.shape[0]) == (0, self.shape[0], 1)
        picked = self.rows if whole else (np.arange(self.length) if self.rows is None else self.rows)[rows]
        fill = None if self._fill is None else self._fill[columns]
        return Calls(self.source, self.start[columns], self.length, picked, fill)

    def fill_missing(self, weights: Floats, given: Floats | None = None) -> Calls:
        if given is not None:
            return replace(self, _fill=given)
        if self._fill is not None:
            return self
        calls = self
        if self.rows is not None and _FEW * len(self.rows) < self.length:
            table = self._packed()
            calls = Calls(table.ravel(), np.arange(len(table)) * table.shape[1], len(self.rows))
        # With a missing call at the shift, these count the copies of each allele. Nothing cancels in their ratio.
        first, second = (
            np.abs(replace(calls, _fill=level).correlate(weights[None], level, False, SERIAL)[0])
            for level in np.outer([0.0, 2.0], np.ones(len(self.start)))
        )
        return replace(calls, _fill=2 * first / np.where(first > 0, first + second, 1.0))

    def correlate(self, r: Floats, shift: Floats, squared: bool, threads: Threads) -> Floats:
        if self.rows is not None:
            r = np.array([np.bincount(self.rows, row, self.length) for row in r])
        lines = Lines(self._memory, np.array(self.start), self.length, CALLS)
        return correlate_by_columns(lines, r, shift, self.fill, squared, threads)

    def _packed(self) -> Any:
        """A copy, with a row for each column."""
        width = -(-self.shape[0] // 4)
        if self.rows is None:
            return np.lib.stride_tricks.sliding_window_view(self._memory, width)[self.start]
        table = np.empty((len(self.start), width), np.uint8)
        pick_calls(self._memory, np.array(self.start), np.array(self.rows), table)
        return table

    def iterate_pieces(self, rows: Index, columns: Ints) -> Iterator[Piece]:
        calls = self.select(rows, columns)
        yield Piece(np.arange(len(columns)), CALLS, calls._packed(), calls.fill)

    def block(self, rows: Index, columns: Index) -> Floats:
        calls = self.select(rows, columns)
        out = COPIES.take(calls._packed(), axis=0).reshape(len(calls.start), 4 * -(-calls.shape[0] // 4))
        np.copyto(out, calls.fill[:, None], where=np.isnan(out))
        return out[:, : calls.shape[0]].T
