"""Testing from allele frequencies whether a cohort counts the other allele of a variant than the fit did."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._design import Storage
from .._kernels.jit import Floats

#: With fewer calls, a variant is not tested: the normal approximation fails, and the samples may be one family.
_MIN_CALL_COUNT = 10
#: Fst between populations of one continent. Two cohorts are assumed to differ by at least this much.
_MIN_FIXATION_INDEX = 0.01
#: The likelihood ratio that shows a flip, before it is multiplied by the number of tested variants.
_LIKELIHOOD_RATIO_THRESHOLD = 1000
#: With this many rows, the sampling variance is a tenth of that from `_MIN_FIXATION_INDEX`.
_MAX_TESTED_ROWS = 1000
_BLOCK_SIZE = 2**20  # Calls that are decoded at a time.


class Frequencies(NamedTuple):
    """The frequency of one allele of each variant, or NaN, and the number of samples that it was estimated from."""

    values: Floats
    sample_counts: Any

    def swap_alleles(self, swapped: Any) -> Frequencies:
        return Frequencies(np.where(swapped, 1 - self.values, self.values), self.sample_counts)


def select_tested_rows(row_count: int) -> slice:
    """At most `_MAX_TESTED_ROWS` evenly spaced rows."""
    return slice(None, None, max(math.ceil(row_count / _MAX_TESTED_ROWS), 1))


def compute_frequencies(calls: Storage, rows: slice) -> Frequencies:
    """The frequency of the counted allele in each column, over the calls in `rows` that are not missing."""
    row_count, column_count = calls.shape
    calls = calls.fill_missing(np.ones(row_count), np.full(column_count, np.nan))
    sums = np.zeros(column_count)
    counts = np.zeros(column_count)
    width = _BLOCK_SIZE // (len(range(row_count)[rows]) + 1) + 1
    for start in range(0, column_count, width):
        columns = slice(start, start + width)
        block = calls.block(rows, columns)
        sums[columns] = np.nansum(block, axis=0)
        counts[columns] = np.count_nonzero(~np.isnan(block), axis=0)
    return Frequencies(sums / np.where(counts > 0, 2 * counts, np.nan), counts)


def compute_flip_evidence(fit: Frequencies, cohort: Frequencies, may_be_flipped: Any) -> Floats:
    """The log likelihood ratio of each variant for "the cohort's frequency is 1 − p" against "it is p".

    For θ = arcsin √p, the difference between the cohorts is about normal with variance (1/n₁ + 1/n₂ + Fst)/4.
    A sample counts as one allele, not two, which also holds for haploid calls and inbred lines. Fst is estimated
    from all variants, in the orientation that fits better where `may_be_flipped`, so that a cohort of another
    ancestry needs more evidence. A variant that cannot be tested gets 0.
    """
    evidence = np.zeros(len(fit.values))
    is_testable = (cohort.sample_counts >= _MIN_CALL_COUNT) & (np.abs(cohort.values - 0.5) <= 0.5)
    is_testable &= np.abs(fit.values - 0.5) <= 0.5
    if not is_testable.any():
        return evidence
    expected = np.arcsin(np.sqrt(fit.values[is_testable]))
    actual = np.arcsin(np.sqrt(cohort.values[is_testable]))
    same_error = (actual - expected) ** 2
    flipped_error = (np.pi / 2 - actual - expected) ** 2
    sampling_variance = (1 / fit.sample_counts + 1 / cohort.sample_counts[is_testable]) / 4
    error = np.where(may_be_flipped[is_testable], np.minimum(same_error, flipped_error), same_error)
    drift_variance = max(np.mean(error - sampling_variance), _MIN_FIXATION_INDEX / 4)
    evidence[is_testable] = (same_error - flipped_error) / (2 * (sampling_variance + drift_variance))
    return np.where(may_be_flipped, evidence, 0.0)


def compute_evidence_threshold(may_be_flipped: Any) -> float:
    """The Bonferroni-corrected threshold for `compute_flip_evidence`."""
    return math.log(_LIKELIHOOD_RATIO_THRESHOLD * max(int(np.count_nonzero(may_be_flipped)), 1))
