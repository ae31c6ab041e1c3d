"""The fit of a least-squares ridge with an α for each block, on wide data. Its targets share all work on X."""

import math
from collections.abc import Iterator

import numpy as np

from .._criteria.folds import Fold
from .._criteria.weights import FoldWeights, compute_effective_sample_size
from .._kernels.jit import Floats
from .._problem import Problem
from .._search import AlphaMap, IterationRecord, SearchResult, convert_weight_to_shrinkage, read_alpha_by
from .._search.block_ridge import TOL, BlockFold, BlockSearch
from .._solver import BlockLane, Work, block_lanes, column_shares, prefers_block_products
from .._threads import SERIAL
from .components import is_ridge
from .progress import open_target_bar
from .result import Fit
from .stages import Settings

_BATCH = 500  # Targets. More would not multiply any faster.
_POLISHED = 1e-5  # The residual of the final fit, whose square is its gap.


def find_ridge_blocks(problem: Problem, folds: list[Fold], settings: Settings) -> AlphaMap | None:
    """The map of `alpha_by`, if this is such a fit."""
    plain = settings.alpha_by is not None and settings.rule == "min" and settings.scoring is None
    if not (plain and problem.datafit.quadratic and len(problem.y) == 1 and is_ridge(problem)):
        return None
    blocks = read_alpha_by(settings.alpha_by, problem.form.layout, settings.feature_names)
    preferred = prefers_block_products(problem.matrix, len(blocks.names), len(folds), settings.seconds_left)
    return blocks if blocks.is_blocks and preferred else None


class BlockRidge:
    """What the targets share. `problem` has any one of them."""

    def __init__(self, problem: Problem, folds: list[Fold], blocks: AlphaMap, settings: Settings) -> None:
        self.problem, self.blocks, self.settings, design = problem, blocks, settings, problem.matrix
        self._block_of, self._held_out, weights = (
            blocks.z.indices,
            [rows for _, rows in folds],
            problem.weights,
        )
        train = np.array([*(np.bincount(rows, minlength=design.n) * weights for rows, _ in folds), weights])
        shares, validation = (
            column_shares(problem, train),
            [rows[weights[rows] > 0] for rows in self._held_out],
        )
        #: What multiplies each column in the products of each fold, and last of all rows.
        self._shares = np.broadcast_to(shares, (len(train), design.p))
        *lanes, self._whole = block_lanes(problem, self._block_of, shares, train, [*validation, np.arange(0)])
        totals = np.array([weights[rows].sum() for rows in validation])
        self._folds = [
            BlockFold(lane, rows, weights[rows] / total)
            for lane, rows, total in zip(lanes, validation, totals, strict=True)
        ]
        self._pooled = FoldWeights.of(totals, weights.sum())

    def fit(self, y: Floats) -> list[Fit]:
        """A fit for each row of y."""
        fits: list[Fit] = []
        with open_target_bar(self.settings.progress, len(y)) as advance:
            for lo in range(0, len(y), _BATCH):
                fits += self._fit_batch(y[lo : lo + _BATCH])
                advance(len(fits) - lo)
        return fits

    def _variables(self, lane: BlockLane, shares: Floats, y: Floats, a: Floats, alphas: Floats) -> Floats:
        """The coefficients, and the intercept of the shifted columns."""
        design, weights = self.problem.matrix, np.zeros((len(a) + 1, self.problem.n_samples))
        weights[:, lane.rows] = np.vstack([lane.on_rows(a), lane.shares])
        design.correlate(weights, products := np.empty((len(weights), design.p + 1)), SERIAL)
        table, means = products[:-1], products[-1, :-1] * self.problem.fit_intercept
        table[:, :-1] *= shares / alphas[:, self._block_of]
        table[:, -1] = lane.level(y)[:, 0] - table[:, :-1] @ means
        return table

    def _predict_out_of_fold(self, search: BlockSearch, y: Floats) -> Floats:
        total, weights = np.zeros(y.shape), self.problem.weights
        for k, ((lane, rows, _), held_out) in enumerate(zip(self._folds, self._held_out, strict=True)):
            np.add.at(total.T, rows, (search.predictions[k] + lane.level(y)).T)
            if len(rest := held_out[weights[held_out] == 0]):  # The products leave them out.
                alphas = search.alphas(k)
                table = self._variables(
                    lane, self._shares[k], y, lane.solve(search.z[k], alphas, TOL), alphas
                )
                np.add.at(total.T, rest, self.problem.matrix.predict(rest, table).T)
        count = np.bincount(np.concatenate(self._held_out), minlength=len(weights))
        return total / np.where(count, count, np.nan)

    def _create_histories(self, search: BlockSearch, each: Floats) -> list[list[IterationRecord]]:
        histories: list[list[IterationRecord]] = [[] for _ in each]
        sizes, support = np.bincount(self._block_of), float(np.count_nonzero(self._shares[-1]))
        for k, trial in enumerate(search.trials):
            levels = np.exp(np.log(search.alphas(None, trial)) @ sizes / sizes.sum()).tolist()
            for t, level, values in zip(trial.targets.tolist(), levels, trial.fold_values, strict=True):
                value, error = self._pooled.compute_mean_and_standard_error(values)
                hp, phase = each[t] if search.chosen[t] == k else level, "many" if k else "scan"
                no_step = math.nan, math.nan, TOL, 0.0, phase, "", None
                histories[t].append(
                    IterationRecord(len(histories[t]), hp, value, *no_step, values, support, True, error)
                )
        return histories

    def _fit_batch(self, y: Floats) -> Iterator[Fit]:
        problem, settings, whole = self.problem, self.settings, self._whole
        # Measured from one of its values, a constant target is exactly 0.
        origin = y[:, problem.weights.argmax(), None] * problem.fit_intercept
        y = np.where(problem.weights > 0, y, origin) - origin
        search = BlockSearch(self._folds, self._pooled, y)
        statuses = search.run(
            compute_effective_sample_size(problem.weights), settings.max_iter, settings.deadline
        )
        z, alphas = whole.rotated(y), search.alphas()
        a = whole.solve(z, alphas, min(_POLISHED, math.sqrt(settings.tol) / 100))
        gaps, table = whole.gaps(z, a, alphas), self._variables(whole, self._shares[-1], y, a, alphas)
        total = np.square(y[:, whole.rows] - whole.level(y)) @ whole.shares
        objectives = (np.vecdot(z, a - z) + total) / 2 + 1e-9 * total
        each, held_out = alphas[:, self._block_of], self._predict_out_of_fold(search, y) + origin
        table[:, -1:] += origin
        effects = search.best.weight[:, None] * (search.effects - search.effects.mean(axis=1, keepdims=True))
        selected = (self._shares[:-1] > 0).mean(axis=0)
        for t, history in enumerate(self._create_histories(search, each)):
            own = str(statuses[t]) if gaps[t] <= settings.tol * objectives[t] else "inner_solve"
            result = SearchResult(
                best_hyperparam=each[t],
                best_coef=table[t, :-1],
                best_intercept=float(table[t, -1] - table[t, :-1] @ problem.form.shift),
                best_value=history[-1 if search.chosen[t] else 0].value,
                history=tuple(history),
                converged=own == "stalled",
                status=own,
                n_iter=len(history),
                dual_gap=float(gaps[t]),
                work=Work(evaluations=len(history), passes=2),
            )
            yield Fit(
                result,
                each[t],
                0.0,
                selection_share=selected,
                effects=self.blocks.effects(effects[t] + 0.0),
                shrinkage=convert_weight_to_shrinkage(float(search.best.weight[t])),
                held_out=held_out[t],
            )
