"""The loss's Hessian H on each lane's working set, as kernels and as CG take it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from .._design import Design
from .._kernels.cholesky import RANK_TOLERANCE
from .._kernels.faces import multiply_lanes
from .._kernels.jit import Floats, Ints
from .._kernels.lanes import Lanes, scratch_for
from .._kernels.quadratic import Model
from .._threads import Threads
from .coupled import RowCoupling
from .products import WorkingColumns


def newton_decrement(gram: Floats, gradients: Floats) -> float:
    """Σ gᵀG⁻¹g/2 over the rows g: how far the quadratic model can fall. Columns that are nearly copies count as one."""
    lifted = gram + np.diag(RANK_TOLERANCE * np.abs(gram.diagonal()) + (gram.diagonal() <= 0))
    factor, failed = lapack.dpotrf(lifted.T, overwrite_a=True, clean=False)
    return (
        math.inf if failed else 0.5 * float(np.square(lapack.dtrtrs(factor, gradients.T, trans=1)[0]).sum())
    )


@dataclass(frozen=True, eq=False)
class Hessian(ABC):
    model: Model
    sweep_cost: float
    threads: Threads

    @abstractmethod
    def times(self, lanes: Lanes, x: Floats) -> Floats:
        """H·x, both in the order of the working sets. A lane with an empty set may get anything."""

    @property
    def is_bound(self) -> bool:
        """Whether it only bounds that of the loss."""
        return False

    @property
    def exact(self) -> Hessian:
        """That of the loss."""
        return self


class GramHessian(Hessian):
    def times(self, lanes: Lanes, x: Floats) -> Floats:
        out, n_vars = np.zeros(x.shape), x.shape[1]
        scratch = partial(scratch_for, n_vars, 0, lanes.n_outputs)
        self.threads.run_with(scratch, multiply_lanes, len(x), self.model, lanes, np.ones(n_vars), x, out)
        return out


@dataclass(frozen=True, eq=False)
class ColumnHessian(Hessian):
    """H = XᵀWX. If `centred`, W is that of the problem in which the intercept follows the rest."""

    design: Design
    working: WorkingColumns
    #: `model` for each pack of lanes, if they are swept together.
    packed: list[Model]
    #: The loss's Hessian in η if it couples the rows. W is then only a bound on it, unless this is `whole`.
    coupling: RowCoupling | None = None
    whole: bool = False

    @property
    def is_bound(self) -> bool:
        return self.coupling is not None and not self.whole

    @property
    def exact(self) -> ColumnHessian:
        return replace(self, whole=True) if self.is_bound else self

    @property
    def centred(self) -> bool:
        return self.model.has_intercept and not self.model.q.size

    def table(self, features: Ints) -> Any:
        return self.design.table(self.model.columns, features)

    def combine(self, lanes: Lanes, x: Floats) -> Floats:
        """X·x."""
        return self.working.combine(lanes, x, by_position=True)

    def correlate(self, lanes: Lanes, r: Floats, n_vars: int) -> Floats:
        """Xᵀ·r."""
        out = np.zeros((len(r), n_vars))
        self.working.correlate(lanes, r, out, by_position=True)
        return out

    def times(self, lanes: Lanes, x: Floats) -> Floats:
        h, q, eta = self.model.h, self.model.q, self.combine(lanes, x)
        if self.whole and self.coupling is not None:
            return self.correlate(lanes, self.coupling.times(eta), x.shape[1])
        coupled = q * (q * eta).sum(axis=1, keepdims=True) if q.size else None
        if self.centred:
            eta -= (np.vecdot(h, eta) / np.maximum(h.sum(axis=2), np.finfo(float).tiny))[..., None]
        eta *= h
        return self.correlate(lanes, eta if coupled is None else eta - coupled, x.shape[1])
