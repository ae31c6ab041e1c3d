"""From an estimator's `cv` to its folds."""

from collections.abc import Iterable
from functools import partial
from hashlib import sha256
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config

from .. import _checks
from .._criteria.folds import (
    Fold,
    assign_folds_by_target,
    balance_group_folds,
    check_folds,
    create_folds,
    create_k_folds,
    create_survival_folds,
    read_folds,
    require_informative_folds,
)
from .._criteria.row_order import find_ordering_columns, project_rows, sample_rows
from .._design import Design
from .._kernels.jit import Floats, Ints
from .._problem import Problem
from .._solver import prefers_moments
from .._warnings import warn

#: How the folds were made, as `summary()` prints it.
CONTIGUOUS = "contiguous runs of rows"
ORDERED_BY_TARGET = "stratified by the rank of y, because the rows are ordered by y"
_BY_GROUP = "by group"
_AS_GIVEN = "as given in cv"


class Split(NamedTuple):
    folds: list[Fold]
    description: str


def make_folds(cv: Any, problem: Problem, X: Any, y: Any, groups: Any) -> Split:
    """The usable folds. `cv` is a number of default folds, or is read as in scikit-learn."""
    row_count = problem.n_samples
    if not _is_fold_count(cv):
        splitter = make_splitter(cv, row_count, groups)
        labels = y["event"] if problem.survival else y  # A stratified splitter can use the events.
        return Split(_run_splitter(splitter, problem, X, labels, groups), _AS_GIVEN)
    fold_count = _read_fold_count(cv, row_count)
    codes = None if groups is None else _encode_groups(groups, row_count)
    if codes is not None:
        fold_count = min(fold_count, int(codes.max()) + 1)
    _check_size(problem, fold_count)
    if problem.survival:
        folds = create_survival_folds(problem, fold_count, codes)
        split = Split(folds, "balanced on events and times" + (", by group" if codes is not None else ""))
    elif codes is None:
        split = _split_rows(problem, y, fold_count)
    else:
        split = _split_groups(problem, y, codes, fold_count)
    return split._replace(folds=require_informative_folds(split.folds, problem))


def _split_rows(problem: Problem, y: Any, fold_count: int) -> Split:
    row_count, weights = problem.n_samples, problem.weights
    if (classes := _encode_classes(problem, y)) is not None:
        return Split(create_k_folds(row_count, fold_count, classes=classes), "stratified by class")
    targets = problem.y.T  # Less any offset, if the loss is one of residuals.
    if columns := _find_ordering_targets(problem.matrix, targets):
        fold = assign_folds_by_target(targets[:, columns[0]], weights, fold_count)
        return Split(create_folds(fold, fold_count), ORDERED_BY_TARGET)
    if has_zeros_and_events(problem):
        is_event = problem.datafit.events(problem.y)[0] & (weights > 0)
        return Split(
            create_k_folds(row_count, fold_count, classes=is_event.astype(np.int64)), "stratified on y > 0"
        )
    return Split(create_k_folds(row_count, fold_count), CONTIGUOUS)


def _find_ordering_targets(design: Design, targets: Floats) -> list[int]:
    sample = sample_rows(design.n)
    return find_ordering_columns(
        targets[sample], design.weights[sample], partial(project_rows, design, sample)
    )


def group_targets_by_folds(cv: Any, groups: Any, design: Design, targets: Floats) -> list[list[int]]:
    """The columns of `targets`, in sets whose members would get the same folds if each were fitted alone."""
    ordered: set[int] = set()
    if _is_fold_count(cv) and groups is None:
        ordered = set(_find_ordering_targets(design, targets))
    columns_by_folds: dict[bytes, list[int]] = {}
    for column, values in enumerate(targets.T):
        key = b""
        if column in ordered:
            fold_count = _read_fold_count(cv, len(values))
            key = sha256(assign_folds_by_target(values, design.weights, fold_count)).digest()
        columns_by_folds.setdefault(key, []).append(column)
    return list(columns_by_folds.values())


def _encode_classes(problem: Problem, y: Any) -> Ints | None:
    """Like scikit-learn's splitters, this goes by the labels as given. The problem keeps only the weighted ones."""
    classes = problem.datafit.classes(problem.y)
    return classes if classes is None or problem.weights.all() else np.unique(y, return_inverse=True)[1]


def has_zeros_and_events(problem: Problem) -> bool:
    events = problem.datafit.events(problem.y)
    return events is not None and not events.all()


def _split_groups(problem: Problem, y: Any, groups: Ints, fold_count: int) -> Split:
    if has_zeros_and_events(problem):
        return Split(balance_group_folds(problem, fold_count, groups), "balanced on y > 0, by group")
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    if (classes := _encode_classes(problem, y)) is None:
        return Split(list(GroupKFold(fold_count).split(groups, groups=groups)), _BY_GROUP)
    folds = StratifiedGroupKFold(fold_count).split(groups, classes, groups)
    return Split(list(folds), "stratified by class, by group")


def _run_splitter(splitter: Any, problem: Problem, X: Any, y: Any, groups: Any) -> list[Fold]:
    if hasattr(splitter, "get_n_splits"):
        _check_size(problem, splitter.get_n_splits(X, y, groups))
    return check_folds(read_folds(splitter.split(X, y, groups), partial(_check_size, problem)), problem)


def get_min_fold_count(cv: Any, n: int) -> int:
    """The number of folds as far as `cv` tells it without the data. `make_folds` refuses a bad `cv`."""
    stated = 5 if cv is None else len(cv) if isinstance(cv, list | tuple) else getattr(cv, "n_splits", cv)
    return int(stated) if isinstance(stated, Integral) and int(stated) <= n else 1


def count_held_out_rows(folds: list[Fold], weights: Floats) -> list[int]:
    """The number of rows with weight that each fold validates on."""
    return [int(np.count_nonzero(weights[rows])) for _, rows in folds]


class _Listed:
    """A splitter for folds that are given as they are. It reads them one at a time."""

    def __init__(self, folds: Iterable[Any]) -> None:
        self.folds = folds

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[Any]:
        return self.folds


class _Ungrouped:
    """A splitter that is not shown the groups."""

    def __init__(self, splitter: Any) -> None:
        self.splitter = splitter

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[Any]:
        return self.splitter.split(X, y)


def make_splitter(cv: Any, n: int, groups: Any) -> Any:
    """`cv` as a scikit-learn splitter for n rows. A number gives folds that ignore y."""
    # Imported here because it brings in sklearn.metrics, which the default folds do not need.
    from sklearn import model_selection

    if groups is not None:
        _check_groups(groups, n)
    # Under routing, `groups` comes unasked, and may be meant for outer folds only.
    routed = get_config()["enable_metadata_routing"]
    if _is_fold_count(cv):
        k = _read_fold_count(cv, n)
        if groups is None or (codes := _encode_groups(groups, n)) is None:
            return model_selection.KFold(k)
        return model_selection.GroupKFold(min(k, int(codes.max()) + 1))
    if isinstance(cv, str | type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f"cv must be a number of folds, a splitter or (train, validation) pairs, not {cv!r}")
    if hasattr(cv, "split"):
        ignores = (
            routed
            and hasattr(cv, "get_metadata_routing")
            and not cv.get_metadata_routing().consumes("split", ["groups"])
        )
        return _Ungrouped(cv) if ignores and groups is not None else cv
    if groups is not None and not routed:
        warn("groups is ignored, because cv lists the folds themselves")
    return _Listed(cv)


def describe_splitter(cv: Any, splitter: Any) -> str:
    """The description of the folds of `splitter`, which `make_splitter` made from `cv`."""
    from sklearn.model_selection import GroupKFold

    if not _is_fold_count(cv):
        return _AS_GIVEN
    return _BY_GROUP if isinstance(splitter, GroupKFold) else CONTIGUOUS


def _check_groups(groups: Any, n: int) -> None:
    if np.shape(groups)[:1] != (n,):
        raise ValueError(f"groups has shape {np.shape(groups)}, but must have one label for each of {n} rows")


def _encode_groups(groups: Any, n: int) -> Ints | None:
    """A number for each row's group, or None if routing has brought only one."""
    _check_groups(groups, n)
    if np.prod(np.shape(groups)) != n:
        raise ValueError(f"groups has shape {np.shape(groups)}; combine its columns into one label")
    labels = np.asarray(groups, dtype=object).ravel()  # As strings, a NaN would become a group.
    if (codes := _checks.encode_labels(labels, "groups")[1]).any():
        return codes
    if not get_config()["enable_metadata_routing"]:
        raise ValueError("groups has only one label, so no fold can hold it out")
    warn("groups has only one label here, so its rows are split between the folds")
    return None


def _check_size(problem: Problem, k: int) -> None:
    n, p = problem.n_samples, problem.n_features
    _checks.check_index_size(k, n)
    _checks.check_state_size(k, len(problem.y), n, p, on_rows=not prefers_moments(problem, k))


def _is_fold_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def _read_fold_count(cv: Any, n: int) -> int:
    k = 5 if cv is None else _checks.check_integer(cv, "cv", 2)
    if k > n:
        raise ValueError(f"there are more folds than rows: cv={k}, but X has n_samples={n}")
    return k
