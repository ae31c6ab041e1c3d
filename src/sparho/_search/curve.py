"""What samples of the validation curve say about the stretch between them. Everything here is pure.

Values are compared in the logarithm of their height above a floor, so nothing depends on units, and a loss
that falls as a power of α is a straight line.
"""

import math
from typing import NamedTuple

#: Where the support changes, the slope takes a random step. Between two samples that makes the curve an
#: integrated Brownian bridge, and a tilt of ``2·√(16/192)·M/√(n·h)`` is one standard deviation of its middle.
ROUGHNESS = 0.58


class Sample(NamedTuple):
    """The criterion at ``θ = log α``, the training loss there in its units, and the rows that it rests on."""

    theta: float
    value: float
    slope: float
    training: float = 0.0
    rows: float = math.inf

    @property
    def sound(self) -> bool:
        """An evaluation that failed or was given up has no slope, and only a rough value."""
        return math.isfinite(self.slope)


class Dip(NamedTuple):
    value: float
    theta: float


def find_cubic_minimum(low: Sample, high: Sample) -> Dip:
    """The least point between two samples of the cubic through them.

    With ``h`` the width and ``t`` in [0, 1], the cubic is ``g_low + b·t + c·t² + d·t³``.
    """
    h, change = high.theta - low.theta, high.value - low.value
    b = h * low.slope
    d = b + h * high.slope - 2 * change
    c = change - b - d
    end = low if change > 0 else high
    discriminant = c * c - 3 * b * d
    if discriminant > 0:
        root = math.sqrt(discriminant)
        t = -b / (c + root) if c > 0 else (root - c) / (3 * d) if d else 0.0
        value = low.value + t * (b + t * (c + t * d))
        if 0 < t < 1 and value < end.value:
            return Dip(value, low.theta + t * h)
    return Dip(end.value, end.theta)


def estimate_prediction_change(low: Sample, high: Sample, floor: float) -> float:
    """M: how far the validation predictions move between two samples, in units of the validation error.

    The training predictions move by ``√(Δα·ΔP)``, and the training loss falls by about ``α·ΔP``, where P is the
    penalty. Validation rows feel that move more, the closer the training rows are fitted.
    """
    fall = high.training - low.training
    if fall <= 0:
        return 0.0
    level = math.sqrt(min(low.value, high.value) - floor) * math.sqrt(high.training)
    return math.sqrt(2 * math.tanh((high.theta - low.theta) / 2) * fall / level)


def estimate_interval_minimum(low: Sample, high: Sample, floor: float, *, hope: bool = False) -> Dip:
    """The least value to expect between two samples, or with ``hope`` the least to hope for.

    Hope tilts both slopes downward, by the roughness that so few rows give and by the amount by which the
    samples fail to lie on a parabola. A slope that is not finite is taken to be the chord's.
    """
    h = high.theta - low.theta
    start, end = math.log(low.value - floor), math.log(high.value - floor)
    chord, doubt = (end - start) / h, 0.0
    first, last = (s.slope / (s.value - floor) if s.sound else chord for s in (low, high))
    if hope:
        rough = estimate_prediction_change(low, high, floor) / math.sqrt(h) + abs(last - first)
        doubt = abs((first + last) / 2 - chord) + ROUGHNESS * rough / math.sqrt(min(low.rows, high.rows))
    value, theta = find_cubic_minimum(
        Sample(low.theta, start, first - doubt), Sample(high.theta, end, last + doubt)
    )
    return Dip(floor + math.exp(value), theta)


def clip_to_interior(theta: float, low: Sample, high: Sample) -> float:
    """θ, moved off the ends, so that each probe shrinks its interval."""
    margin = (high.theta - low.theta) / 5
    return min(max(theta, low.theta + margin), high.theta - margin)


def estimate_distance_to_minimum(low: Sample, high: Sample) -> float:
    """How far below ``low`` the parabola in α with these two slopes is least; infinite if nowhere.

    While the support is fixed, the error of a Lasso is exactly such a parabola.
    """
    ratio = math.exp(low.theta - high.theta)
    if not 0 < low.slope < high.slope * ratio**2:
        return math.inf
    share = low.slope * (1 - ratio) / (high.slope * ratio**2 - low.slope * ratio)
    return -math.log1p(-share) if share < 1 else math.inf
