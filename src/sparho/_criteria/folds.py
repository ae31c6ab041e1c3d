"""Folds as users give them, checked and turned into row indices, and K-fold."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.jit import Floats, Ints
from .._problem import Problem
from .runs import pack, unpack

Fold = tuple[Ints, Ints]

_PLAIN = 64  # Folds that are read as they come. Later ones are packed until it is known that all will fit.


def read_fold(fold: Any, k: int) -> tuple[Any, Any]:
    """A private copy of fold k, as index arrays or masks."""
    if not isinstance(fold, Iterable) or len(pair := tuple(np.array(rows) for rows in fold)) != 2:
        raise ValueError(f"folds (cv) must be (train, validation) pairs, but fold {k} is not")
    for name, rows in zip(("training", "validation"), pair, strict=True):
        if not rows.size or (rows.dtype == bool and not rows.any()):
            raise ValueError(f"fold {k} of cv has no {name} rows")
        if rows.ndim != 1 or rows.dtype.kind not in "biu":
            raise ValueError(f"the {name} rows of fold {k} must be integer indices or a boolean mask")
    return pair[0], pair[1]


def read_folds(
    folds: Iterable[Any], check_count: Callable[[int], None] = lambda count: None
) -> tuple[tuple[Any, Any], ...]:
    """`read_fold` of each (train, validation) pair.

    A generator does not tell its length, so `check_count` is called with the number of folds so far.
    """
    if not isinstance(folds, Iterable):
        raise TypeError(f"folds must be (train, validation) pairs, not {folds!r}; see CrossVal.kfold")
    pairs, entries = [], 0
    for k, fold in enumerate(folds):
        pair = read_fold(fold, k)
        entries += int(sum(np.count_nonzero(rows) if rows.dtype == bool else len(rows) for rows in pair))
        check_count(k + 1)
        _checks.check_index_size(k + 1, entries // (k + 1))
        pairs.append(pair if k < _PLAIN else (pack(pair[0]), pack(pair[1])))
    if not pairs:
        raise ValueError("folds (cv) is empty; a generator can be used only once")
    return tuple((unpack(train), unpack(validation)) for train, validation in pairs)


def read_fold_indices(rows: Any, n: int, k: int) -> Ints:
    """One side of fold k, checked against n rows."""
    if rows.dtype == bool:
        if len(rows) != n:
            raise ValueError(f"fold {k} of cv has a mask of length {len(rows)}, but X has {n} rows")
        return np.flatnonzero(rows)
    rows = rows.astype(np.int64, copy=False)
    if rows.view(np.uint64).max() >= n:  # Negative indices become huge.
        raise ValueError(
            f"fold {k} of cv has the row index {rows[(rows < 0) | (rows >= n)][0]}, out of range for {n} rows"
        )
    return rows


def check_folds(pairs: Sequence[tuple[Any, Any]], problem: Problem) -> list[Fold]:
    """The `require_informative_folds` among those that `read_folds` gave, as checked indices."""
    n = problem.n_samples
    return require_informative_folds(
        ((read_fold_indices(a, n, k), read_fold_indices(b, n, k)) for k, (a, b) in enumerate(pairs)), problem
    )


def require_informative_folds(given: Iterable[Fold], problem: Problem) -> list[Fold]:
    """`telling`, which must leave some."""
    if folds := filter_degenerate_folds(given, problem):
        return folds
    if problem.survival:
        raise ValueError("no fold of cv has events on both sides, so y has too few to tune alpha on")
    if problem.datafit.events(problem.y) is not None:
        raise ValueError(
            f"no fold of cv can be used: each trains on {problem.datafit.eventless}, or validates on that or on no "
            "sample_weight. At least one fold needs weighted rows with y > 0 on both sides"
        )
    raise ValueError(
        "no fold of cv can be used: each has no sample_weight on one side"
        + ", or trains on one class only" * (problem.datafit.classes(problem.y) is not None)
    )


def filter_degenerate_folds(given: Iterable[Fold], problem: Problem) -> list[Fold]:
    """The folds without those that no α could change.

    A validation row whose class is missing from its training rows has an infinite loss at every α, so it is
    left out. So is a fold with no weight to train on or to validate on, or with one class or no events to
    train on. If the remaining folds validate on no events, none is left.
    """
    weights, classes = problem.weights, problem.datafit.classes(problem.y)
    events = problem.datafit.events(problem.y)
    events = None if events is None else events & (weights > 0)
    folds, all_weighted = [], weights.all()
    for train, validation in given:
        if classes is not None:
            seen = np.bincount(classes[train], weights[train], classes.max() + 1) > 0
            validation = validation[seen[classes[validation]] & (seen.sum() > 1)]
        if events is not None and not events[:, train].any(axis=1).all():
            continue
        if len(validation) and (all_weighted or (weights[train].any() and weights[validation].any())):
            folds.append((train, validation))
    if events is not None and not any(events[:, rows].any() for _, rows in folds):
        return []
    return folds


def _compute_fold_bounds(n: int, k: int) -> list[int]:
    """The k + 1 bounds that cut n places into k runs, of which the first n % k are longer by one."""
    return [i * (n // k) + min(i, n % k) for i in range(k + 1)]


def find_validation_folds(places: Ints, n: int, k: int) -> Ints:
    """The fold that validates on each of these rows, in ``k_folds(n, k)``."""
    return np.searchsorted(_compute_fold_bounds(n, k)[1:], places, side="right")


def create_k_folds(
    n: int, k: int, shuffle: bool = False, random_state: Any = None, classes: Ints | None = None
) -> list[Fold]:
    """k folds of nearly equal size, and of nearly equal shares of each class if `classes` is given.

    Unless shuffled, they are those of scikit-learn's KFold(k) or StratifiedKFold(k).
    """
    if _checks.check_integer(k, "k (the number of folds)", 2) > _checks.check_integer(
        n, "n (the number of rows)", 1
    ):
        raise ValueError(f"there are more folds than rows: k={k} but n={n}")
    _checks.check_index_size(k, n)
    places = np.arange(n)
    if classes is None and not shuffle:
        return [
            (np.concatenate([places[:lo], places[hi:]]), places[lo:hi])
            for lo, hi in pairwise(_compute_fold_bounds(n, k))
        ]
    fold = np.empty(n, np.int64)
    order = np.random.default_rng(random_state).permutation(n) if shuffle else places
    if classes is None:
        fold[order] = find_validation_folds(places, n, k)
    elif shuffle:
        fold[order[np.argsort(classes[order], kind="stable")]] = places % k
    else:
        fold = _assign_stratified_folds(classes, k)
    return create_folds(fold, k)


def _assign_stratified_folds(strata: Ints, k: int) -> Ints:
    """The fold that validates on each row, as in StratifiedKFold(k): its part of a stratum is a run of that stratum."""
    rows = np.arange(len(strata))
    first_rows = np.full(strata.max() + 1, len(strata))
    np.minimum.at(first_rows, strata, rows)
    order = np.argsort(first_rows[strata], kind="stable")
    fold = np.empty(len(strata), np.int64)
    fold[order] = np.sort(first_rows[strata[order]] * k + rows % k) % k
    return fold


def create_folds(fold: Ints, k: int) -> list[Fold]:
    """From the index of the fold that validates on each row."""
    return [((~held).nonzero()[0], held.nonzero()[0]) for held in fold == np.arange(k)[:, None]]


def create_survival_folds(problem: Problem, k: int, groups: Ints | None = None) -> list[Fold]:
    """k folds that are balanced on events, strata and times. Runs of rows would not do for data sorted by time."""
    assert problem.survival is not None
    groups = np.arange(problem.n_samples) if groups is None else groups
    return balance_group_folds(problem, k, groups, problem.survival.sets.moment)


def balance_group_folds(problem: Problem, k: int, groups: Ints, sort_key: Ints | int = 0) -> list[Fold]:
    """k folds that keep the rows of each of the numbered `groups` together, and are balanced on events.

    The groups are sorted by their events, their size and their largest `sort_key`, and assigned in serpentine order.
    """
    _checks.check_index_size(k, problem.n_samples)
    is_weighted = problem.weights > 0
    event_counts = np.bincount(groups, problem.datafit.events(problem.y)[0] & is_weighted)
    sizes = np.bincount(groups, is_weighted)
    group_keys = np.zeros(len(sizes), np.int64)
    np.maximum.at(group_keys, groups, sort_key * is_weighted)
    fold = _assign_in_serpentine_order(np.lexsort((group_keys, -sizes, -event_counts)), k)
    return create_folds(fold[groups], k)


def assign_folds_by_target(values: Floats, weights: Floats, k: int) -> Ints:
    """The fold that validates on each row, so that all folds have the same distribution of `values`.

    Runs of rows within strata would not do: if the rows are sorted by a predictor, those are sorted by their residuals.
    """
    return _assign_in_serpentine_order(np.argsort(np.where(weights > 0, -values, np.inf), kind="stable"), k)


def _assign_in_serpentine_order(order: Ints, k: int) -> Ints:
    """The folds 0, ..., k - 1, k - 1, ..., 0 and so on, for the items in this `order`."""
    cycle = np.arange(len(order)) % (2 * k)
    fold = np.empty(len(order), np.int64)
    fold[order] = np.minimum(cycle, 2 * k - 1 - cycle)
    return fold
