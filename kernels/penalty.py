"""The penalty Σ_b l1_b·‖β_b‖ + l2_b/2·‖β_b‖² + kink_b·‖β_b‖₁, with floor ≤ β ≤ ceiling.

With `gap.py` and `concave.py`, this is all that kernels know of it. A block of one variable has no kink beside its l1.
They ask for its value, its proximal operator, the violation of a block at 0, and the face on which it is smooth.
The first two take packs of lanes too.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from . import concave, tiny
from .jit import Floats, Indices, index, inlined, kernel, pasted, routine
from .lanes import Blocks, Lanes, Local, over_blocks, row_for, span, within
from .packs import any_above, get, if_above, larger, put, root, with_sign, zero_like
from .vectors import block_norm

# A zero block must beat its threshold by more than rounding, or copies of a column enter as dust.
_ENTRY = 1 + 1e-12
_ROOT_STEPS = 100
RATIO_STEPS = 60


class Face(NamedTuple):
    """The penalty near β, for each variable. On a block its Hessian is ridge·I + bend·(I - unit·unitᵀ)."""

    slope: Floats
    ridge: Floats
    bend: Floats
    unit: Floats
    inverse: Floats  # The reciprocal diagonal of the whole Hessian for a free variable, and else 0.
    stops: Floats  # See `find_stops`, which also gives the values there.
    ends: Floats


@pasted
def face_in(rows: Floats, m: int) -> Face:
    return Face(rows[0, :m], rows[1, :m], rows[2, :m], rows[3, :m], rows[4, :m], rows[5, :m], rows[6, :m])


@routine
def value(local: Local, x: Floats) -> Any:
    total = zero_like(x)
    for b in range(local.n_blocks):
        norm = block_norm(x, *span(local.start, b))
        total += norm * (get(local.top, b) + 0.5 * get(local.l2, b) * norm)
        for i in range(local.start[b], local.start[b + (not local.singles)]):
            total += get(local.kink, b) * abs(get(x, i))
    return total - concave.relief(local, x)


@inlined
def change(local: Local, t: float, d: Floats) -> float:
    """The value at β + t·d less that at β, summed so that it does not cancel. `l1` must be the slope at β."""
    total = 0.0
    for b in range(local.n_blocks):
        old = new = growth = 0.0
        for i in range(*span(local.start, b)):
            x, step = local.beta[i], t * d[i]
            old, new, growth = old + x * x, new + (x + step) * (x + step), growth + step * (2 * x + step)
            if local.kink[b] > 0 and step != 0:
                total += local.kink[b] * step * (2 * x + step) / (abs(x) + abs(x + step))
        if growth != 0:
            total += growth * (local.l1[b] / (math.sqrt(old) + math.sqrt(new)) + 0.5 * local.l2[b])
            if local.shape.rate > 0:
                total -= concave.sag(local, b, math.sqrt(old), math.sqrt(new))
    return total


@inlined
def is_flat(local: Local) -> bool:
    """Whether the penalty's curvature is constant on a face."""
    return local.singles and local.shape.rate == 0


@inlined
def _shrunk(local: Local, b: int, curvature: Any, norm: Any) -> Any:
    l1 = get(local.l1, b)
    size = if_above(curvature, 0.0, (norm - l1) / (curvature + get(local.l2, b)), 0.0)
    return if_above(norm, l1 * _ENTRY, size, 0.0)


@inlined
def prox_single(local: Local, b: int, i: int, curvature: Any, z: Any) -> Any:
    """The minimiser of curvature/2·β² - z·β + penalty(β), where block b is variable i."""
    return within(local, i, with_sign(_shrunk(local, b, curvature, abs(z)), z))


@inlined
def _room(local: Local, i: int, z: Any) -> Any:
    """How far from 0 variable i may go in the direction of z."""
    return if_above(z, 0.0, get(local.ceiling, i), 0.0 - get(local.floor, i))


@inlined
def prox(local: Local, b: int, curvatures: Floats, z: Floats) -> None:
    """The same for block b of z, in place, with a curvature for each variable.

    With z less the kink and a = curvature + l2, it is β = r·s with s = z/(a·r + l1) as far as the bounds allow, where
    r = ‖β‖ solves ‖s‖⁻¹ = 1. Away from bounds that function of r is concave, and linear for equal curvatures, so
    Newton's method rises to its root in few steps. At one, a bracket keeps it safe.
    """
    (lo, hi), l1, l2, most = span(local.start, b), get(local.l1, b), get(local.l2, b), zero_like(z)
    for i in range(lo, hi):
        size = if_above(
            _room(local, i, get(z, i)), 0.0, larger(abs(get(z, i)) - get(local.kink, b), 0.0), 0.0
        )
        put(z, i, with_sign(size, get(z, i)))
        most = larger(get(curvatures, i), most)
    r, low, high = _shrunk(local, b, most, block_norm(z, lo, hi)), zero_like(z), zero_like(z) + np.inf
    for _ in range(_ROOT_STEPS * any_above(r, 0.0)):
        total = slope = zero_like(z)
        for i in range(lo, hi):
            a, room = get(curvatures, i) + l2, _room(local, i, get(z, i))
            inverse = 1.0 / (a * r + l1)
            share = abs(get(z, i)) * inverse
            share, rate = (
                if_above(share * r, room, room / r, share),
                if_above(share * r, room, 1.0 / r, a * inverse),
            )
            total, slope = total + share * share, slope + share * share * rate
        low, high = if_above(total, 1.0, r, low), if_above(total, 1.0, high, r)
        new = r + total * (root(total) - 1.0) / slope
        new = if_above(new, high, 0.5 * (r + high), if_above(new, low, new, 0.5 * (low + r)))
        step = if_above(r, 0.0, new - r, 0.0)
        r += step
        if not any_above(abs(step), 1e-8 * r):  # What is left is of the second order.
            break
    for i in range(lo, hi):
        size = get(z, i) * (r / ((get(curvatures, i) + l2) * r + l1))
        put(z, i, if_above(r, 0.0, within(local, i, size), 0.0))


@routine
def minimise_block(
    local: Local, b: int, hessian: Floats, width: int, grad: Floats, move: Floats, room: Floats
) -> Any:
    """Minimise over block b, which has no bound or kink, given its gradient and Hessian. Returns about what that gains.

    It is `prox` with a matrix A for the curvatures: β = r·s with s = (A·r + l1)⁻¹·z and ‖s‖ = 1. Row i of the
    Hessian begins at i·width.
    """
    (lo, hi), l1, l2, trace = span(local.start, b), get(local.l1, b), get(local.l2, b), zero_like(grad)
    beta, m = local.beta[lo:hi], hi - lo
    z, s, u, product, factor = (
        room[:m],
        room[m : 2 * m],
        room[2 * m : 3 * m],
        room[3 * m : 4 * m],
        room[4 * m :],
    )
    tiny.multiply(hessian, width, beta, z)
    for i in range(m):
        put(z, i, get(z, i) - get(grad, lo + i))
        trace += get(hessian, i * width + i)
    least, step = _shrunk(local, b, trace, block_norm(z, index(0), m)), zero_like(grad)
    r = if_above(least, 0.0, larger(least, block_norm(beta, index(0), m)), 0.0)
    for _ in range(_ROOT_STEPS * any_above(r, 0.0)):
        r += step
        tiny.factorise(hessian, width, r, r * l2 + l1, m, factor)
        tiny.solve(factor, z, s)
        tiny.solve(factor, s, u)
        tiny.multiply(hessian, width, s, product)
        total = slope = zero_like(grad)
        for i in range(m):
            total, slope = (
                total + get(s, i) * get(s, i),
                slope + get(u, i) * (get(product, i) + l2 * get(s, i)),
            )
        step = if_above(r * slope, 0.0, larger(total * (root(total) - 1.0) / slope, least - r), 0.0)
        # The derivative of β in r is l1·u, which leaves the second order.
        if not any_above(abs(step), 1e-2 * r):
            break
    for i in range(m):
        new = if_above(r, 0.0, r * get(s, i) + step * l1 * get(u, i), 0.0)
        put(move, lo + i, new - get(beta, i))
        put(beta, i, new)
    tiny.multiply(hessian, width, move[lo:hi], product)
    gain = zero_like(grad)
    for i in range(m):
        gain += 0.5 * get(move, lo + i) * (get(product, i) + l2 * get(move, lo + i))
    return gain


@inlined
def least_curvature(local: Local, b: int) -> Any:
    return get(local.l2, b)


@inlined
def is_always_free(blocks: Blocks, k: int, b: int) -> bool:
    """Whether the penalty has no kink that could hold block b at 0."""
    return blocks.l1[row_for(blocks.l1, k)][b] == 0


@inlined
def next_ratio(t: float, norm: float, total: float, l1: float, kink: float) -> tuple[float, bool]:
    """Newton's step toward the t at which the `norm` of (|g| - t·kink)₊ is t·l1, and whether it is the last.

    `total` is the sum of those entries. The difference is convex and falls with t, so steps from below stay below.
    """
    step = (norm - t * l1) / (l1 + kink * total / norm) if norm > t * l1 else 0.0
    return t + step, not step > 1e-15 * t


@inlined
def _drawn(blocks: Blocks, v: int, g: float) -> float:
    """The size of a gradient g, or 0 if a bound keeps variable v from following it away from 0."""
    if blocks.lower.size and (blocks.lower[0, v] if g > 0 else blocks.upper[0, v]) == 0:
        return 0.0
    return abs(g)


@kernel
def pulls(lanes: Lanes, blocks: Blocks, k: int, pull: Floats) -> None:
    """pull[b] is the least multiple of block b's l1 and kink that holds it at 0, such as ‖its gradient‖/l1."""
    grad, scale, l1 = lanes.grad[k], lanes.scale[row_for(lanes.scale, k)], blocks.l1[row_for(blocks.l1, k)]
    if len(pull) == len(grad) and not blocks.lower.size:
        for v in range(len(grad)):
            pull[v] = abs(grad[v] * scale[v]) / l1[v]
        return
    for b in range(len(pull)):
        t, kink = 0.0, blocks.kink[row_for(blocks.kink, k), b] if blocks.kink.size else 0.0
        for _ in range(RATIO_STEPS):
            squares = total = 0.0
            for e in range(blocks.first[b], blocks.first[b + 1]):
                v = index(blocks.member[e])
                excess = _drawn(blocks, v, grad[v] * scale[v]) - t * kink
                excess = excess if excess > 0 else 0.0
                squares, total = squares + excess * excess, total + excess
            t, done = next_ratio(t, math.sqrt(squares), total, l1[b], kink)
            if done or kink == 0:
                break
        pull[b] = t


@over_blocks
def linearise(start: Indices | None, local: Local, diag: Floats, face: Face, exact: float) -> None:
    """Describe the face that β is on. `diag` is that of the loss's Hessian.

    A concave penalty is taken as its tangent, unless `exact` is 1.
    """
    for b in range(local.n_blocks):
        (lo, hi), l1, l2, kink = span(start, b), local.l1[b], local.l2[b], local.kink[b]
        norm = block_norm(local.beta, lo, hi)
        ridge = l2 - concave.concavity(local, b, norm) if exact > 0 and local.shape.rate > 0 else l2
        bend = l1 / norm + (l2 - ridge) if norm > 0 and hi - lo > 1 else 0.0
        for i in range(lo, hi):
            x = local.beta[i]
            unit, total = x / norm if norm > 0 else 0.0, diag[i] + ridge
            total += bend * (1 - unit * unit)
            free = (x != 0 or kink == 0) and (norm > 0 or l1 == 0) and local.floor[i] < x < local.ceiling[i]
            face.slope[i] = l1 * unit + l2 * x + (kink if x > 0 else -kink if x < 0 else 0.0)
            face.ridge[i], face.bend[i], face.unit[i] = ridge, bend, unit
            face.inverse[i] = 1 / total if free and diag[i] > 0 and total > 0 else 0.0


@routine
def add_curvature(local: Local, face: Face, x: Floats, out: Floats) -> None:
    """Add the penalty's Hessian times x to out."""
    for i in range(len(x)):
        out[i] += (face.ridge[i] + face.bend[i]) * x[i]
    for b in range(0 if local.singles else local.n_blocks):
        (lo, hi), along = span(local.start, b), 0.0
        for i in range(lo, hi):
            along += face.unit[i] * x[i]
        for i in range(lo, hi):
            out[i] -= face.bend[i] * along * face.unit[i]


@over_blocks
def find_stops(start: Indices | None, local: Local, face: Face, d: Floats, step: Floats) -> None:
    """The t at which each variable of β + d + t·step leaves the face: its block turns, or it meets a kink or bound."""
    for b in range(local.n_blocks):
        (lo, hi), radius, rate = span(start, b), 0.0, 0.0
        for i in range(lo, hi):
            radius, rate = radius + face.unit[i] * (local.beta[i] + d[i]), rate + face.unit[i] * step[i]
        turn = -radius / rate if local.l1[b] > 0 and rate < 0 else np.inf
        for i in range(lo, hi):
            end = local.floor[i] if step[i] < 0 else local.ceiling[i]
            end = 0.0 if local.kink[b] > 0 and local.beta[i] * step[i] < 0 else end
            t = (end - local.beta[i] - d[i]) / step[i] if step[i] != 0 else np.inf
            t, face.ends[i] = (t, end) if t < turn else (turn, 0.0)
            face.stops[i] = np.inf if face.inverse[i] == 0 else t if t > 0 else 0.0
