"""Which rows are at risk at each event time, from one sort, and the graph that sums over them."""

from functools import cached_property
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.jit import Floats, Ints
from .._kernels.risk import Graph

#: Times that differ by less than this share are one, as 0.3 and 0.1 + 0.2 are.
SAME_TIME = 1e-12


def compute_dense_ranks(values: Floats, relative: float, absolute: float = 0.0) -> tuple[Ints, Floats]:
    """Each value's rank among the distinct ones, and those. Neighbours within the tolerances count as the lower."""
    order = np.argsort(values)
    rising, ranks = values[order], np.empty(len(values), np.int64)
    new = np.append(True, np.diff(rising) > relative * np.abs(rising[1:]) + absolute)
    ranks[order] = new.cumsum() - 1
    return ranks, rising[new]


class RiskSets:
    """The event times are numbered by stratum and then by time. Row i is at risk at those in first[i]:end[i].

    A row with an event fails at the last of its times. `y` is from `read_survival`.
    """

    def __init__(self, y: Any) -> None:
        n, names = len(y), y.dtype.names
        self._y = y
        self.event: Any = y["event"].copy()
        #: The labels of the strata, or None, and each row's place among them.
        self.labels: list[Any] | None
        self.stratum: Ints
        self.labels, self.stratum = (
            _encode_strata(y["stratum"]) if "stratum" in names else (None, np.zeros(n, np.int64))
        )
        ranks, times = compute_dense_ranks(
            np.append(y["time"], y["start"] if "start" in names else []), SAME_TIME
        )
        base = self.stratum * len(times)
        #: Rises with the stratum, and within it with the time.
        self.moment = base + ranks[:n]
        moments = np.unique(self.moment[self.event])
        self.time_stratum, self.times = moments // len(times), times[moments % len(times)]
        self.end = _count_to(moments, self.moment, len(times) * int(self.stratum.max() + 1))
        self._opening = np.searchsorted(self.time_stratum, np.arange(self.stratum.max() + 1))[self.stratum]
        self.first = self._opening
        if "start" in names:
            self.first = np.searchsorted(moments, np.minimum(base + ranks[n:], self.moment - 1), "right")

    def coarsen_times(self, count: int) -> RiskSets:
        """With all times rounded up to one of about `count` that split the event times evenly."""
        edges, y = np.sort(self.times)[:: len(self.times) // count], self._y.copy()
        for name in {"time", "start"} & set(y.dtype.names):
            y[name] = np.searchsorted(edges, y[name])
        return RiskSets(y)

    def sum_by_time(self, values: Floats) -> Floats:
        """The sums of `values` over the rows that fail at each time."""
        return np.bincount(self.end[self.event] - 1, values[self.event], len(self.times)).astype(np.float64)

    @cached_property
    def graph(self) -> Graph:
        """See `kernels/risk.py`. The node after those of the times takes the rows that join nothing."""
        count, last = len(self.times), self.end - 1 - self.event
        spare, later = 2 * count, np.flatnonzero(np.diff(self.time_stratum) == 0)[::-1] + 1
        survives, late = last >= self.first, self.first > self._opening
        tied = self.event.copy()
        tied[self.event] = self.sum_by_time(np.ones(len(tied)))[self.end[self.event] - 1] > 1
        links: list[tuple[Any, Any]]
        if not (late & (self.end > self.first)).any():  # All who are at risk were so at the time before.
            joins = np.where(self.event, 2 * self.end - 1, np.where(survives, 2 * last, spare))[None]
            links = [((2 * later[:, None] + [1, 0]).ravel(), np.repeat(2 * later - 2, 2))]
        else:
            joins, chain = np.full((3, len(last)), spare), spare + 1 + np.arange(count)
            joins[0, self.event] = 2 * self.end[self.event] - 1
            joins[1, survives & ~late] = chain[last[survives & ~late]]
            links = [(chain[later], chain[later - 1]), (chain, 2 * np.arange(count))]
            rows = np.flatnonzero(survives & late)
            joins[1:, rows] = _find_interval_nodes(self.first[rows], last[rows], count, links)
        source, sink = (np.concatenate(side).astype(np.uint32) for side in zip(*links, strict=True))
        return Graph(joins.astype(np.uint32), source, sink, np.flatnonzero(tied).astype(np.uint32))

    @cached_property
    def n_nodes(self) -> int:
        return max(int(self.graph.source.max(initial=0)), 2 * len(self.times)) + 1


def _encode_strata(labels: Any) -> tuple[list[Any], Ints]:
    if labels.dtype.kind == "O":
        return _checks.encode_labels(labels, "strata")
    names, codes = np.unique(labels, return_inverse=True)
    return names.tolist(), codes


def _count_to(rising: Ints, values: Ints, size: int) -> Ints:
    """How many of `rising` are at most each value. All are below `size`, and a table is faster if that is small."""
    if size > 4 * len(values):
        return np.searchsorted(rising, values, "right")
    return np.bincount(rising, minlength=size).cumsum()[values]


def _find_interval_nodes(first: Ints, last: Ints, count: int, links: list[tuple[Ints, Ints]]) -> Ints:
    """The two nodes that take each row to the times from `first` to `last`. Their links are added to `links`.

    A span is cut at the one place within it that is a multiple of the highest power of two. Spans with the same cut
    share a chain that runs toward it from each side. Taking late rows off a running sum would lose the others' digits.
    """
    joins, free = np.stack([2 * first, np.full(len(first), 2 * count)]), 3 * count + 1
    levels = np.frexp(first ^ last)[1] - 1
    for level in np.unique(levels[levels >= 0]).tolist():
        rows, width = np.flatnonzero(levels == level), 1 << level
        spans = np.bincount(first[rows], minlength=count + 1) - np.bincount(
            last[rows] + 1, minlength=count + 1
        )
        times, node = np.flatnonzero(spans.cumsum()), np.zeros(count, np.int64)
        node[times], free = free + np.arange(len(times)), free + len(times)
        joins[:, rows] = node[first[rows]], node[last[rows]]
        up = times[(times & width == 0) & ((times + 1) % width > 0)]
        down = times[(times & width > 0) & (times % width > 0)][::-1]
        links += [(node[up], node[up + 1]), (node[down], node[down - 1]), (node[times], 2 * times)]
    return joins
