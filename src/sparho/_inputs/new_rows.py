"""New rows, and the part of a fitted model that applies to their columns."""

from collections import Counter
from typing import Any

import numpy as np

from .._frames.features import Features
from .._frames.reading import get_column_names, is_frame, read_frame, select_columns
from .._kernels.jit import Ints
from .._linear_predictor import Linear
from .arrays import check_feature_names, read_design


def read_new_rows(estimator: Any, X: Any) -> tuple[Any, Linear]:
    """New rows as a matrix, and the model of its columns. Of a frame, only those that the model uses are read."""
    features = Features.of(estimator)
    coef = estimator.coef_
    if not is_frame(X):
        if features.factors and not hasattr(type(X), "collect"):
            raise TypeError(
                f"this model was fitted to a frame with factors, so X must be one, not {type(X).__name__}"
            )
        return read_design(estimator, X, fitting=False), Linear(coef, estimator.intercept_, features.columns)
    used_columns = np.unique(features.source[np.atleast_2d(coef).any(axis=0)])
    labels = get_column_names(X)
    # Labels are compared if both frames have strings, or neither has.
    has_names = str in map(type, labels.tolist())
    fitted_labels = features.columns if has_names else getattr(estimator, "_column_labels", None)
    if fitted_labels is None:
        check_feature_names(estimator, X, labels, fitting=False)
        indices = used_columns
    else:
        indices = _find_columns(fitted_labels, labels, used_columns)
    factors = {i: features.factors[j] for i, j in enumerate(used_columns.tolist()) if j in features.factors}
    matrix = np.empty((len(X), 0))
    if len(indices):
        matrix = read_frame(select_columns(X, indices), factors, estimator._matches_exact_spellings)[0]
    is_used = np.isin(features.source, used_columns)
    names = features.names[is_used] if factors else labels[indices]
    return matrix, Linear(coef[..., is_used], estimator.intercept_, names)


def _find_columns(fitted_labels: Any, labels: Any, used_columns: Ints) -> Ints:
    """The index in `labels` of each of the fit's `used_columns`."""
    if np.array_equal(labels, fitted_labels):
        return used_columns
    index_of = {label: index for index, label in enumerate(labels)}
    used_labels = fitted_labels[used_columns]
    missing = [label for label in used_labels if label not in index_of]
    if missing:
        raise ValueError(f"X lacks {len(missing)} column(s) that the model uses: {missing[:10]}")
    counts = Counter(labels.tolist()) | Counter(fitted_labels.tolist())
    repeated = [label for label in used_labels if counts[label] > 1]
    if repeated:
        raise ValueError(f"several columns are named {repeated[0]!r}, so X must have those of the fit")
    return np.array([index_of[label] for label in used_labels], np.int64)
