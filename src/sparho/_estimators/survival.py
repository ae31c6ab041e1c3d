"""The Cox model."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from .. import _checks
from .._fitting.attributes import Attributes
from .._fitting.history import Table
from .._fitting.out_of_fold import compute_stratum_means
from .._fitting.path import Path
from .._frames.spellings import LevelIndex
from .._genotypes.phenotypes import reject_missing_phenotypes
from .._inputs.arrays import Data, warn_of_reordered_rows
from .._inputs.survival_targets import read_survival_target
from .._kernels.jit import Floats, Ints
from .._losses import CoxLoss, Loss
from .._losses.risk_sets import RiskSets
from .._losses.survival import read_strata
from .._problem import Problem
from .._reporting.baseline_hazard import compute_survival_curves, estimate_baseline_hazard
from .._reporting.concordance import compute_concordance
from .path import compute_path
from .structured import StructuredHO


def _score_concordance(model: CoxRegressionHO, X: Any, y: Any, sample_weight: Any = None) -> float:
    return model._compute_concordance(X, y, sample_weight, None, None, "error")


@dataclass(kw_only=True, repr=False, eq=False)
class CoxRegressionHO(StructuredHO):
    """The sparse Cox model of proportional hazards, tuned on the cross-validated partial likelihood.

    The objective is the negative log partial likelihood over the total weight, plus α times the penalty, as in glmnet.
    A fold's loss is Verweij and van Houwelingen's: that of all rows less that of its training rows, over its
    validation weight. `cv_predictions_` holds risk scores on the scale of :meth:`predict` and `baseline_hazard_`.
    There is no intercept, so `intercept_` is 0. `scoring` can also be "concordance".

    Attributes
    ----------
    baseline_hazard_ : dict of arrays
        The `time` of each event, and the `log_cumulative_hazard` there for a risk score of 0. With strata, `stratum`
        is a place in `strata_`. It grows with the number of distinct event times, and a pickle keeps it.
    strata_ : list
        The labels of the strata, if there were any.
    """

    ties: str = field(default="efron", kw_only=False)

    fit_intercept: ClassVar[bool] = True  # type: ignore[misc]  # The solver has one, which the loss cannot see.
    _loss_name = "negative log partial likelihood"
    _own_score = None
    _named_scorers: ClassVar[dict[str, Any]] = {"concordance": _score_concordance}
    _multiplies = "hazard"

    def _create_loss(self) -> Loss:
        return CoxLoss(self.ties)

    def _prepare_target(self, y: Any, sample_weight: Any) -> tuple[Any, Any]:
        return y, sample_weight

    def _count_outputs(self, y: Any) -> int:
        return 1

    def _reshape_solution(self, coef: Floats, intercept: Any) -> tuple[Floats, Any]:
        return coef, 0.0

    def _compute_row_attributes(self, problem: Problem, coef: Floats, rows: Ints | None = None) -> Attributes:
        assert problem.survival is not None
        weights = problem.weights * (1.0 if rows is None else np.bincount(rows, minlength=problem.n_samples))
        labels = problem.survival.sets.labels
        return {"baseline_hazard_": estimate_baseline_hazard(problem, coef, weights)} | (
            {"strata_": labels} if labels else {}
        )

    def _complete_fit(self, problem: Problem) -> None:
        super()._complete_fit(problem)
        if "cv_predictions_" in vars(self):
            # The scores are centred within each stratum, and the baseline hazard is for those of `coef_`.
            variables = np.append(self.coef_, problem.matrix.shift @ self.coef_)[None]
            scores = problem.matrix.predict(np.arange(problem.n_samples), variables)[0]
            self.__dict__["cv_predictions_"] += compute_stratum_means(problem, scores)

    def _get_strata(self, y: Any) -> Ints | None:
        return RiskSets(y).stratum if "stratum" in y.dtype.names else None

    def _read_survival(self, X: Any, y: Any, strata: Any) -> Any:
        return read_survival_target(self, X, y, strata)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        strata: Any = None,
    ) -> Self:
        """Choose the penalty by cross-validation, unless `alpha` is given, then fit all rows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            The features. A frame's columns of text or categories become indicators.
        y : structured array, or array of shape (n_samples, 2) or (n_samples, 3)
            scikit-survival's array of event and time, the columns (time, event), or the columns (start, stop, event)
            for rows that are at risk after their start and up to their stop. An event is 1, and censoring 0.
        sample_weight : array of shape (n_samples,), optional
            The weight of each row. Tied events under Efron's method share their mean weight, as in R's `coxph`.
        groups : array of shape (n_samples,), optional
            A label for each row, such as its subject. With an integer `cv`, no group is split between folds.
        offset : array of shape (n_samples,), optional
            Added to each row's risk score.
        strata : array of shape (n_samples,), optional
            A label for each row. Each stratum has its own baseline hazard.

        Returns
        -------
        self
        """
        self._clear_fitted_attributes()
        reject_missing_phenotypes(X, y, sample_weight)
        return super().fit(X, self._read_survival(X, y, strata), sample_weight, groups, offset)

    def path(
        self,
        X: Any,
        y: Any,
        alphas: Any = 100,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        strata: Any = None,
    ) -> Path:
        """The coefficients and the cross-validation curve at `alphas`: the values, or their number.

        The other arguments are as in :meth:`fit`. The estimator is not changed.
        """
        reject_missing_phenotypes(X, y, sample_weight)
        return compute_path(
            self, Data(X, self._read_survival(X, y, strata), sample_weight, groups, offset), alphas
        )

    def predict(self, X: Any, offset: Any = None, absent_variants: str = "error") -> Floats:
        """The risk score Xβ + offset, which is the log of a hazard ratio. A higher one means an earlier event.

        `absent_variants="mean"` replaces the variants and covariates that X lacks by their means in the fit.
        """
        return self._compute_linear_predictor(X, offset, absent_variants)

    def predict_survival_function(
        self, X: Any, times: Any, offset: Any = None, strata: Any = None, absent_variants: str = "error"
    ) -> Floats:
        """The probability of no event up to and including each time, for features that stay as they are.

        Parameters
        ----------
        X, offset, absent_variants
            As in :meth:`predict`.
        times : array of shape (n_times,)
            In any order. A curve is level after its stratum's last event.
        strata : array of shape (n_samples,), optional
            Required after a fit with strata. One label may serve all rows.

        Returns
        -------
        array of shape (n_samples, n_times)
        """
        eta = np.asarray(self.predict(X, offset, absent_variants))
        warn_of_reordered_rows(X, strata=strata)
        baseline: Table = vars(self)["baseline_hazard_"]
        return compute_survival_curves(baseline, eta, self._encode_strata(strata, len(eta)), times)

    def _encode_strata(self, strata: Any, n: int) -> Ints:
        known = getattr(self, "strata_", None)
        if (strata is None) != (known is None):
            raise ValueError(
                "this model was fitted with strata, so its curves need strata= too"
                if known
                else "this model was fitted without strata, so it has one baseline hazard; drop strata="
            )
        if known is None:
            return np.zeros(n, np.int64)
        labels, codes = _checks.encode_labels(
            read_strata([strata] * n if np.ndim(strata) == 0 else strata, n), "strata"
        )
        indices = list(map(LevelIndex(known).find, labels))
        if None in indices:
            raise ValueError(
                f"strata has the label {labels[indices.index(None)]!r}, which the fit did not see"
            )
        return np.array(indices)[codes]

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        strata: Any = None,
        absent_variants: str = "error",
    ) -> float:
        """Harrell's concordance: how often an event has a higher risk score than a row that is seen to outlast it.

        A tie in the score counts half. With `strata`, only rows of one stratum are compared.
        """
        warn_of_reordered_rows(X, sample_weight=sample_weight)
        index = self._compute_concordance(X, y, sample_weight, offset, strata, absent_variants)
        if np.isnan(index):
            raise ValueError(
                "concordance needs an event in y that another row at risk outlasts, but there is none"
            )
        return index

    def _compute_concordance(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, strata: Any, absent_variants: str
    ) -> float:
        risk = np.asarray(self.predict(X, offset, absent_variants))
        y = self._read_survival(X, y, strata)
        if len(y) != len(risk):
            raise ValueError(f"y has {len(y)} rows, but X has {len(risk)}: the lengths differ")
        return compute_concordance(RiskSets(y), risk, _checks.read_row_weights(sample_weight, len(y)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
