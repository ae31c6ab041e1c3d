"""The coefficients at one α, and along a path."""

from typing import Any

import numpy as np

from ... import _checks
from ..._fitting.contrasts import compute_contrasts
from ..._fitting.path import Path
from ..._kernels.jit import Floats
from ..coefficients import compute_effects_per_sd, compute_output_norms, rank_features
from ..summary import escape_name, format_labels, split_by_output
from ..target_report import TargetReport
from .axes import create_axes, format_alpha_axis, mark_choices, report_of, shorten_label

_LINE = 0.05  # The height of a name beside a path, as a share of the axes.


def _describe_coefficients(report: TargetReport) -> str:
    if report.std is None:
        return "coefficient"
    return f"{f'log {report.ratio} ratio' if report.ratio else 'effect'} per standard deviation"


def _append_class_label(text: str, label: Any) -> str:
    return text if label is None else f"{text}\n(positive favours class {shorten_label(escape_name(label))})"


def plot_coefficients(model: Any, *, ax: Any = None, top: int = 20, target: int = 0) -> Any:
    """Draw the largest effects for one standard deviation by name, with a bar for each class or task.

    For two classes and for counts, each bar is marked with its odds or rate ratio.

    Parameters
    ----------
    model
        A fitted sparho estimator.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.
    top : int
        The most features to show.
    target : int
        For a y whose columns were tuned separately, the column to show.

    Returns
    -------
    matplotlib Axes
    """
    report = report_of(model, target)
    features = rank_features(report)
    shown = features[: _checks.check_integer(top, "top", 1)]
    outputs = split_by_output(
        report, compute_effects_per_sd(report)[:, shown], _describe_coefficients(report)
    )
    ax = create_axes(ax, height=1.8 + len(shown) * (0.17 + 0.05 * len(outputs)))
    rows, thickness = np.arange(len(shown)), 0.8 / len(outputs)
    for k, (name, values) in enumerate(outputs.items()):
        bars = ax.barh(rows - 0.4 + (k + 0.5) * thickness, values, thickness, label=shorten_label(name))
        if report.ratio:
            ax.bar_label(
                bars, [f"×{ratio:.3g}" for ratio in np.exp(np.minimum(values, 700))], padding=2, size="small"
            )
            ax.use_sticky_edges = False
            ax.margins(x=0.18)
    ax.set_yticks(rows, format_labels(report, shown, shorten_label), parse_math=False)
    ax.set_ylim(max(len(shown), 1) - 0.4, -0.6)
    ax.axvline(0, color="0.3", linewidth=0.8)
    meaning = next(iter(outputs)) if len(outputs) == 1 else _describe_coefficients(report)
    ax.set_xlabel(_append_class_label(meaning, report.favoured), parse_math=False)
    count = f"{len(features)} of {report.n_features} features selected"
    ax.set_title(count + f"; the largest {len(shown)}" * (len(shown) < len(features)))
    if len(outputs) > 1 and len(shown):
        for text in ax.legend().get_texts():
            text.set_parse_math(False)
    return ax


def plot_path(path: Path, *, ax: Any = None, top: int = 10, output: Any = None) -> Any:
    """Draw each feature's effect for one standard deviation, from the empty model down.

    The largest at the least loss are coloured and named. Lines mark that α, and the largest within one standard
    error of it.

    Parameters
    ----------
    path : Path
        From an estimator's :meth:`~LassoHO.path`.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.
    top : int
        The most features to name.
    output : optional
        With more than two classes or several tasks, the class or the task's index. By default, the norm over all.

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(path, Path):
        raise TypeError(f"path must be the result of an estimator's path(X, y), not {type(path).__name__}")
    report, shown = report_of(path.model(), 0), path.alphas > 0
    table = path.coefs.reshape(len(shown), -1, report.n_features)
    if report.references is not None:
        table = compute_contrasts(table, report.references)
    features = np.flatnonzero(table.any(axis=(0, 1)))
    table, meaning = table[:, :, features] * np.asarray(report.std)[features], _describe_coefficients(report)
    if output is not None and output not in report.outputs:
        raise ValueError(f"output must be one of {report.outputs}, not {output!r}")
    if output is None and len(report.outputs) > 1:
        lines, meaning = compute_output_norms(table), f"norm of {meaning}"
    else:
        lines = table[:, 0 if output is None else report.outputs.index(output)]
        meaning = _append_class_label(
            meaning, report.favoured if output is None or report.classes is None else output
        )
    named = np.lexsort((-np.abs(lines[-1]), -np.abs(lines[path.index_min])))[
        : _checks.check_integer(top, "top", 1)
    ]
    named = named[np.argsort(lines[shown][-1, named])]
    alpha, lines, ax = (
        path.alphas[shown],
        lines[shown],
        create_axes(ax, max(5.0, 0.2 * len(named) + 2), width=8.5),
    )
    rest = np.vstack([np.delete(lines, named, axis=1), np.full(lines.shape[1] - len(named), np.nan)])
    ax.plot(np.tile(np.append(alpha, np.nan), rest.shape[1]), rest.T.ravel(), color="0.75", linewidth=0.5)
    drawn = [ax.plot(alpha, lines[:, j], linewidth=1.4, color=f"C{k}")[0] for k, j in enumerate(named)]
    ax.margins(x=0)
    format_alpha_axis(ax, alpha, path.n_selected[shown])
    mark_choices(ax, path.alpha_min, path.alpha_1se if np.isfinite(path.std_error).any() else None)
    ax.set_ylabel(meaning, parse_math=False)
    ax.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
    low, high = ax.get_ylim()
    heights = _separate_labels((lines[-1, named] - low) / (high - low))
    for line, name, height in zip(
        drawn, format_labels(report, features[named], shorten_label), heights, strict=True
    ):
        leader = {
            "arrowstyle": "-",
            "color": line.get_color(),
            "linewidth": 0.6,
            "relpos": (0, 0.5),
            "shrinkB": 0,
        }
        ax.annotate(
            name, line.get_xydata()[-1], (1.04, height), textcoords="axes fraction", va="center", size="small",
            color=line.get_color(), arrowprops=leader, parse_math=False, annotation_clip=False,
        )  # fmt: skip
    return ax


def _separate_labels(heights: Floats) -> Floats:
    """The nearest heights from 0 to 1, in the same rising order, that leave room for each name."""
    from scipy.optimize import isotonic_regression

    if not len(heights):
        return heights
    steps = np.arange(len(heights)) * min(_LINE, 1 / len(heights))
    return np.clip(isotonic_regression(heights - steps).x, 0, 1 - steps[-1]) + steps
