"""The coefficients and the cross-validation curve at many values of α."""

import copy
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.jit import Floats
from .._penalties import Hyperparam
from .._solver import SolverResult
from .attributes import Attributes, create_attributes
from .fixed import convert_to_fit
from .history import SECONDS


@dataclass(frozen=True, eq=False, kw_only=True)
class Path:
    """What an estimator's ``path`` returns. Its arrays have one entry for each α, from the largest down.

    Attributes
    ----------
    alphas
        The penalties. With `alpha_by`, their geometric mean: the tuned penalties are scaled together.
    coefs, intercepts
        The model of all rows at each α, like `coef_` and `intercept_`.
    mean_loss, std_error
        The validation loss and its standard error, like those in `cv_results_`. For Huber and quantile regression
        the error leaves out the outliers, as `rule="1se"` does.
    prior
        For classes and survival, the negative log prior of α, which ``fit`` adds to the loss. Otherwise 0.
    n_selected
        The number of features with a coefficient other than 0.
    converged
        Whether every solve at that α reached its tolerance.
    l1_ratio, gamma, within_groups
        As they were given or tuned.
    index_min, index_1se
        Where `mean_loss` plus `prior` is least, and the largest α whose loss is within one standard error of that.
    """

    alphas: Floats = field(repr=False)
    coefs: Floats = field(repr=False)
    intercepts: Floats = field(repr=False)
    mean_loss: Floats = field(repr=False)
    std_error: Floats = field(repr=False)
    prior: Floats | float = field(default=0.0, repr=False)
    n_selected: Any = field(repr=False)
    converged: Any = field(repr=False)
    l1_ratio: float
    gamma: float | None
    within_groups: float
    index_min: int
    index_1se: int
    _estimator: Any = field(repr=False)  # It knows the columns, but has no coefficients.
    _shape: Hyperparam = field(repr=False)  # `alpha_` over `alphas`.
    _solves: list[SolverResult] = field(repr=False)  # Without their coefficients.
    _further: list[Attributes] = field(repr=False)  # Such as a baseline hazard.

    @property
    def alpha_min(self) -> float:
        """The α at `index_min`."""
        return float(self.alphas[self.index_min])

    @property
    def alpha_1se(self) -> float:
        """The largest α whose loss is within one standard error of the least."""
        return float(self.alphas[self.index_1se])

    def model(self, at: str | int = "min") -> Any:
        """The fitted estimator at ``"min"``, at ``"1se"`` or at an index, as if it had been given that `alpha`."""
        i = {"min": self.index_min, "1se": self.index_1se}.get(at, at) if isinstance(at, str) else at
        if not (isinstance(i, Integral) and -len(self.alphas) <= int(i) < len(self.alphas)):
            raise ValueError(f'at must be "min", "1se" or an index below {len(self.alphas)}, not {at!r}')
        model, alpha = copy.deepcopy(self._estimator), float(self.alphas[i]) * self._shape
        model.alpha = alpha
        for name in SECONDS:
            if hasattr(model, name):
                setattr(model, name, getattr(self, name))
        result = replace(self._solves[i], coef=self.coefs[i].T.copy(), intercept=self.intercepts[i].copy())
        model._set_attributes(
            create_attributes(convert_to_fit(result, alpha, self.l1_ratio, self.within_groups, self.gamma))
            | copy.deepcopy(self._further[i])
        )
        return model


def read_alphas(alphas: Any) -> Any:
    """A count, or the values from the largest down."""
    if isinstance(alphas, Integral):
        return _checks.check_integer(alphas, "alphas (their number)", 2)
    values = _checks.check_non_negative(_checks.check_finite(alphas, "alphas"), "alphas")
    if values.ndim != 1 or not values.size:
        raise ValueError(f"alphas must be a count or a list of values, not {alphas!r}")
    return np.sort(values)[::-1].copy()
