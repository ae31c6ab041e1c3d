"""Guessing the next solution from the last two."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .._kernels.forecast import advance, extrapolate
from .._kernels.lanes import Blocks, Lanes


class Forecast:
    """Lines through the last two solutions, against Σ l1: exact for a Lasso while its support holds."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._expected = lanes._replace(grad=np.zeros(lanes.grad.shape))
        #: The last solution, if coefficients are being moved; else empty.
        self.previous = np.empty((0, 0))
        self._old = self._last = 0.0

    @contextmanager
    def at(self, blocks: Blocks, move: bool) -> Iterator[Lanes]:
        """The lanes with the gradient expected under `blocks`. With `move`, the coefficients go ahead too."""
        strength = float(blocks.l1.sum()) or float(blocks.l2.sum())
        lanes, old, last = self._lanes, self._old, self._last
        self._old, self._last = last, strength
        known = old > 0 and abs(last - old) > 0.02 * last
        reach = min(max((strength - last) / (last - old), -1.5), 1.5) if known else 0.0
        if move and self.previous.size:
            advance(self.previous, lanes.coef, reach)
        else:
            self.previous = lanes.coef.copy() if move else np.empty((0, 0))
        extrapolate(self._expected.grad, lanes.grad, reach)
        yield self._expected
        self._expected.grad[:] = lanes.grad
