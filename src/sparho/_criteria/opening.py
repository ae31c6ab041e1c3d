"""From the arguments of a search to its workspace."""

from typing import Any

from .._problem import Problem
from .base import Criterion
from .cross_val import CrossVal
from .folds import create_k_folds, create_survival_folds
from .plugged import CustomWorkspace, Function
from .workspace import Workspace


def open_workspace(problem: Problem, criterion: Any, solver: Function, hypergrad: Function) -> Workspace:
    """With no criterion, five shuffled folds, stratified for a classifier and balanced on events for Cox."""
    for name, function in (("solver", solver), ("hypergrad", hypergrad)):
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {function!r}")
    if criterion is None and problem.survival:
        criterion = CrossVal(create_survival_folds(problem, 5))
    elif criterion is None:
        criterion = CrossVal(
            create_k_folds(problem.n_samples, 5, True, 0, problem.datafit.classes(problem.y))
        )
    method = getattr(criterion, "value_and_hypergrad", None)
    if method is None:
        raise TypeError(f"criterion must have the method value_and_hypergrad, but is {criterion!r}")
    if getattr(method, "__func__", None) is Criterion.value_and_hypergrad:
        return method.__self__.open(problem, (solver, hypergrad))
    return CustomWorkspace(problem, criterion, solver, hypergrad)
