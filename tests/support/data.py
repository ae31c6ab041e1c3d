"""Generated and real data."""

import numpy as np
from scipy import sparse

from .survival import draw_survival_times


def G(n, p, seed, k=5):
    """Gaussian X, and y the sum of its first k columns plus unit noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, X[:, :k].sum(1) + rng.standard_normal(n)


def generate_correlated(rng, n, p, rho):
    """Gaussian columns of unit variance, each with the correlation `rho` to the one before."""
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def draw_effects(rng, p, k, among=None):
    """p coefficients, of which k are normal and the rest 0. Those k lie within the first `among`."""
    coef = np.zeros(p)
    coef[rng.choice(among or p, k, replace=False)] = rng.standard_normal(k)
    return coef


def generate_target(kind, X, rng):
    """A noisy target that follows the first columns of X. `kind` is a key of `models.LOSSES`."""
    n, k = len(X), min(4, X.shape[1])
    signal = X[:, :k] @ rng.choice([-0.7, 0.5, 1.0], (k, 3), p=[0.25, 0.35, 0.4])
    noisy = signal + rng.standard_normal((n, 3))
    match kind:
        case "squared":
            return 1 + noisy[:, 0]
        case "multitask":
            return 1 + noisy
        case "huber" | "quantile":
            return 1 + signal[:, 0] + rng.standard_t(2, n)
        case "logistic":
            return (noisy[:, 0] > np.median(noisy[:, 0])).astype(int)
        case "multinomial":
            return np.argsort(np.argsort(noisy[:, 0])) * 3 // n
        case "poisson":
            return rng.poisson(np.exp(0.5 + np.clip(0.5 * signal[:, 0], -3, 3)))
        case "negative binomial":
            return rng.poisson(rng.gamma(2, np.exp(0.5 + np.clip(0.5 * signal[:, 0], -3, 3))))
        case "gamma":
            return rng.gamma(2, np.exp(np.clip(0.5 * signal[:, 0], -3, 3)))
        case "tweedie":
            return rng.gamma(2 * rng.poisson(np.exp(0.5 + np.clip(0.5 * signal[:, 0], -3, 3))), 0.5)
        case "cox":
            return draw_survival_times(signal[:, 0], rng)
    raise ValueError(kind)


def to_dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)


def load(data_dir, name):
    """The arrays of one data set, as a dict. X is float64, and CSC if it is stored sparse."""
    with np.load(data_dir / f"{name}.npz") as file:
        data = dict(file)
    if "indptr" in data:
        parts = (data["data"], data["indices"], data["indptr"])
        data["X"] = sparse.csc_array(parts, shape=tuple(data["shape"]))
    if "X" in data:
        data["X"] = data["X"].astype(float)
    return data
