"""The estimators' search: a scan at a loose τ, then HOAG with τ falling until the value is accurate."""

import math
from typing import Any

import numpy as np

from .._criteria import Workspace
from .._solver import tighten_tolerance
from .options import Options
from .rule import Vector
from .scan import GAIN
from .search import Search
from .start import find_start

LEAST_TOL = 1e-9
SETTLED = 3 * GAIN  # If a lower τ moves the value by less, what is left of its error is under GAIN.
TRUSTED = 10 * GAIN  # A scan whose best value was further off than this is made again.


def _tighten_tolerance(search: Search, hp: Vector, before: float) -> float:
    """Evaluate ``hp`` at the next τ, as the best record. Returns the share by which that moved its value.

    A solve that misses the new τ still confirms the old value if it agrees. Otherwise the share is NaN.
    """
    tol = max(tighten_tolerance(search.tol), LEAST_TOL)
    value, _ = search.evaluate(hp, tol)
    record = search.record("tighten", contend=False)
    # Rounding moves a value that has all but vanished.
    size = abs(value - search.floor) + search.workspace.resolution / GAIN
    moved = 0.0 if math.isnan(before) else abs(value - before) / (size or 1.0)
    if not (record.converged and math.isfinite(value)):
        return moved if moved <= SETTLED else math.nan
    search.choose()
    search.tol = tol
    return moved


def _scan_and_finish(search: Search, ray: Vector | None) -> str:
    direction = ray if ray is not None else np.ones(2) if search.paired else 1.0
    while True:
        scan_tol = search.tol
        if (start := find_start(search, direction, plane=search.paired and ray is None)) is None:
            return "failed"
        moved = _tighten_tolerance(search, start.hp, start.value)
        while SETTLED < moved <= TRUSTED and search.tol > LEAST_TOL:
            moved = _tighten_tolerance(search, start.hp, search.best.objective)
        if not moved > TRUSTED or search.tol == LEAST_TOL:
            break
        search.invalidate_records(scan_tol)
    if not moved <= SETTLED:
        return "inner_solve"
    # The first step is the one that the scan's L was made for, even if rough solves disagree on the slope.
    slope = search.compute_objective_slope(search.best) if start.slope is None else start.slope
    status = search.descend(start.hp, slope, lipschitz=start.lipschitz, bounds=start.bounds)
    return start.ending(search, status)


def tune(workspace: Workspace, *, ray: Vector | None = None, n_iter: int = 200, **budget: Any) -> Search:
    """Search one α, or the pair ``(l1, l2)`` or only a `ray` of it, and do not refit.

    ``budget`` holds `callback` and `deadline`.
    """
    search = Search(workspace, Options(n_iter=n_iter, min_gain=GAIN / 3), **budget)
    search.run(lambda: _scan_and_finish(search, ray))
    return search
