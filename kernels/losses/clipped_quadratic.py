"""A parabola with linear tails, which is Huber's loss and the smoothed check loss."""

from ..jit import leaf
from ..structs import Table
from .base import Derivatives


class ClippedQuadratic(Derivatives):
    """The slope is (η - y + shift)/width, clipped to the range from `min_slope` to `max_slope`."""

    shift: float
    width: float
    min_slope: float
    max_slope: float

    @leaf
    def compute(self, eta: Table, y: Table, value: Table, slope: Table, curvature: Table) -> None:
        shift, width = self.shift, self.width
        min_slope, max_slope = self.min_slope, self.max_slope
        for t in range(len(eta)):
            for i in range(eta.shape[1]):
                error = eta[t, i] - (y[t, i] - shift)
                unclipped = error / width
                clipped = (
                    min_slope if unclipped < min_slope else max_slope if unclipped > max_slope else unclipped
                )
                value[t, i] = clipped * (error - 0.5 * width * clipped)
                slope[t, i] = clipped
                curvature[t, i] = 1 / width if clipped == unclipped else 0.0
