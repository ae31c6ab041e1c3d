"""Why a search stopped, in words."""

from collections.abc import Sequence

from sklearn.exceptions import ConvergenceWarning

from .._search import SearchResult
from .._warnings import warn

_NAMED = 10  # Targets that a warning lists.

#: For each status, why the search stopped and, if it did not converge, what to do.
REASONS = {
    "gradient": "the slope of the loss vanished",
    "gain": "a further step would gain too little",
    "step": "the steps became negligible",
    "stalled": "no nearby alpha had a lower loss",
    "flat": "the loss went flat as alpha fell",
    "empty": "no penalised feature lowers the loss",
    "fixed": "alpha was given",
    "max_iter": "it used all max_iter evaluations. Raise max_iter",
    "max_time": "it ran out of time. Raise max_time, or use fewer folds (cv) or more threads (n_jobs)",
    "unsettled": "theta or width was still changing after many fits. Give it a value",
    "failed": "the loss or its slope was not finite. Look for extreme values in X, y and the weights",
    "inner_solve": (
        "a fit at the chosen alpha missed its tolerance. Set standardize=True if the columns differ widely "
        "in scale, remove near-copies of columns, or raise tol"
    ),
}


def warn_unless_converged(results: Sequence[SearchResult]) -> None:
    """One warning for all the searches of a fit, of which each target has its own."""
    failures: dict[str, list[str]] = {}
    for k, result in enumerate(results):
        if not result.converged:
            failures.setdefault(result.status, []).append(str(k))
    message = ""
    for status, columns in failures.items():
        listed = ", ".join(columns[:_NAMED]) + ", ..." * (len(columns) > _NAMED)
        which = f" for {len(columns)} of {len(results)} targets, columns {listed} of y" * (len(results) > 1)
        message += f"The search did not converge{which} (status {status!r}): {REASONS[status]}. "
    if message:
        warn(message + "The model is the best found so far.", ConvergenceWarning)
