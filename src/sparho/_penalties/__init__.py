"""Penalties, each a partition of the coefficients into blocks and a map from hyperparameters to strengths."""

from .base import Hyperparam, Penalty
from .elastic_net import ElasticNet
from .group import GroupL1
from .l1 import L1, WeightedL1
from .layout import Layout
from .maps import Common, Given, PerLane, StrengthMap, create_maps_by_shape

__all__ = [
    "L1",
    "Common",
    "ElasticNet",
    "Given",
    "GroupL1",
    "Hyperparam",
    "Layout",
    "Penalty",
    "PerLane",
    "StrengthMap",
    "WeightedL1",
    "create_maps_by_shape",
]
