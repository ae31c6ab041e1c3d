"""What the folds predict for the rows that they held out."""

import numpy as np

from .._criteria.folds import Fold
from .._kernels.jit import Floats
from .._problem import Problem

_FEW = (
    2**18
)  # Multiplications up to which predicting every row in every fold costs less than a call for each.


def compute_stratum_means(problem: Problem, eta: Floats) -> Floats:
    """For each row of a survival problem, the weighted mean of `eta` in its stratum."""
    assert problem.survival is not None
    strata, weights = problem.survival.sets.stratum, problem.weights
    totals = np.bincount(strata, weights)
    sums = np.bincount(strata, weights * np.where(weights > 0, eta, 0.0))
    return (sums / np.where(totals > 0, totals, 1.0))[strata]


def predict_out_of_fold(problem: Problem, folds: list[Fold], variables: Floats) -> Floats:
    """Each row's linear predictor from the folds that held it out: their mean, or NaN if none did."""
    n, design = problem.n_samples, problem.matrix
    tables = variables.reshape(len(folds), len(problem.y), -1)
    if problem.survival or design.is_remote or len(folds) * len(problem.y) * design.size <= _FEW:
        everywhere = design.predict(np.arange(n), tables.reshape(-1, design.p + 1)).reshape(len(folds), -1, n)
        if (
            problem.survival
        ):  # The loss leaves a constant free in each stratum, so the folds need a common one.
            everywhere -= np.array([[compute_stratum_means(problem, eta)] for [eta] in everywhere])
        parts = [eta.take(rows, axis=1) for (_, rows), eta in zip(folds, everywhere, strict=True)]
    else:
        parts = [design.predict(rows, table) for (_, rows), table in zip(folds, tables, strict=True)]
    held_out = np.concatenate([rows for _, rows in folds])
    total = np.array([np.bincount(held_out, output, n) for output in np.concatenate(parts, axis=1)])
    count = np.bincount(held_out, minlength=n)
    eta = total / np.where(count, count, np.nan) + problem.form.centre[:, None]
    if problem.offset is not None:  # As given, which keeps that of the rows without weight.
        eta += problem.offset.T
    return eta[0] if problem.form.flat else eta.T
