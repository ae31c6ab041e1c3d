"""A penalty laid out over the variables of one problem, as the kernels take it."""

from typing import Any

import numpy as np

from .. import _checks
from .._kernels.jit import Indices
from .._kernels.lanes import Blocks
from .base import Penalty

# Kernels take a block without l1 to be unpenalised, so one with a kink gets at least this share of it.
_LEAST_L1 = 1e-12
_NEAR = 1 - 1e-14  # Wider than the kernels' margin, since a relaxed blend and a step's length round again.


class Layout:
    """Every variable is in one block, and each block follows one unit of the penalty.

    The intercept is a block of weight 0. Within a group, a feature with a factor of 0 or infinity is a block
    of its own, and other unequal factors f give the norm ‖f∘β‖, by a stretch of the columns.
    """

    def __init__(self, penalty: Penalty, n_features: int, n_outputs: int, fit_intercept: bool) -> None:
        self.penalty, width = penalty, n_features + 1
        self.variant, limits, factor = penalty._variant, penalty.limits(n_features), np.ones(width)
        #: The lower and the upper bound of each feature, or None.
        self.limits = limits
        #: Whether each feature has one.
        self.bounded = np.zeros(n_features, bool) if limits is None else np.isfinite(limits).any(axis=0)
        if penalty.factors is not None:
            factors = np.asarray(penalty.factors)
            factor[:-1] = _checks.check_shape(
                factors, (n_features,), "penalty_factor", "one for each feature"
            )
        factor[-1] = 0.0 if fit_intercept else np.inf
        used = factor < np.inf
        factor[~used] = 1.0
        stretch = used.astype(np.float64)
        partition = penalty.partition(n_features)
        #: Each feature's unit.
        self.feature_unit = np.arange(n_features) if partition is None else partition[0]
        self.n_units = n_features if partition is None else len(partition[1])
        unit = np.append(self.feature_unit, 0)
        if partition is None:
            self.first = np.arange(n_outputs * width + 1, dtype=np.uint32)
            self.member = self.first[:-1]
            self.unit, self.l1_weight = np.tile(unit, n_outputs), np.tile(factor, n_outputs)
            self.l2_weight = self.l1_weight
        else:
            grouped = used & (factor > 0)
            # Numbered by first feature, so that a layout of single variables is in the variables' order.
            _, leader, block = np.unique(np.where(grouped, unit, -1 - np.arange(width)), True, True)
            leader, block = np.unique(leader[block], return_inverse=True)
            sizes = np.bincount(block)
            self.first = np.append(0, np.cumsum(sizes) * n_outputs).astype(np.uint32)
            variables = np.argsort(block, kind="stable")[:, None] + width * np.arange(n_outputs)
            self.member = variables.ravel().astype(np.uint32)
            self.unit, self.l2_weight = unit[leader], np.bincount(block, factor) / sizes
            self.l1_weight = self.l2_weight * np.where(grouped[leader], partition[1][self.unit], 1.0)
            stretch[grouped] = (self.l2_weight[block])[grouped] / factor[grouped]
        #: Multiplies each feature's column. At 0 the feature is left out.
        self.stretch = stretch
        #: How many neighbours in a working set share a feature.
        self.stride = 1 if partition is None else n_outputs
        self.separable = len(self.unit) == len(self.member)
        #: The variables in the largest block.
        self.largest = 1 if self.separable else int(np.diff(self.first).max())
        #: Whether sweeps can minimise over each block, and need not just take a gradient step.
        self.has_runs = self.separable or (self.stride == 1 and limits is None and penalty.kink_share == 0)
        #: Each variable's block.
        self.block_of = self.member
        if partition is not None:
            self.block_of = np.tile(block, n_outputs)
        self._no_ridge = np.zeros(len(self.unit))
        self._bounds: dict[str, Any] = {}
        if limits is not None:
            lower, upper = np.tile(np.column_stack([limits, (-np.inf, np.inf)]), n_outputs)
            self._bounds = {"lower": lower[None].copy(), "upper": upper[None].copy()}

    def create_blocks(self, l1: Any, l2: Any, kink: Any = 0.0) -> Blocks:
        """From strengths that are numbers, or have an entry for each block, in each lane or in all."""
        ridge = l2 * self.l2_weight if isinstance(l2, np.ndarray) or l2 else self._no_ridge
        lasso, parts = l1 * self.l1_weight, self._bounds
        if self.penalty.kink_share != 0:
            kinks, alone = kink * self.l2_weight, np.diff(self.first) == 1
            lasso = np.where(alone, lasso + kinks, np.maximum(lasso, _LEAST_L1 * kinks))
            parts = parts | {"kink": np.atleast_2d(np.where(alone, 0.0, kinks))}
        return Blocks(self.first, self.member, *np.atleast_2d(lasso, ridge), **parts)

    def clip_to_bounds(self, variables: Any) -> Any:
        """Within their bounds, and at one where only rounding is between."""
        if not self._bounds:
            return variables
        lower, upper = self._bounds["lower"][0], self._bounds["upper"][0]
        return np.where(
            variables < _NEAR * lower, lower, np.where(variables > _NEAR * upper, upper, variables)
        )

    def variables(self, chosen: Any) -> Indices:
        """The members of the blocks in a mask."""
        return self.member[chosen if self.separable else np.repeat(chosen, np.diff(self.first))]

    def expand_blocks(self, values: Any) -> Any:
        """Along the last axis, from blocks to their variables."""
        return values if self.separable else values.take(self.block_of, axis=-1)

    def sum_blocks(self, values: Any) -> Any:
        """Along the last axis, from variables to blocks. For truth values, whether any holds."""
        if self.separable:
            return values
        add = np.logical_or if values.dtype == bool else np.add
        return add.reduceat(values[..., self.member], self.first[:-1].astype(np.int64), axis=-1)
