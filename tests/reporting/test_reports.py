"""What a fitted estimator says about its search."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error
from sklearn.model_selection import KFold, ShuffleSplit, cross_validate
from support import G
from support.estimators import every_model, generate_data, make, predict_response

import sparho
from sparho import ElasticNetHO, LassoHO
from sparho._reporting.convergence import REASONS

pytestmark = pytest.mark.filterwarnings("error")


def test_results_are_those_of_separate_fits_to_each_fold():
    X, y = G(60, 12, 0)
    model = LassoHO().fit(X, y)

    def folds_at(alpha):
        scores = cross_validate(
            Lasso(alpha, tol=1e-12), X, y, scoring="neg_mean_squared_error", return_estimator=True
        )
        return -scores["test_score"], scores["estimator"]

    row = pd.DataFrame(model.cv_results_).query("chosen").squeeze()
    losses, fits = folds_at(model.alpha_)
    used = np.array([fit.coef_ != 0 for fit in fits])
    assert (row.alpha, row.mean_loss) == (model.alpha_, model.cv_loss_)
    np.testing.assert_allclose(row.filter(like="fold").astype(float), losses, rtol=1e-3)
    assert row.std_error == pytest.approx(losses.std(ddof=1) / 5**0.5, rel=1e-2)
    assert row.support_size == pytest.approx(used.sum(axis=1).mean())
    np.testing.assert_allclose(model.selection_share_, used.mean(axis=0))
    expected = [fit.predict(X[rows]) for fit, (_, rows) in zip(fits, KFold().split(X), strict=True)]
    np.testing.assert_allclose(model.cv_predictions_, np.concatenate(expected), atol=1e-2)
    alpha, slope = model.cv_results_["alpha"][1], model.cv_results_["slope"][1]
    up, down = (folds_at(alpha * np.exp(step))[0].mean() for step in (1e-5, -1e-5))
    assert slope == pytest.approx((up - down) / 2e-5, rel=1e-2)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("net", mean_squared_error),
        ("multitask", mean_squared_error),
        ("logistic", log_loss),
        ("multinomial", log_loss),
        ("poisson", lambda y, mean: mean_poisson_deviance(y, mean) / 2),
    ],
)
def test_out_of_fold_predictions_give_the_validation_loss(name, metric):
    X, y = generate_data(name)
    model = make(name, standardize=True).fit(X, y)
    assert model.cv_predictions_.shape == predict_response(model, X).shape
    assert metric(y, model.cv_predictions_) == pytest.approx(model.cv_loss_, rel=1e-3)


@every_model
def test_what_users_of_lasso_cv_rely_on(name):
    model = make(name, random_state=0).fit(*generate_data(name))
    assert model.alpha_ in model.alphas_ and (np.diff(model.alphas_) < 0).all()
    assert model.n_iter_ == len(pd.DataFrame(model.cv_results_))
    assert 0 <= model.dual_gap_ < 1e-3 * model.cv_loss_
    if name not in ("lasso", "net", "group", "multitask"):
        assert not hasattr(model, "mse_path_")
    else:
        assert model.mse_path_.shape == (len(model.alphas_), 5)
        assert model.mse_path_[model.alphas_ == model.alpha_].mean() == pytest.approx(model.cv_loss_)


@every_model
def test_summary_names_the_selected_features(name):
    X, y = generate_data(name)
    names = ["<b>a</b>", "$b$", "c\nd", "{e}", *"wxy", "left out"]
    model = make(name, penalty_factor=[0, 0, 0, 0, 1, 1, 1, np.inf])
    text = model.fit(pd.DataFrame(X, columns=names), y).summary()
    for part in (
        "<b>a</b>",
        "$b$",
        "c\\nd",
        "{e}",
        "100%",
        f"{model.alpha_:.4g}",
        REASONS[model.search_result_.status],
    ):
        assert part in text
    assert repr(text) == text and "left out" not in text
    assert " more; " in model.summary(top=2) and " more; " not in text


def test_an_empty_model_on_one_fold():
    model = LassoHO(cv=ShuffleSplit(1, random_state=0)).fit(G(30, 5, 0)[0], np.ones(30))
    assert np.isnan(model.cv_results_["std_error"]).all()
    assert "0 of 5 features" in model.summary() and "nan" not in model.summary()


def test_a_tuned_ratio_is_a_column():
    model = ElasticNetHO().fit(*G(60, 12, 0))
    row = pd.DataFrame(model.cv_results_).query("chosen").squeeze()
    assert (row.alpha, row.l1_ratio) == pytest.approx((model.alpha_, model.l1_ratio_))


def test_the_one_standard_error_choice_is_marked():
    model = LassoHO(rule="1se").fit(*G(60, 12, 0))
    table = pd.DataFrame(model.cv_results_)
    assert table.alpha[table.chosen].item() == model.alpha_ > table.alpha[table.mean_loss.idxmin()]
    assert "one standard error" in model.summary()


@pytest.mark.parametrize("name", ["lasso", "net", "logistic"])
@pytest.mark.parametrize("alpha_by", ["feature", ["early"] * 4 + ["late"] * 36])
def test_many_penalties_are_reported_by_their_mean_and_effects(name, alpha_by):
    model = make(name, alpha_by=alpha_by).fit(*generate_data(name, p=40))
    row = pd.DataFrame(model.cv_results_).query("chosen").squeeze()
    assert row.mean_loss == model.cv_loss_
    assert row.alpha == pytest.approx(np.exp(np.log(model.alpha_).mean()))
    effects = model.alpha_effects_
    largest = str(max(effects, key=lambda name: abs(effects[name])))
    assert (largest if any(effects.values()) else "no evidence") in model.summary()


def test_each_target_reports_as_its_own_fit():
    X, Y = generate_data("multitask")
    model, alone = LassoHO().fit(X, Y), LassoHO().fit(X, Y[:, 2])
    table = pd.DataFrame(model.cv_results_)
    np.testing.assert_allclose(table.alpha[table.chosen], model.alpha_)
    np.testing.assert_allclose(table.alpha[table.target == 2], alone.cv_results_["alpha"])
    np.testing.assert_allclose(model.mse_path_[2], alone.mse_path_)
    assert model.summary(target=2) == alone.summary()
    assert "3 targets" in model.summary() and model.dual_gap_.shape == (3,)
    with pytest.raises(ValueError, match="target is 3"):
        model.summary(target=3)


def test_a_ratio_near_1_shows_its_distance_from_1():
    X, y = G(200, 1, 0, k=1)
    model = sparho.LogisticRegressionHO(alpha=0).fit(1e5 * X, y > 0)
    printed_ratio = float(model.summary().splitlines()[-1].split()[-1])
    assert printed_ratio - 1 == pytest.approx(model.coef_.item(), rel=0.05)


def test_a_converged_search_is_not_described_as_stopped():
    summary = LassoHO().fit(*G(50, 5, 0)).summary()
    assert "converged after" in summary and "stopped" not in summary


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LassoHO(foo=1), r"^LassoHO\(\) got an unexpected keyword argument 'foo'"),
        (lambda: LassoHO().fit([[1.0]]), r"^fit\(\) missing"),
        (lambda: LassoHO().summary(foo=1), r"^summary\(\) got"),
    ],
)
def test_a_wrong_call_names_no_private_class(call, message):
    with pytest.raises(TypeError, match=message):
        call()
