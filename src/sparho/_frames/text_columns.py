"""Checks of a text column that may hold numbers, measurements, dates or identifiers instead of categories."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from .._warnings import warn

DATES_MESSAGE = (
    "column {!r} of X holds dates or durations. Turn it into a number, such as the days since a start, or into a "
    "category, such as the month, or drop it"
)

_MIN_LEVELS = 10  # With fewer, whole numbers, dates and single rows are plausible categories.
_MAX_BINS = 21  # Five-year age bands from 0 to 100 are the longest common factor with numbers as labels.
_RARE_FRACTION = 0.02  # Of the rows. Among chromosomes, "X" is more frequent than this.
_SAMPLE_SIZE = 1000

_NUMBER = re.compile(r"[+−-]?[$€£]?[\d.,]*\d([eE][+-]?\d+)?%?")
_WHOLE_NUMBER = re.compile(r"[+−-]?\d+")
#: A number that does not continue a word, as the digits of the codes "T1a" and "E11.9" do.
_STANDALONE_NUMBER = re.compile(r"(?<![\w.])\.?\d")
_CODE = re.compile(r"[^\W\d]+\d")
_CALENDAR_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?(?!\d)|\d\d?[-/.]\d\d?[-/.]\d{4}\b")
_MISSING_MARKER = re.compile(r"\W*(n\W?[ad]|nan|null|none|nil|missing|unknown|#.*)?\W*", re.IGNORECASE)


def check_text(name: Any, row_counts: Mapping[str, int]) -> None:
    """Reject or warn of a column that is not a factor. `row_counts` has the number of rows of each normalised text."""
    texts = [text for text in row_counts if not _MISSING_MARKER.fullmatch(text)]
    sample = texts[:: len(texts) // _SAMPLE_SIZE + 1]
    level_count = len(row_counts)
    row_count = sum(row_counts.values())
    has_many_levels = level_count >= _MIN_LEVELS
    are_numbers = _is_majority(_NUMBER.fullmatch, sample)
    if are_numbers:
        _check_numbers(name, row_counts)
    if has_many_levels and _is_majority(_CALENDAR_DATE.match, sample):
        raise ValueError(DATES_MESSAGE.format(name))
    if has_many_levels and 2 * level_count > row_count:  # The model would also store every value.
        raise ValueError(
            f"column {name!r} of X has {level_count} different texts in {row_count} rows, such as {texts[:3]}, like "
            "an identifier or a measurement. Drop it, convert it to numbers, or give it a categorical type"
        )
    max_levels = _MIN_LEVELS - 1 if are_numbers else _MAX_BINS
    if level_count > max_levels and _is_majority(_STANDALONE_NUMBER.search, sample):
        example = next(filter(_STANDALONE_NUMBER.search, sample))
        warn(
            f"column {name!r} of X is text that looks like numbers, measurements, times or dates, such as "
            f"{example!r}, and is fitted as {level_count} categories. Convert it to numbers, or to a categorical "
            "type if they are codes"
        )


def _is_majority(predicate: Callable[[str], Any], texts: list[str]) -> bool:
    return 2 * sum(1 for text in texts if predicate(text)) > len(texts)


def _check_numbers(name: Any, row_counts: Mapping[str, int]) -> None:
    """Reject numbers that a file reader left as text, because of a placeholder or their format."""
    numbers = [text for text in row_counts if _NUMBER.fullmatch(text)]
    others = [text for text in row_counts if not _NUMBER.fullmatch(text)]
    # A text with a digit, such as "3+" or "<5", is a bin and not a placeholder.
    words = [text for text in others if not any(map(str.isdecimal, text))]
    max_rare_rows = max(_RARE_FRACTION * sum(row_counts.values()), 1)
    are_words_rare = sum(row_counts[word] for word in words) <= max_rare_rows
    placeholders = [text for text in others if _MISSING_MARKER.fullmatch(text)]
    if are_words_rare and not placeholders:
        placeholders = words
    fractions = [number for number in numbers if not _WHOLE_NUMBER.fullmatch(number)]
    are_codes = any(map(_CODE.match, others))  # Such as ICD-9's "250.01" beside "V45.8".
    if not placeholders and (are_codes or not fractions):
        return
    message = f"column {name!r} of X is text that looks like numbers, such as {(fractions or numbers)[0]!r}"
    if others:
        message += f", except for {', '.join(map(repr, (placeholders or others)[:5]))}"
    raise ValueError(f"{message}. Convert it to numbers, or to a categorical type if they are codes")
