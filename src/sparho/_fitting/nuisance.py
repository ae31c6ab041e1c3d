"""Nuisance parameters of a loss: a threshold, θ or width that follows the residuals, and is found by fitting again."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._criteria.folds import Fold
from .._kernels.jit import Floats
from .._kernels.losses.log_link import MAX_LOG_MEAN
from .._losses import HuberLoss, Loss, NegativeBinomialLoss, QuantileLoss
from .._losses.negative_binomial import estimate_theta
from .._problem import Problem
from .._search import join_results
from .fixed import fit_or_tune
from .result import Fit
from .stages import Settings

# As shares of the first threshold and the first width. Under them the fit is exact, with nothing to clip or to smooth.
_LEAST_DELTA, _LEAST_WIDTH = 1e-4, 1e-7
#: The change in the variance of a typical count that is worth another search, or another fit at a given α.
_VARIANCE_SEARCHED, _VARIANCE_FIXED = 0.02, 1e-6
_EXCESS = 0.0088  # The share of the exact objective that smoothing may cost. With `tol`, that is under 1% of its least.
#: Powers of the share by which the excess must fall, that the width is multiplied by. The excess goes as the width
#: where rows are fitted exactly, and else as its square, so the second is between 1 and 1/2. The first is the most
#: that the residuals' own width may ask for, which is next to 0 where y has ties.
_BOLDEST, _LIKELY = 2.0, 0.75
_MARGIN = 0.8  # A width that only just fails would cost another search.
_INTERPOLATED = 0.01  # The training loss can be 0, so without folds this share of the penalty is added to it.


class Revision(NamedTuple):
    """`revise` takes the problem, its fit and the first loss, and gives the next loss, or None if this one will do."""

    revise: Callable[[Problem, Fit, Any], Loss | None]
    most: int
    #: Whether a fit whose loss still wants revising has not converged.
    strict: bool = False


def fit_and_revise(
    problem: Problem, folds: list[Fold], settings: Settings, alpha: Any, revision: Revision
) -> tuple[Fit, Problem]:
    """The last finished fit, with the history of all, and its problem."""
    fit, first = fit_or_tune(problem, folds, settings, alpha), problem.datafit
    for count in range(revision.most + revision.strict):
        if (
            fit.search.status in ("max_time", "max_iter")
            or (loss := revision.revise(problem, fit, first)) is None
        ):
            break
        if count == revision.most:
            return replace(fit, search=replace(fit.search, converged=False, status="unsettled")), problem
        again = replace(problem, datafit=loss, design=problem.matrix)
        earlier, later = fit.search, fit_or_tune(again, folds, settings, alpha)
        if later.search.status == "max_time":  # A search cut short may still be at the empty model.
            kept = replace(earlier, converged=False, status="max_time")
        else:
            fit, problem, kept = later, again, later.search
        fit = replace(fit, search=join_results(kept, earlier, later.search))
    return fit, problem


def _predict_all_rows(problem: Problem, fit: Fit) -> Floats:
    """η of the model of all rows, in the terms of `problem.y`."""
    return problem.predict(fit.search.best_coef, fit.search.best_intercept)[0]


def _get_held_out_rows(problem: Problem, fit: Fit) -> tuple[Floats, Floats, Floats]:
    """y, η and the weights of the rows that some fold held out, or without folds of all."""
    if fit.held_out is None:
        eta = _predict_all_rows(problem, fit)
    else:
        eta = fit.held_out - problem.form.centre[0]
        if problem.offset is not None and problem.eta_offset is None:
            eta -= np.ravel(problem.offset)
    rows = ~np.isnan(eta) & (problem.weights > 0)
    return problem.y[0, rows], eta[rows], problem.weights[rows]


def _propose_threshold(problem: Problem, fit: Fit, first: Any) -> Loss | None:
    """A strong signal widens the spread of y, and with it the problem's own threshold, until that clips nothing."""
    y, eta, weights = _get_held_out_rows(problem, fit)
    loss: Any = HuberLoss().calibrated((y - eta)[None], weights)
    now: Any = problem.datafit
    return loss if fit.search.converged and _LEAST_DELTA * first.delta <= loss.delta < now.delta / 2 else None


def _propose_theta(problem: Problem, fit: Fit, first: Any) -> Loss | None:
    y, eta, weights = _get_held_out_rows(problem, fit)
    now: Any = problem.datafit
    theta = estimate_theta(y, np.exp(np.minimum(eta, MAX_LOG_MEAN)), weights)
    typical = float(np.average(y, weights=weights * y)) if y.any() else 0.0
    change = abs(math.log1p(typical / theta) - math.log1p(typical / now.theta))
    worth = change > (_VARIANCE_FIXED if fit.held_out is None else _VARIANCE_SEARCHED)
    return NegativeBinomialLoss(theta) if worth else None


def _propose_width(problem: Problem, fit: Fit, first: Any) -> Loss | None:
    """The smoothed loss's slopes u at its solution are a dual point of the linear program.

    So the exact objective is within the mean of ρ(r) + u·r of its least. Only rows within the width add to that. The
    slopes also give the penalty, which is between half and all of -Σ w·u·η. Under a strong signal that is most of the
    objective, and one outlier can be most of the loss. So the excess must also be small beside the loss without
    outliers.
    """
    now: Any = problem.datafit
    eta, y, weights = _predict_all_rows(problem, fit), problem.y[0], problem.weights / problem.weights.sum()
    exact, slope = now.validation.derivatives(eta, y)[0] @ weights, now.derivatives(eta, y)[1]
    excess = exact - (slope * (eta - y)) @ weights
    penalty = max(-(slope * eta) @ weights, 0.0) * (1.0 if fit.l1_ratio == 1 else 0.5)
    y, eta, weights = _get_held_out_rows(problem, fit)
    bulk = HuberLoss().calibrated((y - eta)[None], weights).tails((y - eta)[None], weights)[0] == 0
    loss = np.average(now.validation.derivatives(eta, y)[0] * bulk, weights=weights)
    allowed = _EXCESS * min(exact + penalty, loss + _INTERPOLATED * penalty * (fit.held_out is None))
    if excess <= allowed or now.width <= _LEAST_WIDTH * first.width:
        return None
    own: Any = QuantileLoss(now.quantile).calibrated((y - eta)[None], weights)
    share = allowed / excess
    width = min(max(own.width, now.width * share**_BOLDEST), _MARGIN * now.width * share**_LIKELY)
    return QuantileLoss(now.quantile, max(width, _LEAST_WIDTH * first.width))


THRESHOLD = Revision(_propose_threshold, 2)
THETA = Revision(_propose_theta, 20, strict=True)
WIDTH = Revision(_propose_width, 20, strict=True)
