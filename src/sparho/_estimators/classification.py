"""The classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import ClassifierMixin

from .. import _checks
from .._criteria.folds import Fold
from .._inputs.arrays import convert_to_vector, warn_of_reordered_rows
from .._kernels.jit import Floats, Ints
from .._losses import LogisticLoss, Loss, MultinomialLoss
from .._problem import Problem
from .._warnings import warn
from .structured import StructuredHO


@dataclass(kw_only=True, repr=False, eq=False)
class LogisticRegressionHO(ClassifierMixin, StructuredHO):
    """Sparse logistic regression, multinomial for more than two classes, tuned on the validation log loss.

    The objective is the weighted mean log loss plus α times the penalty, so α is 1/(C·Σw) in scikit-learn's
    terms. `coef_` has the shape (1, n_features) for two classes and (n_classes, n_features) for more.
    `cv_predictions_` holds probabilities, with one column for each class.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The labels, sorted. One whose rows have no weight is not among them.
    C_ : array of shape (1,) or (n_classes,)
        `alpha_` as scikit-learn's C. With `alpha_by` it has a further axis for the features or groups.
    """

    class_weight: Any = None

    _loss_name = "log loss"
    _own_score = "neg_log_loss"
    _multiplies = "odds"

    def _create_loss(self) -> Loss:
        return LogisticLoss() if len(getattr(self, "classes_", ())) <= 2 else MultinomialLoss()

    def _prepare_target(self, y: Any, sample_weight: Any) -> tuple[Any, Any]:
        y = convert_to_vector(y)
        self.classes_ = labels = _find_distinct_labels(y)
        self._total_weight = float(len(y))
        if self.class_weight is None and sample_weight is None:
            return y, None
        codes, weights = np.searchsorted(labels, y), _checks.read_row_weights(sample_weight, len(y))
        if self.class_weight is not None:
            weights = weights * _read_class_weights(self.class_weight, labels.tolist(), codes, weights)[codes]
        unit = 1.0 if sample_weight is None else float(np.asarray(sample_weight, np.float64).max())
        self._total_weight = float(weights.sum()) * unit
        self.classes_ = labels[np.bincount(codes, weights) > 0]
        return y, weights

    def _count_outputs(self, y: Any) -> int:
        return len(self.classes_) if len(self.classes_) > 2 else 1

    def _warn_of(self, problem: Problem, folds: list[Fold]) -> None:
        codes = problem.datafit.classes(problem.y)
        assert codes is not None
        unjudged = np.bincount(codes, problem.weights) > 0
        for _, rows in folds:
            unjudged[codes[rows]] = False
        if folds and unjudged.any():
            warn(
                "No fold of cv has rows on both sides of class "
                f"{', '.join(map(repr, self.classes_[unjudged].tolist()))}, so alpha is chosen without "
                "regard to it. Merge or drop a class this rare, or use stratified folds."
            )

    def _reshape_solution(self, coef: Floats, intercept: Any) -> tuple[Floats, Any]:
        return np.atleast_2d(coef), np.atleast_1d(intercept)

    def _create_sklearn_model(self) -> tuple[Any, Any]:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(), np.tile(self.classes_, 2)

    @property
    def C_(self) -> Floats:
        self._require_fit()
        with np.errstate(divide="ignore"):
            return np.multiply.outer(
                np.ones(len(self.coef_)), np.reciprocal(self.alpha_ * self._total_weight)
            )

    def _apply_inverse_link(self, eta: Floats) -> Floats:
        return _compute_probabilities(eta.reshape(len(eta), -1))

    def decision_function(self, X: Any, offset: Any = None, absent_variants: str = "error") -> Floats:
        """The log odds of the second class, or with more than two classes a score for each."""
        eta = self._compute_linear_predictor(X, offset, absent_variants)
        return eta[:, 0] if eta.shape[1] == 1 else eta

    def predict_proba(self, X: Any, offset: Any = None, absent_variants: str = "error") -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return self._compute_linear_predictor(X, offset, absent_variants, _compute_probabilities)

    def predict_log_proba(self, X: Any, offset: Any = None, absent_variants: str = "error") -> Floats:
        """The log of `predict_proba`, which stays finite where a probability rounds to 0."""
        return self._compute_linear_predictor(X, offset, absent_variants, _log_probabilities)

    def predict(self, X: Any, offset: Any = None, absent_variants: str = "error") -> Any:
        """The most probable class of each row.

        `absent_variants="mean"` replaces the variants and covariates that X lacks by their means in the fit.
        The other prediction methods take it too.
        """
        self._require_fit()
        return self._compute_linear_predictor(
            X, offset, absent_variants, partial(_select_most_probable_class, self.classes_)
        )

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, absent_variants: str = "error"
    ) -> float:
        """The accuracy. After a fit with an offset, this and the other methods need one too."""
        from sklearn.metrics import accuracy_score

        warn_of_reordered_rows(X, y=y, sample_weight=sample_weight)
        return accuracy_score(y, self.predict(X, offset, absent_variants), sample_weight=sample_weight)


def _compute_probabilities(eta: Floats) -> Floats:
    return expit(eta * (-1, 1)) if eta.shape[1] == 1 else softmax(eta, axis=1)


def _log_probabilities(eta: Floats) -> Floats:
    return log_expit(eta * (-1, 1)) if eta.shape[1] == 1 else log_softmax(eta, axis=1)


def _select_most_probable_class(classes: Any, eta: Floats) -> Any:
    return classes.take((eta[:, 0] > 0).astype(np.intp) if eta.shape[1] == 1 else eta.argmax(axis=1))


def _find_distinct_labels(y: Any) -> Any:
    if y.dtype.kind == "O":
        y = np.fromiter(_checks.encode_labels(y, "y")[0], object)
    elif y.dtype.kind in "fc" or np.ma.is_masked(y):
        _checks.check_finite(y, "y")
    try:
        classes = np.unique(np.asarray(y))
    except TypeError as error:
        raise ValueError(f"y mixes labels of types that cannot be sorted: {error}") from error
    if len(classes) > 2 and any(isinstance(c, float) and not c.is_integer() for c in classes.tolist()):
        raise ValueError("Unknown label type: y is continuous, but a classifier needs classes")
    return classes


def _read_class_weights(class_weight: Any, classes: list[Any], codes: Ints, weights: Floats) -> Floats:
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights)
        return totals.mean() / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    # A spare key alone is no mistake: an outer fold may lack a rare class.
    unknown = [label for label in class_weight if label not in classes]
    if unknown and any(label not in class_weight for label in classes):
        raise ValueError(f"class_weight has the labels {unknown}, which are not among the classes {classes}")
    factors = _checks.check_finite([class_weight.get(label, 1.0) for label in classes], "class_weight")
    if not factors.any():
        raise ValueError("class_weight is 0 for every class")
    return _checks.check_non_negative(factors, "class_weight")
