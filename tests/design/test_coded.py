"""A tall frame is kept as codes, and gives what its matrix of indicators does."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sparho
from sparho._design import Coded, create_design
from sparho._design.coded import CodedDesign
from sparho._frames.reading import read_frame
from sparho._threads import SERIAL

N = 1500


def generate_policies(n=N, levels=(30, 2, 1, 12), seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": 1e6 + rng.normal(size=n), "flat": 0.3})
    for j, count in enumerate(levels):
        frame[f"f{j}"] = pd.Categorical(np.minimum(rng.geometric(4 / (count + 4), n), count))
    frame["bonus"] = rng.normal(size=n) * (rng.random(n) < 0.2)
    eta = 0.3 * (frame.age - 1e6) + rng.normal(size=levels[0] + 1)[frame.f0.to_numpy()] / 2 + frame.bonus / 3
    return frame, eta.to_numpy(), rng


@pytest.mark.parametrize("lanes", [1, 5, 8, 11])
@pytest.mark.parametrize("centre", [False, True])
def test_products_are_those_of_the_indicators(lanes, centre):
    frame, _, rng = generate_policies()
    weights = rng.integers(0, 3, N).astype(float)
    design = create_design(read_frame(frame)[0], centre, None, weights)
    assert isinstance(design, CodedDesign)
    X = pd.get_dummies(frame.f0).to_numpy(float)
    X = np.c_[frame.age, frame.flat, X, *(pd.get_dummies(frame[f]) for f in ("f1", "f2", "f3")), frame.bonus]
    Z, close = np.c_[X - design.shift, np.ones(N)], {"rtol": 1e-9, "atol": 1e-7}
    r, coef = rng.normal(size=(lanes, N)) * weights, rng.normal(size=(lanes, Z.shape[1]))
    design.correlate(r, out := np.empty(coef.shape), SERIAL)
    np.testing.assert_allclose(out, r @ Z, **close)
    np.testing.assert_allclose(design.compute_weighted_squares(np.abs(r)), np.abs(r) @ Z**2, **close)
    rows, y = rng.integers(N, size=700), rng.normal(size=(2, N))
    np.testing.assert_allclose(design.predict(rows, coef), coef @ Z[rows].T, **close)
    A = np.c_[Z, y.T][rows]
    np.testing.assert_allclose(
        design.compute_augmented_gram(rows, weights, y), A.T * weights[rows] @ A, **close
    )
    mean = np.average(X, axis=0, weights=weights) * centre
    spread = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))
    np.testing.assert_allclose(design.spread[:-1], spread, **close)


MODELS = {
    "lasso": (sparho.LassoHO, lambda eta, rng: eta + rng.normal(size=len(eta))),
    "targets": (sparho.LassoHO, lambda eta, rng: eta[:, None] + rng.normal(size=(len(eta), 2))),
    "tasks": (sparho.MultiTaskLassoHO, lambda eta, rng: eta[:, None] + rng.normal(size=(len(eta), 3))),
    "huber": (sparho.HuberRegressorHO, lambda eta, rng: eta + rng.standard_t(2, len(eta))),
    "poisson": (sparho.PoissonRegressorHO, lambda eta, rng: rng.poisson(np.exp(eta))),
    "logistic": (sparho.LogisticRegressionHO, lambda eta, rng: eta + rng.logistic(size=len(eta)) > 0),
    "classes": (sparho.LogisticRegressionHO, lambda eta, rng: np.digitize(eta + rng.normal(size=N), [-1, 1])),
}
OPTIONS = {
    "default": {},
    "standardize": {"standardize": True},
    "free": {"penalty_factor": {"age": 0, "f1": 0}},
    "positive": {"positive": True},
    "uncentred": {"fit_intercept": False, "standardize": True, "penalty_factor": {"age": np.inf}},
    "fixed": {"alpha": 0.003},
}


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.dear
def test_a_fit_is_that_on_a_sparse_matrix(name, option, monkeypatch):
    (estimator, draw), (frame, eta, rng) = MODELS[name], generate_policies()
    y, weights = draw(eta, rng), rng.integers(0, 4, N)
    frame.loc[weights == 0, "bonus"] = 1e9
    coded = estimator(**OPTIONS[option]).fit(frame, y, sample_weight=weights)
    monkeypatch.setattr(Coded, "is_tall", False)
    assert sparse.issparse(read_frame(frame)[0])
    plain = estimator(**OPTIONS[option]).fit(frame, y, sample_weight=weights)
    if option != "fixed":
        np.testing.assert_allclose(coded.cv_loss_, plain.cv_loss_, rtol=1e-3)
    kept = frame[weights > 0]
    ours, theirs = (getattr(model, "decision_function", model.predict)(kept) for model in (coded, plain))
    assert np.std(ours - theirs) < (1e-3 if option == "fixed" else 0.05) * np.std(theirs)


def test_a_scorer_and_a_splitter_take_codes():
    from sklearn.model_selection import GroupKFold

    frame, eta, rng = generate_policies()
    model = sparho.LogisticRegressionHO(scoring="roc_auc", cv=GroupKFold(3))
    model.fit(frame, eta + rng.logistic(size=N) > 0, groups=np.arange(N) // 10)
    assert -model.cv_loss_ > 0.6


def test_a_gap_names_its_column():
    frame, eta, _ = generate_policies()
    frame.loc[7, "bonus"] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*'bonus'"):
        sparho.LassoHO().fit(frame, eta)


def test_the_indicators_are_never_made():
    frame, eta, _ = generate_policies(100_000, (10,) * 40)
    sparho.LassoHO().fit(frame[:10_000], eta[:10_000])
    tracemalloc.start()
    sparho.LassoHO().fit(frame, eta)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * frame.size
