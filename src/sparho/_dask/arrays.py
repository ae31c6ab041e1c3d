"""Dask arrays and their chunks, and predictions on them that stay lazy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from scipy import sparse

from .. import _checks
from .._design import Entries, Numbers, Storage
from .._inputs.arrays import is_dask
from .._inputs.new_rows import read_new_rows
from .._kernels.jit import Floats, Ints
from .._linear_predictor import Linear

_BAND = 2**24  # Bytes that a chunk may grow to when chunks of columns are joined.


def reject_frame(array: Any, name: str) -> None:
    if is_dask(array) and not isinstance(array, da.Array):
        if hasattr(array, "dims"):
            raise TypeError(f"{name} is an xarray object that wraps a Dask array; pass {name}.data")
        raise TypeError(
            f"{name} is a Dask {type(array).__name__}, whose shape is unknown, and not a Dask array; "
            f"for a frame or a series, pass {name}.to_dask_array(lengths=True)"
        )


def require_known_shape(array: Any, name: str) -> Any:
    reject_frame(array, name)
    if isinstance(array, da.Array) and np.isnan(array.shape).any():
        raise ValueError(
            f"{name} has unknown chunk sizes, so its rows cannot be matched with others; "
            f"call {name}.compute_chunk_sizes() first"
        )
    return array


def check_table(X: Any) -> Any:
    """X in NumPy's or SciPy's chunks, of which none is empty. Filtering can leave such."""
    if require_known_shape(X, "X").ndim != 2 or not X.size:
        raise ValueError(f"X must have rows and columns, but has shape {X.shape}")
    kept = [np.flatnonzero(sizes) for sizes in X.chunks]
    if tuple(map(len, kept)) != X.numblocks:
        X = X.blocks[kept[0]].blocks[:, kept[1]]
    return (
        X.map_blocks(_convert_to_scipy, meta=_convert_to_scipy(X._meta))
        if hasattr(X._meta, "to_scipy_sparse")
        else X
    )


def rechunk_by_rows(X: Any) -> Any:
    """X in chunks that hold every column, and are not much larger than those it came in."""
    if X.numblocks[1] > 1 and sparse.issparse(X._meta):  # Dask cannot rechunk these.
        return da.blockwise(
            partial(sparse.hstack, format="csr"), "ik", X, "ij", new_axes={"k": X.shape[1]}, meta=X._meta
        )
    if X.numblocks[1] > 1:
        limit = max(X.itemsize * X.chunksize[0] * X.chunksize[1], _BAND)
        fits = X.itemsize * X.chunksize[0] * X.shape[1] <= limit
        X = X.rechunk((X.chunks[0] if fits else max(limit // X.itemsize // X.shape[1], 1), -1))
    return X


def _convert_to_scipy(chunk: Any) -> Any:
    """For those of the package `sparse`."""
    return chunk.to_scipy_sparse() if hasattr(chunk, "to_scipy_sparse") else chunk


def read_chunk(chunk: Any) -> Storage:
    return Entries(chunk) if sparse.issparse(chunk) else Numbers(chunk)


def _multiply_chunk(linear: Linear, chunk: Any, columns: Ints) -> Floats:
    chunk = _checks.to_float64(chunk, "X") if np.ma.isMaskedArray(chunk) else _convert_to_scipy(chunk)
    names = columns.tolist() if linear.names is None else linear.names[columns]
    return Linear(np.atleast_2d(linear.coef)[:, columns], 0.0, names).of(chunk)[:, None]


def predict_lazily(estimator: Any, X: Any, offset: Any, link: Callable[[Floats], Any]) -> Any:
    """`link` of the linear predictor, as a Dask array. Each chunk is checked when it is computed."""
    (reject_frame if offset is None else require_known_shape)(X, "X")
    # `linear` has only what predicts: the search stays here, and a later fit does not change the lazy result.
    blank, linear = read_new_rows(estimator, np.zeros((1, *X.shape[1:])))
    first, offset = linear.of(blank), estimator._offset(offset, X.shape[0])
    eta = da.blockwise(
        partial(_multiply_chunk, linear),
        "ijk",
        *(X, "ij", da.arange(X.shape[1], chunks=X.chunks[1:]), "j"),
        adjust_chunks={"j": 1},
        new_axes={"k": first.size},
        meta=np.empty((0, 0, 0)),
    ).sum(axis=1)
    if offset is not None:
        eta += da.from_array(offset.reshape(len(offset), -1), (X.chunks[0], -1), name=False)
    row, shape, intercept = link(first), first.shape[1:], linear.intercept
    return da.blockwise(
        lambda chunk: link(chunk.reshape(len(chunk), *shape) + intercept),
        "il"[: row.ndim],
        *(eta, "ik"),
        new_axes={"l": row.shape[1]} if row.ndim == 2 else None,
        concatenate=True,
        meta=row[:0],
    )
