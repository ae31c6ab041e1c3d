"""Cox's partial likelihood under the row weights of several lanes."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from .._checks import STATE_LIMIT
from .._kernels import risk
from .._kernels.jit import Floats
from .._kernels.packs import packs
from .risk_sets import RiskSets

_COARSE = 2048  # Times, whose nodes fit in the cache. Each stratum can have them all.
_SAVING = 8  # Rounding must leave this many times fewer, to pay for a second evaluation.
_LEAST_WEIGHT = (
    1e-100  # As a share of a lane's. Under it a row counts as absent, so that ratios of risks are finite.
)


class Expansion(NamedTuple):
    """One lane's loss at one η, with what its derivatives need. `kernels/risk.py` describes the arrays."""

    sets: RiskSets
    loss: float
    terms: Floats
    shares: Floats
    expected: Floats

    def times(self, h: Floats, x: Floats, out: Floats | None = None) -> Floats:
        """The Hessian times each row of x, if h is the rows' weights times `expected`."""
        x, out = np.require(x, np.float64, ["C", "W"]), np.empty(x.shape) if out is None else out
        risk.hessian_times(self.sets.graph, self.terms, self.shares, h, x, out, packs(self.sets.n_nodes))
        return out

    @np.errstate(divide="ignore")
    def log_hazards(self) -> Floats:
        """Of the rise in the cumulative hazard at each event time, for a row with η = 0."""
        return np.log(self.terms[risk.HAZARD]) - self.terms[risk.LEVEL]


class PartialLikelihood:
    """Its loss is the negative log partial likelihood less `least`, and is proportional to the weights.

    With Efron's method, d tied events of total weight W each count W/d, as in R's `coxph`.
    """

    def __init__(self, sets: RiskSets, efron: bool, weights: Floats) -> None:
        self.sets, self.efron, graph = sets, efron, sets.graph
        self.fraction_count = graph.joins.size + len(graph.source)
        if (needed := 24 * len(weights) * self.fraction_count + 96 * sets.n_nodes) > STATE_LIMIT:
            raise MemoryError(
                f"the risk sets of {len(weights)} fit(s) at {len(sets.times)} event times need {needed / 2**30:.1f} "
                f"GiB of memory, above the limit of {STATE_LIMIT >> 30} GiB; round the times, or use fewer folds (cv)"
            )
        faint = (weights > 0) & (weights < _LEAST_WEIGHT * weights.max(axis=1, keepdims=True))
        self.weights = np.where(faint, 0.0, weights) if faint.any() else np.require(weights, None, ["C", "W"])
        self.event_weights = np.array([sets.sum_by_time(row) for row in self.weights])
        self.event_counts = np.array([sets.sum_by_time(row > 0) for row in self.weights])

    @cached_property
    def coarse(self) -> PartialLikelihood:
        """That of rounded times, whose graph stays in the cache, or this one if that would save little."""
        most = len(self.sets.times) / _SAVING
        if most < _COARSE or len((sets := self.sets.coarsen_times(_COARSE)).times) > most:
            return self
        return PartialLikelihood(sets, self.efron, self.weights)

    def least(self, scale: Floats) -> Floats:
        """Each lane's least value over all η, if its weights were `scale` times what they are."""
        failed, count = self.event_weights * scale[:, None], np.maximum(self.event_counts, 1)
        least = xlogy(failed, failed).sum(axis=1)
        if self.efron:
            lane, time = np.nonzero(count > 1)
            d = count[lane, time]
            least += np.bincount(lane, failed[lane, time] * (gammaln(d + 1) / d - np.log(d)), len(least))
        return least

    def at(self, eta: Floats) -> tuple[list[Expansion], Floats]:
        """Each lane at a contiguous η with the axes (lane, 1, row), and all their `expected` in that shape."""
        sets, expected, lanes = self.sets, np.empty(eta.shape), []
        scratch = np.empty((4, sets.n_nodes)), np.empty(eta.shape[2])
        for k, lane in enumerate(
            zip(eta[:, 0], self.weights, self.event_weights, self.event_counts, strict=True)
        ):
            out = np.empty((risk.N_TERMS, len(sets.times))), np.empty(self.fraction_count), expected[k, 0]
            lanes.append(
                Expansion(sets, risk.partial_likelihood(sets.graph, self.efron, *lane, *scratch, *out), *out)
            )
        return lanes, expected

    def of(self, eta: Floats) -> Expansion:
        """The only lane at a vector η."""
        return self.at(np.require(eta, np.float64, ["C", "W"])[None, None])[0][0]


class Survival(NamedTuple):
    """All that the likelihood needs but the weights."""

    sets: RiskSets
    efron: bool

    def likelihood(self, weights: Floats) -> PartialLikelihood:
        return PartialLikelihood(self.sets, self.efron, weights)
