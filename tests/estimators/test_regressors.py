import time

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, MultiTaskLasso, PoissonRegressor
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import TimeSeriesSplit
from support import G
from support.estimators import assert_same_model, every_model, generate_data, make

from sparho import GroupLassoHO, HuberRegressorHO, LassoHO, MultiTaskLassoHO, PoissonRegressorHO
from sparho._fitting import fixed


@pytest.mark.parametrize(
    ("name", "peer"), [("lasso", Lasso), ("group", Lasso), ("multitask", MultiTaskLasso)]
)
def test_coefficients_are_those_of_scikit_learn(name, peer):
    X, y = generate_data(name)
    model = make(name, tol=1e-10).fit(X, y)
    reference = peer(model.alpha_, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(model.coef_, reference.coef_, atol=1e-5, strict=True)
    np.testing.assert_allclose(model.intercept_, reference.intercept_, atol=1e-5, strict=True)


def test_one_task_keeps_its_column():
    X, y = G(40, 6, 0)
    assert MultiTaskLassoHO().fit(X, y[:, None]).predict(X).shape == (40, 1)


def test_groups_as_labels_or_as_indices_enter_whole():
    X, y = G(60, 30, 0, k=3)
    model = GroupLassoHO(feature_groups=[f"g{j // 3}" for j in range(30)]).fit(X, y)
    assert_same_model(GroupLassoHO(feature_groups=np.arange(30).reshape(10, 3).tolist()).fit(X, y), model)
    assert set((model.coef_ != 0).reshape(10, 3).sum(axis=1)) == {0, 3}


@every_model
def test_penalty_factors_of_zero_and_infinity_and_positivity(name):
    X, y = generate_data(name)
    model = make(name, penalty_factor=[np.inf, 1, 1, 1, 1, 1, 1, 0]).fit(X, y)
    assert not model.coef_[..., 0].any() and model.coef_[..., 7].all()
    assert model.selection_share_[[0, 7]].tolist() == [0, 1]
    without = make(name, penalty_factor=[1, 1, 1, 1, 1, 1, 0]).fit(X[:, 1:], y)
    assert model.cv_loss_ == pytest.approx(without.cv_loss_, rel=1e-3)
    coef = make(name, positive=True).fit(np.hstack([X, -X]), y).coef_
    assert coef.min() == 0 < coef.max()


def test_poisson_with_a_ridge_penalty_is_that_of_scikit_learn():
    X, y = generate_data("poisson")
    model = PoissonRegressorHO(l1_ratio=0, tol=1e-10).fit(X, y)
    reference = PoissonRegressor(alpha=model.alpha_, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(model.predict(X), reference.predict(X), rtol=1e-4)
    weights = np.linspace(0, 2, 60)
    expected = d2_tweedie_score(y, model.predict(X), sample_weight=weights, power=1)
    assert model.score(X, y, weights) == pytest.approx(expected)


def test_poisson_offset_is_an_exposure():
    X, _ = G(300, 5, 0)
    rng = np.random.default_rng(1)
    exposure = rng.uniform(1, 50, 300)
    y, offset = rng.poisson(exposure * np.exp(0.5 * X[:, 0])), np.log(exposure)
    model = PoissonRegressorHO().fit(X, y, offset=offset)
    np.testing.assert_allclose([*model.coef_, model.intercept_], [0.5, 0, 0, 0, 0, 0], atol=0.04)
    np.testing.assert_allclose(model.predict(X, offset), exposure * model.predict(X, offset=0))
    np.testing.assert_allclose(model.cv_predictions_, model.predict(X, offset), rtol=0.1)
    assert model.score(X, y, offset=offset) > 0.8
    for bad in (offset[1:], offset * np.inf, np.tile(offset, (2, 1)).T):
        with pytest.raises(ValueError, match="offset"):
            model.predict(X, bad)
        with pytest.raises(ValueError, match="offset"):
            PoissonRegressorHO().fit(X, y, offset=bad)


def test_poisson_refuses_negative_counts():
    X, y = generate_data("poisson")
    with pytest.raises(ValueError, match=r"y.*negative"):
        PoissonRegressorHO().fit(X, y - 1)


@pytest.mark.filterwarnings("error")
def test_poisson_does_not_overflow():
    X, _ = G(100, 5, 0)
    y = np.random.default_rng(1).poisson(np.exp(10 + 5 * X[:, 0]))
    model = PoissonRegressorHO().fit(X, y)
    assert model.coef_[0] == pytest.approx(5, rel=0.01)
    assert np.isfinite(model.predict(1e4 * X)).all() and -np.inf < model.score(1e4 * X, y) < 0


@pytest.mark.filterwarnings("error")
def test_poisson_with_a_row_whose_validation_mean_overflows():
    X, y = generate_data("poisson")
    X[0, :4] *= -1e4
    model = PoissonRegressorHO().fit(X, y)
    assert np.isfinite(model.cv_predictions_).all() and model.score(X, y) >= -1e-6


@pytest.mark.parametrize("size", [1e2, 1e5, 1e9])
def test_huber_resists_gross_outliers(size):
    X, y = G(200, 20, 0)
    y[::20] += size
    model, truth = HuberRegressorHO().fit(X, y), np.arange(20) < 5
    assert np.linalg.norm(model.coef_ - truth) < 0.6 < np.linalg.norm(LassoHO().fit(X, y).coef_ - truth)
    assert abs(model.intercept_) < 0.5


def test_huber_threshold_follows_the_data_unless_given():
    X, y = G(60, 8, 0)
    assert HuberRegressorHO().fit(X, 100 * y).delta_ == pytest.approx(
        100 * HuberRegressorHO().fit(X, y).delta_
    )
    wide = HuberRegressorHO(delta=1e3).fit(X, y)
    assert wide.delta_ == 1e3
    assert 2 * wide.cv_loss_ == pytest.approx(LassoHO().fit(X, y).cv_loss_, rel=1e-3)
    with pytest.raises(ValueError, match="delta"):
        HuberRegressorHO(delta=0).fit(X, y)


def generate_strong_signal(noise):
    """Every tenth row is an outlier, though well within the spread of y."""
    rng = np.random.default_rng(0)
    X, coef = rng.standard_normal((300, 30)), 5.0 * (np.arange(30) < 10)
    y = X @ coef + noise * rng.standard_normal(300)
    y[::10] += 200 * noise
    return X, y, coef


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cv", [5, TimeSeriesSplit(2)], ids=["all rows held out", "some rows held out"])
def test_huber_threshold_comes_from_the_residuals(cv):
    X, y, coef = generate_strong_signal(0.1)
    model = HuberRegressorHO(cv=cv).fit(X, y)
    assert 0.1 < model.delta_ < 1
    assert np.linalg.norm(model.coef_ - coef) < 0.1 * np.linalg.norm(LassoHO(cv=cv).fit(X, y).coef_ - coef)
    np.testing.assert_array_equal(model.coef_, HuberRegressorHO(cv=cv, delta=model.delta_).fit(X, y).coef_)


def test_huber_threshold_ignores_rows_without_weight():
    X, y, _ = generate_strong_signal(0.1)
    kept = np.arange(300) % 9 < 4
    clean, spoilt = (
        HuberRegressorHO().fit(X, target, sample_weight=kept).delta_ for target in (y, np.where(kept, y, -y))
    )
    assert spoilt == pytest.approx(clean, rel=1e-9)
    assert clean < y.std() / 4


@pytest.mark.filterwarnings("error")
def test_huber_threshold_stays_on_exact_data():
    X, y, coef = generate_strong_signal(0.0)
    model = HuberRegressorHO().fit(X, y)
    assert model.delta_ == pytest.approx(1.345 * 1.4826 * np.median(abs(y - np.median(y))), rel=0.02)
    np.testing.assert_allclose(model.coef_, coef, atol=1e-3)


def test_huber_keeps_its_last_finished_search_when_time_runs_out(monkeypatch):
    X, y, _ = generate_strong_signal(0.1)
    model = HuberRegressorHO(max_time=1e3)
    fits, fit_problem = [], fixed.fit_problem
    monkeypatch.setattr(fixed, "fit_problem", lambda *a: fits.append(fit_problem(*a)) or fits[-1])
    monkeypatch.setattr(
        time, "monotonic", lambda: 1e4 * bool(fits)
    )  # The deadline passes with the first fit.
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(X, y)
    monkeypatch.undo()
    assert model.delta_ > 10
    np.testing.assert_array_equal(model.coef_, HuberRegressorHO(delta=model.delta_).fit(X, y).coef_)


def test_a_poisson_model_fitted_with_an_offset_needs_one():
    X, y = generate_data("poisson")
    model = PoissonRegressorHO().fit(X, y, offset=np.full(60, np.log(0.5)))
    for call in (lambda: model.predict(X), lambda: model.score(X, y)):
        with pytest.raises(ValueError, match="offset=0"):
            call()
    rate = np.exp(X @ model.coef_ + model.intercept_)
    np.testing.assert_allclose(model.predict(X, offset=0), rate)
    np.testing.assert_allclose(model.predict(X, offset=np.log(0.5)), rate / 2)
    assert model.score(X, y, offset=np.log(0.5)) == pytest.approx(d2_tweedie_score(y, rate / 2, power=1))
    np.testing.assert_allclose(model.fit(X, y).predict(X), rate / 2, rtol=0.02)


def test_a_poisson_fold_that_trains_on_zeros_is_left_out():
    X, y = generate_data("poisson")
    y[12:48] = 0
    rows = np.arange(60)
    folds = [(rows[12:48], rows[:12]), (rows[:48], rows[48:]), (np.r_[:12, 48:60], rows[12:48])]
    model = PoissonRegressorHO(cv=folds).fit(X, y)
    assert model.cv_loss_ == PoissonRegressorHO(cv=folds[1:]).fit(X, y).cv_loss_
    np.testing.assert_array_equal(np.isnan(model.cv_predictions_), rows < 12)
    y[20] = 3
    with pytest.raises(ValueError, match=r"no fold of cv.*counts that are all 0"):
        PoissonRegressorHO(cv=folds[:1]).fit(X, y, np.arange(60) != 20)


def test_constant_columns_in_groups_raise_no_warning_of_numpy():
    X, y = G(120, 160, 0)
    X[:, ::5] = 1.0
    model = GroupLassoHO(feature_groups=np.arange(160) // 5).fit(X, y + X @ np.linspace(0, 0.3, 160))
    assert not model.coef_[::5].any()
