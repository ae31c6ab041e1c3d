"""Genotypes where they lie: the speed of a pass, the time against glmnet and adelie, and a biobank's memory."""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import sparho
from sparho._design import create_design
from sparho._threads import SERIAL

from .datasets import Data
from .environment import restart_on_one_thread
from .genotypes import Traits, write_cohort
from .peers import create_peers, write_job
from .timing import Run
from .workloads import Workload

MEDIUM, BIOBANK = (10_000, 50_000), (50_000, 200_000)
GOAL = 20
_PEERS = "adelie", "glmnet"
_MODELS = {"lasso": (sparho.LassoHO, "level"), "logistic": (sparho.LogisticRegressionHO, "disease")}


def _generate_cohort(folder: Path, shape: tuple[int, int], seed: int) -> tuple[sparho.Genotypes, Traits]:
    """One variant in 250 is causal."""
    traits = write_cohort(folder / "cohort", *shape, seed, shape[1] // 250)
    return sparho.read_bed(folder / "cohort"), traits


def _measure_pass_seconds(forms: dict[str, object], n_lanes: int) -> dict[str, float]:
    """The best of five, taken in turns."""
    designs, times = {name: create_design(X, True) for name, X in forms.items()}, {}
    for _ in range(5):
        for name, design in designs.items():
            r, out = np.random.default_rng(0).random((n_lanes, design.n)), np.empty((n_lanes, design.p + 1))
            start = time.perf_counter()
            design.correlate(r, out, SERIAL)
            times[name] = min(time.perf_counter() - start, times.get(name, np.inf))
    return times


def passes(folder: Path, options: argparse.Namespace) -> None:
    """One pass over each form of the same matrix, against that over float64 in the same order."""
    G = _generate_cohort(folder, MEDIUM, options.seed)[0]
    calls = np.rint(np.asarray(G)).astype(np.int8)
    for order in "FC":
        forms = {
            str(np.dtype(kind)): np.array(calls, kind, order=order) for kind in (float, np.float32, np.int8)
        }
        for n_lanes in (5, 1):
            times = _measure_pass_seconds(forms | ({".bed": G} if order == "F" else {}), n_lanes)
            cells = (
                f"{name} {taken:.3f} s ({times['float64'] / taken:.1f}x)" for name, taken in times.items()
            )
            print(f"{order} order, {n_lanes} lane(s):", ", ".join(cells), flush=True)


def _time_sparho(name: str, G: sparho.Genotypes, y: np.ndarray) -> Run:
    start = time.perf_counter()
    alpha = _MODELS[name][0]().fit(G, y).alpha_
    return Run(time.perf_counter() - start, alpha)


def _time_peer(name: str, job: Path, limit: float) -> Run:
    programs = (
        os.environ.get("SPARHO_RSCRIPT", "Rscript"),
        os.environ.get("SPARHO_PEER_PYTHON", sys.executable),
    )
    run = (peer := create_peers(*programs)[name]).measure(job, limit)
    peer.stop()
    return run


def peers(folder: Path, options: argparse.Namespace) -> None:
    """A peer is stopped once it has taken `GOAL` times as long. With two jobs, sparho too runs twice at once."""
    G, traits = _generate_cohort(folder, MEDIUM, options.seed)
    (job := folder / "job").mkdir()
    for name in options.models:
        y, workload = getattr(traits, _MODELS[name][1]), Workload(lambda: None, model=name)
        with ThreadPoolExecutor(options.jobs) as pool:
            ours = max(
                pool.map(partial(_time_sparho, name, G), [y] * options.jobs), key=lambda run: run.seconds
            )
            print(f"{name}: sparho {ours.seconds:.1f} s, alpha {ours.alpha:.4g}", flush=True)
            write_job(job, workload, Data(np.asarray(G), y), floor=0.01, snp_file=folder / "calls.snpdat")
            runs = pool.map(partial(_time_peer, job=job, limit=GOAL * ours.seconds), _PEERS)
            for peer, run in zip(_PEERS, runs, strict=True):
                end = "stopped" if run.alpha is None else f"alpha {run.alpha:.4g}"
                print(f"  {peer} {run.seconds:.0f} s ({run.seconds / ours.seconds:.1f}x), {end}", flush=True)


def _measure_peak_gigabytes(job: Callable[[], object]) -> float:
    """The process's resident memory without mapped files, which Linux reports, read 20 times a second."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.05):
            peak = max(peak, int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]))

    threading.Thread(target=watch, daemon=True).start()
    job()
    done.set()
    return peak * 1024 / 1e9


def biobank(folder: Path, options: argparse.Namespace) -> None:
    """With ten unpenalised covariates."""
    G, traits = _generate_cohort(folder, BIOBANK, options.seed)
    X, free = sparho.hstack([traits.covariates, G]), {f"x{j}": 0 for j in range(10)}
    print(f"one pass for five folds: {_measure_pass_seconds({'X': X}, 5)['X']:.1f} s", flush=True)
    for name in options.models:
        estimator, trait = _MODELS[name]
        model, start = estimator(penalty_factor=free), time.perf_counter()
        peak = _measure_peak_gigabytes(lambda: model.fit(X, getattr(traits, trait)))  # noqa: B023
        print(
            f"{name}: {time.perf_counter() - start:.0f} s, {peak:.2f} GB beyond the file, "
            f"{np.count_nonzero(model.coef_)} features, {model.search_result_.status}, {model.search_result_.work}",
            flush=True,
        )


def main() -> None:
    """Run the parts that are asked for."""
    parts = {part.__name__: part for part in (passes, peers, biobank)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--models", nargs="+", choices=_MODELS, default=list(_MODELS))
    parser.add_argument("--jobs", type=int, choices=(1, 2), default=1, help="peers that run at once")
    arguments = parser.parse_args()
    restart_on_one_thread()
    sparho.precompile()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), arguments)


if __name__ == "__main__":
    main()
