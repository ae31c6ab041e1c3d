"""How rows and folds count: by their weight, whatever its scale."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import norm

from .._kernels.jit import Floats

_MOST_REPEATS = 10  # Weights of more kinds than this, or further apart, are not counts of rows.


@dataclass(frozen=True, eq=False)
class FoldWeights:
    """Each fold's share of the validation weight, and how many folds it takes to cover the data once."""

    shares: Floats
    per_repeat: float

    @classmethod
    def of(cls, held_out: Floats, total: float) -> FoldWeights:
        """From the weight of each fold's validation rows, and that of all rows."""
        return cls(held_out / held_out.sum(), len(held_out) * min(1.0, float(total / held_out.sum())))

    def compute_mean_and_standard_error(self, values: Floats) -> tuple[float, float]:
        """The mean ``m = Σ s_k·v_k`` and its standard error ``√(Σ s_k·(v_k − m)² / (K − 1))``, as in glmnet.

        K is the number of folds in one repeat, because repeats see the same rows again.
        """
        folds = list(zip(self.shares.tolist(), values.tolist(), strict=True))
        mean = sum([share * value for share, value in folds])
        if self.per_repeat <= 1:
            return mean, math.nan
        deviation = math.hypot(*[math.sqrt(share) * (value - mean) for share, value in folds])
        return mean, deviation / math.sqrt(self.per_repeat - 1)


ONE_FOLD = FoldWeights(np.ones(1), 1.0)


@dataclass(frozen=True)
class WeightSums:
    """What `effective_rows` reads from the weights of some rows. Those of separate rows add up."""

    total: float
    norm: float
    kinds: frozenset[float]  # The distinct weights above 0, or more than _MOST_REPEATS of them.

    @classmethod
    def of(cls, weights: Floats) -> WeightSums:
        distinct = weights[:1] if weights.min() == weights.max() else np.unique(weights)[-_MOST_REPEATS - 1 :]
        length = float(norm(weights, check_finite=False))  # SciPy's does not overflow in the squares.
        return cls(float(weights.sum()), length, frozenset(distinct.tolist()) - {0.0})

    def __add__(self, other: WeightSums) -> WeightSums:
        return WeightSums(self.total + other.total, np.hypot(self.norm, other.norm), self.kinds | other.kinds)

    def __mul__(self, factor: float) -> WeightSums:
        return WeightSums(
            self.total * factor, self.norm * factor, frozenset(k * factor for k in self.kinds) - {0.0}
        )

    @property
    def effective_rows(self) -> float:
        """Small multiples of the least weight count repeats. Other weights are worth (Σw)²/Σw² rows."""
        unit = min(self.kinds)
        repeats = [kind / unit for kind in self.kinds]
        if all(count < _MOST_REPEATS + 0.5 and math.isclose(count, round(count)) for count in repeats):
            return float(round(self.total / unit))
        return (self.total / self.norm) ** 2


def compute_effective_sample_size(weights: Floats) -> float:
    """The number of rows that the weights are worth."""
    return WeightSums.of(weights).effective_rows
