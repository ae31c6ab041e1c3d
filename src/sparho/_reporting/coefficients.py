"""The selected features, ranked by their effect for one standard deviation, which no unit changes."""

from typing import Any

import numpy as np

from .._fitting.contrasts import NO_REFERENCE
from .._fitting.history import Table
from .._kernels.jit import Floats, Ints
from .target_report import TargetReport


def compute_effects_per_sd(report: TargetReport) -> Floats:
    """A row for each output. A model that did not keep its features' spreads has its coefficients here."""
    return report.coef * (1.0 if report.std is None else report.std) + 0.0  # The sum turns -0 into 0.


def compute_output_norms(table: Floats) -> Floats:
    """The norm over the outputs, which are the last axis but one."""
    return np.hypot.reduce(np.abs(table), axis=-2)


def rank_features(report: TargetReport) -> Ints:
    selected = np.flatnonzero(report.coef.any(axis=0))
    return selected[
        np.argsort(-compute_output_norms(compute_effects_per_sd(report))[selected], kind="stable")
    ]


def get_feature_names(report: TargetReport, features: Ints) -> list[Any]:
    return [f"x{j}" if report.feature_names is None else report.feature_names[j] for j in features]


def get_reference_names(report: TargetReport, features: Ints) -> list[str]:
    """The name of the level that each of `features` is compared with, or "" if there is none."""
    assert report.references is not None
    pairs = zip(features.tolist(), report.references[features].tolist(), strict=True)
    return [
        "" if index in (feature, NO_REFERENCE) else report.feature_names[index] for feature, index in pairs
    ]


@np.errstate(over="ignore")
def create_coef_table(report: TargetReport) -> Table:
    features = np.append(rank_features(report), report.non_estimable)
    is_estimable = ~np.isin(features, report.non_estimable)
    coef = np.where(is_estimable, report.coef[:, features] + 0.0, np.nan)
    effect = np.where(is_estimable, compute_effects_per_sd(report)[:, features], np.nan)
    table: Table = {"feature": np.array(get_feature_names(report, features), dtype=object)}
    if report.references is not None:
        table["reference"] = np.array(get_reference_names(report, features), dtype=object)
    if report.alleles is not None:
        table["effect_allele"], table["other_allele"] = report.alleles[features].T
        table["effect_allele_frequency"] = report.mean_copies[features] / 2
    if report.favoured is not None:
        table["class"] = np.repeat(report.classes[1:], len(features))
    suffixes = [""] if len(coef) == 1 else [f"[{label}]" for label in report.outputs]
    for suffix, unit, standard in zip(suffixes, coef, effect, strict=True):
        table[f"coefficient{suffix}"] = unit
        if report.std is not None:
            table[f"effect_per_sd{suffix}"] = standard
    if report.ratio is not None:
        table[f"{report.ratio}_ratio"] = np.exp(coef[0])
        if report.std is not None:
            table[f"{report.ratio}_ratio_per_sd"] = np.exp(effect[0])
    table["unpenalised"] = report.unpenalised[features]
    if not is_estimable.all():
        table["estimable"] = is_estimable
    if report.selection_share is not None:
        table["selection_share"] = report.selection_share[features]
    return table
