"""Half the Tweedie deviance: μ^a/a + y·μ^(-b)/b - y^a/(a·b), with μ = exp(η), a = 2 - power and b = power - 1."""

from ..elementary import exp, expm1, log
from ..jit import inlined, leaf
from ..structs import Table
from .base import Derivatives
from .log_link import MIN_POSITIVE_TARGET

_MAX_EXPONENT = 200.0  # Keeps the square of a slope finite.


@inlined
def _clip_exponent(x: float) -> float:
    return _MAX_EXPONENT if x > _MAX_EXPONENT else x


@inlined
def _integrate_exponential(rate: float, d: float) -> float:
    """(exp(rate·d) - 1)/rate, or its limit at a rate of 0."""
    return expm1(_clip_exponent(rate * d)) * (1 / rate) if rate != 0 else d


class Tweedie(Derivatives):
    power: float

    @leaf
    def compute(self, eta: Table, y: Table, value: Table, slope: Table, curvature: Table) -> None:
        a, b = 2 - self.power, self.power - 1
        for t in range(len(eta)):
            for i in range(eta.shape[1]):
                is_positive = y[t, i] > MIN_POSITIVE_TARGET
                log_target = log(y[t, i] if is_positive else 1.0)
                # In d = log(μ/y) nothing cancels, however near the power is to either end.
                d = eta[t, i] - log_target
                increasing, decreasing = _integrate_exponential(a, d), -_integrate_exponential(-b, d)
                target_power = exp(a * log_target) if a != 0 else 1.0
                mean_power = exp(_clip_exponent(a * d)) * target_power if a != 0 else 1.0
                target_term = b * target_power * (1 + b * decreasing)
                value[t, i] = (
                    (increasing + decreasing) * target_power if is_positive else mean_power * (1 / a)
                )
                slope[t, i] = (a * increasing - b * decreasing) * target_power if is_positive else mean_power
                curvature[t, i] = a * mean_power + (target_term if is_positive else 0.0)
