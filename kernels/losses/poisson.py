"""Half the Poisson deviance: μ - y - y·log(μ/y), with μ = exp(η)."""

from ..elementary import exp, expm1, log
from ..jit import leaf
from ..structs import Table
from .base import Derivatives
from .log_link import MAX_LOG_MEAN, MIN_POSITIVE_TARGET


class Poisson(Derivatives):
    @leaf
    def compute(self, eta: Table, y: Table, value: Table, slope: Table, curvature: Table) -> None:
        for t in range(len(eta)):
            for i in range(eta.shape[1]):
                count = y[t, i]
                is_positive = count > MIN_POSITIVE_TARGET
                log_mean = MAX_LOG_MEAN if eta[t, i] > MAX_LOG_MEAN else eta[t, i]
                mean = exp(log_mean)
                # In d = log(μ/y) the loss is y·(exp(d) - 1 - d), which does not cancel when counts are large.
                d = log_mean - log(count if is_positive else 1.0)
                deviance = count * (expm1(d) - d)
                value[t, i] = deviance if is_positive else mean
                slope[t, i] = mean - count
                curvature[t, i] = mean
