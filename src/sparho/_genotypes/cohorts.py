"""Scoring another cohort: the model of its matched columns, and the errors and warnings about the rest."""

import copy
from typing import Any

import numpy as np
from scipy import sparse

from .._checks import format_list
from .._design import ALL, Storage
from .._frames.reading import get_column_names
from .._kernels.jit import Floats, Ints
from .._linear_predictor import Linear
from .._warnings import warn
from .allele_frequencies import (
    Frequencies,
    compute_evidence_threshold,
    compute_flip_evidence,
    select_tested_rows,
)
from .alleles import NO_ALLELE
from .cohort_matches import (
    CohortMatches,
    find_flipped_variants,
    find_used_features,
    get_feature_labels,
    get_fit_frequencies,
    match_cohort,
)
from .feature_means import get_feature_means
from .genotypes import Genotypes

_MAX_LISTED_FEATURES = 10
_STATUS_DESCRIPTIONS = {
    "duplicate": "have an id or a position, and alleles, that several variants share",
    "unidentified": "have no position, and an id that is missing or that several variants share",
    "other_chromosome": "have their id on another chromosome",
    "other_position": "have their id at a distant position, although the builds agree",
    "other_alleles": "have other alleles",
    "absent": "are not in X",
}
_OTHER_ALLELE_WARNING = (
    "X appears to count the other allele of {count} variant(s), since their means are near 2 minus those of the "
    "fit: {labels}. Only genotypes from read_bed have allele labels, so count the same alleles in the fit and in X"
)


def read_cohort(estimator: Any, X: Genotypes, absent_variants: str) -> tuple[Storage, Linear]:
    """The columns of X that the model uses, and the model of those columns.

    A model that was not fitted to genotypes has no alleles, and fills missing calls with the means of X.
    """
    matches = match_cohort(estimator, X)
    means = get_feature_means(estimator)
    is_matched = matches.statuses == "matched"
    is_rejected = ~is_matched
    if absent_variants == "mean":
        is_rejected &= (matches.statuses == "duplicate") | np.isnan(means[matches.features])
    if is_rejected.any():
        raise ValueError(_describe_unmatched_features(estimator, X, matches, is_rejected, absent_variants))
    _report_frequency_mismatches(estimator, matches)
    features = matches.features[is_matched]
    swapped = matches.swapped[is_matched]
    coef = estimator.coef_[..., features]
    intercept = _compute_intercept(estimator, matches.features[~is_matched])
    intercept = intercept + coef @ np.where(swapped, 2.0, 0.0)
    fill = np.where(swapped, 2 - means[features], means[features]) if hasattr(estimator, "alleles_") else None
    storage = X._storage.select(ALL, matches.columns[is_matched]).fill_missing(np.ones(len(X)), fill)
    return storage, Linear(np.where(swapped, -coef, coef), intercept, get_feature_labels(estimator, features))


def drop_absent_columns(estimator: Any, frame: Any) -> Any:
    """A copy of `estimator` in which the features that `frame` lacks are constants at their means in the fit."""
    names = set(get_column_names(frame).tolist())
    if (
        hasattr(estimator, "categories_")
        or not hasattr(estimator, "feature_names_in_")
        or str not in map(type, names)
    ):
        return estimator
    means = get_feature_means(estimator)
    features = [index for index in find_used_features(estimator) if not np.isnan(means[index])]
    absent = np.array(
        [index for index in features if estimator.feature_names_in_[index] not in names], np.int64
    )
    reduced = copy.copy(estimator)
    reduced.intercept_ = _compute_intercept(estimator, absent)
    reduced.coef_ = estimator.coef_.copy()
    reduced.coef_[..., absent] = 0.0
    return reduced


def _compute_intercept(estimator: Any, absent: Ints) -> Any:
    """The intercept plus the contribution of the `absent` features at their means."""
    if len(absent) and len(absent) == len(find_used_features(estimator)):
        warn(f"X has none of the {len(absent)} features that the model uses, so every row has the same score")
    return estimator.intercept_ + estimator.coef_[..., absent] @ get_feature_means(estimator)[absent]


def warn_of_other_allele(estimator: Any, matrix: Any) -> None:
    """For a model fitted to genotypes. `matrix` has all of its features, or only those that it uses."""
    if isinstance(matrix, Storage) or not matrix.shape[0]:  # A storage holds the rows of a fold of the fit.
        return
    used = find_used_features(estimator)
    is_variant = estimator.alleles_[used, 0] != NO_ALLELE
    features = used[is_variant]
    columns = np.flatnonzero(is_variant) if matrix.shape[1] == len(used) else features
    if sparse.issparse(matrix):
        means: Floats = np.ravel(matrix.mean(axis=0))[columns]
    else:
        matrix = matrix[select_tested_rows(len(matrix)), columns]
        means = matrix.mean(axis=0, dtype=np.float64)
    cohort = Frequencies(means / 2, np.full(len(features), matrix.shape[0]))
    may_be_flipped = np.ones(len(features), bool)
    evidence = compute_flip_evidence(get_fit_frequencies(estimator, features), cohort, may_be_flipped)
    threshold = compute_evidence_threshold(may_be_flipped)
    flipped = features[find_flipped_variants(evidence, threshold, has_allele_labels=False)]
    if len(flipped):
        warn(_OTHER_ALLELE_WARNING.format(count=len(flipped), labels=_list_features(estimator, flipped)))


def _report_frequency_mismatches(estimator: Any, matches: CohortMatches) -> None:
    flipped = matches.features[matches.contradicts_frequency]
    if len(flipped) and not hasattr(estimator, "alleles_"):
        warn(_OTHER_ALLELE_WARNING.format(count=len(flipped), labels=_list_features(estimator, flipped)))
    elif len(flipped):
        message = (
            f"{len(flipped)} A/T or C/G variant(s) appear to be on the other strand in X, since their allele "
            f"frequencies are near 1 minus those of the fit: {_list_features(estimator, flipped)}. Correct their "
            "alleles in the .bim, or drop them from X and pass absent_variants='mean'"
        )
        if hasattr(estimator, "_chromosomes"):
            raise ValueError(message)
        warn(message)  # A model from a release that had no such check keeps its predictions.
    is_unverified = matches.is_ambiguous & ~matches.confirms_frequency & ~matches.contradicts_frequency
    if matches.strand_flipped.any() and is_unverified.any():
        warn(
            f"X has {matches.strand_flipped.sum()} variant(s) on the other strand, and allele frequencies do not "
            f"show the strand of {is_unverified.sum()} A/T or C/G variant(s), which are scored as labelled: "
            f"{_list_features(estimator, matches.features[is_unverified])}"
        )


def _describe_unmatched_features(
    estimator: Any, X: Genotypes, matches: CohortMatches, is_rejected: Any, absent_variants: str
) -> str:
    parts = []
    for status, description in _STATUS_DESCRIPTIONS.items():
        indices = np.flatnonzero(is_rejected & (matches.statuses == status))
        labels = [_describe_match(estimator, X, matches, index) for index in indices[:_MAX_LISTED_FEATURES]]
        if labels:
            parts.append(f"{len(indices)} {description}: {format_list(labels, len(indices))}")
    if (matches.statuses[is_rejected] == "duplicate").all():
        advice = "drop the duplicate variants"
    elif absent_variants == "error":
        advice = "absent_variants='mean' scores without those that X lacks"
    else:
        advice = "a feature whose mean the model did not record cannot be absent"
    return (
        f"X does not match the model (match_variants lists every feature; {advice}): of the "
        f"{len(matches.features)} features that the model uses, {'; '.join(parts)}"
    )


def _describe_match(estimator: Any, X: Genotypes, matches: CohortMatches, index: int) -> str:
    feature = matches.features[index]
    column = matches.columns[index]
    label = _describe_feature(estimator, feature)
    if matches.statuses[index] == "other_alleles":
        return f"{label} ({'/'.join(estimator.alleles_[feature])} in the model, {'/'.join(X.alleles[column])} here)"
    if matches.statuses[index] == "other_chromosome":
        return f"{label} ({estimator._chromosomes[feature]} in the model, {X.chromosomes[column]} here)"
    return label


def _describe_feature(estimator: Any, feature: int) -> str:
    """The name of the feature, with its site if it has no id."""
    label = get_feature_labels(estimator, np.array([feature]))[0]
    if label == "." and hasattr(estimator, "_chromosomes"):
        return f"'.' at {estimator._chromosomes[feature]}:{estimator._positions[feature]}"
    return label


def _list_features(estimator: Any, features: Ints) -> str:
    labels = [_describe_feature(estimator, feature) for feature in features[:_MAX_LISTED_FEATURES]]
    return format_list(labels, len(features))
