"""Seeded random workloads over six losses, with convex penalties, on dense and sparse data."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.preprocessing import scale

from . import datasets as d
from .workloads import Workload

FIRST_SEED, SIZE = 8000, 100
#: Seconds after which every peer is cut off, and counted as if it had finished.
LIMIT = 30.0

#: The share of each model, and of its penalties.
_MODELS = {
    "lasso": (0.38, dict(l1=0.42, net=0.14, ridge=0.14, tuned=0.1, group=0.2)),
    "logistic": (0.22, dict(l1=0.5, net=0.18, ridge=0.16, group=0.16)),
    "poisson": (0.12, dict(l1=0.5, net=0.18, ridge=0.16, group=0.16)),
    "multinomial": (0.12, dict(l1=0.55, net=0.15, ridge=0.15, group=0.15)),
    "multitask": (0.08, dict(l1=1.0)),
    "huber": (0.08, dict(l1=0.7, net=0.3)),
}
#: Entries of X times outputs.
_MOST_DENSE, _MOST_SPARSE = 8e6, 1.5e6


def _draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(max(low, high)))))


def _draw_choice(rng: np.random.Generator, shares: dict[str, float]) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


def _draw_shape(rng: np.random.Generator, k: int, outputs: int, is_sparse: bool) -> tuple[int, int, float]:
    """Rows, columns and the share of entries that are stored, for `k` features with an effect."""
    while True:
        n = round(_draw_log_uniform(rng, max(60, k / 2, 25 * outputs, 500 * is_sparse), 50_000))
        p = round(_draw_log_uniform(rng, max(20, k, 200 * is_sparse), 30_000) / 10 + 0.5) * 10
        density = min(_draw_log_uniform(rng, 8, 200) / p, 0.1) if is_sparse else 1.0
        if n * p * density * outputs <= (_MOST_SPARSE if is_sparse else _MOST_DENSE):
            return n, p, density


def _generate_data(
    seed: int, model: str, n: int, p: int, density: float, rho: float, **effects: object
) -> d.Data:
    X = (
        d.generate_ar_design(n, p, rho, seed)
        if density == 1
        else d.generate_word_design(n, p, density, rho, seed)
    )
    data = d.generate_regression(X, **effects, seed=seed + 1)
    if model == "multinomial":
        y = data.y.argmax(axis=1)
        y[: 5 * data.y.shape[1]] = (
            np.arange(5 * data.y.shape[1]) % data.y.shape[1]
        )  # Each fold sees each class.
        return replace(data, y=y.astype(float), feature_groups=np.arange(p))
    # glmnet divides a squared loss's ridge term by the spread of y.
    finish = {"logistic": d.binarize_target, "poisson": d.draw_counts, "huber": d.add_outliers}.get(
        model, lambda data: data
    )
    return finish(replace(data, y=scale(data.y) * (5 if model == "huber" else 1)))


def _select_peers(model: str, penalty: str, tall: bool) -> tuple[str, ...]:
    """Those with the model. scikit-learn leads only on tall dense least squares, and celer only on the rest."""
    if model == "huber":
        return ("skglm",)
    if penalty == "tuned":
        return ("scikit-learn",)
    if model == "multinomial":
        return ("glmnet", "adelie") if penalty == "group" else ("glmnet",)
    peers = ("adelie",) if penalty == "group" else ("glmnet", "adelie")
    if model not in ("lasso", "multitask") or penalty == "ridge":
        return peers
    return ("scikit-learn", *peers) if tall and penalty != "group" else (*peers, "celer")


def adapt_to_job(workload: Workload, job: str) -> Workload:
    """With the peers that do this job. A tuned ratio has none but for the whole fit."""
    if job == "fit":
        return workload
    if job == "path":
        return replace(workload, job=job, peers=("glmnet",) * ("glmnet" in workload.peers))
    peers = {
        "lasso": ("scikit-learn", "celer", "skglm") if workload.l1_ratio else ("scikit-learn",),
        "multitask": ("scikit-learn", "celer", "skglm"),
        "group": ("celer", "skglm"),
        "logistic": ("skglm", "scikit-learn") if workload.l1_ratio else ("scikit-learn",),
        "multinomial": ("scikit-learn",),
        "poisson": ("skglm",) if workload.l1_ratio else ("scikit-learn",),
        "huber": ("skglm",),
    }.get(workload.model, ())
    return replace(workload, job=job, peers=peers * (workload.model == "group" or not workload.grouped))


def draw(seed: int) -> tuple[str, tuple[str, ...], Workload]:
    """The workload with this seed, after a name that describes it and the groups that it is counted in."""
    rng = np.random.default_rng([11, seed])
    model = _draw_choice(rng, {name: share for name, (share, _) in _MODELS.items()})
    penalty, is_sparse = _draw_choice(rng, _MODELS[model][1]), rng.random() < 0.35 and model != "multitask"
    outputs = round(_draw_log_uniform(rng, 3, 20)) if model in ("multinomial", "multitask") else 1
    size = int(rng.choice([2, 5, 10])) if penalty == "group" and outputs == 1 else 1
    # The peer that tunes the ratio fits seven grids, and Huber's has no Gram matrix.
    cost = outputs * (8 if penalty == "tuned" or model == "huber" else 1)
    k = max(round(_draw_log_uniform(rng, 5, 3000 / cost) / size), 1)
    n, p, density = _draw_shape(rng, k * size, cost, is_sparse)
    rho, snr = float(rng.choice([0, 0.3, 0.6, 0.9, 0.99])), _draw_log_uniform(rng, 0.5, 50)
    effects = dict(k=k, snr=snr, group_size=size, outputs=(outputs,) * (outputs > 1))
    workload = Workload(
        partial(_generate_data, seed, model, n, p, density, rho, **effects),
        _select_peers(model, penalty, n > p and not is_sparse),
        "group" if (model, penalty) == ("lasso", "group") else "enet" if penalty == "tuned" else model,
        l1_ratio={"net": float(rng.choice([0.1, 0.5])), "ridge": 0.0}.get(penalty, 1.0),
        grouped=penalty == "group",
        floor="reach",
    )
    loss = {"lasso": "squared"}.get(model, model) + f" × {outputs}" * (outputs > 1)
    storage = "sparse" if is_sparse else "dense"
    return (
        f"{seed}: {loss}, {penalty}, {storage}, {k * size} effects, ρ {rho:g}",
        ("all", loss.split()[0], penalty, storage),
        workload,
    )
