"""Counts."""

from dataclasses import dataclass

from .._kernels.losses.base import Derivatives
from .._kernels.losses.poisson import Poisson
from .log_link import LogLinkLoss


@dataclass(frozen=True)
class PoissonLoss(LogLinkLoss):
    """Half the Poisson deviance: μ - y - y·log(μ/y), with μ = exp(η)."""

    name = "Poisson"
    eventless = "counts that are all 0"

    def _create_kernel(self) -> Derivatives:
        return Poisson()
