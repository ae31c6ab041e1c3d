"""Numerical derivatives."""

import numpy as np

#: A relative duality gap at which differences of solutions are accurate.
TIGHT = 1e-11


def compute_central_differences(function, hp, step=1e-5):
    """The derivative of `function` in each entry of a positive `hp`, from steps of relative size `step`."""
    hp = np.asarray(hp, dtype=float)
    out = np.empty(hp.shape)
    for index in np.ndindex(hp.shape):
        move = np.zeros(hp.shape)
        move[index] = step * hp[index]
        out[index] = (function(hp + move) - function(hp - move)) / (2 * move[index])
    return out[()]


def compute_directional_slopes(criterion, problem, hp, step=1e-5):
    """A criterion's slope along one direction of log hp: by its hypergradient, and by central differences."""
    direction = hp * np.random.default_rng(0).uniform(0.5, 1.5, np.shape(hp))
    result = criterion.value_and_hypergrad(problem, hp, tol=TIGHT)
    assert result.converged
    assert np.shape(result.hypergrad) == np.shape(hp)
    below, above = (criterion.value(problem, hp + t * direction, tol=TIGHT) for t in (-step, step))
    return np.vdot(result.hypergrad, direction), (above - below) / (2 * step)
