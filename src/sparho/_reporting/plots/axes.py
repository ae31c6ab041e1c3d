"""What the plots share."""

from typing import Any

import numpy as np

from ..._kernels.jit import Floats
from ..target_report import TargetReport

_LONGEST = 40  # Characters of a name that are drawn.
_COUNTS = 9  # Along the top.


def create_axes(ax: Any, height: float, width: float = 7.0) -> Any:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install matplotlib") from error
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def report_of(model: Any, target: int) -> TargetReport:
    if not hasattr(model, "_create_target_report"):
        raise TypeError(
            f"model must be a sparho estimator, not {type(model).__name__}; for a Pipeline, pass model[-1]"
        )
    return model._create_target_report(target)


def shorten_label(name: str) -> str:
    """Both ends are kept, because long names tend to share a prefix."""
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST // 2 - 1]}…{name[-_LONGEST // 2 :]}"


def format_alpha_axis(ax: Any, alpha: Floats, counts: Floats) -> None:
    """From the empty model on the left, with the number of features along the top."""
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("α (log scale)")
    ax.xaxis.set_minor_formatter("")
    if np.ptp(position := np.log10(alpha)) < 2.5:  # The default labels overlap on about one decade.
        ax.xaxis.get_major_locator().set_params(subs=(1, 2, 5))
        ax.xaxis.set_major_formatter("{x:.3g}")
    wanted = np.linspace(position.min(), position.max(), _COUNTS)
    distance = np.abs(position - wanted[:, None])
    marked = np.unique(distance.argmin(axis=1)[distance.min(axis=1) <= np.ptp(position) / (4 * _COUNTS)])
    top = ax.secondary_xaxis("top")
    top.set_xticks(alpha[marked], [f"{count:.0f}" for count in counts[marked]])
    top.set_xticks([], minor=True)
    top.set_xlabel("features selected")


def mark_choices(ax: Any, least: float | None, one_error: float | None, sign: str = "=") -> None:
    if least:
        ax.axvline(least, color="0.25", linestyle="--", linewidth=1, label=f"least loss: α = {least:.3g}")
    if one_error:
        label = f"one standard error: α {sign} {one_error:.3g}"
        ax.axvline(one_error, color="0.25", linestyle=":", linewidth=1.2, label=label)
