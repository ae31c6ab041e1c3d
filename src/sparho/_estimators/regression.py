"""What all regressors do, and those for groups and for several tasks."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import MultiOutputMixin, RegressorMixin

from .._inputs.arrays import warn_of_reordered_rows
from .._kernels.jit import Floats
from .._penalties import GroupL1, Penalty
from .base import BaseHO
from .structured import StructuredHO


class RegressorHO(RegressorMixin, BaseHO):
    def predict(self, X: Any, offset: Any = None, absent_variants: str = "error") -> Floats:
        """The fitted value of each row.

        A frame's columns are matched by name, and only those that the model uses are needed. After a fit with an
        offset, `offset` is required: one for each row, or 0 for none.
        `absent_variants="mean"` replaces the variants and covariates that X lacks by their means in the fit.
        """
        return self._compute_linear_predictor(X, offset, absent_variants)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, absent_variants: str = "error"
    ) -> float:
        """R². `offset` and `absent_variants` are as in :meth:`predict`."""
        from sklearn.metrics import r2_score

        warn_of_reordered_rows(X, y=y, sample_weight=sample_weight)
        return r2_score(y, self.predict(X, offset, absent_variants), sample_weight=sample_weight)


@dataclass(kw_only=True, repr=False, eq=False)
class GroupLassoHO(RegressorHO, StructuredHO):
    """The group Lasso, which selects whole groups of features, tuned on the validation error.

    The objective is ‖y − Xβ − b‖²/2n + α·Σ √(size of g)·‖β_g‖, summed over the groups g of `feature_groups`.
    By default each factor of a frame is a group.
    """

    _groups_factors = True


@dataclass(kw_only=True, repr=False, eq=False)
class MultiTaskLassoHO(MultiOutputMixin, RegressorHO):
    """The Lasso for several targets that share their features, tuned on the validation error.

    The objective is ‖Y − XB − b‖²/2n + α·Σ ‖B_j‖, where B_j holds feature j's coefficients for all targets.
    `coef_` has the shape (n_targets, n_features).
    """

    within_groups: float | None = 0.0

    def _create_penalty(self, **options: Any) -> Penalty:
        return GroupL1(within=self._get_fixed_parameter("within_groups", 0.5), **options)

    def _prepare_target(self, y: Any, sample_weight: Any) -> tuple[Any, Any]:
        return y, sample_weight
