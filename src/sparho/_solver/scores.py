"""How far each feature stands out from the noise, in measures that do not depend on the units of the data."""

from typing import NamedTuple

import numpy as np

from .._kernels.jit import Floats
from .base import LaneSolver


class Scores(NamedTuple):
    """One entry for each unit of the penalty."""

    size: Floats  # The number of its coefficients that are penalised and can be non-zero.
    strength: Floats  # The mean squared score of its coefficients, up to a factor common to all units.
    active: Floats  # Its share of a degree of freedom, over the folds.
    log_scale: Floats  # Of its columns as the penalty sees them, up to a term common to all units.


def _penalised(solver: LaneSolver) -> Floats:
    """1 for each of the solver's variables that the penalty can move, and 0 for the others."""
    layout = solver.layout
    mask = np.zeros(len(layout.member))
    mask[layout.variables(layout.l2_weight > 0)] = 1.0
    return mask * solver.lanes.scale.any(axis=0)


def unit_scores(solver: LaneSolver, n_rows: float) -> Scores:
    """The debiased coefficients of the last evaluation, as scores: ``((1 − s/n)·h·β − ∇loss) / √h``.

    h is the curvature in that coefficient and s the size of the support. A feature without an effect has a
    score near a centred normal, whether or not it is in the model, so features outside it count as evidence.
    """
    layout, lanes, used = solver.layout, solver.lanes, _penalised(solver)
    free = max(1 - solver.support / n_rows, 0.1)
    coef = np.divide(lanes.coef.mean(axis=0), lanes.reach, out=np.zeros(len(used)), where=lanes.reach > 0)
    score = free * coef - solver.gradient().mean(axis=0) * lanes.reach / (2 * solver.null.max())

    def by_unit(values: Floats) -> Floats:
        features = (values * used).reshape(-1, lanes.width)[:, :-1].sum(axis=0)
        return np.bincount(layout.feature_unit, features, layout.n_units).astype(np.float64)

    size = by_unit(used)
    count = np.maximum(size, 1)
    scale = np.divide(lanes.scale.max(axis=0), lanes.reach, out=np.ones(len(used)), where=used > 0)
    active, ridge = (lanes.coef != 0).mean(axis=0), solver.inner.blocks.l2[0].take(layout.block_of)
    active *= np.divide(solver.curvatures, solver.curvatures + ridge, out=np.ones(len(used)), where=ridge > 0)
    active *= min(1.0, n_rows * lanes.n_outputs / (2 * float(active @ used) or 1.0))
    means = (by_unit(v) / count for v in (score * score, active, np.log(scale)))
    return Scores(size, *means)
