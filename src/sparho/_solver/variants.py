"""The solutions of each variant, from those of the plain penalty. Every lane works from its own rows alone."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._kernels.concave import slope_derivatives
from .._kernels.jit import Floats
from .._kernels.lanes import Blocks
from .._penalties import Hyperparam
from .._penalties.variants import Adaptive, Concave, Relaxed
from .accuracy import Accuracy
from .base import Halt, LaneSolver
from .divergence import STABILIZING_RIDGE, compute_bounding_strengths, measure_divergence
from .extent import compute_fold_alpha_max
from .results import Packed
from .rows import RowSolver

#: Solves at a hyperparameter or at given strengths, and returns whether that converged.
Run = Callable[[Hyperparam | Blocks], bool]
#: From a solver's `fitted` to the criterion and its derivative.
Validate = Callable[[Floats], tuple[float, Floats]]

# Times the loss's curvature, the ridge on a refit that could have many solutions.
_TIE_BREAKING = 1e-8
_KNOT = 0.2  # In log α, between the solutions that a concave path goes through.
_KNOT_TOL = 1e-5
_TURNS = 50  # Between the support and all features, before the last solve is left to end the rest.
_EXTREME = 1e12  # An adaptive factor stays between this and its reciprocal.
_BLEND_TOL = 0.01


class Solution(NamedTuple):
    variables: Floats
    fitted: Floats
    gamma: float
    converged: bool
    #: The criterion's derivatives in log α and in the variant's share, if they were asked for.
    slopes: tuple[float, float] = (math.nan, math.nan)


class Varied(ABC):
    """It moves its solver. `hp` is always the plain penalty's hyperparameter, and α a common factor of that."""

    def __init__(self, solver: LaneSolver) -> None:
        self.solver, self.layout = solver, solver.layout
        self.empty, self.firmness = solver.empty_model()

    @abstractmethod
    def solve(
        self,
        hp: Hyperparam,
        gamma: float | None,
        run: Run,
        halt: Halt,
        validate: Validate | None,
        differentiate: bool,
    ) -> Solution:
        """Only a variant without rays takes a `gamma` of None, and then finds the best by `validate`."""

    def _plain(self, hp: Hyperparam) -> Blocks:
        return self.solver.map_of(hp).create_blocks(hp)


class RelaxedFit(Varied):
    def _refit_support(self, hp: Hyperparam, run: Run, halt: Halt) -> tuple[Floats, Floats, bool]:
        """The unpenalised `variables` and `fitted` on the support, and whether their solve converged.

        A coefficient that would diverge there gets an l1 that bounds it, whatever α is.
        """
        solver, plain = self.solver, self._plain(hp)
        can_diverge = solver.form.endless
        has_independent_columns = self.layout.separable and not plain.l2.any()
        ridge = STABILIZING_RIDGE if can_diverge else 0.0 if has_independent_columns else _TIE_BREAKING
        blocks = self.layout.create_blocks(0.0, 0.0)
        if ridge:
            blocks = blocks._replace(l2=ridge * self.firmness * (self.layout.l2_weight > 0))
        while True:
            with solver.confined(solver.get_support_mask()):
                converged = run(blocks)
                variables, fitted = solver.variables.copy(), solver.fitted
                if not (can_diverge and isinstance(solver, RowSolver)):
                    return variables, fitted, converged
                rates = measure_divergence(solver, blocks, halt)
            if not rates.any():
                return variables, fitted, converged
            blocks = blocks._replace(l1=blocks.l1 + compute_bounding_strengths(solver, rates))

    def solve(
        self,
        hp: Hyperparam,
        gamma: float | None,
        run: Run,
        halt: Halt,
        validate: Validate | None,
        differentiate: bool,
    ) -> Solution:
        solver, converged = self.solver, run(hp)
        plain = refit = solver.variables.copy(), solver.fitted
        if gamma != 1 or differentiate:
            variables, fitted, refit_converged = self._refit_support(hp, run, halt)
            refit = variables, fitted
            converged &= refit_converged

        def blend(gamma: float, part: int) -> Floats:
            return gamma * plain[part] + (1 - gamma) * refit[part] if gamma < 1 else plain[part]

        def slope(gamma: float) -> float:
            assert validate is not None
            return float(np.vdot(validate(blend(gamma, 1))[1], plain[1] - refit[1]))

        gamma = _minimize_by_secants(slope) if gamma is None else gamma
        solution = Solution(blend(gamma, 0), blend(gamma, 1), gamma, converged)
        if not (differentiate and validate):
            return solution
        solver.linearise(hp)
        along = float(np.sum(hp * solver.pull_back(hp, validate(solution.fitted)[1])))
        return solution._replace(slopes=(gamma * along, slope(gamma)))


def _minimize_by_secants(slope: Callable[[float], float]) -> float:
    """Where a convex function with this slope is least in [0, 1], by secants that are kept off the ends."""
    low, high, at_high = 0.0, 1.0, slope(1.0)
    if not at_high > 0:
        return 1.0
    if (at_low := slope(0.0)) >= 0:
        return 0.0
    share = at_low / (at_low - at_high)  # Exact for squared loss.
    while True:
        middle = low + (high - low) * (share if 0 < share < 1 else 0.5)
        found = slope(middle)
        if high - low < _BLEND_TOL or abs(found) < _BLEND_TOL**2 * at_high:
            return middle
        low, at_low, high, at_high = (
            (low, at_low, middle, found) if found > 0 else (middle, found, high, at_high)
        )
        share = min(max(at_low / (at_low - at_high), 0.25), 0.75)


class AdaptiveFit(Varied):
    def solve(
        self,
        hp: Hyperparam,
        gamma: float | None,
        run: Run,
        halt: Halt,
        validate: Validate | None,
        differentiate: bool,
    ) -> Solution:
        assert gamma is not None
        solver, converged = self.solver, run(hp)
        plain, beta, norms = self._plain(hp), solver.beta(), solver.norms()
        strength, sized = plain.l1 + (plain.kink if plain.kink.size else 0.0), norms * self.firmness
        used = (sized > 0) & (strength > 0)
        logs = np.log(np.divide(sized, strength, out=np.ones(used.shape), where=used))
        factors = np.exp(np.clip(-gamma * logs, -math.log(_EXTREME), math.log(_EXTREME)))
        blocks = plain._replace(
            l1=plain.l1 * factors, kink=plain.kink * factors if plain.kink.size else plain.kink
        )
        with solver.confined(solver.get_support_mask()):
            converged &= run(blocks)
            solution = Solution(solver.variables.copy(), solver.fitted, gamma, converged)
            if not (differentiate and validate):
                return solution
            d_l1, d_l2, d_kink = np.asarray(solver.pull_back(blocks, validate(solution.fitted)[1]))
        in_log = d_l1 * blocks.l1 + (d_kink * blocks.kink if plain.kink.size else 0.0)  # In each log factor.
        # The first solution moves with α too, and the factors follow its norms.
        weights = np.divide(-gamma * in_log, norms**2, out=np.zeros(used.shape), where=used)
        d_first = (
            weights[:, self.layout.block_of]
            * beta
            / np.where(solver.lanes.scale > 0, solver.lanes.scale, 1.0)
        )
        solver.linearise(hp)
        along = np.sum(hp * solver.pull_back_coefficients(hp, d_first))
        along += np.vdot(in_log, 1 + gamma * used) + np.sum(d_l2 * plain.l2)
        rate = Adaptive.convert_share_to_gamma(0.0) - Adaptive.convert_share_to_gamma(1.0)
        return solution._replace(slopes=(float(along), float(np.vdot(in_log, logs)) * rate))


class ConcaveFit(Varied):
    """The solution at α is the one that is reached from the empty model, through knots at fixed shares of each lane's
    own largest α.

    Which of two correlated features enters first decides the minimum, so features only ever enter in a convex solve,
    whose solution does not depend on how it is found. Each knot solves the convex penalty that touches the concave one
    at the knot before. From the last, the concave penalty is minimised on the support, and its tangent on all
    features, in turn.
    """

    def __init__(self, solver: LaneSolver, variant: Concave) -> None:
        super().__init__(solver)
        self._variant, self._knots = variant, dict[float, list[tuple[Packed, bool]]]()
        self._first: tuple[Hyperparam, Floats] | None = None  # A hyperparameter, and each lane's top over it.

    def _blocks(self, hp: Hyperparam, gamma: float, factors: Any = 1.0) -> Blocks:
        plain, shape = self._plain(hp), self._variant.shape(gamma, self.solver.form.endless)
        l2 = plain.l2 * factors if plain.l2.any() else plain.l2
        return plain._replace(l1=plain.l1 * factors, l2=l2, firmness=self.firmness, shape=shape)

    def _start(self, hp: Hyperparam, gamma: float, halt: Halt) -> tuple[Floats, bool]:
        """Each lane's solution at its last knot above `hp`, and whether the knots converged."""
        solver = self.solver
        if self._first is None:
            self._first = hp, compute_fold_alpha_max(solver, hp)
        (first, tops), knots = self._first, self._knots.setdefault(gamma, [(Packed.of(self.empty), True)])
        depths = np.log(np.maximum(tops * (np.sum(first) / np.sum(hp)), 1.0)) if np.any(hp) else 0 * tops
        places = (depths // _KNOT).astype(np.int64)
        if len(knots) <= places.max():
            solver.place(knots[-1][0].unpacked())
        while len(knots) <= places.max():
            factors = np.where(tops > 0, tops, 1.0)[:, None] * math.exp(-_KNOT * len(knots))
            converged = solver.solve_tangent(self._blocks(first, gamma, factors), Accuracy(_KNOT_TOL), halt)
            if halt():
                return solver.variables.copy(), False
            knots.append((Packed.of(solver.variables), converged and knots[-1][1]))
        start = np.zeros(solver.variables.shape)
        for fold, place in enumerate(places.tolist()):
            knots[place][0].copy_row(fold, start)
        return start, knots[places.max()][1]

    def _settle(self, blocks: Blocks, halt: Halt) -> None:
        """Move to where no feature wants to enter."""
        solver, accuracy = self.solver, Accuracy(_KNOT_TOL)
        for _ in range(_TURNS):
            solver.solve_on_support(blocks, accuracy, halt)
            support = solver.get_support_mask()
            solver.solve_tangent(blocks, accuracy, halt)
            if halt() or not (solver.get_support_mask() > support).any():
                return

    def solve(
        self,
        hp: Hyperparam,
        gamma: float | None,
        run: Run,
        halt: Halt,
        validate: Validate | None,
        differentiate: bool,
    ) -> Solution:
        assert gamma is not None
        solver, blocks, converged = self.solver, self._blocks(hp, gamma), True
        if blocks.shape.rate and blocks.l1.any():
            start, converged = self._start(hp, gamma, halt)
            solver.restart(start)
            self._settle(blocks, halt)
        converged &= run(blocks)
        solution = Solution(solver.variables.copy(), solver.fitted, gamma, converged)
        if not (differentiate and validate):
            return solution
        d_l1, d_l2, _ = np.asarray(solver.pull_back(blocks, validate(solution.fitted)[1]))
        in_log, in_rate = slope_derivatives(blocks, solver.norms())
        along = float(np.vdot(d_l1, in_log) + np.sum(d_l2 * blocks.l2))
        steepest = self._variant.shape(self._variant.convert_share_to_gamma(0.0), False).rate
        return solution._replace(slopes=(along, -steepest * float(np.vdot(d_l1, in_rate))))


def create_variant_solver(solver: LaneSolver) -> Varied:
    """For the variant of the solver's penalty."""
    variant = solver.layout.variant
    if isinstance(variant, Concave):
        return ConcaveFit(solver, variant)
    return RelaxedFit(solver) if isinstance(variant, Relaxed) else AdaptiveFit(solver)
