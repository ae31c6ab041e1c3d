"""The scan over both strengths of an elastic net.

The error lies along a curved valley from the Lasso to ridge regression, which a descent in the plane follows
slowly. So both ends are scanned whole, and the valley is followed inward from each, along rays ``l2 = c·l1``.
With b the typical size of a coefficient, the penalty pulls on it with ``l1 + l2·b``. That pull changes little
along the valley, and ridge's share q of it says how far along a ray is, whatever the units.

The sparse-group Lasso is searched in the same way, with the strength of its plain L1 part for l2.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._kernels.jit import Floats
from .curve import Sample, clip_to_interior, estimate_interval_minimum
from .scan import CHANCE, GAIN, Basin, Scan
from .search import Search, scale_hyperparam

STRIDE = 1.5  # In log c.
NEAR_END = 0.02  # A ray on which one strength has less than this share of the pull is as good as the end.
MAX_PROBES = 3


class _Floor(NamedTuple):
    """The lowest point of one ray. `valley` is the value there and its slope, as functions of log c."""

    valley: Sample
    direction: Floats
    scan: Scan
    pull: float
    size: float  # b

    @property
    def is_empty(self) -> bool:
        """Whether a whole ray has nothing better than the empty model, which is on every ray."""
        return (
            bool(self.scan.ending) and self.valley.value > self.scan.samples[-1].value - GAIN * self.scan.size
        )

    @property
    def ridge_share(self) -> float:
        l1, l2 = self.direction
        return float(l2 * self.size / (l1 + l2 * self.size))


class _Valley:
    """The rays that have been searched."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.floors: list[_Floor] = []

    @property
    def best(self) -> _Floor:
        return min(self.floors, key=lambda floor: floor.valley.value)

    def ray(self, log_c: float, near: _Floor | None = None) -> _Floor | None:
        """Search a ray: all of it, or around the pull of a floor nearby."""
        search, workspace = self.search, self.search.workspace
        direction = np.array([1.0, math.exp(log_c)] if log_c < math.inf else [0.0, 1.0])
        seen: dict[float, tuple[Floats, float]] = {}

        def curve(t: float) -> tuple[float, float]:
            found = search.evaluate_on_ray(direction, t)
            seen[t] = (
                np.asarray(search.compute_objective_slope(search.history[-1])),
                workspace.compute_typical_coefficient(),
            )
            return found

        scan = Scan(
            curve,
            search.compute_log_alpha_max(direction),
            workspace,
            smooth=log_c == math.inf and workspace.second == "l1_ratio",
        )
        if near is None:
            scan.trace_path()
        else:
            scan.bracket(math.log(near.pull / (1 + direction[1] * near.size)))
        scan.probe(self.best.valley.value if self.floors else math.inf)
        sizes = [(abs(t - scan.best.theta), size) for t, (_, size) in seen.items() if size > 0]
        if not (scan.samples and (sizes or near)):
            return None
        if near is None and scan.best is scan.samples[-1]:  # The empty model has no size.
            size = float(np.median([size for _, size in sizes]))
        else:
            size = near.size if near and not sizes else min(sizes)[1]
        value, t = scan.estimate_nearest_minimum()
        floor = _Floor(
            Sample(log_c, value, 0.0), direction, scan, scale_hyperparam(direction, t) @ (1, size), size
        )
        # The ray's minimum is inexact, so the slope is taken at a constant pull.
        slope = float(seen[scan.best.theta][0] @ (-floor.ridge_share, 1 - floor.ridge_share))
        self.floors.append(floor := floor._replace(valley=Sample(log_c, value, slope, rows=workspace.n_rows)))
        return floor

    def follow(self, end: _Floor, sign: float) -> None:
        """Stride inward from an end, until the valley clearly rises, or meets the other end or its rays."""
        log_c, last = end.valley.theta + sign * STRIDE, end
        log_c = log_c if math.isfinite(log_c) else -math.log(end.size) - sign * STRIDE
        inner = [f.valley.theta for f in self.floors if f is not end and not f.is_empty]
        reached = max(inner, default=-math.inf) if sign < 0 else -math.inf
        while log_c > reached + STRIDE / 2 and (floor := self.ray(log_c, last)):
            rise = math.log1p((floor.valley.value - self.best.valley.value) / self.best.scan.size)
            risen = sign * floor.valley.slope > 0 and rise > max(CHANCE / self.search.workspace.n_rows, GAIN)
            if risen or (1 - floor.ridge_share if sign > 0 else floor.ridge_share) < NEAR_END:
                return
            log_c, last = log_c + sign * STRIDE, floor

    def probe(self) -> None:
        """Search the ray where hope is greatest, while that could gain."""
        for _ in range(MAX_PROBES):
            best, hopes = self.best, []
            floors = sorted(self.floors, key=lambda floor: floor.valley.theta)
            for low, high in pairwise(floors):
                a, b = (
                    _replace_infinite_end(low.valley, high.valley, -1),
                    _replace_infinite_end(high.valley, low.valley, 1),
                )
                if math.isfinite(a.theta + b.theta):
                    value, theta = estimate_interval_minimum(a, b, best.scan.floor, hope=True)
                    near = low if a.value < b.value else high
                    hopes.append((value, clip_to_interior(theta, a, b), floors.index(near)))
            if not hopes or min(hopes)[0] >= best.valley.value - GAIN * best.scan.size:
                return
            self.ray(min(hopes)[1], floors[min(hopes)[2]])


def _replace_infinite_end(sample: Sample, neighbour: Sample, sign: float) -> Sample:
    """An end of the valley stands two strides beyond its neighbour, where it no longer differs from a ray."""
    return (
        sample if math.isfinite(sample.theta) else sample._replace(theta=neighbour.theta + 2 * sign * STRIDE)
    )


def scan_plane(search: Search) -> tuple[Floats, Basin | None]:
    """The direction ``(l1, l2)`` of the best ray, on which either may be 0, and the basin there."""
    valley = _Valley(search)
    ends = {}
    for sign in (1.0, -1.0):
        if end := valley.ray(-sign * math.inf):
            if end.scan.ending == "exhausted" and end.scan.best is end.scan.samples[0]:
                return end.direction, end.scan.find_basin()  # The loss is gone.
            if not end.is_empty:
                valley.follow(end, sign)
            ends[sign] = end
    if ends and all(end.is_empty for end in ends.values()):
        middle = valley.ray(-math.log(max(end.size for end in ends.values())))
        if middle and not middle.is_empty:
            valley.follow(middle, -1.0)
            valley.follow(middle, 1.0)
    if valley.floors:
        valley.probe()
    if not valley.floors:
        return np.ones(2), None
    return valley.best.direction, valley.best.scan.find_basin()
