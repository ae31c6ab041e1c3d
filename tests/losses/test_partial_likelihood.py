"""The sums over risk sets against their definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.survival import (
    add_strata,
    compute_min_partial_likelihood,
    compute_partial_likelihood,
    draw_survival_times,
)

from sparho import CoxLoss


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("strata", [1, 4])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("spread", [1, 100, 1e4])
def test_value_gradient_and_hessian(spread, late, tied, strata, ties):
    rng, n = np.random.default_rng(0), 70
    y = add_strata(draw_survival_times(np.zeros(n), rng, late=late, ties=tied), rng.integers(strata, size=n))
    eta, x = spread * rng.standard_normal(n), rng.standard_normal((9, n))
    weights = rng.uniform(0.2, 2, n) * (rng.random(n) < 0.8)
    likelihood = CoxLoss(ties).survival(y).likelihood(weights[None])
    found, least = likelihood.of(eta), likelihood.least(np.ones(1))[0]
    value, expected = compute_partial_likelihood(y, eta, weights, ties)
    assert least == pytest.approx(compute_min_partial_likelihood(y, weights, ties))
    assert found.loss + least == pytest.approx(value, rel=1e-12)
    assert_allclose(weights * found.expected, expected, atol=1e-10)
    products = found.times(expected, x)
    for k in (0, 8):
        above, below = (
            compute_partial_likelihood(y, eta + step * x[k], weights, ties)[1] for step in (1e-4, -1e-4)
        )
        assert_allclose(products[k], (above - below) / 2e-4, atol=1e-6)


def test_a_huge_late_row_costs_earlier_times_no_digits():
    y = np.array([[0, 1, 1], [0, 2, 1], [0, 4, 0], [2.5, 3, 1]])
    loss = CoxLoss().survival(y).likelihood(np.ones((1, 4))).of(np.array([0, 0, 0, 500.0])).loss
    assert loss == pytest.approx(np.log(3) + np.log(2), rel=1e-15)


def test_the_graph_without_late_starts_is_linear_in_the_rows():
    y = draw_survival_times(np.zeros(5000), np.random.default_rng(0), ties=False)
    graph = CoxLoss().survival(y).sets.graph
    assert graph.joins.size + len(graph.source) <= 3 * len(y)
