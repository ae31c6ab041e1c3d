"""The match of every feature that a model uses to a cohort: by labels, then checked against allele frequencies."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._design import ALL, Calls, Joined, Storage
from .._fitting.history import Table
from .._kernels.jit import Floats, Ints
from .allele_frequencies import (
    Frequencies,
    compute_evidence_threshold,
    compute_flip_evidence,
    compute_frequencies,
    select_tested_rows,
)
from .alleles import NO_ALLELE, Orientation
from .feature_means import get_feature_means
from .genotypes import Genotypes
from .variant_matching import Match, VariantLabels, match_labels


@dataclass(frozen=True, eq=False)
class CohortMatches:
    """Arrays with an entry for each feature that the model uses. The fields follow `Match` and `Orientation`."""

    features: Ints
    statuses: Any
    columns: Ints
    matched_by: Any
    swapped: Any
    strand_flipped: Any
    is_ambiguous: Any
    is_variant: Any  # Whether the feature is matched to a column of calls.
    contradicts_frequency: Any
    confirms_frequency: Any


def find_used_features(estimator: Any) -> Ints:
    return np.flatnonzero(np.atleast_2d(estimator.coef_).any(axis=0))


def get_feature_labels(estimator: Any, features: Ints) -> Any:
    names = getattr(estimator, "feature_names_in_", None)
    return np.array([f"x{index}" for index in features], object) if names is None else names[features]


def get_fit_frequencies(estimator: Any, features: Ints) -> Frequencies:
    sample_count = getattr(estimator, "_effective_sample_size", math.inf)
    return Frequencies(get_feature_means(estimator)[features] / 2, sample_count)


def match_cohort(estimator: Any, X: Genotypes) -> CohortMatches:
    features = find_used_features(estimator)
    matches = _match_features(estimator, X, features)
    statuses = np.array([match.status for match in matches], object)
    columns = np.array([match.column for match in matches], np.int64)
    orientations = np.array([match.orientation for match in matches], bool).reshape(
        -1, len(Orientation._fields)
    )
    swapped, strand_flipped, _, is_ambiguous = orientations.T
    is_variant = statuses == "matched"
    is_variant[is_variant] = X.alleles[columns[is_variant], 0] != NO_ALLELE
    unchecked = CohortMatches(
        features=features,
        statuses=statuses,
        columns=columns,
        matched_by=np.array([match.matched_by for match in matches], object),
        swapped=swapped,
        strand_flipped=strand_flipped,
        is_ambiguous=is_ambiguous,
        is_variant=is_variant,
        contradicts_frequency=np.zeros(len(features), bool),
        confirms_frequency=np.zeros(len(features), bool),
    )
    return _check_frequencies(estimator, X, unchecked)


def _match_features(estimator: Any, X: Genotypes, features: Ints) -> list[Match]:
    names = "feature_names_in_", "alleles_", "_chromosomes", "_positions"
    model = VariantLabels(*(getattr(estimator, name, None) for name in names))
    cohort = VariantLabels(X.feature_names, X.alleles, X.chromosomes, X.positions)
    if model.ids is None:
        if X.shape[1] != estimator.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but the model was fitted to {estimator.n_features_in_}"
            )
        return [Match("matched", index, "column_order") for index in features.tolist()]
    return match_labels(model, cohort, features.tolist())


def _check_frequencies(estimator: Any, X: Genotypes, matches: CohortMatches) -> CohortMatches:
    """Test the variants whose labels leave the counted allele open: all of them if the model has no alleles."""
    may_be_flipped = matches.is_ambiguous if hasattr(estimator, "alleles_") else matches.is_variant
    if not may_be_flipped.any():
        return matches
    fit = get_fit_frequencies(estimator, matches.features)
    cohort = _compute_cohort_frequencies(X, matches, select_tested_rows(len(X)))
    threshold = compute_evidence_threshold(may_be_flipped)
    evidence = compute_flip_evidence(fit, cohort, may_be_flipped)
    is_flipped = find_flipped_variants(evidence, threshold, hasattr(estimator, "alleles_"))
    # A selection of rows, such as the carriers of a variant, can have any frequency. The strand belongs to the file.
    for index in np.flatnonzero(is_flipped):
        calls = _select_all_file_rows(X._storage, matches.columns[index])
        in_file = compute_frequencies(calls, select_tested_rows(calls.shape[0]))
        frequency = in_file.swap_alleles(matches.swapped[index]).values[0]
        cohort.values[index] = frequency
    evidence = compute_flip_evidence(fit, cohort, may_be_flipped)
    is_flipped &= find_flipped_variants(evidence, threshold, hasattr(estimator, "alleles_"))
    return replace(matches, contradicts_frequency=is_flipped, confirms_frequency=evidence < -threshold)


def find_flipped_variants(evidence: Floats, threshold: float, has_allele_labels: bool) -> Any:
    """Columns without allele labels tend to count the other allele all together, so their evidence is also pooled."""
    if not has_allele_labels and evidence.sum() > threshold:
        return evidence > 0
    return evidence > threshold


def _select_all_file_rows(storage: Storage, column: int) -> Calls:
    """One column of calls, without any selection of rows."""
    storage = storage.select(ALL, np.array([column]))
    while isinstance(storage, Joined):
        storage = storage.parts[0]
    assert isinstance(storage, Calls)
    return replace(storage, rows=None)


def _compute_cohort_frequencies(X: Genotypes, matches: CohortMatches, rows: slice) -> Frequencies:
    """The frequency of the model's counted allele, or NaN for a feature that is not matched to a variant."""
    frequencies = Frequencies(np.full(len(matches.features), np.nan), np.zeros(len(matches.features)))
    calls = X._storage.select(ALL, matches.columns[matches.is_variant])
    values, sample_counts = compute_frequencies(calls, rows)
    frequencies.values[matches.is_variant] = values
    frequencies.sample_counts[matches.is_variant] = sample_counts
    return frequencies.swap_alleles(matches.swapped)


def create_match_table(estimator: Any, X: Genotypes) -> Table:
    matches = match_cohort(estimator, X)
    is_matched = matches.statuses == "matched"
    cohort_ids = np.full(len(is_matched), "", object)
    cohort_ids[is_matched] = X.feature_names[matches.columns[is_matched]]
    has_frequency = matches.is_variant
    if hasattr(estimator, "alleles_"):
        has_frequency = estimator.alleles_[matches.features, 0] != NO_ALLELE
    return {
        "feature": get_feature_labels(estimator, matches.features),
        "status": np.where(matches.contradicts_frequency, "frequency_mismatch", matches.statuses),
        "matched_by": matches.matched_by,
        "column": np.where(is_matched, matches.columns, -1),
        "cohort_id": cohort_ids,
        "swapped": matches.swapped,
        "strand_flipped": matches.strand_flipped,
        "strand_ambiguous": matches.is_ambiguous,
        "fit_frequency": np.where(
            has_frequency, get_fit_frequencies(estimator, matches.features).values, np.nan
        ),
        "cohort_frequency": _compute_cohort_frequencies(X, matches, ALL).values,
    }
