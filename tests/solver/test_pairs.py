"""Every loss with every penalty: the optimality conditions, and the hypergradient against differences."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import TIGHT, compute_directional_slopes, compute_objective, compute_violation
from support.models import LOSSES, PENALTIES, make_hp, make_problem

from sparho import CrossVal, solve

SETTINGS = {
    "dense wide": dict(n=36, p=70),
    "sparse tall weighted": dict(n=90, p=10, csc=True, weights=True, fit_intercept=True),
    "dense tall scaled": dict(n=90, p=10, standardize=True, offset=True, fit_intercept=True),
    "sparse wide scaled": dict(n=36, p=70, csc=True, weights=True, standardize=True, fit_intercept=True),
}

problems = st.builds(
    make_problem,
    st.sampled_from(list(LOSSES)),
    st.sampled_from(list(PENALTIES)),
    n=st.integers(30, 80),
    p=st.integers(4, 90),
    seed=st.integers(0, 10**6),
    **dict.fromkeys(["csc", "weights", "offset", "fit_intercept", "standardize"], st.booleans()),
)
sizes = st.floats(0.01, 0.3)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("kind", LOSSES)
def test_solution_and_hypergradient(kind, penalty, setting):
    problem = make_problem(kind, penalty, **SETTINGS[setting])
    hp = make_hp(problem)
    result = solve(problem, hp, tol=TIGHT)
    assert result.converged
    assert len(result.active_set)
    assert compute_violation(problem, hp, result.coef, result.intercept) < 1e-6
    exact, numerical = compute_directional_slopes(CrossVal.kfold(problem.n_samples, 2), problem, hp)
    assert exact == pytest.approx(numerical, rel=1e-4)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("kind", LOSSES)
def test_the_oracle_rejects_the_solution_at_another_alpha(kind, penalty):
    problem = make_problem(kind, penalty, fit_intercept=True)
    hp = make_hp(problem)
    result = solve(problem, 1.1 * hp)
    assert compute_violation(problem, hp, result.coef, result.intercept) > 1e-4


@given(problems, sizes)
def test_generated_problems_are_solved(problem, size):
    hp = make_hp(problem, size)
    result = solve(problem, hp, tol=TIGHT)
    assert compute_violation(problem, hp, result.coef, result.intercept) < TIGHT**0.5
    used = result.coef.reshape(problem.n_features, -1).any(axis=1)
    np.testing.assert_array_equal(result.active_set, np.flatnonzero(used))


@given(problems, sizes)
def test_generated_hypergradients_agree_with_differences(problem, size):
    criterion, hp = CrossVal.kfold(problem.n_samples, 3), make_hp(problem, size)
    exact, numerical = compute_directional_slopes(criterion, problem, hp)
    # Differences that depend on their step have crossed a kink.
    assume(
        compute_directional_slopes(criterion, problem, hp, 3e-5)[1]
        == pytest.approx(numerical, rel=3e-5, abs=1e-9)
    )
    assert exact == pytest.approx(numerical, rel=1e-4, abs=1e-9)


@pytest.mark.filterwarnings("ignore:solve did not converge")
@given(problems, sizes, st.sampled_from([0.3, 1e-2, 1e-4]), st.sampled_from([1, 2, 100]))
def test_the_gap_bounds_the_suboptimality(problem, size, tol, max_iter):
    hp = make_hp(problem, size)
    rough, best = solve(problem, hp, tol=tol, max_iter=max_iter), solve(problem, hp, tol=TIGHT)
    value, least = (compute_objective(problem, hp, r.coef, r.intercept) for r in (rough, best))
    assert value - least <= rough.dual_gap + 1e-12 * least
    assert not rough.converged or value - least <= tol * value
