"""The Lasso's penalty."""

from dataclasses import dataclass

from .base import Penalty


@dataclass(frozen=True, eq=False)
class L1(Penalty):
    """α·‖β‖₁."""


@dataclass(frozen=True, eq=False)
class WeightedL1(Penalty):
    """Σ_j α_j·|β_j|, with one hyperparameter for each feature."""

    def hp_shape(self, n_features: int) -> tuple[int, ...]:
        return (n_features,)
