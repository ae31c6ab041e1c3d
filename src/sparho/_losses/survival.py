"""Survival data as users give it, checked and put in one form."""

import re
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.jit import Floats

_FORMS = (
    "y must be a structured array of event and time, as in scikit-survival, or have the columns (time, event) or "
    "(start, stop, event)"
)
_FIELDS = ("event", "time", "start", "stratum")
_EVENT_NAMES = {"event", "status"}
#: Names under which data sets store 1 for a censored row, although some store 1 for an event.
_CENSORING_NAME = re.compile(
    r"(?<!un)(?<!not_)censor|(?<![a-z])(is)?cens(flag)?(?![a-z])|cnsr|alive|living|survived|event.?free",
    re.IGNORECASE,
)
_TIME_NAME = re.compile("time|start|stop|begin|end$|entry|enter|exit|^t[012]?$", re.IGNORECASE)
#: The boolean event fields of scikit-survival's data sets that match it.
_SKSURV_EVENT_NAMES = {"cens", "censor", "censor_d"}


def read_survival(y: Any, strata: Any = None, column_names: list[Any] | None = None) -> Any:
    """A structured array with the fields `event` and `time`, and `start` and `stratum` if there are any.

    `column_names` are those of the frame that `y` was converted from.
    """
    y = np.asanyarray(y)
    fields = _read_records(y) if y.dtype.names else _read_columns(y, column_names)
    if strata is not None:
        fields["stratum"] = read_strata(strata, len(y))
    for name in ("time", "start"):
        if name in fields:
            fields[name] = _read_times(fields[name], name)
    fields["event"] = _read_events(fields["event"])
    if "start" in fields:
        _check_intervals(fields["start"], fields["time"])
    target = np.empty(len(y), [(name, fields[name].dtype) for name in _FIELDS if name in fields])
    for name, values in fields.items():
        target[name] = values
    return target


def read_strata(strata: Any, n: int) -> Any:
    """A label for each of n rows."""
    labels = np.asarray(strata)
    if labels.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"strata has shape {labels.shape}, but must have one label for each of {n} rows"
            + "; combine its columns into one label" * (labels.shape[:1] == (n,))
        )
    if labels.dtype.kind == "U" and isinstance(strata, list | tuple):  # NumPy has made a NaN the label "nan".
        labels = np.asarray(strata, dtype=object)
    if labels.dtype.kind not in "biuU":
        _checks.encode_labels(labels.ravel(), "strata")
    return _checks.normalize_booleans(labels.ravel())


def _read_records(y: Any) -> dict[str, Any]:
    """Fields that are not named as in `_FIELDS` are the time, or the start and stop, in their order."""
    names = y.dtype.names
    event_name = _find_event_field(y) if y.ndim == 1 else None
    if event_name is not None:
        if not (y.dtype[event_name].kind == "b" and event_name in _SKSURV_EVENT_NAMES):
            _reject_censoring_name(event_name)
        fields = {"event": _recode_status(y[event_name], event_name)}
        others = [name for name in names if name != event_name]
        if "time" in others and set(others) <= set(_FIELDS[1:]):
            return fields | {name: y[name] for name in others}
        # scikit-survival's boolean records may have any names, but not that of `DataFrame.to_records` for its index.
        if len(others) == 2 and (y.dtype[event_name].kind != "b" or "index" in others):
            _check_interval_names(others)
        if len(others) in (1, 2):
            return fields | _name_times([y[name] for name in others])
    raise ValueError(
        f"{_FORMS}. It has the fields {names}, of which exactly one should be boolean, or be named event or status"
    )


def _check_interval_names(names: list[str]) -> None:
    """Records from a table often carry a further field, such as an id, which must not be read as a time."""
    if unknown := [name for name in names if not _TIME_NAME.search(name)]:
        raise ValueError(
            f"y has the fields {names} beside its event, and {unknown[0]!r} is not the name of a start or a stop time. "
            "Drop that field, or name the two 'start' and 'stop'"
        )


def _find_event_field(y: Any) -> str | None:
    """The only field that has an event's name, or else is boolean, or else holds the integers 0 and 1."""
    names = y.dtype.names
    named = [name for name in names if _is_event_name(name)]
    boolean = [name for name in names if y.dtype[name].kind == "b"]
    for candidates in (named, boolean):
        if len(candidates) == 1:
            return candidates[0]
    binary = [name for name in names if y.dtype[name].kind in "biu" and _is_binary(y[name])]
    return binary[0] if len(binary) == 1 else None


def _read_columns(y: Any, names: list[Any] | None) -> dict[str, Any]:
    if y.ndim != 2 or y.shape[1] not in (2, 3):
        raise ValueError(f"{_FORMS}, but has shape {y.shape}")
    if names is not None and any(map(_is_event_name, names[:-1])):
        raise ValueError(f"the columns of y look swapped: the event must be last, but they are {names}")
    *times, event = _checks.check_finite(y, "y", names).T
    if names is not None:
        _reject_censoring_name(names[-1])
        event = _recode_status(event, names[-1])
    if not _is_binary(event) and any(map(_is_binary, times)):
        raise ValueError(
            "the columns of y look swapped: the last must be the event, 0 or 1, after the time or the start and stop"
        )
    return _name_times(times) | {"event": event}


def _name_times(columns: list[Any]) -> dict[str, Any]:
    return dict(zip(("time", "start"), columns[::-1], strict=False))


def _is_event_name(name: Any) -> bool:
    return str(name).strip().lower() in _EVENT_NAMES


def _reject_censoring_name(name: Any) -> None:
    if _CENSORING_NAME.search(str(name)):
        raise ValueError(
            f"the event column of y is named {name!r}, which is ambiguous: 1 could mark a censored row or an event. "
            "Pass a column named 'event' that is 1 where the event occurred and 0 where the row is censored"
        )


def _recode_status(values: Any, name: Any) -> Any:
    """As in R's `Surv`, a status of only 1 and 2 has 2 for an event. Without its name it could be a time."""
    if _is_event_name(name) and values.dtype.kind in "iuf":
        is_event = values == 2
        if is_event.any() and (is_event | (values == 1)).all():
            return is_event
    return values


def _is_binary(values: Floats) -> bool:
    """A column of zeros is more likely a start."""
    return bool(((values == 0) | (values == 1)).all() and values.any())


def _read_events(values: Any) -> Any:
    values = _checks.check_finite(values, "the event in y")
    is_invalid = (values != 0) & (values != 1)
    if is_invalid.any():
        index = is_invalid.argmax()
        raise ValueError(
            f"the event in y must be 1 where it occurred and 0 where the row is censored, but is {values[index]:g} "
            f"at index {index}. R's coding, with 1 for censored and 2 for an event, needs a column named 'status'"
        )
    return values > 0


def _read_times(values: Any, name: str) -> Floats:
    values = _checks.check_finite(values, f"the {name} in y")
    is_negative = values < 0
    if is_negative.any():
        index = is_negative.argmax()
        raise ValueError(f"y has a negative {name}, first at index {index}: {values[index]:g}")
    return values


def _check_intervals(start: Floats, stop: Floats) -> None:
    is_empty = stop <= start
    if is_empty.any():
        index = is_empty.argmax()
        message = (
            f"y has a stop time that is not after its start, first at index {index}: "
            f"({start[index]:g}, {stop[index]:g}]"
        )
        if is_empty.all():
            message += ". The columns look swapped; their order is (start, stop, event)"
        raise ValueError(message)
