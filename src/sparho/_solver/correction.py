"""From the minimum of a model whose Hessian M only bounds the loss's H, to that of Newton's model.

Steps on M alone converge as slowly as H is small beside it, and near interpolation that has no limit.
"""

import numpy as np

from .._kernels.jit import Floats
from . import costs
from .accuracy import Accuracy
from .inner import InnerSolver

_TOL = 1e-2  # Of the linear solve.
_MOST_STEPS = 200  # Of CG. Each round that has not sufficed earns more, since that shows a hard system.
_ROUNDING = 1e-14  # The last steps gain less than this, and still narrow the gap.


def correct(inner: InnerSolver, goal: Accuracy, taken: int) -> None:
    """Go on from `inner.minimise`, after `taken` rounds. A lane stays where it is unless Newton's model falls.

    At a step δ that minimises on M, the other model's gradient is -(M - H)·δ. A solve on the support gives its
    minimum δ*, but for the signs. So M is minimised again with (M - H)·δ* taken from the gradient, which has δ* as
    its solution if the signs hold, and else mends them.
    """
    lanes, bound, report = inner.lanes, inner.hessian, inner.report
    used = np.arange(inner.size) < lanes.n_vars[:, None]
    where = used.nonzero()[0], lanes.var[:, : inner.size][used]

    def step() -> Floats:
        out = np.zeros(used.shape)
        out[used] = lanes.coef[where] - lanes.anchor[where]
        return out

    def excess(x: Floats) -> Floats:
        return (bound.times(lanes, x) - bound.exact.times(lanes, x)) * used

    first = step()
    system = inner.describe(pull := excess(first), 0.0)[0]
    report["loss"] -= np.vecdot(first, pull) / 2
    if inner.by_dual:
        further = inner.divider(system, _TOL)(system.faces.given)
    else:
        further = system.iterate(system.faces.given, _TOL, min(costs.CG_STEPS * (1 + taken), _MOST_STEPS)).x
    taken_off = excess(first + np.nan_to_num(further) * system.faces.scale)
    coef, gradient, before = lanes.coef.copy(), lanes.grad[where], report.copy()
    lanes.grad[where] -= taken_off[used]
    try:
        inner.minimise(goal)
    finally:
        lanes.grad[where] = gradient
    second = step()
    report["loss"] += np.vecdot(second, taken_off - excess(second) / 2)
    limit = before["loss"] + before["penalty"] + _ROUNDING * (lanes.loss + before["penalty"])
    worse = ~(report["loss"] + report["penalty"] <= limit)
    lanes.coef[worse], report[worse] = coef[worse], before[worse]
