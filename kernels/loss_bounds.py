"""What the penalty and the curvatures say about the rest of the path."""

import math

from .jit import Floats, kernel


@kernel
def sum_decrease_bounds(
    l1: Floats, l2: Floats, curvatures: Floats, coef: Floats, scale: Floats, loss: float
) -> tuple[float, float, bool]:
    """Over the penalised variables with a curvature h > 0, for a row of `coef` in each fold.

    Returns Σ (l1 + l2·max|β|)²/2h; the sum of the ratios min(√(2·loss·h)/l1, h/l2) that are under 1; and whether
    all coefficients are non-zero. One row of `scale` may serve all folds.
    """
    gain_sum = ratio_sum = 0.0
    is_full = True
    for v in range(len(curvatures)):
        curvature = curvatures[v]
        if not (curvature > 0 and l1[v] + l2[v] > 0):
            continue
        max_beta = 0.0
        for fold in range(len(coef) if is_full or l2[v] > 0 else 0):
            fold_scale = scale[fold if len(scale) > 1 else 0, v]
            is_full &= coef[fold, v] != 0
            if fold_scale > 0:
                max_beta = max(abs(coef[fold, v]) / fold_scale, max_beta)
        max_gradient = l1[v] + l2[v] * max_beta
        gain_sum += max_gradient * max_gradient / (2 * curvature)
        if 2 * loss * curvature < l1[v] * l1[v] or curvature < l2[v]:
            ratio_sum += min(curvature / l2[v], math.sqrt(2 * loss * curvature) / l1[v])
    return gain_sum, ratio_sum, is_full
