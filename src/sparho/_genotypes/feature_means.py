"""The means of a fit's features, which replace absent ones and show which allele a column counts."""

from typing import Any

import numpy as np

from .. import _checks
from .._design import Design
from .._kernels.jit import Floats


def record_feature_means(estimator: Any, design: Design, sample_weight: Any) -> None:
    """Store the means under the caller's `sample_weight`, which unlike `class_weight` does not depend on y."""
    if getattr(estimator, "class_weight", None) is None:
        weights, means = design.weights, design.mean.copy()
    else:
        weights = np.where(design.weights > 0, _checks.read_row_weights(sample_weight, design.n), 0.0)
        means = design.compute_mean(weights)
    estimator._feature_means = means
    estimator._effective_sample_size = float(weights.sum() ** 2 / (weights @ weights))


def get_feature_means(estimator: Any) -> Floats:
    """The mean of each feature in the fit, or NaN where the model did not record it."""
    unknown = np.full(estimator.coef_.shape[-1], np.nan)
    mean_copies = getattr(estimator, "mean_copies_", unknown)
    return np.where(np.isnan(mean_copies), getattr(estimator, "_feature_means", unknown), mean_copies)
