"""The Hessian H = XᵀWX of the loss on a working set, as a Gram matrix or as the columns themselves.

Solvers see H through a state vector that is linear in a displacement δ: `move` adds to δ, and `partial`
reads (H·δ)_i. Row i's Hessian in its outputs is W_i = diag(h_i) - q_i·q_iᵀ.

With a Gram matrix the state is H·δ. With columns it is h_t·Xδ_t for each output t, then Σ_t q_t·Xδ_t, and from
its end backward Σ h_t·Xδ_t.
"""

from typing import Any, NamedTuple

import numpy as np

from .bundles import BUNDLE, add_bundle, cross_bundle, dot_bundle
from .columns import Columns, column_dot, column_moments, weighted_add, weighted_dot
from .jit import Floats, Indices, index, inlined, pasted, routine
from .lanes import Lanes, Local, Scratch, row_for, split
from .packs import across, any_above, any_nonzero, get, if_above, put, put_across, zero_like
from .vectors import axpy, clear

_NONE = np.empty((1, 0, 0))
_STRIP = 64  # Rows of a Gram matrix that stay in the cache from one output to the next.


class Model(NamedTuple):
    """Every lane's H. It is gram ⊗ I, unless `gram` is empty."""

    gram: Floats = _NONE
    stride: int = (
        0  # Each row of `gram` serves this many neighbours in the working set. At 0, row j is feature j.
    )
    columns: Columns = Columns(np.empty(0), np.empty(0, np.int64))
    h: Floats = _NONE  # (lane, output, row)
    q: Floats = _NONE  # The same, with no outputs if they are not coupled.
    d: Floats = _NONE  # h - q²
    has_intercept: bool = False
    known: Floats = _NONE[0]  # (lane, 2·variable): `_describe` of each variable, or -1. May be empty.


class View(NamedTuple):
    """One lane's H, or on columns that of a pack of lanes."""

    gram: Floats
    n_rows: int  # Of `gram` that are in use. At 0, H is in the columns.
    columns: Columns
    h: Floats
    q: Floats
    d: Floats
    place: Indices  # Each variable's row of `gram`, or its column.
    output: Indices
    scale: Floats
    diag: Floats
    mean: Floats  # Of each column under d, or 0 if the view is not centred.
    mass: Floats  # Σd for each output,
    pull: Floats  # and its intercept's gradient at the anchor.
    centred: bool  # The intercept is eliminated, which makes sweeps on sparse columns converge far sooner.
    n_state: int
    terms: Floats  # Scratch space.


@pasted
def _read_gram(view: View, stride: int, var: Indices) -> None:
    for i in range(len(view.scale)):
        t, row = split(var[i], view.n_rows)
        if stride:
            row, t = split(i, stride) if stride > 1 else (i, 0)
        view.place[i], view.output[i] = row, t
        put(view.diag, i, view.gram[row, row] * get(view.scale, i) * get(view.scale, i))


@routine
def _describe(columns: Columns, j: int, d: Floats, mass: Any) -> tuple[Any, Any]:
    """A column's mean under d, whose sum is `mass`, and its square about that. No mass means no centring."""
    total, square = column_moments(columns, j, d)
    mean = if_above(mass, 0.0, total / mass, 0.0)
    return mean, if_above(square - mean * total, 1e-13 * square, square - mean * total, 0.0)


@pasted
def _read_columns(view: View, model: Model, k: int, lanes: Lanes, uncoupled: Floats) -> None:
    """`uncoupled` gets the diagonal and the means of coupled outputs that are each centred on their own."""
    masses, known = view.mass, model.known
    for t in range(len(view.d)):
        mass, d = zero_like(masses), view.d[t]
        for r in range(len(d)):
            mass += get(d, r)
        put(masses, t, mass)
        put(view.pull, t, 0.0)
    for i in range(len(view.scale)):
        (t, j), at = split(lanes.var[k, i], lanes.width), 2 * index(lanes.var[k, i])
        if known.size and not any_above(0.0, across(known, k, at + 1, masses)):
            mean, own = across(known, k, at, masses), across(known, k, at + 1, masses)
        else:
            mean, own = _describe(view.columns, j, view.d[t], get(masses, t) * (1.0 * model.has_intercept))
            if known.size:
                put_across(known, k, at, mean)
                put_across(known, k, at + 1, own)
        view.place[i], view.output[i], square = j, t, get(view.scale, i) * get(view.scale, i)
        mean = if_above(abs(mean), 0.0, 1.0, mean) if j == lanes.width - 1 else mean
        if len(view.q):
            put(uncoupled[0], i, own * square)
            put(uncoupled[1], i, mean)
            mean, own = zero_like(masses), own + mean * mean * get(masses, t)
        put(view.diag, i, own * square)
        put(view.mean, i, mean)


@routine
def view_of(model: Model, lanes: Lanes, k: int, scale: Floats, scratch: Scratch) -> View:
    """Lane k's Hessian on its working set, whose columns are multiplied by `scale`."""
    m, by_gram, stride, gram = (
        len(scale),
        model.gram.size > 0,
        model.stride,
        model.gram[row_for(model.gram, k)],
    )
    h, q, d = model.h[row_for(model.h, k)], model.q[row_for(model.q, k)], model.d[row_for(model.d, k)]
    n_rows, n_state = 0, h.shape[1] * (len(h) + (len(q) > 0)) + len(h)
    if by_gram:
        n_rows, n_state = (m // stride, m) if stride else (lanes.width, len(lanes.reach))
    place, output, diag, mean = scratch.indices[1], scratch.indices[2], scratch.hessian[0], scratch.hessian[1]
    centred = model.has_intercept and not len(q)
    mass, pull = scratch.outputs[0], scratch.outputs[1]
    view = View(
        gram, n_rows, model.columns, h, q, d, place, output, scale, diag, mean, mass, pull, centred, n_state,
        scratch.terms,
    )  # fmt: skip
    if by_gram:
        _read_gram(view, stride, lanes.var[k])
    else:
        _read_columns(view, model, k, lanes, scratch.uncoupled)
    return view


@inlined
def _centred(view: View, state: Floats, i: int, total: Any) -> Any:
    """(H·δ)_i, from the product of its column with the state."""
    return get(view.scale, i) * (
        total - get(view.mean, i) * get(state, len(state) - 1 - index(view.output[i]))
    )


@inlined
def _shift(view: View, state: Floats, i: int, a: Any) -> None:
    """Note the mean of a times column i."""
    t = index(view.output[i])
    put(state, len(state) - 1 - t, get(state, len(state) - 1 - t) + a * get(view.mean, i) * get(view.mass, t))


@inlined
def partial(view: View, state: Floats, i: int) -> Any:
    j, t, n = index(view.place[i]), index(view.output[i]), view.h.shape[1]
    if view.n_rows:
        return get(view.scale, i) * get(state, t * view.n_rows + j)
    total = column_dot(view.columns, j, state[t * n :])
    if len(view.q):
        total -= weighted_dot(view.columns, j, (view.q[t], state[len(view.q) * n :]))
    return _centred(view, state, i, total)


@inlined
def move(view: View, state: Floats, i: int, delta: Any) -> None:
    j, t, n, a = index(view.place[i]), index(view.output[i]), view.h.shape[1], delta * get(view.scale, i)
    if view.n_rows:
        axpy(a, view.gram[j, : view.n_rows], state[t * view.n_rows :])
        return
    weighted_add(view.columns, j, (a, view.h[t], state[t * n :]))
    _shift(view, state, i, a)
    if len(view.q):
        weighted_add(view.columns, j, (a, view.q[t], state[len(view.q) * n :]))


@inlined
def _term(view: View, delta: Floats, i: int) -> tuple[Any, Floats]:
    return get(delta, i) * get(view.scale, i), view.gram[view.place[i]]


@pasted
def _add_gram_rows(view: View, lo: int, hi: int, t: int, delta: Floats, out: Floats) -> None:
    """`move` the variables of output t in lo:hi. Reading four rows at a time hides the wait for memory."""
    waiting, i0, i1, i2 = 0, lo, lo, lo
    for i in range(lo, hi):
        if view.output[i] != t or not any_nonzero(get(delta, i)):
            continue
        if waiting < 3:
            waiting, i0, i1, i2 = waiting + 1, i, i0, i1
            continue
        (a, w), (b, x) = _term(view, delta, i), _term(view, delta, i0)
        (c, y), (d, z), waiting = _term(view, delta, i1), _term(view, delta, i2), 0
        for r in range(view.n_rows):
            put(out, r, get(out, r) + a * w[r] + b * x[r] + c * y[r] + d * z[r])
    for _ in range(waiting):
        a, w = _term(view, delta, i0)
        axpy(a, w[: view.n_rows], out)
        i0, i1 = i1, i2


@inlined
def _end_of_bundle(view: View, lo: int, hi: int) -> int:
    """Variables from lo on that have dense columns and the same output."""
    end = lo + 1
    while view.columns.length and end < hi and end < lo + BUNDLE and view.output[end] == view.output[lo]:
        end += 1
    return end


@pasted
def _move_bundle(view: View, lo: int, hi: int, delta: Floats, state: Floats) -> None:
    t, n, used = index(view.output[lo]), view.h.shape[1], False
    for i in range(lo, hi):
        put(view.terms, i - lo, get(delta, i) * get(view.scale, i))
        used |= any_nonzero(get(delta, i))
        _shift(view, state, i, get(view.terms, i - lo))
    if used:
        add_bundle(view.columns, view.place[lo:hi], index(0), view.h[t], view.terms, state[t * n :])
    if used and len(view.q):
        add_bundle(view.columns, view.place[lo:hi], index(0), view.q[t], view.terms, state[len(view.q) * n :])


@pasted
def _read_bundle(view: View, lo: int, hi: int, state: Floats, out: Floats) -> None:
    t, n, own, shared = index(view.output[lo]), view.h.shape[1], view.terms, view.terms[BUNDLE:]
    dot_bundle(view.columns, view.place[lo:hi], index(0), state[:0], state[t * n :], own)
    if len(view.q):
        dot_bundle(view.columns, view.place[lo:hi], index(0), view.q[t], state[len(view.q) * n :], shared)
    for i in range(lo, hi):
        total = get(own, i - lo) - get(shared, i - lo) if len(view.q) else get(own, i - lo)
        put(out, i, _centred(view, state, i, total))


@pasted
def read_among(view: View, lo: int, hi: int, width: int, out: Floats) -> bool:
    """If lo:hi is one bundle, put H_ij at out[i·width + j - lo] for i < j. Returns whether it is."""
    whole = not view.n_rows and hi > lo + 1 and _end_of_bundle(view, lo, hi) == hi
    if whole:
        cross_bundle(view.columns, view.place[lo:hi], view.d[view.output[lo]], view.terms)
        for i in range(lo, hi):
            level = get(view.mean, i) * get(view.mass, view.output[i])
            for j in range(i + 1, hi):
                total = get(view.terms, (i - lo) * BUNDLE + j - lo) - level * get(view.mean, j)
                put(out, i * width + j - lo, total * get(view.scale, i) * get(view.scale, j))
    return whole


@routine
def displace(view: View, lo: int, hi: int, delta: Floats, state: Floats) -> None:
    """Add delta[lo:hi] to the state's displacement."""
    while lo < hi and not view.n_rows:
        first, lo = lo, _end_of_bundle(view, lo, hi)
        if lo > first + 1:
            _move_bundle(view, first, lo, delta, state)
        elif any_nonzero(get(delta, first)):
            move(view, state, first, get(delta, first))
    n_outputs = len(view.mass)
    for first in range(lo, hi, _STRIP * n_outputs):
        last = first + _STRIP * n_outputs if first + _STRIP * n_outputs < hi else hi
        for t in range(n_outputs):
            _add_gram_rows(view, first, last, t, delta, state[t * view.n_rows :])


@routine
def read(view: View, lo: int, hi: int, state: Floats, wanted: Floats, out: Floats) -> None:
    """out[lo:hi] = H·δ. Where `wanted` is 0 it may be 0 instead."""
    while lo < hi:
        i, lo = lo, lo + 1 if view.n_rows else _end_of_bundle(view, lo, hi)
        if lo > i + 1:
            _read_bundle(view, i, lo, state, out)
        else:
            put(out, i, partial(view, state, i) if any_nonzero(get(wanted, i)) else zero_like(out))


@pasted
def multiply(view: View, x: Floats, wanted: Floats, state: Floats, out: Floats) -> None:
    """out = H·x, as by `read`. `state` becomes that of the displacement x."""
    clear(state)
    displace(view, index(0), len(x), x, state)
    read(view, index(0), len(x), state, wanted, out)


@routine
def eliminate_intercept(view: View, is_intercept: Indices, x: Floats) -> None:
    """Turn a gradient into that of the problem in which the intercept follows the other variables."""
    held = view.pull
    for i in range(len(x) * view.centred):
        if is_intercept[i]:
            put(held, view.output[i], get(x, i))
    for i in range(len(x) * view.centred):
        put(x, i, get(x, i) - get(view.mean, i) * get(view.scale, i) * get(held, view.output[i]))


@pasted
def enter(view: View, local: Local, delta: Floats, state: Floats) -> None:
    """Eliminate the intercept from the base gradient, and make `delta` and `state` those of β less the anchor."""
    eliminate_intercept(view, local.intercept, local.base)
    for i in range(len(local.beta)):
        put(delta, i, get(local.beta, i) - get(local.anchor, i))
    clear(state)
    displace(view, index(0), len(local.beta), delta, state)


@pasted
def model_change(local: Local, product: Floats) -> Any:
    """The change in the loss's model from the anchor to β, given H times that displacement."""
    total = zero_like(product)
    for i in range(len(local.beta)):
        total += (get(local.base, i) + 0.5 * get(product, i)) * (get(local.beta, i) - get(local.anchor, i))
    return total


@pasted
def model_value(view: View, local: Local, state: Floats) -> Any:
    """The same from the state, without reading a column."""
    total, square, n = zero_like(state), zero_like(state), view.h.shape[1]
    for i in range(len(local.beta)):
        delta = get(local.beta, i) - get(local.anchor, i)
        total += get(local.base, i) * delta
        if view.n_rows:
            square += partial(view, state, i) * delta
    for t in range(0 if view.n_rows else len(view.h)):
        h, own, level = view.h[t], state[t * n :], get(state, len(state) - 1 - t)
        for r in range(n):
            square += if_above(get(h, r), 0.0, get(own, r) * get(own, r) / get(h, r), 0.0)
        if view.centred:
            square -= if_above(get(view.mass, t), 0.0, level * level / get(view.mass, t), 0.0)
    shared = state[len(view.q) * n :]
    for r in range(n if len(view.q) and not view.n_rows else 0):
        square -= get(shared, r) * get(shared, r)
    return total + 0.5 * square


@pasted
def _restore_intercept(view: View, local: Local, state: Floats) -> Any:
    """After `enter`, move the intercept to its optimum. Gives the loss's change."""
    change = zero_like(state)
    for i in range(len(local.beta) * view.centred):
        if local.intercept[i]:
            t, mean = index(view.output[i]), get(view.mean, i)
            total, slope = get(view.mass, t), get(view.pull, t)
            shift = if_above(mean, 0.0, (slope + get(state, len(state) - 1 - t)) / total, 0.0)
            put(local.beta, i, get(local.beta, i) - shift)
            change -= if_above(mean, 0.0, 0.5 * slope * slope / total, 0.0)
    return change


@routine
def leave(view: View, local: Local, state: Floats, lanes: Lanes, k: int, going: Any) -> tuple[Any, Any]:
    """Undo `enter`, and store the coefficients where `going` is above 0. Gives the loss's change and the support."""
    change, support = _restore_intercept(view, local, state), zero_like(state)
    for i in range(len(local.beta)):
        var, beta = lanes.var[k, i], get(local.beta, i)
        coef = if_above(going, 0.0, beta * get(local.scale, i), across(lanes.coef, k, var, state))
        put_across(lanes.coef, k, var, coef)
        support += if_above(abs(beta), 0.0, 1.0 - local.intercept[i], 0.0)
    return change, support
