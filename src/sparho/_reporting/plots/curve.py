"""The validation curve."""

from typing import Any

import numpy as np

from ..._fitting.history import SECONDS, select_path_rows
from ..._fitting.path import Path
from ..._kernels.jit import Floats
from ..target_report import TargetReport
from .axes import create_axes, format_alpha_axis, mark_choices, report_of

_TANGENT = 0.035  # Half the length of a tangent, as a share of the axes.
_HEIGHT = 4.4


def plot_search(model: Any, *, ax: Any = None, target: int = 0) -> Any:
    """Draw the validation loss from the empty model down, with error bars and the number of features.

    Lines mark the least loss, and the largest α within one standard error of it. A path gives an even curve, and
    an estimator the points that its search tried, with their slopes. If that tuned several hyperparameters
    (`alpha_by`, or a second parameter), they are drawn against the iteration. Abandoned evaluations are left out.

    Parameters
    ----------
    model
        A :class:`Path`, or a fitted sparho estimator.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.
    target : int
        For a y whose columns were tuned separately, the column to show.

    Returns
    -------
    matplotlib Axes
    """
    if isinstance(model, Path):
        report, ax = report_of(model.model(), 0), create_axes(ax, _HEIGHT)
        shown = np.isfinite(model.mean_loss) & model.converged & (model.alphas > 0)
        _draw_error_bars(ax, model.alphas[shown], model.mean_loss[shown], model.std_error[shown])
        format_alpha_axis(ax, model.alphas[shown], model.n_selected[shown])
        mark_choices(ax, model.alpha_min, model.alpha_1se if np.isfinite(model.std_error).any() else None)
    else:
        if not (report := report_of(model, target)).search.history:
            raise ValueError(
                "this model was given its alpha, so it has no search to draw; pass model.path(X, y)"
            )
        several = report.has_many_penalties or not report.table().keys().isdisjoint(SECONDS)
        (_plot_by_iteration if several else _plot_by_alpha)(ax := create_axes(ax, _HEIGHT), report)
        ax.set_title(report.estimator + " (did not converge)" * (not report.search.converged))
    ax.set_ylabel(f"validation {report.loss_name}")
    ax.legend(fontsize="small")
    return ax


def _draw_error_bars(ax: Any, x: Any, loss: Floats, error: Floats) -> None:
    known = bool(np.isfinite(error).any())
    ax.plot(x, loss, "o", color="C0", markersize=3.5, label="mean" + " ± 1 standard error" * known)
    if known:
        ax.errorbar(x, loss, error, fmt="none", ecolor="0.65", elinewidth=0.7, capsize=1.5, zorder=1)


def _plot_by_alpha(ax: Any, report: TargetReport) -> None:
    table = report.table()
    rows = select_path_rows(table)
    rows = rows[np.isfinite(table["mean_loss"][rows])]
    alpha, loss, error, slope = (table[key][rows] for key in ("alpha", "mean_loss", "std_error", "slope"))
    _draw_error_bars(ax, alpha, loss, error)
    format_alpha_axis(ax, alpha, table["support_size"][rows])
    if np.isfinite(slope).any():
        _draw_tangents(ax, alpha, loss, slope)
    if report.rule == "1se":
        mark_choices(ax, alpha[loss.argmin()], report.alpha)
        return
    limit = report.search.best_value + table["std_error"][table["chosen"]][0]
    mark_choices(
        ax, report.alpha, _find_limit_crossing(alpha, loss, slope, limit) if np.isfinite(limit) else None, "≈"
    )


def _find_limit_crossing(alpha: Floats, loss: Floats, slope: Floats, limit: float) -> float:
    """About the largest α whose loss is within the limit, on a cubic through the points on either side."""
    from scipy.interpolate import CubicHermiteSpline

    if not (inside := int(np.argmax(loss <= limit))):
        return float(alpha[0])
    ends = [inside, inside - 1]
    theta, value = np.log(alpha[ends]), loss[ends]
    slopes = np.where(np.isfinite(slope[ends]), slope[ends], np.diff(value) / np.diff(theta))
    return float(
        np.exp(CubicHermiteSpline(theta, value, slopes).solve(limit, extrapolate=False).max(initial=theta[0]))
    )


def _plot_by_iteration(ax: Any, report: TargetReport) -> None:
    table = report.table()
    rows = np.flatnonzero(np.isfinite(table["mean_loss"]) & (table["chosen"] | ~table["abandoned"]))
    _draw_error_bars(ax, rows, table["mean_loss"][rows], table["std_error"][rows])
    label = "chosen" if report.has_many_penalties else f"chosen: α = {report.alpha:.3g}"
    label += "".join(f", {name} = {table[name][table['chosen']][0]:.2g}" for name in SECONDS if name in table)
    ax.axvline(table["chosen"].argmax(), color="0.25", linestyle="--", linewidth=1, label=label)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set_xlabel("iteration")


def _draw_tangents(ax: Any, alpha: Floats, loss: Floats, slope: Floats) -> None:
    """Segments of about one length on the page, whatever their slope."""
    width, height = np.ptp(np.log(alpha)) or 1.0, np.ptp(ax.get_ylim())
    half = _TANGENT * width / np.hypot(1, slope * width / height)
    steps = half[:, None] * (-1, 1, np.nan)  # NaN lifts the pen.
    x, y = alpha[:, None] * np.exp(steps), loss[:, None] + slope[:, None] * steps
    ax.plot(x.ravel(), y.ravel(), color="C1", linewidth=1.6, label="slope")
