"""log Σ_c exp(η_c) - η_y, for a y of indicators."""

import math

from ..elementary import exp, log1p
from ..jit import leaf, on_stack
from ..structs import Table
from .base import Derivatives

#: The Hessian is singular, and rounding would make it indefinite, so its rank-one term may be shrunk by this fraction.
JITTER = 1e-11
#: In a row that is nearly certain, rounding of an h near 1 would swamp the Hessian. So the h of the true class is at
#: most this many times the sum of the others, which changes the Hessian by the reciprocal of this number.
_MAX_ODDS = JITTER**-0.5
_TILE_SIZE = 256


class Multinomial(Derivatives):
    """The loss of a row is in its first output. Its Hessian is diag(h) - h·hᵀ/Σh for the curvature h."""

    @leaf
    def compute(self, eta: Table, y: Table, value: Table, slope: Table, curvature: Table) -> None:
        largest, other_sum, inverse_total = on_stack(_TILE_SIZE), on_stack(_TILE_SIZE), on_stack(_TILE_SIZE)
        class_count, row_count = eta.shape
        for start in range(0, row_count, _TILE_SIZE):
            size = min(_TILE_SIZE, row_count - start)
            for i in range(size):
                largest[i] = -math.inf
                other_sum[i] = inverse_total[i] = 0.0
            for c in range(class_count):
                scores = eta[c, start:]
                for i in range(size):
                    largest[i] = scores[i] if scores[i] > largest[i] else largest[i]
            losses = value[0, start:]
            for c in range(class_count):
                scores, labels, odds, values = (
                    eta[c, start:],
                    y[c, start:],
                    curvature[c, start:],
                    value[c, start:],
                )
                for i in range(size):
                    values[i] = 0.0
                for i in range(size):
                    odds[i] = exp(scores[i] - largest[i])
                for i in range(size):
                    # The other classes are summed, since the total less the true class cancels in confident rows.
                    other_sum[i] += odds[i] * (1 - labels[i])
                    inverse_total[i] += odds[i] * labels[i]
                    losses[i] -= labels[i] * (scores[i] - largest[i])
            for i in range(size):
                losses[i] += log1p(
                    other_sum[i] if inverse_total[i] == 1 else other_sum[i] + inverse_total[i] - 1
                )
                inverse_total[i] = 1 / (other_sum[i] + inverse_total[i])
            for c in range(class_count):
                labels, odds, slopes = y[c, start:], curvature[c, start:], slope[c, start:]
                for i in range(size):
                    probability, error = odds[i] * inverse_total[i], other_sum[i] * inverse_total[i]
                    slopes[i] = probability * (1 - labels[i]) - labels[i] * error
                    odds[i] = _MAX_ODDS * error if probability > _MAX_ODDS * error else probability
