"""When each variant helps: its loss on new rows and its number of features, over the Lasso's."""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import KFold

import sparho

from . import datasets as d
from .environment import restart_on_one_thread

_N, _P, _NEW = 120, 400, 3000
_VARIANTS = ("relaxed", "adaptive", "mcp", "scad")
#: The correlation of neighbouring columns, and the effects that are not 0 with their places. The noise is 1.
_TRUTHS = {
    "5 effects of 1": (0.0, 1.0, np.arange(5)),
    "5 effects of 1, neighbours correlated 0.9": (0.9, 1.0, np.arange(5) * 50),
    "40 effects of 0.25": (0.0, 0.25, np.arange(40)),
    "12 effects of 0.5, in 3 groups": (0.0, 0.5, np.flatnonzero(np.arange(30) % 10 < 4)),
    "no effect": (0.0, 0.0, np.arange(0)),
}
_REAL = ("riboflavin", "gasoline", "communities")


def _create_models(grouped: bool) -> list:
    groups = [sparho.GroupLassoHO(feature_groups=np.arange(_P) // 10, within_groups=None)] * grouped
    return [sparho.LassoHO(variant=variant) for variant in (None, *_VARIANTS)] + groups


def _measure_models(X: np.ndarray, y: np.ndarray, train: np.ndarray, truth: np.ndarray | None) -> np.ndarray:
    """For each model: its loss on the other rows, its features, its `cv_loss_`, and its coefficients' error."""
    test = np.setdiff1d(np.arange(len(y)), train)
    with warnings.catch_warnings(action="ignore"):
        fits = [model.fit(X[train], y[train]) for model in _create_models(truth is not None)]
    return np.array(
        [
            (
                np.mean((fit.predict(X[test]) - y[test]) ** 2),
                np.count_nonzero(fit.coef_),
                fit.cv_loss_,
                np.nan if truth is None else np.sum((fit.coef_ - truth) ** 2),
            )
            for fit in fits
        ]
    )


def _measure_generated(name: str, seed: int) -> np.ndarray:
    (rho, size, places), truth = _TRUTHS[name], np.zeros(_P)
    X, truth[places] = d.generate_ar_design(_N + _NEW, _P, rho, seed), size
    return _measure_models(
        X, X @ truth + np.random.default_rng([1, seed]).standard_normal(len(X)), np.arange(_N), truth
    )


def _measure_real(name: str, seed: int) -> np.ndarray:
    data, folds = d.load_real(name), KFold(5, shuffle=True, random_state=seed // 5)
    return _measure_models(data.X, data.y, list(folds.split(data.X))[seed % 5][0], None)


def main() -> None:
    """Print the table, and two further figures."""
    restart_on_one_thread()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.variants", description=__doc__)
    parser.add_argument("--seed", type=int, default=5000, help="the first of 20")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    arguments = parser.parse_args()
    print("| data | Lasso | relaxed | adaptive | MCP | SCAD | sparse-group |\n|---" + "|--:" * 6 + "|")
    found = {}
    for name in (*_TRUTHS, *_REAL):
        job = delayed(_measure_real if name in _REAL else _measure_generated)
        found[name] = np.array(Parallel(arguments.jobs)(job(name, arguments.seed + i) for i in range(20)))
        means = found[name].mean(axis=0)
        cells = [f"{loss / means[0, 0]:.2f} ({count:.0f})" for loss, count, *_ in means]
        print(f"| {name} | {' | '.join(cells)} |" + " |" * (name in _REAL), flush=True)
    for title, name, column in (("coefficients' error", "5 effects of 1", 3), ("cv_loss_", "no effect", 2)):
        values = found[name][:, : 1 + len(_VARIANTS), column]
        each = values[:, 1:] / values[:, :1]
        means = values[:, 1:].mean(axis=0) / values[:, 0].mean()
        print(f"\n{title} over the Lasso's with {name}: {means.round(3)}")
        print(f"  single seeds from {each.min(axis=0).round(3)} to {each.max(axis=0).round(3)}")


if __name__ == "__main__":
    main()
