"""Settings, ratios and selection shares of a factor's levels refer to its reference level."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support.estimators import MODELS, generate_data, make, predict_response

import sparho

LEVELS = ["east", "north", "south", "west"]


def draw_patients(smoker_rate=0.3):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(size=1000),
            "smoker": np.where(rng.random(1000) < smoker_rate, "yes", "no"),
            "region": rng.choice(LEVELS, 1000, p=[0.15, 0.2, 0.45, 0.2]),
        }
    )
    eta = X.age + 1.5 * (X.smoker == "yes") + X.region.map(dict(zip(LEVELS, [-1, 0, 1, 0], strict=True)))
    return X, rng.random(1000) < expit(eta - 1)


def compute_contrast(model, X, column, level, reference):
    """The difference in log odds, from predictions alone."""
    first, second = (
        model.decision_function(X[:1].assign(**{column: value}))[0] for value in (level, reference)
    )
    return first - second


def read_table(model):
    return pd.DataFrame(model.coef_table()).set_index("feature")


@pytest.mark.parametrize("smoker_rate", [0.3, 0.7])
@pytest.mark.parametrize(
    "options",
    [
        {"bounds": (None, {"smoker=yes": 0})},
        {"penalty_factor": {"smoker=yes": np.inf}},
        {"penalty_factor": {"smoker=yes": 1e6}, "alpha": 0.01},
        {"penalty_factor": {"smoker=yes": np.inf, "smoker=no": 1}},
        {"penalty_factor": [1, 2, np.inf, 1, 1, 1, 1]},
        {"bounds": (None, [9, 9, 0, 9, 9, 9, 9])},
        {"bounds": ({"smoker=no": -5}, {"smoker=yes": 0})},
        {"penalty_factor": [1, 1, np.inf, 1, 1, 1, 1]},
        {"penalty_factor": {"smoker=yes": np.inf}, "feature_groups": {}},
    ],
    ids=str,
)
def test_a_setting_on_a_level_applies_to_its_contrast(options, smoker_rate):
    X, y = draw_patients(smoker_rate)
    assert compute_contrast(sparho.LogisticRegressionHO(**options).fit(X, y), X, "smoker", "yes", "no") == 0


@pytest.mark.parametrize(
    "options", [{"positive": True}, {"bounds": ({"region": -0.2}, {"region": 0.5})}], ids=str
)
def test_bounded_levels_are_the_fit_to_treatment_contrasts(options):
    X, y = draw_patients()
    model = sparho.LogisticRegressionHO(alpha=0.003, reference={"region": "north"}, **options).fit(X, y)
    dummies = pd.get_dummies(X, dtype=float)
    factors = {"region_north": np.inf, "smoker_no": 1}
    if "bounds" in options:
        options = {"bounds": ([None] * 3 + [-0.2] * 4, [None] * 3 + [0.5] * 4)}
    expected = sparho.LogisticRegressionHO(alpha=0.003, penalty_factor=factors, **options).fit(dummies, y)
    np.testing.assert_allclose(model.decision_function(X), expected.decision_function(dummies), atol=1e-5)


@pytest.mark.parametrize("smoker_rate", [0.3, 0.7])
def test_a_factor_of_two_levels_has_the_selection_share_of_a_boolean(smoker_rate):
    X, y = draw_patients(smoker_rate)
    table = read_table(sparho.LogisticRegressionHO().fit(X, y))
    assert table.filter(like="smoker", axis=0).selection_share.tolist() == [1.0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0},
        {"feature_groups": {}},
        {"rule": "average"},
        {"variant": "relaxed"},
        {"alpha": 0.01},
    ],
    ids=str,
)
@pytest.mark.parametrize("reference", [None, {"region": "east", "smoker": " Yes"}], ids=str)
def test_ratios_are_against_the_reference(options, reference):
    X, y = draw_patients()
    model = sparho.LogisticRegressionHO(reference=reference, **options).fit(X, y)
    expected = {"region": "east", "smoker": "yes"} if reference else {"region": "south", "smoker": "no"}
    table = read_table(model).drop("age")
    assert len(table) == 4
    for name, row in table.iterrows():
        column, level = name.split("=")
        assert row.reference == f"{column}={expected[column]}"
        assert np.log(row.odds_ratio) == pytest.approx(
            compute_contrast(model, X, column, level, expected[column])
        )
    assert f"smoker={expected['smoker']}, region={expected['region']}" in model.summary()
    assert pickle.loads(pickle.dumps(model)).summary() == model.summary()


@pytest.mark.parametrize("name", [name for name in MODELS if name != "cox"])
def test_the_reference_does_not_change_predictions(name):
    numbers, y = generate_data(name, n=120, p=3)
    X = pd.DataFrame({"kind": pd.Categorical(numbers[:, 0]), "b": numbers[:, 1], "c": numbers[:, 2]})
    models = [make(name, reference={"kind": level}).fit(X, y) for level in (-2, 2)]
    assert not models[0].coef_[..., 0].any() and not models[1].coef_[..., 4].any()
    np.testing.assert_allclose(
        predict_response(models[0], X), predict_response(models[1], X), rtol=1e-9, atol=1e-12
    )


def test_a_declared_level_without_rows_changes_no_group_fit():
    X, y = draw_patients()
    declared = X.assign(region=pd.Categorical(X.region, ["arctic", *LEVELS]))
    model = sparho.LogisticRegressionHO(feature_groups={}, alpha=0.02)
    expected = model.fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.fit(declared, y).decision_function(declared), expected, atol=1e-6)
    assert model.coef_[0, 3] == 0


@pytest.mark.filterwarnings("ignore:.*not in the fit")
def test_levels_without_rows_do_not_take_the_effect_of_the_commonest():
    rng = np.random.default_rng(0)
    codes = np.where(rng.random(2000) < 0.1, 0, rng.integers(1, 1000, 2000))
    X = pd.DataFrame({"postcode": pd.Categorical(codes, range(1001))})
    model = sparho.LassoHO().fit(X, 2.0 * (codes == 0) + rng.normal(size=2000))
    np.testing.assert_allclose(
        model.predict(pd.DataFrame({"postcode": pd.Categorical([1000, 5000])})), 0, atol=0.1
    )


@pytest.mark.parametrize("smoker_rate", [0.3, 0.7])
def test_a_bound_on_all_features_keeps_a_factor_whichever_level_is_commonest(smoker_rate):
    X, y = draw_patients(smoker_rate)
    model = sparho.LogisticRegressionHO(positive=True).fit(X, y)
    assert compute_contrast(model, X, "smoker", "yes", "no") > 1 and model.coef_.min() == 0


def test_a_path_reports_the_same_contrasts():
    X, y = draw_patients()
    model = sparho.LogisticRegressionHO(reference={"region": "east"}).fit(X, y)
    path_model = model.path(X, y, 10).model()
    np.testing.assert_allclose(path_model.coef_, model.coef_, atol=0.01)
    np.testing.assert_allclose(path_model.intercept_, model.intercept_, atol=0.01)


def test_the_commonest_level_follows_the_weights():
    X, y = draw_patients()
    model = sparho.LogisticRegressionHO().fit(X, y, sample_weight=np.where(X.region == "east", 10, 1))
    assert set(read_table(model).filter(like="region", axis=0).reference) == {"region=east"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "north"}, "reference must be None or a dict"),
        ({"reference": {"town": "north"}}, "reference lists 'town'"),
        ({"reference": {"age": 1}}, "'age', but that column of X is not a factor"),
        ({"reference": {"region": "abroad"}}, "the level 'abroad'"),
        ({"reference": {"region": "arctic"}}, "'region=arctic', but no row of X has it"),
        (
            {"reference": {"smoker": "yes"}, "bounds": (None, {"smoker=yes": 0})},
            "that is the reference level",
        ),
    ],
    ids=str,
)
def test_invalid_references_are_rejected(options, message):
    X, y = draw_patients()
    X["region"] = pd.Categorical(X.region, ["arctic", *LEVELS])
    with pytest.raises(ValueError, match=message):
        sparho.LogisticRegressionHO(**options).fit(X, y)


@pytest.mark.parametrize(
    "options", [{"alpha": 0.0}, {"penalty_factor": {"ward": 0}}, {"alpha": 1e-9, "l1_ratio": 0}], ids=str
)
def test_a_factor_nested_in_the_strata(options):
    rng = np.random.default_rng(0)
    ward = rng.choice(list("abcde"), 800, p=[0.3, 0.1, 0.15, 0.25, 0.2])
    hospital = pd.Series(ward).map({"a": 0, "b": 0, "c": 1, "d": 1, "e": 2})
    y = np.column_stack(
        [rng.exponential(np.exp(hospital - (ward == "b") + 0.5 * (ward == "c"))), np.ones(800)]
    )
    model = sparho.CoxRegressionHO(**options).fit(pd.DataFrame({"ward": ward}), y, strata=hospital)
    table = read_table(model)
    assert table.index[~table.estimable].tolist() == ["ward=d", "ward=e"]
    assert table.hazard_ratio[~table.estimable].isna().all()
    assert "not estimable" in model.summary()
    for level, reference in [("b", "a"), ("c", "d")]:
        rows = np.isin(ward, [level, reference])
        expected = sparho.CoxRegressionHO(alpha=0.0).fit((ward[rows] == level)[:, None], y[rows])
        assert table.reference[f"ward={level}"] == f"ward={reference}"
        assert table.coefficient[f"ward={level}"] == pytest.approx(expected.coef_[0], abs=1e-4)
