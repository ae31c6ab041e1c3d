"""Every estimator, with small data that suits it."""

import numpy as np
import pytest

import sparho

from .data import generate_target

#: The class and the kind of target, by the name that a test shows.
MODELS = {
    "lasso": ("LassoHO", "squared"),
    "net": ("ElasticNetHO", "squared"),
    "group": ("GroupLassoHO", "squared"),
    "multitask": ("MultiTaskLassoHO", "multitask"),
    "logistic": ("LogisticRegressionHO", "logistic"),
    "multinomial": ("LogisticRegressionHO", "multinomial"),
    "poisson": ("PoissonRegressorHO", "poisson"),
    "huber": ("HuberRegressorHO", "huber"),
    "negative binomial": ("NegativeBinomialRegressorHO", "negative binomial"),
    "gamma": ("GammaRegressorHO", "gamma"),
    "tweedie": ("TweedieRegressorHO", "tweedie"),
    "quantile": ("QuantileRegressorHO", "quantile"),
    "cox": ("CoxRegressionHO", "cox"),
}
every_model = pytest.mark.parametrize("name", MODELS)


#: For those whose predictions scale with y, the power of that scale by which their loss does.
DEGREES = dict(lasso=2, net=2, group=2, multitask=2, huber=2, quantile=1, tweedie=0.5, gamma=0)


def get_tuned_parameters(model):
    """What a fit has tuned beside α, as parameters."""
    keys = {"l1_ratio", "delta", "theta", "width"} & model.get_params().keys()
    return {key: getattr(model, f"{key}_") for key in keys}


def make(name, **options):
    if name == "cox":  # It has no intercept.
        options.pop("fit_intercept", None)
    return getattr(sparho, MODELS[name][0])(**options)


def generate_data(name, n=60, p=8, seed=0):
    """X holds integers from -2 to 2, so that every dtype stores it exactly."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (n, p)).astype(float)
    return X, generate_target(MODELS[name][1], X, rng)


def predict_response(model, X):
    """Probabilities for a classifier, and else predictions."""
    return getattr(model, "predict_proba", model.predict)(X)


def assert_same_model(a, b, rtol=1e-6):
    np.testing.assert_allclose(a.alpha_, b.alpha_, rtol=rtol)
    np.testing.assert_allclose(a.cv_loss_, b.cv_loss_, rtol=rtol)
    np.testing.assert_allclose(a.coef_, b.coef_, rtol=0, atol=rtol * np.abs(b.coef_).max())
    np.testing.assert_allclose(a.intercept_, b.intercept_, rtol=rtol, atol=rtol)
