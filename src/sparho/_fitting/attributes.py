"""Fits under scikit-learn's names."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._design import Design, create_design
from .._kernels.jit import Floats
from .result import Fit

Attributes = dict[str, Any]


def compute_feature_std(design: Design, centred: bool) -> Floats:
    """The standard deviations of the features."""
    return (
        (design if centred else create_design(design.source, True, None, design.weights)).spread[:-1].copy()
    )


def create_attributes(fit: Fit, mean: Callable[[Floats], Floats] = np.asarray) -> Attributes:
    """`mean` turns a linear predictor into a prediction."""
    search = fit.search
    attributes: Attributes = {
        "search_result_": search,
        "alpha_": fit.alpha,
        "l1_ratio_": fit.l1_ratio,
        "within_groups_": fit.within_groups,
        "coef_": search.best_coef.T,
        "intercept_": search.best_intercept,
        "n_iter_": search.n_iter,
    }
    if fit.gamma is not None:
        attributes["gamma_"] = float(fit.gamma)
    if fit.selection_share is not None:
        attributes |= {"cv_loss_": search.best_value, "selection_share_": fit.selection_share}
    if fit.effects is not None:
        attributes |= {"alpha_effects_": fit.effects, "shrinkage_": fit.shrinkage}
    if fit.members is not None:
        attributes["average_"] = fit.members
    if fit.held_out is not None:
        attributes["cv_predictions_"] = mean(fit.held_out)
    return attributes


def stack_target_attributes(fits: list[Fit]) -> Attributes:
    """Each has one entry for each target: in an array if they are numbers or arrays, and else in a list."""
    each, gathered = [create_attributes(fit) for fit in fits], {}
    for name in each[0]:
        entries = [attributes[name] for attributes in each]
        numeric = all(isinstance(entry, int | float | np.ndarray) for entry in entries)
        axis = 1 if name == "cv_predictions_" else 0  # It has the shape of y.
        gathered[name] = np.stack(entries, axis) if numeric else entries
    return gathered
