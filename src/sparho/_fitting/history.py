"""A search's history as a table."""

from typing import Any

import numpy as np

from .._penalties.variants import VARIANTS
from .._search import SearchResult

Table = dict[str, Any]
#: What can be tuned beside α.
SECONDS = ("l1_ratio", "within_groups", "gamma")


def create_history_table(result: SearchResult, many: bool) -> Table:
    """`many` says that the features have penalties of their own."""
    history, variant = result.history, VARIANTS.get(result.second)
    # A variant's search scales all α together.
    paired = np.ndim(result.best_hyperparam) > (many and not variant)
    folds = np.array([record.fold_values for record in history])
    alpha, ratio = np.array([compute_level_and_ratio(record.hyperparam, paired) for record in history]).T
    # An α can be evaluated twice, and the choice is the last evaluation whose loss is reported.
    matches = [
        r.value == result.best_value and np.array_equal(r.hyperparam, result.best_hyperparam) for r in history
    ]
    return {
        "alpha": alpha,
        **(_create_second_column(result.second, ratio) if paired else {}),
        "mean_loss": np.array([record.value for record in history]),
        "std_error": np.array([record.std_error for record in history]),
        **{f"fold{k}_loss": losses for k, losses in enumerate(folds.T)},
        "slope": np.array([np.nan if r.slope is None else np.sum(r.slope) for r in history]),
        "support_size": np.array([record.support for record in history]),
        "phase": np.array([record.phase for record in history]),
        "abandoned": np.array([record.abandoned for record in history]),
        "chosen": np.arange(len(history)) == np.flatnonzero(matches).max(initial=0),
    }


def _create_second_column(name: str, shares: Any) -> Table:
    if name in VARIANTS:
        return {"gamma": np.array([VARIANTS[name].round_gamma(share) for share in shares.tolist()])}
    return {name: shares if name == "l1_ratio" else 1 - shares}


def compute_level_and_ratio(hp: Any, paired: bool) -> tuple[float, float]:
    """α, or the geometric mean of many, and the share of the first part if `hp` is a pair."""
    alpha = hp[0] + hp[1] if paired else hp
    ratio = np.sum(hp[0]) / np.sum(alpha) if paired else np.nan
    return np.exp(np.log(alpha).mean()) if np.ndim(alpha) else alpha, ratio


def select_path_rows(table: Table) -> Any:
    """One evaluation for each distinct α, largest first: the chosen one, or else the latest that is sound.

    Those that only serve an average are left out, since they need not lie on the curve.
    """
    order = np.argsort(table["chosen"], kind="stable")[::-1]
    order = order[((table["chosen"] | ~table["abandoned"]) & (table["phase"] != "average"))[order]]
    return order[np.unique(-table["alpha"][order], return_index=True)[1]]
