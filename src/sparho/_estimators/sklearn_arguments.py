"""What to write in place of the arguments of scikit-learn's estimators that have no meaning here."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

_NO_GRID = "Drop it, since the search needs no grid"
_ALPHAS = (
    f"{_NO_GRID}. For one value write alpha=..., and for a curve over your own call path(X, y, alphas=...)"
)
_ADVICE = {
    "alphas": _ALPHAS,
    "n_alphas": _ALPHAS,
    "eps": f"{_NO_GRID} and has no floor",
    "Cs": f"{_NO_GRID}; C_ is what it found. For one value write alpha=1 / (C * n_samples)",
    "C": "Write alpha=1 / (C * n_samples), or drop it to tune the penalty",
    "l1_ratios": "Write l1_ratio=None to tune it, or give l1_ratio one number",
    "penalty": 'Write l1_ratio=1 for "l1", l1_ratio=0 for "l2", or l1_ratio=None to tune an elastic net',
    **dict.fromkeys(["solver", "precompute", "selection"], "Drop it, since the solver follows the data"),
    "copy_X": "Drop it, since X is never changed",
}


def reject_sklearn_arguments(estimator: Any, names: Iterable[str], error: type[Exception]) -> None:
    if advice := [f"has no argument {name!r}. {_ADVICE[name]}." for name in names if name in _ADVICE]:
        raise error(f"{type(estimator).__name__} " + " It ".join(advice))


def add_argument_advice(init: Callable[..., None]) -> Callable[..., None]:
    @wraps(init)
    def advised(self: Any, *arguments: Any, **options: Any) -> None:
        reject_sklearn_arguments(self, options, TypeError)
        try:
            init(self, *arguments, **options)
        except TypeError as error:  # Its message names the private base class that defines `init`.
            raise TypeError(str(error).replace(init.__qualname__, type(self).__name__)) from None

    return advised
