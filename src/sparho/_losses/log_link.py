"""What the losses of a mean μ = exp(η) share."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp

from .. import _checks
from .._kernels.jit import Floats
from .base import CompiledLoss


class LogLinkLoss(CompiledLoss):
    """Half a deviance, for a y that is never negative."""

    eventless = "a y that is all 0"
    name: ClassVar[str]

    def checked(self, y: Floats) -> Floats:
        """y, if the model could have given it."""
        return _checks.check_non_negative(y, f"y, for a {self.name} model,")

    def encode(self, target: Any, weights: Floats) -> Floats:
        y = self.checked(super().encode(target, weights))
        if not (y @ weights).all():
            raise ValueError(f"y is 0 in every row, so a {self.name} model has no finite solution")
        return y

    def events(self, y: Floats) -> Any:
        return y > 0

    def baseline(self, y: Floats, weights: Floats, offset: Floats | float) -> Floats:
        return np.log(y @ weights) - logsumexp(np.broadcast_to(offset, y.shape), axis=1, b=weights)
