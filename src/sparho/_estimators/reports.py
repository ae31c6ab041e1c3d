"""What the search already knows. It is derived on demand, so that a fit does not pay for it."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._fitting.contrasts import compute_contrasts, find_reference_levels
from .._fitting.history import Table, create_history_table, select_path_rows
from .._frames.features import Features
from .._reporting.coefficients import create_coef_table
from .._reporting.summary import Summary, summarize_target, summarize_targets
from .._reporting.target_report import TargetReport
from .._search import SearchResult


class Reports:
    """Views of `search_result_`, which is a list when each column of y has its own search."""

    search_result_: Any
    alpha_: Any
    n_iter_: Any
    rule: str
    _unpenalised: Any = ()  # The indices of such features.
    _diverging_features: Any = ()  # Those of them that were penalised in the folds.
    _references: Any = None  # The fields of `References`, if X had factors.
    _non_estimable: Any = ()
    _n_folds: int
    _fold_description: str | None = None
    _score_name: str | None = None  # What `cv_loss_` is if `scoring` is not the model's own loss.
    _multiplies: ClassVar[str | None] = None  # What the exponential of a coefficient multiplies.
    _loss_name: ClassVar[str]
    _create_loss: Callable[[], Any]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's check costs more than a small prediction.
            check_is_fitted(self)

    def _get_searches(self) -> list[SearchResult]:
        self._require_fit()
        return self.search_result_ if self._has_targets() else [self.search_result_]

    def _has_targets(self) -> bool:
        return isinstance(self.search_result_, list)

    def _has_many_penalties(self) -> bool:
        return np.ndim(self.alpha_) > np.ndim(self.n_iter_)

    def _create_target_report(self, target: int) -> TargetReport:
        """The fit to one column of y."""
        count = len(self._get_searches())
        if _checks.check_integer(target, "target", 0) >= count:
            raise ValueError(f"target is {target}, but the model has {count} separately tuned target(s)")

        features = Features.of(self)

        def entry(name: str) -> Any:
            value = getattr(self, name, None)
            return value[target] if value is not None and self._has_targets() else value

        coef, intercept = np.atleast_2d(entry("coef_")), entry("intercept_")
        if self._references is not None:
            intercept = intercept + coef[:, find_reference_levels(self._references)].sum(axis=1)
            coef = compute_contrasts(coef, self._references)
        return TargetReport(
            estimator=type(self).__name__,
            loss_name=self._score_name or self._loss_name,
            rule=self.rule,
            n_folds=self._n_folds,
            fold_description=self._fold_description,
            feature_names=features.names,
            alleles=getattr(self, "alleles_", None),
            mean_copies=getattr(self, "mean_copies_", None),
            std=getattr(self, "feature_std_", None),
            unpenalised=np.isin(np.arange(len(features.source)), self._unpenalised),
            diverging_features=self._diverging_features,
            has_factors=bool(features.factors),
            references=self._references,
            non_estimable=np.array(self._non_estimable, np.int64),
            multiplies=self._multiplies,
            classes=getattr(self, "classes_", None),
            search=entry("search_result_"),
            coef=coef,
            intercept=intercept,
            alpha=entry("alpha_"),
            l1_ratio=entry("l1_ratio_"),
            within_groups=entry("within_groups_"),
            variant=getattr(self, "variant", None),
            gamma=entry("gamma_"),
            selection_share=entry("selection_share_"),
            effects=entry("alpha_effects_") or {},
            members=entry("average_"),
        )

    def _select_targets(self, derive: Callable[[Table], Any]) -> Any:
        if not self._get_searches()[0].history:
            raise AttributeError("this model was given its alpha, so it has no cross-validation to report")
        values = [
            derive(create_history_table(result, self._has_many_penalties()))
            for result in self._get_searches()
        ]
        return values if self._has_targets() else values[0]

    @property
    def cv_results_(self) -> Table:
        tables = self._select_targets(lambda table: table)
        if not self._has_targets():
            return tables
        target = np.repeat(np.arange(len(tables)), [len(table["alpha"]) for table in tables])
        return {"target": target} | {key: np.concatenate([t[key] for t in tables]) for key in tables[0]}

    @property
    def alphas_(self) -> Any:
        return self._select_targets(lambda table: table["alpha"][select_path_rows(table)])

    @property
    def mse_path_(self) -> Any:
        if not self._create_loss().quadratic or self._score_name:
            raise AttributeError(f"{type(self).__name__} has no mse_path_; its losses are in cv_results_")
        if any(not len(record.fold_values) for record in self._get_searches()[0].history[:1]):
            raise AttributeError(
                "mse_path_ was left out of this model's pickle, because it held the errors of single rows; "
                "set store_cv_predictions=True to keep it"
            )
        return self._select_targets(
            lambda t: np.column_stack([t[key] for key in t if key[:4] == "fold"])[select_path_rows(t)]
        )

    @property
    def dual_gap_(self) -> Any:
        gaps = [result.dual_gap for result in self._get_searches()]
        return np.array(gaps) if self._has_targets() else gaps[0]

    def coef_table(self, target: int = 0) -> Table:
        """One row for each selected feature, ranked by the size of its effect for one standard deviation.

        Parameters
        ----------
        target : int
            For a y whose columns were tuned separately, the column to describe.

        Returns
        -------
        dict of arrays
            From which a frame can be made: `feature`, `coefficient`, `effect_per_sd`, `unpenalised` and
            `selection_share`. With two classes, `class` is the one that a positive coefficient favours, and there
            are `odds_ratio` and `odds_ratio_per_sd`. Counts have `rate_ratio`, amounts `mean_ratio` and a Cox
            model `hazard_ratio`, each with its `_per_sd`. More
            classes or tasks have columns such as `coefficient[label]`. The penalty shrinks all of these.
            A level of a factor is compared with the level in `reference`. If strata leave a level's contrast without
            an estimate, it has a row of NaN, and there is a column `estimable`.
            After a fit to :class:`Genotypes` there are `effect_allele`, `other_allele` and `effect_allele_frequency`.
        """
        return create_coef_table(self._create_target_report(target))

    def summary(self, top: int | None = 30, target: int | None = None) -> Summary:
        """The choice of α, its loss, why the search stopped, and the selected features, as text.

        Parameters
        ----------
        top : int or None
            The most features or effects to list, by their effect for one standard deviation. None lists them all.
        target : int, optional
            For a y whose columns were tuned separately, the column to describe. Without it, each gets a line.
        """
        count = len(self._get_searches())
        top = None if top is None else _checks.check_integer(top, "top", 1)
        if target is None and self._has_targets():
            return summarize_targets(
                [self._create_target_report(k) for k in range(min(count, top or count))], count
            )
        return summarize_target(self._create_target_report(target or 0), top)
