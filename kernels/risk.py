"""Sums over the risk sets of a Cox model, with no subtraction and no overflow.

Rows flow through a graph into two nodes for each event time t: node 2t has those at risk that do not fail then, and
node 2t + 1 those that do. A node's sum of w·exp(η) is mass·exp(level). Levels are multiples of `_RUNG`, so they are all
equal, and cost no exponential, unless η is wild.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import Floats, Indices, inlined, kernel, routine
from .packs import PACK, across, get, put, put_across, zero_like
from .vectors import clear

_RUNG = 128.0
_FAR = 256.0  # Between levels. Beyond it, log(1 + ratio) is log(ratio).

#: The rows of a lane's `terms`, with an entry for each event time. The loss's derivatives in the logs of the two nodes
#: are `REST` and `FAILING`, and `BEND` is the second. The baseline hazard rises by `HAZARD`·exp(-`LEVEL`).
REST, FAILING, BEND, HAZARD, LEVEL, CENTRE = range(N_TERMS := 6)


class Graph(NamedTuple):
    joins: (
        Indices  # (way, row): the nodes that each row is added to. A row that fails joins its time's first.
    )
    source: Indices  # Link l adds source[l] to sink[l], and comes after every link into source[l].
    sink: Indices
    tied: Indices  # The rows that fail at the time of another.


@inlined
def _level(eta: float) -> float:
    return _RUNG * np.rint(eta / _RUNG)


@inlined
def _add(mass: Floats, level: Floats, node: int, amount: float, at: float) -> None:
    if at == level[node]:
        mass[node] += amount
    elif amount == 0:
        return
    elif at > level[node]:
        mass[node], level[node] = mass[node] * math.exp(level[node] - at) + amount, at
    else:
        mass[node] += amount * math.exp(at - level[node])


@inlined
def _share(amount: float, at: float, inverse: float, level: float) -> float:
    """Of a node whose mass has this inverse. Nothing is above its level, unless the amount is 0."""
    return amount * inverse if at >= level else amount * inverse * math.exp(at - level)


@routine
def _sum_up(graph: Graph, eta: Floats, weights: Floats, risk: Floats, mass: Floats, level: Floats) -> None:
    """`risk` gets each row's exp(η), at its own level, or 0 if it has no weight."""
    lowest = np.inf
    for i in range(len(eta)):
        at = _level(eta[i])
        lowest, risk[i] = at if at < lowest else lowest, math.exp(eta[i] - at)
    for i in range(len(eta)):
        risk[i] *= weights[i] > 0
    for node in range(len(mass)):
        mass[node], level[node] = 0.0, lowest
    for way in range(len(graph.joins)):
        joins = graph.joins[way]
        for i in range(len(eta)):
            _add(mass, level, joins[i], weights[i] * risk[i], _level(eta[i]))
    for link in range(len(graph.source)):
        _add(mass, level, graph.sink[link], mass[graph.source[link]], level[graph.source[link]])


@routine
def _at_times(
    mass: Floats, level: Floats, failed: Floats, count: Floats, efron: bool, terms: Floats
) -> float:
    """Σ_t (W/d)·Σ_k log(1 + A/(c_k·B)), for d events of weight W. Efron's c_k is 1 - k/d, and Breslow's is 1."""
    loss = 0.0
    for t in range(len(failed)):
        rest = failing = bend = hazard = beyond = 0.0
        if failed[t] > 0:
            ratio, apart = mass[2 * t] / mass[2 * t + 1], level[2 * t] - level[2 * t + 1]
            if apart != 0 and ratio != 0:
                beyond = apart - _FAR if apart > _FAR else 0.0
                ratio *= math.exp(_FAR if apart > _FAR else apart)
            d = count[t] if efron else 1.0
            each = failed[t] / d
            for k in range(int(d)):
                c = 1 - k / d
                inverse = 1 / (ratio + c)
                odds = ratio / c
                loss += each * ((math.log(1 + odds) if odds > 0.5 else math.log1p(odds)) + beyond)
                hazard += each * inverse
                failing += each * c * inverse
                bend += each * (c * inverse) * (ratio * inverse)
            rest, hazard = ratio * hazard, hazard / mass[2 * t + 1]
            if count[t] > 1:
                terms[CENTRE, t] = math.log(mass[2 * t + 1] / failed[t]) + level[2 * t + 1]
        terms[REST, t], terms[FAILING, t], terms[BEND, t] = rest, failing, bend
        terms[HAZARD, t], terms[LEVEL, t] = hazard, level[2 * t + 1] + beyond
    return loss


@kernel
def partial_likelihood(
    graph: Graph,
    efron: bool,
    eta: Floats,
    weights: Floats,
    failed: Floats,
    count: Floats,
    nodes: Floats,
    risk: Floats,
    terms: Floats,
    shares: Floats,
    expected: Floats,
) -> float:
    """One lane's negative log partial likelihood, less its least value over all η.

    `failed` and `count` are the weight and the number of the events at each time. `nodes`, of four rows, and `risk`
    are scratch memory. `shares` gets what each of the joins, and then each link, is of its sink, and `expected` each
    row's expected events for a unit of weight.
    """
    mass, inverse, level, pull, n, first = nodes[0], nodes[1], nodes[2], nodes[3], len(eta), graph.joins.size
    _sum_up(graph, eta, weights, risk, mass, level)
    loss = _at_times(mass, level, failed, count, efron, terms)
    for i in graph.tied:
        t = graph.joins[0, i] >> 1
        if count[t] > 1 and weights[i] > 0:
            loss += weights[i] * (terms[CENTRE, t] - eta[i])
    for node in range(len(mass)):
        inverse[node], pull[node] = 1 / mass[node] if mass[node] > 0 else 0.0, 0.0
    for t in range(len(failed)):
        pull[2 * t], pull[2 * t + 1] = terms[REST, t], terms[FAILING, t]
    for link in range(len(graph.source) - 1, -1, -1):
        source, sink = graph.source[link], graph.sink[link]
        shares[first + link] = share = _share(mass[source], level[source], inverse[sink], level[sink])
        pull[source] += share * pull[sink]
    clear(expected)
    for way in range(len(graph.joins)):
        joins, own = graph.joins[way], shares[way * n :]
        for i in range(n):
            share = _share(risk[i], _level(eta[i]), inverse[joins[i]], level[joins[i]])
            own[i] = weights[i] * share
            expected[i] += share * pull[joins[i]]
    return loss


@routine
def multiply_hessian(
    graph: Graph, terms: Floats, shares: Floats, h: Floats, x: Floats, out: Floats, table: Floats
) -> None:
    """out = h·x less the part of the Hessian that couples the rows, for each row of x.

    With m a node's mean of x, that part is REST·m_A² + FAILING·m_B² - BEND·(m_A - m_B)² at each time.
    `table` has a SIMD vector for each node, or a number if x has one row.
    """
    n, first, n_times = len(h), graph.joins.size, terms.shape[1]
    for k in range(0, len(x), PACK):
        for node in range(len(table)):
            put(table, node, zero_like(table))
        for way in range(len(graph.joins)):
            joins, own = graph.joins[way], shares[way * n :]
            for i in range(n):
                put(table, joins[i], get(table, joins[i]) + own[i] * across(x, k, i, table))
        for link in range(len(graph.source)):
            source, sink = graph.source[link], graph.sink[link]
            put(table, sink, get(table, sink) + shares[first + link] * get(table, source))
        for t in range(n_times):
            rest, failing = get(table, 2 * t), get(table, 2 * t + 1)
            apart = terms[BEND, t] * (rest - failing)
            put(table, 2 * t, terms[REST, t] * rest - apart)
            put(table, 2 * t + 1, terms[FAILING, t] * failing + apart)
        for node in range(2 * n_times, len(table)):
            put(table, node, zero_like(table))
        for link in range(len(graph.source) - 1, -1, -1):
            source, sink = graph.source[link], graph.sink[link]
            put(table, source, get(table, source) + shares[first + link] * get(table, sink))
        for i in range(n):
            value = h[i] * across(x, k, i, table)
            for way in range(len(graph.joins)):
                value -= shares[way * n + i] * get(table, graph.joins[way, i])
            put_across(out, k, i, value)


@kernel
def hessian_times(
    graph: Graph, terms: Floats, shares: Floats, h: Floats, x: Floats, out: Floats, table: Floats
) -> None:
    """`multiply_hessian` with SIMD vectors."""
    multiply_hessian(graph, terms, shares, h, x, out, table)
