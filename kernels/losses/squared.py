"""(η - y)²/2."""

from ..jit import leaf
from ..structs import Table
from .base import Derivatives


class Squared(Derivatives):
    @leaf
    def compute(self, eta: Table, y: Table, value: Table, slope: Table, curvature: Table) -> None:
        for t in range(len(eta)):
            for i in range(eta.shape[1]):
                error = eta[t, i] - y[t, i]
                value[t, i] = 0.5 * error * error
                slope[t, i] = error
                curvature[t, i] = 1.0
