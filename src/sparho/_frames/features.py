"""The columns of X, the features that they become, and settings that are given for either."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from .._kernels.jit import Ints
from .reading import Factors
from .spellings import LevelIndex


@dataclass(frozen=True, eq=False)
class Features:
    """A column is one feature, or if it is a factor one for each level. `coef_` has an entry for each feature."""

    n_columns: int
    columns: Any  # Their names, or None.
    factors: Factors

    @classmethod
    def of(cls, estimator: Any) -> Self:
        columns, factors = (
            getattr(estimator, "feature_names_in_", None),
            getattr(estimator, "categories_", {}),
        )
        if factors and columns is not None:
            factors = {j: factors[name] for j, name in enumerate(columns) if name in factors}
        return cls(estimator.n_features_in_, columns, factors)

    @property
    def categories(self) -> dict[Any, Any]:
        """As `categories_`."""
        return {j if self.columns is None else self.columns[j]: levels for j, levels in self.factors.items()}

    @cached_property
    def source(self) -> Ints:
        """Each feature's column."""
        widths = np.ones(self.n_columns, np.int64)
        widths[list(self.factors)] = [len(levels) for levels in self.factors.values()]
        return np.repeat(np.arange(self.n_columns), widths)

    @cached_property
    def names(self) -> Any:
        """Each feature's, or None if neither columns nor levels give any."""
        if not self.factors:
            return self.columns
        columns = [f"x{j}" for j in range(self.n_columns)] if self.columns is None else self.columns
        names = np.array(columns, dtype=object)[self.source]
        for j, levels in self.factors.items():
            names[self.source == j] = [f"{columns[j]}={level}" for level in levels]
        return names

    @cached_property
    def _indices_by_name(self) -> dict[Any, list[int]]:
        indices: dict[Any, list[int]] = {}
        for i, j in enumerate(self.source.tolist()):
            if self.columns is not None:
                indices.setdefault(self.columns[j], []).append(i)
            if j in self.factors:
                indices.setdefault(self.names[i], []).append(i)
        return indices

    @cached_property
    def _level_indices(self) -> dict[int, LevelIndex]:
        return {j: LevelIndex(levels) for j, levels in self.factors.items()}

    @cached_property
    def _level_name_indices(self) -> dict[int, LevelIndex]:
        """Of the levels as they are formatted in feature names."""
        return {j: LevelIndex([f"{level}" for level in levels]) for j, levels in self.factors.items()}

    def find_level(self, column_index: int, level: Any) -> int | None:
        """The index of `level` among the levels of the factor in that column, or None if it is not one of them."""
        return self._level_indices[column_index].find(level) if isinstance(level, Hashable) else None

    def _correct_spelling(self, key: Any) -> Any:
        """The feature's name if `key` is "column=level" with another spelling of the level, and otherwise `key`."""
        if not isinstance(key, str) or key in self._indices_by_name:
            return key
        for j, level_index in self._level_name_indices.items():
            prefix = f"x{j}=" if self.columns is None else f"{self.columns[j]}="
            index = level_index.find(key.removeprefix(prefix)) if key.startswith(prefix) else None
            if index is not None:
                return f"{prefix}{self.factors[j][index]}"
        return key

    def find(self, key: Any, setting: str) -> list[int]:
        """The features that a column's name or position, or a level's name, stands for."""
        if isinstance(key, Integral) and 0 <= int(key) < self.n_columns:
            return list(range(*np.searchsorted(self.source, [int(key), int(key) + 1])))
        name = self._correct_spelling(key)
        if name not in self._indices_by_name:
            cause = "X has no column names" if self.columns is None else "that is not a column name of X"
            if isinstance(key, str) and key.partition("=")[0] in self.categories:
                cause = "no row of X has that level"
            raise ValueError(f"{setting} lists {key!r}, but {cause}")
        return self._indices_by_name[name]

    def expand_to_features(self, values: Any, setting: str, default: Any) -> Any:
        """`values` with an entry for each feature. A dict leaves the rest at `default`, which may be such a list."""
        if isinstance(values, Mapping):
            entries = list(default) if isinstance(default, list) else [default] * len(self.source)
            found = [(self.find(key, setting), value) for key, value in values.items()]
            # A level overrules its factor.
            for indices, value in sorted(found, key=lambda pair: -len(pair[0])):
                for i in indices:
                    entries[i] = value
            return entries
        values = self._order_by_name(values, setting)
        if not self.factors or isinstance(values, str) or not hasattr(values, "__len__"):
            return values
        if len(values) == self.n_columns:
            if hasattr(values, "shape"):
                return getattr(values, "iloc", values)[self.source]
            return np.fromiter(values, object)[self.source].tolist()
        if len(values) != len(self.source):
            raise ValueError(
                f"{setting} has {len(values)} entries, but X has {self.n_columns} columns, which with the levels of "
                f"its factors are {len(self.source)} features"
            )
        return values

    def _order_by_name(self, values: Any, setting: str) -> Any:
        """`values` in the order of the columns or features, if it is a pandas object indexed by their names."""
        if not hasattr(values, "iloc"):
            return values
        names = self.columns
        if self.factors:
            values = values.rename(index=self._correct_spelling)
            level_names = self.names[np.isin(self.source, list(self.factors))]
            if any(name in values.index for name in level_names):
                names = self.names
        if names is None or list(values.index) == list(names):
            return values
        missing = [column for column in names if column not in values.index]
        if len(missing) == len(names):
            return values
        if missing or not values.index.is_unique:
            cause = f"lacks {missing[0]!r}" if missing else "repeats a name"
            raise ValueError(f"{setting} is indexed by the column names of X, but {cause}")
        return values.loc[list(names)]
