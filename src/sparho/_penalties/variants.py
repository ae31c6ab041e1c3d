"""The ways past the Lasso's bias. Each has a second parameter γ, at one end of whose range it is the plain penalty.

A search moves the *share* s of that range: 1 is the plain penalty, and 0 the furthest from it that is tried.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

from .._kernels.lanes import Shape

#: Where a loss can fall for ever, a concave penalty keeps this share of its slope, so that there is a solution.
_LEAST_SLOPE = 0.01


@dataclass(frozen=True)
class Variant(ABC):
    """With a `gamma` of None it is to be tuned."""

    gamma: float | None = None

    name: ClassVar[str]
    usual: ClassVar[float]  # The γ of a fit that cannot tune it.
    allowed: ClassVar[str]  # In words.
    #: The values of γ whose paths a search walks. Without any, each α finds its own γ.
    rays: ClassVar[tuple[float, ...]]
    #: The penalty on a selected feature falls as α to the power 1 + exponent_rate·(1 - s).
    exponent_rate: ClassVar[float] = 0.0

    def __post_init__(self) -> None:
        if self.gamma is not None and not (isinstance(self.gamma, Real) and self.is_valid_gamma(self.gamma)):
            raise ValueError(
                f'gamma must be one number {self.allowed} for variant="{self.name}", or None, not {self.gamma!r}'
            )

    @classmethod
    def round_gamma(cls, share: float) -> float:
        """Rounded, so that all points of a ray have one γ, and share its path."""
        return float(f"{cls.convert_share_to_gamma(share):.11g}")

    @staticmethod
    @abstractmethod
    def is_valid_gamma(gamma: float) -> bool: ...

    @classmethod
    @abstractmethod
    def convert_share_to_gamma(cls, share: float) -> float: ...

    @classmethod
    @abstractmethod
    def convert_gamma_to_share(cls, gamma: float) -> float: ...


class Relaxed(Variant):
    """γ times the solution, plus 1 - γ times the unpenalised fit on its support."""

    name, usual, allowed, rays = "relaxed", 0.5, "from 0 to 1", ()

    @staticmethod
    def is_valid_gamma(gamma: float) -> bool:
        return 0 <= gamma <= 1

    @classmethod
    def convert_share_to_gamma(cls, share: float) -> float:
        return share

    @classmethod
    def convert_gamma_to_share(cls, gamma: float) -> float:
        return gamma


class Adaptive(Variant):
    """A second fit, with l1 times (h·‖β‖/l1)^(-γ) for the first solution β and the loss's curvature h."""

    name, usual, allowed, rays = "adaptive", 1.0, "from 0 to 10", (1.0, 2.5, 0.4)
    exponent_rate = 4.0  # The largest γ that is tried.

    @staticmethod
    def is_valid_gamma(gamma: float) -> bool:
        return 0 <= gamma <= 10

    @classmethod
    def convert_share_to_gamma(cls, share: float) -> float:
        return cls.exponent_rate * (1 - share)

    @classmethod
    def convert_gamma_to_share(cls, gamma: float) -> float:
        return 1 - gamma / cls.exponent_rate


class Concave(Variant):
    """See `kernels/concave.py`. Its rate is 1/(γ - knee). Under 1, one coefficient's problem is convex."""

    knee: ClassVar[float]
    _STEEPEST = 0.9

    @classmethod
    def convert_share_to_gamma(cls, share: float) -> float:
        return cls.knee + 1 / (cls._STEEPEST * (1 - share)) if share < 1 else math.inf

    @classmethod
    def convert_gamma_to_share(cls, gamma: float) -> float:
        return 1 - 1 / (cls._STEEPEST * (gamma - cls.knee))

    def shape(self, gamma: float, endless: bool) -> Shape:
        """`endless` says that the loss can fall for ever."""
        return Shape(1 / (float(gamma) - self.knee), self.knee, _LEAST_SLOPE * endless)


class Mcp(Concave):
    name, usual, allowed, rays, knee = "mcp", 3.0, "above 1", (3.0, 1.5, 8.0), 0.0

    @staticmethod
    def is_valid_gamma(gamma: float) -> bool:
        return gamma > 1


class Scad(Concave):
    name, usual, allowed, rays, knee = "scad", 3.7, "above 2", (3.7, 2.3, 8.0), 1.0

    @staticmethod
    def is_valid_gamma(gamma: float) -> bool:
        return gamma > 2


VARIANTS: dict[str, Any] = {kind.name: kind for kind in (Relaxed, Adaptive, Mcp, Scad)}


def read_variant(name: Any, gamma: Any) -> Variant | None:
    if name is None:
        if gamma is not None:
            raise ValueError(f"gamma is {gamma!r}, but has no meaning without a variant")
        return None
    if not isinstance(name, str) or name not in VARIANTS:
        raise ValueError(f"variant must be None or one of {', '.join(map(repr, VARIANTS))}, not {name!r}")
    return VARIANTS[name](gamma)
