"""Sets of rows that the lanes use whole, such as folds, so that each row enters only one Gram matrix."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._kernels.jit import Floats

_MOST = 62  # A row's lanes are the bits of one integer.


class Parts(NamedTuple):
    """The lanes' row weights are ``mix @ weights``, and each row has weight in one part at most.

    Nothing is subtracted, so a huge row costs no digits in the lane that holds it out.
    """

    member: NDArray[np.bool_]  # (part, row)
    of_rows: Floats  # Each row's weight in its part.
    mix: Floats

    @property
    def weights(self) -> Floats:
        return self.member * self.of_rows

    @classmethod
    def of(cls, weights: Floats) -> Parts | None:
        """None unless there are as many parts as lanes, which lets their matrices share the memory."""
        if not 2 < len(weights) <= _MOST:
            return None
        users = (1 << np.arange(len(weights))) @ (weights > 0)
        kinds = np.unique(users[users > 0])
        if len(kinds) != len(weights):
            return None
        member, of_rows = users == kinds[:, None], weights.sum(axis=0)
        heaviest = (member * of_rows).argmax(axis=1)
        parts = cls(member, of_rows, np.ascontiguousarray(weights[:, heaviest] / of_rows[heaviest]))
        return parts if np.allclose(parts.mix @ parts.weights, weights, rtol=1e-14, atol=0) else None

    def pooled(self, h: Floats) -> Parts:
        """With each row's weight multiplied so that the lanes' sum is that of h."""
        uses = self.mix.sum(axis=0) @ self.member
        return self._replace(of_rows=h.sum(axis=0) / np.where(uses > 0, uses, np.inf))
