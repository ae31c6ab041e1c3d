"""What multiplies each lane's columns: standardising, which never scales X itself, and 0 for one that is of no use."""

import numpy as np
from scipy.linalg import lapack

from .._design import create_design
from .._design.spread import is_rounding
from .._kernels.cholesky import RANK_TOLERANCE
from .._kernels.jit import Floats, Ints
from .._problem import Form, Problem
from .._threads import Threads

_MOST_FREE = 2000  # Beyond these, a factor of the unpenalised columns is too dear for the solver too.


def compute_column_scales(form: Form, mean: Floats, square: Floats, origin: Floats | float = 0.0) -> Floats:
    """What multiplies each lane's columns, given their weighted means and mean squares about `origin`."""
    variance = square - mean * mean
    noise = 1e-13 * square.max(axis=0)
    level = mean + origin + np.append(form.shift, 0.0)
    varies = (variance > noise) & ~is_rounding(np.sqrt(np.abs(variance)), level)
    # An intercept makes a constant column useless. Without one, such a column is measured by its size.
    size = np.where(varies, variance, 0.0 if form.fit_intercept else (mean + origin) ** 2)
    size[:, -1] = 1.0
    useful = size > noise
    return useful / np.sqrt(np.where(useful, size, 1.0)) if form.standardize else useful.astype(np.float64)


def compute_fold_scales(problem: Problem, weights: Floats, threads: Threads) -> tuple[Floats, int]:
    """`compute_column_scales` for each fold, or ones where they cannot matter, and the passes over X taken."""
    design, form = problem.matrix, problem.form
    # Nothing else holds an unpenalised column at 0 in a lane where it is constant.
    unpenalised = not np.all(np.asarray(problem.penalty.factors) != 0)
    if not (form.standardize or (form.fit_intercept and unpenalised)):
        return np.ones((len(weights) if unpenalised else 1, design.p + 1)), 0
    # Variances need centred columns even where the model does not.
    centred = design if form.fit_intercept else create_design(design.source, True, None, design.weights)
    mean = np.empty((len(weights), design.p + 1))
    centred.correlate(weights, mean, threads)
    return compute_column_scales(
        form, mean, centred.compute_weighted_squares(weights), np.append(centred.shift - design.shift, 0)
    ), 2


def find_redundancy_candidates(form: Form) -> Ints:
    """The features with no penalty or bound, and last any intercept. None if they are too few or too many."""
    penalty = form.layout.penalty
    free = np.flatnonzero(() if penalty.factors is None else np.asarray(penalty.factors) == 0)
    free = free[~form.layout.bounded[free]]
    if not 1 < len(free) <= _MOST_FREE:
        return free[:0]
    return np.append(free, len(form.shift)) if form.fit_intercept else free


def drop_redundant(scale: Floats, form: Form, features: Ints, gram: Floats) -> None:
    """Set a lane's `scale` to 0 for those of the `features` that are sums of the others, as one level of a factor is.

    Nothing would stop them from drifting together, and a validation row of a level that the lane has not seen would
    feel that. Pivoting leaves out the commonest level, which is what such a row then gets.
    """
    if form.fit_intercept:
        features, gram = features[:-1], gram[:-1, :-1] - np.outer(gram[-1, :-1], gram[-1, :-1] / gram[-1, -1])
    used = np.flatnonzero((scale[features] > 0) & (gram.diagonal() > 0))
    if len(used) > 1:
        sizes = np.sqrt(gram.diagonal()[used])
        _, order, rank, _ = lapack.dpstrf(gram[np.ix_(used, used)] / np.outer(sizes, sizes), RANK_TOLERANCE)
        scale.reshape(len(form.centre), -1)[:, features[used[order[rank:] - 1]]] = 0.0
