"""The coefficients of a factor's levels, relative to its reference level."""

import numpy as np

from .._kernels.jit import Floats, Ints

#: In place of the index of a reference, for a number or for a level without rows.
NO_REFERENCE = -1


def compute_contrasts(coef: Floats, references: Ints) -> Floats:
    """`coef`, whose last axis is the features, with each level's reference subtracted from it."""
    return coef - np.where(references == NO_REFERENCE, 0.0, coef[..., references])


def find_reference_levels(references: Ints) -> Ints:
    return np.flatnonzero(references == np.arange(len(references)))
