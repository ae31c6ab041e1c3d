"""What a pickle of an estimator holds, and how older ones are read."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._search import SearchResult

#: Stored in every pickle. It rises when the stored attributes change, and `__setstate__` converts older ones.
PICKLE_FORMAT = 3

State = dict[str, Any]


class Pickling(BaseEstimator):
    """A pickle may be shared, so by default it tells nothing of single rows. A copy stays here, and is whole."""

    cv: Any
    store_cv_predictions: bool

    def _list_folds(self) -> None:
        if isinstance(self.cv, Iterator):  # It can be neither copied nor pickled, but what it has left can.
            self.cv = list(self.cv)

    def __getstate__(self) -> State:
        self._list_folds()
        state = super().__getstate__() | {"_sparho_format": PICKLE_FORMAT}
        if not self.store_cv_predictions and "search_result_" in state:
            state.pop("cv_predictions_", None)
            if state["_fold_of_one_row"]:
                state["search_result_"] = _remove_fold_values(state["search_result_"])
        return state

    def __setstate__(self, state: State) -> None:
        state = dict(state)
        if (found := state.pop("_sparho_format")) > PICKLE_FORMAT:
            raise ValueError(
                f"this pickle has format {found}, and this sparho reads up to {PICKLE_FORMAT}; upgrade sparho"
            )
        if (
            found < 3 and "categories_" in state
        ):  # Other spellings were unseen levels, and predictions must not change.
            state["_matches_exact_spellings"] = True
        super().__setstate__(_migrate_format_1(state) if found == 1 else state)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        self._list_folds()
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(vars(self), memo))
        return twin


def _remove_fold_values(result: SearchResult | list[SearchResult]) -> Any:
    if isinstance(result, list):
        return [_remove_fold_values(one) for one in result]
    none = np.empty(0)
    return replace(result, history=tuple(replace(record, fold_values=none) for record in result.history))


def _migrate_format_1(state: State) -> State:
    """Format 1 recorded neither the sizes of the folds nor whether there was an offset."""
    added: State = {"store_cv_predictions": False}
    if "search_result_" in state:
        result = state["search_result_"]
        n_folds = len((result[0] if isinstance(result, list) else result).history[0].fold_values)
        # Without the number of rows, any fold may have had only one.
        one_row = len(state.get("cv_predictions_", ())) < 2 * n_folds
        added |= {"_n_folds": n_folds, "_fold_of_one_row": one_row, "_had_offset": False}
        added["within_groups_"] = np.zeros(len(result)) if isinstance(result, list) else 0.0
    return state | added
