"""The baseline hazard of a Cox model, and the survival curves that follow from it."""

from typing import Any

import numpy as np

from .. import _checks
from .._fitting.history import Table
from .._kernels.jit import Floats, Ints
from .._losses.risk_sets import SAME_TIME
from .._problem import Problem


def estimate_baseline_hazard(problem: Problem, coef: Floats, weights: Floats) -> Table:
    """Breslow's estimate, or Efron's, at each event time. It is kept as a log, since η = 0 can be far from any row."""
    assert problem.survival is not None
    sets, design = problem.survival.sets, problem.matrix
    eta = problem.eta(np.append(coef, 0.0)[None])[0]
    rises = problem.survival.likelihood(weights[None]).of(eta).log_hazards() - design.shift @ coef
    kept = (
        slice(None) if rises.min() > -np.inf else rises > -np.inf
    )  # A path's models then share their times.
    rises, stratum = rises[kept], sets.time_stratum[kept]
    for part in np.split(rises, np.flatnonzero(np.diff(stratum)) + 1):
        np.logaddexp.accumulate(part, out=part)
    table = {"time": sets.times[kept], "log_cumulative_hazard": rises}
    return table if sets.labels is None else {"stratum": stratum} | table


@np.errstate(over="ignore", invalid="ignore")
def _bound_time_rounding(times: Floats) -> Floats:
    """How far each time may be from what was meant. Times such as 0.1 show if they were in single precision."""
    single = times.astype(np.float32)
    was_single = (single == times).all() and (times != times.round()).any()
    return np.spacing(single).astype(np.float64) / 2 if was_single else SAME_TIME * times


def compute_survival_curves(baseline: Table, eta: Floats, strata: Ints, times: Any) -> Floats:
    """exp(-H(t)·exp(η)) with the H of each row's stratum, of the shape (row, time)."""
    times = _checks.check_non_negative(_checks.check_finite(times, "times"), "times")
    if times.ndim > 1:
        raise ValueError(f"times must be a number or a list of them, but has shape {times.shape}")
    if 8 * len(eta) * times.size > _checks.STATE_LIMIT:
        raise MemoryError(
            f"curves for {len(eta)} rows at {times.size} times need too much memory; pass fewer at once"
        )
    present, places = np.unique(strata, return_inverse=True)
    owner = baseline.get("stratum", np.zeros(len(baseline["time"]), np.int64))
    levels = np.empty((len(present), times.size))
    ends, times = (
        baseline["time"] - _bound_time_rounding(baseline["time"]),
        times + _bound_time_rounding(times),
    )
    for out, lo, hi in zip(levels, *np.searchsorted(owner, [present, present + 1]), strict=True):
        steps = np.append(-np.inf, baseline["log_cumulative_hazard"][lo:hi])
        out[:] = steps[np.searchsorted(ends[lo:hi], times, "right")]
    curves = levels[places]
    curves += eta[:, None]
    with np.errstate(over="ignore"):
        np.exp(curves, out=curves)
    return np.exp(np.negative(curves, out=curves), out=curves)
