"""The step of one block in a sweep, on one lane or a pack. Each updates β, and returns about what that gained."""

from typing import Any

from .jit import Floats, inlined
from .lanes import Local, span
from .packs import any_above, get, if_above, larger, put, zero_like
from .penalty import least_curvature, prox, prox_single
from .quadratic import View, displace, read

RELAXATION = 1.3  # Saves a tenth of a fit to text.
_UPHILL = 1.8  # A step that meets twice the curvature that it assumed gains nothing.


@inlined
def step_single(view: View, local: Local, b: int, i: int, grad: Any, relaxation: float) -> tuple[Any, Any]:
    """Go `relaxation` times as far as the minimum in variable i, which is block b. Returns the move first."""
    diag, old = get(view.diag, i), get(local.beta, i)
    metric = diag * (1 / relaxation)
    new = prox_single(local, b, i, metric, metric * old - grad)
    put(local.beta, i, new)
    return new - old, 0.5 * (diag + least_curvature(local, b)) * (new - old) * (new - old)


@inlined
def step_block(view: View, local: Local, b: int, state: Floats, excess: Floats, rows: Floats) -> Any:
    """A proximal gradient step in the metric of H's diagonal, which takes care of the units. It moves the state too.

    `excess` keeps the multiple of that diagonal which bounds each block's H, as far as the steps have met it. It
    starts at 0. `rows` is scratch space.
    """
    beta, z, delta, before, after, metric = local.beta, rows[0], rows[1], rows[2], rows[3], rows[4]
    lo, hi = span(local.start, b)
    while True:
        length = met = size = most = zero_like(state)
        read(view, lo, hi, state, view.scale, before)
        assumed = larger(get(excess, b), 1.0)
        for i in range(lo, hi):
            most = larger(get(view.diag, i), most)
        for i in range(lo, hi):
            put(metric, i, assumed * if_above(get(view.diag, i), 0.0, get(view.diag, i), most))
            put(z, i, get(metric, i) * get(beta, i) - get(local.base, i) - get(before, i))
        prox(local, b, metric, z)
        for i in range(lo, hi):
            d = get(z, i) - get(beta, i)
            put(delta, i, d)
            length, size = length + get(metric, i) * d * d, size + d * d
        if not any_above(size, 0.0):
            return zero_like(state)
        displace(view, lo, hi, delta, state)
        read(view, lo, hi, state, delta, after)
        for i in range(lo, hi):
            met += get(delta, i) * (get(after, i) - get(before, i))
            put(delta, i, 0.0 - get(delta, i))
        # Rounding could take the multiple above the block's size, which bounds it.
        met = if_above(length, 0.0, assumed * met / length, 0.0)
        met = if_above(met, hi - lo, hi - lo, met)
        put(excess, b, larger(met, get(excess, b)))
        if not any_above(met, _UPHILL * assumed):
            break
        displace(view, lo, hi, delta, state)
    for i in range(lo, hi):
        put(beta, i, get(z, i))
    return 0.5 * (length + least_curvature(local, b) * size)
