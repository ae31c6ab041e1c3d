"""Least squares on a Dask array: the workers reduce their chunks to moments, in one pass.

Rows that play the same part in every fold form a cell. Each cell has one matrix AᵀWA, for
A = [X - shift, 1, y - centre], and the matrices of a fold are sums of those of its cells.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from sklearn.model_selection import KFold

from .. import _checks
from .._criteria.folds import assign_folds_by_target, find_validation_folds, read_fold, read_fold_indices
from .._criteria.nesting import INNER, assign_contiguous_folds
from .._criteria.row_order import find_ordering_columns, project_rows, sample_rows
from .._design import create_design
from .._design.nonfinite import NonFiniteError, reject_nonfinite
from .._design.spread import check_spread
from .._fitting.fold_moments import FoldMoments
from .._fitting.model import Model
from .._inputs.splits import CONTIGUOUS, ORDERED_BY_TARGET, describe_splitter, make_splitter
from .._kernels.jit import Floats
from .._penalties import Layout
from .._problem import Form
from .arrays import check_table, rechunk_by_rows, require_known_shape
from .chunk_sums import Sums, reduce_chunk

_MOMENT_LIMIT = 2 * 2**30  # Bytes of moments on the client.
_CELL_LIMIT = 256


class TooManyMoments(Exception):
    """The matrices would not fit. No row of X has been read."""


class Rows(NamedTuple):
    """Dask arrays with the same chunks of rows, none of them computed yet, and the `counts` of `_assign_cells`."""

    X: Any
    y: Any
    weights: Any
    numbers: Any
    cells: Any
    counts: Floats
    fold_description: str | None = None
    keeps_cells: bool = False

    def add_inner_folds(self) -> Rows:
        """The same, with cells that make inner folds. Those of few folds are split as they are in memory."""
        if self.counts.shape[1] > 2:
            return self._replace(keeps_cells=True)
        counts = self.counts.repeat(INNER, axis=2)
        _check_size(self.X.shape[1], self.y.size // len(self.X), *counts.shape[1:])
        return self._replace(
            cells=self.cells * INNER + assign_contiguous_folds(self.numbers, len(self.X)),
            counts=counts,
            keeps_cells=True,
        )


def _align_with_chunks(X: Any, values: Any, name: str) -> Any:
    """`values`, with the rows of each chunk of X in one chunk."""
    if not isinstance(require_known_shape(values, name), da.Array):
        values = _checks.to_float64(values, name)
    if values.ndim == 0 or len(values) != len(X) or not values.size:
        raise ValueError(f"{name} has shape {values.shape}, but X has {len(X)} rows: the lengths differ")
    chunks = (X.chunks[0], *values.shape[1:])
    return (
        values.rechunk(chunks) if isinstance(values, da.Array) else da.from_array(values, chunks, name=False)
    )


def _check_size(n_features: int, n_targets: int, n_folds: int, n_cells: int) -> None:
    n_bytes = 8 * (n_cells + 2 * n_folds + 2) * (n_features + 1 + n_targets) ** 2
    if n_bytes > _MOMENT_LIMIT or n_cells > max(_CELL_LIMIT, n_folds):
        raise TooManyMoments


def _assign_cells(
    splitter: Any, X: Any, y: Any, groups: Any, rows: Any, n_targets: int
) -> tuple[Any, Floats]:
    """Each row's cell, and how often each fold trains and validates on each cell: (2, folds, cells)."""
    n, p = X.shape
    if type(splitter) is KFold and not splitter.shuffle:
        k = splitter.n_splits
        if k > n:
            raise ValueError(f"there are more folds than rows: cv has {k}, but X has {n} rows")
        _check_size(p, n_targets, k, k)
        cells = rows.map_blocks(partial(find_validation_folds, n=n, k=k), dtype=np.int64)
        return cells, np.stack([1 - np.eye(k), np.eye(k)])
    cell, counts = np.zeros(n, np.int64), np.empty((0, 1))
    # One fold at a time: all of them together would take many times the memory of y.
    for k, fold in enumerate(splitter.split(X, y, groups)):
        for side in read_fold(fold, k):
            visits = np.bincount(read_fold_indices(side, n, k), minlength=n)
            base = visits.max() + 1
            codes, cell = np.unique(cell * base + visits, return_inverse=True)
            counts = np.vstack([counts[:, codes // base], codes % base])
        _check_size(p, n_targets, min(k + 1, _CELL_LIMIT), counts.shape[1])
    if not len(counts):
        raise ValueError("cv gave no folds; a generator can be used only once")
    cells = da.from_array(cell.astype(np.int16), rows.chunks, name=False)
    return cells, np.stack([counts[::2], counts[1::2]])


def read_rows(X: Any, y: Any, sample_weight: Any, offset: Any, folds: tuple[Any, Any] | None) -> Rows:
    """Check the shapes and the `folds`, which are `cv` and `groups`. Without them, one has all rows on both sides."""
    X = rechunk_by_rows(check_table(X))
    n, targets = len(X), _align_with_chunks(X, y, "y")
    if offset is not None:
        given = (
            _align_with_chunks(X, offset, "offset")
            if np.ndim(offset)
            else _checks.check_finite(offset, "offset")
        )
        if given.shape not in ((), (n,), (n, 1), targets.shape):
            raise ValueError(
                f"offset has shape {given.shape}, but must have one entry for each row, or each of y"
            )
        targets = (targets.T.astype(np.float64) - (given[:, 0] if given.shape == (n, 1) else given.T)).T
    if np.ndim(require_known_shape(sample_weight, "sample_weight")) == 0:
        weights = da.full(n, _checks.read_row_weights(sample_weight, 1)[0], chunks=X.chunks[:1])
    else:
        weights = _align_with_chunks(X, sample_weight, "sample_weight")
        _checks.check_shape(weights, (n,), "sample_weight", "one weight for each row of X")
    numbers = da.arange(n, chunks=X.chunks[:1])
    if folds is None:
        _check_size(X.shape[1], targets.size // n, 1, 1)
        return Rows(X, targets, weights, numbers, da.zeros_like(numbers), np.ones((2, 1, 1)))
    cv, groups = folds
    splitter = make_splitter(cv, n, groups)
    cells, counts = _assign_cells(splitter, X, y, groups, numbers, targets.size // n)
    return Rows(X, targets, weights, numbers, cells, counts, describe_splitter(cv, splitter))


def reduce_rows(rows: Rows, model: Model) -> tuple[FoldMoments, list[int], str | None]:
    """The moments of the usable folds, the number of weighted rows that each validates on, and their description.

    The pass also samples y. If that shows rows ordered by y, a second pass reduces stratified folds.
    """
    if rows.y.ndim > 2:
        raise ValueError(
            f"y must be a vector or have one column for each target, but has shape {rows.y.shape}"
        )
    (n, p), centred = rows.X.shape, model.fit_intercept
    table = rows.y.reshape(n, rows.y.size // n)
    layout = Layout(model.penalty, p, table.shape[1], centred)  # Checks the penalty before any data is read.
    parts = da.blockwise(
        partial(reduce_chunk, centred=centred),
        "i",
        *(rows.X, "ij", table, "ik", rows.weights, "i", rows.cells, "i", rows.numbers, "i"),
        adjust_chunks={"i": 1},
        meta=np.empty(0, object),
    )
    sample = sample_rows(n)
    is_contiguous = rows.fold_description == CONTIGUOUS
    samples = (rows.y[sample], rows.weights[sample]) if is_contiguous else ()
    try:
        [sums], samples = da.compute(parts.sum(keepdims=True, split_every=4), samples)
    except NonFiniteError:
        from .storage import DaskStorage

        reject_nonfinite(DaskStorage(rows.X), None)  # The error counts the rows of one chunk only.
        raise
    _checks.read_row_weights(sums.unit, 1)  # Rejects weights that are all 0.
    if samples:
        targets, weights = samples

        def project_sample() -> Floats:
            design = create_design(rows.X[sample].compute(), centred, sample_weight=weights)
            return project_rows(design, np.arange(len(sample)))

        if columns := find_ordering_columns(_checks.to_float64(targets, "y"), weights, project_sample):
            return reduce_rows(_stratify_rows(rows, columns[0]), model)
    spread = sums.spread(centred)
    check_spread(spread[:p], "X")
    check_spread(spread[p + 1 :], "y")
    shift, centre = sums.origin[:p], sums.origin[p + 1 :]
    form = Form(layout, shift, centre, spread[: p + 1], centred, model.standardize, flat=rows.y.ndim == 1)
    return *_compute_fold_moments(form, sums, rows.counts, rows.keeps_cells), rows.fold_description


def _stratify_rows(rows: Rows, column: int) -> Rows:
    """`rows` with folds that are stratified by this `column` of y, which is gathered on the client for that."""
    values, weights = da.compute(rows.y.reshape(len(rows.X), -1)[:, column], rows.weights)
    fold_count, cell_count = rows.counts.shape[1:]
    folds = assign_folds_by_target(_checks.to_float64(values, "y"), weights, fold_count)
    cells_per_fold = cell_count // fold_count  # `Rows.nested` may have split the folds.
    cells = da.from_array(folds, rows.cells.chunks, name=False) * cells_per_fold + rows.cells % cells_per_fold
    return rows._replace(cells=cells, fold_description=ORDERED_BY_TARGET)


def _compute_fold_moments(
    form: Form, sums: Sums, counts: Floats, keeps_cells: bool
) -> tuple[FoldMoments, list[int]]:
    p, width = sums.p, len(sums.origin)
    matrices = np.zeros((counts.shape[2], width, width))
    for cell in list(sums.moments):
        matrices[cell] = sums.moments.pop(cell)
    usable = (counts @ matrices[:, p, p] > 0).all(axis=0)
    if not usable.any():
        raise ValueError("no fold of cv can be used: each has no sample_weight on one side")
    train, validation = np.tensordot(counts[:, usable], matrices, 1)
    held_out = (counts[1, usable] > 0) @ np.array([sums.rows[cell] for cell in range(len(matrices))])
    moments = FoldMoments(form, train, validation, matrices.sum(axis=0), sums.weights.effective_rows)
    if keeps_cells:
        folds = [(np.flatnonzero(a), np.flatnonzero(b)) for a, b in zip(*counts[:, usable], strict=True)]
        moments = replace(moments, cells=matrices, folds=folds)
    return moments, held_out.tolist()
