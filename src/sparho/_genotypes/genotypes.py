"""Genotypes that stay in their file, with any ordinary columns beside them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .. import _checks
from .._design import ALL, Index, Joined, Numbers, Storage, to_dense
from .._frames.reading import get_column_names, is_frame, read_frame
from .._kernels.jit import Floats
from .alleles import NO_ALLELE
from .sample_matching import is_reordered

_OF_COLUMNS = "feature_names", "alleles", "chromosomes", "positions"
REORDERED = (
    "{name} is indexed by the sample ids of the genotypes in another order, but rows are matched by position. "
    "Put it in the order of their family_ids and sample_ids, or pass {name}.to_numpy() to keep its own"
)


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes:
    """A matrix of people × variants that counts each variant's first allele. :func:`read_bed` makes one.

    ``G[rows]`` and ``G[rows, columns]`` select by slices, positions, masks or ids. No genotype is
    copied, and a pickle holds only the file's path. ``np.asarray(G)`` gives the float64 matrix, in which a missing
    call is the mean of its column.

    Attributes
    ----------
    feature_names : array of shape (n_features,)
        The variant ids, and the names of any columns from :func:`hstack`.
    alleles : array of shape (n_features, 2)
        The allele that is counted, and the other. An ordinary column has ``"NA"``.
    chromosomes, positions : arrays of shape (n_features,)
        As text and in base pairs. An ordinary column has ``"NA"`` and 0.
    sample_ids, family_ids : arrays of shape (n_samples,)
    """

    _storage: Storage
    feature_names: Any
    alleles: Any
    chromosomes: Any
    positions: Any
    sample_ids: Any
    family_ids: Any

    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return self._storage.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<Genotypes of {self.shape[0]} samples and {self.shape[1]} features>"

    def __getitem__(self, key: Any) -> Genotypes:
        rows, columns = (*key, ALL)[:2] if isinstance(key, tuple) else (key, ALL)
        if isinstance(key, tuple) and len(key) > 2:
            raise IndexError(f"genotypes have rows and columns, but {len(key)} indices were given")
        rows, columns = _normalize_index(rows, self.sample_ids), _normalize_index(columns, self.feature_names)
        labels = {name: getattr(self, name)[columns] for name in _OF_COLUMNS}
        labels |= {"sample_ids": self.sample_ids[rows], "family_ids": self.family_ids[rows]}
        return Genotypes(self._storage.select(rows, columns), **labels)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        if copy is False:
            raise ValueError("genotypes have two bits for each call, so an array of them is a copy")
        if (size := 8 * self.shape[0] * self.shape[1]) > _checks.STATE_LIMIT:
            raise MemoryError(
                f"these genotypes would take {size / 2**30:.0f} GiB as an array. sparho's estimators take them as they "
                "are; for anything else, select fewer rows or columns"
            )
        return np.asarray(self._filled(np.ones(len(self)))._storage, dtype or np.float64)

    def _filled(self, weights: Floats) -> Genotypes:
        return replace(self, _storage=self._storage.fill_missing(weights))


def _normalize_index(key: Any, names: Any) -> Index:
    """One position stays an axis of length 1."""
    if key is Ellipsis or isinstance(key, slice):
        return ALL if key is Ellipsis else key
    if isinstance(key, set | frozenset):
        raise TypeError("a set has no order; select genotypes by a list")
    key = np.atleast_1d(key)
    if key.ndim > 1:
        raise IndexError(
            f"genotypes are selected by a list of rows and one of columns, not by shape {key.shape}"
        )
    if key.dtype.kind not in "OUT":
        return np.arange(len(names))[key if key.size else []]
    found: dict[Any, list[int]] = {name: [] for name in key.tolist()}
    for j, name in enumerate(names):
        found.get(name, []).append(j)
    if faulty := [name for name, places in found.items() if len(places) != 1]:
        raise KeyError(f"{len(faulty)} name(s) are not among the ids, or are there twice: {faulty[:10]}")
    return np.array([found[name][0] for name in key.tolist()], np.int64)


def hstack(blocks: Iterable[Any]) -> Genotypes:
    """Put genotypes and ordinary columns side by side, such as covariates and a file for each chromosome.

    Parameters
    ----------
    blocks : list of :class:`Genotypes`, arrays and frames of numbers
        At least one must be genotypes. All have the same rows, in the same order. A frame keeps its column names.
        The columns of arrays are named ``x0``, ``x1`` and so on, counting only those.
    """
    blocks = list(blocks) if isinstance(blocks, list | tuple) else []
    if (first := next((block for block in blocks if isinstance(block, Genotypes)), None)) is None:
        raise TypeError(
            "hstack takes a list with genotypes from read_bed in it; for arrays alone, use numpy.hstack"
        )
    parts, unnamed = [], 0
    for k, block in enumerate(blocks):
        if not isinstance(block, Genotypes):
            if is_reordered(block, first):
                raise ValueError(REORDERED.format(name=f"blocks[{k}]"))
            table, names = _read_covariates(block, k)
            if names is None:
                names, unnamed = [f"x{unnamed + j}" for j in range(table.shape[1])], unnamed + table.shape[1]
            blank = np.full((len(names), 2), NO_ALLELE, object)
            labels = np.array(names, object), blank, blank[:, 0], np.zeros(len(names), np.int64)
            block = Genotypes(Numbers(table), *labels, first.sample_ids, first.family_ids)
        if len(block) != len(first):
            raise ValueError(f"blocks[{k}] has {len(block)} rows, but the genotypes have {len(first)}")
        if len(
            other := np.flatnonzero(
                (block.sample_ids != first.sample_ids) | (block.family_ids != first.family_ids)
            )
        ):
            found, wanted = (f"{G.family_ids[other[0]]} {G.sample_ids[other[0]]}" for G in (block, first))
            raise ValueError(
                f"blocks[{k}] has other samples than the first genotypes, or another order: row {other[0]} is "
                f"{found!r}, not {wanted!r}"
            )
        parts.append(block)
    joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _OF_COLUMNS}
    return replace(first, _storage=Joined([part._storage for part in parts]), **joined)


def _read_covariates(block: Any, k: int) -> tuple[Any, Any]:
    """As a table of numbers, and the names of its columns or None."""
    if sparse.issparse(block):
        raise TypeError(f"blocks[{k}] is a sparse matrix; pass blocks[{k}].toarray()")
    block = block.to_frame() if hasattr(block, "to_frame") else block
    if not is_frame(block):
        table = block if isinstance(block, np.ndarray) else _checks.to_float64(block, f"blocks[{k}]")
        if table.ndim not in (1, 2):
            raise ValueError(f"blocks[{k}] must be a vector or a table, but has shape {table.shape}")
        return table[:, None] if table.ndim == 1 else table, None
    names, (table, factors) = get_column_names(block), read_frame(block)
    if factors:
        raise ValueError(
            f"column {names[min(factors)]!r} of blocks[{k}] holds text or categories. Turn it into indicators first, "
            "with the same columns for every cohort"
        )
    return to_dense(table), names if set(map(type, names)) == {str} else None
