"""What the solver asks of a penalty."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._kernels.jit import Floats, Ints
from .variants import Concave, Variant

Hyperparam = float | Floats


@dataclass(frozen=True, eq=False)
class Penalty:
    """Σ_u factor_u·(l1_u·weight_u·‖β_u‖ + l2_u/2·‖β_u‖² + kink_u·‖β_u‖₁) over units u: features or groups of them.

    `bounds` is (lower, upper), each None, a number or one for each feature, with lower ≤ 0 ≤ upper. `positive` raises
    the lower to 0. `factors` has one entry for each feature: 0 leaves it unpenalised and infinity leaves it out.
    """

    positive: bool = field(default=False, kw_only=True)
    bounds: Any = field(default=None, kw_only=True)
    factors: ArrayLike | None = field(default=None, kw_only=True)
    #: Set by estimators. `solve` and the public searches give the plain solution.
    _variant: Variant | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        _checks.check_flag(self.positive, "positive")
        if self.factors is not None:
            factors = _checks.to_float64(self.factors, "penalty_factor").copy()
            object.__setattr__(self, "factors", _checks.check_non_negative(factors, "penalty_factor"))
        if self.bounds is not None:
            object.__setattr__(self, "bounds", _read_bounds(self.bounds))
        rho, within = self.l1_share, self.kink_share
        for name, share in (("rho (l1_ratio)", rho), ("within (within_groups)", within)):
            if share is not None and not (isinstance(share, Real) and 0 <= share <= 1):
                raise ValueError(f"{name} must be a number from 0 to 1, not {share!r}")
        if rho is None and within is None:
            raise ValueError("l1_ratio and within_groups cannot both be tuned; give one of them a number")
        if rho == 0 and within is None:
            raise ValueError(
                "within_groups has no meaning with l1_ratio=0, since a ridge selects no features"
            )
        if within != 0 and isinstance(self._variant, Concave):
            raise ValueError(f'within_groups cannot be combined with variant="{self._variant.name}"')

    @property
    def l1_share(self) -> float | None:
        """ρ in l1 + kink = α·ρ and l2 = α·(1 - ρ), or None if it is free."""
        return 1.0

    @property
    def kink_share(self) -> float | None:
        """w in kink = α·ρ·w, or None if it is free."""
        return 0.0

    @property
    def paired(self) -> bool:
        """Whether a share is free. The hyperparameter is then the pair α·(ρ, 1 - ρ), or α·(1 - w, w)."""
        return self.l1_share is None or self.kink_share is None

    def partition(self, n_features: int) -> tuple[Ints, Floats] | None:
        """Each feature's group and each group's weight. With None, every coefficient stands alone."""
        return None

    def limits(self, n_features: int) -> Floats | None:
        """The lower and the upper bound of each feature, or None if none has any."""
        limits = np.empty((2, n_features))
        sides: Any = self.bounds or (-np.inf, np.inf)
        for out, given in zip(limits, sides, strict=True):
            if np.ndim(given):
                _checks.check_shape(
                    given, (n_features,), "bounds", "a number, or one for each feature, on each side"
                )
            out[:] = given
        if self.positive:
            limits[0] = 0.0
        return limits if np.isfinite(limits).any() else None

    def hp_shape(self, n_features: int) -> tuple[int, ...]:
        return (2,) if self.paired else ()

    def compute_strengths(self, hp: Any) -> tuple[Any, Any, Any]:
        """(l1, l2, kink): numbers, or vectors with one entry for each unit. They are linear in `hp`."""
        rho, within = self.l1_share, self.kink_share
        if rho is None:
            return (1 - (within or 0.0)) * hp[0], hp[1], (within or 0.0) * hp[0]
        if within is None:
            return rho * hp[0], (1 - rho) * (hp[0] + hp[1]), rho * hp[1]
        return rho * (1 - within) * hp, (1 - rho) * hp, rho * within * hp

    def apply_chain_rule(self, *slopes: Any) -> Hyperparam:
        """The derivative in the hyperparameter, from those in the `strengths`."""

        def along(direction: Any) -> Any:
            return sum(
                rate * slope for rate, slope in zip(self.compute_strengths(direction), slopes, strict=True)
            )

        return np.array([along(direction) for direction in np.eye(2)]) if self.paired else along(1.0)

    def shares(self, hp: Any) -> tuple[Hyperparam, float, float]:
        """α, ρ and w."""
        if not self.paired:
            return hp, self.l1_share or 0.0, self.kink_share or 0.0
        alpha = hp[0] + hp[1]
        first, second = (float(np.sum(part) / np.sum(alpha)) for part in hp)
        rho, within = self.l1_share, self.kink_share
        return (
            alpha if np.ndim(alpha) else float(alpha),
            first if rho is None else rho,
            second if within is None else within * (first > 0),
        )


def _read_bounds(bounds: Any) -> tuple[Floats, Floats]:
    if isinstance(bounds, str | dict) or not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise ValueError(f"bounds must be a pair (lower, upper), not {bounds!r}")
    sides = []
    for given, sign, name in zip(bounds, (-1, 1), ("lower", "upper"), strict=True):
        entries = np.array(given, dtype=object) if given is None or isinstance(given, list | tuple) else given
        side = _checks.to_float64(np.where(entries == None, sign * np.inf, entries), "bounds")  # noqa: E711
        if not (sign * side >= 0).all():
            wrong = side[~(sign * side >= 0)].flat[0]
            raise ValueError(f"bounds must have lower ≤ 0 ≤ upper, but the {name} bound is {wrong}")
        sides.append(side)
    return sides[0], sides[1]
