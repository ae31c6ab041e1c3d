"""The one definition of which level a value denotes, for fits, predictions, settings, strata and exported models."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from operator import methodcaller
from typing import Any

from .._checks import format_list
from .._warnings import warn

type Steps = tuple[Callable[[Any], Any], ...]

_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\x00\u200b\u2060\ufeff"))  # NUL, and zero-width spaces.
_NORMALIZE_UNICODE = partial(unicodedata.normalize, "NFKC")

# Every step is a standard-library callable, so an exported model can pickle it without referring to sparho.
#: Texts with equal results differ only in Unicode form or whitespace, and are one level.
SPELLING_STEPS: Steps = (
    _NORMALIZE_UNICODE,
    methodcaller("translate", _INVISIBLE_CHARACTERS),
    str.split,
    " ".join,
)
#: Also ignores case. Case folding can denormalise a text.
CASELESS_STEPS: Steps = (*SPELLING_STEPS, str.casefold, _NORMALIZE_UNICODE)

_MAX_LISTED_GROUPS = 10


def compute_key(value: Any, steps: Steps = SPELLING_STEPS) -> Any:
    """The result of applying `steps` to a text. Any other value is its own key."""
    if isinstance(value, str):
        for step in steps:
            value = step(value)
    return value


class LevelIndex:
    """Finds a value among `levels`: exactly, else by its spelling key, else by its caseless key.

    A key that several levels share matches none of them, so "aa" is neither "AA" nor "Aa".
    """

    def __init__(self, levels: Sequence[Any], is_exact: bool = False) -> None:
        """With `is_exact`, no other spelling matches."""
        self._levels = levels
        self._steps = () if is_exact else (SPELLING_STEPS, CASELESS_STEPS)
        self.exact = {level: index for index, level in enumerate(levels)}

    @cached_property
    def inexact(self) -> list[tuple[Steps, dict[Any, int]]]:
        """The steps of each key, and the index of every level whose key is unique."""
        return [(steps, self._index_unique_keys(steps)) for steps in self._steps]

    def _index_unique_keys(self, steps: Steps) -> dict[Any, int]:
        keys = [compute_key(level, steps) for level in self._levels]
        counts = Counter(keys)
        return {key: index for index, key in enumerate(keys) if counts[key] == 1}

    def find(self, value: Any) -> int | None:
        if value in self.exact:
            return self.exact[value]
        for steps, indices in self.inexact:
            index = indices.get(compute_key(value, steps))
            if index is not None:
                return index
        return None


def merge_spellings(values: Iterable[Any]) -> dict[Any, Any]:
    """Map each value to the spelling that names its level: the normalised one if it occurs, else the smallest."""
    keys = {value: compute_key(value) for value in values}
    names: dict[Any, Any] = {}
    for value, key in keys.items():
        if key in keys:
            names[key] = key
        else:
            names[key] = min(value, names.get(key, value))
    return {value: names[key] for value, key in keys.items()}


def warn_of_case_variants(levels: Iterable[Any], subject: str, remedy: str) -> None:
    """Levels that differ only in case stay separate, because genotypes such as "Aa" and "AA" are distinct."""
    groups: dict[Any, list[Any]] = {}
    for level in levels:
        groups.setdefault(compute_key(level, CASELESS_STEPS), []).append(level)
    variants = [" and ".join(map(repr, group)) for group in groups.values() if len(group) > 1]
    if variants:
        listed = format_list(variants[:_MAX_LISTED_GROUPS], len(variants), "; ")
        warn(f"{subject} has values that differ only in case, and are kept separate: {listed}. {remedy}")
