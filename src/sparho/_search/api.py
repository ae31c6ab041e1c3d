"""The public searches."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._criteria import open_workspace
from .._problem import Problem
from .._solver import implicit_forward, solve
from .alpha_by import read_alpha_by
from .local import descend_at_fixed_rate, descend_from_scan, descend_from_start
from .options import Options
from .results import SearchResult
from .rule import Vector
from .search import Callback, Search


def _get_hp_shape(problem: Problem) -> tuple[int, ...]:
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a sparho.Problem, not {type(problem).__name__}")
    return problem.penalty.hp_shape(problem.n_features)


def _check_start(problem: Problem, hp0: ArrayLike) -> Vector:
    _get_hp_shape(problem)
    hp = problem.check_hp(hp0, name="hp0")
    if np.any(hp == 0):
        raise ValueError("hp0 must be above 0, because the search moves in log α")
    return hp


def hoag_search(
    problem: Problem,
    hp0: ArrayLike | None = None,
    *,
    criterion: Any = None,
    solver: Callable[..., Any] = solve,
    hypergrad: Callable[..., Any] = implicit_forward,
    n_iter: int = 100,
    inner_tol: float = 1e-5,
    inner_tol_initial: float = 1e-2,
    tolerance_decrease: str = "constant",
    outer_tol: float = 1e-6,
    C: float = 0.25,
    factor: float = 1.0,
    max_step: float = 0.5,
    double_step: bool = True,
    callback: Callback | None = None,
) -> SearchResult:
    """Minimise a criterion over ``θ = log α`` by HOAG, then refit on all rows at the best α.

    Parameters
    ----------
    problem
        The loss, the penalty and the data.
    hp0
        The α to start from, above 0; one per feature, or one for all, with ``WeightedL1``. The search is
        then local, unless it ends on a plateau. With None, a scan down from ``α_max`` chooses the start.
    criterion
        Any object with ``value`` and ``value_and_hypergrad``. None is 5-fold cross-validation.
    solver, hypergrad
        Functions with the signatures of :func:`solve` and :func:`implicit_forward`.
    n_iter
        The most iterations, the scan's included.
    inner_tol, inner_tol_initial, tolerance_decrease
        The tolerance of iteration k. It is ``inner_tol`` under ``"constant"``, and
        ``inner_tol_initial · (inner_tol / inner_tol_initial)^(k / n_iter)`` under ``"exponential"``.
    outer_tol
        Stop when the gradient in θ, relative to the first value, is shorter than this.
    C, factor
        ``C`` and ``κ`` in the test of a good step,
        ``g_k ≤ g_{k−1} + C·τ_k + τ_{k−1}·(C + κ)·Δ − κ·L·Δ²``.
    max_step
        The longest step ``Δ`` of HOAG in θ.
    double_step
        Whether a good step earns a second one.
    callback
        Called with each :class:`IterationRecord` as it is made.
    """
    shape = _get_hp_shape(problem)
    start = None if hp0 is None else _check_start(problem, hp0)
    options = Options(
        n_iter=n_iter,
        inner_tol=inner_tol,
        inner_tol_initial=inner_tol_initial,
        tolerance_decrease=tolerance_decrease,
        outer_tol=outer_tol,
        C=C,
        factor=factor,
        max_step=max_step,
        double_step=double_step,
    )
    search = Search(open_workspace(problem, criterion, solver, hypergrad), options, callback=callback)
    if start is None:
        search.run(lambda: descend_from_scan(search, np.ones(shape) if shape else 1.0))
    else:
        search.run(lambda: descend_from_start(search, start))
    return search.result(inner_tol)


def grad_search(
    problem: Problem,
    hp0: ArrayLike,
    *,
    criterion: Any = None,
    solver: Callable[..., Any] = solve,
    hypergrad: Callable[..., Any] = implicit_forward,
    n_iter: int = 50,
    lr: float = 0.1,
    inner_tol: float = 1e-5,
    outer_tol: float = 1e-6,
    callback: Callback | None = None,
) -> SearchResult:
    """The baseline: ``θ ← θ − lr·∇g`` with a fixed ``lr``, then the same refit.

    ``∇g`` is in the criterion's units, so a good ``lr`` depends on the scale of y. The other arguments
    are those of :func:`hoag_search`.
    """
    start = _check_start(problem, hp0)
    _checks.check_positive_number(lr, "lr")
    options = Options(n_iter=n_iter, inner_tol=inner_tol, outer_tol=outer_tol)
    search = Search(open_workspace(problem, criterion, solver, hypergrad), options, callback=callback)
    search.run(lambda: descend_at_fixed_rate(search, start, lr))
    return search.result(inner_tol)


def outer_objective(
    problem: Problem,
    criterion: Any = None,
    *,
    alpha_by: Any = None,
    solver: Callable[..., Any] = solve,
    hypergrad: Callable[..., Any] = implicit_forward,
    tol: float = 1e-8,
) -> Callable[[ArrayLike], tuple[float, np.ndarray]]:
    """The function ``θ → (g(θ), ∇g(θ))`` with ``θ = log α``, for ``scipy.optimize.minimize(jac=True)``.

    The gradient has the shape of θ. One θ for a ``WeightedL1`` is shared by all features. The function
    keeps its warm starts between calls, so use one for each thread.

    With ``alpha_by``, as the estimators take it, ``θ = (θ_0, u)`` and ``log α_j = θ_0 + z_jᵀu``. u has one
    entry for each block, in order of first appearance, or for each annotation, standardised. For
    ``ElasticNet(None)``, ``θ_0`` is two entries, ``log l1`` and ``log l2``. Nothing shrinks u: that is
    left to the caller.
    """
    _get_hp_shape(problem)
    _checks.check_positive_number(tol, "tol")
    alpha_map = None if alpha_by is None else read_alpha_by(alpha_by, problem.form.layout)
    workspace = open_workspace(problem, criterion, solver, hypergrad)

    def mapped(theta: ArrayLike) -> tuple[float, np.ndarray]:
        assert alpha_map is not None
        k, q = 1 + problem.penalty.paired, len(alpha_map.names)
        reason = f"{k} for the common log α, then {q} for the effects of alpha_by"
        checked = _checks.check_shape(_checks.check_finite(theta, "theta"), (k + q,), "theta", reason)
        hp = alpha_map.penalties(np.exp(checked[:k]).squeeze(), checked[k:])
        evaluation = workspace.evaluate(_checks.check_finite(hp, "exp(theta)"), tol)
        return float(evaluation.value), np.append(*alpha_map.pull_back(hp, evaluation.hypergrad))

    def objective(theta: ArrayLike) -> tuple[float, np.ndarray]:
        alpha = np.exp(np.asarray(theta, dtype=np.float64))
        hp = problem.check_hp(alpha.item() if alpha.size == 1 else alpha, name="exp(theta)")
        evaluation = workspace.evaluate(hp, tol)
        gradient = np.asarray(hp * evaluation.hypergrad)
        return float(evaluation.value), np.reshape(
            gradient.sum() if alpha.size == 1 else gradient, alpha.shape
        )

    return objective if alpha_map is None else mapped
