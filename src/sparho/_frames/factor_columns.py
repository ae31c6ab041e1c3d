"""A column of text or categories as its levels and the level index of each row."""

from collections import Counter
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .. import _checks
from .._kernels.jit import Ints
from .._warnings import warn
from .spellings import LevelIndex, compute_key, merge_spellings, warn_of_case_variants
from .text_columns import check_text

_MAX_LISTED_LEVELS = 10


class FactorColumn(NamedTuple):
    """A dictionary-encoded column."""

    name: Any
    values: list[Any]  # None of them is missing, and some may have no rows.
    codes: Ints  # Each row's index in `values`, or -1 if it is missing.
    row_counts: list[int]  # Of each value.
    is_text: bool  # Whether the dtype is not categorical.
    is_declared: bool  # Whether the dtype lists the values.

    @property
    def missing_count(self) -> int:
        return len(self.codes) - sum(self.row_counts)


def read_factor_column(column: Any, name: Any, is_declared: bool) -> FactorColumn:
    """`column` is a narwhals series."""
    try:
        values, codes = _factorize(column)
        hash(tuple(values))  # An Arrow dictionary can hold structs, such as the intervals of pandas.
    except TypeError as error:
        raise ValueError(f"column {name!r} of X holds neither numbers nor categories: {error}") from error
    # Outside pandas, a NaN is not null. An Arrow dictionary can also contain a null.
    is_present = [not _checks.is_missing(value) for value in values]
    if not all(is_present):
        new_codes = np.where(is_present, np.cumsum(is_present) - 1, -1)
        codes = np.append(new_codes, -1)[codes]
        values = [value for value in values if not _checks.is_missing(value)]
    row_counts = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=len(values) + 1)[1:]
    return FactorColumn(name, values, codes, row_counts.tolist(), column.dtype == nw.String, is_declared)


def _factorize(column: Any) -> tuple[list[Any], Ints]:
    """The declared or else the distinct values, and each row's index among them, which is -1 for a null."""
    native = column.to_native()
    if column.implementation.is_pyarrow():
        return _factorize_arrow(native)
    if column.implementation.is_pandas():
        if hasattr(native.dtype, "pyarrow_dtype"):
            return _factorize_arrow(native.array.__arrow_array__())
        if hasattr(native.dtype, "categories"):
            return native.dtype.categories.tolist(), native.array.codes
        codes, distinct = native.array.factorize()
        return distinct.tolist(), codes
    is_enum = column.dtype == nw.Enum
    values = list(column.dtype.categories) if is_enum else column.unique().drop_nulls().to_list()
    if not values:
        return values, np.full(len(column), -1)
    codes = column.replace_strict(values, range(len(values)), default=-1, return_dtype=nw.Int32)
    return values, codes.to_numpy()


def _factorize_arrow(chunked_array: Any) -> tuple[list[Any], Ints]:
    encoded = chunked_array.dictionary_encode().unify_dictionaries().combine_chunks()
    return encoded.dictionary.to_pylist(), encoded.indices.cast("int32").fill_null(-1).to_numpy()


def encode_at_fit(column: FactorColumn) -> tuple[Any, Ints]:
    """The levels, in declared or else in sorted order, and each row's index among them."""
    if not column.is_declared and len(_get_kinds(column.values)) > 1:
        examples = {_get_kind(value): value for value in column.values}
        raise ValueError(
            f"column {column.name!r} of X mixes text, numbers or other values, such as {list(examples.values())}"
        )
    level_of = merge_spellings(column.values)
    levels = list(dict.fromkeys(level_of.values()))
    if not column.is_declared:
        levels.sort(key=compute_key)
    if column.is_text:
        row_counts: Counter[str] = Counter()
        for value, count in zip(column.values, column.row_counts, strict=True):
            row_counts[compute_key(value)] += count
        check_text(column.name, row_counts)
        remedy = "Convert it to one case to merge them, or to a categorical type if they are distinct"
        warn_of_case_variants(levels, f"column {column.name!r} of X", remedy)
    level_indices = LevelIndex(levels).exact
    indices = [level_indices[level_of[value]] for value in column.values]
    return np.fromiter(levels, object, len(levels)), _recode(column, indices, len(levels))


def encode_at_predict(column: FactorColumn, levels: Any, is_exact: bool) -> Ints:
    """Each row's index in `levels`, or -1 if its level was not in the fit."""
    level_index = LevelIndex(levels, is_exact)
    indices = []
    unseen_counts = {}
    for value, count in zip(column.values, column.row_counts, strict=True):
        index = level_index.find(value) if count else None
        indices.append(-1 if index is None else index)
        if count and index is None:
            unseen_counts[value] = count
    if unseen_counts:
        _report_unseen_levels(column.name, unseen_counts, levels)
    return _recode(column, indices, len(levels))


def _report_unseen_levels(name: Any, row_counts: dict[Any, int], levels: Any) -> None:
    level_kinds = _get_kinds(levels)
    mismatches = [value for value in row_counts if _get_kind(value) not in level_kinds]
    if mismatches:
        raise ValueError(
            f"column {name!r} of X had levels such as {levels[0]!r} in the fit, and has {mismatches[:3]}"
        )
    commonest = Counter(row_counts).most_common(_MAX_LISTED_LEVELS)
    items = [f"{value!r} ({_checks.format_row_count(count)})" for value, count in commonest]
    listed = _checks.format_list(items, len(row_counts))
    warn(
        f"column {name!r} of X has levels that were not in the fit: {listed}. Those rows are predicted with a "
        "coefficient of 0"
    )


def _get_kind(value: Any) -> type:
    if isinstance(value, str):
        return str
    return Real if isinstance(value, Real) else object


def _get_kinds(values: Any) -> set[type]:
    return set(map(_get_kind, values))


def _recode(column: FactorColumn, indices: list[int], level_count: int) -> Ints:
    return np.array(indices, np.min_scalar_type(-level_count))[column.codes]
