"""The prior on log α, for losses that a model can drive to 0 by separating the rows.

Where the validation rows separate too, their loss falls without limit as α does, and one error on a new row is then
very costly. So the search minimises ``loss + weight·max(0, log(α_max / α))``.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from .._penalties import Hyperparam, Penalty

#: The total log-likelihood that each unit of -log α must gain. Near separation, the total loss is the expected number
#: of errors and is proportional to α. So the search stops at a quarter of an error in all rows, which is about what
#: the rule of succession expects after a sample with none.
LOG_LIKELIHOOD_PER_UNIT = 0.25


@dataclass(frozen=True)
class AlphaPrior:
    """With a ridge term, α is the penalty's gradient at a coefficient of `coefficient_scale`: l1 + kink + l2·scale.

    That makes the values on different rays of (l1, l2) comparable.
    """

    penalty: Penalty
    weight: float
    alpha_max: float
    coefficient_scale: float

    @cached_property
    def _strength_gradient(self) -> Hyperparam:
        return self.penalty.apply_chain_rule(1.0, self.coefficient_scale, 1.0)

    def evaluate(self, hp: Hyperparam) -> tuple[float, Hyperparam]:
        """The negative log prior at `hp`, in the units of the loss, and its derivative in `hp`."""
        l1, l2, kink = self.penalty.compute_strengths(hp)
        strength = float(l1 + kink + l2 * self.coefficient_scale)
        if strength >= self.alpha_max:
            return 0.0, 0.0
        if not strength:
            return math.inf, math.nan
        return self.weight * math.log(
            self.alpha_max / strength
        ), -self.weight / strength * self._strength_gradient
