"""How far a working set is from its solution, under the penalty of `penalty.py`: a bound on its duality gap.

A concave penalty has no such gap, and gets a measure of stationarity on the same scale.
"""

import math

from . import concave
from .cholesky import RANK_TOLERANCE
from .jit import Floats, Indices, inlined, routine
from .lanes import Lanes, Local, over_blocks, span
from .penalty import RATIO_STEPS, next_ratio
from .vectors import block_norm

# A block whose penalty at its reach is below this share of `least` counts as unpenalised in the gap:
# rounding alone would keep its gradient outside so small a dual ball.
_NEGLIGIBLE = 1e-3
# The error of a gradient, as a share of the sizes of its terms: a few units in the last place.
_ROUNDING = 1e-15
# A concave penalty's slope can be 0, so errors are measured against it plus this share of the slope at 0.
_FLAT = 0.01


@inlined
def _felt(local: Local, beta: Floats, grad: Floats, b: int, i: int, strength: float) -> float:
    """The gradient of the loss and the ridge term, less what a bound holds back. `strength` is l1 over the norm."""
    x, kink = beta[i], local.kink[b]
    g, balanced = grad[i] + local.l2[b] * x, -strength * x - (kink if x > 0 else -kink if x < 0 else 0.0)
    held = (x <= local.floor[i] and g > balanced) or (x >= local.ceiling[i] and g < balanced)
    return balanced if held else g


@inlined
def _error(local: Local, x: float, b: int, g: float, strength: float, shrink: float) -> float:
    """Of one variable in the optimality conditions. `shrink` is what l1 leaves of the gradient in a block at 0."""
    if x != 0:
        return abs(g + strength * x + (local.kink[b] if x > 0 else -local.kink[b]))
    return shrink * (abs(g) - local.kink[b]) if abs(g) > local.kink[b] else 0.0


@inlined
def _pull(
    local: Local, beta: Floats, grad: Floats, b: int, lo: int, hi: int, strength: float, t: float
) -> tuple[float, float]:
    """The norm and the sum of what t times the kink leaves of the gradient."""
    squares = total = 0.0
    for i in range(lo, hi):
        excess = abs(_felt(local, beta, grad, b, i, strength)) - t * local.kink[b]
        if excess > 0:
            squares, total = squares + excess * excess, total + excess
    return math.sqrt(squares) if hi - lo > 1 else total, total


@routine
def _ratio(local: Local, beta: Floats, grad: Floats, b: int, lo: int, hi: int, strength: float) -> float:
    """The least t ≥ 1 for which the gradient over t is in the dual ball of a block with a kink."""
    t = 1.0
    for _ in range(RATIO_STEPS):
        norm, total = _pull(local, beta, grad, b, lo, hi, strength, t)
        t, done = next_ratio(t, norm, total, local.l1[b], local.kink[b])
        if done:
            break
    return t


@over_blocks
def duality_gap(
    start: Indices | None,
    local: Local,
    beta: Floats,
    grad: Floats,
    loss: float,
    lanes: Lanes,
    k: int,
    outside: float,
) -> float:
    """An upper bound on the duality gap of lane k, relative to the objective.

    The dual point is s times the loss's gradient, with the largest s ≤ 1 that is feasible. The ridge term counts as
    part of the loss, and so does the force of a bound that is met. `outside` is the largest pull beyond the working
    set. With P the rest of the penalty,

        gap ≤ min(1 - s, pearson·(1 - s)²)·loss + Σ_b (P_b(β_b) + s·g_bᵀβ_b),

    with equality for squared loss. No scaling makes a block without l1 feasible, so it is charged: with e a variable's
    error in the optimality conditions, and μ a least curvature of the objective, e²/(2μ). μ is l2 plus `flattest`,
    which the loss has along any columns that do not depend on each other. |e|·|β| is added, so that a tolerance means
    the same as in the Lasso's gap, which is of first order in e. It leaves out the `noise` in e. An intercept is far
    from other columns, and is charged at its reach. Charging every block gives a second bound, which is the lower one
    where l1 is small beside l2 or rounding.

    Under a concave penalty the result is the largest e over its block's slope, plus the charges of unpenalised blocks.
    """
    pearson, least, stiffness, extent = lanes.pearson[k], lanes.least[k], lanes.stiffness[k], 1.0
    for i in range(len(beta)):
        extent += abs(beta[i]) / local.reach[i] if local.reach[i] > 0 else 0.0
    worst, flattest, noise = (
        outside if outside > 1 else 1.0,
        RANK_TOLERANCE * stiffness,
        _ROUNDING * stiffness * extent,
    )
    lasso = inner = free = charged = 0.0
    for b in range(local.n_blocks):
        (lo, hi), l2, kink = span(start, b), local.l2[b], local.kink[b]
        norm = block_norm(beta, lo, hi)
        l1 = concave.slope(local, b, norm) if local.shape.rate > 0 else local.l1[b]
        strength = l1 / norm if norm > 0 else 0.0
        pull = _pull(local, beta, grad, b, lo, hi, strength, 1.0)[0]
        shrink = 1.0 if norm > 0 else 1 - l1 / pull if pull > l1 else 0.0
        along = widest = charge = size = errors = 0.0
        for i in range(lo, hi):
            g, reach = _felt(local, beta, grad, b, i, strength), local.reach[i]
            along, size, widest = (
                along + g * beta[i],
                size + abs(beta[i]),
                reach if reach > widest else widest,
            )
            error = reach * _error(local, beta[i], b, g, strength, shrink)
            if error > noise:
                charge += (error - noise) * (abs(beta[i]) / reach + local.intercept[i])
                errors += (error - noise) / reach
            if error != 0 and not local.intercept[i]:
                charge += 0.5 * error * (error / (l2 * reach * reach + flattest))
        loss += 0.5 * l2 * norm * norm
        charged += charge
        if (local.top[b] + kink) * widest <= _NEGLIGIBLE * least:
            free += charge
            continue
        lasso, inner = lasso + l1 * norm + kink * size, inner + along
        if local.shape.rate > 0:
            ratio = 1 + errors / (l1 + _FLAT * local.top[b])
        elif pull <= l1:
            ratio = 1.0
        else:
            ratio = _ratio(local, beta, grad, b, lo, hi, strength) if kink > 0 else pull / l1
        worst = ratio if ratio > worst else worst
    slack = 1 - 1 / worst
    gap = slack * (pearson * slack if pearson * slack < 1 else 1.0) * loss + lasso + inner / worst + free
    if local.shape.rate > 0:
        gap = slack * (loss + lasso + least) + free
    elif outside <= 1 and charged < gap:
        gap = charged
    if gap <= 0 or least == 0:
        return 0.0
    gap /= loss + lasso + least
    return gap if gap < 1 else 1.0  # The minimum is not below 0.
