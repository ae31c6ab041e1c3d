"""Unpenalised columns that separate the rows, so that their coefficients have no finite estimate."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import format_list, get_column_label
from .._criteria.cross_val import compute_fold_weights
from .._criteria.folds import Fold
from .._design import select_features
from .._fitting.fixed import read_alpha
from .._kernels.jit import Ints
from .._penalties import ElasticNet
from .._problem import Problem
from .._solver import (
    STABILIZING_RIDGE,
    Accuracy,
    Halt,
    create_row_solver,
    measure_divergence,
)
from .._warnings import warn
from .splits import has_zeros_and_events

_MAX_NAMES = 10  # Columns that the warning lists.
_ACCURACY = Accuracy(1e-6)


def check_separation(problem: Problem, folds: list[Fold], alpha: Any, deadline: float = math.inf) -> Ints:
    """Warn of the unpenalised features that diverge on all rows, and return those that do in a training fold.

    `alpha` is None if it is to be tuned. Penalised features cannot diverge, so they play no part.
    """
    features = _find_unpenalized_features(problem, alpha) if _can_separate(problem) else np.empty(0, np.int64)
    if not len(features):
        return features
    diverges = _find_diverging_features(problem, features, folds, lambda: time.monotonic() >= deadline)
    _warn_of_divergence(problem, features[diverges[0]])
    return features[diverges[1:].any(axis=0)]


def _can_separate(problem: Problem) -> bool:
    """A loss for counts or amounts has a minimum in every row unless some y is 0."""
    has_classes = problem.datafit.classes(problem.y) is not None
    return has_classes or problem.survival is not None or has_zeros_and_events(problem)


def _find_unpenalized_features(problem: Problem, alpha: Any) -> Ints:
    layout, given = problem.form.layout, problem.penalty.factors
    factors = np.ones(problem.n_features) if given is None else np.asarray(given)
    is_unpenalized = factors == 0
    if alpha is not None:
        is_zero = np.broadcast_to(read_alpha(alpha, layout) == 0, layout.n_units)[layout.feature_unit]
        is_unpenalized |= is_zero & (factors < np.inf)
    return np.flatnonzero(is_unpenalized & (problem.form.spread[:-1] > 0))


def _find_diverging_features(problem: Problem, features: Ints, folds: list[Fold], halt: Halt) -> Any:
    """A mask with a column for each of `features`: one row for a fit to all rows, then one for each fold."""
    limits = problem.form.layout.limits
    # Only the signs of the bounds restrict a direction. A finite bound becomes 0, which allows the same directions.
    bounds = None if limits is None else tuple(np.where(np.isinf(limits), limits, 0.0)[:, features])
    reduced = replace(
        problem,
        design=select_features(problem.design, features),
        penalty=ElasticNet(0.0, bounds=bounds),
        sample_weight=problem.weights,
        standardize=True,
    )
    row_sets = [np.arange(problem.n_samples), *(train for train, _ in folds)]
    solver = create_row_solver(reduced, compute_fold_weights(problem, row_sets))
    blocks = solver.layout.create_blocks(0.0, STABILIZING_RIDGE * float(solver.null.min()))
    solver.advance(blocks, _ACCURACY, halt)
    if halt():  # Further steps from an unfinished solve would look like divergence.
        return np.zeros((len(row_sets), len(features)), bool)
    diverges = measure_divergence(solver, blocks, halt) > 0
    return diverges.reshape(len(row_sets), -1, len(features) + 1)[:, :, :-1].any(axis=1)


def _warn_of_divergence(problem: Problem, features: Ints) -> None:
    if not len(features):
        return
    if problem.survival:
        cause = "orders the events perfectly"
    elif problem.datafit.classes(problem.y) is not None:
        cause = "separates the classes"
    else:
        cause = f"sets apart rows with {problem.datafit.eventless}"
    names = format_list(
        [get_column_label(problem.matrix.names, j) for j in features[:_MAX_NAMES]], len(features)
    )
    subject = f"Column {names}" if len(features) == 1 else f"The set of columns {names}"
    warn(
        f"{subject} of X is unpenalised and {cause}, so it has no finite estimate: coef_ only shows where the solver "
        "stopped. Give it an alpha and a penalty_factor above 0, or drop it."
    )
