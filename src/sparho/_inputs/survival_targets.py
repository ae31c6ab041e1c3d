"""The target of a Cox model, from arrays, records and frames."""

from typing import Any

from .._frames.reading import get_column_names, is_frame
from .._frames.spellings import merge_spellings, warn_of_case_variants
from .._losses.survival import read_survival
from .arrays import read_target, warn_of_reordered_rows


def read_survival_target(estimator: Any, X: Any, y: Any, strata: Any) -> Any:
    """`y` and `strata` as the structured array that `CoxLoss` takes."""
    warn_of_reordered_rows(X, y=y, strata=strata)
    names = get_column_names(y).tolist() if is_frame(y) else None
    target = read_survival(read_target(estimator, y), strata, names)
    if strata is not None and target.dtype["stratum"].kind in "OU":
        _merge_strata(target["stratum"])
    return target


def _merge_strata(strata: Any) -> None:
    """Give all spellings of a stratum one label, in place."""
    labels = strata.tolist()
    stratum_of = merge_spellings(dict.fromkeys(labels))
    distinct = dict.fromkeys(stratum_of.values())
    warn_of_case_variants(distinct, "strata", "Convert the labels to one case to merge them")
    if len(distinct) < len(stratum_of):
        for row, label in enumerate(labels):
            strata[row] = stratum_of[label]
