"""Half the negative binomial deviance: (y + θ)·log((μ + θ)/(y + θ)) - y·log(μ/y), with μ = exp(η)."""

import math

from ..elementary import exp, log1p
from ..jit import inlined, leaf
from ..structs import Table
from .base import Derivatives
from .log_link import MAX_LOG_MEAN, MIN_POSITIVE_TARGET


@inlined
def _log_ratio(numerator: float, denominator: float, difference: float) -> float:
    """log(numerator/denominator), given their difference, which keeps the digits of a ratio near 1."""
    smaller = numerator if numerator < denominator else denominator
    return math.copysign(log1p(abs(difference) / smaller), difference)


class NegativeBinomial(Derivatives):
    theta: float

    @leaf
    def compute(self, eta: Table, y: Table, value: Table, slope: Table, curvature: Table) -> None:
        theta = self.theta
        for t in range(len(eta)):
            for i in range(eta.shape[1]):
                count, log_mean = y[t, i], eta[t, i]
                mean = exp(
                    math.copysign(MAX_LOG_MEAN, log_mean) if abs(log_mean) > MAX_LOG_MEAN else log_mean
                )
                positive_count = count if count > MIN_POSITIVE_TARGET else 1.0
                error = mean - count
                shifted_mean, shifted_count = mean + theta, count + theta
                # In this form both terms stay small, whichever of θ and y is huge.
                deviance = theta * _log_ratio(shifted_mean, shifted_count, error)
                deviance += count * _log_ratio(
                    positive_count * shifted_mean, mean * shifted_count, -theta * error
                )
                fraction = theta / shifted_mean
                value[t, i] = 0.0 if deviance < 0 else deviance
                slope[t, i] = fraction * error
                curvature[t, i] = fraction * shifted_count * (mean / shifted_mean)
