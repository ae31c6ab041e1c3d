"""Losses, each written once as a function of the linear predictor."""

from .base import Loss
from .cox import CoxLoss
from .huber import HuberLoss
from .logistic import LogisticLoss
from .multinomial import MultinomialLoss
from .negative_binomial import NegativeBinomialLoss
from .poisson import PoissonLoss
from .quantile import QuantileLoss
from .squared import SquaredLoss
from .tweedie import GammaLoss, TweedieLoss

__all__ = [
    "CoxLoss",
    "GammaLoss",
    "HuberLoss",
    "LogisticLoss",
    "Loss",
    "MultinomialLoss",
    "NegativeBinomialLoss",
    "PoissonLoss",
    "QuantileLoss",
    "SquaredLoss",
    "TweedieLoss",
]
