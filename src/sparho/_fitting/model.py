"""What is fitted, apart from the data."""

from dataclasses import dataclass
from typing import Any

from .._losses import Loss
from .._penalties import Penalty
from .._problem import Problem


@dataclass(frozen=True, eq=False)
class Model:
    loss: Loss
    penalty: Penalty
    fit_intercept: bool
    standardize: bool

    def problem(self, design: Any, y: Any, sample_weight: Any, offset: Any = None) -> Problem:
        return Problem(
            self.loss,
            self.penalty,
            design,
            y,
            sample_weight=sample_weight,
            fit_intercept=self.fit_intercept,
            standardize=self.standardize,
            offset=offset,
        )
