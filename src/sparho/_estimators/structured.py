"""The choice of penalty that the estimators with `l1_ratio` and `feature_groups` share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .. import _checks
from .._frames.features import Features
from .._penalties import ElasticNet, GroupL1, Penalty
from .base import BaseHO


@dataclass(kw_only=True, repr=False, eq=False)
class StructuredHO(BaseHO):
    l1_ratio: float | None = 1.0
    feature_groups: Any = None
    within_groups: float | None = 0.0

    # Whether each factor is a group unless `feature_groups` says otherwise.
    _groups_factors: ClassVar[bool] = False

    def _create_penalty(self, **options: Any) -> Penalty:
        features, given = Features.of(self), self.feature_groups
        if given is None and not (self._groups_factors and features.factors):
            if self.within_groups != 0:
                raise ValueError("within_groups has no meaning without feature_groups")
            return ElasticNet(self._get_fixed_parameter("l1_ratio", 0.5), **options)
        options["within"] = self._get_fixed_parameter("within_groups", 0.5)
        if given is None or isinstance(given, Mapping):
            alone = [(Features, j) for j in features.source.tolist()]  # No label of the user's equals these.
            labels = features.expand_to_features(given or {}, "feature_groups", alone)
            return GroupL1.from_labels(
                _checks.encode_labels(labels, "feature_groups")[1],
                rho=self._get_fixed_parameter("l1_ratio", 0.5),
                **options,
            )
        if isinstance(given, str | set) or not isinstance(given, Iterable):
            raise ValueError(
                "feature_groups must hold a label for each column, a list of columns for each group, or a dict from "
                f"some columns to labels, not {given!r}"
            )
        entries, p = list(given), len(features.source)
        # Tuples are labels if there is one for each column.
        lists = (
            (list, range, np.ndarray)
            if len(entries) in (features.n_columns, p)
            else (list, range, np.ndarray, tuple)
        )
        if entries and all(isinstance(entry, lists) for entry in entries):
            penalty = GroupL1(
                [_find_group_features(features, group) for group in entries],
                rho=self._get_fixed_parameter("l1_ratio", 0.5),
                **options,
            )
            try:
                penalty.partition(p)
            except ValueError as error:
                raise ValueError(f"feature_groups: {error}") from error
            return penalty
        entries = list(
            features.expand_to_features(given if hasattr(given, "iloc") else entries, "feature_groups", None)
        )
        if len(entries) != p:
            raise ValueError(f"feature_groups has {len(entries)} labels, but X has {p} features")
        _checks.encode_labels(entries, "feature_groups")
        return GroupL1.from_labels(entries, rho=self._get_fixed_parameter("l1_ratio", 0.5), **options)


def _find_group_features(features: Features, group: Any) -> list[Any]:
    """The features of some columns. Without factors, positions are left for the penalty to check."""
    found = (
        features.find(m, "feature_groups") if isinstance(m, str) or features.factors else [m] for m in group
    )
    return [i for places in found for i in places]
