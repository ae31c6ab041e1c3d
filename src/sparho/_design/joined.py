"""Several storages of the same rows, side by side."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._kernels.jit import Floats, Ints
from .._threads import Threads
from .storage import Index, Piece, Storage, convert_to_slice


class Joined(Storage):
    """`owner` has the part of each column. A part's columns are in their own order."""

    def __init__(self, parts: Sequence[Storage], owner: Ints | None = None) -> None:
        widths = [part.shape[1] for part in parts]
        self.parts, self._owner = parts, np.repeat(np.arange(len(parts)), widths) if owner is None else owner
        self.shape, self.nbytes = (parts[0].shape[0], sum(widths)), sum(part.nbytes for part in parts)
        self._own = [np.flatnonzero(self._owner == k) for k in range(len(parts))]  # Each part's columns.
        self._place = self._joined(lambda _, own: np.arange(len(own)))  # Of each column in its part.

    def _split(self, columns: Index) -> Iterator[tuple[Storage, Ints, Ints]]:
        """Each part that has some of these columns, their places among those, and in the part."""
        owner, place = self._owner[columns], self._place[columns]
        for k, part in enumerate(self.parts):
            if len(own := np.flatnonzero(owner == k)):
                yield part, own, place[own]

    def _joined(self, of_part: Callable[[Storage, Ints], Any]) -> Any:
        """Tables whose last axis is a part's columns, as one."""
        tables = [of_part(part, own) for part, own in zip(self.parts, self._own, strict=True)]
        out = np.empty((*tables[0].shape[:-1], self.shape[1]), tables[0].dtype)
        out[..., np.concatenate(self._own)] = np.concatenate(tables, axis=-1)
        return out

    @property
    def kinds(self) -> Ints:
        return self._joined(lambda part, _: part.kinds)

    @property
    def fill(self) -> Floats:
        return self._joined(lambda part, _: part.fill)

    def fill_missing(self, weights: Floats, given: Floats | None = None) -> Joined:
        parts = [
            part.fill_missing(weights, None if given is None else given[own])
            for part, own in zip(self.parts, self._own, strict=True)
        ]
        return Joined(parts, self._owner)

    def correlate(self, r: Floats, shift: Floats, squared: bool, threads: Threads) -> Floats:
        return self._joined(lambda part, own: part.correlate(r, shift[own], squared, threads))

    def block(self, rows: Index, columns: Index) -> Floats:
        n = len(range(self.shape[0])[rows] if isinstance(rows, slice) else rows)
        out = np.empty((len(self._owner[columns]), n))
        for part, own, places in self._split(columns):
            out[own] = part.block(rows, convert_to_slice(places)).T
        return out.T

    def iterate_pieces(self, rows: Index, columns: Ints) -> Iterator[Piece]:
        for part, own, places in self._split(columns):
            for piece in part.iterate_pieces(rows, places):
                yield piece._replace(places=own[piece.places])

    def select(self, rows: Index, columns: Index) -> Storage:
        parts = [part.select(rows, convert_to_slice(places)) for part, _, places in self._split(columns)]
        if not parts:
            return self.parts[0].select(rows, slice(0))
        return Joined(parts, np.unique(self._owner[columns], return_inverse=True)[1])
