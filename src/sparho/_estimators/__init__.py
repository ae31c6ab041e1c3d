"""scikit-learn estimators over one shared fit."""

import inspect

from .._fitting.path import Path
from .._genotypes.genotypes import Genotypes, hstack
from .._genotypes.plink import read_bed
from .classification import LogisticRegressionHO
from .docstrings import build_docstring
from .glm import GammaRegressorHO, NegativeBinomialRegressorHO, PoissonRegressorHO, TweedieRegressorHO
from .least_squares import ElasticNetHO, LassoHO
from .regression import GroupLassoHO, MultiTaskLassoHO
from .robust import HuberRegressorHO, QuantileRegressorHO
from .sklearn_arguments import add_argument_advice
from .survival import CoxRegressionHO

__all__ = [
    "CoxRegressionHO",
    "ElasticNetHO",
    "GammaRegressorHO",
    "Genotypes",
    "GroupLassoHO",
    "HuberRegressorHO",
    "LassoHO",
    "LogisticRegressionHO",
    "MultiTaskLassoHO",
    "NegativeBinomialRegressorHO",
    "Path",
    "PoissonRegressorHO",
    "QuantileRegressorHO",
    "TweedieRegressorHO",
    "hstack",
    "read_bed",
]

Genotypes.__module__ = Path.__module__ = "sparho"

for _name in [name for name in __all__ if name.endswith("HO")]:
    _estimator = globals()[_name]
    _estimator.__doc__ = build_docstring(_estimator)
    _estimator.__init__ = add_argument_advice(_estimator.__init__)
    for _method_name, _method in inspect.getmembers_static(_estimator, inspect.isfunction):
        if _method.__module__.startswith(__name__) and not _method_name.startswith("_"):
            _method.__qualname__ = _method_name  # A TypeError then names no private base class.
    _estimator.__module__ = "sparho"  # Pickles then use the public name, and survive a move of files.
