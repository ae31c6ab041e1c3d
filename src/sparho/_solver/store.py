"""The row weights of the Hessian and the Gram matrices made from them, kept from round to round."""

from typing import Any

import numpy as np

from .._design import Design
from .._kernels.columns import Columns
from .._kernels.gram import blend
from .._kernels.jit import Floats
from .._kernels.lanes import Lanes
from .._kernels.packs import PACK
from .._kernels.products import as_packs
from .._kernels.quadratic import Model
from .._threads import Threads
from . import costs
from .coupled import RowCoupling
from .hessians import ColumnHessian, GramHessian
from .memory import gram_budget, has_room
from .parts import Parts
from .products import WorkingColumns


def _is_close(h: Floats, exact: Floats, tol: float) -> bool:
    if not tol:
        return False
    change = exact - h
    return bool((np.abs(change, out=change).sum(axis=(1, 2)) <= tol * exact.sum(axis=(1, 2))).all())


class HessianStore:
    """`constant` says that the row weights never change, so that Gram entries are paid for once."""

    def __init__(
        self, design: Design, n_lanes: int, stride: int, constant: bool, has_intercept: bool, threads: Threads
    ) -> None:
        self.design, self.stride, self.constant, self.has_intercept, self.threads = (
            design,
            stride,
            constant,
            has_intercept,
            threads,
        )
        #: Bytes for the Gram matrices and the factors, and the most rows of one.
        self.budget, self.max_size = gram_budget(design.nbytes, n_lanes)
        #: The sweeps over the columns that a Gram matrix may cost.
        self.patience = costs.SWEEPS * stride
        #: The time that the fit had left at its start. A Gram matrix must take a fraction of it.
        self.setup_seconds = np.inf
        #: Set if the lanes share a working set, and their rows are made of these parts.
        self.parts: Parts | None = None
        self._weight_parts: Parts | None = None  # The same for h, if its Gram matrices are sums over them.
        self.entries = 0  # Of Gram matrices, so far.
        self._gram, self._built = np.empty((n_lanes, 0, 0)), np.zeros(n_lanes, np.int64)
        self._h = self._q = self._diagonal = np.empty((n_lanes, 0, design.n))
        self._coupling: RowCoupling | None = None
        self._known = np.empty((n_lanes, 0))
        self._packs: list[dict[str, Any]] = []  # The row weights of each pack of lanes.

    @property
    def has_gram(self) -> bool:
        return bool(self._built[0])

    @property
    def has_weights(self) -> bool:
        return self._h.size > 0

    def reweigh(self, h: Floats, q: Floats | None, coupling: RowCoupling | None, tol: float) -> bool:
        """Adopt new row weights if they differ from the old by more than the share `tol`. Returns whether."""
        diagonal = h if q is None else h - q * q
        outgrown = self._coupling and coupling and self._coupling.is_rounded > coupling.is_rounded
        if self.has_weights and not outgrown and _is_close(self._diagonal, diagonal, tol):
            return False
        self._h = self._diagonal = self._h[:, :0].copy()  # Frees their memory.
        self._weight_parts, self._coupling = self.parts if self.constant else None, coupling
        if self.parts is not None and tol and not self.constant and coupling is None:
            # With many rows for each coefficient, the lanes nearly agree on each row's curvature.
            pooled = self.parts.pooled(h[:, 0])
            if _is_close(common := (pooled.mix @ pooled.weights)[:, None], h, tol / 2):
                self._weight_parts, h, diagonal = pooled, common, common
        self._h, self._q, self._diagonal = h, self._q if q is None else q, diagonal
        self._known.fill(-1.0)
        self._packs = []
        self.forget()
        return True

    def forget(self) -> None:
        """Discard the Gram matrices' entries."""
        self._built[:] = 0

    def restart(self) -> None:
        """Discard them, the row weights that can change, and what was learnt of sweeps."""
        self.patience = costs.SWEEPS * self.stride
        self._h = self._h if self.constant else self._h[:, :0].copy()
        self.forget()

    def release(self) -> None:
        """Free their memory too."""
        self._gram, self._known = np.empty((len(self._built), 0, 0)), np.empty((len(self._built), 0))
        self._packs = []
        self.forget()

    def note(self, sweeps: float, unfinished: bool) -> None:
        """Learn from a solve that took this many sweeps."""
        if not self.has_gram:
            self.patience = costs.patience_after(sweeps, self.patience, unfinished)

    def prefers_gram(self, lanes: Lanes, n_vars: int, packed: bool) -> bool:
        size, n_outputs = n_vars // self.stride, lanes.n_outputs
        entries = self.design.count_entries(lanes, self.stride)
        if self._coupling is None:
            cost = costs.gram_cost(
                self.design, size, entries, n_outputs, len(lanes.coef), self.constant, packed
            )
        else:
            cost = costs.coupled_gram_cost(self.design, size, entries)
        flops = len(lanes.coef) * size * entries / 2
        is_affordable = costs.is_setup_affordable(flops, self.setup_seconds)
        return size <= self.max_size and cost <= self.patience and is_affordable

    def as_gram(self, columns: Columns, lanes: Lanes, n_vars: int) -> GramHessian:
        stride, old, built = self.stride, self._gram, self._built.tolist()
        size, entries = n_vars // stride, self.design.count_entries(lanes, stride)
        if size > old.shape[1]:
            capacity, kept = (
                costs.gram_capacity(size, min(self.max_size, len(lanes.reach) // stride)),
                max(built),
            )
            self._gram = np.empty((len(old), capacity, capacity))
            self._gram[:, :kept, :kept] = old[:, :kept, :kept]
        band = costs.gram_band(entries)
        for end in range(min(built) + band, size + band, band):
            n_done = np.clip(end * stride, self._built * stride, lanes.n_vars) if end < size else lanes.n_vars
            self._extend(columns, lanes._replace(n_vars=n_done), slow=entries > costs.FREE)
        self.entries += sum(m * m - b * b for m, b in zip(self._built.tolist(), built, strict=True)) // 2
        return GramHessian(Model(self._gram, stride), costs.sweep_cost(size * n_vars, n_vars), self.threads)

    def _extend(self, columns: Columns, lanes: Lanes, slow: bool) -> None:
        parts, built = self._weight_parts, self._built.copy()  # A deadline may end this halfway.
        if (coupling := self._coupling) is not None:

            def extend(k: int, _: int) -> None:
                features = lanes.var[k, : lanes.n_vars[k]].astype(np.int64)
                coupling.extend_gram(k, self.design, columns, features, int(built[k]), self._gram[k])

            self.threads.run(extend, len(built), slow=True)
            self._built = lanes.n_vars.copy()
            return
        h = self._h if parts is None else parts.weights[:, None]
        if h.shape != self._h.shape:
            h = np.repeat(h, self._h.shape[1], axis=1)
        model = Model(self._gram, self.stride, columns, h, self._q)
        self.design.extend_gram(model, lanes, built, self.threads, slow, whole=parts is None)
        if parts is not None:
            blend(self._gram, parts.mix, int(self._built[0]), int(built[0]), np.empty((len(built), built[0])))
        self._built = built

    def as_columns(self, working: WorkingColumns, lanes: Lanes, n_vars: int, together: bool) -> ColumnHessian:
        if self._gram.size:
            self.release()
        if not self._known.size and has_room(self.design.nbytes, lanes.coef.nbytes):
            self._known = np.full((len(lanes.coef), 2 * len(lanes.reach)), -1.0)
        model = Model(
            columns=working.columns,
            h=self._h,
            q=self._q,
            d=self._diagonal,
            has_intercept=self.has_intercept,
            known=self._known,
        )
        for k in range(0, len(self._h) if together and not self._packs else 0, PACK):
            h, q = as_packs(self._h, k)[None], as_packs(self._q, k)[None]
            self._packs.append({"h": h, "q": q, "d": as_packs(self._diagonal, k)[None] if q.size else h})
        packed = [model._replace(**weights) for weights in self._packs if together]
        entries = self.design.count_entries(lanes, self.stride) * self.stride
        return ColumnHessian(
            model,
            costs.sweep_cost(entries, n_vars),
            self.threads,
            self.design,
            working,
            packed,
            self._coupling,
        )
