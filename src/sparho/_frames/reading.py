"""Frames of pandas, polars and pyarrow as matrices, in which a factor has an indicator for each level."""

from datetime import date, time, timedelta
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import check_array

from .. import _checks
from .._design import Coded, to_dense
from .._design.nonfinite import NonFiniteError, count_nonfinite, describe_nonfinite
from .._kernels.jit import Floats, Ints
from .factor_columns import FactorColumn, encode_at_fit, encode_at_predict, read_factor_column
from .text_columns import DATES_MESSAGE

#: The levels of each factor, by the index of its column.
Factors = dict[int, Any]

_MAX_DENSE_RATIO = 4  # Of features to columns. A wider matrix is sparse.
_FACTOR_DTYPES = (nw.String, nw.Categorical, nw.Enum)


def _is_arrow(X: Any) -> bool:
    pyarrow = nw.dependencies.get_pyarrow()
    return pyarrow is not None and isinstance(X, (pyarrow.Table, pyarrow.RecordBatch))


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and (_is_arrow(X) or nw.dependencies.is_into_dataframe(X))


def get_column_names(X: Any) -> Any:
    # narwhals rejects the repeated names that pandas and Arrow allow, and that gene symbols have.
    if nw.dependencies.is_pandas_dataframe(X):
        return np.array(X.columns, dtype=object)
    return np.array(X.column_names if _is_arrow(X) else nw.from_native(X).columns, dtype=object)


def select_columns(X: Any, indices: Ints) -> Any:
    if nw.dependencies.is_pandas_dataframe(X):
        return X.take(indices, axis=1)
    if _is_arrow(X):
        return X.select(indices.tolist())
    return nw.from_native(X)[:, indices.tolist()].to_native()


def _wrap_frame(X: Any) -> Any:
    """X as a narwhals frame, whose columns may have other names."""
    if nw.dependencies.is_pandas_dataframe(X):
        X = X.set_axis(range(X.shape[1]), axis=1)
    elif _is_arrow(X):
        X = nw.dependencies.get_pyarrow().table(X)
        if len(set(X.column_names)) < X.num_columns:
            X = X.rename_columns(list(map(str, range(X.num_columns))))
    return nw.from_native(X)


def read_frame(X: Any, factors: Factors | None = None, is_exact: bool = False) -> tuple[Any, Factors]:
    """X as a matrix, and its factors. Given `factors`, all other columns must be numbers.

    If every column has a numeric dtype, missing values become NaN and are left to the caller. `is_exact` is as in
    `LevelIndex`.
    """
    matrix = None if factors else _read_numeric_frame(X)
    if matrix is not None:
        return matrix, {}
    names = get_column_names(X)
    columns, factor_columns = _read_columns(X, names, factors)
    _reject_missing_values(columns, factor_columns, names)
    levels = {}
    for j, column in factor_columns.items():
        if factors is None:
            levels[j], columns[j] = encode_at_fit(column)
        else:
            levels[j] = factors[j]
            columns[j] = encode_at_predict(column, factors[j], is_exact)
    indices = range(len(names))
    table = Coded([columns[j] for j in indices], [len(levels.get(j, ())) for j in indices])
    return _choose_format(table, fitting=factors is None), levels


def _read_columns(
    X: Any, names: Any, factors: Factors | None
) -> tuple[dict[int, Any], dict[int, FactorColumn]]:
    """The numeric columns as float64 vectors, and the factor columns, each by its index."""
    frame = _wrap_frame(X)
    number_columns: dict[int, Any] = {}
    factor_columns = {}
    numeric_indices = []
    for j, (name, (key, dtype)) in enumerate(zip(names, frame.schema.items(), strict=True)):
        if dtype.is_nested():
            raise ValueError(
                f"column {name!r} of X is nested, with the type {dtype}. Expand it into a column for each element, "
                "or drop it"
            )
        is_factor = dtype in _FACTOR_DTYPES if factors is None else j in factors
        if is_factor:
            is_declared = _has_declared_levels(X, j, dtype)
            factor_columns[j] = read_factor_column(frame.get_column(key), name, is_declared)
        elif dtype.is_temporal():
            raise ValueError(DATES_MESSAGE.format(name))
        elif dtype.is_numeric() or dtype == nw.Boolean:
            numeric_indices.append(j)
        else:
            number_columns[j] = _convert_to_numbers(frame.get_column(key), name)
    if numeric_indices:
        numbers = _read_numeric_frame(select_columns(X, np.array(numeric_indices)), is_numeric=True)
        number_columns.update(zip(numeric_indices, to_dense(numbers).T, strict=True))
    return number_columns, factor_columns


def _has_declared_levels(X: Any, column_index: int, dtype: Any) -> bool:
    """Every categorical dtype does except polars' `Categorical`, which keeps its mark in an Arrow table."""
    if dtype != nw.Categorical:
        return dtype == nw.Enum
    if _is_arrow(X):
        metadata = X.schema.field(column_index).metadata or {}
        return not any(key.startswith(b"_PL_CATEGORICAL") for key in metadata)
    return nw.dependencies.is_pandas_dataframe(X)


def _read_numeric_frame(X: Any, is_numeric: bool = False) -> Any:
    """None unless every column has a numeric dtype, which `is_numeric` says is known. Missing values become NaN."""
    # Inspecting each of thousands of columns would cost more than a fit.
    if nw.dependencies.is_pandas_dataframe(X):
        dtypes = set(X.dtypes.to_numpy())
        if X.size and all(np.array_equal(getattr(dtype, "fill_value", np.nan), 0) for dtype in dtypes):
            return check_array(X, accept_sparse=True, ensure_all_finite=False, input_name="X")
        if is_numeric:
            return X.to_numpy(np.float64, na_value=np.nan)
        if not all(dtype.kind in "biuf" for dtype in dtypes):
            return None
        if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
            return X.to_numpy()  # In its own dtype.
        return X.to_numpy(np.float64, na_value=np.nan)
    frame = _wrap_frame(X)
    dtypes = set(frame.schema.values())
    if not all(dtype.is_numeric() or dtype == nw.Boolean for dtype in dtypes):
        return None
    if not all(dtype.is_float() for dtype in dtypes):
        frame = frame.select(nw.all().cast(nw.Float64))
    return frame.to_numpy()


def _convert_to_numbers(column: Any, name: Any) -> Floats:
    """A column whose dtype is not numeric, by the values of its entries."""
    entries = column.to_list()
    types = set(map(type, entries))
    if any(issubclass(kind, date | time | timedelta) or hasattr(kind, "to_timestamp") for kind in types):
        raise ValueError(DATES_MESSAGE.format(name))
    if any(issubclass(kind, str | bytes) for kind in types):
        text = next(entry for entry in entries if isinstance(entry, str | bytes))
        raise ValueError(f"column {name!r} of X must hold numbers only, but has the text {text!r}")
    return _checks.to_float64(np.fromiter(entries, object, len(entries)), f"column {name!r} of X")


def _reject_missing_values(
    number_columns: dict[int, Floats], factor_columns: dict[int, FactorColumn], names: Any
) -> None:
    """Raise one error for all columns, whether they hold numbers or factors."""
    counts = np.zeros((2, len(names)), np.int64)
    for j, factor_column in factor_columns.items():
        counts[0, j] = factor_column.missing_count
    has_missing_levels = counts.any()
    for j, column in number_columns.items():
        if not np.isfinite(column).all():
            counts[:, [j]] = count_nonfinite(column[:, None])
    if counts.any():
        message = describe_nonfinite(counts, names)
        if has_missing_levels:
            message += ". In a factor, missing values can have a level of their own, such as 'unknown'"
        raise NonFiniteError(message)


def _choose_format(table: Coded, fitting: bool) -> Any:
    if table.shape[1] <= _MAX_DENSE_RATIO * len(table.columns):
        return table.toarray()
    return table if fitting and table.is_tall else table.tocsc()
