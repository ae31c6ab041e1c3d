"""Straight lines through two states of the lanes: new + reach·(new - old)."""

from .jit import Floats, kernel


@kernel
def extrapolate(old: Floats, new: Floats, reach: float) -> None:
    """Overwrite `old` with the point on the line."""
    for k in range(len(new)):
        before, now = old[k], new[k]
        for v in range(len(now)):
            before[v] = now[v] + reach * (now[v] - before[v])


@kernel
def advance(old: Floats, new: Floats, reach: float) -> None:
    """Copy `new` to `old`, and move it along the line. No entry passes 0."""
    for k in range(len(new)):
        before, now = old[k], new[k]
        for v in range(len(now)):
            guess = now[v] + reach * (now[v] - before[v])
            before[v], now[v] = now[v], guess if guess * now[v] > 0 else 0.0
