"""Stein's risk estimate against its formula and against the risk that it estimates."""

from dataclasses import replace

import numpy as np
import pytest
from support import TIGHT, G, compute_directional_slopes, compute_predictor
from support.models import make_hp, make_problem

from sparho import L1, Problem, SquaredLoss, Sure, solve


def compute_fitted_values(problem, hp):
    result = solve(problem, hp, tol=TIGHT)
    return compute_predictor(problem, result.coef, result.intercept).reshape(problem.target.shape)


@pytest.mark.parametrize("options", [dict(p=12), dict(p=80, csc=True, weights=True, fit_intercept=True)])
@pytest.mark.parametrize(
    ("kind", "penalty"), [("squared", "l1"), ("squared", "weighted"), ("multitask", "rows"), ("huber", "net")]
)
def test_value_and_hypergradient(kind, penalty, options):
    problem, criterion = make_problem(kind, penalty, **options), Sure(1.5, epsilon=0.2, random_state=3)
    y, hp = problem.target, make_hp(problem, 0.1)
    probe = np.random.default_rng(3).standard_normal(y.shape)
    fit, moved = (
        compute_fitted_values(problem, hp),
        compute_fitted_values(replace(problem, target=y + 0.2 * probe), hp),
    )
    terms = (y - fit) ** 2 - 1.5**2 + 2 * 1.5**2 * probe * (moved - fit) / 0.2
    expected = np.average(terms, axis=0, weights=problem.sample_weight).mean()
    result = criterion.value_and_hypergrad(problem, hp, tol=TIGHT)
    assert result.value == pytest.approx(expected, rel=1e-6)
    np.testing.assert_allclose(result.coef, solve(problem, hp, tol=TIGHT).coef, atol=1e-6)
    exact, numerical = compute_directional_slopes(criterion, problem, hp)
    assert exact == pytest.approx(numerical, rel=1e-4)


def test_it_is_unbiased():
    X, _ = G(50, 30, 0)
    truth, rng, errors = X[:, :5].sum(axis=1), np.random.default_rng(1), []
    for seed in range(200):
        problem = Problem(SquaredLoss(), L1(), X, truth + rng.standard_normal(50))
        risk = np.mean((compute_fitted_values(problem, 0.1) - truth) ** 2)
        errors.append(Sure(1.0, random_state=seed).value(problem, 0.1) - risk)
    assert abs(np.mean(errors)) < 3 * np.std(errors) / 200**0.5 < 0.1


def test_the_default_probe_is_the_same_at_every_call():
    problem = make_problem("squared")
    assert Sure(1.0).value(problem, 0.1) == Sure(1.0).value(problem, 0.1)
    assert Sure(1.0).value(problem, 0.1) != Sure(1.0, random_state=1).value(problem, 0.1)


@pytest.mark.parametrize(("name", "value"), [("sigma", 0), ("epsilon", -1.0), ("random_state", "a")])
def test_bad_settings_are_refused(name, value):
    with pytest.raises(ValueError, match=name):
        Sure(**{"sigma": 1.0, name: value})


def test_counts_are_refused():
    with pytest.raises(ValueError, match="Gaussian noise"):
        Sure(1.0).value(make_problem("poisson"), 0.1)
