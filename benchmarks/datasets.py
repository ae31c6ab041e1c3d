"""The data that benchmarks run on: real files from ``SPARHO_DATA``, and seeded generators."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import scale

Matrix = np.ndarray | sparse.csc_matrix


@dataclass(frozen=True)
class Data:
    """A design and its target, with what some models need per row or per column."""

    X: Matrix
    y: np.ndarray
    sample_weight: np.ndarray | None = None
    feature_groups: np.ndarray | None = None
    penalty_factor: np.ndarray | None = None


class MissingData(Exception):
    """A real data set is not in the folder that ``SPARHO_DATA`` names."""


def _open(name: str) -> np.lib.npyio.NpzFile:
    path = Path(os.environ.get("SPARHO_DATA", ""), f"{name}.npz")
    if not path.exists():
        raise MissingData(f"set SPARHO_DATA to a folder that holds {path.name}")
    return np.load(path)


def _read_matrix(file: np.lib.npyio.NpzFile) -> sparse.csc_matrix:
    parts = file["data"].astype(float), file["indices"], file["indptr"]
    return sparse.csc_matrix(parts, shape=tuple(file["shape"]))


def load_real(name: str, column: int | None = None) -> Data:
    """Load a real data set, standardised if dense. Rows are shuffled because several files are sorted."""
    with _open(name) as file:
        y = file["y"].astype(float)
        rows = np.random.default_rng(0).permutation(len(y))
        X = scale(file["X"].astype(float))[rows] if "X" in file else _read_matrix(file).tocsr()[rows].tocsc()
        return Data(X, y[rows] if column is None else y[rows, column], feature_groups=file.get("groups"))


def load_raw(name: str, column: int | None = None) -> Data:
    """A real data set in its own units and order."""
    with _open(name) as file:
        X = (
            _encode_indicators(file)
            if "categorical" in file
            else file["X"]
            if "X" in file
            else _read_matrix(file)
        )
        y = _create_survival_target(file) if "event" in file else file["y"].astype(float)
    return Data(X.astype(float), y if column is None else y[:, column])


def load_array(name: str, key: str) -> np.ndarray:
    """One array of a real data set."""
    with _open(name) as file:
        return file[key]


def _create_survival_target(file: np.lib.npyio.NpzFile) -> np.ndarray:
    """They are raised by 1, since glmnet refuses 0 and only their order matters."""
    return np.column_stack([*(file[key] + 1.0 for key in ("start", "time") if key in file), file["event"]])


def load_survival(name: str) -> Data:
    """Real survival data, standardised."""
    with _open(name) as file:
        return Data(scale(file["X"].astype(float)), _create_survival_target(file))


def _encode_indicators(file: np.lib.npyio.NpzFile, rows: object = slice(None)) -> np.ndarray:
    """With a column for each level of a factor but the first."""
    columns = zip(file["X"][rows].T.astype(float), file["categorical"], strict=True)
    return np.column_stack([x[:, None] == np.unique(x)[1:] if factor else x for x, factor in columns])


def load_visits() -> Data:
    """Counts of visits to a doctor."""
    with _open("nmes1988") as file:
        return Data(scale(_encode_indicators(file)), file["y"].astype(float))


def load_claims(severity: bool) -> Data:
    """The mean cost of each policy's claims if it has any, or else every policy's cost for a year."""
    with _open("car_insurance") as file:
        rows = file["claim_cost"] > 0 if severity else slice(None)
        weights = file["claim_count" if severity else "exposure"][rows].astype(float)
        return Data(scale(_encode_indicators(file, rows)), file["claim_cost"][rows] / weights, weights)


def _compute_tf_idf(counts: Matrix) -> sparse.csc_matrix:
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts).tocsc()


def load_news20() -> Data:
    """The 20 Newsgroups posts as sublinear tf-idf."""
    data = load_real("news20")
    return replace(data, X=_compute_tf_idf(data.X))


def load_news20_classes() -> Data:
    """The training posts with their 20 groups, as sublinear tf-idf of the words that are in five or more."""
    with _open("news20") as file:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(file["train"]))
        X, y = _read_matrix(file).tocsr()[rows], file["y_multiclass"][rows].astype(float)
    X = X[:, X.getnnz(axis=0) >= 5]
    return Data(_compute_tf_idf(X), y)


def load_diabetes_data() -> Data:
    """scikit-learn's diabetes data, standardised."""
    X, y = load_diabetes(return_X_y=True)
    return Data(scale(X), y)


def load_breast_cancer_data() -> Data:
    """scikit-learn's breast cancer data, standardised."""
    X, y = load_breast_cancer(return_X_y=True)
    return Data(scale(X), y.astype(float))


def generate_policies(n: int, factors: int, levels: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A frame of categories, and counts that the first six affect."""
    rng, names = np.random.default_rng(0), [f"level{k}" for k in range(levels)]
    codes = [rng.integers(levels, size=n) for _ in range(factors)]
    frame = pd.DataFrame({f"f{j}": pd.Categorical.from_codes(own, names) for j, own in enumerate(codes)})
    return frame, rng.poisson(np.exp(sum(0.2 * rng.normal(size=levels)[own] for own in codes[:6]) - 1))


def generate_ar_design(n: int, p: int, rho: float, seed: int = 1) -> np.ndarray:
    """Gaussian columns of unit variance with correlation ``rho^|i − j|``."""
    columns = np.random.default_rng(seed).standard_normal((p, n))
    for j in range(1, p):
        columns[j] = rho * columns[j - 1] + np.sqrt(1 - rho**2) * columns[j]
    return np.ascontiguousarray(columns.T)


def generate_sparse_design(n: int, p: int, density: float) -> sparse.csc_matrix:
    """Gaussian entries at uniformly random places."""
    rng = np.random.default_rng(1)
    size = int(n * p * density)
    places = rng.integers(n, size=size), rng.integers(p, size=size)
    return sparse.csc_matrix((rng.standard_normal(size), places), shape=(n, p))


def generate_word_design(n: int, p: int, density: float, rho: float, seed: int) -> sparse.csc_matrix:
    """Positive entries in columns from common to rare. Each column keeps the share ``rho`` of its neighbour's."""
    rng = np.random.default_rng(seed)
    lengths = 1 / (np.arange(p) + 10)
    lengths = np.clip(lengths * (n * p * density / lengths.sum()), 2, n / 2)
    rows, values = [np.empty(0, int)], [np.empty(0)]
    for length in lengths:
        kept = rng.random(len(rows[-1])) < rho * min(length / max(len(rows[-1]), 1), 1)
        new = rng.poisson(max(length - kept.sum(), 0))
        rows.append(np.append(rows[-1][kept], rng.integers(n, size=new)))
        values.append(np.append(values[-1][kept], rng.uniform(0.5, 1.5, new)))
    columns = np.repeat(np.arange(p), [len(column) for column in rows[1:]])
    return sparse.csc_matrix((np.concatenate(values), (np.concatenate(rows), columns)), shape=(n, p))


def generate_dummy_design(n: int, factors: int, levels: int) -> np.ndarray:
    """One 0/1 column for every level of every factor, so each factor's columns sum to the intercept."""
    codes = np.random.default_rng(1).integers(levels, size=(n, factors))
    return np.eye(levels)[codes].reshape(n, -1)


def generate_collinear_design(n: int, p: int, rank: int) -> np.ndarray:
    """Noisy mixtures of ``rank`` factors, of which the last tenth are exact copies of the first tenth."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p)) / np.sqrt(rank)
    X += 0.2 * rng.standard_normal((n, p))
    X[:, -(p // 10) :] = X[:, : p // 10]
    return X


def generate_regression(
    X: Matrix, k: int, snr: float, *, group_size: int = 1, outputs: tuple[int, ...] = (), seed: int = 2
) -> Data:
    """Gaussian coefficients on ``k`` random groups of columns; ``snr`` is the ratio of variances."""
    rng = np.random.default_rng(seed)
    labels = np.arange(X.shape[1]) // group_size
    support = np.isin(labels, rng.choice(labels[-1] + 1, k, replace=False))
    coef = np.zeros((X.shape[1], *outputs))
    coef[support] = rng.standard_normal(coef[support].shape)
    signal = X @ coef
    y = signal + signal.std() / np.sqrt(snr) * rng.standard_normal(signal.shape)
    return Data(X, y, feature_groups=labels if group_size > 1 else None)


def generate_ar_regression(n: int, p: int, k: int, rho: float, snr: float) -> Data:
    """A regression on `generate_ar_design`."""
    return generate_regression(generate_ar_design(n, p, rho), k, snr)


def generate_grouped_scales(uneven: bool = True) -> Data:
    """Groups of five columns, each of which is in units of its own if `uneven`, over five orders of magnitude."""
    data = generate_regression(generate_ar_design(2000, 1000, 0), 5, 3, group_size=5)
    return replace(data, X=data.X * 10 ** (uneven * np.random.default_rng(3).uniform(-1, 4, 1000)))


def generate_copied_tasks(copies: bool = True) -> Data:
    """Three tasks with next to no noise. With `copies`, half of the columns are the others to within 0.001."""
    X = generate_ar_design(120, 80, 0)
    X[:, 40:] = X[:, :40] + 1e-3 * X[:, 40:] if copies else X[:, 40:]
    return generate_regression(X, 10, 1e8, outputs=(3,))


def binarize_target(data: Data) -> Data:
    """Split the target at its median."""
    return replace(data, y=(data.y > np.median(data.y)).astype(float))


def assign_classes(data: Data) -> Data:
    """Label each row by its largest output."""
    return replace(data, y=data.y.argmax(axis=1).astype(float))


def draw_counts(data: Data) -> Data:
    """Draw Poisson counts whose log mean follows the target."""
    return replace(data, y=np.random.default_rng(3).poisson(np.exp(1 + 0.7 * scale(data.y))).astype(float))


def draw_amounts(data: Data, model: str) -> Data:
    """Draw a target for the "gamma", "tweedie" or "negative-binomial" model, whose log mean follows the old one."""
    rng, mean = np.random.default_rng(3), np.exp(0.7 * scale(data.y).clip(-5, 5))
    if model == "tweedie":
        return replace(data, y=rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean)))
    y = rng.gamma(2, mean)
    return replace(data, y=y if model == "gamma" else rng.poisson(y).astype(float))


def draw_lifetimes(data: Data) -> Data:
    """Draw (time, event) in whole days, with a log hazard that follows the target. About a third are censored."""
    rng, n = np.random.default_rng(3), len(data.y)
    failure, censoring = rng.exponential(np.exp(-scale(data.y))), rng.exponential(2, n)
    return replace(
        data, y=np.column_stack([np.ceil(1000 * np.minimum(failure, censoring)), failure < censoring])
    )


def standardize_columns(data: Data) -> Data:
    return replace(data, X=(data.X - data.X.mean(axis=0)) / data.X.std(axis=0))


def add_outliers(data: Data) -> Data:
    """Add Cauchy noise to the target."""
    return replace(data, y=data.y + np.random.default_rng(3).standard_cauchy(len(data.y)))


def add_weights(data: Data) -> Data:
    """Give the rows unequal weights."""
    return replace(data, sample_weight=np.random.default_rng(3).uniform(0.2, 2, len(data.y)))


def add_units(data: Data) -> Data:
    """Spread the scales of the columns over four orders of magnitude."""
    units = 10 ** np.random.default_rng(3).uniform(-2, 2, data.X.shape[1])
    return replace(data, X=data.X @ sparse.diags(units, format="csc"))


def standardize_target(data: Data) -> Data:
    """Standardise the target, by whose spread glmnet divides the ridge term of a squared loss."""
    return replace(data, y=scale(data.y))


def add_penalty_factors(data: Data) -> Data:
    """Give the columns unequal penalty factors, of mean 1 because glmnet rescales them to that."""
    factors = np.random.default_rng(3).uniform(0.5, 2, data.X.shape[1])
    return replace(data, penalty_factor=factors / factors.mean())
