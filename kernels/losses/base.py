"""What the kernels ask of a loss that does not couple the rows."""

from abc import abstractmethod

from ..jit import kernel
from ..structs import Stack, Struct, Table


class Derivatives(Struct):
    """A convex loss of the linear predictor η, whose least value is 0."""

    @abstractmethod
    def compute(self, eta: Table, y: Table, value: Table, slope: Table, curvature: Table) -> None:
        """Fill in the loss of each entry, and its first and second derivatives in η. The axes are (output, row)."""


@kernel
def compute_derivatives(
    loss: Derivatives, eta: Stack, y: Stack, value: Stack, slope: Stack, curvature: Stack
) -> None:
    """For each fold on the first axis. One y may serve all folds."""
    for fold in range(len(eta)):
        loss.compute(eta[fold], y[fold if len(y) > 1 else 0], value[fold], slope[fold], curvature[fold])
