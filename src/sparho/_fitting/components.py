"""Ridge regression as the same problem on the principal components of X.

A ridge penalty does not change when the coefficients are rotated, and is least without any part that no row sees.
So with X = U·S·Vᵀ, the columns U·S have the same solutions in every fold and for every loss, and β = V·γ.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from .._design import Design
from .._design.spread import LEAST, MOST
from .._kernels.jit import Floats
from .._penalties import ElasticNet
from .._problem import Problem
from .._search import SearchResult
from .._solver import Solutions, prefers_components
from .._threads import SERIAL

#: The least eigenvalue of X·Xᵀ or XᵀX, as a share of their sum, that leaves its component five digits.
_RESOLVED = 1e-11


def is_ridge(problem: Problem) -> bool:
    """With no bounds, and no feature left unpenalised."""
    penalty = problem.penalty
    ridge = type(penalty) is ElasticNet and penalty.l1_share == 0 and problem.form.layout.limits is None
    return bool(ridge and (penalty.factors is None or np.all(penalty.factors)))


def _is_plain_ridge(problem: Problem) -> bool:
    """Standardising would scale the columns differently in each fold, and a row of weight 0 must have no effect."""
    plain = is_ridge(problem) and not problem.standardize and bool(problem.weights.all())
    return plain and prefers_components(problem.matrix, problem.datafit.quadratic)


def _decompose_gram(products: Floats, size: float, n_rows: int, n_zeros: int) -> tuple[Floats, Floats] | None:
    """The singular values and vectors, largest first, unless rounding in products of this `size` has lost one."""
    values, vectors = eigh(products, overwrite_a=True, check_finite=False, driver="evd")
    values, vectors = values[n_zeros:][::-1], vectors[:, n_zeros:][:, ::-1]
    if not (len(values) and values[-1] > _RESOLVED * size):
        return None
    sizes = np.sqrt(values)
    return (sizes, vectors) if LEAST < sizes[-1] / n_rows < sizes[0] < MOST else None


def _decompose_row_products(design: Design, shares: Floats, centred: bool) -> tuple[Floats, Floats] | None:
    """The components and `back`, from X·Xᵀ. Centring leaves one eigenvalue of 0."""
    products = design.compute_kernel_matrix(shares)
    size = products.trace()
    for _ in range(2 * centred):
        products = (products - products.mean(axis=0)).T
    found = _decompose_gram(products, size, design.n, int(centred))
    return found and (found[1] * found[0], found[1] / found[0])


def _decompose_column_products(design: Design, shares: Floats) -> tuple[Floats, Floats] | None:
    """The same from XᵀX."""
    rows, used, roots = np.arange(design.n), np.flatnonzero(shares), np.sqrt(shares[shares > 0])
    products = design.compute_augmented_gram(rows, design.weights, np.empty((0, design.n)))[
        np.ix_(used, used)
    ] * np.outer(roots, roots)
    if not (found := _decompose_gram(products, products.trace(), design.n, 0)):
        return None
    back = np.zeros((design.p + 1, len(used)))
    back[used] = found[1] * roots[:, None]
    return design.predict(rows, back.T).T, back


class Components(NamedTuple):
    whole: Problem
    problem: Problem  # On U·S.
    back: Floats  # U/S on wide data, and else V in the units of X, with a row of 0 for the intercept.
    shares: Floats  # The reciprocal penalty factor of each column that varies, and else 0.

    @classmethod
    def of(cls, whole: Problem) -> Components | None:
        """None unless the problem is such a ridge, and rounding loses no component."""
        if not _is_plain_ridge(whole):
            return None
        factors = whole.penalty.factors
        shares = (whole.matrix.spread[:-1] > 0) / (1.0 if factors is None else np.asarray(factors))
        design = whole.matrix
        found = (
            _decompose_row_products(design, shares, whole.fit_intercept)
            if design.p > design.n
            else _decompose_column_products(design, shares)
        )
        if found is None:
            return None
        problem = replace(whole, design=found[0], penalty=ElasticNet(0.0), sample_weight=whole.weights)
        return cls(whole, problem, found[1], shares)

    def convert_solutions(self, batches: Iterable[Solutions]) -> Solutions:
        """Those on the components, in terms of the features."""
        solutions = Solutions.concatenate(list(batches))
        coefs, intercepts = self._map_to_features(solutions.coefs, solutions.intercepts)
        return solutions._replace(coefs=coefs, intercepts=intercepts)

    def _map_to_features(self, coefs: Floats, intercepts: Floats) -> tuple[Floats, Floats]:
        """In the shapes of `Solutions`."""
        design, form = self.whole.matrix, self.whole.form
        pairs = zip(coefs, intercepts, strict=True)
        reduced = np.vstack(
            [self.problem.form.from_user(coef.T, intercept, "coef") for coef, intercept in pairs]
        )
        table = reduced[:, :-1] @ self.back.T
        if design.p > design.n:
            weights, table = table, np.empty((len(reduced), design.p + 1))
            design.correlate(weights, table, SERIAL)
            table *= np.append(self.shares, 0.0)
        if form.fit_intercept:
            rows = np.arange(design.n)
            table[:, -1] = (self.problem.matrix.predict(rows, reduced) - design.predict(rows, table)).mean(
                axis=1
            )
        return form.convert_solutions(table.reshape(len(coefs), -1))

    def restore_features(self, result: SearchResult) -> SearchResult:
        """The same for the result of a search."""
        [coef], [intercept] = self._map_to_features(
            result.best_coef.T[None], np.array([result.best_intercept])
        )
        intercept = intercept if intercept.ndim else float(intercept)
        support = float(np.count_nonzero(self.shares))
        history = tuple(replace(record, support=support * (record.support > 0)) for record in result.history)
        return replace(result, best_coef=coef.T.copy(), best_intercept=intercept, history=history)
