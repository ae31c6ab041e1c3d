"""The partial likelihood and concordance from their definitions, one event time or one pair at a time."""

import numpy as np
from scipy.special import logsumexp


def draw_survival_times(signal, rng, *, late=False, ties=True):
    """The columns (time, event), or if `late` (start, stop, event), for these log hazard ratios."""
    n = len(signal)
    failure, censoring = rng.exponential(size=n) * np.exp(-np.clip(signal, -20, 20)), rng.exponential(3, n)
    time, event = np.minimum(failure, censoring), failure <= censoring
    time = np.round(np.sqrt(time), 1) if ties else time
    if not late:
        return np.column_stack([time, event])
    return np.column_stack([(time + 0.1) * rng.random(n) * (rng.random(n) < 0.7), time + 0.1, event])


def generate_cohort(n=120, p=6, seed=0, **options):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, draw_survival_times(X[:, 0] - 0.7 * X[:, 1], rng, **options)


def add_strata(y, strata):
    """As `Problem` takes them."""
    fields = dict(event=y[:, -1] > 0, time=y[:, -2], stratum=strata) | (
        {"start": y[:, 0]} if y.shape[1] > 2 else {}
    )
    return np.rec.fromarrays(list(fields.values()), names=list(fields))


def _split_target(y):
    """The start, stop, event and stratum of each row."""
    if y.dtype.names:
        start = y["start"] if "start" in y.dtype.names else np.full(len(y), -1.0)
        return (
            start,
            y["time"],
            y["event"] > 0,
            y["stratum"] if "stratum" in y.dtype.names else np.zeros(len(y)),
        )
    return y[:, 0] if y.shape[1] > 2 else np.full(len(y), -1.0), y[:, -2], y[:, -1] > 0, np.zeros(len(y))


def compute_partial_likelihood(y, eta, weights=None, ties="efron"):
    """Its negative log, and each row's expected events, which less its event times its weight is the gradient."""
    start, stop, event, stratum = _split_target(y)
    w = np.ones(len(y)) if weights is None else weights
    event = event & (w > 0)
    value, expected = -(w * eta)[event].sum(), np.zeros(len(y))
    for s, t in set(zip(stratum[event].tolist(), stop[event].tolist(), strict=True)):
        at_risk = (stratum == s) & (start < t) & (t <= stop) & (w > 0)
        failing = (event & (stop == t))[at_risk]
        d, total = failing.sum(), w[at_risk][failing].sum()
        for k in range(d):
            logs = eta[at_risk] + np.log(w[at_risk] * (1 - failing * (ties == "efron") * k / d))
            value += total / d * (level := logsumexp(logs))
            expected[at_risk] += total / d * np.exp(logs - level)
    return value, expected


def compute_min_partial_likelihood(y, weights, ties):
    """Its least value over all η, where the events of each time are alike and no other row counts."""
    _, stop, event, stratum = _split_target(y)
    moment = np.unique(
        np.column_stack([np.unique(stratum, return_inverse=True)[1], stop]), axis=0, return_inverse=True
    )[1]
    alone = add_strata(np.column_stack([stop, event]), moment.ravel())
    return compute_partial_likelihood(alone, np.zeros(len(y)), weights * event, ties)[0]


def get_events(y):
    return _split_target(y)[2]


def compute_pairwise_concordance(y, risk, weights):
    start, stop, event, stratum = _split_target(y)
    outlasts = (stop > stop[:, None]) | ((stop == stop[:, None]) & ~event)
    pairs = event[:, None] & outlasts & (start < stop[:, None]) & (stratum == stratum[:, None])
    pairs = pairs * np.outer(weights, weights)
    return (pairs * (1 + np.sign(risk[:, None] - risk))).sum() / (2 * pairs.sum())
