"""What every estimator shares: reading its parameters and data, calling the fit, and keeping the result."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import tee
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from .. import _checks
from .._criteria.folds import Fold
from .._design import Design, create_design
from .._fitting.attributes import Attributes, compute_feature_std, create_attributes
from .._fitting.contrasts import NO_REFERENCE, compute_contrasts, find_reference_levels
from .._fitting.fit import fit_workspace
from .._fitting.fixed import fit_at, fit_or_tune
from .._fitting.fold_moments import FoldMoments
from .._fitting.model import Model
from .._fitting.path import Path
from .._fitting.result import Fit
from .._fitting.stages import Settings
from .._frames.features import Features
from .._frames.levels import Levels
from .._frames.references import choose_references, discount_absent_levels, fix_references, read_reference
from .._genotypes.feature_means import record_feature_means
from .._genotypes.genotypes import Genotypes
from .._genotypes.phenotypes import reject_missing_phenotypes
from .._inputs.arrays import (
    Data,
    check_feature_names,
    convert_to_vector,
    is_dask,
    read_design,
    read_target,
    reject_integer_keys,
    warn_of_reordered_rows,
)
from .._inputs.offsets import read_offset
from .._inputs.scoring import Scoring
from .._inputs.separation import check_separation
from .._inputs.splits import count_held_out_rows, get_min_fold_count, make_folds
from .._kernels.jit import Floats, Ints
from .._losses import Loss, SquaredLoss
from .._penalties import L1, Penalty
from .._penalties.variants import Variant, read_variant
from .._problem import Problem
from .._reporting.convergence import warn_unless_converged
from .._warnings import warn
from .path import compute_path
from .predicting import Predicting
from .serialization import Pickling
from .sklearn_arguments import reject_sklearn_arguments

# What a fit keeps besides its public attributes.
_NOTES = (
    "_n_folds",
    "_fold_of_one_row",
    "_fold_description",
    "_had_offset",
    "_score_name",
    "_total_weight",
    "_unpenalised",
    "_diverging_features",
    "_levels",
    "_matches_exact_spellings",
    "_references",
    "_requested_levels",
    "_non_estimable",
    "_absent_levels",
    "_positions",
    "_chromosomes",
    "_feature_means",
    "_effective_sample_size",
    "_column_labels",
)


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


@dataclass(kw_only=True, repr=False, eq=False)
class BaseHO(Predicting, Pickling):
    """A subclass chooses a loss and a penalty. The parameters are described in `docstrings`."""

    alpha: Any = None
    cv: Any = 5
    scoring: Any = None
    fit_intercept: bool = True
    standardize: bool = False
    positive: bool = False
    bounds: Any = None
    variant: str | None = None
    gamma: float | None = None
    penalty_factor: Any = None
    reference: Any = None
    alpha_by: Any = None
    rule: str = "min"
    max_iter: int = 200
    tol: float = 1e-3
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: int = 0
    random_state: Any = None
    store_cv_predictions: bool = False

    # SelectFromModel reads this to learn that coefficients of 0 mark the features to drop.
    penalty: ClassVar[str] = "l1"
    # Like a splitter of groups, the estimator takes `groups` from metadata routing without being asked to.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _loss_name: ClassVar[str] = "mean squared error"  # What `cv_loss_` is, in summaries and plots.
    _own_score: ClassVar[str | None] = "neg_mean_squared_error"  # scikit-learn's name for it.
    _named_scorers: ClassVar[dict[str, Any]] = {}  # Beside scikit-learn's.

    def _create_loss(self) -> Loss:
        return SquaredLoss()

    def _create_penalty(self, **options: Any) -> Penalty:
        return L1(**options)

    def _get_fixed_parameter(self, name: str, usual: float) -> float | None:
        """A second parameter, or None if it is to be tuned, which nothing is at a given α."""
        if (value := getattr(self, name)) is None and self.alpha is not None:
            warn(
                f"alpha is given, so {name} cannot be tuned, and is {usual}. To refit a model, pass its {name}_ too"
            )
            return usual
        return value

    def _prepare_target(self, y: Any, sample_weight: Any) -> tuple[Any, Any]:
        """The target and weights of the problem."""
        return convert_to_vector(y), sample_weight

    def _apply_inverse_link(self, eta: Floats) -> Floats:
        """What a linear predictor says of y: its mean, or the probabilities of its classes."""
        return eta

    def _reshape_solution(self, coef: Floats, intercept: Any) -> tuple[Floats, Any]:
        """A solution as `coef_` and `intercept_`."""
        return coef, intercept

    def _polish_solution(
        self, problem: Problem, coef: Floats, intercept: Any, l1_ratio: float
    ) -> tuple[Floats, Any]:
        """The model for a solution on all rows, where the solver's loss only approximates the model's."""
        return coef, intercept

    def _get_strata(self, y: Any) -> Ints | None:
        """Each row's stratum, if the loss compares rows only within strata."""
        return None

    def _compute_row_attributes(self, problem: Problem, coef: Floats, rows: Ints | None = None) -> Attributes:
        """Any further attributes of the model with this `coef_`, fitted to these rows or to all."""
        return {}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None) -> Self:
        """Choose the penalty by cross-validation, unless `alpha` is given, then fit all rows.

        A fit that fails or is interrupted leaves the estimator unfitted.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            The features. They are never changed, and a sparse matrix is never made dense. A frame's columns of
            text or categories become indicators. X can also be a Dask array, or :class:`Genotypes`.
        y : array of shape (n_samples,) or (n_samples, n_targets)
            The target. Like the next arguments, it is matched to the rows of X by position.
        sample_weight : array of shape (n_samples,), optional
            A weight of k counts as k copies of the row, in the fits and in the validation loss.
        groups : array of shape (n_samples,), optional
            A label for each row, for the splitter. With an integer `cv`, no group is split between folds,
            and with fewer groups than that each is a fold.
        offset : array of shape (n_samples,) or (n_samples, n_outputs), optional
            Added to each row's linear predictor, such as the log of an exposure. With more than two classes it
            needs a column for each.

        Returns
        -------
        self
        """
        try:
            settings = self._begin_fit(data := Data(X, y, sample_weight, groups, offset))
            if (moments := self._reduce(data, settings)) is not None:
                self._set_attributes(self._fit_moments(moments, settings))
            else:
                self._fit_rows(self._gather_dask_arguments(data), settings)
        except BaseException:
            self._clear_fitted_attributes()
            raise
        warn_unless_converged(self._get_searches())
        return self

    def path(
        self,
        X: Any,
        y: Any,
        alphas: Any = 100,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
    ) -> Path:
        """The coefficients and the cross-validation curve at many values of α. The estimator is not changed.

        Whatever else is tuned, such as `l1_ratio`, `gamma` or `alpha_by`, is tuned first and then held. `alpha` and
        `rule` are ignored, and `max_time` limits only that search.

        Parameters
        ----------
        X, y, sample_weight, groups, offset
            As in :meth:`fit`. Where each column of y would be tuned on its own, y must be one column.
        alphas : int or array
            The values, or how many to place from the empty model to beyond the best α, which is one of them.

        Returns
        -------
        Path
        """
        return compute_path(self, Data(X, y, sample_weight, groups, offset), alphas)

    def _check_one_search(self, flat: bool) -> None:
        """Refuse a y with several columns if they would have a path each."""

    def _tune_loss_parameter(
        self, problem: Problem, folds: list[Fold], settings: Settings
    ) -> tuple[Problem, Fit | None]:
        """The problem with what a fit tunes in its loss, which this estimator then holds too, and that fit."""
        return problem, None

    def _warn_of(self, problem: Problem, folds: list[Fold]) -> None:
        """Of data on which the fit cannot mean what it seems to."""

    def _begin_fit(self, data: Data) -> Settings:
        """Forget the last fit, and check what needs no data. The settings still lack what refers to columns."""
        self._clear_fitted_attributes()
        self._check_parameters()
        seconds = (
            math.inf if self.max_time is None else _checks.check_positive_number(self.max_time, "max_time")
        )
        X, y, sample_weight, groups, offset = data
        warn_of_reordered_rows(X, y=y, sample_weight=sample_weight, groups=groups, offset=offset)
        reject_missing_phenotypes(X, y, sample_weight)
        groupings = getattr(self, "feature_groups", None)
        reject_integer_keys(
            X, penalty_factor=self.penalty_factor, alpha_by=self.alpha_by, feature_groups=groupings
        )
        scoring = Scoring.of(self, sample_weight) if self.alpha is None else None
        self._had_offset, self._score_name = offset is not None, None if scoring is None else scoring.name
        return Settings(
            rule=self.rule,
            max_iter=self.max_iter,
            tol=self.tol,
            max_time=self.max_time,
            deadline=time.monotonic() + seconds,
            scoring=None if scoring is None else scoring.on,
            n_jobs=self.n_jobs,
            progress=type(self).__name__ if self.verbose else None,
        )

    def _add_column_settings(self, settings: Settings) -> Settings:
        features = Features.of(self)
        return replace(
            settings,
            alpha_by=features.expand_to_features(self.alpha_by, "alpha_by", "other"),
            feature_names=features.names,
            diverging_features=self._diverging_features,
            references=self._references,
        )

    def _set_attributes(self, attributes: Attributes) -> None:
        for name, value in attributes.items():
            setattr(self, name, value)
        alpha = self.alpha_ if self._has_many_penalties() else 1.0
        self.coef_, self.intercept_ = self._convert_solution(
            self.coef_, attributes["intercept_"], alpha, attributes["l1_ratio_"]
        )
        if self._references is not None and "selection_share_" in attributes:
            attributes["selection_share_"][..., find_reference_levels(self._references)] = 0.0

    def _convert_solution(
        self, coef: Floats, intercept: Any, alpha: Any, l1_ratio: Any
    ) -> tuple[Floats, Any]:
        """A solution as `coef_` and `intercept_`: one of any that tie, with the levels in `reference` at 0."""
        if self._levels is not None:
            plain = self.variant is None and not hasattr(self, "average_")
            levels, lasso = Levels(*self._levels), bool(np.all(l1_ratio == 1)) and plain
            alpha = alpha if levels.separable else 1.0
            coef, intercept = levels.select_solution(Features.of(self), coef, intercept, alpha, lasso)
        if len(self._requested_levels):
            references = np.where(
                np.isin(self._references, self._requested_levels), self._references, NO_REFERENCE
            )
            intercept = intercept + coef[..., self._requested_levels].sum(axis=-1)
            coef = compute_contrasts(coef, references)
        return self._reshape_solution(coef, intercept)

    def set_params(self, **params: Any) -> Self:
        reject_sklearn_arguments(self, params.keys() - self.get_params(deep=False), ValueError)
        return super().set_params(**params)

    def _clear_fitted_attributes(self) -> None:
        for name in list(vars(self)):
            if name in _NOTES or (name.endswith("_") and not name.startswith("_")):
                delattr(self, name)

    def _check_parameters(self) -> None:
        """Those that need no data. The penalty, the folds and the tuning check their own."""
        for name in ("fit_intercept", "standardize", "positive", "store_cv_predictions"):
            _checks.check_flag(getattr(self, name), name)
        if isinstance(ratio := getattr(self, "l1_ratio", None), list | tuple | np.ndarray):
            raise ValueError(f"l1_ratio must be one number from 0 to 1, not {ratio!r}; use None to tune it")
        read_variant(self.variant, self.gamma)
        # A search can end at l1_ratio_=0, so with alpha given that ratio is accepted.
        if self.alpha is None and isinstance(ratio, Real) and ratio == 0:
            for name, default in (("variant", None), ("within_groups", 0)):
                if getattr(self, name, default) != default:
                    raise ValueError(
                        f"{name} has no meaning with l1_ratio=0, since a ridge selects no features"
                    )
        _checks.check_integer(self.max_iter, "max_iter", 1)
        _checks.check_positive_number(self.tol, "tol")
        _checks.check_integer(self.verbose, "verbose", 0)
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise ValueError(f"n_jobs must be None or an integer other than 0, not {self.n_jobs!r}")

    def _read(self, data: Data, deadline: float) -> tuple[Problem, list[Fold]]:
        """With `alpha` there are no folds."""
        X, y, sample_weight, groups, offset = data
        X = read_design(self, X, fitting=True)
        if isinstance(X, Genotypes):  # Before the weights of classes can bring y into the means.
            X = X._filled(_checks.read_row_weights(sample_weight, len(X)))
        y, sample_weight = self._prepare_target(read_target(self, y), sample_weight)
        self._check_size(X, y)
        if offset is not None:
            offset = read_offset(offset, X.shape[0], self._count_outputs(y), hasattr(self, "classes_"))
        design = self._create_design(X, sample_weight)
        self._choose_references(design, y)
        problem = self._create_model().problem(design, y, sample_weight, offset)
        self._record_features(problem, data.sample_weight)
        folds = self._create_folds(problem, X, y, groups)
        self._warn_of(problem, folds)
        if len(diverging := check_separation(problem, folds, self.alpha, deadline)):
            self._diverging_features = diverging
        return problem, folds

    def _fit_rows(self, data: Data, settings: Settings) -> None:
        fit, problem = self._fit_problem(
            *self._read(data, settings.deadline), self._add_column_settings(settings)
        )
        attributes = create_attributes(fit, self._apply_inverse_link)
        attributes["coef_"], attributes["intercept_"] = self._polish_solution(
            problem, attributes["coef_"], attributes["intercept_"], fit.l1_ratio
        )
        self._set_attributes(attributes)
        self._complete_fit(problem)

    def _complete_fit(self, problem: Problem) -> None:
        """Set the attributes that need both `coef_` and the rows."""
        self.__dict__.update(self._compute_row_attributes(problem, self.coef_))

    def _fit_problem(self, problem: Problem, folds: list[Fold], settings: Settings) -> tuple[Fit, Problem]:
        """The fit, and the problem with any setting that the fit has changed in its loss."""
        return fit_or_tune(problem, folds, settings, self.alpha), problem

    def _reduce(self, data: Data, settings: Settings) -> FoldMoments | None:
        """A Dask array as the moments of its folds, if those are enough. With `alpha`, one fold has all rows."""
        X, y, sample_weight, groups, offset = data
        if not (is_dask(X) and self._create_loss().quadratic and settings.scoring is None):
            return None
        from .._dask.reduction import TooManyMoments, read_rows, reduce_rows

        y, folded = y if is_dask(y) else read_target(self, y), self.alpha is None
        cv, again = tee(self.cv) if isinstance(self.cv, Iterator) else (self.cv, self.cv)
        try:
            rows = read_rows(X, y, sample_weight, offset, (cv, groups) if folded else None)
            rows = rows.add_inner_folds() if folded and self.alpha_by is not None else rows
        except TooManyMoments:
            self.cv = again
            return None
        check_feature_names(self, rows.X, None, fitting=True)
        rows = rows._replace(y=self._prepare_target(rows.y, None)[0])
        moments, held_out, description = reduce_rows(rows, self._create_model())
        self.feature_std_ = moments.deviations
        self._feature_means, self._effective_sample_size = moments.means, moments.n_rows
        self._record_folds(held_out * folded, description)
        return moments

    def _gather_dask_arguments(self, data: Data) -> Data:
        """With a Dask array X as a storage, and what has an entry for each row in memory."""
        if not is_dask(data.X):
            return data
        from .._dask.storage import gather_arguments

        return Data(*gather_arguments(*data))

    def _fit_moments(self, moments: FoldMoments, settings: Settings) -> Attributes:
        if self.alpha is not None:
            return create_attributes(fit_at(moments.create_refit_solver(), self.alpha, settings))
        return create_attributes(
            fit_workspace(moments.workspace(), moments.nest, self._add_column_settings(settings))
        )

    def _count_outputs(self, y: Any) -> int:
        return math.prod(y.shape[1:])

    def _check_size(self, X: Any, y: Any) -> None:
        """Refuse what is sure not to fit, before the design or the target is laid out."""
        n_folds = get_min_fold_count(self.cv, X.shape[0]) if self.alpha is None else 1
        _checks.check_state_size(
            n_folds, self._count_outputs(y), *X.shape, on_rows=not self._create_loss().quadratic
        )

    def _create_folds(self, problem: Problem, X: Any, y: Any, groups: Any) -> list[Fold]:
        folds, description = make_folds(self.cv, problem, X, y, groups) if self.alpha is None else ([], None)
        self._record_folds(count_held_out_rows(folds, problem.weights), description)
        return folds

    def _record_features(self, problem: Problem, sample_weight: Any) -> None:
        self.feature_std_ = compute_feature_std(problem.matrix, problem.fit_intercept)
        if hasattr(self, "alleles_"):
            self.mean_copies_ = problem.matrix.source.fill
        record_feature_means(self, problem.matrix, sample_weight)
        if hasattr(self, "categories_") and self.fit_intercept:
            scale = self.feature_std_ if self.standardize else 1.0
            # Pickles hold plain types.
            self._levels = tuple(
                Levels.of(problem.matrix, problem.penalty, scale, problem.form.layout.bounded)
            )

    def _choose_references(self, design: Design, y: Any) -> None:
        features = Features.of(self)
        if not features.factors:
            return
        settings = {"penalty_factor": (self.penalty_factor, 1.0)}
        if _is_pair(self.bounds):
            settings |= {"bounds[0]": (self.bounds[0], -np.inf), "bounds[1]": (self.bounds[1], np.inf)}
        references = choose_references(
            features, design, self._get_strata(y), self.reference, settings, self.fit_intercept
        )
        # Pickles hold plain types.
        self._references, self._requested_levels, self._non_estimable, self._absent_levels = references

    def _record_folds(self, held_out: list[int], description: str | None) -> None:
        """Keep what reports and pickles need to know, given each fold's number of validation rows."""
        self._n_folds, self._fold_of_one_row = len(held_out), 1 in held_out
        self._fold_description = description

    def _create_design(self, X: Any, sample_weight: Any) -> Design:
        return create_design(X, self.fit_intercept, Features.of(self).names, sample_weight)

    def _read_bounds(self) -> Any:
        """With an entry for each feature on a side that is not one number."""
        if not _is_pair(self.bounds):
            return self.bounds  # The penalty reads or refuses it.
        return tuple(Features.of(self).expand_to_features(side, "bounds", None) for side in self.bounds)

    def _variant(self) -> Variant | None:
        variant = read_variant(self.variant, self.gamma)
        return variant and replace(variant, gamma=self._get_fixed_parameter("gamma", variant.usual))

    def _create_model(self) -> Model:
        features = Features.of(self)
        factors = features.expand_to_features(self.penalty_factor, "penalty_factor", 1.0)
        loss, limits = self._create_loss(), {"positive": self.positive, "bounds": self._read_bounds()}
        penalty = self._create_penalty(factors=factors, _variant=self._variant(), **limits)
        if self._references is not None:
            penalty = fix_references(
                penalty, features, self._references, self._requested_levels, self.fit_intercept
            )
            penalty = discount_absent_levels(penalty, self._absent_levels, len(features.source))
        elif self.reference is not None:
            read_reference(features, self.reference)  # X has no factors, so this rejects any entry.
        self._unpenalised = np.flatnonzero(np.asarray(penalty.factors) == 0)
        return Model(loss, penalty, bool(self.fit_intercept), bool(self.standardize))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
