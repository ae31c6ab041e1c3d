"""The penalty on one coefficient x: l1·|x| + l2·x²/2, with lower ≤ x ≤ upper."""

from typing import Annotated, Any

from ..jit import inlined, record

#: For MCP and SCAD, `l1` is the slope of the penalty at x and `concavity` its rate of decrease. The slope falls from
#: `l1_at_zero` by `max_concavity` for each unit of |x| beyond `breakpoint`, down to a fixed fraction of it.
TERM = record(
    l1=float,
    l2=float,
    lower=float,
    upper=float,
    l1_at_zero=float,
    concavity=float,
    max_concavity=float,
    breakpoint=float,
)
Terms = Annotated[Any, TERM, 1]


@inlined
def compute_violation(term: Any, x: float, gradient: float) -> float:
    """The steepest feasible rate of descent of the objective in x, with the sign of its direction, or else 0."""
    smooth = gradient + term.l2 * x
    right_slope = smooth + (term.l1 if x >= 0 else -term.l1)
    left_slope = smooth + (term.l1 if x > 0 else -term.l1)
    if right_slope < 0 and x < term.upper:
        return -right_slope
    if left_slope > 0 and x > term.lower:
        return -left_slope
    return 0.0


@inlined
def is_smooth(term: Any, x: float) -> bool:
    """Whether the term is differentiable at x."""
    return (x != 0 or term.l1_at_zero == 0) and term.lower < x < term.upper
