"""Regressors for counts and amounts, whose mean is μ = exp(Xβ + b + offset)."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from .. import _checks
from .._fitting.nuisance import THETA
from .._inputs.arrays import convert_to_vector, read_target, warn_of_reordered_rows
from .._kernels.jit import Floats
from .._kernels.losses.log_link import MAX_LOG_MEAN
from .._losses import GammaLoss, NegativeBinomialLoss, PoissonLoss, TweedieLoss
from .._losses.log_link import LogLinkLoss
from .regression import RegressorHO
from .revising import RevisingHO
from .structured import StructuredHO


class LogLinkHO(RegressorHO, StructuredHO):
    _multiplies = "rate"
    _own_score: ClassVar[str | None] = None

    def _create_loss(self) -> LogLinkLoss:
        raise NotImplementedError

    def _create_fitted_loss(self) -> LogLinkLoss:
        return self._create_loss()

    def _apply_inverse_link(self, eta: Floats) -> Floats:
        return np.exp(np.minimum(eta, MAX_LOG_MEAN))

    def _create_sklearn_model(self) -> tuple[Any, Any]:
        from sklearn.linear_model import PoissonRegressor

        return PoissonRegressor(), np.ones(2)

    def predict(self, X: Any, offset: Any = None, absent_variants: str = "error") -> Floats:
        """The mean of each row, capped near 1e100.

        After a fit with an offset, `offset` is required: one for each row, or 0 for the rate at an exposure of 1.
        `absent_variants="mean"` replaces the variants and covariates that X lacks by their means in the fit.
        """
        return self._apply_inverse_link(self._compute_linear_predictor(X, offset, absent_variants))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, absent_variants: str = "error"
    ) -> float:
        """D², the share of the deviance explained, against a model with only an intercept and the offset.

        It is 0 if that model leaves nothing to explain. `offset` and `absent_variants` are as in :meth:`predict`.
        """
        warn_of_reordered_rows(X, y=y, sample_weight=sample_weight)
        eta = np.asarray(self._compute_linear_predictor(X, offset, absent_variants))
        loss = self._create_fitted_loss()
        weights, given = _checks.read_row_weights(sample_weight, len(eta)), self._offset(offset, len(eta))
        y = _checks.check_finite(convert_to_vector(read_target(self, y)), "y")
        y, rows = _checks.check_shape(y, eta.shape, "y", "one value for each row of X"), weights > 0
        y, eta, weights = loss.checked(y[rows]), eta[rows], weights[rows]
        if not y @ weights:
            return 0.0
        offset = np.zeros(len(y)) if given is None else given[rows, 0]
        null, _, curvature = loss.derivatives(loss.baseline(y[None], weights, offset) + offset, y)
        if null @ weights <= 1e-12 * (curvature @ weights):
            return 0.0
        return float(1 - loss.derivatives(eta, y)[0] @ weights / (null @ weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


@dataclass(kw_only=True, repr=False, eq=False)
class PoissonRegressorHO(LogLinkHO):
    """Sparse Poisson regression with a log link, tuned on the cross-validated deviance.

    The loss is half the mean Poisson deviance at the mean μ = exp(Xβ + b + offset).
    `cv_predictions_` holds means, with the offset included.
    """

    _loss_name = "half Poisson deviance"
    _own_score = "neg_mean_poisson_deviance"

    def _create_loss(self) -> LogLinkLoss:
        return PoissonLoss()


@dataclass(kw_only=True, repr=False, eq=False)
class NegativeBinomialRegressorHO(RevisingHO, LogLinkHO):
    """Sparse regression for counts of variance μ + μ²/θ, with a log link, tuned on the cross-validated deviance.

    The loss is half the mean deviance at the mean μ = exp(Xβ + b + offset).
    `cv_predictions_` holds means, with the offset included.

    Attributes
    ----------
    theta_ : float
        The θ that was used. Searches with earlier estimates come first in the history, marked as abandoned.
    """

    theta: float | None = field(default=None, kw_only=False)

    _loss_name = "half negative binomial deviance"
    _setting, _revision = "theta", THETA

    def _create_loss(self) -> LogLinkLoss:
        return NegativeBinomialLoss(self.theta)

    def _create_fitted_loss(self) -> LogLinkLoss:
        return NegativeBinomialLoss(vars(self)["theta_"])


@dataclass(kw_only=True, repr=False, eq=False)
class GammaRegressorHO(LogLinkHO):
    """Sparse Gamma regression with a log link, for amounts above 0, tuned on the cross-validated deviance.

    The loss is half the mean Gamma deviance at the mean μ = exp(Xβ + b + offset).
    `cv_predictions_` holds means, with the offset included.
    """

    _loss_name = "half Gamma deviance"
    _own_score = "neg_mean_gamma_deviance"
    _multiplies = "mean"

    def _create_loss(self) -> LogLinkLoss:
        return GammaLoss()

    def _create_sklearn_model(self) -> tuple[Any, Any]:
        from sklearn.linear_model import GammaRegressor

        return GammaRegressor(), np.ones(2)


@dataclass(kw_only=True, repr=False, eq=False)
class TweedieRegressorHO(LogLinkHO):
    """Sparse Tweedie regression with a log link, for amounts that can be 0, tuned on the cross-validated deviance.

    The loss is half the mean Tweedie deviance at the mean μ = exp(Xβ + b + offset).
    `cv_predictions_` holds means, with the offset included.
    """

    power: float = field(default=1.5, kw_only=False)

    _loss_name = "half Tweedie deviance"
    _multiplies = "mean"

    def _create_loss(self) -> LogLinkLoss:
        return TweedieLoss(self.power)

    def _create_sklearn_model(self) -> tuple[Any, Any]:
        from sklearn.linear_model import TweedieRegressor

        return TweedieRegressor(power=self.power, link="log"), np.ones(2)
