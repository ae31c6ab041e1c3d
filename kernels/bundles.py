"""Loops over eight dense columns at once, which read the vector beside them only once.

For a pack of lanes that vector is eight times as large as a column, so this is what makes packs pay on dense data.
"""

from typing import Any

from .columns import STRETCH, Columns, stretch
from .jit import Floats, Indices, index, inlined, never_inline, on_stack, routine
from .packs import get, put, zero_like

BUNDLE = 8
_ROOM = BUNDLE * STRETCH


@inlined
def _bundle(columns: Columns, features: Indices, offset: int, lo: int, room: Floats) -> tuple[Floats, ...]:
    """A stretch of each, from the row lo. The first column stands for any beyond the last."""
    hi = min(lo + STRETCH, columns.length)
    (first,) = stretch(columns, index(features[0]) - offset, lo, hi, room)

    def x(c: int) -> Floats:
        return (
            stretch(columns, index(features[c]) - offset, lo, hi, room[c * STRETCH :])[0]
            if c < len(features)
            else first
        )

    return first, x(1), x(2), x(3), x(4), x(5), x(6), x(7)


@inlined
def _weighed(weight: Floats, r: int, x: Any) -> Any:
    return x * get(weight, r) if len(weight) else x


@inlined
def _add_dots(x: tuple[Floats, ...], weight: Floats, v: Floats, out: Floats) -> None:
    """out[c] += Σ x[c]·weight·v over a stretch. An empty weight is 1."""
    x0, x1, x2, x3, x4, x5, x6, x7 = x
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zero_like(v)  # No register outlives the call that widens.
    for r in range(len(x0)):
        a = _weighed(weight, r, get(v, r))
        s0, s1, s2, s3 = s0 + a * x0[r], s1 + a * x1[r], s2 + a * x2[r], s3 + a * x3[r]
        s4, s5, s6, s7 = s4 + a * x4[r], s5 + a * x5[r], s6 + a * x6[r], s7 + a * x7[r]
    for c, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
        put(out, c, get(out, c) + total)


@routine
def dot_bundle(
    columns: Columns, features: Indices, offset: int, weight: Floats, v: Floats, out: Floats
) -> None:
    """out[c] = Σ x·weight·v for the column x of features[c] - offset. An empty weight is 1."""
    room = on_stack(_ROOM)
    for c in range(BUNDLE):
        put(out, c, 0.0)
    for lo in range(0, columns.length, STRETCH):
        _add_dots(_bundle(columns, features, offset, lo, room), weight[lo:], v[lo:], out)


@routine
def cross_bundle(columns: Columns, features: Indices, weight: Floats, out: Floats) -> None:
    """out[a·BUNDLE + b] = Σ weight·x·z for the columns x and z of features[a] and features[b], where a < b."""
    never_inline()
    room = on_stack(_ROOM)
    for c in range(BUNDLE * BUNDLE):
        put(out, c, 0.0)
    for lo in range(0, columns.length, STRETCH):
        x = _bundle(columns, features, index(0), lo, room)
        for a in range(len(features) - 1):
            _add_dots(x, x[a], weight[lo:], out[a * BUNDLE :])


@routine
def add_bundle(
    columns: Columns, features: Indices, offset: int, weight: Floats, a: Floats, out: Floats
) -> None:
    """The transpose: out += weight·Σ a[c]·x. This makes a[c] 0 for the rest of a bundle."""
    room = on_stack(_ROOM)
    for c in range(len(features), BUNDLE):
        put(a, c, 0.0)
    for lo in range(0, columns.length, STRETCH):
        x0, x1, x2, x3, x4, x5, x6, x7 = _bundle(columns, features, offset, lo, room)
        a0, a1, a2, a3 = get(a, 0), get(a, 1), get(a, 2), get(a, 3)
        a4, a5, a6, a7 = get(a, 4), get(a, 5), get(a, 6), get(a, 7)
        for r in range(len(x0)):
            total = (
                a0 * x0[r]
                + a1 * x1[r]
                + a2 * x2[r]
                + a3 * x3[r]
                + a4 * x4[r]
                + a5 * x5[r]
                + a6 * x6[r]
                + a7 * x7[r]
            )
            put(out, lo + r, get(out, lo + r) + _weighed(weight, lo + r, total))
