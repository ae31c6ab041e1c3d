"""Checks of arguments, whose errors name the argument and the cause."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._kernels.jit import Floats, Ints

#: Bytes. A job whose state for all folds, or whose row indices, would exceed this is refused.
STATE_LIMIT = 8 * 2**30
_MAX_LISTED_COLUMNS = 1000  # Bounds the size of a message about wide data.


def get_column_label(names: Any, index: int) -> str:
    """The column's quoted name, or else its label or index."""
    label = index if names is None else names[index]
    return repr(str(label)) if isinstance(label, str) else str(label)


def format_row_count(count: int) -> str:
    return "1 row" if count == 1 else f"{count} rows"


def format_list(items: Sequence[str], total_count: int, separator: str = ", ") -> str:
    """`items`, which are the first of `total_count`, and the number of the others."""
    omitted_count = total_count - len(items)
    return separator.join([*items, f"and {omitted_count} more"] if omitted_count else items)


def format_column_counts(row_counts: Ints, names: Any = None) -> str:
    """Each column whose entry in `row_counts` is not 0, with that count."""
    indices = np.flatnonzero(row_counts).tolist()
    items = [
        f"column {get_column_label(names, j)} ({format_row_count(row_counts[j])})"
        for j in indices[:_MAX_LISTED_COLUMNS]
    ]
    return format_list(items, len(indices))


def _locate_entries(mask: Any, names: Any = None) -> str:
    """The end of a message about the entries that are true in `mask`."""
    if mask.ndim == 2:
        return (
            f" in {format_column_counts(mask.sum(axis=0), names)}, first at index {mask.any(axis=1).argmax()}"
        )
    if mask.ndim == 1:
        return f" in {mask.sum()} of {len(mask)} entries, first at index {mask.argmax()}"
    return ""


def is_missing(value: Any) -> bool:
    """Whether `value` is None, or does not equal itself, as NaN, NaT and pandas' NA do not."""
    if value is None:
        return True
    is_equal = value == value
    return not (isinstance(is_equal, bool | np.bool_) and is_equal)


def normalize_booleans(array: Any) -> Any:
    """`array` with every True stored as the byte 1. It is copied only if it has another nonzero byte.

    NumPy treats any nonzero byte as True, but sorting, hashing and the kernels read the byte itself.
    """
    if array.dtype == np.bool_ and np.asarray(array).view(np.uint8).max(initial=0) > 1:
        return array.view(np.uint8) != 0
    return array


def convert_to_floats(array: Any) -> Floats:
    """`array` as float64, with NaN for pandas' NA, which NumPy does not convert."""
    try:
        return np.asarray(array, dtype=np.float64)
    except TypeError:
        entries = [np.nan if np.ndim(entry) == 0 and is_missing(entry) else entry for entry in array.flat]
        return np.fromiter(entries, object).astype(np.float64).reshape(array.shape)


def to_float64(values: ArrayLike, name: str) -> Floats:
    """`values` as float64, without a copy if they already are."""
    try:
        values = np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be an array, with rows of equal length: {error}") from error
    if values.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations; convert them to numbers in a unit of your choice")
    if np.iscomplexobj(values):
        raise ValueError(f"Complex data not supported: {name} has complex values")
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked (missing) values{_locate_entries(np.ma.getmaskarray(values))}")
    try:
        return convert_to_floats(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers only: {error}") from error


def check_finite(values: ArrayLike, name: str, column_names: Any = None) -> Floats:
    array = to_float64(values, name)
    if not np.isfinite(array).all():
        raise ValueError(
            f"{name} contains NaN or infinity{_locate_entries(~np.isfinite(array), column_names)}"
        )
    return array


def check_non_negative(array: Floats, name: str) -> Floats:
    if not (array >= 0).all():
        raise ValueError(f"{name} must not be negative or NaN, but contains {array.min()}")
    return array


def check_shape(array: Floats, shape: tuple[int, ...], name: str, reason: str) -> Floats:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but must have shape {shape}: {reason}")
    return array


def check_positive_number(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}")
    return float(value)


def check_integer(value: Any, name: str, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def read_row_weights(sample_weight: ArrayLike | None, n: int) -> Floats:
    """The weights as shares of the largest, so that their scale reaches no sum or product."""
    if sample_weight is None:
        return np.ones(n)
    weights = check_non_negative(check_finite(sample_weight, "sample_weight"), "sample_weight")
    weights = np.full(n, weights) if weights.ndim == 0 else weights
    if not check_shape(weights, (n,), "sample_weight", "one weight for each row of X").any():
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero")
    return weights / weights.max()


def check_state_size(n_folds: int, n_outputs: int, n_rows: int, n_features: int, *, on_rows: bool) -> None:
    """Refuse, before allocating, a job whose coefficients, and if `select_rows` its residuals, cannot be held."""
    each = n_outputs * (48 * (n_features + 1) + 96 * n_rows * on_rows)
    if n_folds * each > STATE_LIMIT:
        fewer = "folds (cv)" if 2 * each <= STATE_LIMIT else "features, or classes or targets in y"
        raise MemoryError(
            f"{n_folds} fit(s) of {n_outputs} output(s) on {n_rows} rows and {n_features} features need "
            f"{n_folds * each / 2**30:.1f} GiB of memory, above the limit of {STATE_LIMIT >> 30} GiB; "
            f"use fewer {fewer}"
        )


def check_index_size(n_folds: int, n_rows: int) -> None:
    """Leave-one-out on many rows would run out of memory on the indices alone."""
    if (needed := 8 * n_folds * n_rows) > STATE_LIMIT:
        raise MemoryError(
            f"the row indices of {n_folds} folds of {n_rows} rows need {needed / 2**30:.1f} GiB of memory, "
            f"above the limit of {STATE_LIMIT >> 30} GiB; use fewer folds (cv)"
        )


def encode_labels(labels: Any, name: str) -> tuple[list[Any], Ints]:
    """The distinct labels, of any hashable type and in order of appearance, and each entry's index among them."""
    entries = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
    indices: dict[Any, int] = {}
    try:
        codes = np.array([indices.setdefault(label, len(indices)) for label in entries], dtype=np.int64)
    except TypeError as error:
        raise ValueError(f"{name} must be a flat sequence of labels: {error}") from error
    missing_codes = [index for label, index in indices.items() if is_missing(label)]
    if missing_codes:
        raise ValueError(
            f"{name} has a gap: the label is missing{_locate_entries(np.isin(codes, missing_codes))}"
        )
    return list(indices), codes
