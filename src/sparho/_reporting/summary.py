"""A fitted estimator, described in plain text."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._checks import format_list
from .._fitting.contrasts import find_reference_levels
from .._kernels.jit import Floats, Ints
from .coefficients import (
    compute_effects_per_sd,
    compute_output_norms,
    get_feature_names,
    get_reference_names,
    rank_features,
)
from .convergence import REASONS
from .target_report import TargetReport

_MAX_OUTPUTS = 6  # More columns of coefficients do not fit on a line.
_MAX_NAMES = 10


class Summary(str):
    """Text that a prompt or a notebook shows as it would be printed."""

    def __repr__(self) -> str:
        return str(self)


def escape_name(name: Any) -> str:
    """A user's name on one line, with any control characters spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))


def format_labels(report: TargetReport, features: Ints, shorten: Callable[[str], str] = str) -> list[str]:
    names = zip(get_feature_names(report, features), report.unpenalised[features], strict=True)
    return [shorten(escape_name(name)) + " (unpenalised)" * bool(free) for name, free in names]


def split_by_output(report: TargetReport, table: Floats, what: str) -> dict[str, Floats]:
    """`table`, whose last two axes are outputs and features, for each output under a heading, or the norm of many."""
    if len(report.coef) == 1:
        return {what: table[..., 0, :]}
    if len(report.coef) > _MAX_OUTPUTS:
        return {f"norm of {what}": compute_output_norms(table)}
    kind = "target" if report.classes is None else "class"
    return {f"{kind} {escape_name(label)}": table[..., k, :] for k, label in enumerate(report.outputs)}


def _describe_tuning(report: TargetReport) -> dict[str, str]:
    result, verdict = report.search, "converged" if report.search.converged else "did NOT converge"
    if not result.history:
        return {"fit": f"{verdict} at the given alpha"}
    table = report.table()
    error = table["std_error"][table["chosen"]][0]
    loss = f"{result.best_value:.6g}" + (f" ± {error:.3g}" if np.isfinite(error) else "")
    search = f"{verdict} after {result.n_iter} evaluations"
    reason = REASONS[result.status]
    facts = {
        "validation loss": f"{loss} ({report.loss_name}, {report.n_folds} folds)",
        **({"folds": report.fold_description} if report.fold_description else {}),
    }
    if result.converged:
        return facts | {"search": f"{search}, when {reason}"}
    return facts | {"search": search, "stopped because": f"{reason} ({result.status})"}


def _format_ratio(ratio: float, digits: int) -> str:
    """With further digits near 1, so that two of its distance from 1 show."""
    distance = abs(ratio - 1)
    if 0 < distance < 1:
        digits = max(digits, math.ceil(-math.log10(distance)) + 2)
    return f"{ratio:.{digits}g}"


def _tabulate_features(report: TargetReport, shown: Ints) -> dict[str, list[str]]:
    numbers, effect = (
        split_by_output(report, report.coef[:, shown] + 0.0, "coefficient"),
        compute_effects_per_sd(report)[:, shown],
    )
    if report.std is not None:
        numbers |= (
            {"per sd": effect[0]} if len(effect) == 1 else {"norm per sd": compute_output_norms(effect)}
        )
    columns = {"feature": format_labels(report, shown)}
    if report.references is not None and any(references := get_reference_names(report, shown)):
        columns["against"] = list(map(escape_name, references))
    columns |= {name: [f"{value:.4g}" for value in row] for name, row in numbers.items()}
    if report.ratio is not None:
        with np.errstate(over="ignore"):
            ratios = np.exp(report.coef[0, shown]).tolist()
        columns[f"{report.ratio} ratio per unit"] = [_format_ratio(ratio, 4) for ratio in ratios]
    if report.selection_share is not None:
        columns["selected in folds"] = [f"{share:.0%}" for share in report.selection_share[shown]]
    return columns


def _describe_levels(report: TargetReport) -> dict[str, str]:
    if not report.has_factors:
        return {}
    levels = np.empty(0, np.int64) if report.references is None else find_reference_levels(report.references)
    if not len(levels):
        compare = "divide their ratios" if report.ratio else "subtract their coefficients"
        return {"levels": f"each is against a coefficient of 0; to compare two levels, {compare}"}
    facts = {"reference levels": _list_names(get_feature_names(report, levels))}
    if len(report.non_estimable):
        names = _list_names(get_feature_names(report, report.non_estimable))
        facts["not estimable"] = f"{names}; each is the reference for the levels of its own strata"
    return facts


def summarize_target(report: TargetReport, top: int | None) -> Summary:
    features, result = rank_features(report), report.search
    one_error = report.rule == "1se" and result.converged and bool(result.history)
    facts = {
        "alpha": _format_range(report.alpha) + " (within one standard error of the best)" * one_error,
        **({"l1_ratio": _format_ratio(report.l1_ratio, 3)} if report.l1_ratio != 1 else {}),
        **({"within_groups": f"{report.within_groups:.3g}"} if report.within_groups else {}),
        **({} if report.gamma is None else {"variant": f"{report.variant}, with gamma {report.gamma:.3g}"}),
        **_describe_tuning(report),
    }
    if len(report.diverging_features):
        diverging = _list_names(get_feature_names(report, report.diverging_features))
        facts["separation"] = f"penalised in the folds, where it has no finite estimate: {diverging}"
    if report.members is not None:
        facts["rule"] = (
            f"the average of {len(report.members['weight'])} fits in average_; alpha is the best single one's"
        )
    if report.multiplies != "hazard":
        facts["intercept"] = _format_range(report.intercept, listed=_MAX_OUTPUTS)
    if report.favoured is not None:
        other, favoured = map(escape_name, report.classes.tolist())
        facts["signs"] = f"a positive coefficient favours class {favoured} over class {other}"
    facts |= _describe_levels(report)
    parts = [
        f"{report.estimator}: {len(features)} of {report.n_features} features selected",
        "\n".join(f"{name:<17}{value}" for name, value in facts.items()),
    ]
    if (tuned := report.effects) and not any(tuned.values()):
        parts.append("The folds gave no evidence for different penalties, so alpha_by changed nothing.")
    elif tuned:
        names = sorted(tuned, key=lambda name: -abs(tuned[name]))[:top]
        columns = {
            "alpha_by": [escape_name(name) for name in names],
            "effect on log alpha": [f"{tuned[name]:+.3g}" for name in names],
        }
        parts.append(_format_table(columns, len(tuned)))
    if len(features):
        parts.append(_format_table(_tabulate_features(report, features[:top]), len(features)))
    return Summary("\n\n".join(parts))


def summarize_targets(reports: list[TargetReport], count: int) -> Summary:
    """A line for each of the first of `count` targets."""
    ranked, first = [rank_features(report) for report in reports], reports[0]
    columns = {
        "target": [str(k) for k in range(len(reports))],
        "alpha": [_format_range(report.alpha) for report in reports],
        first.loss_name: [f"{report.search.best_value:.6g}" for report in reports],
        "converged": ["yes" if report.search.converged else "NO" for report in reports],
        "status": [report.search.status for report in reports],
        "selected": [str(len(features)) for features in ranked],
        "largest": [", ".join(format_labels(first, features[:3])) for features in ranked],
    }
    if not first.search.history:
        del columns[first.loss_name]
    title = f"{first.estimator}: {count} targets, each fitted on its own; summary(target=k) describes one"
    if first.fold_description:
        title += f"\n{first.n_folds} folds, {first.fold_description}"
    return Summary(f"{title}\n\n{_format_table(columns, count)}")


def _list_names(names: list[Any]) -> str:
    return format_list([escape_name(name) for name in names[:_MAX_NAMES]], len(names))


def _format_range(values: Any, listed: int = 1) -> str:
    values = np.ravel(values)
    if len(values) <= listed:
        return ", ".join(f"{value:.4g}" for value in values)
    if values.min() == values.max():
        return f"{len(values)} values of {values[0]:.4g}"
    return f"{len(values)} values from {values.min():.4g} to {values.max():.4g}"


def _format_table(columns: dict[str, list[str]], total: int) -> str:
    """A table that shows some of `total` rows, with its first column on the left."""
    padded = []
    for k, (heading, cells) in enumerate(columns.items()):
        width = max(map(len, [heading, *cells]))
        padded.append([cell.rjust(width) if k else cell.ljust(width) for cell in [heading, *cells]])
    lines = ["  ".join(row) for row in zip(*padded, strict=True)]
    hidden = total + 1 - len(lines)
    return "\n".join(lines + [f"... and {hidden} more; summary(top=None) lists all"] * (hidden > 0))
