"""A scikit-learn scorer, applied to the model of each fold."""

import copy
import inspect
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context

from .. import _checks
from .._criteria import FoldLosses
from .._criteria.folds import Fold
from .._design import check_sparse
from .._kernels.jit import Floats
from .._problem import Problem

# scikit-learn's metrics validate their input under `warnings.catch_warnings`, which is not thread-safe: calls that
# overlap can leave a filter installed. They hold the GIL, so serialising them costs no parallelism.
_SKLEARN_METRIC_LOCK = threading.RLock()


def _supports_weights(scorer: Any) -> bool:
    """scikit-learn's scorers take any keyword, and pass it on to their metric."""
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
    return "sample_weight" in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values())


def _has_sklearn_metric(scorer: Any) -> bool:
    metric = getattr(scorer, "_score_func", None)
    return getattr(metric, "__module__", "").startswith("sklearn.")


def _silence_zero_division(scorer: Any) -> Any:
    """A scorer with the same values that does not warn when a model, such as the empty one, predicts one class.

    A warning filter would affect the whole process.
    """
    if (
        not _has_sklearn_metric(scorer)
        or "zero_division" not in inspect.signature(scorer._score_func).parameters
    ):
        return scorer
    silent_scorer = copy.copy(scorer)
    silent_scorer._kwargs = {"zero_division": 0.0} | scorer._kwargs
    return silent_scorer


@dataclass(frozen=True, eq=False)
class Scoring:
    """`template` is the estimator that is being fitted, and `weights` are the caller's, without those of classes."""

    scorer: Any
    name: str  # Of the score with its sign turned, which is a loss.
    template: Any
    weights: Any

    @classmethod
    def of(cls, estimator: Any, sample_weight: Any) -> Scoring | None:
        """None if the estimator is tuned on its own loss."""
        scoring = estimator.scoring
        if scoring is None:
            return None
        if isinstance(scoring, str) and scoring in estimator._named_scorers:
            return cls(estimator._named_scorers[scoring], f"negative {scoring}", estimator, sample_weight)
        from sklearn.metrics import (  # The default search does without this module.
            get_scorer,
            get_scorer_names,
        )

        if not (callable(scoring) or (isinstance(scoring, str) and scoring in get_scorer_names())):
            raise ValueError(
                f"scoring must be a scorer or one of sklearn.metrics.get_scorer_names(), not {scoring!r}"
            )
        if inspect.isfunction(scoring) and scoring.__module__.startswith("sklearn.metrics"):
            raise ValueError(
                f"scoring is a metric, not a scorer; pass make_scorer({scoring.__name__}), or its name"
            )
        scorer, own = get_scorer(scoring), estimator._own_score
        if own is not None and repr(scorer) == repr(get_scorer(own)):
            return None
        name = scoring if isinstance(scoring, str) else "score"
        name = name[4:].replace("_", " ") if name.startswith("neg_") else f"negative {name}"
        return cls(scorer, name, estimator, sample_weight)

    def on(self, problem: Problem, folds: list[Fold]) -> FoldLosses:
        X = check_sparse(problem.design).tocsr() if sparse.issparse(problem.design) else problem.design
        weights = _checks.read_row_weights(self.weights, problem.n_samples)
        held_out = [rows[problem.weights[rows] > 0] for _, rows in folds]
        models = [self._create_fold_model(problem, rows) for rows in held_out]
        sides = [(X[rows], problem.target[rows]) for rows in held_out]
        options = [{"sample_weight": weights[rows]} if np.ptp(weights[rows]) else {} for rows in held_out]

        if any(options) and not _supports_weights(self.scorer):
            raise ValueError(
                "sample_weight varies, so scoring must take a sample_weight too, but this one does not"
            )

        scorer = _silence_zero_division(self.scorer)
        lock = _SKLEARN_METRIC_LOCK if _has_sklearn_metric(scorer) else nullcontext()

        def compute_losses(variables: Floats) -> Floats:
            values = np.empty(len(folds))
            with config_context(assume_finite=True, skip_parameter_validation=True):
                for k, model in enumerate(models):
                    coef, intercept = problem.form.solution(variables[k])
                    model.coef_, model.intercept_ = model._reshape_solution(coef.T, intercept)
                    vars(model).update(model._compute_row_attributes(problem, model.coef_, folds[k][0]))
                    with lock:
                        values[k] = -scorer(model, *sides[k], **options[k])
                    if np.isnan(values[k]):
                        raise ValueError(
                            f"scoring is not defined on fold {k} of cv, which validates on {len(held_out[k])} row(s). "
                            "Use larger folds, which each have every class, or for Cox an event"
                        )
            return values

        return compute_losses

    def _create_fold_model(self, problem: Problem, rows: Any) -> Any:
        """An estimator that takes the features of these rows, and knows their offsets."""
        model = copy.copy(self.template)
        for name in ("feature_names_in_", "categories_", "_column_labels"):
            vars(model).pop(name, None)
        model.n_features_in_ = problem.n_features
        model._known_offset = None if problem.offset is None else problem.offset[rows]
        return model
