"""Whether the rows are ordered by the target, so that contiguous folds would each see a different range of it.

Contiguous folds protect rows in time order from leakage, and such rows can have very different folds too. So the
rules here look for the result of a sort, and not only for a difference between the folds. A trend in time can look
like one in y, but a sort leaves no serial correlation in the part of X that y does not explain.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import gammaln

from .._design import Design
from .._kernels.jit import Floats, Ints

_BLOCK_COUNT = 256
_BLOCK_SIZE = 8
_LOG_SIGNIFICANCE = math.log(1e-4)
#: With fewer sorted runs than the default number of folds, a fold is shorter than a run.
_MAX_SORTED_RUNS = 4
#: The fraction of the variance of the ranks that a monotone function of the row index must explain. It is 0.48 if
#: one of five folds holds exactly the largest fifth of the values.
_MIN_EXPLAINED = 0.4
#: Divided by the row count, the further fraction that chance explains with a probability of about 1e-4.
_CHI2_THRESHOLD = 20.0
#: A serial correlation counts as that of a time series if it exceeds this many standard errors and this value.
_MAX_Z_SCORE = 2.0
_NEGLIGIBLE_CORRELATION = 0.1
#: A set of rows that holds only the most extreme values is no chance from this size on.
_MIN_EXTREME_COUNT = 5
#: In fewer rows a time series often has such a set, and its serial correlation is not significant.
_MIN_SERIES_LENGTH = 50
_PROJECTION_COUNT = 16
#: Halfway between the correlation of successive differences in white noise, -1/2, and in a random walk, 0.
_MAX_EXCESS_CORRELATION = 0.25


def sample_rows(row_count: int) -> Ints:
    """The rows that the rules read, which bound their cost: evenly spaced blocks, in which serial correlation shows."""
    if row_count <= _BLOCK_COUNT * _BLOCK_SIZE:
        return np.arange(row_count)
    starts = np.linspace(0, row_count - _BLOCK_SIZE, _BLOCK_COUNT).astype(np.int64)
    return (starts[:, None] + np.arange(_BLOCK_SIZE)).ravel()


def project_rows(design: Design, rows: Ints) -> Floats:
    """Fixed random combinations of the standardized columns of X at `rows`, of shape (projections, rows)."""
    coef = np.random.default_rng(0).normal(size=(_PROJECTION_COUNT, design.p + 1))
    return design.predict(rows, coef / np.where(design.spread > 0, design.spread, np.inf))


def find_ordering_columns(y: Floats, weights: Floats, project: Callable[[], Floats]) -> list[int]:
    """The indices of the columns of `y` by which the rows are ordered, given the rows of `sample_rows`.

    `project` returns `project_rows` for them. It reads X, so it is called only if a column looks ordered.
    """
    is_weighted = weights > 0
    columns = y.reshape(len(y), -1)[is_weighted].T
    get_projections = cache(lambda: project()[:, is_weighted])
    return [i for i, values in enumerate(columns) if len(values) and _is_ordered(values, get_projections)]


def _is_ordered(values: Floats, get_projections: Callable[[], Floats]) -> bool:
    if _has_sorted_runs(values):
        # A stable sort keeps tied rows in their earlier order, with its serial correlation.
        has_many_ties = 2 * int(np.count_nonzero(np.diff(values))) < len(values)
        if has_many_ties:
            return True
        # The sort itself makes the part of X that y explains smooth.
        residuals = _remove_trend(get_projections(), (values - values[0]) / np.ptp(values))
        return _compute_excess_correlation(residuals) < _MAX_EXCESS_CORRELATION
    has_extreme_end = len(values) >= _MIN_SERIES_LENGTH and _has_extreme_end(values)
    if not (has_extreme_end or _has_trend(values)):
        return False
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[codes]
    trend = _fit_monotone_trend(ranks)
    residuals = ranks - trend
    if _has_serial_correlation(residuals):
        return False
    explained = 1 - residuals @ residuals / (len(values) * ranks.var())
    if explained >= _MIN_EXPLAINED + _CHI2_THRESHOLD / len(values):
        # The ranks of a steady trend hide its serial correlation.
        looks_sorted = _has_independent_noise(values)
    else:
        looks_sorted = has_extreme_end and _has_independent_noise(ranks)
    return looks_sorted and not _has_serial_correlation(_remove_trend(get_projections(), trend))


def _has_sorted_runs(values: Floats) -> bool:
    """Whether `values` is a few sorted runs, as after a sort by site and then by y, or mostly one such run."""
    steps = np.diff(values)
    is_rise = steps[steps != 0] > 0
    length = len(is_rise) + 1
    breaks = np.flatnonzero(is_rise != (2 * is_rise.sum() >= length))
    if not len(breaks):
        # Of the distinct orders of these values, only two are sorted. Counting ties matters if there are few values.
        tie_counts = np.diff(np.flatnonzero(steps), prepend=-1, append=len(steps))
        return gammaln(tie_counts + 1).sum() - math.lgamma(len(values) + 1) < _LOG_SIGNIFICANCE
    if len(breaks) < _MAX_SORTED_RUNS:
        # At most run_count**length of the length! orders have so few runs.
        return length * math.log(len(breaks) + 1) - math.lgamma(length + 1) < _LOG_SIGNIFICANCE
    longest = int(np.diff(breaks, prepend=-1, append=length - 1).max())
    return 2 * longest > length and math.log(length) - math.lgamma(longest + 1) < _LOG_SIGNIFICANCE


def _has_serial_correlation(residuals: Floats) -> bool:
    """Whether neighbours along the last axis of `residuals` are correlated, pooled over any other axis."""
    limit = _compute_correlation_limit(1 / residuals.shape[-1])
    return bool(np.vdot(residuals[..., 1:], residuals[..., :-1]) > limit * np.vdot(residuals, residuals))


def _compute_excess_correlation(series: Floats) -> float:
    """The correlation of successive differences along the last axis, less the -1/2 that white noise gives."""
    steps = np.diff(series)
    steps -= steps.mean(axis=-1, keepdims=True)
    square_sum = np.vdot(steps, steps)
    return float(np.vdot(steps[..., 1:], steps[..., :-1]) / square_sum + 0.5) if square_sum else 0.0


def _has_independent_noise(values: Floats) -> bool:
    excess = _compute_excess_correlation(values / np.abs(values).max())
    return excess <= _compute_correlation_limit(0.5 / (len(values) - 1))


def _has_extreme_end(values: Floats) -> bool:
    """Whether all values before some row are above, or all are below, all values from that row on."""
    ends = np.array([values, values[::-1]])
    maxima, minima = np.maximum.accumulate(ends, axis=1), np.minimum.accumulate(ends, axis=1)
    is_cut = (maxima[0, :-1] < minima[1, -2::-1]) | (minima[0, :-1] > maxima[1, -2::-1])
    return bool(is_cut[_MIN_EXTREME_COUNT - 1 : 1 - _MIN_EXTREME_COUNT].any())


def _fit_monotone_trend(ranks: Floats) -> Floats:
    """The best monotone function of the row index."""
    from scipy.optimize import isotonic_regression  # The import costs more than a small fit.

    is_increasing = ranks @ (np.arange(len(ranks)) - (len(ranks) - 1) / 2) > 0
    return isotonic_regression(ranks, increasing=is_increasing).x


def _remove_trend(series: Floats, trend: Floats) -> Floats:
    """The residuals of a regression of each row of `series` on `trend` and a constant."""
    basis = np.stack([trend, np.ones(len(trend))])
    return series - series @ np.linalg.pinv(basis) @ basis


def _compute_correlation_limit(sampling_variance: float) -> float:
    return max(_MAX_Z_SCORE * math.sqrt(sampling_variance), _NEGLIGIBLE_CORRELATION)


def _has_trend(values: Floats) -> bool:
    """A cheap test that most rows in random order fail: the row index differs across the median of `values`."""
    row_count = len(values)
    signs = np.sign(values - np.partition(values, row_count // 2)[row_count // 2])
    indices = np.arange(row_count) - (row_count - 1) / 2
    covariance = signs @ indices
    return bool(covariance**2 * row_count > _CHI2_THRESHOLD / 2 * (signs @ signs) * (indices @ indices))
