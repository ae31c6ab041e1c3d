"""A tall table of factors and numbers, kept as its codes. The indicators would take six times the memory."""

from functools import cached_property
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.columns import Columns
from .._kernels.jit import Floats, Ints
from .._kernels.lanes import Lanes
from .._kernels.packs import PACK, packs
from .._kernels.products import as_packs
from .._kernels.quadratic import Model
from .._kernels.slots import ROWS, Slots, add_slot_products, combine_slots, correlate_slots
from .._threads import SERIAL, Threads
from .base import Design, RowDesign, check_shape
from .codes import Coded
from .dense import DenseDesign
from .sparse import SparseDesign
from .spread import LEAST, correct_underflowed_std

_CHUNK = 2**17  # Rows copied at a time.


def _select_rows(slots: Slots, rows: Ints) -> Slots:
    return slots._replace(codes=slots.codes.take(rows, axis=1), values=slots.values.take(rows, axis=1))


class CodedDesign(RowDesign):
    """Every row must have a level of each factor."""

    couples_outputs = False

    def __init__(self, X: Coded, centre: bool, names: Any, sample_weight: Any) -> None:
        self.source, self.names = X, names
        self.n, self.p = n, p = check_shape(X.shape)
        self.weights = _checks.read_row_weights(sample_weight, n)
        is_factor, starts = np.append(X.levels, 0) > 0, X.starts
        factors, numbers = np.flatnonzero(is_factor).tolist(), np.flatnonzero(~is_factor)[:-1].tolist()
        codes, values = np.zeros((len(factors) + 1, n), np.uint16), np.ones((len(numbers) + 1, n))
        self.shift, self.spread = np.zeros(p), np.ones(p + 1)
        for k, j in enumerate(factors):
            codes[k] = X.columns[j]
            self.spread[starts[j] : starts[j + 1]] = self._compute_level_std(codes[k], X.levels[j], centre)
        for row, j in zip(values, numbers, strict=False):
            row[:] = X.columns[j]
            label = [starts[j] if names is None else names[starts[j]]]
            alone = DenseDesign(row[:, None], centre, label, self.weights)
            self.shift[starts[j]], self.spread[starts[j]] = alone.shift[0], alone.spread[0]
            row[:] = (row - alone.shift[0]) * (alone.spread[0] > 0)
        code_row, value_row = np.full(len(starts), len(factors)), np.full(len(starts), len(numbers))
        code_row[factors], value_row[numbers] = np.arange(len(factors)), np.arange(len(numbers))
        self._given = self._slots = Slots(codes, values, code_row, value_row, starts)
        if not self.weights.all():
            self._slots = self._given._replace(values=values.copy())
            self._slots.values[:-1, self.weights == 0] = 0.0
        rows = zip(is_factor, code_row, value_row, strict=True)
        columns = [codes[c] if factor else self._slots.values[v] for factor, c, v in rows]
        self._columns = Coded(columns, [*X.levels, 0])  # Of Z.
        self.size, self.nbytes = n * len(starts), codes.nbytes + values.nbytes

    def _compute_level_std(self, codes: Any, count: int, centre: bool) -> Floats:
        weights = np.bincount(codes, self.weights, count)
        shares = weights / weights.sum()
        spread = np.sqrt(shares * (1 - shares * centre))
        return np.where(spread < LEAST, correct_underflowed_std(spread, np.ones(count)), spread)

    def combine(self, coef: Floats, threads: Threads) -> Floats:
        return self._combine(self._slots, coef, threads)

    def _combine(self, slots: Slots, coef: Floats, threads: Threads) -> Floats:
        out = np.empty((len(coef), slots.codes.shape[1]))
        threads.run_packs(lambda k: combine_slots(k, slots, as_packs(coef, k), out, packs(ROWS)), len(coef))
        return out

    def predict(self, rows: Ints, coef: Floats) -> Floats:
        return self._combine(_select_rows(self._given, rows), coef, SERIAL)

    def correlate(self, r: Floats, out: Floats, threads: Threads) -> None:
        self._correlate(self._slots, r, out, threads)

    def _correlate(self, slots: Slots, r: Floats, out: Floats, threads: Threads) -> None:
        def of_pack(k: int) -> None:
            correlate_slots(
                k, slots, np.require(r, requirements=["C", "W"]), sums := packs(self.p + 1), packs(ROWS)
            )
            out[k : k + PACK] = sums.T[: len(r) - k]

        threads.run_packs(of_pack, len(r))

    def compute_weighted_squares(self, weights: Floats) -> Floats:
        out = np.empty((len(weights), self.p + 1))
        self._correlate(self._slots._replace(values=np.square(self._slots.values)), weights, out, SERIAL)
        return out

    def compute_augmented_gram(self, rows: Ints, weights: Floats, y: Floats) -> Floats:
        w = np.bincount(rows, minlength=self.n) * weights
        return self._augment_gram(self._gram(self._slots, w), w, y)

    def _gram(self, slots: Slots, weights: Floats) -> Floats:
        gram, rows = np.zeros((self.p + 1, self.p + 1)), np.flatnonzero(weights)
        for lo in range(0, len(rows), _CHUNK):
            some, last = rows[lo : lo + _CHUNK], lo + _CHUNK >= len(rows)
            add_slot_products(_select_rows(slots, some), weights[some], gram, np.empty(len(some)), last)
        return gram

    def extend_gram(
        self, model: Model, lanes: Lanes, built: Ints, threads: Threads, slow: bool, whole: bool
    ) -> None:
        def extend(k: int, _: int) -> None:
            var, old = lanes.var[k, : lanes.n_vars[k] : model.stride], built[k]
            if len(var) > old:
                used = np.unique(np.searchsorted(self._slots.first, var, side="right") - 1)
                slots = Slots(*self._slots[:2], *(field[used] for field in self._slots[2:]))
                new = self._gram(slots, model.h[k, 0])[var[old:]][:, var]
                model.gram[k, old : len(var), : len(var)] = new
                model.gram[k, :old, old : len(var)] = new[:, :old].T
            built[k] = len(var)

        threads.run(extend, len(built), slow=True)

    def count_entries(self, lanes: Lanes, stride: int) -> float:
        return self.size * max(lanes.n_vars.tolist()) / stride / (self.p + 1)

    def table(self, columns: Columns, features: Ints) -> Any:
        rising, places = np.unique(features, return_inverse=True)
        return self._columns.tocsc(rising)[:, places].T

    @cached_property
    def with_columns(self) -> Design:
        return SparseDesign(self._columns.tocsc(np.arange(self.p)), False, self.names, self.weights)

    def compute_kernel_matrix(self, weights: Floats) -> Floats:
        return self.with_columns.compute_kernel_matrix(weights)
