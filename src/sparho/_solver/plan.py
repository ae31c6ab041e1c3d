"""Which solver a problem gets, from its shape alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from .._kernels.columns import Columns
from .._kernels.core.dual_newton import MAX_PRIMAL_RATIO
from .._kernels.jit import Floats
from .._kernels.lanes import Lanes
from .._losses import Loss, MultinomialLoss
from .._problem import Form, Problem
from .._threads import SERIAL, Threads
from .compiled_moments import CompiledMomentSolver
from .compiled_rows import CompiledRowSolver
from .interpreted_rows import InterpretedRowSolver
from .moments import InterpretedMomentSolver, MomentSolver
from .rows import RowSolver

#: With a ridge term, each α needs a new factor, and more variables are active the smaller l1_ratio is. So from each of
#: these ratios up to the next, only this fraction of the `Limits` applies. A tuned ratio counts as 0.
_LIMIT_FRACTIONS = {1.0: 1.0, 0.5: 0.5, 0.0: 0.2}
#: Closer to a Lasso, steps in the dual pass too few kinks each.
_MAX_DUAL_L1_RATIO = 0.9
#: For the factors of all folds, which matters for leave-one-out.
_MAX_FACTOR_BYTES = 2**26


@dataclass(frozen=True)
class Limits:
    """The problems that the compiled driver takes. A support is the largest that the shape allows."""

    #: Beyond this, coordinate descent beats a Cholesky factor that is built row by row.
    max_support: int = 500
    #: The rows times that support. Beyond this, its columns leave the cache, and matrix products are faster.
    max_support_entries: float = 3e5
    #: With a ridge term the support can be of any size, if the system in the dual has at most this order.
    max_dual_order: int = 200


_limits = ContextVar("limits", default=Limits())  # noqa: B039


@contextmanager
def override_limits(limits: Limits) -> Iterator[None]:
    """In this thread. With a `max_support` of 0, every problem gets the interpreted solver."""
    token = _limits.set(limits)
    try:
        yield
    finally:
        _limits.reset(token)


def _bound_support(form: Form, row_count: int) -> int:
    """Only a ridge term lets the support exceed the rank of the loss's Hessian."""
    variable_count, rank = len(form.layout.member), row_count * (len(form.centre) - form.relative)
    return min(variable_count, rank) if form.layout.penalty.l1_share == 1 else variable_count


def _is_within_limits(form: Form, row_count: int, fold_count: int, column_length: int) -> bool:
    """`column_length` is the number of entries that the solver reads for one entry of the Hessian."""
    limits, support = _limits.get(), _bound_support(form, row_count)
    l1_ratio = form.layout.penalty.l1_share or 0.0
    fraction = next(fraction for min_ratio, fraction in _LIMIT_FRACTIONS.items() if l1_ratio >= min_ratio)
    entry_count = column_length * support
    is_small = (
        support <= fraction * limits.max_support and entry_count <= fraction * limits.max_support_entries
    )
    return form.layout.separable and is_small and 8 * fold_count * support**2 <= _MAX_FACTOR_BYTES


def _is_supported_by_kernels(problem: Problem) -> bool:
    design, loss = problem.matrix, problem.datafit
    has_known_coupling = type(loss).coupling is Loss.coupling or type(loss) is MultinomialLoss
    return has_known_coupling and design.has_columns and not design.is_remote


def _prefers_dual(problem: Problem, fold_count: int) -> bool:
    """Whether a ridge term lets the support exceed the rows, and those are few enough for `DualNewton`."""
    layout, limits = problem.form.layout, _limits.get()
    if (layout.penalty.l1_share or 0.0) > _MAX_DUAL_L1_RATIO or layout.variant or not layout.separable:
        return False
    if layout.limits is not None and layout.limits[np.isfinite(layout.limits)].any():
        return False  # Most of the support would be at its bounds, and each iteration frees only a few.
    is_unpenalized = layout.l1_weight == 0
    if (is_unpenalized[: problem.n_features] & layout.bounded).any():
        return False
    order = problem.y.size + int(np.count_nonzero(is_unpenalized))
    has_memory = 8 * fold_count * (MAX_PRIMAL_RATIO * order) ** 2 <= _MAX_FACTOR_BYTES
    return (
        order <= min(limits.max_dual_order, limits.max_support)
        and 2 * order < len(layout.member)
        and has_memory
    )


def create_row_solver(
    problem: Problem,
    weights: Floats | None = None,
    threads: Threads = SERIAL,
    *,
    y: Floats | None = None,
    source: Callable[[Lanes], Columns] | None = None,
) -> RowSolver:
    """It takes the arguments of `RowSolver`."""
    fold_count = 1 if weights is None else len(weights)
    if _is_supported_by_kernels(problem):
        has_dual = _prefers_dual(problem, fold_count)
        if has_dual or _is_within_limits(problem.form, problem.n_samples, fold_count, problem.y.size):
            return CompiledRowSolver(problem, weights, threads, y=y, source=source, has_dual=has_dual)
    return InterpretedRowSolver(problem, weights, threads, y=y, source=source)


def create_moment_solver(form: Form, moments: Floats, row_count: int, threads: Threads) -> MomentSolver:
    """It takes the arguments of `MomentSolver`."""
    solver_class = (
        CompiledMomentSolver
        if _is_within_limits(form, row_count, len(moments), 1)
        else InterpretedMomentSolver
    )
    return solver_class(form, moments, row_count, threads)
