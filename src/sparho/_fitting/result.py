"""What a fit returns."""

from dataclasses import dataclass
from typing import Any

from .._kernels.jit import Floats
from .._penalties import Hyperparam
from .._search import SearchResult


@dataclass(frozen=True, eq=False)
class Fit:
    """The model of all rows at the chosen penalty, which is in `search`, and what the folds say of it."""

    search: SearchResult
    alpha: Hyperparam
    l1_ratio: float
    within_groups: float = 0.0
    gamma: float | None = None  # Of a variant.
    plain: Hyperparam = 1.0  # The tuned hyperparameter, without its variant or the factors of `alpha_by`.
    selection_share: Floats | None = None  # A fit at a given α has no folds.
    effects: dict[Any, float] | None = None  # Of `alpha_by` on log α, or None without it.
    shrinkage: float | None = None  # Of those effects.
    members: dict[str, Floats] | None = None  # Of an average.
    held_out: Floats | None = None  # See `out_of_fold`. A fit that was not given the rows has none.
