"""sparho's side of a workload: the job that is timed, and the loss that judges any library's choice."""

import time
from dataclasses import replace
from itertools import chain, count

import numpy as np
from sklearn.base import BaseEstimator

import sparho

from .datasets import Data
from .timing import Run, measure_seconds, select_fastest_run
from .workloads import Workload

_ESTIMATORS = {
    "lasso": "LassoHO",
    "enet": "ElasticNetHO",
    "group": "GroupLassoHO",
    "multitask": "MultiTaskLassoHO",
    "logistic": "LogisticRegressionHO",
    "multinomial": "LogisticRegressionHO",
    "poisson": "PoissonRegressorHO",
    "huber": "HuberRegressorHO",
    "gamma": "GammaRegressorHO",
    "tweedie": "TweedieRegressorHO",
    "negative-binomial": "NegativeBinomialRegressorHO",
    "quantile": "QuantileRegressorHO",
    "cox": "CoxRegressionHO",
}
#: The parameter of a loss that a fit settles. It is passed around here as `setting`.
_SETTINGS = {"huber": "delta", "negative-binomial": "theta", "quantile": "width"}


def _create_loss(model: str, setting: float | None) -> sparho.Loss:
    name = "SquaredLoss" if "Lasso" in _ESTIMATORS[model] or model == "enet" else f"{model.title()}Loss"
    return getattr(sparho, name.replace("-", ""))(
        **({_SETTINGS[model]: setting} if model in _SETTINGS else {})
    )


def _get_variant_options(workload: Workload, second: float | None) -> dict[str, object]:
    if workload.variant == "sparse-group":
        return {"within_groups": second}
    return {"variant": workload.variant, "gamma": second}


def create_estimator(workload: Workload, data: Data, **options: object) -> BaseEstimator:
    """The workload's estimator, at its defaults but for what the workload or ``options`` ask."""
    if data.feature_groups is not None:
        options["feature_groups"] = data.feature_groups
    if workload.variant:
        options = _get_variant_options(workload, None) | options
    name = _ESTIMATORS[workload.model]
    if workload.l1_ratio < 1:
        options["l1_ratio"] = workload.l1_ratio
    if "l1_ratio" in options:
        name = name.replace("LassoHO", "ElasticNetHO")
    return getattr(sparho, name)(
        standardize=workload.standardize,
        positive=workload.positive,
        penalty_factor=data.penalty_factor,
        **options,
    )


def fit(workload: Workload, data: Data, **options: object) -> BaseEstimator:
    """That estimator, fitted."""
    return create_estimator(workload, data, **options).fit(data.X, data.y, sample_weight=data.sample_weight)


def create_problem(
    workload: Workload, data: Data, l1_ratio: float = 1.0, setting: float | None = None
) -> sparho.Problem:
    """The workload in the terms of the functional interface."""
    if data.feature_groups is not None:
        penalty = sparho.GroupL1.from_labels(data.feature_groups)
    elif workload.model == "multitask":
        penalty = sparho.GroupL1()
    elif l1_ratio < 1:
        penalty = sparho.ElasticNet(l1_ratio)
    else:
        penalty = sparho.L1(positive=workload.positive, factors=data.penalty_factor)
    return sparho.Problem(
        _create_loss(workload.model, setting),
        penalty,
        data.X,
        data.y,
        sample_weight=data.sample_weight,
        fit_intercept=True,
        standardize=workload.standardize,
    )


def measure(workload: Workload, data: Data) -> tuple[Run, float | None]:
    """Time the workload's job, and give the setting of its loss. The kernels must be loaded."""

    def tune() -> tuple[Run, BaseEstimator | None]:
        start = time.perf_counter()
        if workload.job == "search":
            alpha = sparho.hoag_search(create_problem(workload, data), criterion=criterion).best_hyperparam
            return Run(time.perf_counter() - start, float(alpha)), None
        if workload.job == "path":
            path = create_estimator(workload, data).path(data.X, data.y, sample_weight=data.sample_weight)
            return Run(time.perf_counter() - start, path.alpha_min, path.l1_ratio), None
        model = fit(workload, data)
        second = getattr(model, "gamma_", model.within_groups_)
        return Run(time.perf_counter() - start, float(model.alpha_), float(model.l1_ratio_), second), model

    criterion = sparho.CrossVal(workload.folds(data))
    first, model = tune()
    if workload.job == "predict":
        return replace(first, seconds=measure_seconds(lambda: model.predict(data.X), 7)), None
    name = _SETTINGS.get(workload.model)
    setting = getattr(model, f"{name}_", None)
    if workload.job == "fixed":
        held = {"alpha": model.alpha_} | ({name: setting} if name else {})
        return replace(first, seconds=measure_seconds(lambda: fit(workload, data, **held))), setting
    return select_fastest_run(chain([first], (tune()[0] for _ in count()))), setting


def compute_largest_alpha(workload: Workload, data: Data, setting: float | None) -> float:
    """Where glmnet's grid starts. It treats a ridge as if its ratio were 0.001."""
    everything = np.arange(data.X.shape[0])
    workspace = sparho.CrossVal([(everything, everything)]).open(
        create_problem(workload, data, setting=setting)
    )
    return workspace.alpha_max() / max(workload.l1_ratio, 1e-3)


def compute_tight_loss(workload: Workload, data: Data, run: Run, setting: float | None = None) -> float:
    """The cross-validation loss at a run's penalty, by a tight solve that comes down from the empty model."""
    if workload.variant:
        model = create_estimator(workload, data, **_get_variant_options(workload, run.second))
        return model.path(data.X, data.y, [run.alpha]).mean_loss[0]
    whole = create_problem(workload, data, run.l1_ratio, setting)
    workspace = sparho.CrossVal(workload.folds(data)).open(whole)
    for t in np.arange(np.log(max(workspace.alpha_max() / run.alpha, 1)), 0, -1.0):
        workspace.evaluate(run.alpha * np.exp(t), 0.1, differentiate=False)
    return workspace.evaluate(run.alpha, 1e-4 if whole.matrix.size > 5e5 else 1e-6, differentiate=False).value


def time_one_pass(data: Data) -> float:
    """Seconds for ``Xᵀr``: the floor for any method that reads all of X."""
    residual = np.ones(data.X.shape[0])
    return measure_seconds(lambda: data.X.T @ residual)
