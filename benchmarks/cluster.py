"""Fits to arrays on disk that are several times the memory of a local cluster, against the fit in memory."""

import argparse
import os
import signal
import tempfile
import threading
import time
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import sparho

from .environment import restart_on_one_thread

WORKER_BYTES = 700 * 10**6
#: The estimator, the shape and the chunks. Each array has 4.2 GB.
CASES = {
    "tall": (sparho.LogisticRegressionHO, (525_000, 1000), (4000, -1)),
    "wide": (sparho.LassoHO, (10_000, 52_500), (-1, 400)),
}


def _write_dataset(
    folder: Path, name: str, scale: float, seed: int, zarr: bool = False
) -> tuple[da.Array, np.ndarray]:
    """Gaussian columns, of which 30 matter."""
    _, shape, chunks = CASES[name]
    shape = (int(shape[0] * scale), shape[1]) if name == "tall" else (shape[0], int(shape[1] * scale))
    path, rng = folder / name, np.random.default_rng(seed)
    X, axis = da.random.default_rng(seed).standard_normal(shape, chunks=chunks), int(name == "wide")
    if zarr:
        X.to_zarr(path, compressors=None)
    else:
        da.to_npy_stack(path, X, axis)
    X = da.from_zarr(path) if zarr else da.from_npy_stack(path)
    y = X[:, np.sort(rng.choice(shape[1], 30, replace=False))].sum(axis=1).compute()
    y += 5 * rng.standard_normal(len(y))
    return X, y > 0 if name == "tall" else y


def _run_on_cluster(
    name: str, X: da.Array, y: np.ndarray, workers: int, kill_after: float | None
) -> tuple[float, object]:
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": WORKER_BYTES}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        client.run(sparho.precompile)
        pids = set(client.run(os.getpid).values())
        if kill_after is not None:
            threading.Timer(kill_after, os.kill, (min(pids), signal.SIGKILL)).start()
        start = time.perf_counter()
        model = CASES[name][0]().fit(X, y)
        seconds, lost = time.perf_counter() - start, pids - set(client.run(os.getpid).values())
        if len(lost) != (kill_after is not None):
            raise RuntimeError(f"{len(lost)} workers were lost")
        return seconds, model


def main() -> None:
    """Print a line for each fit."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--scale", type=float, default=1.0, help="of the arrays' size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--zarr", action="store_true", help="in place of mapped .npy files")
    runs = ["one", "two", "killed"]  # Workers. One of two is killed after as long as the fit in memory took.
    parser.add_argument("--runs", nargs="+", choices=runs, default=runs)
    arguments = parser.parse_args()
    restart_on_one_thread()
    sparho.precompile()
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            X, y = _write_dataset(Path(folder), name, arguments.scale, arguments.seed, arguments.zarr)
            table, start = X.compute(), time.perf_counter()
            expected, alone = CASES[name][0]().fit(table, y), time.perf_counter() - start
            print(f"{name}, {X.nbytes / 1e9:.1f} GB: in memory {alone:.0f} s", flush=True)
            del table
            for label in arguments.runs:
                seconds, model = _run_on_cluster(
                    name, X, y, 1 + (label != "one"), alone * (label == "killed") or None
                )
                error = np.abs(model.coef_ - expected.coef_).max() / np.abs(expected.coef_).max()
                print(
                    f"  {label}: {seconds:.0f} s; coefficients differ by {error:.0e} of the largest, and "
                    f"cv_loss_ by {abs(model.cv_loss_ / expected.cv_loss_ - 1):.0e}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
