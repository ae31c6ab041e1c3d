"""One problem of the audit, as an estimator takes it and as the functional interface does."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import sparho
from sparho._inputs.splits import make_folds
from sparho._losses.survival import read_survival

ESTIMATORS = {
    "lasso": sparho.LassoHO,
    "net": sparho.ElasticNetHO,
    "group": sparho.GroupLassoHO,
    "multitask": sparho.MultiTaskLassoHO,
    "huber": sparho.HuberRegressorHO,
    "logistic": sparho.LogisticRegressionHO,
    "multinomial": sparho.LogisticRegressionHO,
    "poisson": sparho.PoissonRegressorHO,
    "negative-binomial": sparho.NegativeBinomialRegressorHO,
    "gamma": sparho.GammaRegressorHO,
    "tweedie": sparho.TweedieRegressorHO,
    "quantile": sparho.QuantileRegressorHO,
    "cox": sparho.CoxRegressionHO,
}
#: The attribute that holds what a fit settles in its loss.
SETTLED = {"huber": "delta_", "negative-binomial": "theta_", "quantile": "width_"}
CLASSIFIERS = ("logistic", "multinomial")


@dataclass
class Case:
    """`settings` go to the estimator, and `extras` to its `fit`. `notes` say what makes the data awkward.

    If there is a `frame`, the estimator is given that, and `X` holds its numbers and an indicator for each level.
    """

    name: str
    kind: str
    X: Any
    y: np.ndarray
    settings: dict[str, Any] = field(default_factory=dict)
    extras: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    frame: Any = None

    def fit(self) -> BaseEstimator:
        return ESTIMATORS[self.kind](**self.settings).fit(self.table, self.y, **self.extras)

    @property
    def table(self) -> Any:
        """X as the estimator is given it."""
        return self.X if self.frame is None else self.frame

    @property
    def has_prior(self) -> bool:
        return self.kind in (*CLASSIFIERS, "cox")

    @property
    def l1_ratio(self) -> float | None:
        return self.settings.get("l1_ratio", None if self.kind == "net" else 1.0)

    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return make_folds(self.settings.get("cv", 5), self.problem(), self.X, self._read_target(), None).folds

    def _read_target(self) -> np.ndarray:
        return read_survival(self.y, self.extras.get("strata")) if self.kind == "cox" else self.y

    def _loss(self, settled: float | None) -> sparho.Loss:
        own = {name: self.settings[name] for name in ("quantile", "power", "ties") if name in self.settings}
        own |= {SETTLED[self.kind][:-1]: settled} if self.kind in SETTLED else {}
        name = (
            "Squared"
            if self.kind in ("lasso", "net", "group", "multitask")
            else self.kind.title().replace("-", "")
        )
        return getattr(sparho, f"{name}Loss")(**own)

    def problem(self, settled: float | None = None) -> sparho.Problem:
        """`settled` is the value of the fit's attribute in `SETTLED`."""
        get = self.settings.get
        options = dict(rho=self.l1_ratio, positive=get("positive", False), factors=get("penalty_factor"))
        if get("feature_groups") is not None:
            penalty = sparho.GroupL1.from_labels(get("feature_groups"), **options)
        else:
            penalty = (sparho.GroupL1 if self.kind == "multitask" else sparho.ElasticNet)(**options)
        weights = self.extras.get("sample_weight", np.ones(len(self.y)))
        if get("class_weight") == "balanced":
            weights = weights / np.bincount(self.y, weights)[self.y]
        return sparho.Problem(
            self._loss(settled),
            penalty,
            self.X,
            self._read_target(),
            sample_weight=weights,
            fit_intercept=get("fit_intercept", True),
            standardize=get("standardize", False),
            offset=self.extras.get("offset"),
        )

    def grid(self, model: BaseEstimator) -> np.ndarray:
        """glmnet's 100 values of α, from where the `model` is empty."""
        top = model.path(self.table, self.y, 2, **self.extras).alphas[0]
        return top * np.geomspace(1, 1e-2 if self.X.shape[0] < self.X.shape[1] else 1e-4, 100)

    def __str__(self) -> str:
        shown = {k: v if v is None or np.isscalar(v) else type(v).__name__ for k, v in self.settings.items()}
        words = [*self.notes, *(f"{key}={value}" for key, value in shown.items()), *self.extras]
        return f"{self.name}: {self.kind} {self.X.shape[0]}×{self.X.shape[1]} [{', '.join(words)}]"
