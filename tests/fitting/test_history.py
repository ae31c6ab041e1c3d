"""The history says what was done, and the budgets hold."""

import time

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from sklearn.model_selection import cross_val_predict
from support import G
from support.estimators import every_model, generate_data, make

from sparho import HuberRegressorHO, LassoHO, LogisticRegressionHO
from sparho._design.dense import DenseDesign
from sparho._solver import Accuracy, CompiledSolver, LaneSolver
from sparho._solver.inner import InnerSolver


@pytest.fixture
def solves(monkeypatch):
    """The tolerance of each solve of all the folds."""
    tolerances = []

    def spy_on(solver_class, name):
        method = getattr(solver_class, name)

        def spy(self, *arguments):
            if self.n_lanes > 1:
                tolerances.extend(argument.tol for argument in arguments if isinstance(argument, Accuracy))
            return method(self, *arguments)

        monkeypatch.setattr(solver_class, name, spy)

    spy_on(LaneSolver, "solve")
    spy_on(CompiledSolver, "evaluate_path")
    return tolerances


@every_model
@pytest.mark.parametrize("options", [{}, {"rule": "1se"}])
@pytest.mark.parametrize("shape", [(60, 8), (300, 400)])
def test_each_solve_has_a_record_with_its_tolerance(name, options, shape, solves):
    model = make(name, **options).fit(*generate_data(name, *shape))
    history = model.search_result_.history
    assert [record.tol for record in history] == solves
    assert model.n_iter_ == len(solves) == len(model.cv_results_["alpha"])
    assert [record.iteration for record in history] == list(range(len(solves)))


@every_model
@pytest.mark.parametrize("shape", [(60, 8), (300, 400)])
def test_hoag_finishes_at_a_tighter_tolerance_than_the_scan(name, shape):
    model = make(name).fit(*generate_data(name, *shape))
    history, results = model.search_result_.history, model.cv_results_
    assert {history[-1].phase, results["phase"][results["chosen"]].item()} <= {"tighten", "hoag"}
    assert history[-1].tol < min(record.tol for record in history if record.phase == "scan")


@pytest.mark.parametrize(("n", "p", "noise"), [(60, 200, 1), (400, 1000, 1), (400, 1000, 1e-3)])
def test_the_losses_are_those_of_exact_solves(n, p, noise):
    X, y = G(n, p, 1)
    signal = X[:, :5].sum(axis=1)
    y = signal + noise * (y - signal)
    results = LassoHO().fit(X, y).cv_results_
    for row in np.flatnonzero(~results["abandoned"] & (results["support_size"] < 0.6 * n)):
        exact = Lasso(results["alpha"][row], tol=1e-12, max_iter=10**5)
        loss = np.mean((cross_val_predict(exact, X, y, cv=5) - y) ** 2)
        assert results["mean_loss"][row] == pytest.approx(loss, rel=1e-3 if results["chosen"][row] else 1e-2)


def test_outliers_do_not_widen_hubers_standard_error():
    X, y = G(200, 20, 0)
    clean = HuberRegressorHO(rule="1se").fit(X, y)
    y[:4] += 100
    np.testing.assert_allclose(HuberRegressorHO(rule="1se").fit(X, y).coef_, clean.coef_, atol=0.15)


def test_max_time_ends_the_evaluation_in_progress(monkeypatch):
    """On a clock that ticks once each time that it is read, so that the machine's speed does not matter."""
    X, y = generate_data("multinomial", 300, 400)
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    LogisticRegressionHO().fit(X, y)
    whole, evaluations = next(ticks), set()
    for budget in range(whole // 4, whole // 4 + 40, 4):
        start, rounds = next(ticks), []
        with monkeypatch.context() as patch:
            minimise = InnerSolver.minimise

            def spy(self, *arguments, minimise=minimise, rounds=rounds):
                if self.n_lanes > 1:
                    rounds.append(next(ticks))
                return minimise(self, *arguments)

            patch.setattr(InnerSolver, "minimise", spy)
            with pytest.warns(ConvergenceWarning, match="max_time"):
                model = LogisticRegressionHO(max_time=budget).fit(X, y)
        assert max(rounds) <= start + budget + 2
        assert model.cv_loss_ == model.cv_results_["mean_loss"].min()
        evaluations.add(model.n_iter_)
    assert len(evaluations) < 10  # Some budgets ended in the middle of the same evaluation.


@pytest.mark.parametrize("name", ["net", "huber"])
def test_max_time_rules_out_a_setup_that_would_exceed_it(name, monkeypatch):
    """The set-up of a tall ridge takes the products of all columns, in a call that cannot be interrupted."""
    X, y = generate_data(name, 6000, 1100)
    monkeypatch.setattr(
        DenseDesign, "compute_augmented_gram", lambda *arguments: pytest.fail("the set-up was started")
    )
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = make(name, l1_ratio=0, max_time=1e-3).fit(X, y)
    assert model.search_result_.work.gram_entries < 1100**2  # The final fit has time for one.


def test_a_tighter_solve_at_the_same_alpha_is_not_a_hoag_step():
    history = LassoHO().fit(*generate_data("lasso", 100, 30)).search_result_.history
    scanned = {record.hyperparam for record in history if record.phase == "scan"}
    assert [record.hyperparam in scanned for record in history if record.phase == "tighten"] == [True]
    assert scanned.isdisjoint(record.hyperparam for record in history if record.phase == "hoag")
