"""One default fit, held against the oracle."""

import math
import pickle
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .case import CLASSIFIERS, SETTLED, Case
from .oracle import Best, Oracle
from .reference import compute_reference_loss

#: Losses are compared after adding this share of the empty model's. Separable classes have no least loss,
#: and an exact fit has only rounding.
_FLOOR, _CLASS_FLOOR = 1e-12, 1e-4
LOSS_BAR, ROW_BAR = 1e-3, 1e-2


@dataclass(frozen=True)
class Finding:
    """Errors are shares of the exact loss, and NaN where there is no certified solve to compare with."""

    case: str
    excess: float  # Of the exact loss plus any prior at the best penalty that the search found, over the oracle's.
    loss_error: float  # Of cv_loss_.
    row_error: float  # The largest among the rows of cv_results_ that are not marked as abandoned.
    oracle_error: float  # Of the oracle's best loss, against scikit-learn's.
    tied: bool  # A reported loss is within its bar only of those of other solutions that are equally good.
    warned: bool
    status: str
    evaluations: int
    by_hoag: int
    abandoned: int
    uncertified: float
    seconds: float

    @property
    def unjudged(self) -> bool:
        return math.isnan(self.excess + self.row_error)


def _find_grid_best(case: Case, settled: float | None, cache: Path | None) -> tuple[Best, float]:
    """The oracle's best, and scikit-learn's loss there."""
    path = cache and cache / f"{case.name}-{settled or 0:.4g}.pkl"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    oracle = Oracle(case, settled)
    best = oracle.best()
    found = best, compute_reference_loss(case, *oracle.problem.penalty.compute_strengths(best.hp)[:2])
    if path:
        path.write_bytes(pickle.dumps(found))
    return found


def evaluate_case(case: Case, cache: Path | None = None) -> Finding:
    """`cache` is a folder that keeps the oracle's results between runs."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start = time.process_time()
        model = case.fit()
        seconds = time.process_time() - start
    result, settled = model.search_result_, vars(model).get(SETTLED.get(case.kind))
    best, reference = _find_grid_best(case, settled, cache)
    floor = best.empty * (_CLASS_FLOOR if case.kind in (*CLASSIFIERS, "cox") else _FLOOR)

    def error(loss: float, exact: float) -> float:
        return (loss + floor) / (exact + floor) - 1

    # With alpha_by, a record holds only the mean of its penalties. With rule="1se", the search's best is not
    # the choice. Both are therefore judged by the best single penalty, and by the loss that they report.
    shape = (2,) if case.l1_ratio is None else ()
    rows = [
        r for r in result.history if not r.abandoned and r.phase != "many" and np.shape(r.hyperparam) == shape
    ]
    oracle, last, exact = Oracle(case, settled), 0.0, []
    for row in rows:
        far = not 0.05 < np.max(row.hyperparam) / (last or math.inf) < 20
        exact.append((oracle.approach if far else oracle.loss)(row.hyperparam))
        last = np.max(row.hyperparam)
    chosen = oracle.approach(result.best_hyperparam)
    plain = case.settings.get("rule", "min") == "min" and "alpha_by" not in case.settings
    reached, reached_hp = chosen, result.best_hyperparam
    if rows and not plain:
        lowest = np.argmin([row.objective for row in rows])
        reached, reached_hp = exact[lowest], rows[lowest].hyperparam
    reached += oracle.compute_prior(reached_hp)
    # Where each fold has effects of its own, no one penalty has the reported loss.
    claimed = chosen if getattr(model, "shrinkage_", math.inf) < math.inf else model.cv_loss_
    reports = [(result.best_hyperparam, claimed, chosen, LOSS_BAR)]
    reports += [(row.hyperparam, row.value, loss, ROW_BAR) for row, loss in zip(rows, exact, strict=True)]
    errors, tied = np.array([abs(error(value, loss)) for _, value, loss, _ in reports]), False
    for i, (hp, value, _, bar) in enumerate(reports):
        if errors[i] > bar and not oracle.huge:
            errors[i] = np.fmin(errors[i], abs(error(value, np.clip(value, *oracle.tied_losses(hp)))))
            tied |= errors[i] <= bar
    return Finding(
        case=str(case),
        excess=error(reached, best.loss + oracle.compute_prior(best.hp)),
        loss_error=errors[0],
        row_error=float(np.fmax.reduce(errors[1:], initial=math.nan)),
        oracle_error=abs(error(best.loss, reference)),
        tied=tied,
        warned=any(issubclass(warning.category, ConvergenceWarning) for warning in caught),
        status=result.status,
        evaluations=result.n_iter,
        by_hoag=sum(record.phase == "hoag" for record in result.history),
        abandoned=sum(record.abandoned for record in result.history),
        uncertified=best.uncertified,
        seconds=seconds,
    )
