"""A fitted model as plain scikit-learn objects."""

import copy
from collections.abc import Callable
from functools import Placeholder, partial
from operator import methodcaller
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from .._frames.features import Features
from .._frames.spellings import LevelIndex, Steps

_AS_COLUMN = methodcaller("reshape", -1, 1)


def convert_to_sklearn(estimator: Any, plain: Any, y: Any) -> Any:
    """`plain` with the estimator's coefficients, behind an encoder if there are factors.

    It is first fitted to `y` on rows of zeros, which sets whatever else its methods read.
    """
    features = Features.of(estimator)
    coef = estimator.coef_
    plain.fit(np.zeros((len(y), coef.shape[-1])), y)
    plain.coef_ = coef.copy()
    plain.intercept_ = copy.copy(estimator.intercept_)
    if not features.factors:
        if features.columns is not None:
            plain.feature_names_in_ = features.columns.copy()
        return plain
    from sklearn.pipeline import make_pipeline

    is_number = ~np.isin(features.source, list(features.factors))
    plain.coef_ = coef[..., np.argsort(is_number, kind="stable")]
    return make_pipeline(_build_frame_encoder(features, estimator._matches_exact_spellings), plain)


def _build_frame_encoder(features: Features, is_exact: bool) -> Any:
    """A fitted transformer whose output is the indicators of each factor, and then the numeric columns."""
    import pandas as pd
    from sklearn.compose import ColumnTransformer
    from sklearn.preprocessing import OneHotEncoder

    names = list(range(features.n_columns) if features.columns is None else features.columns)
    factors = {names[j]: levels for j, levels in sorted(features.factors.items())}
    number_names = [name for name in names if name not in factors]
    categories = {name: _unify_types(levels) for name, levels in factors.items()}
    transformers = [
        (f"factor{k}", OneHotEncoder(categories=[categories[name]], handle_unknown="ignore"), [name])
        for k, name in enumerate(factors)
    ]
    if number_names:
        transformers.append(("numbers", "passthrough", number_names))
    # With the object dtype, OneHotEncoder accepts numeric levels in any order.
    row = pd.DataFrame(
        [[categories[name][0] if name in factors else 0.0 for name in names]], None, names, object
    )
    # The linear model takes a matrix, whatever the global `transform_output` is.
    encoder = ColumnTransformer(transformers).set_output(transform="default").fit(row)
    for k, (name, levels) in enumerate(factors.items()):
        # skl2onnx rejects a pipeline that has a function as a step. It converts the OneHotEncoder from its
        # categories, while scikit-learn calls this instance attribute.
        encoder.named_transformers_[f"factor{k}"].transform = _build_factor_encoder(
            name, levels, is_exact
        ).transform
    return encoder


def _unify_types(levels: Any) -> Any:
    """A copy of `levels`. OneHotEncoder rejects a mix of texts and numbers, such as 1, 2 and "3+"."""
    has_text = any(isinstance(level, str) for level in levels)
    return np.array(list(map(str, levels)), object) if has_text else levels.copy()


def _build_factor_encoder(name: Any, levels: Any, is_exact: bool) -> Any:
    """A transformer from one column to its indicators. It finds levels as `LevelIndex.find` does.

    Each lookup gives a level's index or -1. Lookups that succeed agree, so their maximum is the first success.
    """
    import pandas as pd
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import OneHotEncoder

    reject_missing = _compose_functions(
        pd.isna,
        methodcaller("choose", [-1.0, np.nan]),
        _AS_COLUMN,
        partial(check_array, input_name=f"column {name!r} of X"),
    )
    level_index = LevelIndex(levels, is_exact)
    tables: list[tuple[Steps, dict[Any, int]]] = [((), level_index.exact)]
    if all(isinstance(level, str) for level in levels):
        tables += level_index.inexact
    lookups = []
    for steps, indices in reversed(tables):
        lookups.append(_build_lookup(steps, indices))
        if len(indices) == len(levels):  # No key is ambiguous, so a stricter lookup would find nothing more.
            break
    indicators = OneHotEncoder(handle_unknown="ignore").set_output(transform="default")
    indicators.fit(np.arange(len(levels), dtype=np.float64)[:, None])
    encoder = make_pipeline(
        _compose_functions(partial(np.asarray, dtype=object), np.ravel),
        make_union(reject_missing, *lookups),
        _compose_functions(partial(np.max, axis=1, keepdims=True)),
        indicators,
    )
    return encoder.set_output(transform="default")


def _build_lookup(steps: Steps, indices: dict[Any, int]) -> Any:
    """A transformer from a vector of values to a column with the index of each value's key, or -1."""
    find_index = partial(indices.get, Placeholder, -1)
    maps = [partial(map, step) for step in (*steps, find_index)]
    return _compose_functions(*maps, partial(np.fromiter, dtype=np.float64), _AS_COLUMN)


def _compose_functions(*functions: Callable[[Any], Any]) -> Any:
    """A transformer that applies `functions` in order. Unlike a closure, it can be pickled."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    return make_pipeline(*map(FunctionTransformer, functions))
