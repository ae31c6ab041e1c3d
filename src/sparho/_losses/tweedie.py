"""Amounts whose variance is a power of their mean, such as the cost of claims."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from scipy.special import logsumexp

from .._kernels.jit import Floats
from .._kernels.losses.base import Derivatives
from .._kernels.losses.log_link import MIN_POSITIVE_TARGET
from .._kernels.losses.tweedie import Tweedie
from .log_link import LogLinkLoss


@dataclass(frozen=True)
class TweedieLoss(LogLinkLoss):
    """Half the Tweedie deviance with μ = exp(η), for a `power` from 1 (Poisson) to 2 (Gamma).

    With a = 2 - power and b = power - 1, it is μ^a/a + y·μ^(-b)/b - y^a/(a·b).
    """

    power: float = 1.5
    name = "Tweedie"

    def __post_init__(self) -> None:
        if not isinstance(self.power, Real) or not 1 <= self.power <= 2:
            raise ValueError(f"power must be a number from 1 to 2, not {self.power!r}")

    def _create_kernel(self) -> Derivatives:
        return Tweedie(power=float(self.power))

    def checked(self, y: Floats) -> Floats:
        if self.power == 2 and not (y > MIN_POSITIVE_TARGET).all():
            raise ValueError(
                f"y must be above 0 for a Gamma model, but contains {y.min():g}. For amounts that can be 0, use a "
                "Tweedie model with a power below 2"
            )
        return super().checked(y)

    def baseline(self, y: Floats, weights: Floats, offset: Floats | float) -> Floats:
        offset = np.broadcast_to(offset, y.shape)
        observed = logsumexp((1 - self.power) * offset, axis=1, b=weights * y)
        return observed - logsumexp((2 - self.power) * offset, axis=1, b=weights)


@dataclass(frozen=True)
class GammaLoss(TweedieLoss):
    """Half the Gamma deviance: log(μ/y) + y/μ - 1, with μ = exp(η)."""

    power: float = field(default=2.0, init=False, repr=False)
    name = "Gamma"
