"""Each way of solving is taken where it should be, and all give the same answer."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import TIGHT, G, compute_directional_slopes, compute_violation, generate_target
from support.models import LOSSES, make_hp, make_problem
from support.optimality import compute_mean_loss

from sparho import L1, CrossVal, ElasticNet, HeldOutMSE, Problem, SquaredLoss, implicit_forward, solve
from sparho._solver import Accuracy, MomentSolver, RowSolver, costs, memory, support
from sparho._solver.inner import InnerSolver
from sparho._threads import Threads

pytestmark = pytest.mark.usefixtures("interpreted_solver")


def evaluate(problem, hp, **options):
    workspace = CrossVal.kfold(problem.n_samples, 3).open(problem, **options)
    evaluation = workspace.evaluate(problem.check_hp(hp), TIGHT, True)
    assert evaluation.converged
    return workspace.solver, evaluation


def disable_factors(monkeypatch):
    use = InnerSolver.use
    monkeypatch.setattr(InnerSolver, "use", lambda self, hessian, *rest: use(self, hessian, 0.0))


def assert_same(first, second):
    assert first.value == pytest.approx(second.value, rel=1e-7)
    assert_allclose(first.hypergrad, second.hypergrad, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("penalty", ["l1", "free net", "group", "positive", "factors"])
@pytest.mark.parametrize("kind", ["squared", "multitask"])
@pytest.mark.parametrize("csc", [False, True])
def test_moments_agree_with_rows(monkeypatch, kind, penalty, csc):
    problem = make_problem(kind, penalty, p=20, csc=csc, weights=True, fit_intercept=True, standardize=True)
    solver, by_moments = evaluate(problem, make_hp(problem))
    assert isinstance(solver, MomentSolver)
    assert solver.work.passes == 1
    monkeypatch.setattr(memory, "_FLOOR", 0)
    monkeypatch.setattr(memory, "_PER_LANE", 0)
    solver, by_rows = evaluate(problem, make_hp(problem))
    assert isinstance(solver, RowSolver)
    assert_same(by_moments, by_rows)


@pytest.mark.parametrize("penalty", ["l1", "weighted", "net", "group", "positive"])
@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("csc", [False, True])
def test_a_gram_matrix_agrees_with_the_columns(monkeypatch, kind, penalty, csc):
    problem = make_problem(kind, penalty, n=45, p=70, csc=csc, weights=True, fit_intercept=True)
    monkeypatch.setattr(costs, "gram_cost", lambda *arguments: 0.0)
    monkeypatch.setattr(costs, "coupled_gram_cost", lambda *arguments: 0.0)
    solver, by_gram = evaluate(problem, make_hp(problem))
    assert solver.inner.hessian.model.gram.size
    assert isinstance(solver, RowSolver)
    assert solver.work.factor_updates
    monkeypatch.setattr(memory, "matrix_budget", lambda *arguments: 0.0)
    solver, by_columns = evaluate(problem, make_hp(problem))
    assert not solver.inner.hessian.model.gram.size
    assert solver.work.cg_steps
    assert_same(by_gram, by_columns)


@pytest.mark.parametrize("kind", ["squared", "logistic"])
def test_conjugate_gradients_agree_with_a_factor(monkeypatch, kind):
    problem = make_problem(kind, n=60, p=100, fit_intercept=True)
    solver, by_factor = evaluate(problem, 0.02)
    assert solver.work.factor_updates
    disable_factors(monkeypatch)
    solver, by_cg = evaluate(problem, 0.02)
    assert solver.inner.hessian.model.gram.size
    assert solver.work.cg_steps
    assert not solver.work.factor_updates
    assert_same(by_factor, by_cg)


@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("p", [12, 70])
def test_a_solve_reports_the_true_training_loss(kind, p):
    problem, train = make_problem(kind, p=p, weights=True, fit_intercept=True), np.arange(40)
    solver = CrossVal([(train, np.arange(40, 60))]).open(problem).solver
    solver.solve(0.02, Accuracy.for_criterion(0.1, 60))
    trained = replace(problem, sample_weight=problem.sample_weight * (np.arange(60) < 40))
    expected = compute_mean_loss(trained, *problem.form.to_user(solver.lanes.coef[0]))
    assert_allclose(solver.losses[0], expected, rtol=1e-10)


@pytest.fixture
def failing_cg(monkeypatch):
    """Makes CG the first choice, and makes it fail."""

    def fail(times, precondition, given, tol, limit):
        return support.Run(np.zeros(given.shape), np.zeros(len(given), bool), np.zeros(len(given), int), 1.0)

    def start():
        monkeypatch.setattr(costs, "CG_STEPS", 0)
        monkeypatch.setattr(costs, "factor_allowance", lambda reading: -1.0)
        monkeypatch.setattr(support, "conjugate_gradients", fail)

    return start


@pytest.mark.parametrize("penalty", ["weighted", "positive", "group factors"])
@pytest.mark.parametrize("kind", ["squared", "multitask", "multinomial"])
@pytest.mark.parametrize("p", [12, 70])
def test_a_factor_stands_in_for_conjugate_gradients(failing_cg, kind, penalty, p):
    problem = make_problem(kind, penalty, p=p, fit_intercept=True, standardize=True)
    usual = evaluate(problem, make_hp(problem))[1]
    failing_cg()
    assert_same(usual, evaluate(problem, make_hp(problem))[1])


def test_a_system_that_cannot_be_solved_gives_nan_and_not_zero(failing_cg, monkeypatch):
    problem = make_problem("squared")
    failing_cg()
    disable_factors(monkeypatch)
    assert np.isnan(implicit_forward(problem, 0.04, solve(problem, 0.04), np.ones(12)))


def test_a_support_far_above_n_is_solved_on_the_columns():
    problem = Problem(SquaredLoss(), ElasticNet(0.02), *G(30, 1500, 0), fit_intercept=True)
    solver, evaluation = evaluate(problem, 0.5)
    assert not solver.inner.hessian.model.gram.size
    assert evaluation.support > 300
    result = solve(problem, 0.5, tol=TIGHT)
    assert compute_violation(problem, 0.5, result.coef, result.intercept) < 1e-6
    exact, numerical = compute_directional_slopes(CrossVal.kfold(30, 3), problem, 0.5, step=1e-6)
    assert exact == pytest.approx(numerical, rel=1e-4)


@pytest.mark.parametrize("kind", ["squared", "logistic"])
def test_a_large_sparse_support_is_solved_on_the_columns(kind):
    rng = np.random.default_rng(0)
    X = sparse.csc_array(rng.random((1200, 1500)) < 0.006).astype(float)
    y = generate_target(kind, (X @ rng.standard_normal(1500))[:, None], rng)
    problem = Problem(LOSSES[kind], ElasticNet(0.8), X, y, fit_intercept=True)
    solver, evaluation = evaluate(problem, 6e-4)
    assert not solver.inner.hessian.model.gram.size
    assert evaluation.support > 200
    result = solve(problem, 6e-4, tol=TIGHT)
    assert compute_violation(problem, 6e-4, result.coef, result.intercept) < 1e-6
    exact, numerical = compute_directional_slopes(CrossVal.kfold(1200, 3), problem, 6e-4, step=1e-6)
    assert exact == pytest.approx(numerical, rel=1e-4)


@pytest.mark.parametrize("kind", ["squared", "logistic"])
def test_threads_change_nothing(kind):
    problem = make_problem(kind, p=100, fit_intercept=True)
    serial = evaluate(problem, 0.04)[1]
    with ThreadPoolExecutor(2) as executor:
        threaded = evaluate(problem, 0.04, threads=Threads(executor))[1]
    assert_array_equal([serial.value, serial.hypergrad], [threaded.value, threaded.hypergrad])


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["squared", "logistic"])
@pytest.mark.parametrize("shape", [(10_000, 10_000), (50_000, 300)])
def test_a_sparse_design_is_never_densified(kind, shape):
    (n, p), rng = shape, np.random.default_rng(0)
    cells = rng.integers(n, size=40_000), (p * rng.random(40_000) ** 3).astype(int)
    X = sparse.csr_array((np.ones(40_000), cells), shape=shape)
    y = generate_target(kind, 3 * X[:, :4].toarray(), rng)

    def run():
        problem = Problem(LOSSES[kind], L1(), X, y, fit_intercept=True, standardize=True)
        assert len(solve(problem, 0.04).active_set)
        assert CrossVal.kfold(n, 2).value_and_hypergrad(problem, 0.04).hypergrad

    run()  # Compiling allocates too.
    assert measure_peak_bytes(run) < 8 * n * p / 4


def test_too_many_folds_for_the_features_are_refused_before_allocating():
    X = sparse.eye_array(600, 500_000, format="csc")
    problem = Problem(SquaredLoss(), L1(), X, np.arange(600))
    leave_one_out = CrossVal.kfold(600, 600)

    def run():
        with pytest.raises(MemoryError, match=r"600 fit.*GiB.*fewer folds"):
            leave_one_out.value(problem, 0.1)

    assert measure_peak_bytes(run) < 20e6
    assert HeldOutMSE(np.arange(500), np.arange(500, 600)).value(problem, 10.0) > 0


@pytest.mark.parametrize("penalty", ["ridge", "free net", "group net", "positive group", "group factors"])
@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_a_factor_of_the_dual_agrees_with_one_of_the_support(monkeypatch, kind, penalty, fit_intercept):
    options = dict(weights=True, fit_intercept=fit_intercept, standardize=True, csc=not fit_intercept)
    problem = make_problem(kind, penalty, n=30, p=90, **options)
    hp = make_hp(problem, 1e-3)
    monkeypatch.setattr(costs, "_DUAL", np.inf)
    by_support = evaluate(problem, hp)[1]
    monkeypatch.setattr(costs, "_DUAL", -1)
    solver, by_dual = evaluate(problem, hp)
    assert not solver.inner.hessian.model.gram.size
    assert solver.work.factor_updates
    assert_same(by_support, by_dual)


def test_a_gram_matrix_may_grow_in_bands(monkeypatch):
    problem = make_problem("multinomial", n=45, p=70, fit_intercept=True)
    whole = evaluate(problem, make_hp(problem))[1]
    monkeypatch.setattr(costs, "gram_band", lambda entries: 3)
    solver, in_bands = evaluate(problem, make_hp(problem))
    assert solver.inner.hessian.model.gram.size
    assert_same(whole, in_bands)


def test_the_dual_is_accurate_with_rare_unpenalised_columns():
    X, y = G(100, 400, 0)
    X[:, :3] = np.arange(100)[:, None] % 17 == np.arange(3)
    penalty = ElasticNet(0.0, factors=np.arange(400) >= 3)
    problem, folds = Problem(SquaredLoss(), penalty, X, y, fit_intercept=True), CrossVal.kfold(100, 3)
    expected = (
        compute_directional_slopes(folds, problem, 0.5)[1]
        / compute_directional_slopes(folds, problem, 0.5)[0]
    )
    loose, tight = (folds.value_and_hypergrad(problem, 0.5, tol=tol).hypergrad for tol in (1e-3, TIGHT))
    assert loose == pytest.approx(tight * expected, rel=1e-3)


def test_a_first_working_set_of_empty_columns():
    X, y = G(50, 300, 0)
    X[:, 50:] = 0
    problem = Problem(SquaredLoss(), L1(factors=np.arange(300) < 50), sparse.csc_array(X), y)
    result = solve(problem, 0.1, tol=TIGHT)
    assert compute_violation(problem, 0.1, result.coef, result.intercept) < 1e-6


def test_a_ridge_on_many_sparse_columns_makes_no_matrix_of_them_all():
    rng = np.random.default_rng(0)
    X = sparse.random_array((9000, 6000), density=1e-3, rng=rng, format="csc")
    problem = Problem(SquaredLoss(), ElasticNet(0.0), X, rng.standard_normal(9000), fit_intercept=True)
    workspace = CrossVal.kfold(9000, 5).open(problem)
    workspace.evaluate(1.0, 0.1)
    assert measure_peak_bytes(workspace.bound_loss_decrease) < 8 * 6000**2 / 10
