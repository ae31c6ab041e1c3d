"""The kernels' view of each fold's loss, with the memory that it needs."""

import numpy as np

from .._kernels import risk
from .._kernels.core.cox_loss import CoxLoss
from .._kernels.core.pointwise_loss import PointwiseLoss
from .._kernels.core.python_loss import PythonLoss
from .._kernels.core.row_objective import RowLoss
from .._kernels.jit import Floats
from .._kernels.losses.squared import Squared
from .._losses import Loss, MultinomialLoss
from .._losses.base import CompiledLoss
from .._losses.partial_likelihood import PartialLikelihood
from .coupled import CoxObjective
from .objective import Objective


class _UserLoss(PythonLoss):
    datafit: Loss
    eta: Floats

    @np.errstate(over="ignore", invalid="ignore")  # The line search rejects a step that overflows.
    def call_derivatives(self, fold: int) -> None:
        y = self.y[fold if len(self.y) > 1 else 0]
        results = self.datafit.derivatives(self.eta[fold, None].copy(), y[None])
        for out, result in zip((self.value, self.slope, self.curvature), results, strict=True):
            out[fold, None] = result


def create_row_loss(objective: Objective, eta: Floats) -> RowLoss:
    """`eta` is the array in which the kernels keep the linear predictors."""
    if isinstance(objective, CoxObjective):
        return create_cox_loss(objective.likelihood)
    loss = objective.loss
    fields = {name: np.empty(eta.shape) for name in ("value", "slope", "curvature", "hessian")} | dict(
        couples_outputs=type(loss) is MultinomialLoss,
        weights=np.ascontiguousarray(objective.weights),
        y=np.ascontiguousarray(objective.y),
        inverse_sums=np.zeros((len(eta), eta.shape[2] * (eta.shape[1] > 1))),
    )
    if loss.quadratic:
        return PointwiseLoss(derivatives=Squared(), **fields)
    # A subclass of a built-in loss may override its derivatives.
    if isinstance(loss, CompiledLoss) and type(loss).derivatives.__module__.startswith("sparho."):
        return PointwiseLoss(derivatives=loss._create_kernel(), **fields)
    return _UserLoss(datafit=loss, eta=eta, **fields)


def create_cox_loss(likelihood: PartialLikelihood, has_hessian: bool = True) -> CoxLoss:
    sets, (fold_count, row_count) = likelihood.sets, likelihood.weights.shape
    terms_shape = risk.N_TERMS, len(sets.times)
    hessian_count = fold_count if has_hessian else 0
    return CoxLoss(
        **sets.graph._asdict(),
        efron=likelihood.efron,
        events=sets.event.astype(np.float64),
        weights=likelihood.weights,
        event_weights=likelihood.event_weights,
        event_counts=likelihood.event_counts,
        terms=np.empty((fold_count, *terms_shape)),
        fractions=np.empty((fold_count, likelihood.fraction_count)),
        expected=np.empty((fold_count, row_count)),
        hessian_terms=np.empty((hessian_count, *terms_shape)),
        hessian_fractions=np.empty((hessian_count, likelihood.fraction_count)),
        hessian_diagonal=np.empty((hessian_count, row_count)),
        nodes=np.empty((4, sets.n_nodes)),
        rows=np.empty((1, row_count)),
    )
