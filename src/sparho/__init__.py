"""Tune the penalties of sparse linear models by gradient descent on the validation error."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._criteria import CriterionResult, CrossVal, HeldOutLogistic, HeldOutMSE, Sure
from ._losses import (
    CoxLoss,
    GammaLoss,
    HuberLoss,
    LogisticLoss,
    Loss,
    MultinomialLoss,
    NegativeBinomialLoss,
    PoissonLoss,
    QuantileLoss,
    SquaredLoss,
    TweedieLoss,
)
from ._penalties import L1, ElasticNet, GroupL1, WeightedL1
from ._precompile import precompile
from ._problem import Problem
from ._search import IterationRecord, SearchResult, grad_search, hoag_search, outer_objective
from ._solver import SolverResult, Work, implicit_forward, solve

if TYPE_CHECKING:
    from ._estimators import (
        CoxRegressionHO,
        ElasticNetHO,
        GammaRegressorHO,
        Genotypes,
        GroupLassoHO,
        HuberRegressorHO,
        LassoHO,
        LogisticRegressionHO,
        MultiTaskLassoHO,
        NegativeBinomialRegressorHO,
        Path,
        PoissonRegressorHO,
        QuantileRegressorHO,
        TweedieRegressorHO,
        hstack,
        read_bed,
    )
    from ._reporting.plots import plot_coefficients, plot_path, plot_search

__version__ = "0.1.0"

__all__ = [
    "L1",
    "CoxLoss",
    "CoxRegressionHO",
    "CriterionResult",
    "CrossVal",
    "ElasticNet",
    "ElasticNetHO",
    "GammaLoss",
    "GammaRegressorHO",
    "Genotypes",
    "GroupL1",
    "GroupLassoHO",
    "HeldOutLogistic",
    "HeldOutMSE",
    "HuberLoss",
    "HuberRegressorHO",
    "IterationRecord",
    "LassoHO",
    "LogisticLoss",
    "LogisticRegressionHO",
    "Loss",
    "MultiTaskLassoHO",
    "MultinomialLoss",
    "NegativeBinomialLoss",
    "NegativeBinomialRegressorHO",
    "Path",
    "PoissonLoss",
    "PoissonRegressorHO",
    "Problem",
    "QuantileLoss",
    "QuantileRegressorHO",
    "SearchResult",
    "SolverResult",
    "SquaredLoss",
    "Sure",
    "TweedieLoss",
    "TweedieRegressorHO",
    "WeightedL1",
    "Work",
    "grad_search",
    "hoag_search",
    "hstack",
    "implicit_forward",
    "outer_objective",
    "plot_coefficients",
    "plot_path",
    "plot_search",
    "precompile",
    "read_bed",
    "solve",
]

# Pickles then refer to classes by their public names, and survive a move of files.
for _name in __all__:
    if isinstance(globals().get(_name), type):
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> Any:
    """The estimators and their plots import scikit-learn, so they are loaded on first use."""
    if name in __all__:
        return getattr(
            import_module("._reporting.plots" if name.startswith("plot_") else "._estimators", __name__), name
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
