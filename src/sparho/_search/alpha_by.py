"""``alpha_by`` as users give it, checked and turned into one linear map from effects to log α."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .. import _checks
from .._design import to_dense
from .._kernels.jit import Floats, Ints
from .._penalties import Hyperparam, Layout

_CHOICES = 'None, "feature", one label for each feature, or a table with one row for each feature'
_MAX_OFFSET = 100.0  # An outlying annotation must not overflow α in a trial step.


@dataclass(frozen=True, eq=False)
class AlphaMap:
    """``log α_j = θ_0 + z_jᵀu`` for each unit j of the penalty, which is a feature or a group.

    ``z`` is a sparse matrix of block indicators, or a dense one of standardised annotations. ``names`` has
    one entry for each of its columns, and ``per_unit`` turns u into an effect per unit of the annotation.
    """

    z: Any
    names: list[Any]
    per_unit: Floats | float = 1.0

    @property
    def is_blocks(self) -> bool:
        return sparse.issparse(self.z)

    @property
    def n_free(self) -> int:
        """The number of effects that a common α cannot absorb."""
        return len(self.names) - 1 if self.is_blocks else int(np.count_nonzero(self.per_unit))

    def offsets(self, u: Floats) -> Floats:
        """``z·u``."""
        return np.clip(self.z @ u, -_MAX_OFFSET, _MAX_OFFSET)

    def penalties(self, common: Hyperparam, u: Floats) -> Floats:
        """``common·exp(z·u)``. For a pair ``(l1, l2)`` it has a row for each."""
        return np.multiply.outer(common, np.exp(self.offsets(u)))

    def pull_back(self, hp: Floats, hypergrad: Any) -> tuple[Any, Floats]:
        """The gradients in ``log common`` and in u, from ``dC/dhp``."""
        slopes = hp * hypergrad
        return slopes.sum(axis=-1), np.atleast_2d(slopes).sum(axis=0) @ self.z

    def effects(self, u: Floats) -> dict[Any, float]:
        return dict(zip(self.names, (u * self.per_unit).tolist(), strict=True))


def _create_indicator_map(codes: Ints, names: list[Any]) -> AlphaMap:
    n = len(codes)
    return AlphaMap(sparse.csr_array((np.ones(n), codes, np.arange(n + 1)), shape=(n, len(names))), names)


def _check_length(length: int, what: str, layout: Layout) -> None:
    if length != (p := len(layout.feature_unit)):
        raise ValueError(f"alpha_by has the wrong length: it has {length} {what}, but X has {p} features")


def _from_labels(labels: Any, layout: Layout) -> AlphaMap:
    _check_length(len(labels), "labels", layout)
    names, codes = _checks.encode_labels(labels, "alpha_by")
    if len(names) > max(10, len(codes) / 2) and any(isinstance(x, float) and x % 1 for x in names):
        raise ValueError(
            f"alpha_by has {len(names)} distinct numbers, which look like scores and not like labels of "
            "blocks; give an annotation as a column, of shape (n_features, 1)"
        )
    unit_codes = np.empty(layout.n_units, np.int64)
    unit_codes[layout.feature_unit] = codes
    if (mixed := unit_codes[layout.feature_unit] != codes).any():
        j = np.argmax(mixed)
        raise ValueError(
            f"alpha_by must have one label within each group of features, but the group of feature {j} has "
            f"both {names[codes[j]]!r} and {names[unit_codes[layout.feature_unit[j]]]!r}"
        )
    return _create_indicator_map(unit_codes, names)


def _from_annotations(table: Any, layout: Layout) -> AlphaMap:
    given = np.asanyarray(to_dense(table))
    if given.ndim != 2 or not given.shape[1]:
        raise ValueError(f"alpha_by has shape {given.shape}, but must be {_CHOICES}")
    _check_length(len(given), "rows of annotations", layout)
    names = list(getattr(table, "columns", range(given.shape[1])))
    if len(set(names)) < len(names):
        raise ValueError(f"alpha_by must name each annotation once, but its columns are {names}")
    values = _checks.to_float64(given, "a table of annotations in alpha_by, which may have no gaps,")
    if not np.isfinite(values).all():
        j, k = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(f"alpha_by has a gap: annotation {names[k]!r} of feature {j} is NaN or infinite")
    size = np.maximum(np.abs(values).max(axis=0), 1e-300)  # Divided out first, so that squares stay finite.
    sums = np.column_stack([np.bincount(layout.feature_unit, column) for column in (values / size).T])
    z = sums / np.bincount(layout.feature_unit)[:, None]
    spread = z.std(axis=0)
    inverse = np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 1e-13)
    return AlphaMap((z - z.mean(axis=0)) * inverse, names, inverse / size)


def read_alpha_by(alpha_by: Any, layout: Layout, feature_names: Any = None) -> AlphaMap:
    """Blocks are in order of first appearance. A group has the mean of its features' annotations."""
    if isinstance(alpha_by, str) and alpha_by == "feature":
        named = feature_names is not None and (layout.feature_unit == np.arange(len(feature_names))).all()
        return _create_indicator_map(
            np.arange(layout.n_units), list(feature_names if named else range(layout.n_units))
        )
    if isinstance(alpha_by, str | bytes | dict | set) or not hasattr(alpha_by, "__len__"):
        raise ValueError(f"alpha_by must be {_CHOICES}, not {alpha_by!r}")
    if hasattr(alpha_by, "shape"):
        is_table = len(alpha_by.shape) != 1
    else:  # Tuples can be labels, so only lists and arrays are taken as rows.
        is_table = any(isinstance(entry, list | np.ndarray) for entry in alpha_by)
        if is_table and len({np.shape(entry) for entry in alpha_by}) > 1:
            raise ValueError("alpha_by has a gap: its rows of annotations differ in length")
    return (_from_annotations if is_table else _from_labels)(alpha_by, layout)
