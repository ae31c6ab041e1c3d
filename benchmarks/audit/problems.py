"""Seeded problems for every estimator and option, on the kinds of data that mislead a search."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold, RepeatedKFold, TimeSeriesSplit

from .case import CLASSIFIERS, Case

_KINDS = dict(lasso=20, net=16, group=8, multitask=7, huber=11, logistic=18, multinomial=8, poisson=12)
#: These take the place of the others for this share of the seeds.
_RISK_KINDS, _RISK_SHARE = ("cox", "cox", "gamma", "tweedie", "negative-binomial", "quantile"), 0.35
_LOG_LINK = ("poisson", "gamma", "tweedie", "negative-binomial")
#: The most that a Gram matrix of the whole support may cost, in multiplications, and how often each applies.
#: The oracle makes hundreds of tight solves, so only some problems can be large.
_BUDGETS, _BUDGET_SHARES = (5e6, 3e8), (0.88, 0.12)
_SORTED_FRACTION, _FRAME_FRACTION = 0.15, 0.2
_COLUMN_SETTINGS = ("feature_groups", "penalty_factor", "alpha_by", "positive")


class _Draw:
    """Random choices, with a note of each."""

    def __init__(self, seed: int) -> None:
        self.rng, self.notes = np.random.default_rng([10, seed]), []

    def maybe(self, note: str, chance: float) -> bool:
        if taken := bool(self.rng.random() < chance):
            self.notes.append(note)
        return taken

    def one_of(self, *options: object) -> object:
        return options[self.rng.integers(len(options))]

    def between(self, low: float, high: float, size: int | None = None) -> np.ndarray:
        """Uniform in the logarithm."""
        return np.exp(self.rng.uniform(np.log(low), np.log(high), size))


def _draw_columns(draw: _Draw, n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    """X, and columns of unit variance in its span from which the signal is made."""
    rng = draw.rng
    draw.notes.append(
        law := draw.one_of("gaussian", "gaussian", "heavy tails", "skew", "indicators", "holes")
    )
    Z = rng.standard_t(2.5, (n, p)) if law == "heavy tails" else rng.standard_normal((n, p))
    if draw.maybe("neighbours correlated", 0.25):
        rho = draw.one_of(0.5, 0.9, 0.99)
        for j in range(1, p):
            Z[:, j] = rho * Z[:, j - 1] + np.sqrt(1 - rho**2) * Z[:, j]
    if law == "skew":
        Z = np.exp(Z)
    elif law == "indicators":  # From common to rare.
        Z = 1.0 * (Z.argsort(axis=0).argsort(axis=0) < n * draw.between(2 / n, 0.5, p))
    elif law == "holes":
        Z *= rng.random((n, p)) < 0.2
    X = Z.copy()
    if draw.maybe("common factors", 0.2):
        factors = rng.standard_normal((n, draw.one_of(1, 1, 3)))
        X = factors[:, np.arange(p) % factors.shape[1]] + draw.between(1e-3, 1) * Z
        Z = np.column_stack([Z[:, :-1] - Z[:, [-1]], factors[:, 0]]) if factors.shape[1] == 1 else X.copy()
    elif draw.maybe("near-copies", 0.15):
        half = draw.one_of(1, p // 2)
        X[:, -half:] = X[:, :half] + draw.one_of(1e-1, 1e-3, 1e-5, 0.0) * Z[:, -half:]
        Z = Z if draw.maybe("signal in their differences", 0.4) else X.copy()
    if draw.maybe("outlying rows", 0.1):
        X[rng.integers(n, size=3)] *= draw.between(3, 100)
    spread = Z.std(axis=0)
    return X, (Z - Z.mean(axis=0)) / np.where(spread > 0, spread, 1)


def _draw_units(draw: _Draw, X: np.ndarray) -> np.ndarray:
    p = X.shape[1]
    if draw.maybe("scales over nine decades", 0.12):
        return X * draw.between(1e-3, 1e6, p)
    if draw.maybe("scales over three decades", 0.12):
        return X * draw.between(1, 1e3, p)
    if draw.maybe("two scales", 0.1):
        return X * np.where(draw.rng.random(p) < draw.one_of(0.1, 0.5), draw.between(10, 1e6), 1)
    return X * draw.between(1e-3, 1e6) if draw.maybe("X in other units", 0.2) else X


def _draw_amounts(
    draw: _Draw, kind: str, signal: np.ndarray, noise: float, offset: np.ndarray | float
) -> np.ndarray:
    rng, wide = draw.rng, draw.maybe("means over six decades", 0.2)
    mean = np.exp(np.clip(signal * (2.5 if wide else min(0.5 / noise, 1.5)), -7, 7) + offset)
    shape = min(max(1 / noise, 0.2), 1e4)
    if kind == "negative-binomial":
        y = rng.poisson(rng.gamma(shape, mean * draw.between(0.3, 30) / shape)).astype(float)
    else:
        claims = 1 if kind == "gamma" else rng.poisson(np.sqrt(mean) * draw.between(0.1, 10))
        y = rng.gamma(shape * claims, mean if kind == "gamma" else np.sqrt(mean)) + 1e-9 * (kind == "gamma")
        y *= draw.between(1e-6, 1e6) if draw.maybe("y in other units", 0.4) else 1
    y[rng.choice(len(y), 5, replace=False)] += y.max() == 0 or np.count_nonzero(y) < 5
    return y


def _draw_survival_times(
    draw: _Draw, signal: np.ndarray, noise: float, offset: np.ndarray | float
) -> np.ndarray:
    rng, n = draw.rng, len(signal)
    order = signal / noise + offset + rng.gumbel(size=n) * (not draw.maybe("ordered perfectly", 0.08))
    time = (-order).argsort().argsort() + 1.0
    ends = n * rng.uniform(0, 3, n) if draw.maybe("censored", 0.7) else np.inf
    ends = np.minimum(ends, rng.integers(5, 15)) if draw.maybe("few events", 0.15) else ends
    event, time = (time <= ends) | (time <= 5), np.where(time <= 5, time, np.minimum(time, ends))
    if draw.maybe("heavy ties", 0.3):
        time = np.ceil(time / time.max() * draw.one_of(2, 5, 20))
    start = [time * rng.random(n) * (rng.random(n) < 0.7)] if draw.maybe("start-stop", 0.2) else []
    return np.column_stack([*start, time, event])


def _draw_strata(draw: _Draw, y: np.ndarray) -> np.ndarray:
    strata = draw.rng.integers(draw.one_of(2, 5, len(y) // 5), size=len(y))
    if draw.maybe("a stratum with no event", 0.5):
        strata[(y[:, -1] == 0) & (strata == 0)] = -1
    return strata


def _draw_target(
    draw: _Draw, kind: str, Z: np.ndarray, outputs: int, offset: np.ndarray | float
) -> np.ndarray:
    rng, (n, p) = draw.rng, Z.shape
    k = min(p, draw.one_of(1, 3, 5, 10, 30, p))
    effects = rng.standard_normal((k, outputs)) * (
        draw.between(0.01, 1, k)[:, None] if rng.random() < 0.3 else 1
    )
    signal = Z[:, rng.choice(p, k, replace=False)] @ effects
    signal /= signal.std() or 1
    noise = draw.between(1e-4, 0.2) if rng.random() < 0.25 else draw.between(0.2, 10)
    draw.notes.append(f"{k} effects, noise {noise:.2g}")
    if kind == "poisson":
        log_mean = rng.uniform(-1, 1) + np.clip(signal[:, 0] * min(0.5 / noise, 1.5), -5, 5) + offset
        return rng.poisson(np.exp(log_mean) * max(1, 0.1 / noise)).astype(float)
    if kind in _LOG_LINK:
        return _draw_amounts(draw, kind, signal[:, 0], noise, offset)
    if kind == "cox":
        return _draw_survival_times(draw, signal[:, 0], noise, offset)
    if kind == "logistic":
        score = signal[:, 0] + noise * rng.logistic(size=n) / 2
        return 1 * (score > np.quantile(score, draw.one_of(0.5, 0.5, 0.8, max(0.8, 1 - 20 / n))))
    if kind == "multinomial":
        y = (signal + noise * rng.gumbel(size=(n, outputs))).argmax(axis=1)
        if np.bincount(y, minlength=outputs).min() < 5:  # Too few for five stratified folds.
            y[rng.choice(n, 5 * outputs, replace=False)] = np.arange(5 * outputs) % outputs
        return y
    heavy = draw.maybe("heavy noise", 0.6 if kind in ("huber", "quantile") else 0.15)
    y = signal + noise * (rng.standard_t(2, (n, outputs)) if heavy else rng.standard_normal((n, outputs)))
    if draw.maybe("outliers in y", 0.3 if kind in ("huber", "quantile") else 0.03):
        y[rng.integers(n, size=1 + n // 50)] += draw.between(10, 1e3)
    y = (y + draw.one_of(0, 3)) * (draw.between(1e-6, 1e6) if draw.maybe("y in other units", 0.4) else 1)
    return y if kind == "multitask" else y[:, 0]


def _draw_settings(draw: _Draw, kind: str, p: int, ratio: float | None) -> dict:
    rng = draw.rng
    chances = dict(standardize=0.25, positive=0.06)
    settings = {name: True for name, chance in chances.items() if rng.random() < chance}
    if kind not in ("lasso", "multitask"):
        settings["l1_ratio"] = ratio
        if kind == "group" or (kind != "net" and rng.random() < 0.15):
            settings["feature_groups"] = np.arange(p) // draw.one_of(2, 3, 5, 10)
    if rng.random() < 0.07:
        settings |= {} if kind == "cox" else {"fit_intercept": False}
    if rng.random() < 0.1:
        settings["penalty_factor"] = factors = draw.between(0.1, 10, p)
        # A free indicator may separate the rows of a training fold. Then no exact loss exists to compare with.
        free = 1.0 if "indicators" in draw.notes and kind in (*CLASSIFIERS, *_LOG_LINK, "cox") else 0.0
        free = (
            1.0
            if kind == "cox" and ("ordered perfectly" in draw.notes or "few events" in draw.notes)
            else free
        )
        factors[rng.integers(p)] = draw.one_of(1.0, free, np.inf, 1e-8)
    if rng.random() < 0.05:
        settings["rule"] = "1se"
    if rng.random() < 0.04 and "feature_groups" not in settings:
        settings["alpha_by"] = draw.one_of(np.arange(p) % 3, rng.standard_normal((p, 1)), "feature")
    if kind in CLASSIFIERS and rng.random() < 0.1:
        settings["class_weight"] = "balanced"
    if rng.random() < 0.15:
        splitters = (
            KFold(7, shuffle=True, random_state=0),
            RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        )
        settings["cv"] = (
            draw.one_of(3, 4) if kind in CLASSIFIERS else draw.one_of(3, 10, TimeSeriesSplit(3), *splitters)
        )
    own = dict(
        cox=("ties", "efron", "breslow"),
        tweedie=("power", 1.5, 1.01, 1.2, 1.9),
        quantile=("quantile", 0.5, 0.1, 0.95),
    )
    if kind in own:
        settings[own[kind][0]] = draw.one_of(*own[kind][1:])
    return settings


def _draw_shape(draw: _Draw, outputs: int, tuned: bool, large: bool) -> tuple[int, int]:
    budget = draw.rng.choice(_BUDGETS, p=_BUDGET_SHARES) / (10 if tuned else 1)
    while True:
        n, p = round(draw.between(30, 5000)), round(draw.between(3, 2000 if large else 400))
        if large:  # Too wide for moments, and over the cost at which every search starts roughly.
            if p > max(n / 2, 64) and 2e7 < n * (min(n, p) * outputs) ** 2 < 1e8:
                return n, p
        elif n * min(n, p) * p <= budget / outputs**2:
            return n, p


def draw_case(seed: int, large: bool = False) -> Case:
    """The problem with this seed."""
    d = _Draw(seed)
    rng = d.rng
    kind = str(rng.choice(list(_KINDS), p=np.array(list(_KINDS.values())) / sum(_KINDS.values())))
    if (other := np.random.default_rng([11, seed])).random() < _RISK_SHARE:
        kind = str(other.choice(_RISK_KINDS))
    outputs = d.one_of(3, 3, 4, 6) if kind in ("multitask", "multinomial") else 1
    ratios = (0.0, 0.0, 1e-3, 0.05, 0.5, 0.5, 0.95, None, None, None)
    mixed = kind == "net" or (kind not in ("lasso", "multitask") and rng.random() < 0.4)
    ratio = d.one_of(*ratios) if mixed else 1.0
    ratio = 0.5 if large and ratio is None else ratio  # The oracle would take minutes.
    n, p = _draw_shape(d, outputs, ratio is None, large)
    X, Z = _draw_columns(d, n, p)
    extras = {"offset": rng.standard_normal(n)} if kind in (*_LOG_LINK, "cox") and rng.random() < 0.3 else {}
    y = _draw_target(d, kind, Z, outputs, extras.get("offset", 0.0))
    if rng.random() < 0.15:
        weights = d.one_of(d.between(0.1, 10, n), rng.integers(1, 4, n), 1.0 * (rng.random(n) < 0.9))
        extras["sample_weight"] = weights * d.between(1e-3, 1e3)
    if kind == "cox" and rng.random() < 0.3:
        extras["strata"] = _draw_strata(d, y)
    X = _draw_units(d, X)
    if d.maybe("sparse", 0.5 if np.mean(X == 0) > 0.5 else 0.02):
        X = sparse.csc_array(X)
    name = f"large{seed}" if large else str(seed)
    case = Case(name, kind, X, y, _draw_settings(d, kind, p, ratio), extras, d.notes)
    # A separate generator, so that these choices leave the rest of a seed's problem as it is.
    layout_rng = np.random.default_rng([12, seed])
    if layout_rng.random() < _SORTED_FRACTION and isinstance(case.settings.get("cv", 5), int):
        case = _sort_rows(case, is_descending=layout_rng.random() < 0.5)
    if layout_rng.random() < _FRAME_FRACTION and _accepts_factors(case):
        case = _add_factors(case, layout_rng)
    return case


def _sort_rows(case: Case, is_descending: bool) -> Case:
    """The same problem, with its rows sorted by the first column of y."""
    order = np.argsort(case.y.reshape(len(case.y), -1)[:, 0], kind="stable")[:: -1 if is_descending else 1]
    extras = {name: values[order] for name, values in case.extras.items()}
    return replace(case, X=case.X[order], y=case.y[order], extras=extras, notes=[*case.notes, "sorted rows"])


def _accepts_factors(case: Case) -> bool:
    """Whether X is dense, and the settings mean the same for a frame as for its indicators."""
    return not sparse.issparse(case.X) and case.settings.keys().isdisjoint(_COLUMN_SETTINGS)


def _add_factors(case: Case, rng: np.random.Generator) -> Case:
    """The same problem, with up to three columns cut into text levels of unequal frequency."""
    columns, blocks = {}, []
    factor_columns = rng.choice(case.X.shape[1], rng.integers(1, 4))
    for index, values in enumerate(case.X.T):
        if index in factor_columns:
            edges = np.quantile(values, np.sort(rng.uniform(0.1, 0.9, rng.integers(1, 7))))
            codes = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
            columns[f"x{index}"] = np.array(list("abcdefg"))[codes]
            blocks.append(np.eye(codes.max() + 1)[codes])
        else:
            columns[f"x{index}"] = values
            blocks.append(values)
    return replace(
        case, X=np.column_stack(blocks), frame=pd.DataFrame(columns), notes=[*case.notes, "factors"]
    )
