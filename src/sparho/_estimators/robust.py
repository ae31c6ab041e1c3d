"""Regressors that resist outliers in y."""

from dataclasses import dataclass, field
from typing import Any

from .._fitting.nuisance import THRESHOLD, WIDTH
from .._fitting.quantile_ties import remove_smoothing_noise
from .._kernels.jit import Floats
from .._losses import HuberLoss, Loss, QuantileLoss
from .._problem import Problem
from .revising import RevisingHO
from .structured import StructuredHO


@dataclass(kw_only=True, repr=False, eq=False)
class HuberRegressorHO(RevisingHO, StructuredHO):
    """Sparse regression that resists outliers in y, tuned on the cross-validated Huber loss.

    The loss of a residual r is r²/2 up to `delta`, and delta·(abs(r) − delta/2) beyond.

    Attributes
    ----------
    delta_ : float
        The threshold that was used, in the units of y. Searches with wider ones come first in the
        history, marked as abandoned.
    """

    delta: float | None = None

    _loss_name = "Huber loss"
    _own_score = None
    _setting, _revision = "delta", THRESHOLD

    def _create_loss(self) -> Loss:
        return HuberLoss(self.delta)


@dataclass(kw_only=True, repr=False, eq=False)
class QuantileRegressorHO(RevisingHO, StructuredHO):
    """Sparse quantile regression, tuned on the cross-validated check (pinball) loss.

    The objective is the mean of max(τ·r, (τ − 1)·r) over the residuals r, plus α times the penalty, as in
    scikit-learn's `QuantileRegressor`. The fit smooths that loss so little that the objective is within 1% of
    its least, or by a ten-millionth of the spread of y if that is more.

    Attributes
    ----------
    width_ : float
        How far the smoothing reaches, in the units of y. Searches with more come first in the history, marked as
        abandoned.
    """

    quantile: float = field(default=0.5, kw_only=False)
    width: float | None = None

    _loss_name = "check loss"
    _own_score = None
    _setting, _revision = "width", WIDTH

    def _create_loss(self) -> Loss:
        return QuantileLoss(self.quantile, self.width)

    def _polish_solution(
        self, problem: Problem, coef: Floats, intercept: Any, l1_ratio: float
    ) -> tuple[Floats, Any]:
        return remove_smoothing_noise(problem, coef, intercept, l1_ratio)
