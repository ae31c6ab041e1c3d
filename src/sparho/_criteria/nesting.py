"""Inner folds, on which a fold can tune its own penalties without its validation rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._kernels.jit import Floats, Ints
from .._problem import Problem
from .._threads import Threads
from .base import BUILT_IN
from .cross_val import create_validation_workspace
from .folds import Fold, filter_degenerate_folds
from .workspace import Workspace

INNER = 4  # With the default five folds, the inner ones are the other four.
#: Folds are tuned together while they all train on this share of the rows of each. Leave-one-out is then five teams.
_COMMON = 0.81

#: Gives teams of folds, by their numbers, each with a workspace on rows that all of them train on.
Nest = Callable[[], Iterable[tuple[list[int], Workspace]]]


def assign_contiguous_folds(rows: Any, n: int) -> Any:
    """An inner fold for each row, in runs that keep neighbours together and still spread sorted classes."""
    return rows * INNER**2 // n % INNER


def create_inner_folds(
    folds: Sequence[Fold], weights: Floats, spare: Ints
) -> Iterator[tuple[list[int], list[Fold]]]:
    """Each team with its inner folds.

    Rows that the same fold holds out stay together, so these respect groups and strata as the outer folds do. Only
    with one or two of those are there no such parts, and then `spare` has each row's inner fold.
    """
    part = np.full(len(weights), len(folds))
    for k in reversed(range(len(folds))):
        part[folds[k][1]] = k
    for team, rows in _group_outer_folds(folds, weights):
        ranks = np.unique(part[rows], return_inverse=True)[1]
        inner = ranks % INNER if ranks.any() else spare[rows]
        sides = ((rows[inner != k], rows[inner == k]) for k in range(INNER))
        yield team, [(train, validation) for train, validation in sides if len(train) and len(validation)]


def _group_outer_folds(folds: Sequence[Fold], weights: Floats) -> Iterator[tuple[list[int], Ints]]:
    team, common, largest = list[int](), weights > 0, 0.0
    # Neighbouring folds may hold out one class.
    for k in sorted(range(len(folds)), key=lambda k: k % (INNER + 1)):
        own = (np.bincount(folds[k][0], minlength=len(weights)) > 0) & (weights > 0)
        if team and weights @ (common & own) < _COMMON * max(largest, float(weights @ own)):
            yield team, np.flatnonzero(common)
            team, common, largest = [], own, 0.0
        team.append(k)
        common, largest = common & own, max(largest, float(weights @ own))
    yield team, np.flatnonzero(common)


def create_inner_workspaces(
    problem: Problem, folds: Sequence[Fold], threads: Threads
) -> Iterator[tuple[list[int], Workspace]]:
    """A `Nest`, without the teams whose rows are too few to split."""
    spare = assign_contiguous_folds(np.arange(problem.n_samples), problem.n_samples)
    for team, inner in create_inner_folds(folds, problem.weights, spare):
        if inner := filter_degenerate_folds(inner, problem):
            yield team, create_validation_workspace(problem, inner, problem.datafit, BUILT_IN, threads)
