"""Nesterov's momentum between sweeps, on one lane or a pack. A lane whose objective rises starts again from rest.

Sweeps that would take κ to settle then take about √κ. The state is linear in β, so it is carried along without a
look at X.
"""

from typing import Any

from . import penalty
from .jit import Floats, routine
from .lanes import Local, Scratch
from .packs import get, if_above, put
from .quadratic import View, model_value

#: Sweeps without it. Most solves need no more, and on sparse data it costs as much as a sweep.
LEAD = 4

_AGE, _OBJECTIVE = range(2)  # In `scratch.pace`: the sweeps since the rest, and where the last one ended.
_ROUNDING = 1e-14


@routine
def _carry(x: Floats, old: Floats, share: Any) -> None:
    for i in range(len(x)):
        now = get(x, i)
        put(x, i, if_above(share, 0.0, now + share * (now - get(old, i)), now))
        put(old, i, now)


@routine
def fall(view: View, local: Local, state: Floats, scratch: Scratch) -> Any:
    """After a sweep: by how much more than rounding the objective has fallen since the one before."""
    pace, new = scratch.pace, model_value(view, local, state) + penalty.value(local, local.beta)
    gain = get(pace, _OBJECTIVE) - new
    put(pace, _AGE, if_above(gain, 0.0, get(pace, _AGE) + 1.0, 0.0))
    put(pace, _OBJECTIVE, new)
    return gain - _ROUNDING * abs(new)


@routine
def carry(view: View, local: Local, state: Floats, scratch: Scratch, at_rest: bool) -> None:
    """Before a sweep: repeat a share of the last move."""
    if at_rest:
        fall(view, local, state, scratch)
        put(scratch.pace, _AGE, 0.0)
    share = get(scratch.pace, _AGE) / (get(scratch.pace, _AGE) + 3.0)
    _carry(local.beta, scratch.earlier, share)
    _carry(state, scratch.states[2], share)
