"""The reference level of each factor, against which its other levels are constrained and reported.

The penalty applies to an indicator for every level, so a default fit does not depend on the reference, and reports
subtract its coefficient afterwards. A setting on single levels could be evaded by moving a constant from the other
levels to the intercept, so it fixes the reference at 0 in the fit itself.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .. import _checks
from .._design import Design
from .._fitting.contrasts import NO_REFERENCE
from .._kernels.jit import Ints
from .._penalties import GroupL1, Penalty
from .features import Features

_FIXES_SIGN = 4  # More than the sum of the ranks of three other settings.


class References(NamedTuple):
    """`indices` has the index of each feature's reference. A reference level has its own index.

    In a stratified Cox model, levels that no stratum links to the factor's reference have another one among
    themselves. The contrast between the two references has no estimate, and `non_estimable` lists the second.
    """

    indices: Ints
    requested_levels: Ints  # Those in `reference`.
    non_estimable: Ints
    absent_levels: Ints  # Declared levels that have no weighted rows.


def choose_references(
    features: Features,
    design: Design,
    strata: Ints | None,
    reference: Any,
    settings: dict[str, tuple[Any, Any]],
    has_intercept: bool,
) -> References:
    """The level in `reference`, or else the commonest among those with the fewest settings of their own.

    `settings` maps a parameter's name to its value and its default entry. Without an intercept the coefficients are
    not contrasts, so only the factors in `reference` have one.
    """
    requested = read_reference(features, reference)
    indices = np.full(len(features.source), NO_REFERENCE)
    non_estimable: list[int] = []
    # Rounded, so that the first of equally common levels is chosen whatever the order of the rows.
    is_level = np.isin(features.source, list(features.factors))
    frequencies = (design.mean * (is_level & (design.spread[:-1] > 0))).astype(np.float32)
    restrictions = np.zeros(len(indices), np.int64)
    conflicts: dict[int, str] = {}
    for name, (values, default) in settings.items():
        ranks = _rank_restrictions(features, values, name, default)
        restrictions += ranks
        if isinstance(values, Mapping):
            conflicts |= dict.fromkeys(np.flatnonzero(ranks == _FIXES_SIGN).tolist(), name)
    for column in features.factors if has_intercept else requested:
        levels = np.flatnonzero((features.source == column) & (frequencies > 0))
        if not len(levels):
            continue
        preferred = levels[np.lexsort((-frequencies[levels], restrictions[levels]))]
        if column in requested:
            if requested[column] not in levels:
                raise ValueError(
                    f"reference names {features.names[requested[column]]!r}, but no row of X has it"
                )
            preferred = np.append(requested[column], preferred[preferred != requested[column]])
        if preferred[0] in conflicts:
            raise ValueError(
                f"{conflicts[preferred[0]]} lists {features.names[preferred[0]]!r}, but that is the reference level, "
                "whose coefficient is 0. Give settings to the other levels only, or choose another in reference"
            )
        for rank, component in enumerate(_split_by_strata(preferred, design, strata)):
            indices[component] = component[0]
            if rank:
                non_estimable.append(component[0])
    return References(
        indices,
        np.array([index for index in requested.values() if indices[index] == index], np.int64),
        np.array(non_estimable, np.int64),
        np.flatnonzero(is_level & (design.mean == 0)),
    )


def read_reference(features: Features, reference: Any) -> dict[int, int]:
    """The index of the requested level among the features, by the index of its column."""
    if reference is not None and not isinstance(reference, Mapping):
        raise ValueError(f"reference must be None or a dict from columns to levels, not {reference!r}")
    requested = {}
    for key, level in (reference or {}).items():
        column = int(features.source[features.find(key, "reference")[0]])
        if column not in features.factors:
            raise ValueError(f"reference lists {key!r}, but that column of X is not a factor")
        level_index = features.find_level(column, level)
        if level_index is None:
            known = features.factors[column][:10].tolist()
            raise ValueError(
                f"reference gives {key!r} the level {level!r}, but its levels are such as {known}"
            )
        requested[column] = int(np.searchsorted(features.source, column)) + level_index
    return requested


def _rank_restrictions(features: Features, values: Any, name: str, default: float) -> Ints:
    """For each feature: 0 without a setting of its own, `_FIXES_SIGN` for an infinite factor or a bound of 0, else 1.

    In a dict, a level's setting is its own if it differs from its column's. In an array, if it differs from `default`.
    """
    entries = features.expand_to_features(values, name, default)
    if np.shape(entries) != features.source.shape:  # One number for all, or a shape that the penalty rejects.
        return np.zeros(len(features.source), np.int64)
    baseline: Any = [default] * len(entries)
    if isinstance(values, Mapping):
        by_column = {key: value for key, value in values.items() if len(features.find(key, name)) > 1}
        baseline = features.expand_to_features(by_column, name, default)
    entries, baseline = (
        _checks.to_float64([default if entry is None else entry for entry in side], name)
        for side in (entries, baseline)
    )
    fixes_sign = entries == (0.0 if np.isinf(default) else np.inf)
    return np.where(entries == baseline, 0, np.where(fixes_sign, _FIXES_SIGN, 1))


def _split_by_strata(levels: Ints, design: Design, strata: Ints | None) -> Iterator[Ints]:
    """The sets of `levels` that shared strata connect. The sets and their members keep the order of `levels`."""
    if strata is None:
        yield levels
        return
    from scipy.sparse.csgraph import connected_components

    codes = np.zeros((1, design.p + 1))
    codes[0, levels] = np.arange(len(levels))
    rows = np.flatnonzero(design.weights)
    row_levels = np.rint(design.predict(rows, codes)[0] + codes[0, :-1] @ design.shift).astype(np.int64)
    node_count = len(levels) + int(strata.max()) + 1
    edges = sparse.coo_array(
        (np.ones(len(rows)), (row_levels, len(levels) + strata[rows])), (node_count, node_count)
    )
    labels = connected_components(edges, directed=False)[1][: len(levels)]
    for label in dict.fromkeys(labels.tolist()):
        yield levels[labels == label]


def fix_references(
    penalty: Penalty, features: Features, references: Ints, requested_levels: Ints, has_intercept: bool
) -> Penalty:
    """`penalty` with an infinite factor for the reference of each factor whose settings apply to its contrasts.

    An unpenalised factor has its reference fixed too, which makes its coefficients unique. A bound that all features
    share, such as `positive`, says nothing about any factor's levels, so it counts only for `requested_levels`.
    """
    feature_count = len(references)
    factors = np.ones(feature_count) if penalty.factors is None else np.array(penalty.factors)
    _checks.check_shape(factors, (feature_count,), "penalty_factor", "one for each feature")
    limits = penalty.limits(feature_count)
    is_bounded = np.isin(references, requested_levels) & (
        limits is not None and np.isfinite(limits).any(axis=0)
    )
    for side in penalty.bounds or ():
        if np.ndim(side):
            is_bounded |= np.isfinite(side)
    for column in features.factors:
        levels = np.flatnonzero((features.source == column) & (references != NO_REFERENCE))
        is_symmetric = (
            len(set(factors[levels])) == 1 and factors[levels].all() and not is_bounded[levels].any()
        )
        if not (has_intercept and is_symmetric):
            factors[references[levels]] = np.inf
    return replace(penalty, factors=factors) if np.isinf(factors).any() else penalty


def discount_absent_levels(penalty: Penalty, absent_levels: Ints, feature_count: int) -> Penalty:
    """`penalty` with group weights that do not count `absent_levels`, so that declaring a level changes no fit."""
    if not (len(absent_levels) and isinstance(penalty, GroupL1)):
        return penalty
    groups = penalty.partition(feature_count)[0]
    sizes = np.bincount(np.delete(groups, absent_levels), minlength=groups.max() + 1)
    return replace(penalty, weights=np.sqrt(np.maximum(sizes, 1)))
