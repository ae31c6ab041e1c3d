"""The Lasso and the elastic net."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin

from .. import _checks
from .._fitting.attributes import Attributes, stack_target_attributes
from .._fitting.fixed import fit_at, fit_or_tune
from .._fitting.fold_moments import FoldMoments
from .._fitting.many_targets import check_targets, fit_targets, fit_targets_on_moments
from .._fitting.result import Fit
from .._fitting.stages import Settings
from .._frames.reading import get_column_names, is_frame
from .._inputs.arrays import Data, read_design, read_target
from .._inputs.offsets import read_offset
from .._inputs.splits import group_targets_by_folds
from .._kernels.jit import Floats
from .._penalties import ElasticNet, Penalty
from .regression import RegressorHO


class SeparateTargetsHO(MultiOutputMixin, RegressorHO):
    """A least-squares regressor that tunes each column of a 2-D y on its own."""

    def _prepare_target(self, y: Any, sample_weight: Any) -> tuple[Any, Any]:
        if y.ndim not in (1, 2):
            raise ValueError(
                f"y must be a vector or have one column for each target, but has shape {y.shape}"
            )
        return (y[:, 0] if y.shape[1:] == (1,) else y), sample_weight

    def _check_one_search(self, flat: bool) -> None:
        if not flat:
            raise ValueError("each column of y has a path of its own, so pass one at a time")

    def _fit_rows(self, data: Data, settings: Settings) -> None:
        X, y, sample_weight, groups, offset = data
        columns = get_column_names(y) if is_frame(y) else None
        if (y := read_target(self, y)).ndim != 2 or y.shape[1] < 2:
            return super()._fit_rows(data._replace(y=y), settings)
        X = read_design(self, X, fitting=True)
        y = _checks.check_finite(y, "y", columns)
        self._check_size(X, y[:, 0])
        design = self._create_design(X, sample_weight)
        self._choose_references(design, y)
        model, settings = self._create_model(), self._add_column_settings(settings)
        self._record_features(model.problem(design, y[:, 0], sample_weight), sample_weight)
        offset = None if offset is None else read_offset(offset, len(y), y.shape[1], classes=False)
        rest = y if offset is None else y - offset
        check_targets(rest, design.weights, model.fit_intercept, columns)
        if self.alpha is None:
            alphas: Any = [None] * y.shape[1]
            batches = group_targets_by_folds(self.cv, groups, design, rest)
        else:
            alphas = self._get_target_alphas(y.shape[1])
            batches = [list(range(y.shape[1]))]
        fits: dict[int, Fit] = {}
        for batch in batches:
            first = model.problem(design, rest[:, batch[0]], sample_weight)
            folds = self._create_folds(first, X, y, groups)
            if self.alpha is None and settings.scoring is None:
                targets = rest if len(batches) == 1 else rest[:, batch]
                fits |= zip(batch, fit_targets(model, first, targets, folds, settings), strict=True)
                continue
            for k in batch:
                problem = model.problem(
                    design, y[:, k], sample_weight, None if offset is None else offset[:, k, None]
                )
                fits[k] = fit_or_tune(problem, folds, settings, alphas[k])
        if len(batches) > 1:
            self._fold_description = "contiguous, or stratified for the targets that order the rows"
        attributes = stack_target_attributes([fits[k] for k in range(y.shape[1])])
        if self.alpha is None and settings.scoring is None and offset is not None:
            attributes["cv_predictions_"] += offset
        return self._set_attributes(attributes)

    def _fit_moments(self, moments: FoldMoments, settings: Settings) -> Attributes:
        if moments.form.flat:
            return super()._fit_moments(moments, settings)
        if self.alpha is None:
            return stack_target_attributes(
                fit_targets_on_moments(moments, self._add_column_settings(settings))
            )
        alphas = enumerate(self._get_target_alphas(len(moments.form.centre)))
        return stack_target_attributes(
            [fit_at(moments.target(k).create_refit_solver(), alpha, settings) for k, alpha in alphas]
        )

    def _get_target_alphas(self, n_targets: int) -> Floats:
        """`alpha` for each target."""
        alphas = _checks.check_finite(self.alpha, "alpha")
        if alphas.ndim and len(alphas) != n_targets:
            raise ValueError(
                f"alpha must be a number, or have an entry for each of the {n_targets} columns of y"
            )
        return alphas if alphas.ndim else np.full(n_targets, alphas)


class LassoHO(SeparateTargetsHO):
    """The Lasso, with α chosen by hypergradient descent on the cross-validated mean squared error.

    The objective is ‖y − Xβ − b‖²/2n + α·‖β‖₁. Each column of a 2-D y is tuned and fitted on its own:
    `coef_` then has one row for each target, and `alpha_`, `intercept_` and the rest one entry.
    """


@dataclass(kw_only=True, repr=False, eq=False)
class ElasticNetHO(SeparateTargetsHO):
    """The elastic net. Both α and `l1_ratio` are tuned, unless `l1_ratio` is given.

    The objective is ‖y − Xβ − b‖²/2n + α·(ρ·‖β‖₁ + (1 − ρ)/2·‖β‖²), where ρ is `l1_ratio`.
    Each column of a 2-D y is tuned and fitted on its own, as in :class:`LassoHO`.
    """

    l1_ratio: float | None = None

    def _create_penalty(self, **options: Any) -> Penalty:
        return ElasticNet(self._get_fixed_parameter("l1_ratio", 0.5), **options)
