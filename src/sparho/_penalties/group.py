"""The group Lasso's penalty."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._kernels.jit import Floats, Ints
from .base import Penalty


@dataclass(frozen=True, eq=False)
class GroupL1(Penalty):
    """α·(ρ·((1 - within)·Σ_g w_g·‖β_g‖ + within·‖β‖₁) + (1 - ρ)/2·‖β‖²).

    `groups` lists the feature indices of each group, and must partition the features. By default each feature
    is a group. A group spans all outputs, so `GroupL1()` is the multi-task penalty. `weights` defaults to the
    square root of each group's number of features. With `within=None` the hyperparameter is the pair
    α·(1 - within, within).
    """

    groups: Sequence[ArrayLike] | None = None
    weights: ArrayLike | None = None
    rho: float | None = field(default=1.0, kw_only=True)
    within: float | None = field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.groups is not None:
            groups = tuple(np.array(group) for group in self.groups)
            if not groups or any(g.ndim != 1 or g.dtype.kind not in "iu" or not g.size for g in groups):
                raise ValueError(
                    "groups must list the integer feature indices of each group, and none may be empty; "
                    "for one label per feature, use GroupL1.from_labels"
                )
            object.__setattr__(self, "groups", groups)
        if self.weights is not None:
            weights = _checks.check_finite(self.weights, "weights").copy()
            object.__setattr__(self, "weights", _checks.check_non_negative(weights, "weights"))

    @classmethod
    def from_labels(cls, labels: Any, weights: ArrayLike | None = None, **options: Any) -> GroupL1:
        """Group the features that share a label. Groups are in sorted order of their labels."""
        names, codes = _checks.encode_labels(labels, "labels of the feature groups")
        groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        order = sorted(range(len(names)), key=lambda g: (isinstance(names[g], str), names[g]))
        return cls([groups[g] for g in order], weights, **options)

    @property
    def l1_share(self) -> float | None:
        return self.rho

    @property
    def kink_share(self) -> float | None:
        return self.within

    def partition(self, n_features: int) -> tuple[Ints, Floats]:
        group = np.arange(n_features)
        if self.groups is not None:
            features = np.concatenate(self.groups, dtype=np.int64, casting="unsafe")
            _check_partition(features, n_features)
            group[features] = np.repeat(np.arange(len(self.groups)), [np.size(g) for g in self.groups])
        sizes = np.bincount(group)
        if self.weights is None:
            return group, np.sqrt(sizes)
        return group, _checks.check_shape(
            np.asarray(self.weights), sizes.shape, "weights", "one for each group"
        )


def _check_partition(features: Ints, n_features: int) -> None:
    fault = f"groups must partition the {n_features} features of X, but feature"
    outside = features[(features < 0) | (features >= n_features)]
    if len(outside):
        raise ValueError(f"{fault} {outside[0]} is out of range")
    counts = np.bincount(features, minlength=n_features)
    if (counts != 1).any():
        j = np.argmax(counts != 1)
        raise ValueError(f"{fault} {j} is in {counts[j]} groups")
