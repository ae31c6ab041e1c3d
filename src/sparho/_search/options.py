"""The settings of a search, checked once."""

import math
from dataclasses import dataclass
from numbers import Real

from .. import _checks


@dataclass(frozen=True)
class Options:
    """The arguments of :func:`hoag_search` that steer the descent, and ``min_gain``.

    The descent stops once the gain that it expects, ``‖∇g‖² / 2L``, is less than ``min_gain`` times the
    value. That test needs a trustworthy ``L``, such as the scan's, so it is off by default.
    """

    n_iter: int = 100
    inner_tol: float = 1e-5
    inner_tol_initial: float = 1e-2
    tolerance_decrease: str = "constant"
    outer_tol: float = 1e-6
    C: float = 0.25
    factor: float = 1.0
    max_step: float = 0.5
    double_step: bool = True
    min_gain: float = 0.0

    def __post_init__(self) -> None:
        _checks.check_integer(self.n_iter, "n_iter", 1)
        for name in ("inner_tol", "inner_tol_initial", "max_step"):
            _checks.check_positive_number(getattr(self, name), name)
        for name in ("outer_tol", "C", "factor", "min_gain"):
            if not isinstance(value := getattr(self, name), Real) or not 0 <= float(value) < math.inf:
                raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}")
        if self.tolerance_decrease not in ("constant", "exponential"):
            raise ValueError(
                f"tolerance_decrease must be 'constant' or 'exponential', not {self.tolerance_decrease!r}"
            )
        if self.tolerance_decrease == "exponential" and self.inner_tol_initial < self.inner_tol:
            raise ValueError(
                f"inner_tol_initial ({self.inner_tol_initial}) must be at least inner_tol "
                f"({self.inner_tol}) for the tolerance to decrease"
            )

    def get_tolerance(self, k: int) -> float:
        """``τ_k``: ``inner_tol``, or ``initial · (inner_tol / initial)^(k / n_iter)``."""
        if self.tolerance_decrease == "constant":
            return self.inner_tol
        return self.inner_tol_initial * (self.inner_tol / self.inner_tol_initial) ** (k / self.n_iter)
