"""The loss on new rows of real tasks, by repeated nested cross-validation.

`glmnet` compares with `cv.glmnet` at its defaults, `many` compares `alpha_by` with one α, and `unrelated` shows how
much of the cost of a useless block `alpha_by` recovers. All fits standardise.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.base import BaseEstimator
from sklearn.metrics import log_loss, mean_absolute_error, mean_squared_error, mean_tweedie_deviance
from sklearn.model_selection import KFold, RepeatedKFold, RepeatedStratifiedKFold

import sparho

from . import ours
from .datasets import Data
from .environment import restart_on_one_thread
from .peers import Peer, create_peers, write_job
from .real_tasks import HALVES, MAPS, UNRELATED, Task, load_unrelated_genes
from .workloads import Workload

_AVERAGE = {"l1_ratio": None, "rule": "average"}
_OUTER = 5
_SLOW = ("mice", "dlbcl")  # They get one repeat, since glmnet takes minutes for each fit.
_POWERS = {"poisson": 1, "negative-binomial": 1, "tweedie": 1.5, "gamma": 2}


class _TenFolds(Workload):
    """With the folds of `cv.glmnet`, on rows that have been shuffled."""

    def folds(self, data: Data) -> list:
        return list(KFold(10).split(data.X))


class _TenShuffledFolds(Workload):
    """The same on rows that have not."""

    def folds(self, data: Data) -> list:
        return list(KFold(10, shuffle=True, random_state=0).split(data.X))


def _compute_partial_likelihood(eta: np.ndarray, y: np.ndarray) -> float:
    """Minus its logarithm, with Breslow's ties."""
    order = np.argsort(-y[:, 0], kind="stable")
    eta, (times, events) = eta[order], y[order].T
    return events @ (np.logaddexp.accumulate(eta)[np.searchsorted(-times, -times, "right") - 1] - eta)


def _compute_test_loss(
    model: BaseEstimator, kind: str, data: Data, train: np.ndarray, test: np.ndarray
) -> float:
    """The mean over the `test` rows. Cox's is that of all rows less that of the training rows."""
    X, y = data.X[test], data.y[test]
    if kind == "cox":
        eta = model.predict(data.X)
        return (
            _compute_partial_likelihood(eta, data.y) - _compute_partial_likelihood(eta[train], data.y[train])
        ) / len(y)
    if kind in ("logistic", "multinomial"):
        return log_loss(y, model.predict_proba(X), labels=model.classes_)
    if kind in _POWERS:  # Halved, as `cv_loss_` is.
        return mean_tweedie_deviance(y, model.predict(X), power=_POWERS[kind]) / 2
    return (mean_squared_error if kind == "lasso" else mean_absolute_error)(y, model.predict(X))


def _fit_glmnet(peer: Peer, workload: Workload, data: Data) -> tuple[BaseEstimator, float]:
    """The Lasso at its `lambda.min`, and its time."""
    with tempfile.TemporaryDirectory() as folder:
        write_job(Path(folder), workload, data, floor=1e-2 if len(data.y) < data.X.shape[1] else 1e-4)
        run = peer.once(Path(folder))
    return ours.fit(workload, data, alpha=run.alpha), run.seconds


def _fit_sparho(workload: Workload, data: Data, **options: object) -> tuple[BaseEstimator, float]:
    start = time.perf_counter()
    return ours.fit(workload, data, **options), time.perf_counter() - start


def _measure(task: Task, data: Data, repeats: int, methods: list[Callable]) -> np.ndarray:
    """The loss on new rows, the time and `cv_loss_`, each for every method and outer fold."""
    workload_class = _TenShuffledFolds if task.is_sorted else _TenFolds
    workload, rows = workload_class(task.load, model=task.model, standardize=True), []
    splitter = RepeatedStratifiedKFold if task.model in ("logistic", "multinomial") else RepeatedKFold
    sparho.precompile()
    folds = splitter(n_splits=_OUTER, n_repeats=repeats, random_state=0).split(data.X, data.y)
    for seed, (train, test) in enumerate(folds):
        train = np.random.default_rng(seed).permutation(train)
        if task.is_sorted:
            train = train[np.argsort(data.y[train], kind="stable")]
        with warnings.catch_warnings(action="ignore"):
            fits = [method(workload, Data(data.X[train], data.y[train])) for method in methods]
        rows.append(
            [
                (_compute_test_loss(m, task.model, data, train, test), t, getattr(m, "cv_loss_", 0.0))
                for m, t in fits
            ]
        )
    return np.array(rows).T


def _compute_ratio(losses: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """Of the means, and its standard error. Repeats use the same rows, so they do not shrink that."""
    ratio = losses.mean() / others.mean()
    return ratio, (losses - ratio * others).std(ddof=1) / others.mean() / np.sqrt(_OUTER)


Row = tuple[str, list[float | tuple[float, float]]]


def _compare_with_glmnet(name: str, task: Task, repeats: int, rscript: str) -> list[Row]:
    peer, data = create_peers(rscript, sys.executable)["glmnet"], task.load()
    try:
        losses, seconds, _ = _measure(
            task, data, repeats, [partial(_fit_glmnet, peer), _fit_sparho, partial(_fit_sparho, **_AVERAGE)]
        )
    finally:
        peer.stop()
    cells = [
        _compute_ratio(losses[1], losses[0]),
        _compute_ratio(losses[2], losses[0]),
        seconds[2].sum() / seconds[0].sum(),
    ]
    return [(f"{name}, {len(data.y)} × {data.X.shape[1]}", cells)]


def _compare_with_one_alpha(name: str, task: Task, repeats: int, rscript: str) -> list[Row]:
    maps = {"each feature": "feature"} | {title: load() for title, load in MAPS.get(name, {}).items()}
    methods = [partial(_fit_sparho, alpha_by=alpha_by) for alpha_by in (None, *maps.values())]
    losses, seconds, claimed = _measure(task, task.load(), repeats, methods)
    honesty, cost = claimed.mean(axis=1) / losses.mean(axis=1), seconds.sum(axis=1) / seconds[0].sum()
    return [
        (f"{name}, {title}", [_compute_ratio(losses[k], losses[0]), honesty[0], honesty[k], cost[k]])
        for k, title in enumerate(maps, 1)
    ]


def _compare_with_unrelated_block(name: str, task: Task, repeats: int, rscript: str) -> list[Row]:
    data = task.load()
    block = load_unrelated_genes(len(data.y))
    wide = Data(np.hstack([data.X, block]), data.y)
    labels = np.arange(wide.X.shape[1]) >= data.X.shape[1]
    [alone] = _measure(task, data, repeats, [_fit_sparho])[0]
    one, many = _measure(task, wide, repeats, [_fit_sparho, partial(_fit_sparho, alpha_by=labels)])[0]
    return [
        (
            name,
            [
                _compute_ratio(one, alone),
                _compute_ratio(many, alone),
                (one - many).sum() / (one - alone).sum(),
            ],
        )
    ]


#: Each part's function, and the headings of its cells.
_PARTS = {
    "glmnet": (_compare_with_glmnet, ["Lasso", "average", "its time"]),
    "many": (_compare_with_one_alpha, ["loss", "`cv_loss_` of one α", "`cv_loss_` of many", "time"]),
    "unrelated": (_compare_with_unrelated_block, ["one α", "`alpha_by`", "recovered"]),
}


def _format_lines(rows: Iterator[Row], headings: list[str], summarise: bool) -> Iterator[str]:
    yield f"| task | {' | '.join(headings)} |\n|---" + "|--:" * len(headings) + "|"
    table = []
    for title, cells in rows:
        table.append([np.ravel(cell)[0] for cell in cells])
        texts = ("{:.3f} ± {:.3f}".format(*cell) if np.ndim(cell) else f"{cell:.2f}" for cell in cells)
        yield f"| {title} | {' | '.join(texts)} |"
    for title, reduce in (
        {"geometric mean": gmean, "median": np.median, "most": np.max}.items() if summarise else ()
    ):
        yield f"| **{title}** | {' | '.join(f'{value:.3f}' for value in reduce(table, axis=0))} |"


def main() -> None:
    """Print a row for each task, and then their summary."""
    restart_on_one_thread()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.nested", description=__doc__)
    parser.add_argument("part", choices=_PARTS)
    parser.add_argument("--half", choices=HALVES, default="develop", help="`unrelated` has tasks of its own")
    parser.add_argument("--repeats", type=int, default=3, help=f"of {_OUTER} outer folds")
    parser.add_argument("--only", nargs="+", help="some of the tasks")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument(
        "--rscript", default=os.environ.get("SPARHO_RSCRIPT", "Rscript"), help="R with glmnet"
    )
    arguments = parser.parse_args()
    (part, headings), halved = _PARTS[arguments.part], arguments.part != "unrelated"
    tasks = HALVES[arguments.half] if halved else UNRELATED
    jobs = (
        delayed(part)(name, task, 1 if name in _SLOW else arguments.repeats, arguments.rscript)
        for name, task in tasks.items()
        if name in (arguments.only or tasks)
    )
    for line in _format_lines(
        chain.from_iterable(Parallel(arguments.jobs, return_as="generator")(jobs)), headings, halved
    ):
        print(line, flush=True)


if __name__ == "__main__":
    main()
