"""Rejecting PLINK's code for a missing phenotype in the target of a fit to genotypes."""

from numbers import Real
from typing import Any

import numpy as np

from .. import _checks
from .genotypes import Genotypes

_MISSING_CODE = -9
#: A trait whose other values are all above this, such as a standardised one, does not reach -9.
_ISOLATION_BOUND = -5
#: A trait that is recorded with more decimals than this does not equal -9 exactly.
_MAX_ROUNDED_DECIMALS = 3


def reject_missing_phenotypes(X: Any, y: Any, sample_weight: Any) -> None:
    """Raise if X is genotypes and -9 in y is a code rather than a measurement. Rows of weight 0 are ignored."""
    if not isinstance(X, Genotypes):
        return
    target = np.asarray(y)
    if not target.size or target.shape[:1] != (len(X),):  # The readers of X and y report this.
        return
    target = target[_checks.read_row_weights(sample_weight, len(X)) > 0]
    fields = [target[name] for name in target.dtype.names or ()] or [target]
    for field in fields:
        for column in field.reshape(len(field), -1).T:
            count = _count_missing_codes(column)
            if count:
                raise ValueError(
                    f"y is -9 in {count} row(s), which is PLINK's code for a missing phenotype. Drop those rows, "
                    "as in fit(X[y != -9], y[y != -9])"
                )


def _count_missing_codes(column: Any) -> int:
    """The number of entries that are -9, or 0 if -9 is an ordinary value of this trait."""
    if column.dtype.kind not in "iuf":
        texts = column.astype(str)
        is_code = np.isin(texts, [str(_MISSING_CODE), str(float(_MISSING_CODE))])
        if not all(isinstance(entry, Real) for entry in column.tolist()):
            return int(is_code.sum())
        column = column.astype(np.float64)
    is_code = column.astype(np.float64) == _MISSING_CODE
    code_count = int(is_code.sum())
    if not code_count:
        return 0
    values, counts = np.unique(column[~is_code], return_counts=True)
    is_isolated = not (values <= _ISOLATION_BOUND).any()
    is_spike = code_count > 2 * counts.max(initial=0)
    is_unrounded = 2 * np.count_nonzero(values != values.round(_MAX_ROUNDED_DECIMALS)) > len(values)
    return code_count if is_isolated or is_spike or is_unrounded else 0
