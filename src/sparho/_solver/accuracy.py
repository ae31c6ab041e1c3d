"""How closely a solve is asked to approach its solution."""

from dataclasses import dataclass
from functools import lru_cache

MAX_ROUNDS = 500
#: Above this gap a criterion's solves are rough.
ROUGH = 1e-2
#: The gap that a final fit reaches where that is cheap.
POLISHED_TOLERANCE = 1e-9

_SETTLED = 2e-2
_MANY_ROWS = 10_000


@dataclass(frozen=True)
class Accuracy:
    """A solve ends when its relative duality gap is within `tol`, or with `settled` on an estimate of its error."""

    tol: float
    #: The share of the loss that may seem left to gain. With more than 0 the solve is *rough*.
    settled: float = 0.0
    #: Multiplications that a lane may spend on going beyond both.
    polish: float = 0.0
    max_rounds: int = MAX_ROUNDS
    #: See `LaneSolver.solve`.
    resolves_penalty: bool = False

    @classmethod
    @lru_cache(maxsize=16)
    def for_criterion(cls, tol: float, n_rows: int) -> Accuracy:
        """The gap is of first order in the error of β and the loss's error of second, hence tol².

        With few rows the validation loss is more sensitive to that error, and a solve is cheaper.
        """
        return cls(tol, _SETTLED * tol * tol * min(n_rows / _MANY_ROWS, 1) ** 1.5 if tol > ROUGH else 0.0)

    @property
    def rough(self) -> bool:
        return self.settled > 0

    @property
    def floor(self) -> float:
        """The share of the null loss that is added to the objective, to keep `tol` times it above rounding."""
        return min(max(1e-12 / self.tol, 1e-9), 1e-4)


def tighten_tolerance(tol: float) -> float:
    """The next tolerance. It stays rough while it can, since on large data the gap costs several times more."""
    return max(tol**1.5, 1.1 * ROUGH if tol > 3 * ROUGH else 0.0)
