"""Reading X and y as scikit-learn does. Its checks cost as much as a small fit, so plain arrays skip them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from .. import _checks
from .._design import Storage
from .._design.nonfinite import reject_nonfinite
from .._frames.features import Features
from .._frames.reading import get_column_names, is_frame, read_frame
from .._genotypes.genotypes import REORDERED, Genotypes, is_reordered
from .._warnings import warn

_NUMERIC = frozenset("biuf")
_NOT_NUMBERS = "X must hold numbers only, but column {} has text, dates or other objects"
_ENCODE = "Only a frame can hold categories"


class Data(NamedTuple):
    """The arguments of a fit, as they were given."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any
    offset: Any


def is_dask(array: Any) -> bool:
    """An xarray object has this method whatever it holds, and a graph only if that is a Dask array."""
    return hasattr(type(array), "__dask_graph__") and array.__dask_graph__() is not None


def are_names(labels: Any) -> bool:
    return set(map(type, labels.tolist())) == {str}


def read_design(estimator: Any, X: Any, *, fitting: bool) -> Any:
    """X as a numeric array or a sparse matrix, with its columns recorded or compared.

    Only a fit passes a frame or genotypes. Finiteness and sparse indices are left to the caller.
    """
    if hasattr(type(X), "collect"):
        raise TypeError(f"X is a {type(X).__name__}, which holds no data yet; pass X.collect()")
    if isinstance(X, Genotypes):
        check_feature_names(estimator, X, X.feature_names, fitting)
        estimator.alleles_, estimator._positions = X.alleles, X.positions
        estimator._chromosomes = X.chromosomes
        return X
    if isinstance(X, Storage):
        check_feature_names(estimator, X, None, fitting)
        return X
    if is_frame(X) and 0 not in X.shape:
        return _read_fit_frame(estimator, X)
    array = X if sparse.issparse(X) else _convert_to_array(X)
    if array.ndim != 2 or 0 in array.shape or array.dtype.kind == "c":
        check_array(array, accept_sparse=True, dtype=None, ensure_all_finite=False, input_name="X")
    check_feature_names(estimator, array, None, fitting)
    return array if array.dtype.kind in _NUMERIC else _from_objects(array)


def _read_fit_frame(estimator: Any, X: Any) -> Any:
    """X as a matrix. The estimator records its column labels and its factors."""
    labels = get_column_names(X)
    check_feature_names(estimator, X, labels, fitting=True)
    matrix, factors = read_frame(X)
    if not hasattr(estimator, "feature_names_in_"):
        estimator._column_labels = labels
        if not factors and not _are_positions(labels):  # The design would name a column by its position.
            reject_nonfinite(matrix, labels)
    if factors:
        label_list = labels.tolist()
        repeated = [label_list[j] for j in factors if label_list.count(label_list[j]) > 1]
        if repeated:
            raise ValueError(f"several columns of X are named {repeated[0]!r}, and one of them is a factor")
        estimator.categories_ = replace(Features.of(estimator), factors=factors).categories
    return matrix


def _are_positions(labels: Any) -> bool:
    return labels.tolist() == list(range(len(labels)))


def check_feature_names(estimator: Any, X: Any, names: Any, fitting: bool) -> None:
    """Record or compare the width and the names. Anything unusual gets scikit-learn's treatment."""
    known: Any = getattr(estimator, "feature_names_in_", None)
    if fitting and known is None and (names is None or are_names(names)):
        estimator.n_features_in_ = X.shape[1]
        if names is not None:
            estimator.feature_names_in_ = names
    elif (
        fitting
        or X.shape[1] != estimator.n_features_in_
        or not (names is known or np.array_equal(names, known))
    ):
        validate_data(estimator, X, reset=fitting, skip_check_array=True)


def _convert_to_array(X: Any) -> Any:
    if isinstance(X, np.ma.MaskedArray):
        return _checks.to_float64(X, "X")
    try:
        return np.asarray(X)
    except ValueError as error:
        raise ValueError(f"X must be a table whose rows have the same length: {error}") from error


def _from_objects(table: Any) -> Any:
    """Convert one column at a time, to name the one that is not numbers."""
    numbers = np.empty(table.shape, order="F")
    for j, column in enumerate(table.T):
        try:
            numbers[:, j] = _checks.convert_to_floats(column)
        except (TypeError, ValueError) as error:
            kind = TypeError if any(isinstance(entry, dict | list) for entry in column) else ValueError
            raise kind(f"{_NOT_NUMBERS.format(j)} ({error}). {_ENCODE}") from error
    for j, entry in enumerate(table[0]):  # Digits in a string convert, but are text all the same.
        if isinstance(entry, str | bytes | np.datetime64 | np.timedelta64):
            raise ValueError(f"{_NOT_NUMBERS.format(j)}, such as {entry!r}. {_ENCODE}")
    return numbers


def reject_integer_keys(X: Any, **settings: Any) -> None:
    """A number in a dict is a position, which a frame that is labelled by other numbers makes ambiguous."""
    for name, values in settings.items():
        if isinstance(values, Mapping) and values and is_frame(X):
            labels = get_column_names(X)
            if not are_names(labels) and not _are_positions(labels):
                raise ValueError(
                    f"{name} is a dict, but the columns of X are not all named by strings. Set "
                    "X.columns = X.columns.astype(str), and use those names"
                )


def read_target(estimator: Any, y: Any) -> Any:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    if sparse.issparse(y):
        raise ValueError("y is a sparse matrix; pass y.toarray()")
    array = np.asanyarray(y)
    if isinstance(y, list | tuple) and array.ndim == 1 and array.dtype.kind == "U":
        _checks.encode_labels(y, "y")  # Among strings, numpy has made a NaN the label "nan".
    return _checks.normalize_booleans(array)


def convert_to_vector(y: Any) -> Any:
    """y as a vector. A column gets scikit-learn's warning, and anything else its error."""
    if y.ndim == 1:
        return y
    if not is_dask(y):  # scikit-learn would compute one that is.
        return column_or_1d(y, warn=True)
    if y.shape[1:] != (1,):
        raise ValueError(f"y should be a 1d array, got an array of shape {y.shape} instead.")
    warn(
        "A column-vector y was passed when a 1d array was expected. Please change the shape of y to "
        "(n_samples, ), for example using ravel().",
        DataConversionWarning,
    )
    return y[:, 0]


def warn_of_reordered_rows(X: Any, **arguments: Any) -> None:
    """Rows are matched by position, as in scikit-learn, where a user of pandas may expect labels."""
    if isinstance(X, Genotypes):
        for name, values in arguments.items():
            if is_reordered(values, X):
                warn(REORDERED.format(name=name))
    if not hasattr(X, "iloc") or is_dask(X):
        return
    for name, values in arguments.items():
        if not hasattr(values, "iloc") or is_dask(values) or values.index.equals(X.index):
            continue
        # Indexes of different types are unequal even if their labels are the same.
        if len(values) == len(X) and set(own := list(values.index)) == set(X.index) and own != list(X.index):
            warn(
                f"{name} has the index of X in another order, but rows are matched by position. "
                f"Pass {name}.loc[X.index] to match them by label, or {name}.to_numpy() to keep the order"
            )
