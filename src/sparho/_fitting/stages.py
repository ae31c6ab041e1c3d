"""The settings of a fit, and the stages of the search that they call for."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .._criteria import FoldLosses, Nest, Workspace
from .._criteria.folds import Fold
from .._problem import Problem
from .._search import (
    CONVERGED,
    LASSO,
    Average,
    ManyPenalties,
    Member,
    OneStandardError,
    Search,
    add_ensemble_members,
    read_alpha_by,
    tune,
    tune_on_values,
    tune_variant,
)
from .history import compute_level_and_ratio
from .progress import open_search_bar


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """How to tune. Those without a comment are the estimators' parameters."""

    rule: str
    alpha_by: Any = None  # In the order of the features.
    feature_names: Any = None  # They label the effects of `alpha_by="feature"`.
    diverging_features: Any = ()  # The indices of unpenalised features that separate the rows of a training fold.
    references: Any = None  # The index of each feature's reference level, if X has factors.
    scoring: Callable[[Problem, list[Fold]], FoldLosses] | None = None
    max_iter: int
    tol: float
    max_time: float | None
    deadline: float = math.inf  # The `time.monotonic()` at which `max_time` is up.
    n_jobs: int | None = 1
    progress: str | None = None  # The title of a progress bar, if there is to be one.

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


def run_stages(
    workspace: Workspace, nest: Nest, settings: Settings, losses: FoldLosses | None
) -> tuple[Search, ManyPenalties | None, Average | None]:
    """The stages that the settings call for. Each runs if those before it converged."""
    _check_rule(settings, workspace.solver.n_lanes)
    layout, alpha_map, many, average = workspace.form.layout, None, None, None
    if settings.alpha_by is not None:
        alpha_map = read_alpha_by(settings.alpha_by, layout, settings.feature_names)
    members: list[Member] = []
    spreads = settings.rule == "average" and layout.penalty.l1_share is None and not layout.variant
    with open_search_bar(settings.progress) as callback:
        budget: Any = dict(n_iter=settings.max_iter, callback=callback, deadline=settings.deadline)
        search = tune(workspace, ray=LASSO if spreads else None, **budget)
        if spreads and search.status in CONVERGED:
            search.run(partial(add_ensemble_members, search, members))
        if alpha_map is not None:
            many = ManyPenalties(search, alpha_map, nest)
            if search.status in CONVERGED:
                members = members or [Member.from_best_record(search)]
                search.run(many.run)
                members += many.members
        if losses is not None:
            search = tune_on_values(search, losses)
        if layout.variant:
            hp, members = search.best.hyperparam, []
            search = tune_variant(search, hp, compute_level_and_ratio(hp, workspace.paired)[0])
        if settings.rule == "1se" and search.status in CONVERGED:
            search.run(OneStandardError(search).locate)
        if settings.rule == "average" and search.status in CONVERGED:
            search.run((average := Average(search, members)).run)
    return search, many, average if search.status in CONVERGED else None


def _check_rule(settings: Settings, n_folds: int) -> None:
    if not isinstance(rule := settings.rule, str) or rule not in ("min", "1se", "average"):
        raise ValueError(f'rule must be "min", "1se" or "average", not {rule!r}')
    if rule == "1se" and n_folds < 2:
        raise ValueError('rule="1se" needs at least two folds in cv to measure a standard error, but has one')
    if rule == "average" and settings.scoring is not None:
        raise ValueError(
            'rule="average" weighs fits by the likelihood of the validation rows, which a score does not give; '
            "leave scoring at None"
        )
