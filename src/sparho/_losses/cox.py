"""Times to an event."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.jit import Floats
from .base import Loss
from .partial_likelihood import Survival
from .risk_sets import RiskSets
from .survival import read_survival


@dataclass(frozen=True)
class CoxLoss(Loss):
    """The negative log partial likelihood over the total weight. `ties` is "efron" or "breslow".

    The target is as for :class:`CoxRegressionHO`. For strata, pass a structured array with the fields `event`, `time`
    and `stratum`, and `start` if there is one. There is never an intercept.
    """

    ties: str = "efron"
    hides_intercept = True
    finest = 1e-7  # The Hessian is about as small as the loss, and is a difference of terms near 1.
    eventless = "no events"

    def __post_init__(self) -> None:
        if not isinstance(self.ties, str) or self.ties not in ("efron", "breslow"):
            raise ValueError(f'ties must be "efron" or "breslow", not {self.ties!r}')

    def derivatives(self, eta: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        raise TypeError("CoxLoss couples the rows, so no row has a loss of its own")

    def count_outputs(self, target: Any) -> int:
        return 1

    def encode(self, target: Any, weights: Floats) -> Floats:
        y = read_survival(target)["event"][None].astype(np.float64)
        if not (y @ weights).all():
            raise ValueError(
                "y has no events: every row with weight is censored, so a Cox model has nothing to fit"
            )
        return y

    def events(self, y: Floats) -> Any:
        return y > 0

    def survival(self, target: Any) -> Survival:
        return Survival(RiskSets(read_survival(target)), self.ties == "efron")
