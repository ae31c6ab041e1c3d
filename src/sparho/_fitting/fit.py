"""The one fit: from a problem, its folds and frozen settings to a frozen result. It knows no estimator."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from joblib import effective_n_jobs
from threadpoolctl import threadpool_limits

from .._criteria import FoldLosses, Nest, VariedWorkspace, Workspace, create_inner_workspaces
from .._criteria.base import BUILT_IN
from .._criteria.cross_val import create_validation_workspace
from .._criteria.folds import Fold
from .._criteria.rows import SolvedOnRows
from .._kernels.jit import Floats
from .._penalties import Hyperparam
from .._problem import Problem
from .._search import (
    Average,
    Search,
    SearchResult,
    convert_weight_to_shrinkage,
)
from .._solver import NO_SOLUTION, are_components_affordable
from .._threads import SERIAL, Threads
from .block_ridge import BlockRidge, find_ridge_blocks
from .components import Components
from .contrasts import compute_contrasts
from .out_of_fold import predict_out_of_fold
from .result import Fit
from .stages import Settings, run_stages

_SMALL = 10**6  # With fewer entries in X, a call for each fold costs more than threads gain.
_GRACE = 1.0  # The refit may go on after `max_time` for half as long again, and at least for these seconds.


def find_components(problem: Problem, settings: Settings) -> Components | None:
    """Many penalties and scorers need the features themselves."""
    if settings.alpha_by is not None or settings.scoring is not None:
        return None
    return (
        Components.of(problem) if are_components_affordable(problem.matrix, settings.seconds_left) else None
    )


def fit_problem(problem: Problem, folds: list[Fold], settings: Settings) -> Fit:
    """Choose the penalty on the folds, then fit all rows."""
    if blocks := find_ridge_blocks(problem, folds, settings):
        [fit] = BlockRidge(problem, folds, blocks, settings).fit(problem.y + problem.form.centre)
        return (
            fit if problem.offset is None else replace(fit, held_out=fit.held_out + np.ravel(problem.offset))
        )
    if components := find_components(problem, settings):
        fit = _fit_rows(components.problem, folds, replace(settings, references=None))
        share = (components.shares > 0) * np.asarray(fit.selection_share).max()
        return replace(fit, search=components.restore_features(fit.search), selection_share=share)
    return _fit_rows(problem, folds, settings)


def _fit_rows(problem: Problem, folds: list[Fold], settings: Settings) -> Fit:
    with open_workspace(problem, folds, settings) as (workspace, nest):
        losses = None if settings.scoring is None else settings.scoring(problem, folds)
        fit = fit_workspace(workspace, nest, settings, losses)
    return replace(fit, held_out=predict_out_of_fold(problem, folds, workspace.kept))


@contextmanager
def open_workspace(
    problem: Problem, folds: list[Fold], settings: Settings
) -> Iterator[tuple[Workspace, Nest]]:
    """The workspace of the folds, in which `settings.diverging_features` have a penalty factor of 1."""
    fold_problem = problem
    if len(settings.diverging_features):
        factors = np.array(problem.penalty.factors)
        factors[settings.diverging_features] = 1.0
        penalty = replace(problem.penalty, factors=factors)
        fold_problem = replace(problem, design=problem.matrix, penalty=penalty)
    with _open_threads(settings.n_jobs, problem.matrix.size) as threads:
        workspace = create_validation_workspace(
            fold_problem, folds, problem.datafit, BUILT_IN, threads, settings.seconds_left
        )
        workspace.has_prior = workspace.classifies
        if isinstance(workspace, SolvedOnRows):
            workspace.refit_problem = problem
        yield workspace, partial(create_inner_workspaces, fold_problem, folds, threads)


def fit_workspace(
    workspace: Workspace,
    nest: Nest,
    settings: Settings,
    losses: FoldLosses | None = None,
    refits: bool = True,
) -> Fit:
    """The same on a new workspace, which is left with the factors and each fold's solution of the chosen penalty.

    `losses` are those of `scoring`. Unless it `refits`, the result has no coefficients.
    """
    search, many, average = run_stages(workspace, nest, settings, losses)
    refit_by = max(settings.deadline, time.monotonic()) + max(_GRACE, (settings.max_time or 0.0) / 2)
    solution = NO_SOLUTION if not refits else average.refit(settings.tol, refit_by) if average else None
    result = search.result(settings.tol, refit_by, solution)
    form, variables = workspace.form, workspace.kept
    coefs = variables.reshape(len(variables), len(form.centre), -1)[..., :-1]
    if settings.references is not None:
        coefs = compute_contrasts(coefs, settings.references)
    hp, gamma = _split_hyperparam(search, result.best_hyperparam)
    each = hp
    if many is not None:
        shape = workspace.factors.whole if workspace.factors else np.ones(form.layout.n_units)
        each = np.multiply.outer(hp, shape)
        if gamma is None:
            result = _replace_best_hyperparam(result, search.best.iteration, each)
    return Fit(
        result,
        *form.layout.penalty.shares(each),
        gamma=gamma,
        plain=hp,
        selection_share=(coefs != 0).any(axis=1).sum(axis=0) / len(variables),
        effects=many.effects if many else None,
        shrinkage=convert_weight_to_shrinkage(many.weight) if many else None,
        members=_tabulate_members(average) if average else None,
    )


def _split_hyperparam(search: Search, hp: Hyperparam) -> tuple[Hyperparam, float | None]:
    """The plain penalty's hyperparameter, and a variant's γ."""
    return search.workspace.split(hp) if isinstance(search.workspace, VariedWorkspace) else (hp, None)


def _replace_best_hyperparam(result: SearchResult, iteration: int, hp: Hyperparam) -> SearchResult:
    history = list(result.history)
    history[iteration] = replace(history[iteration], hyperparam=hp)
    return replace(result, best_hyperparam=hp, history=tuple(history))


def _tabulate_members(average: Average) -> dict[str, Floats]:
    form, rows = average.search.workspace.form, []
    for member, weight in zip(average.members, average.weights, strict=True):
        alpha, ratio, _ = form.layout.penalty.shares(_split_hyperparam(average.search, member.hp)[0])
        power = form.standardize if member.standardize is None else member.standardize
        loss = member.value - member.alpha_prior
        rows.append((weight, alpha, ratio, power, member.factors.weight if member.factors else 0.0, loss))
    names = "weight", "alpha", "l1_ratio", "standardize", "alpha_by", "mean_loss"
    return dict(zip(names, np.array(sorted(rows, reverse=True)).T, strict=True))


@contextmanager
def _open_threads(n_jobs: int | None, size: int) -> Iterator[Threads]:
    if size < _SMALL or (count := effective_n_jobs(n_jobs)) == 1:
        yield SERIAL
    else:
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(count) as executor:
            yield Threads(executor)
