"""Many penalties, which must earn their place on rows that did not tune them.

Each fold tunes effects on its own training rows. With a weight w on those, it is judged on its validation rows, so the
outer folds choose only w and a common α, and their loss is no more optimistic than that of one α. A fit to all rows
takes the mean of the folds' effects, which is steadier than any one search.

Where the blocks differ in units, one α favours those with large numbers. If evening that out validates clearly better,
it takes the place of one α, so that a weight under 1 does not bring the units back.
"""

import math

import numpy as np

from .._criteria import Factors, Nest
from .._kernels.jit import Floats
from .._threads import OutOfTime, set_deadline
from .alpha_by import AlphaMap
from .effects import Effects
from .evidence import (
    compute_null_threshold,
    compute_ratio_to_best,
    compute_shrinkage_weight,
    invert_ratio_to_best,
)
from .guess import from_units
from .members import Member, minimize_along_ray
from .search import Search

EVENED = 2.0  # The advantage that evening out the units must have.


class ManyPenalties:
    """A stage of ``search``, from its best single α. It leaves the workspace with the factors of the best record."""

    def __init__(self, search: Search, alpha_map: AlphaMap, nest: Nest) -> None:
        self.search, self.map, self.nest = search, alpha_map, nest
        #: The best α at each setting that was tried.
        self.members: list[Member] = []
        self._units = np.zeros(len(alpha_map.names))  # The effects that even them out, if they are believed.
        self._mean = np.zeros(1 + len(alpha_map.names))  # Of the folds' (t, u).

    @property
    def weight(self) -> float:
        factors = self.search.workspace.factors
        return factors.weight if factors else 0.0

    @property
    def effects(self) -> dict[object, float]:
        return self.map.effects(self._units + self.weight * self._mean[1:] + 0.0)

    def _logs(self, effects: Floats) -> Floats:
        """The offsets of log α, about their mean."""
        return (logs := self.map.offsets(effects)) - logs.mean()

    def _equalize_scales(self) -> None:
        search, workspace, single = self.search, self.search.workspace, self.search.best
        if not (units := from_units(self.map, workspace.compute_unit_scores())).any():
            return
        units *= 2 if search.is_ridge(single.hyperparam) else 1
        factors = np.exp(self._logs(units))
        workspace.set_penalty_factors(Factors(np.tile(factors, (workspace.solver.n_lanes, 1)), factors))
        try:
            hp = single.hyperparam * math.exp(search.compute_log_alpha_max(single.hyperparam))
            if member := minimize_along_ray(search, hp, "many", beat=invert_ratio_to_best(search, EVENED)):
                self.members.append(member)
        finally:
            self._units = units * (search.best is not single)

    def _search_inner_folds(self) -> Floats:
        """By a search on inner folds."""
        search, table = self.search, np.full((self.search.workspace.solver.n_lanes, len(self._mean)), np.nan)
        for team, workspace in self.nest():
            inner = Search(workspace, search.options, deadline=search.deadline)
            effects = Effects(inner, self.map, search.best.hyperparam, np.exp(self._logs(self._units)))
            inner.run(effects.run)
            search.workspace.add_work(workspace.work)
            if inner.status == "max_time":
                raise OutOfTime
            table[team] = np.append(effects.t, effects.u)
        return table

    def _maximize_likelihood(self) -> Floats | None:
        """For blocks under a ridge, by the likelihood of the training rows."""
        search, hp, layout = self.search, self.search.best.hyperparam, self.search.workspace.form.layout
        if not (self.map.is_blocks and search.is_ridge(hp)):
            return None
        with set_deadline(search.deadline):
            if (
                logs := search.workspace.estimate_block_alphas(self.map.z.indices[layout.feature_unit])
            ) is None:
                return None
        logs -= math.log(np.sum(hp)) + self._units - self.map.offsets(self._units).mean()
        levels = np.ma.masked_invalid(logs).mean(axis=1, keepdims=True).filled(np.nan)
        return np.hstack([levels, logs - levels])

    def _tune_folds(self) -> Floats:
        """A row (t, u) for each fold, from the best record. Sets their mean."""
        table = self._maximize_likelihood()  # NaN is what a fold cannot tell.
        table = self._search_inner_folds() if table is None else table
        self._mean = np.ma.masked_invalid(table).mean(axis=0).filled(0.0)
        return np.nan_to_num(table)

    def _evaluate_at(
        self, table: Floats, weight: float, t: float, beat: float
    ) -> tuple[Member | None, float]:
        """The best α at this weight, from ``e^t`` times the folds' own level, and its t."""
        search = self.search
        logs = weight * np.array([row[0] + self.map.offsets(row[1:]) for row in (*table, self._mean)])
        level = float(logs[-1].mean())  # So that α is the geometric mean of the penalties.
        factors, hp = np.exp(logs - level + self._logs(self._units)), self._start * math.exp(level)
        search.workspace.set_penalty_factors(Factors(factors[:-1], factors[-1], weight=weight))
        if (member := minimize_along_ray(search, hp * math.exp(t), "many", beat=beat)) is None:
            return None, t
        self.members.append(member)
        return member, math.log(np.sum(member.hp) / np.sum(hp))

    def _choose_weight(self, table: Floats) -> None:
        """Choose the weight.

        Half of it is tried first, since the noise in each fold's effects can hide their worth. The mean has less of
        that noise, so the whole is preferred unless it is clearly worse.
        """
        search, count = self.search, self.map.n_free
        half, t = self._evaluate_at(table, 0.5, 0.0, -math.inf)
        if half is None or (gains := [compute_ratio_to_best(search, half.value)])[
            0
        ] < -compute_null_threshold(count):
            return
        whole, further = self._evaluate_at(table, 1.0, t, -math.inf)
        gains.append(compute_ratio_to_best(search, whole.value) if whole else -math.inf)
        if weight := float(compute_shrinkage_weight(max(gains), count)):
            most, t = (1.0, further) if gains[1] > gains[0] - compute_null_threshold(count) else (0.5, t)
            self._evaluate_at(table, most * weight, t, search.best.objective)

    def run(self) -> str:
        """Returns the search's status."""
        search, workspace, single = self.search, self.search.workspace, self.search.best
        if (
            search.compute_log_alpha_max(single.hyperparam) == -math.inf
            or single.value - search.floor <= workspace.resolution
        ):
            return search.status
        try:
            self._equalize_scales()
            self._start = search.best.hyperparam
            if self.map.n_free and (table := self._tune_folds())[:, 1:].any():
                self._choose_weight(table)
        finally:
            workspace.restore()
        return search.status if search.best is single else "stalled"
