"""Where HOAG starts when no start is given: the best point of a scan, for any shape of hyperparameter."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .descent import Bounds
from .plane import scan_plane
from .results import CONVERGED
from .rule import Vector
from .scan import scan
from .search import Search, scale_hyperparam


class Start(NamedTuple):
    """``value`` and ``slope`` are the scan's, and ``bounds`` are on ``log(α / hp)``.

    ``status`` is set if the scan already knows how the search ends.
    """

    hp: Vector
    value: float = math.nan
    slope: float | None = None
    lipschitz: float | None = None
    bounds: Bounds | None = None
    status: str | None = None

    def ending(self, search: Search, status: str) -> str:
        """The status of a search whose descent from here ended with ``status``."""
        if status not in CONVERGED:
            return status
        if self.status:
            return self.status
        if search.best.grad_norm == 0 == search.best.support:
            return "empty"
        return "flat" if _is_limited_by_prior(search) else status


def _is_limited_by_prior(search: Search) -> bool:
    """Whether the loss itself is lowest at the smallest α that was evaluated, and not at the chosen one."""
    records = [record for record in search.history if not record.abandoned]
    last = max(records, key=lambda record: record.prior, default=search.best)
    return last.prior > search.best.prior and last.value <= min(record.value for record in records)


def find_start(search: Search, direction: Vector, *, plane: bool) -> Start | None:
    """Scan ``direction``, or the `plane` of both strengths of a pair. None if no value is finite."""
    paired = search.paired
    top = search.compute_log_alpha_max(direction)
    if top == -math.inf:
        return Start(np.array([1.0, 0.0]) if paired else direction, status="empty")
    if plane:
        direction, basin = scan_plane(search)
    else:
        basin = scan(partial(search.evaluate_on_ray, direction), top, search.workspace)
    if basin is None:
        return None
    best, (low, high) = basin.sample, basin.bounds
    start = Start(
        scale_hyperparam(direction, best.theta), best.value, status=None if basin.whole else "inner_solve"
    )
    if basin.whole and (basin.flat or best.slope == 0):
        return start._replace(bounds=(0.0, 0.0), status="flat" if best.slope else "empty")
    # The scan's L holds only along its ray, but that is where a pair's curve bends most.
    if np.ndim(direction):
        return start._replace(lipschitz=basin.lipschitz if paired else None)
    bounds = low - best.theta, high - best.theta
    return start._replace(slope=best.slope, lipschitz=basin.lipschitz, bounds=bounds)
