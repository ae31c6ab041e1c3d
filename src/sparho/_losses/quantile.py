"""A quantile of y."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from .. import _checks
from .._kernels.jit import Floats
from .._kernels.losses.base import Derivatives
from .._kernels.losses.clipped_quadratic import ClippedQuadratic
from .base import CompiledLoss, Loss

_WINDOW = 0.05  # The default width takes in this share of the rows on each side of the quantile.
_BULK = 0.98  # Outliers are far beyond this share of the rows. Beyond the median, all claims would be, as most are 0.
_ROUNDING = 1e-12  # Of a constant y, which is its width.


def _compute_quantile(values: Floats, levels: float | list[float], weights: Floats) -> Floats:
    return np.quantile(values, levels, axis=1, weights=weights, method="inverted_cdf")


@dataclass(frozen=True)
class CheckLoss(Loss):
    """max(τ·r, (τ - 1)·r) for the residual r = y - η and τ = `quantile`. It has no curvature, so it only validates."""

    quantile: float
    residual = True

    def derivatives(self, eta: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        error = eta - y
        slope = np.where(error > 0, 1 - self.quantile, -self.quantile)
        return slope * error, slope, np.zeros((1, 1, 1))

    def baseline(self, y: Floats, weights: Floats, offset: Floats | float) -> Floats:
        return _compute_quantile(y, self.quantile, weights)

    def tails(self, y: Floats, weights: Floats) -> Floats:
        deviation = np.abs(y - _compute_quantile(y, 0.5, weights)[:, None])
        return np.maximum(deviation - 5 * _compute_quantile(deviation, _BULK, weights)[:, None], 0)


@dataclass(frozen=True)
class QuantileLoss(CompiledLoss, CheckLoss):
    """The check loss of `quantile`, averaged over residuals within `width` of its own, less its least value.

    By default `width` takes in about a tenth of y. As a validation error it is the check loss itself.
    """

    quantile: float = 0.5
    width: float | None = None
    finest = 1e-9  # The width is then as small, and a slope is a residual over it.

    def __post_init__(self) -> None:
        if not isinstance(self.quantile, Real) or not 0 < self.quantile < 1:
            raise ValueError(f"quantile must be a number between 0 and 1, not {self.quantile!r}")
        if self.width is not None:
            _checks.check_positive_number(self.width, "width")

    def _create_kernel(self) -> Derivatives:
        assert self.width is not None
        tau, width = float(self.quantile), float(self.width)
        return ClippedQuadratic(
            shift=width * (1 - 2 * tau), width=2 * width, min_slope=-tau, max_slope=1 - tau
        )

    def calibrated(self, y: Floats, weights: Floats) -> QuantileLoss:
        if self.width is not None:
            return self
        tau = self.quantile
        window = min(_WINDOW, tau / 2, (1 - tau) / 2)
        low, middle, high = _compute_quantile(y, [tau - window, tau, tau + window], weights)
        # Where y has ties or gaps, that window says little. The loss of a constant is about 0.4 standard deviations.
        spread = float(
            CheckLoss(tau).derivatives(middle[:, None], y)[0].mean(axis=0) @ weights / weights.sum()
        )
        width = min(float((high - low).mean()) / 2 or np.inf, spread / 2)
        return QuantileLoss(tau, width or _ROUNDING * (float(np.abs(y).max()) or 1.0))

    @property
    def validation(self) -> Loss:
        return CheckLoss(self.quantile)
