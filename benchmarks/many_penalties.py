"""Measure what ``alpha_by`` gains and costs: ``python -m benchmarks.many_penalties PART``.

Times are CPU times. Run it on one thread.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import sparho

from .datasets import load_news20
from .timing import measure_seconds

BLOCKS = 10


@dataclass(frozen=True)
class Setting:
    """Gaussian features in ten blocks, with ``k`` effects of equal size and random sign.

    If ``informative``, four in five effects are in the first block and the rest in the second, or the first
    of three normal annotations is 2 higher for the features that matter. Otherwise the effects fall anywhere.
    ``rho`` is the correlation of neighbouring features.
    """

    by: str
    informative: bool = False
    n: int = 150
    p: int = 1000
    k: int = 25
    noise: float = 1.0
    rho: float = 0.0
    logistic: bool = False


@dataclass(frozen=True)
class Draw:
    """One data set, and the loss of a fitted ``(coef, intercept)`` on fresh rows."""

    X: np.ndarray
    y: np.ndarray
    alpha_by: Any
    test_loss: Callable[[np.ndarray, float], float]


def draw(setting: Setting, seed: int) -> Draw:
    """The test loss is the expectation over fresh rows: exact, or by quadrature for the logistic loss."""
    n, p, k, width = setting.n, setting.p, setting.k, setting.p // BLOCKS
    rng = np.random.default_rng([seed, n, p, k])
    X = rng.standard_normal((n, p))
    for j in range(1, p if setting.rho else 0):
        X[:, j] = setting.rho * X[:, j - 1] + np.sqrt(1 - setting.rho**2) * X[:, j]
    support = rng.choice(p, k, replace=False)
    if setting.informative and setting.by == "blocks":
        support = np.r_[rng.permutation(width)[: k - k // 5], width + rng.permutation(width)[: k // 5]]
    truth = np.zeros(p)
    truth[support] = rng.choice([-1, 1], k) * (1.0 if setting.logistic else 0.5)
    annotations = rng.standard_normal((p, 3))
    annotations[support, 0] += 2 * setting.informative
    y = rng.random(n) < expit(X @ truth) if setting.logistic else X @ truth + rng.normal(0, setting.noise, n)

    def covariance(a: np.ndarray, b: np.ndarray) -> float:
        i, j = np.flatnonzero(a), np.flatnonzero(b)
        return a[i] @ setting.rho ** np.abs(i[:, None] - j) @ b[j]

    def test_loss(coef: np.ndarray, intercept: float) -> float:
        coef = np.ravel(coef)
        if not setting.logistic:
            return covariance(coef - truth, coef - truth) + intercept**2 + setting.noise**2
        nodes, weights = np.polynomial.hermite_e.hermegauss(80)
        size = np.sqrt(covariance(truth, truth))
        along = covariance(coef, truth) / size
        eta = along * nodes[:, None] + np.sqrt(max(covariance(coef, coef) - along**2, 0)) * nodes + intercept
        return weights @ (np.logaddexp(0, eta) - expit(size * nodes[:, None]) * eta) @ weights / (2 * np.pi)

    maps = {"blocks": np.arange(p) // width, "annotations": annotations, "feature": "feature"}
    return Draw(X, y, maps[setting.by], test_loss)


def fit(setting: Setting, data: Draw, alpha_by: Any) -> tuple[Any, float]:
    """The fitted model and its CPU time."""
    estimator = sparho.LogisticRegressionHO if setting.logistic else sparho.LassoHO
    start = time.process_time()
    return estimator(alpha_by=alpha_by).fit(data.X, data.y), time.process_time() - start


def list_settings() -> Iterator[Setting]:
    """The problems of the table of test errors."""
    sizes = [{}, {"n": 100}, {"n": 300}, {"p": 3000}, {"noise": 0.5}, {"noise": 2.0}, {"rho": 0.7}]
    small = [{"n": 60, "p": 100, "k": 8}, {"n": 2000, "p": 200, "noise": 3.0}]
    for informative in (True, False):
        for by in ("blocks", "annotations"):
            yield from (Setting(by, informative, **size) for size in sizes + small)
            yield from (Setting(by, informative, n, logistic=True) for n in (150, 300))
    small += [{"n": 60, "p": 30, "k": 8}, {"n": 100, "p": 40, "k": 40, "noise": 2.0}]
    yield from (Setting("feature", **size) for size in sizes + small)
    yield from (Setting("feature", n=n, p=p, k=10, logistic=True) for n, p in ((100, 30), (300, 1000)))


def errors(seeds: range) -> None:
    """Test loss and time with ``alpha_by``, as multiples of those with one α."""
    print(
        "| alpha_by | informative | loss | n | p | effects | noise | ρ | test loss | worst | moved | time |"
    )
    for s in list_settings():
        losses, times, moved = [], [], 0
        for seed in seeds:
            data = draw(s, seed)
            (one, one_time), (many, many_time) = fit(s, data, None), fit(s, data, data.alpha_by)
            losses.append([data.test_loss(m.coef_, np.sum(m.intercept_)) for m in (many, one)])
            times.append([many_time, one_time])
            moved += np.ptp(many.alpha_) > 0
        ratios, cost = np.divide(*np.transpose(losses)), np.divide(*np.sum(times, axis=0))
        loss, noise = ("logistic", "") if s.logistic else ("squared", s.noise)
        print(
            f"| {s.by} | {s.informative} | {loss} | {s.n} | {s.p} | {s.k} | {noise} | {s.rho} "
            f"| {ratios.mean():.3f} | {ratios.max():.2f} | {moved} | {cost:.1f} |",
            flush=True,
        )


def gradient(seeds: range) -> None:
    """The time of a value and gradient in 10,000 hyperparameters and in one, at the same penalties."""
    for n in (150, 1000):
        data = draw(Setting("feature", n=n, p=10_000), seeds[0])
        alpha = sparho.LassoHO().fit(data.X, data.y).alpha_
        jobs = []
        for penalty, shape in ((sparho.L1(), ()), (sparho.WeightedL1(), 10_000)):
            problem = sparho.Problem(sparho.SquaredLoss(), penalty, data.X, data.y, fit_intercept=True)
            objective = sparho.outer_objective(problem)
            thetas = cycle([np.full(shape, np.log(alpha) + shift) for shift in (0.0, 0.2)])
            jobs.append(lambda f=objective, thetas=thetas: (f(next(thetas)), f(next(thetas))))
        one, many = np.min(
            [[measure_seconds(job, 2, time.process_time) / 2 for job in jobs] for _ in range(5)], axis=0
        )
        print(f"n = {n}: one {1e3 * one:.1f} ms, 10,000 {1e3 * many:.1f} ms, ratio {many / one:.2f}")


def _fit_optuna(data: Draw, seed: int) -> sparho.SolverResult:
    """200 TPE trials of ten α in [α_max/100, α_max], on the same folds, with warm starts."""
    import optuna

    problem = sparho.Problem(sparho.SquaredLoss(), sparho.WeightedL1(), data.X, data.y, fit_intercept=True)
    workspace = sparho.CrossVal(KFold(5).split(data.X)).open(problem)
    top = workspace.alpha_max(1.0)

    def loss(trial: Any) -> float:
        alphas = np.array([trial.suggest_float(str(b), top / 100, top, log=True) for b in range(BLOCKS)])
        return workspace.evaluate(alphas[data.alpha_by], 0.02, differentiate=False).value

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(loss, n_trials=200)
    return sparho.solve(problem, np.array([study.best_params[str(b)] for b in data.alpha_by]))


def against_optuna(seeds: range) -> None:
    """Ten informative blocks, tuned by ``alpha_by`` and by Optuna on our own solver."""
    setting, rows = Setting("blocks", informative=True), []
    for seed in seeds:
        data = draw(setting, seed)
        (one, _), (many, ours) = fit(setting, data, None), fit(setting, data, data.alpha_by)
        start = time.process_time()
        peer = _fit_optuna(data, seed)
        theirs, plain = time.process_time() - start, data.test_loss(one.coef_, one.intercept_)
        losses = data.test_loss(many.coef_, many.intercept_), data.test_loss(peer.coef, peer.intercept)
        rows.append([losses[0] / plain, ours, losses[1] / plain, theirs])
    print(
        "alpha_by: {:.3f} of one α's test loss in {:.3f} s; Optuna: {:.3f} in {:.2f} s".format(
            *np.mean(rows, 0)
        )
    )


def real_example(_: range) -> None:
    """news20, with the log of each word's document frequency in the training rows as its annotation."""
    data = load_news20()
    X, cut = data.X.tocsr(), 11_314
    train, test = replace(data, X=X[:cut].tocsc(), y=data.y[:cut]), replace(data, X=X[cut:], y=data.y[cut:])
    frequency = np.log1p(train.X.getnnz(axis=0))[:, None]
    sparho.LogisticRegressionHO().fit(train.X[:300], train.y[:300])  # Compiles the sparse kernels.
    for name, alpha_by in (("one α", None), ("log document frequency", frequency)):
        start = time.process_time()
        model = sparho.LogisticRegressionHO(alpha_by=alpha_by).fit(train.X, train.y)
        print(
            f"{name}: {time.process_time() - start:.1f} s, {np.count_nonzero(model.coef_)} words, "
            f"CV loss {model.cv_loss_:.4f}, "
            f"held-out loss {log_loss(test.y, model.predict_proba(test.X)):.4f}, "
            f"accuracy {model.score(test.X, test.y):.4f}, effects {getattr(model, 'alpha_effects_', None)}"
        )


PARTS = {"errors": errors, "gradient": gradient, "optuna": against_optuna, "news20": real_example}


def main() -> None:
    """Run the part that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    for warm_up in (Setting("blocks", True), Setting("blocks", True, logistic=True), Setting("blocks", p=30)):
        fit(warm_up, draw(warm_up, 0), None)
    PARTS[arguments.part](range(arguments.first_seed, arguments.first_seed + arguments.seeds))


if __name__ == "__main__":
    main()
