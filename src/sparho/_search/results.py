"""What a search returns. These are pickled with fitted estimators, so they hold only plain data."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._solver import Work

CONVERGED = frozenset({"gradient", "gain", "step", "stalled", "flat", "empty"})


@dataclass(frozen=True)
class IterationRecord:
    """One evaluation of the criterion, in the criterion's units.

    Attributes
    ----------
    iteration
        The position in the history, from 0.
    hyperparam
        The α that was evaluated, or two parts that sum to it if a second parameter is tuned. In the
        phase ``"many"``, only the chosen record has every α, and the others have their geometric mean.
    value
        The criterion there.
    grad_norm
        ``‖∇g‖``, the length of the gradient in log α.
    lipschitz
        The ``L`` of the next step; NaN where the rule takes none, as in the scan.
    tol
        The tolerance τ that the solves were made to.
    step
        The length ``Δ`` of the next step in log α, taken twice after a good step with ``double_step``.
        It is 0 in the scan and in the last iteration.
    phase
        ``"scan"``, ``"hoag"`` or ``"grad"``; in an estimator also ``"tighten"`` (the best α of the scan at a
        lower τ), ``"many"`` (``alpha_by``), ``"score"`` (``scoring``),
        ``"variant"``, ``"1se"`` or ``"average"``.
    verdict
        How HOAG judged the step to this point: ``"start"``, ``"good"``, ``"fell"``, ``"rose"``,
        ``"bad"``, ``"not_finite"`` or ``"plateau"``; ``"again"`` where it went back after a rejected step.
        Empty where HOAG took no step.
    slope
        The gradient of ``value`` in log α; None for more than 32 hyperparameters.
    fold_values
        The criterion in each fold.
    support
        The mean number of active features over the folds.
    converged
        Whether the inner solves reached their tolerance.
    std_error
        The standard error of ``value`` over one repeat of the folds; NaN with one fold.
    abandoned
        Whether the value is not to be relied on: the solves missed τ or were given up, the penalty is too
        small for a scan to resolve, a tighter solve showed that this τ is too loose, or a setting of
        the loss was changed afterwards.
    prior
        The negative log prior of α, which an estimator for classes or survival adds to ``value``; otherwise 0.
    """

    iteration: int
    hyperparam: float | np.ndarray
    value: float
    grad_norm: float
    lipschitz: float
    tol: float
    step: float
    phase: str
    verdict: str
    slope: float | np.ndarray | None
    fold_values: np.ndarray
    support: float
    converged: bool
    std_error: float = math.nan
    abandoned: bool = False
    prior: float = 0.0

    @property
    def objective(self) -> float:
        """What the search minimises: ``value + prior``."""
        return self.value + self.prior

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "std_error" not in state:  # Pickle format 1, in which all folds counted the same.
            values = state["fold_values"]
            with np.errstate(invalid="ignore", over="ignore"):
                error = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
            state = state | {"std_error": float(error), "abandoned": not state["converged"]}
        vars(self).update(state)


@dataclass(frozen=True)
class SearchResult:
    """The outcome of a search.

    Attributes
    ----------
    best_hyperparam
        The α with the lowest objective among the accurate evaluations, which may not be the last one.
    best_coef, best_intercept
        The model fitted to all rows at that α.
    best_value
        The criterion at that α.
    history
        One record for each evaluation, the scan's included.
    converged
        Whether the search ended on a test of convergence, and the solves at the best α reached their
        tolerance.
    status
        The test that ended it. Converged: ``"gradient"`` (the gradient vanished), ``"gain"`` (a further
        step would gain too little), ``"step"`` (the steps became negligible), ``"stalled"`` (the best
        value stopped improving), ``"flat"`` (the error went flat as α fell) and ``"empty"`` (the empty
        model is best), or ``"fixed"`` (an estimator was given its α).
        Not converged: ``"max_iter"``, ``"max_time"``, ``"failed"`` (values or gradients
        were not finite), ``"inner_solve"`` (a solve at the best α missed its tolerance), ``"unsettled"``
        (an estimator's ``theta`` or ``width`` kept changing) and
        ``"too_small"`` (:func:`grad_search` ended at an α too small for its gradient to mean anything).
        ``"stalled"`` is an ordinary success: a minimum often lies on a kink, where no gradient vanishes.
    n_iter
        The length of the history.
    dual_gap
        The duality gap of the refit, or NaN under a penalty that is not convex.
    work
        Counts of work, the refit's included.
    second
        What the share of a pair stands for: ``"l1_ratio"``, ``"within_groups"``, or the ``gamma`` of the variant of
        that name.
    """

    best_hyperparam: float | np.ndarray
    best_coef: np.ndarray = field(repr=False)
    best_intercept: float | np.ndarray
    best_value: float
    history: tuple[IterationRecord, ...] = field(repr=False)
    converged: bool
    status: str
    n_iter: int
    dual_gap: float
    work: Work = field(repr=False)
    second: str = field(default="l1_ratio", repr=False)


def join_results(kept: SearchResult, *searches: SearchResult) -> SearchResult:
    """`kept` with the records and work of all the searches. Those of the others are marked as abandoned."""
    records = [(record, s.history is not kept.history) for s in searches for record in s.history]
    history = tuple(
        replace(record, iteration=i, abandoned=record.abandoned or other)
        for i, (record, other) in enumerate(records)
    )
    return replace(kept, history=history, n_iter=len(history), work=sum((s.work for s in searches), Work()))
