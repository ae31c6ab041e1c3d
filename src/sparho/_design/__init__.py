"""The design matrix, as the few operations that solvers need."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from .base import Design, RowDesign
from .calls import Calls, Mapped
from .coded import CodedDesign
from .codes import Coded
from .dense import DenseDesign
from .entries import Entries
from .joined import Joined
from .numbers import Numbers, is_narrow
from .shared import SharedDesign
from .sparse import SparseDesign, check_sparse, to_dense
from .storage import ALL, Index, Storage
from .stored import StoredDense, StoredRows, StoredSparse

__all__ = [
    "ALL",
    "Calls",
    "Coded",
    "Design",
    "Entries",
    "Index",
    "Joined",
    "Mapped",
    "Numbers",
    "RowDesign",
    "Storage",
    "check_sparse",
    "create_design",
    "create_shared_design",
    "is_narrow",
    "select_features",
    "to_dense",
]

_TALL = 4  # Rows for each column from which data on other machines serves Gram matrices.


def create_design(X: Any, centre: bool, names: Any = None, sample_weight: Any = None) -> Design:
    """Check X and wrap it. `centre` says that an intercept will absorb a shift of the columns."""
    if isinstance(X, Coded):
        return CodedDesign(X, centre, names, sample_weight)
    if issparse(X):
        return SparseDesign(X, centre, names, sample_weight)
    if is_narrow(X) and X.ndim == 2:
        return StoredDense(Numbers(X), centre, names, sample_weight, source=np.asarray(X))
    if isinstance(X := getattr(X, "_storage", X), Storage):  # `Genotypes` wrap one.
        tall = X.is_remote and X.shape[0] >= _TALL * X.shape[1]
        return (StoredSparse if X.is_sparse else StoredRows if tall else StoredDense)(
            X, centre, names, sample_weight
        )
    return DenseDesign(X, centre, getattr(X, "columns", None) if names is None else names, sample_weight)


def select_features(X: Any, features: Any) -> Any:
    """Some columns of a design's `source`, as an array or a sparse matrix."""
    if isinstance(X, Storage):
        return X.block(ALL, features)
    if isinstance(X, Coded):
        return X.tocsc(features)
    return check_sparse(X).tocsc()[:, features] if issparse(X) else X[:, features]


def create_shared_design(design: Design) -> Design:
    """The same design, with up to 1.5 times the bytes of a dense X spent on making each fit faster."""
    return SharedDesign(design) if type(design) is DenseDesign and design.nbytes <= 2**31 else design
