"""Regression that resists outliers."""

from dataclasses import dataclass

import numpy as np

from .. import _checks
from .._kernels.jit import Floats
from .._kernels.losses.base import Derivatives
from .._kernels.losses.clipped_quadratic import ClippedQuadratic
from .base import CompiledLoss

# 1.345 standard deviations keep 95% of the efficiency on Gaussian noise, whose median deviation is 0.6745.
_THRESHOLD = 1.345 / 0.6745


def _compute_median(values: Floats, weights: Floats) -> Floats:
    return np.quantile(values, 0.5, axis=1, weights=weights, method="inverted_cdf")


@dataclass(frozen=True)
class HuberLoss(CompiledLoss):
    """r²/2 for a residual r up to `delta` in size, and delta·(|r| - delta/2) beyond.

    By default `delta` is 1.345 robust standard deviations of y, from its median absolute deviation.
    """

    delta: float | None = None
    residual = True

    def __post_init__(self) -> None:
        if self.delta is not None:
            _checks.check_positive_number(self.delta, "delta")

    def _create_kernel(self) -> Derivatives:
        assert self.delta is not None
        return ClippedQuadratic(
            shift=0.0, width=1.0, min_slope=-float(self.delta), max_slope=float(self.delta)
        )

    def calibrated(self, y: Floats, weights: Floats) -> HuberLoss:
        if self.delta is not None:
            return self
        deviation = np.abs(y - _compute_median(y, weights)[:, None]).mean(axis=0)
        spread = _compute_median(deviation[None], weights)[0]
        if spread == 0 and (moved := weights * (deviation > 0)).any():  # Most of y is one value.
            spread = _compute_median(deviation[None], moved)[0]
        return HuberLoss(float(_THRESHOLD * spread) or 1.0)

    def baseline(self, y: Floats, weights: Floats, offset: Floats | float) -> Floats:
        return _compute_median(y, weights)

    def tails(self, y: Floats, weights: Floats) -> Floats:
        assert self.delta is not None
        far = 5 * max(self.delta, HuberLoss().calibrated(y, weights).delta or 0.0)
        return self.delta * np.maximum(np.abs(y - _compute_median(y, weights)[:, None]) - far, 0)
