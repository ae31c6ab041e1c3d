"""Criteria: what the search minimises."""

from .base import Criterion, CriterionResult
from .cross_val import CrossVal, HeldOutLogistic, HeldOutMSE
from .moments import MomentWorkspace
from .nesting import Nest, create_inner_workspaces
from .opening import open_workspace
from .sure import Sure
from .varied import VariedWorkspace
from .workspace import Evaluation, Factors, FoldLosses, Workspace

__all__ = [
    "Criterion",
    "CriterionResult",
    "CrossVal",
    "Evaluation",
    "Factors",
    "FoldLosses",
    "HeldOutLogistic",
    "HeldOutMSE",
    "MomentWorkspace",
    "Nest",
    "Sure",
    "VariedWorkspace",
    "Workspace",
    "create_inner_workspaces",
    "open_workspace",
]
