"""Least squares."""

from dataclasses import dataclass

import numpy as np

from .._kernels.jit import Floats
from .base import Loss

_ONE = np.ones((1, 1, 1))


@dataclass(frozen=True)
class SquaredLoss(Loss):
    """(y - η)²/2, summed over outputs. As a validation error it is the mean squared error."""

    quadratic = True
    residual = True

    def derivatives(self, eta: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        error = eta - y
        return 0.5 * error * error, error, _ONE

    def baseline(self, y: Floats, weights: Floats, offset: Floats | float) -> Floats:
        first = y[:, np.argmax(weights)]  # Averaging about a value of y is exact for a constant y.
        return first + (y - first[:, None]) @ weights / weights.sum()

    def score_factor(self, n_outputs: int) -> float:
        return 2 / n_outputs
