"""log(1 + exp(-y·η)), for y = ±1."""

from ..elementary import exp, log1p
from ..jit import leaf
from ..structs import Table
from .base import Derivatives


class Logistic(Derivatives):
    @leaf
    def compute(self, eta: Table, y: Table, value: Table, slope: Table, curvature: Table) -> None:
        for t in range(len(eta)):
            for i in range(eta.shape[1]):
                label = y[t, i]
                margin = label * eta[t, i]
                odds = exp(-abs(margin))
                larger_probability = 1 / (1 + odds)
                smaller_probability = odds * larger_probability
                value[t, i] = log1p(odds) - (0.0 if margin > 0 else margin)
                slope[t, i] = -label * (smaller_probability if margin > 0 else larger_probability)
                curvature[t, i] = smaller_probability * larger_probability
