"""The elastic net's penalty."""

from dataclasses import dataclass

from .base import Penalty


@dataclass(frozen=True, eq=False)
class ElasticNet(Penalty):
    """α·(ρ·‖β‖₁ + (1 - ρ)/2·‖β‖²). With `rho=None` the hyperparameter is the pair (α·ρ, α·(1 - ρ))."""

    rho: float | None = 0.5

    @property
    def l1_share(self) -> float | None:
        return self.rho
