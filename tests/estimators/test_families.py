"""Gamma, Tweedie, negative binomial and quantile regression against other libraries."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn import linear_model, metrics
from support import G
from support.estimators import assert_same_model, generate_data

from sparho import (
    GammaRegressorHO,
    NegativeBinomialRegressorHO,
    PoissonRegressorHO,
    QuantileRegressorHO,
    TweedieRegressorHO,
)


@pytest.mark.parametrize("power", [1, 1 + 1e-9, 1.2, 1.9, 2 - 1e-9, 2])
def test_a_tweedie_ridge_is_scikit_learns(power):
    X, y = generate_data("gamma" if power > 1.95 else "tweedie", n=200)
    model, near = TweedieRegressorHO(power, l1_ratio=0).fit(X, y), round(power, 6)
    peer = linear_model.TweedieRegressor(
        power=near, link="log", alpha=model.alpha_, tol=1e-12, solver="newton-cholesky"
    )
    assert_allclose(model.predict(X), peer.fit(X, y).predict(X), rtol=1e-6)
    assert model.score(X, y) == pytest.approx(metrics.d2_tweedie_score(y, model.predict(X), power=near))
    assert model.cv_loss_ == pytest.approx(
        metrics.mean_tweedie_deviance(y, model.cv_predictions_, power=near) / 2
    )


@pytest.mark.parametrize(
    ("name", "model", "limit"),
    [
        ("gamma", GammaRegressorHO(), TweedieRegressorHO(2)),
        ("poisson", PoissonRegressorHO(), TweedieRegressorHO(1)),
        ("poisson", PoissonRegressorHO(), NegativeBinomialRegressorHO(1e12)),
    ],
)
def test_the_families_meet_at_their_limits(name, model, limit):
    X, y = generate_data(name)
    assert_same_model(model.fit(X, y), limit.fit(X, y))


@pytest.mark.parametrize("unit", [1e-30, 1e6, 1e30])
@pytest.mark.parametrize("power", [1.5, 2])
def test_the_unit_of_an_amount_moves_only_the_intercept(power, unit):
    X, y = generate_data("gamma" if power == 2 else "tweedie")
    plain, scaled = (TweedieRegressorHO(power).fit(X, y * c) for c in (1, unit))
    assert_allclose(scaled.predict(X), plain.predict(X) * unit, rtol=1e-5)


@pytest.mark.parametrize("model", [GammaRegressorHO(), TweedieRegressorHO()], ids=type)
def test_costs_over_six_decades(model):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1000, 10))
    model.fit(X, rng.gamma(2, np.exp(7 + 7 * X[:, 0])))
    assert_allclose(model.coef_, 7 * np.eye(10)[0], atol=0.3)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (GammaRegressorHO(), [1, 0] * 5, "above 0 for a Gamma model.*Tweedie"),
        (TweedieRegressorHO(2), [1, 0] * 5, "above 0"),
        (TweedieRegressorHO(), [1, -1] * 5, "Tweedie.*negative"),
        (TweedieRegressorHO(), [0] * 10, "0 in every row"),
        (TweedieRegressorHO(0.5), [1, 2] * 5, "power must be a number from 1 to 2"),
        (NegativeBinomialRegressorHO(), [1, -1] * 5, "negative binomial.*negative"),
        (NegativeBinomialRegressorHO(0), [1, 2] * 5, "theta"),
        (QuantileRegressorHO(1), [1, 2] * 5, "quantile must be a number between 0 and 1"),
        (QuantileRegressorHO(width=0), [1, 2] * 5, "width"),
    ],
)
def test_bad_input_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(10), y)


def generate_overdispersed(theta, n=3000):
    rng = np.random.default_rng(0)
    X, offset = rng.standard_normal((n, 4)), rng.standard_normal(n)
    return X, rng.poisson(rng.gamma(theta, np.exp(1 + X[:, 0] + offset) / theta)), offset


@pytest.mark.parametrize("theta", [0.2, 2, 20])
def test_theta_is_estimated(theta):
    X, y, offset = generate_overdispersed(theta)
    model = NegativeBinomialRegressorHO().fit(X, y, offset=offset)
    assert model.theta_ == pytest.approx(
        NegativeBinomialRegressorHO(alpha=0).fit(X, y, offset=offset).theta_, rel=0.03
    )
    assert_same_model(model, NegativeBinomialRegressorHO(model.theta_).fit(X, y, offset=offset))


def test_without_a_penalty_theta_and_the_coefficients_are_the_likeliest():
    X, y, offset = generate_overdispersed(2, n=300)

    def loss(point):
        theta, mean = np.exp(point[0]), np.exp(point[1] + X @ point[2:] + offset)
        return -stats.nbinom.logpmf(y, theta, theta / (theta + mean)).mean()

    model = NegativeBinomialRegressorHO(alpha=0).fit(X, y, offset=offset)
    best = optimize.minimize(loss, np.zeros(6), jac="3-point", options={"gtol": 1e-8}).x
    assert_allclose([np.log(model.theta_), model.intercept_, *model.coef_], best, atol=1e-5)


def test_counts_with_little_dispersion_get_poissons_model():
    X = G(300, 5, 0)[0]
    y = np.round(np.exp(1 + 0.5 * X[:, 0]))
    model = NegativeBinomialRegressorHO().fit(X, y)
    assert model.theta_ > 1e3
    assert_allclose(model.predict(X), PoissonRegressorHO().fit(X, y).predict(X), rtol=0.01)


TARGETS = {
    "gaussian": lambda signal, rng: signal + rng.standard_normal(len(signal)),
    "strong": lambda signal, rng: 1e6 * signal + 1e3 * rng.standard_normal(len(signal)),
    "heavy": lambda signal, rng: signal + rng.standard_cauchy(len(signal)),
    "mostly zeros": lambda signal, rng: np.maximum(signal + rng.standard_normal(len(signal)) - 1, 0),
    "counts": lambda signal, rng: rng.poisson(np.exp(signal / 3)),
}


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("shape", [(200, 8), (50, 80)])
@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.8])
@pytest.mark.parametrize("target", TARGETS)
def test_the_quantile_objective_is_within_one_percent_of_the_linear_programs(target, quantile, shape, tuned):
    X = G(*shape, 0)[0]
    y = TARGETS[target](X[:, :3].sum(axis=1), np.random.default_rng(1))
    model = QuantileRegressorHO(quantile, alpha=None if tuned else 0.003).fit(X, y)
    exact = linear_model.QuantileRegressor(quantile=quantile, alpha=model.alpha_).fit(X, y)
    found, least = (
        metrics.mean_pinball_loss(y, m.predict(X), alpha=quantile) + model.alpha_ * np.abs(m.coef_).sum()
        for m in (model, exact)
    )
    assert found <= 1.01 * least
    if tuned:
        assert model.cv_loss_ == pytest.approx(
            metrics.mean_pinball_loss(y, model.cv_predictions_, alpha=quantile)
        )


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_width_follows_the_unit_of_y(unit):
    X, y = G(100, 10, 0)
    plain, scaled = (QuantileRegressorHO(0.8).fit(X, c * (y + 5)) for c in (1, unit))
    assert scaled.width_ == pytest.approx(unit * plain.width_, rel=1e-3)
    assert_allclose(scaled.predict(X), unit * plain.predict(X), rtol=1e-3)


def test_a_quantile_without_noise_is_exact():
    X = G(100, 10, 0)[0]
    assert_allclose(QuantileRegressorHO(0.9).fit(X, X[:, 0]).predict(X), X[:, 0], atol=1e-6)


@pytest.mark.parametrize("alpha", [None, 1e-4])
def test_one_huge_y_does_not_move_a_quantile(alpha):
    X, y = G(1000, 5, 0, k=0)
    y += 100 * X[:, 0]
    y[3] = 999999
    assert np.mean(y <= QuantileRegressorHO(0.9, alpha=alpha).fit(X, y).predict(X)) == pytest.approx(
        0.9, abs=0.01
    )


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_in_a_mass_of_zeros_is_zero(quantile):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 6))
    y = rng.lognormal(7, 1, 3000) * (rng.random(3000) < 0.05 + 0.02 * (X[:, 0] > 0))
    model = QuantileRegressorHO(quantile).fit(X, y)
    assert not model.coef_.any() and abs(model.intercept_) < 1e-4


@pytest.mark.parametrize("group_effect", [0, 3])
def test_a_quantile_on_tied_counts_is_the_solution_of_the_linear_program(group_effect):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 20))
    X[:, 1] = X[:, 1] > 0
    y = rng.poisson(1.25 * np.exp(0.3 * X[:, 0])) + group_effect * X[:, 1]
    model = QuantileRegressorHO(0.05).fit(X, y)
    expected = linear_model.QuantileRegressor(quantile=0.05, alpha=model.alpha_).fit(X, y)
    np.testing.assert_array_equal(model.coef_ != 0, np.abs(expected.coef_) > 1e-9)
    np.testing.assert_allclose(model.predict(X), expected.predict(X), atol=1e-8)
    assert model.predict(X).min() == pytest.approx(0, abs=1e-12 * group_effect)
    assert model.path(X, y, 10).n_selected.max() == bool(group_effect)


def test_a_tied_quantile_of_a_tall_frame_has_no_features():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=300), "region": rng.choice(list("abcdefghijkl"), 300)})
    model = QuantileRegressorHO(0.05).fit(X, rng.poisson(np.exp(0.3 * X.age)))
    assert not model.coef_.any() and model.intercept_ == 0
