"""The outer search over log α: a scan for the basin, then HOAG."""

from .alpha_by import AlphaMap, read_alpha_by
from .api import grad_search, hoag_search, outer_objective
from .average import Average
from .descent import Iteration, run_hoag
from .evidence import convert_weight_to_shrinkage
from .many import ManyPenalties
from .members import Member
from .one_se import OneStandardError
from .options import Options
from .results import CONVERGED, IterationRecord, SearchResult, join_results
from .rule import Point
from .search import Search
from .spread import LASSO, add_ensemble_members
from .tune import tune
from .values import tune_on_values
from .varied import tune_variant

__all__ = [
    "CONVERGED",
    "LASSO",
    "AlphaMap",
    "Average",
    "Iteration",
    "IterationRecord",
    "ManyPenalties",
    "Member",
    "OneStandardError",
    "Options",
    "Point",
    "Search",
    "SearchResult",
    "add_ensemble_members",
    "convert_weight_to_shrinkage",
    "grad_search",
    "hoag_search",
    "join_results",
    "outer_objective",
    "read_alpha_by",
    "run_hoag",
    "tune",
    "tune_on_values",
    "tune_variant",
]
