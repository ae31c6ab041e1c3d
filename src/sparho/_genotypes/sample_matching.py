"""Matching the index of a pandas object to the samples of genotypes."""

from itertools import permutations
from typing import Any

import numpy as np


def is_reordered(values: Any, genotypes: Any) -> bool:
    """Whether `values` is a pandas object whose index labels some sample in another row than `genotypes` does.

    A sample is identified by (FID, IID) if two levels of the index hold those for most rows, and otherwise by
    its IID. The levels are those that identify the most rows, whatever their names.
    """
    if not hasattr(values, "iloc") or len(values) != len(genotypes):
        return False
    index = values.index
    if type(index).__name__ == "RangeIndex" and index.name is None:
        return False
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    pair_keys = [
        [(family_level, genotypes.family_ids), (sample_level, genotypes.sample_ids)]
        for family_level, sample_level in permutations(levels, 2)
    ]
    known_count, is_in_order = max(map(_compare_labels, pair_keys), default=(0, True))
    if 2 * known_count <= len(index):
        known_count, is_in_order = max(_compare_labels([(level, genotypes.sample_ids)]) for level in levels)
    return not is_in_order


def _compare_labels(key: list[tuple[Any, Any]]) -> tuple[int, bool]:
    """For a list of (level, ids): how many rows have the label of a sample, and whether all are in its row."""
    columns = [_convert_to_common_type(level, ids) for level, ids in key]
    actual = list(zip(*(labels for labels, _ in columns), strict=True))
    expected = list(zip(*(ids for _, ids in columns), strict=True))
    samples = set(expected)
    # Row numbers can overlap numeric IIDs by chance, so numbers without a name are ids only if they are exactly those.
    level = key[0][0]
    if len(key) == 1 and level.dtype.kind in "iuf" and level.name is None and set(actual) != samples:
        return 0, True
    is_in_order = [
        label == sample for label, sample in zip(actual, expected, strict=True) if label in samples
    ]
    return len(is_in_order), all(is_in_order)


def _convert_to_common_type(level: Any, ids: Any) -> tuple[list[Any], list[Any]]:
    """Both as text, or as numbers if `level` is numeric: a CSV reader turns the id 007 into 7."""
    labels = np.asarray(level)
    if labels.dtype.kind in "iuf":
        return labels.tolist(), [int(name) if name.isdecimal() else name for name in ids]
    return list(map(str, labels)), list(ids)
