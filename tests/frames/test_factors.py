"""Columns of text and categories, and columns by name."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support import generate_target
from support.estimators import MODELS, assert_same_model, every_model, make, predict_response

from sparho import GroupLassoHO, LassoHO, LogisticRegressionHO
from sparho._frames.reading import read_frame

N = 240


def generate_frame(n_towns=4):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "region": rng.choice(["north", "east", "west"], N),
            "age": rng.standard_normal(N),
            "town": rng.choice([f"t{k:02}" for k in range(n_towns)], N),
            "smoker": rng.random(N) < 0.3,
            "noise": rng.integers(5, size=N),
        }
    )


def encode_dummies(X):
    parts = [pd.get_dummies(X[c], prefix=c, prefix_sep="=") if c in ("region", "town") else X[c] for c in X]
    return pd.concat(parts, axis=1).astype(float)


X = generate_frame()
y = 2.0 * (X.region == "north") + X.age + X.smoker + 0.3 * np.random.default_rng(1).standard_normal(N)
FORMS = {
    "pandas": lambda X: X,
    "objects": lambda X: X.astype(object),
    "categories": lambda X: X.astype({"region": "category", "town": "category"}),
    "ordered": lambda X: X.astype({"region": pd.CategoricalDtype(ordered=True)}),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "arrow dictionary": lambda X: FORMS["dictionary"](X).to_pandas(types_mapper=pd.ArrowDtype),
    "string views": lambda X: pl.from_pandas(X).to_arrow(compat_level=pl.CompatLevel.newest()),
    "polars": pl.from_pandas,
    "enum": lambda X: pl.from_pandas(X).cast(
        {"region": pl.Enum(sorted(set(X.region))), "town": pl.Categorical}
    ),
    "pyarrow": pa.Table.from_pandas,
    "dictionary": lambda X: pa.Table.from_pandas(X.astype({"region": "category", "town": "category"})),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@every_form
@pytest.mark.parametrize("n_towns", [4, 60])
def test_factors_are_their_indicators(form, n_towns):
    X = generate_frame(n_towns)
    matrix = read_frame(form(X))[0]
    assert sparse.issparse(matrix) == (n_towns == 60)
    assert_allclose(sparse.csr_array(matrix).toarray(), encode_dummies(X))
    model, reference = LassoHO(alpha=0.002).fit(form(X), y), LassoHO(alpha=0.002).fit(encode_dummies(X), y)
    assert_allclose(model.predict(form(X)), reference.predict(encode_dummies(X)), atol=1e-6)
    assert model.feature_names_in_.tolist() == list(X) and model.n_features_in_ == 5
    assert model.categories_["region"].tolist() == ["east", "north", "west"]
    assert {"age", "region=north"} <= set(model.coef_table()["feature"])


@every_model
def test_every_estimator_takes_them(name):
    target = generate_target(MODELS[name][1], encode_dummies(X).to_numpy(), np.random.default_rng(0))
    options = {"feature_groups": [0, 0, 0, 1, 2, 2, 2, 2, 3, 4]} if name == "group" else {}
    model, reference = make(name).fit(X, target), make(name, **options).fit(encode_dummies(X), target)
    # A constant can move between the intercept and a factor's levels.
    assert (model.alpha_, model.cv_loss_) == pytest.approx((reference.alpha_, reference.cv_loss_))
    assert_allclose(
        predict_response(pickle.loads(pickle.dumps(model)), X),
        predict_response(reference, encode_dummies(X)),
        atol=1e-6,
    )


@every_form
@pytest.mark.parametrize("n_towns", [4, 60])
def test_an_unseen_level_has_a_coefficient_of_0(form, n_towns):
    X = generate_frame(n_towns)
    model = GroupLassoHO(alpha=1e-4).fit(X, y)
    encoded = encode_dummies(X)
    encoded.iloc[::2, :3] = 0.0
    new = X.assign(region=np.where(np.arange(N) % 2, X.region, "south"))
    with pytest.warns(UserWarning, match="not in the fit: 'south'"):
        assert_allclose(model.predict(form(new)), encoded @ model.coef_ + model.intercept_)


def test_categorical_codes_are_a_factor():
    codes = X.region.map({"north": 31, "east": 10, "west": 75})
    model = LassoHO().fit(X.assign(region=codes.astype("category")), y)
    assert_same_model(model, LassoHO().fit(X, y))
    assert_allclose(model.predict(X.assign(region=codes * 1.0)), LassoHO().fit(X, y).predict(X))
    ordered = X.assign(region=pd.Categorical(codes, ordered=True))
    assert_same_model(LassoHO().fit(ordered, y), model)


def test_bins_decimals_and_unnamed_columns():
    binned = X.assign(age=pd.cut(X.age, 3), noise=X.noise.map(Decimal)).set_axis(range(5), axis=1)
    model = LassoHO(alpha=1e-3, penalty_factor={1: 0}).fit(binned, y)
    assert list(model.categories_) == [0, 1, 2] and "x1=(" in model.summary()
    assert model.score(binned, y) > 0.7


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_predict_needs_only_the_used_columns_in_any_order(form):
    model = LassoHO(penalty_factor={"noise": np.inf, "town": np.inf}).fit(X, y)
    new = X[["smoker", "age", "region"]].assign(noise=np.nan, seen=datetime.datetime(2020, 1, 1))
    assert_allclose(model.predict(form(new)), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks 1 column.*'age'"):
        model.predict(form(new.drop(columns="age")))
    assert_allclose(LassoHO(alpha=99).fit(X, y).predict(form(new[["seen"]])), y.mean())


def test_repeated_names_are_matched_only_in_their_order():
    twice = X[["age", "noise", "smoker"]].set_axis(["a", "a", "b"], axis=1)
    model = LassoHO().fit(twice, y)
    assert_allclose(model.predict(twice), twice.to_numpy(float) @ model.coef_ + model.intercept_)
    with pytest.raises(ValueError, match="several columns are named 'a'"):
        model.predict(twice.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("setting", "given", "each"),
    [
        ("penalty_factor", {"age": 0, "town": 2}, [1, 1, 1, 0, 2, 2, 2, 2, 1, 1]),
        ("penalty_factor", {"region=east": 3, "region": 2}, [3, 2, 2, 1, 1, 1, 1, 1, 1, 1]),
        ("penalty_factor", np.array([1, 0, 2, 1, 1]), [1, 1, 1, 0, 2, 2, 2, 2, 1, 1]),
        ("feature_groups", {}, [0, 0, 0, 1, 2, 2, 2, 2, 3, 4]),
        ("feature_groups", {"age": 0, "smoker": 0}, [0, 0, 0, 1, 2, 2, 2, 2, 1, 3]),
        ("feature_groups", list("abaxx"), [0, 0, 0, 1, 0, 0, 0, 0, 2, 2]),
        ("feature_groups", [["region", "town"], [1], ["smoker", "noise"]], [0, 0, 0, 1, 0, 0, 0, 0, 2, 2]),
        (
            "alpha_by",
            {"town": "place", "region": "place"},
            ["place"] * 3 + ["other"] + ["place"] * 4 + ["other"] * 2,
        ),
    ],
)
def test_settings_by_column(setting, given, each):
    labels = y > 1
    model = LogisticRegressionHO(**{setting: given}).fit(X, labels)
    assert_same_model(
        model, LogisticRegressionHO(**{setting: each}).fit(encode_dummies(X), labels), rtol=1e-4
    )


def test_an_unpenalised_factor_is_measured_against_its_commonest_level():
    weights = (X.region != "east") * 1.0
    model = LassoHO(penalty_factor=(factors := {"region": 0}), alpha=99).fit(X, y, weights)
    means, commonest = y.groupby(X.region).mean(), X.region[weights > 0].mode()[0]
    assert_allclose(model.coef_[:3], (means - means[commonest]) * [0, 1, 1], atol=1e-6)
    assert model.predict(X[:1].assign(region="south")) == pytest.approx(means[commonest])
    factors.clear()
    assert model.coef_table()["unpenalised"].tolist() == [True]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", ["lasso", "poisson"])
def test_every_route_picks_the_same_of_tied_solutions(name, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"sex": rng.choice(["F", "M"], 500), "region": rng.choice(list("ensw"), 500)})
    y = rng.poisson(np.exp(0.6 * (X.sex == "M") + X.region.map(dict(e=-0.5, n=-0.2, s=0.2, w=0.5))))
    tuned = make(name).fit(X, y)
    for other in (
        make(name, alpha=tuned.alpha_).fit(X, y),
        make(name).path(X, y, [1, tuned.alpha_]).model(1),
    ):
        assert_allclose(other.coef_, tuned.coef_, atol=1e-4)
    plain = make(name, alpha=tuned.alpha_).fit(pd.get_dummies(X), y)
    assert_allclose(tuned.predict(X), plain.predict(pd.get_dummies(X)), rtol=1e-4)
    assert np.abs(tuned.coef_).sum() == pytest.approx(np.abs(plain.coef_).sum(), rel=1e-4)


def test_a_series_may_name_the_levels():
    factors = pd.Series(np.arange(10.0), encode_dummies(X).columns)
    assert_same_model(*(LassoHO(penalty_factor=f).fit(X, y) for f in (factors[::-1], factors.to_numpy())))


def test_repeated_names_beside_a_factor():
    twice = X.set_axis(["region", "a", "town", "a", "a"], axis=1)
    assert_allclose(LassoHO().fit(twice, y).predict(twice), LassoHO().fit(X, y).predict(X))


def test_bins_that_cannot_match_are_not_passed_over():
    model = LassoHO().fit(X.assign(age=pd.cut(X.age, 3)), y)
    with pytest.raises(ValueError, match="'age' of X had levels such as"):
        model.predict(X)
    with pytest.warns(UserWarning, match="'age' of X has levels that were not in the fit"):
        model.predict(X.assign(age=pd.cut(X.age, 4)))


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (LassoHO(penalty_factor={"agee": 0}), X, "penalty_factor lists 'agee'"),
        (LassoHO(alpha_by={"agee": 0}), X, "alpha_by lists 'agee'"),
        (GroupLassoHO(feature_groups={"agee": 0}), X, "feature_groups lists 'agee'"),
        (LassoHO(penalty_factor={"age": 0}), np.ones((N, 2)), "X has no column names"),
        (LassoHO(penalty_factor={"town=x": 0}), X, "no row of X has that level"),
        (LassoHO(penalty_factor={1: 0}), X.set_axis(range(1, 6), axis=1), r"astype\(str\)"),
        (LassoHO(), X.assign(mail=[f"a{k}@b" for k in range(N)]), "'mail' of X .* like an identifier"),
        (LassoHO(), X.assign(start=pd.date_range("2020", periods=N).astype(str)), "'start' of X holds dates"),
        (LassoHO(), X.assign(start=pd.Period("2020")), "'start' of X holds dates"),
        (LassoHO(), X.assign(dose=["0.5", "1.5%", "n/a"] * (N // 3)), "'dose' of X is text that looks like"),
        (LassoHO(penalty_factor=[1, 1]), X, "5 columns.*10 features"),
        (LassoHO(), X.assign(town=X.town.where(X.age > 0)), "missing values.* column 'town'"),
        (LassoHO(), pl.from_pandas(X.assign(age=X.age.where(X.age > 0))), "NaN.*column 'age'"),
        (LassoHO(), X.assign(age=X.age.astype(str)), "'age' of X is text that looks like numbers"),
        (LassoHO(), X.assign(town=["a"] * (N - 1) + [1]), "'town' of X mixes text"),
        *(
            (LassoHO(), form(X.assign(start=pd.Timestamp("2020"))), "'start' of X holds dates.*days since")
            for form in (pd.DataFrame, pl.from_pandas, pa.Table.from_pandas)
        ),
        (LassoHO(), X.assign(start=datetime.date(2020, 1, 1)), "'start' of X holds dates"),
    ],
)
def test_the_cause_is_named(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (encode_dummies(X).to_numpy(), "X must be one"),
        (X.assign(region=1), "'region' of X had levels such as 'east'"),
        (X.assign(age="old"), "'age' of X must hold numbers"),
    ],
)
def test_new_rows_of_another_kind_are_refused(new, message):
    with pytest.raises((ValueError, TypeError), match=message):
        LassoHO().fit(X, y).predict(new)


@pytest.mark.parametrize("name", ["lasso", "logistic", "multinomial", "poisson", "cox"])
@pytest.mark.parametrize("unused_count", [1, 4, 30])
@pytest.mark.parametrize("standardize", [False, True])
def test_declared_levels_without_rows_change_no_prediction(name, unused_count, standardize):
    """The three counts give a dense, a coded and a sparse design."""
    text = X[["region", "town"]]
    target = generate_target(MODELS[name][1], encode_dummies(text).to_numpy(), np.random.default_rng(0))
    levels = [*(f"unused{k}" for k in range(unused_count)), "west", "north", "east"]
    declared = text.astype({"region": pd.CategoricalDtype(levels)})
    model = make(name, alpha=0.005, standardize=standardize).fit(declared, target)
    assert not model.coef_[..., :unused_count].any()
    expected = make(name, alpha=0.005, standardize=standardize).fit(text, target)
    assert_allclose(predict_response(model, text), predict_response(expected, text), atol=1e-4)
