"""Counts that vary more than Poisson's."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from .. import _checks
from .._kernels.jit import Floats
from .._kernels.losses.base import Derivatives
from .._kernels.losses.negative_binomial import NegativeBinomial
from .log_link import LogLinkLoss

#: The limits of an estimate of θ. The second is times the mean: there the variance is within 0.01% of Poisson's.
_LEAST_THETA, _POISSON = 1e-6, 1e4
_NEWTON_STEPS = 30


def estimate_theta(y: Floats, mean: Floats, weights: Floats) -> float:
    """The θ of greatest likelihood for counts with these means."""
    from scipy.optimize import brentq

    counts, places = np.unique(y, return_inverse=True)
    totals, most = np.bincount(places.ravel(), weights), _POISSON * max(np.average(y, weights=weights), 1.0)

    def score(log_theta: float) -> float:
        theta = math.exp(log_theta)
        rest = (mean - y) / (mean + theta) - np.log1p(mean / theta)
        return float(totals @ (digamma(counts + theta) - digamma(theta)) + weights @ rest)

    ends = math.log(_LEAST_THETA), math.log(most)
    if score(ends[1]) >= 0:
        return float(most)
    return _LEAST_THETA if score(ends[0]) <= 0 else math.exp(brentq(score, *ends, xtol=1e-9))


@dataclass(frozen=True)
class NegativeBinomialLoss(LogLinkLoss):
    """Half the deviance for counts of variance μ + μ²/theta: (y + θ)·log((μ + θ)/(y + θ)) - y·log(μ/y).

    μ is exp(η). By default `theta` is the likeliest for y about its mean.
    """

    theta: float | None = None
    name = "negative binomial"
    eventless = "counts that are all 0"

    def __post_init__(self) -> None:
        if self.theta is not None:
            _checks.check_positive_number(self.theta, "theta")

    def _create_kernel(self) -> Derivatives:
        assert self.theta is not None
        return NegativeBinomial(theta=float(self.theta))

    def calibrated(self, y: Floats, weights: Floats) -> NegativeBinomialLoss:
        if self.theta is not None:
            return self
        means = np.broadcast_to(np.average(y, axis=1, weights=weights, keepdims=True), y.shape)
        return NegativeBinomialLoss(estimate_theta(y.ravel(), means.ravel(), np.tile(weights, len(y))))

    def baseline(self, y: Floats, weights: Floats, offset: Floats | float) -> Floats:
        level = super().baseline(y, weights, offset)  # The best, unless the offset varies.
        for _ in range(_NEWTON_STEPS * bool(np.ptp(offset))):
            _, slope, curvature = self.derivatives(level[:, None] + offset, y)
            level -= (step := np.clip((slope @ weights) / (curvature @ weights), -1, 1))
            if np.abs(step).max() < 1e-6:
                break
        return level
