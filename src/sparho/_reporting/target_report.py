"""What summaries and plots show of one search."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._fitting.history import Table, create_history_table
from .._kernels.jit import Floats, Ints
from .._search import SearchResult


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetReport:
    """A fitted estimator, or its part for one column of y if those were tuned separately."""

    estimator: str  # The name of its class.
    loss_name: str
    rule: str
    n_folds: int
    fold_description: str | None
    feature_names: Any  # Or None.
    alleles: Any  # The counted one and the other, for each feature; or None.
    mean_copies: Any
    std: Floats | None  # Of the features.
    unpenalised: Any
    diverging_features: Any  # The indices of unpenalised features that were penalised in the folds.
    has_factors: bool
    references: Ints | None  # As in `References`.
    non_estimable: Ints
    multiplies: str | None  # What the exponential of a coefficient does, such as "odds".
    classes: Any  # Or None.
    search: SearchResult
    coef: Floats  # One row for each output. Levels are contrasts with their reference, which the intercept is for.
    intercept: Any
    alpha: Any
    l1_ratio: float
    within_groups: float
    variant: str | None
    gamma: float | None
    selection_share: Floats | None
    effects: dict[Any, float]
    members: dict[str, Floats] | None  # Of an average.

    @property
    def n_features(self) -> int:
        return self.coef.shape[1]

    @property
    def has_many_penalties(self) -> bool:
        return np.ndim(self.alpha) > 0

    @property
    def outputs(self) -> list[Any]:
        """The label of each row of `coef`."""
        return list(
            range(len(self.coef)) if self.classes is None else self.classes[-len(self.coef) :].tolist()
        )

    @property
    def favoured(self) -> Any:
        """Of two classes, the one that a positive coefficient speaks for."""
        return self.outputs[0] if self.classes is not None and len(self.coef) == 1 else None

    @property
    def ratio(self) -> str | None:
        """With several classes a ratio would need one to compare with."""
        return self.multiplies if len(self.coef) == 1 else None

    def table(self) -> Table:
        """As `cv_results_`."""
        return create_history_table(self.search, self.has_many_penalties)
