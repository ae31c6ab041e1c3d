"""Hold the search on a score with no slope against a grid of 100 values, on the audit's problems."""

import argparse
import sys
import warnings

import numpy as np
from joblib import Parallel, delayed

from ..environment import restart_on_one_thread
from .case import ESTIMATORS
from .problems import draw_case

_SCORES = {
    "logistic": ["roc_auc", "accuracy", "average_precision"],
    "multinomial": ["accuracy", "f1_macro"],
    "cox": ["concordance"],
}
_REGRESSION = ["neg_mean_absolute_error", "neg_median_absolute_error"]
_BAR, _ALLOWED = 1e-3, 0.05


def compute_excess(seed: int) -> tuple[str, float, int]:
    """The score, the share by which the search falls short of the grid, and its evaluations.

    The grid is glmnet's, with everything but α as the search tuned it. The share is NaN if the score is undefined.
    """
    case = draw_case(seed, False)
    names = _SCORES.get(case.kind, _REGRESSION)
    model = ESTIMATORS[case.kind](
        **case.settings | {"scoring": (name := str(np.random.default_rng(seed).choice(names))), "rule": "min"}
    )
    with warnings.catch_warnings(action="ignore"):
        try:
            model.fit(case.X, case.y, **case.extras)
        except ValueError as error:
            if "not defined" not in str(error):
                raise
            return name, np.nan, 0
        grid = case.grid(model.set_params(scoring=None))
        path = model.set_params(scoring=name).path(case.X, case.y, grid, **case.extras)
    best = path.mean_loss[path.index_min]
    if (share := (model.cv_loss_ - best) / (abs(best) or 1.0)) > 10 * _BAR:
        print(f"{name} {share:.3g} in {case}", file=sys.stderr, flush=True)
    return name, share, model.n_iter_


def main() -> None:
    """Print a row for each score, and fail if too many searches fall short."""
    restart_on_one_thread()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit.scores", description=__doc__)
    parser.add_argument("--problems", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="the first problem's; the others follow it")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    arguments = parser.parse_args()
    results = Parallel(arguments.jobs)(
        delayed(compute_excess)(arguments.seed + i) for i in range(arguments.problems)
    )
    names, shares, counts = map(np.array, zip(*results, strict=True))
    judged = ~np.isnan(shares)
    print("| score | problems | within 0.1% of the grid | better by 0.1% | worst | evaluations |")
    print("|---" + "|--:" * 5 + "|")
    for name in [*np.unique(names), "all"]:
        rows = judged & ((names == name) | (name == "all"))
        within, better = np.mean(shares[rows] <= _BAR), np.mean(shares[rows] < -_BAR)
        worst, count = shares[rows].max(), counts[rows].mean()
        print(f"| {name} | {rows.sum()} | {within:.1%} | {better:.1%} | {worst:.1%} | {count:.0f} |")
    if np.mean(shares[judged] > _BAR) > _ALLOWED:
        sys.exit("the target is missed")


if __name__ == "__main__":
    main()
