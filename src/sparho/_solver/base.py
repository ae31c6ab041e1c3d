"""Several fits of one problem, solved together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from .._kernels.concave import slopes
from .._kernels.core.driver import MIN_TOLERANCE, SMALL_PENALTY_FRACTION
from .._kernels.jit import Floats
from .._kernels.lanes import Blocks, Lanes, Shape
from .._penalties import Common, Given, Hyperparam, PerLane, StrengthMap, create_maps_by_shape
from .._problem import Form
from .._threads import Threads
from .accuracy import Accuracy
from .results import Packed, Solutions, SolverResult, Work, find_active_features

#: Asked between rounds. If it says so, the solve ends where it is, as not converged.
Halt = Callable[[], bool]

_RESOLVING_ROUNDS = 30  # The most that a solve spends on a finer gap for a small penalty.
_EMPTYING = 1e150  # An l1 at which every penalised coefficient is 0.


def never() -> bool:
    return False


def _compute_resolving_tolerance(accuracy: Accuracy, penalty_fraction: float) -> float:
    return max(accuracy.tol**1.5 * penalty_fraction, MIN_TOLERANCE)


class Inner(Protocol):
    """What all solvers ask of the object that holds their penalty and their factors."""

    @property
    def blocks(self) -> Blocks: ...

    @property
    def report(self) -> Any:
        """A record for each fold, with at least its `penalty` and `support`."""

    @property
    def calls(self) -> int:
        """The rounds so far."""

    def penalise(self, blocks: Blocks) -> None: ...
    def restart(self) -> None: ...


class LaneSolver(ABC):
    """The state that is kept from one hyperparameter to the next: coefficients, working sets and factors."""

    n_rows: int

    inner: Inner

    def __init__(self, form: Form, scale: Floats, null: Floats, size: float, threads: Threads) -> None:
        """`scale` multiplies each column, in each lane or in all. `size` is the typical size of η."""
        n_lanes, layout, n_outputs = len(null), form.layout, len(form.centre)
        self.form, self.layout, self.threads, self.n_lanes = form, layout, threads, n_lanes
        self._maps = create_maps_by_shape(layout)
        if layout.variant:  # `confined` gives each lane its own.
            scale = np.broadcast_to(scale, (n_lanes, scale.shape[1]))
        shape, varies = (n_lanes, len(layout.member)), form.spread > 0
        reach = np.divide(size, form.spread, out=np.zeros(len(varies)), where=varies)
        var = np.zeros(shape, np.uint32)
        self.lanes = Lanes(
            coef=np.zeros(shape),
            anchor=np.zeros(shape),
            grad=np.zeros(shape),
            loss=null.copy(),
            pearson=np.ones(n_lanes),
            stiffness=np.full(n_lanes, size * size),
            least=1e-4 * null,
            scale=np.tile(scale * (layout.stretch * varies), n_outputs),
            reach=np.tile(reach, n_outputs),
            n_blocks=np.zeros(n_lanes, np.int64),
            n_vars=np.zeros(n_lanes, np.int64),
            block=var if layout.separable else np.zeros((n_lanes, len(layout.unit)), np.uint32),
            var=var,
            width=len(varies),
            n_outputs=n_outputs,
        )
        #: Each lane's weighted mean loss with no features, and at its coefficients, without the penalty.
        self.null = self.losses = null
        #: What the last solve was asked for, and whether its error is small beside its penalty too.
        self.accuracy, self.resolved = Accuracy(1.0), True
        #: Each lane's solution at the hyperparameter before, where that is kept.
        self.previous = np.empty((0, 0))
        self.passes = self.gram_entries = 0
        self._confined = False
        self._empty_variables: Packed | None = None
        self._empty: tuple[Floats, Floats] | None = None  # Kept only for a variant.
        self._gaps, self._gap_unit = np.zeros(n_lanes), null  # The gaps are relative to the second.

    @abstractmethod
    def _converge(self, accuracy: Accuracy, halt: Halt) -> bool:
        """Solve at the current strengths. Sets `_gaps` and `losses`, and returns whether that succeeded."""

    def limit_setup_time(self, seconds: float) -> None:  # noqa: B027
        """Avoid a set-up that would leave little of `seconds` for the solves."""

    @property
    def can_polish(self) -> bool:
        """Whether a second solve to a far smaller gap is affordable, and not already part of the first."""
        return False

    @abstractmethod
    def spare_share(self) -> float:
        """About the share of the training loss that no penalty at all would remove, or 1 if that is dear to tell."""

    @property
    @abstractmethod
    def fitted(self) -> Floats:
        """What a criterion reads of the solutions. It is linear in them, and later solves do not change it."""

    @abstractmethod
    def pull_back(self, hp: Any, slope: Floats) -> Hyperparam:
        """dC/dhp, given C's derivative in `fitted`."""

    @abstractmethod
    def pull_back_coefficients(self, hp: Any, gradient: Floats) -> Hyperparam:
        """dC/dhp, given C's derivative in `variables`."""

    @abstractmethod
    def variances(self) -> Floats:
        """Of each column on each lane's rows, or without an intercept its mean square."""

    def _bends(self) -> Floats:
        """For each lane and variable, the column's variance times the loss's mean curvature."""
        return np.tile(self.variances(), len(self.form.centre))

    @abstractmethod
    def gradient(self) -> Floats:
        """Each lane's gradient of the loss, at or very near its solution."""

    def place(self, variables: Floats, likely: Any = None) -> None:
        """Put each lane's coefficients, or all lanes', at `variables`. `likely` marks some that may enter."""
        coef = self.lanes.coef
        coef[:] = self.layout.clip_to_bounds(variables) * (self.lanes.scale > 0)
        features = coef.reshape(self.n_lanes, -1, self.lanes.width)[..., :-1]
        self.inner.report["support"] = (features != 0).sum(axis=(1, 2))

    def restart(self, variables: Floats) -> None:
        """`place`, so that the next solve takes the same steps whatever came before."""
        self.inner.restart()
        self.place(variables)

    def beta(self) -> Floats:
        """Each lane's coefficients, as the penalty measures them."""
        lanes = self.lanes
        return lanes.coef / np.where(lanes.scale > 0, lanes.scale, np.inf)

    def norms(self) -> Floats:
        """Each block's ‖β‖ in each lane."""
        beta = self.beta()
        return np.abs(beta) if self.layout.separable else np.sqrt(self.layout.sum_blocks(beta * beta))

    def tangent(self, blocks: Blocks) -> Blocks:
        """The convex penalty that touches a concave one at the coefficients."""
        return blocks._replace(l1=slopes(blocks, self.norms()), shape=Shape())

    def start_from(self, *starts: Floats, likely: Any = None) -> None:
        """Go to the first of `starts` that is no worse than where the lanes are. Newton's method may never recover."""
        here, limit = self.variables.copy(), self.losses.sum()
        with np.errstate(over="ignore", invalid="ignore"):
            for start in (*starts, here):
                self.place(start, likely)
                if self.losses.sum() <= limit:
                    return

    def _admit(self, chosen: Any) -> None:
        """Make the blocks in a mask every lane's working set."""
        blocks, variables, lanes = np.flatnonzero(chosen), self.layout.variables(chosen), self.lanes
        lanes.block[:, : len(blocks)], lanes.n_blocks[:] = blocks, len(blocks)
        lanes.var[:, : len(variables)], lanes.n_vars[:] = variables, len(variables)

    def set_penalty_factors(self, factors: Floats | None = None, ridge_power: int = 1) -> None:
        """From now on, a common α is that of `PerLane` with these factors, or without any."""
        common = Common(self.layout) if factors is None else PerLane(self.layout, factors, ridge_power)
        self._maps = self._maps | {common.shape: common}

    def map_of(self, hp: Hyperparam | Blocks) -> StrengthMap:
        return Given(self.layout) if isinstance(hp, Blocks) else self._maps[getattr(hp, "shape", ())]

    def penalise(self, hp: Hyperparam | Blocks) -> None:
        self.inner.penalise(self.map_of(hp).create_blocks(hp))

    def linearise(self, hp: Hyperparam) -> None:
        """Take the coefficients as the solution at `hp`, and prepare to differentiate it."""
        self.penalise(hp)

    def _set_accuracy(self, accuracy: Accuracy) -> None:
        if accuracy is self.accuracy:
            return
        self.accuracy = accuracy
        np.multiply(self.null, accuracy.floor, out=self.lanes.least)

    def advance(self, hp: Hyperparam | Blocks, accuracy: Accuracy, halt: Halt = never) -> bool:
        """Solve every lane to the gap of `accuracy` and no further, and return whether that succeeded."""
        self._set_accuracy(accuracy)
        self.penalise(hp)
        return self._converge(accuracy, halt)

    def get_support_mask(self) -> Any:
        """Each lane's non-zero and unpenalised variables."""
        return (self.variables != 0) | self.layout.expand_blocks(self.layout.l2_weight == 0)

    def solve_tangent(self, blocks: Blocks, accuracy: Accuracy, halt: Halt) -> bool:
        """`advance` under the `tangent` of a concave penalty."""
        return self.advance(self.tangent(blocks), accuracy, halt)

    def solve_on_support(self, blocks: Blocks, accuracy: Accuracy, halt: Halt) -> None:
        """`advance` with the penalised coefficients that are 0 fixed there."""
        with self.confined(self.get_support_mask()):
            self.advance(blocks, accuracy, halt)
            variables = self.variables.copy()
        self.place(variables)

    @contextmanager
    def confined(self, kept: Any) -> Iterator[None]:
        """Let solves move only the `kept` variables, a mask that has each lane's support. Then come back to here."""
        lanes, report, state = self.lanes, self.inner.report, vars(self).copy()
        moved = ("coef", "anchor", "grad", "loss", "pearson", "stiffness", "scale", "least")
        arrays = [report, *(getattr(lanes, name) for name in moved)]
        copies, blocks, self._gaps = [array.copy() for array in arrays], self.inner.blocks, self._gaps.copy()
        np.multiply(lanes.scale, kept, out=lanes.scale)
        self._confined = True
        try:
            yield
        finally:
            vars(self).update(state | {name: vars(self)[name] for name in ("passes", "gram_entries")})
            for array, copy in zip(arrays, copies, strict=True):
                array[...] = copy
            self.inner.penalise(blocks)
            self._restore_derived_state()

    def _restore_derived_state(self) -> None:  # noqa: B027
        """Recompute whatever else a `confined` solve has changed."""

    def solve(self, hp: Hyperparam | Blocks, accuracy: Accuracy, halt: Halt = never) -> bool:
        """Solve every lane, and return whether that succeeded.

        Only the penalty holds a column that separates the rows, or the contrast of two near-copies. Such a
        coefficient can be far off within a gap that exceeds the penalty, and held-out rows feel that. So where
        the penalty is a small share of the objective, the solve goes on until the gap is `tol`^1.5 of the penalty.
        """
        converged = self.advance(hp, replace(accuracy, resolves_penalty=True), halt)
        fraction = self._get_penalty_fraction()
        if converged and self._has_small_penalty(accuracy, fraction) and not self.inner.blocks.shape.rate:
            if self.gap > (goal := _compute_resolving_tolerance(accuracy, fraction)):
                rounds = min(accuracy.max_rounds, _RESOLVING_ROUNDS)
                self._converge(replace(accuracy, tol=goal, max_rounds=rounds), halt)
            converged = self.gap <= accuracy.tol
        self.resolved = self._is_resolved(accuracy)
        return converged

    @staticmethod
    def _has_small_penalty(accuracy: Accuracy, fraction: float) -> bool:
        return not accuracy.rough and fraction < SMALL_PENALTY_FRACTION

    def _is_resolved(self, accuracy: Accuracy) -> bool:
        """Whether the error of the last solve is small beside its penalty."""
        fraction = self._get_penalty_fraction()
        if self._has_small_penalty(accuracy, fraction):
            return self.gap <= _compute_resolving_tolerance(accuracy, fraction) <= accuracy.tol * fraction
        return fraction >= 10 * accuracy.settled

    def solve_sequence(self, direction: Hyperparam, alphas: Floats, accuracy: Accuracy, halt: Halt) -> None:
        """`solve` at each α times `direction`, as long as `halt` allows."""
        for alpha in alphas.tolist():
            if not halt():
                self.solve(alpha * direction, accuracy, halt)

    def iterate_solutions(self, direction: Hyperparam, alphas: Floats, tol: float) -> Iterator[Solutions]:
        """The first lane's solution at each α times `direction`, in batches."""
        for alpha in alphas.tolist():
            self.solve(alpha * direction, Accuracy(tol))
            yield Solutions.from_results([self.result(tol)])

    def _get_penalty_fraction(self) -> float:
        """The penalty's least share of an objective, among the lanes that have one."""
        lanes = zip(
            self.inner.report["penalty"].tolist(), (self.losses + self.lanes.least).tolist(), strict=True
        )
        return min((penalty / (penalty + abs(loss)) for penalty, loss in lanes if penalty > 0), default=1.0)

    @cached_property
    def null_gradient(self) -> Floats:
        """Each lane's gradient with no penalised feature, where rounding is 0. This moves the lanes there."""
        self.move_to_empty()
        self._empty_variables = Packed.of(self.variables)
        gradient = self.gradient()
        return np.where(np.abs(gradient) * self.lanes.reach > 1e-11 * self.null[:, None], gradient, 0.0)

    def restore_null_model(self) -> None:
        """Go back to where `null_gradient` was taken, which is quicker than a solve that removes every feature."""
        if self._empty_variables is not None:
            self.place(self._empty_variables.unpacked())

    def empty_model(self) -> tuple[Floats, Floats]:
        """Each lane's coefficients there, and its *firmness*: each block's mean curvature, in the penalty's units."""
        if self._empty is None:
            self.move_to_empty()
        assert self._empty is not None
        return self._empty

    def move_to_empty(self) -> None:
        """Fit only what is not penalised."""
        self.inner.penalise(self.layout.create_blocks(_EMPTYING, 0.0))
        self._converge(Accuracy(1e-7), never)
        if self.layout.variant:
            sums = self.layout.sum_blocks(self._bends() * self.lanes.scale**2)
            self._empty = self.variables.copy(), np.ascontiguousarray(sums / np.diff(self.layout.first))

    @cached_property
    def curvatures(self) -> Floats:
        """The loss's typical curvature in each variable, in the penalty's units. It is 0 for one that is left out."""
        lanes = self.lanes
        return (
            2
            * self.null.max()
            * (lanes.scale.max(axis=0) / np.where(lanes.reach > 0, lanes.reach, np.inf)) ** 2
        )

    @cached_property
    def emphasis(self) -> Floats:
        """Each lane counts by its own empty model. The one that holds out a huge row is the one that decides."""
        return np.divide(self.null.mean(), self.null, out=np.ones(self.n_lanes), where=self.null > 0)

    @property
    def mean_loss(self) -> float:
        return float(self.losses @ self.emphasis) / self.n_lanes

    @property
    def variables(self) -> Floats:
        """Each lane's coefficients."""
        return self.lanes.coef

    @property
    def gap(self) -> float:
        """The largest relative duality gap after the last solve."""
        return max(self._gaps.tolist())

    @property
    def has_gram(self) -> bool:
        return True

    @property
    def rounds(self) -> int:
        return self.inner.calls

    @property
    def support(self) -> float:
        """The mean number of non-zero coefficients for each output."""
        return sum(self.inner.report["support"].tolist()) / (self.n_lanes * len(self.form.centre))

    @property
    @abstractmethod
    def work(self) -> Work: ...

    def result(self, tol: float) -> SolverResult:
        """The first lane's solution."""
        coef, intercept = self.form.solution(self.variables[0])
        dual_gap = float(self._compute_absolute_gap(self.gap, self._gap_unit[0]))
        return SolverResult(
            coef,
            intercept,
            find_active_features(coef),
            dual_gap,
            self.rounds,
            self.gap <= tol,
            tol,
            self.work,
        )

    def _compute_absolute_gap(self, relative_gap: Any, objective: Any) -> Any:
        """In the first lane."""
        return relative_gap * (np.maximum(objective, 0) + self.lanes.least[0])
