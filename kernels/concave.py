"""MCP and SCAD, which replace a block's l1·t, for t = ‖β‖, by a concave function with the slope

    clip(l1 - rate·(h·t - knee·l1), least·l1, l1),

where h is the loss's curvature in the block. Its tangent lies above it. So sweeps go downhill on the convex penalty
whose l1 is that slope, and take the slope anew as they go. Newton steps with a factor use its curvature too.
"""

from typing import Any

import numpy as np

from .jit import Floats, inlined, routine
from .lanes import Blocks, Local, Shape, span
from .packs import get, if_above, larger, put, smaller, zero_like
from .vectors import block_norm


@inlined
def _beyond(local: Local, b: int, norm: Any) -> tuple[Any, Any]:
    """How far h·t is past the knee, and the part of that over which the slope falls."""
    top, shape = get(local.top, b), local.shape
    beyond = larger(get(local.firmness, b) * norm - shape.knee * top, 0.0)
    return beyond, smaller(beyond, top * ((1 - shape.least) / shape.rate))


def _slope(top: Any, size: Any, shape: Shape) -> Any:
    return larger(top - shape.rate * larger(size - shape.knee * top, 0.0), shape.least * top)


_compiled_slope = inlined(_slope)


@inlined
def slope(local: Local, b: int, norm: Any) -> Any:
    return _compiled_slope(get(local.top, b), get(local.firmness, b) * norm, local.shape)


def slopes(blocks: Blocks, norms: Floats) -> Floats:
    """For each lane and block, outside the kernels."""
    return _slope(blocks.l1, blocks.firmness * norms, blocks.shape)


def slope_derivatives(blocks: Blocks, norms: Floats) -> tuple[Floats, Floats]:
    """Those of the `slopes` in log l1 and in the rate."""
    top, slope, shape = blocks.l1, slopes(blocks, norms), blocks.shape
    falling = (shape.least * top < slope) & (slope < top)
    return np.where(falling, top * (1 + shape.rate * shape.knee), slope), falling * (slope - top) / (
        shape.rate or 1.0
    )


@inlined
def concavity(local: Local, b: int, norm: float) -> float:
    """Minus the second derivative."""
    beyond, falling = _beyond(local, b, norm)
    return local.shape.rate * local.firmness[b] if 0 < beyond <= falling else 0.0


@inlined
def sag(local: Local, b: int, old: float, new: float) -> float:
    """How far the penalty at the norm `new` is below its tangent at `old`."""
    start, end = _beyond(local, b, old)[1], _beyond(local, b, new)[1]
    further = local.firmness[b] * new - local.shape.knee * local.top[b] - end
    fall = (end - start) * (0.5 * (end - start) + further)
    return local.shape.rate * fall / local.firmness[b] if end != start else 0.0


@routine
def touch(local: Local) -> None:
    """Make `l1` that of the tangent at β, if the penalty is concave."""
    for b in range(local.n_blocks * (local.shape.rate > 0)):
        put(local.l1, b, slope(local, b, block_norm(local.beta, *span(local.start, b))))


@routine
def relief(local: Local, x: Floats) -> Any:
    """How far the penalty at x is below Σ top·t."""
    total = zero_like(x)
    for b in range(local.n_blocks * (local.shape.rate > 0)):
        beyond, falling = _beyond(local, b, block_norm(x, *span(local.start, b)))
        total += if_above(beyond, 0.0, falling * (beyond - 0.5 * falling) / get(local.firmness, b), 0.0)
    return local.shape.rate * total
