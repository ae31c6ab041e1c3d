"""One solution among those that fit equally well, where a factor's levels and the intercept can trade a constant."""

from typing import Any, NamedTuple

import numpy as np

from .._design import Design
from .._kernels.jit import Floats
from .._penalties import Penalty
from .features import Features


class Levels(NamedTuple):
    """Each feature's mean, which for a level is its share of the weight, and what multiplies its penalty."""

    shares: Floats
    strengths: Floats
    separable: bool

    @classmethod
    def of(cls, design: Design, penalty: Penalty, scale: Any, bounded: Any) -> Levels:
        # Rounded, so that equally common levels stay so.
        shares = design.mean.clip(0, 1).astype(np.float32).astype(np.float64)
        factors = np.ones(design.p) if penalty.factors is None else np.asarray(penalty.factors)
        strengths = np.where(
            bounded, np.inf, factors * np.where(scale > 0, scale, 1.0)
        )  # Bounds allow no shift.
        return cls(shares, strengths, penalty.partition(design.p) is None)

    @np.errstate(invalid="ignore")  # An infinite strength at an α of 0.
    def select_solution(
        self, features: Features, coef: Floats, intercept: Any, alpha: Any, lasso: bool
    ) -> tuple[Floats, Any]:
        """Of the levels that could be the one at 0 with no change in loss or penalty, the commonest is.

        All of an unpenalised factor could. Under a `lasso`, two can if they split the penalty's weights in half.
        `alpha` matters only if it has an entry for each feature.
        """
        table, shifts = np.array(coef, ndmin=2), np.zeros(len(np.atleast_2d(coef)))
        strengths = np.broadcast_to(self.strengths * alpha, table.shape)
        for j in features.factors:
            levels = np.flatnonzero((features.source == j) & (self.shares > 0))
            for k, (row, weights) in enumerate(zip(table, strengths[:, levels], strict=True)):
                tied = _find_median_indices(row[levels], weights) if lasso and self.separable else []
                if len(choices := levels[tied] if weights.any() else levels):
                    shift = row[choices[self.shares[choices].argmax()]]
                    row[levels] -= shift
                    shifts[k] += shift
        return table.reshape(coef.shape), intercept + (shifts if coef.ndim > 1 else float(shifts[0]))


def _find_median_indices(values: Floats, weights: Floats) -> list[int]:
    """The places of the two weighted medians, in order, if there are two."""
    order = np.argsort(values, kind="stable")
    below = weights[order].cumsum()
    if not np.isfinite(total := below[-1]):
        return []
    if not len(halves := np.flatnonzero(np.abs(2 * below - total) < 1e-9 * total)):
        return []
    return sorted(order[[halves[0], halves[-1] + 1]].tolist())
