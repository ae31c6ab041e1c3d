"""Hold the search of α and a second parameter against a grid of 100 × 5 values, on the audit's problems."""

import argparse
import math
import sys
import time
import warnings
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning

from ..environment import restart_on_one_thread
from .case import CLASSIFIERS, ESTIMATORS, SETTLED, Case
from .problems import draw_case

#: For each penalty, the parameter that is tuned and the grid's values of it.
SECONDS = {
    "relaxed": ("gamma", (0.0, 0.25, 0.5, 0.75, 1.0)),
    "adaptive": ("gamma", (0.0, 0.5, 1.0, 2.0, 4.0)),
    "mcp": ("gamma", (1.5, 3.0, 5.0, 10.0, 30.0)),
    "scad": ("gamma", (2.5, 3.7, 6.0, 12.0, 30.0)),
    "sparse-group": ("within_groups", (0.0, 0.25, 0.5, 0.75, 1.0)),
    "bounds": ("positive", (False,)),
}
_BAR, _ALLOWED = 1e-2, 0.05


def draw_variant_case(seed: int) -> tuple[str, Case]:
    """The seed's problem, with the penalties taking turns."""
    case, penalty = draw_case(seed), list(SECONDS)[seed % len(SECONDS)]
    settings = {key: value for key, value in case.settings.items() if key not in ("rule", "alpha_by")}
    if "l1_ratio" in settings and (settings["l1_ratio"] or 0) < 0.5 and penalty != "bounds":
        settings["l1_ratio"] = 1.0
    case, p = replace(case, settings=settings, frame=None), case.X.shape[1]
    if penalty == "bounds":  # Those of about half the selected features hold them back.
        settings.pop("positive", None)
        sizes = np.abs(np.atleast_2d(case.fit().coef_)).max(axis=0)
        factors = np.random.default_rng(seed).choice([0.0, 0.3, 0.8, 2.0, 1e3], (2, p))
        limits = np.where((factors < 1e3) & (sizes > 0), factors * sizes, math.inf)
        settings["bounds"] = (-limits[0], limits[1])
    elif penalty == "sparse-group":
        settings["within_groups"] = None
        if case.kind != "multitask":
            settings.setdefault("feature_groups", np.arange(p) // 3)
            case.kind = "group" if case.kind in ("lasso", "net") else case.kind
    else:
        settings["variant"] = penalty
    return penalty, case


def compute_excess(seed: int) -> tuple[str, float, int, bool, float]:
    """The penalty, the share by which the search is over the grid, its evaluations, if it warned, and its time.

    The grid of α is glmnet's, and any setting of the loss is as the search left it.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        penalty, case = draw_variant_case(seed)
        caught.clear()
        start, model = time.process_time(), case.fit()
        seconds = time.process_time() - start
        warned = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
        held = {SETTLED[case.kind][:-1]: getattr(model, SETTLED[case.kind])} if case.kind in SETTLED else {}
        held |= {"l1_ratio": model.l1_ratio_} if "l1_ratio" in case.settings else {}
        (name, values), best, empty = SECONDS[penalty], math.inf, 0.0
        for value in values:
            one = ESTIMATORS[case.kind](**case.settings | held | {name: value})
            plain = ESTIMATORS[case.kind](**one.get_params(deep=False) | {"variant": None, "gamma": None})
            path = one.path(case.X, case.y, case.grid(plain), **case.extras)
            best, empty = min(best, (path.mean_loss + path.prior)[path.index_min]), path.mean_loss[0]
    floor = empty * (1e-4 if case.kind in (*CLASSIFIERS, "cox") else 1e-12)
    reached = model.search_result_.history[model.cv_results_["chosen"].argmax()].objective
    if (share := (reached + floor) / (best + floor) - 1) > _BAR or warned:
        print(f"excess {share:.3g}{', warned' * warned} in {case}", file=sys.stderr, flush=True)
    return penalty, share, model.n_iter_, warned, seconds


def main() -> None:
    """Print a row for each penalty, and fail if too many searches fall short."""
    restart_on_one_thread()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit.variants", description=__doc__)
    parser.add_argument("--problems", type=int, default=240)
    parser.add_argument("--seed", type=int, default=0, help="the first problem's; the others follow it")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    arguments = parser.parse_args()
    results = Parallel(arguments.jobs)(
        delayed(compute_excess)(arguments.seed + i) for i in range(arguments.problems)
    )
    names, shares, counts, warned, seconds = map(np.array, zip(*results, strict=True))
    print(
        "| penalty | problems | within 1% of the grid | better by 0.1% | worst | warned | evaluations | longest |"
    )
    print("|---" + "|--:" * 7 + "|")
    for name in [*(name for name in SECONDS if name in names), "all"]:
        rows = (names == name) | (name == "all")
        print(
            f"| {name} | {rows.sum()} | {np.sum(shares[rows] <= _BAR)} | {np.sum(shares[rows] < -1e-3)} "
            f"| {shares[rows].max():.1%} | {warned[rows].sum()} | {counts[rows].mean():.0f} "
            f"| {seconds[rows].max():.1f} s |"
        )
    if np.mean(~(shares <= _BAR)) > _ALLOWED:
        sys.exit("the target is missed")


if __name__ == "__main__":
    main()
