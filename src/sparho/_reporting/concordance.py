"""Harrell's concordance."""

import numpy as np

from .._kernels.jit import Floats
from .._kernels.ranks import count_pairs
from .._losses.risk_sets import RiskSets, compute_dense_ranks

_ROUNDING = (
    1e-14  # Of the largest risk score. Equal rows can differ by that, since BLAS takes some on another path.
)


def compute_concordance(sets: RiskSets, risk: Floats, weights: Floats) -> float:
    """The share of pairs, of an event and a row at risk then that outlasts it, in which the event has the higher risk.

    A tie in risk counts half, and a pair weighs the product of its rows' weights. Without any pair it is NaN.
    """
    ranks, distinct = compute_dense_ranks(risk, 0.0, _ROUNDING * np.abs(risk[weights > 0]).max())
    until = sets.end - sets.event
    rows, events = np.flatnonzero(until > sets.first), np.flatnonzero(sets.event)
    # Time runs backward, so that without late entries a row leaves only with its whole stratum.
    entries = np.concatenate([rows, rows, events])
    when = np.concatenate([2 * until[rows], 2 * sets.first[rows], 2 * sets.end[events] - 1])
    order, signs = (
        np.argsort(-when, kind="stable"),
        np.repeat([1.0, -1.0, 1.0], [len(rows), len(rows), len(events)]),
    )
    entries, tree = entries[order], np.zeros(len(distinct) + 1)
    higher, pairs = count_pairs(ranks[entries], weights[entries] * signs[order], when[order] % 2, tree)
    if not pairs > 1e-13 * weights.sum() * weights[events].sum() / len(weights):
        return np.nan
    return min(max(higher / pairs, 0.0), 1.0)
