"""Measure how the cost of `LassoHO` changes with folds, threads, a new process, more data and targets."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.model_selection import LeaveOneOut

from sparho import CoxRegressionHO, LassoHO

from . import datasets as d
from . import ours
from .environment import restart_on_one_thread
from .timing import measure_peak_bytes, measure_seconds
from .workloads import WORKLOADS, Workload

Rows = Iterator[tuple[str, str]]


def _load_available(*names: str) -> Iterator[tuple[str, d.Data]]:
    for name in names:
        try:
            yield name, WORKLOADS[name].load()
        except d.MissingData as error:
            print(f"skipped {name}: {error}", file=sys.stderr)


def _fit(data: d.Data, **options: object) -> LassoHO:
    return LassoHO(**options).fit(data.X, data.y)


def folds() -> Rows:
    """Time with more folds, against five."""
    for name, data in _load_available("riboflavin", "diabetes", "wide", "tall", "news20"):
        n = len(data.y)
        five = measure_seconds(partial(_fit, data), 3)
        for label, cv, k in [("6 folds", 6, 6), ("10 folds", 10, 10)] + [
            ("leave-one-out", LeaveOneOut(), n)
        ] * (n < 500):
            ratio = measure_seconds(partial(_fit, data, cv=cv), 3) / five
            yield f"{name}, {label}", f"{ratio:.1f}× the time of 5 folds, for {k / 5:.3g}× the folds"


def threads() -> Rows:
    """Time with two threads, against one."""
    for name, data in _load_available("correlated", "dense-truth", "news20"):
        difference = np.abs(_fit(data).coef_ - _fit(data, n_jobs=2).coef_).max()
        ratio = measure_seconds(partial(_fit, data), 2) / measure_seconds(partial(_fit, data, n_jobs=2), 2)
        yield f"{name}, `n_jobs=2`", f"{ratio:.2f}× as fast; coefficients differ by at most {difference:.1g}"


def conditioning() -> Rows:
    """Time on columns of unequal scales and on near-copies, against the same problem without them."""
    for name, model, load in (
        ("unequal scales", "group", d.generate_grouped_scales),
        ("near-copies", "multitask", d.generate_copied_tasks),
    ):
        fits = [partial(ours.fit, Workload(load, model=model), load(hard)) for hard in (False, True)]
        even, hard = (measure_seconds(fit, 3) for fit in fits)
        yield (
            f"{model}, {name}",
            f"{hard / even:.1f}× the time without; {'' if fits[1]().search_result_.converged else 'not '}converged",
        )


def startup() -> Rows:
    """Time from a new process to a fitted model, against scikit-learn."""

    def process(module: str, estimator: str) -> None:
        code = (
            f"from sklearn.datasets import load_diabetes; from {module} import {estimator};"
            f"{estimator}().fit(*load_diabetes(return_X_y=True))"
        )
        subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)

    with tempfile.TemporaryDirectory() as cache:
        peer = measure_seconds(partial(process, "sklearn.linear_model", "LassoCV"))
        for label, repeats in ("first ever", 1), ("cached", 5):
            own = measure_seconds(partial(process, "sparho", "LassoHO"), repeats)
            yield f"new process, {label}", f"{own:.2f} s, {own / peer:.2f}× `LassoCV`'s"


def memory() -> Rows:
    """Peak memory beyond X."""
    for name, data in _load_available("wide", "tall", "news20"):
        X = data.X
        size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes
        _fit(data)  # Loading the kernels allocates too.
        for cv in 5, 10:
            yield (
                f"{name}, memory, {cv} folds",
                f"{measure_peak_bytes(partial(_fit, data, cv=cv)) / size:.2f}× X",
            )


def growth() -> Rows:
    """Time and memory on ten times the data."""

    def cost(data: d.Data) -> np.ndarray:
        return np.array([measure_seconds(partial(_fit, data), 3), measure_peak_bytes(partial(_fit, data))])

    for name, axis, larger in ("tall", "rows", {"n": 1_000_000}), ("wide", "columns", {"p": 100_000}):
        load = WORKLOADS[name].load
        ratios = cost(load(**larger)) / cost(load())
        yield f"{name}, 10× the {axis}", "{:.1f}× the time, {:.1f}× the memory".format(*ratios)


def survival() -> Rows:
    """A Cox model of 100 columns, with no tied times."""
    for n in 100_000, 1_000_000:
        data = d.generate_ar_regression(n, 100, 10, 0.5, 10)
        y = d.draw_lifetimes(data).y
        y[:, 0] += np.random.default_rng(0).random(n)
        CoxRegressionHO().fit(data.X[:1000], y[:1000])
        fit = partial(CoxRegressionHO().fit, data.X, y)
        yield (
            f"Cox, {n:,} × 100",
            f"{measure_seconds(fit, 1):.1f} s, {measure_peak_bytes(fit) / data.X.nbytes:.1f}× X",
        )


def targets() -> Rows:
    """Time of one fit to 1,000 targets, against a loop over them."""
    rng = np.random.default_rng(0)
    for n, p in (500, 5000), (20_000, 100):
        X = rng.standard_normal((n, p))
        effects = 0.6 * rng.standard_normal((p, 1000)) * (rng.random((p, 1000)) < 10 / p)
        Y = X @ effects + rng.standard_normal((n, 1000))
        LassoHO().fit(X, Y[:, :8])
        loop = measure_seconds(lambda X=X, Y=Y: [LassoHO().fit(X, y) for y in Y.T], 1)
        for n_jobs in 1, 2:
            own = measure_seconds(partial(LassoHO(n_jobs=n_jobs).fit, X, Y), 1)
            yield (
                f"1,000 targets on {n:,} × {p:,}, `n_jobs={n_jobs}`",
                f"{own:.1f} s, {own / loop:.2f}× a loop's time",
            )


def main() -> None:
    """Print a table of the chosen measurements."""
    restart_on_one_thread()
    parts = {
        part.__name__: part
        for part in (folds, threads, conditioning, startup, memory, growth, survival, targets)
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    names = parser.parse_args().only
    print("| case | result |\n|---|---|")
    for name in names:
        for case, result in parts[name]():
            print(f"| {case} | {result} |", flush=True)


if __name__ == "__main__":
    main()
