"""The one-standard-error rule: the strongest penalty that the folds cannot tell from the best."""

import math

import numpy as np

from .curve import Sample
from .scan import STEP
from .search import ABOVE, Search, scale_hyperparam

WIDTH = 0.01  # In log α.


class OneStandardError:
    """A stage of ``search`` that scales the best penalty up by ``e^t``, as far as its loss stays in the limit."""

    def __init__(self, search: Search) -> None:
        self.search, self.hp = search, search.best.hyperparam
        self.limit = search.best.value + search.spread
        self.inside = Sample(0.0, search.best.value, math.nan)
        self.outside = Sample(math.inf, math.inf, math.nan)

    def _evaluate_at(self, t: float) -> None:
        search, hp = self.search, scale_hyperparam(self.hp, t)
        search.evaluate(hp, search.tol)
        record = search.record("1se", contend=False)
        sample = Sample(t, record.value, float(np.sum(np.asarray(record.slope))))
        if record.value <= self.limit and record.converged:
            self.inside = sample
            search.choose()
        else:
            self.outside = sample

    def _initialize_bracket(self) -> None:
        """Take the bracket from a scan of one α, which has seen the whole curve above the best."""
        records = [r for r in self.search.history if r.phase != "many" and not r.abandoned]
        for record in sorted((r for r in records if r.hyperparam > self.hp), key=lambda r: -r.hyperparam):
            t = math.log(record.hyperparam / self.hp)
            if record.value > self.limit:
                self.outside = Sample(t, record.value, float(np.sum(record.slope or 0.0)))
            else:
                self._evaluate_at(t)
                if self.inside.theta:
                    return

    def _next(self) -> float:
        """Newton's root from the nearer end, a little past it so that the far end moves; else the middle."""
        low, high = self.inside, self.outside
        near = low if self.limit - low.value < high.value - self.limit and low.slope > 0 else high
        root = near.theta + (self.limit - near.value) / near.slope if near.slope > 0 else math.nan
        t = root + (0.4 * WIDTH if root - low.theta < high.theta - root else -0.4 * WIDTH)
        return t if low.theta < t < high.theta else (low.theta + high.theta) / 2

    def locate(self) -> str:
        """Bracket the crossing to ``WIDTH``. Returns the search's status, which this leaves as it was."""
        if np.ndim(self.hp) == 0 and self.search.workspace.factors is None:
            self._initialize_bracket()
        top = self.search.compute_log_alpha_max(self.hp)
        while self.outside.theta - self.inside.theta > WIDTH and self.inside.theta < top - ABOVE:
            bracketed = math.isfinite(self.outside.theta)
            self._evaluate_at(self._next() if bracketed else min(1.5 * self.inside.theta + STEP, top))
        return self.search.status
