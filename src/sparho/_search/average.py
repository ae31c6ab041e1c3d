"""``rule="average"``: one model from the fits that the folds cannot tell apart.

The least of many validation losses is partly luck, so picking among more settings can lose. An average keeps the gain.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels.jit import Floats
from .._solver import Packed, SolverResult
from .evidence import compute_ratio_to_best
from .members import Member
from .scan import STEP
from .search import Search, scale_hyperparam

#: Divides the log-likelihood. No member is the true model, and an average does better than its members.
TEMPER = 4.0
LEAST_WEIGHT = 0.02  # A member with less is not worth its fit, or the features that it brings.
SIDE = STEP  # In log α. Closer fits are too alike to add anything.


def _compute_weighted_mean(weights: Floats, values: Iterable[Any]) -> Any:
    return sum(weight * value for weight, value in zip(weights.tolist(), values, strict=True))


class Average:
    """The last stage of ``search``, whose best record it replaces by that of the average."""

    def __init__(self, search: Search, members: list[Member]) -> None:
        self.search, self.members = search, members or [Member.from_best_record(search)]
        self.weights: Floats = np.ones(0)

    def _add_sides(self) -> None:
        """One ray has only α to average over."""
        search, workspace, best = self.search, self.search.workspace, self.members[0]
        for t in (SIDE, -SIDE) if search.compute_log_alpha_max(best.hp) > -math.inf else ():
            value = search.evaluate(hp := scale_hyperparam(best.hp, t), search.tol, differentiate=False)[0]
            record = search.record("average", contend=False)
            if record.converged and math.isfinite(value):
                self.members.append(
                    best._replace(
                        hp=hp,
                        value=value,
                        solutions=Packed.of(workspace.variables),
                        converged=True,
                        alpha_prior=record.prior,
                    )
                )

    def run(self) -> str:
        """Returns the search's status, which this leaves as it was."""
        search = self.search
        if len(self.members) == 1:
            self._add_sides()
        logs = np.array(
            [math.log(m.prior) + compute_ratio_to_best(search, m.value) / TEMPER for m in self.members]
        )
        weights = np.exp(logs - logs.max())
        kept = weights >= min(LEAST_WEIGHT * weights.sum(), 1.0)
        members, weights = [m for m, keep in zip(self.members, kept, strict=True) if keep], weights[kept]
        weights /= weights.sum()
        solutions = _compute_weighted_mean(weights, (member.solutions.unpacked() for member in members))
        search.evaluate_solutions(solutions, all(member.converged for member in members))
        search.record("average", contend=False)
        search.choose()
        self.members, self.weights = members, weights
        return search.status

    def refit(self, tol: float, deadline: float) -> SolverResult:
        """The weighted mean of the members' fits to all rows."""
        workspace, fits = self.search.workspace, []
        for member in self.members:
            workspace.set_penalty_factors(member.factors)
            fits.append(workspace.refit(member.hp, tol, deadline, member.solutions.unpacked()))
        workspace.restore()
        coef = _compute_weighted_mean(self.weights, (fit.coef for fit in fits)).T
        if (limits := workspace.form.layout.limits) is not None:  # The sum can round past one.
            coef = coef.clip(*limits)
        return replace(
            fits[0],
            coef=coef.T,
            intercept=_compute_weighted_mean(self.weights, (fit.intercept for fit in fits)),
            dual_gap=float(np.max([fit.dual_gap for fit in fits])),
            converged=all(fit.converged for fit in fits),
        )
