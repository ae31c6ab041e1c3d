"""A ridge penalty for each block, against himalaya's two cross-validated solvers: time, and loss on new rows."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from himalaya.kernel_ridge import MultipleKernelRidgeCV

import sparho

from . import datasets as d
from .environment import restart_on_one_thread
from .real_tasks import load_unrelated_genes


class Split(NamedTuple):
    """The first `n` rows are for training."""

    X: np.ndarray
    y: np.ndarray
    blocks: np.ndarray
    n: int


def simulate_blocks(n: int, sizes: tuple[int, ...], n_targets: int, seed: int) -> Split:
    """Blocks with decaying spectra and ten shared factors. Each target has its own mix of them, and R² under 0.8."""
    rng = np.random.default_rng([seed, n, n_targets])
    shared, columns, signal = rng.standard_normal((n + 2000, 10)), [], 0
    strength = rng.uniform(0, 0.8, n_targets)
    for p, share in zip(sizes, rng.dirichlet(np.full(len(sizes), 0.3), n_targets).T, strict=True):
        own = rng.standard_normal((len(shared), p)) * np.arange(1, p + 1) ** -rng.uniform(0, 0.7)
        columns.append(own / own.std() + 0.15 * shared @ rng.standard_normal((10, p)))
        part = columns[-1] @ rng.standard_normal((p, n_targets))
        signal += part / part.std(axis=0) * np.sqrt(share * strength)
    y = signal + rng.standard_normal(signal.shape) * np.sqrt(1 - strength)
    return Split(np.hstack(columns), y, np.repeat(np.arange(len(sizes)), sizes), n)


def load_proteins(seed: int) -> Split:
    """The 142 proteins of breast tumours, from miRNA, mRNA and unrelated genes."""
    X, blocks = d.load_raw("tcga_breast").X, d.load_array("tcga_breast", "blocks")
    X, genes = np.random.default_rng(seed).permutation(X), load_unrelated_genes(len(X))
    y, labels = X[:, blocks == 2], np.r_[blocks[blocks < 2], np.full(genes.shape[1], 2)]
    return Split(np.hstack([X[:, blocks < 2], genes]), y / y.std(axis=0), labels, 110)


CASES: dict[str, Callable[[int], Split]] = {
    "one target": partial(simulate_blocks, 500, (50, 500, 3000), 1),
    "ten blocks": partial(simulate_blocks, 400, (30, 100, 200, 400, 1000) * 2, 20),
    "voxels": partial(simulate_blocks, 600, (40, 400, 1000, 2000), 1000),
    "proteins": load_proteins,
}


def _fit_sparho(data: Split) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    model = sparho.ElasticNetHO(l1_ratio=0, alpha_by=data.blocks).fit(data.X[: data.n], data.y[: data.n])
    return time.perf_counter() - start, model.predict(data.X[data.n :])


def _fit_himalaya(data: Split, solver: str) -> tuple[float, np.ndarray]:
    """At its defaults, with the twenty α of its tutorials. Its kernels have one scale, and it gives no coefficients."""
    X, level = data.X - data.X[: data.n].mean(axis=0), data.y[: data.n].mean(axis=0)
    parts, start = [X[:, data.blocks == b] for b in np.unique(data.blocks)], time.perf_counter()
    kernels = np.array([part[: data.n] @ part[: data.n].T for part in parts])
    scale = kernels.trace(axis1=1, axis2=2)[:, None, None] / data.n
    options = {"alphas": np.logspace(-2, 4, 20)} if solver == "random_search" else {}
    model = MultipleKernelRidgeCV(
        "precomputed", solver=solver, solver_params=options | {"progress_bar": False}, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        model.fit(kernels / scale, data.y[: data.n] - level)
    seconds = time.perf_counter() - start
    return seconds, level + model.predict(
        np.array([part[data.n :] @ part[: data.n].T for part in parts]) / scale
    )


def main() -> None:
    """Print a row for each case."""
    restart_on_one_thread()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.block_ridge", description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    _fit_sparho(simulate_blocks(30, (20, 40), 1, 0))
    print(
        "| case | n × p | blocks | targets | sparho | random search | its loss | hypergradient | its loss |"
    )
    print("|---" + "|--:" * 8 + "|")
    for name in arguments.only:
        data = CASES[name](arguments.seed)
        runs = _fit_sparho(data), _fit_himalaya(data, "random_search"), _fit_himalaya(data, "hyper_gradient")
        new = data.y[data.n :]
        (ours, loss), *peers = ((s, np.mean((eta.reshape(new.shape) - new) ** 2)) for s, eta in runs)
        cells = " | ".join(f"{seconds / ours:.1f}× | {theirs / loss:.3f}" for seconds, theirs in peers)
        shape = f"{data.n} × {data.X.shape[1]} | {data.blocks.max() + 1} | {data.y.shape[1]}"
        print(f"| {name} | {shape} | {ours:.2f} s | {cells} |", flush=True)


if __name__ == "__main__":
    main()
