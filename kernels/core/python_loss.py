"""A loss whose derivatives a user has written in Python."""

from ..jit import leaf
from ..structs import Table, callback
from .pointwise_loss import PointwiseLoss


class PythonLoss(PointwiseLoss):
    @callback
    def call_derivatives(self, fold: int) -> None:
        """Fill the fold's `value`, `slope` and `curvature` at its η."""

    @leaf
    def compute_derivatives(self, fold: int, eta: Table) -> None:
        self.call_derivatives(fold)
