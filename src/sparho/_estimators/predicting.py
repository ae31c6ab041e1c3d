"""What a fitted estimator does with new rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._fitting.history import Table
from .._frames.reading import is_frame
from .._genotypes.cohort_matches import create_match_table
from .._genotypes.cohorts import drop_absent_columns, read_cohort, warn_of_other_allele
from .._genotypes.genotypes import Genotypes
from .._inputs.arrays import is_dask, warn_of_reordered_rows
from .._inputs.new_rows import read_new_rows
from .._inputs.offsets import read_offset
from .._kernels.jit import Floats
from .._reporting.export import convert_to_sklearn
from .._warnings import warn
from .reports import Reports


class Predicting(Reports):
    coef_: Floats
    _had_offset = False
    _levels: Any = None  # The fields of `Levels`, where a factor and the intercept can trade a constant.
    _requested_levels: Any = ()  # The indices of the features that `reference` names.
    _matches_exact_spellings = False  # True for a model that was stored before format 3.
    _known_offset: Any = None  # That of the only rows that a fold's model is shown.

    def _create_sklearn_model(self) -> tuple[Any, Any]:
        """A scikit-learn estimator with the same link, and a target that it can be fitted to."""
        from sklearn.linear_model import LinearRegression

        return LinearRegression(), np.zeros((2, *self.coef_.shape[:-1]))

    def _offset(self, offset: Any, n_rows: int) -> Floats | None:
        offset = self._known_offset if offset is None else offset
        if offset is None and self._had_offset:
            raise ValueError(
                "this model was fitted with an offset, so predict and score need one too. Pass offset= with "
                "one for each row, or offset=0 for none, which for counts is the rate at an exposure of 1"
            )
        n_outputs = len(np.atleast_2d(self.coef_))
        return None if offset is None else read_offset(offset, n_rows, n_outputs, hasattr(self, "classes_"))

    def _compute_linear_predictor(
        self, X: Any, offset: Any, absent_variants: str, link: Callable[[Floats], Any] = np.asarray
    ) -> Any:
        """`link` of Xβ + b + offset. `link` is sent to Dask's workers, so it must not refer to the estimator."""
        self._require_fit()
        if not isinstance(absent_variants, str) or absent_variants not in ("error", "mean"):
            raise ValueError(f"absent_variants must be 'error' or 'mean', not {absent_variants!r}")
        if is_dask(X):
            from .._dask.arrays import predict_lazily

            return predict_lazily(self, X, offset, link)
        warn_of_reordered_rows(X, offset=offset)
        if isinstance(X, Genotypes) and not hasattr(self, "categories_"):
            matrix, linear = read_cohort(self, X, absent_variants)
            return link(linear.of(matrix, self._offset(offset, len(X))))
        model = drop_absent_columns(self, X) if absent_variants == "mean" and is_frame(X) else self
        matrix, linear = read_new_rows(model, X)
        eta = linear.of(matrix, self._offset(offset, matrix.shape[0]))
        if hasattr(self, "alleles_"):
            warn_of_other_allele(model, matrix)
        return link(eta)

    def match_variants(self, genotypes: Genotypes) -> Table:
        """Report how `predict` matches each feature that the model uses to `genotypes`. A mismatch does not raise.

        Parameters
        ----------
        genotypes : Genotypes
            The cohort, with or without its covariates.

        Returns
        -------
        dict of arrays
            One row for each feature with a non-zero coefficient, in the order of the fit: `feature`, `status`,
            `matched_by`, `column`, `cohort_id`, `swapped`, `strand_flipped`, `strand_ambiguous`, `fit_frequency`
            and `cohort_frequency`. `status` is "matched", "absent", "other_alleles", "other_chromosome",
            "other_position",
            "unidentified", "duplicate" or "frequency_mismatch".
        """
        self._require_fit()
        if not isinstance(genotypes, Genotypes):
            raise TypeError(
                f"genotypes must come from read_bed or hstack, but is a {type(genotypes).__name__}"
            )
        if hasattr(self, "categories_"):
            raise TypeError("this model was fitted to a frame with factors, so it cannot score genotypes")
        return create_match_table(self, genotypes)

    def to_sklearn(self) -> Any:
        """A plain fitted scikit-learn estimator with the same predictions, which needs neither sparho nor Numba.

        It is a linear model with the same link, which for Cox gives the risk score. If X had factors it is a
        `Pipeline` that encodes them first, and making it needs pandas. It takes all the columns of X and no offset.
        It is for predicting: fitting it again would not give this model.
        """
        self._require_fit()
        if self._had_offset:
            warn(
                "scikit-learn's estimators take no offset, so the result predicts as this model does with offset=0"
            )
        if hasattr(self, "alleles_"):
            warn(
                "scikit-learn's estimators match no variants or alleles, so the result is right only for the columns "
                "of the fit, in their order, with missing calls at mean_copies_"
            )
        return convert_to_sklearn(self, *self._create_sklearn_model())
