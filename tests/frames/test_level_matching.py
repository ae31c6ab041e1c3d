"""Which level a value denotes, in fits, predictions, settings, strata and exported models."""

import pickle
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from support.frames import every_frame_type
from support.survival import generate_cohort

from sparho import CoxRegressionHO, LassoHO
from sparho._frames.features import Features

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EFFECTS = {"north": 1.0, "São Paulo": 3.0, "west": -2.0, "east": 6.0}
SPELLINGS = {
    "north ": "north",
    "\tnorth": "north",
    "north\x00\u200b": "north",
    "\ufeffnorth": "north",
    "ｎｏｒｔｈ": "north",
    unicodedata.normalize("NFD", "São Paulo"): "São Paulo",
    "São\u00a0 Paulo": "São Paulo",
}
CASE_VARIANTS = {"North": "north", " SÃO PAULO": "São Paulo"}


def make_data(effects=EFFECTS):
    """Without noise, so that the right prediction is the level's effect."""
    regions = np.resize(list(effects), 120)
    return pd.DataFrame({"region": regions}), np.array([effects[region] for region in regions])


def fit_exactly(X, y):
    return LassoHO(alpha=1e-9).fit(X, y)


def get_predictors(model):
    return model, pickle.loads(pickle.dumps(model.to_sklearn()))


@every_frame_type
def test_predict_finds_other_spellings(convert):
    spellings = SPELLINGS | CASE_VARIANTS
    new = convert(pd.DataFrame({"region": list(spellings)}))
    expected = [EFFECTS[level] for level in spellings.values()]
    assert_allclose(fit_exactly(*make_data()).predict(new), expected, atol=1e-5)


@pytest.mark.parametrize("convert", [pd.DataFrame, pd.DataFrame.convert_dtypes, pl.from_pandas, pa.table])
def test_the_exported_model_finds_other_spellings(convert):
    spellings = SPELLINGS | CASE_VARIANTS
    new = convert(pd.DataFrame({"region": list(spellings)}))
    expected = [EFFECTS[level] for level in spellings.values()]
    assert_allclose(fit_exactly(*make_data()).to_sklearn().predict(new), expected, atol=1e-5)


@every_frame_type
def test_spellings_are_one_level_at_fit(convert):
    X, y = make_data({spelling: EFFECTS[level] for spelling, level in SPELLINGS.items()} | EFFECTS)
    model = fit_exactly(convert(X), y)
    assert model.categories_["region"].tolist() == sorted(EFFECTS)
    assert_allclose(model.predict(convert(X)), y, atol=1e-5)


@every_frame_type
def test_levels_that_differ_in_case_stay_separate_with_a_warning(convert):
    X, y = make_data({"AA": 1.0, "Aa": 2.0, "b": 4.0})
    with pytest.warns(UserWarning, match="'region' of X .* only in case.*'AA' and 'Aa'"):
        model = fit_exactly(convert(X), y)
    for predictor in get_predictors(model):
        assert_allclose(predictor.predict(pd.DataFrame({"region": ["Aa ", "AA", "B"]})), [2, 1, 4], atol=1e-5)
    ambiguous = pd.DataFrame({"region": ["aa"]})
    with pytest.warns(UserWarning, match="not in the fit: 'aa'"):
        assert model.predict(ambiguous) == model.intercept_ == model.to_sklearn().predict(ambiguous)
    assert len(fit_exactly(X.astype("category"), y).coef_) == 3


def test_a_stored_model_keeps_levels_that_are_spellings_of_each_other():
    model = fit_exactly(*make_data())
    levels = ["North", "north", "north ", "west"]
    model.categories_ = {"region": np.array(levels, object)}
    model.coef_ = np.array([1.0, 2.0, 3.0, 4.0])
    for predictor in get_predictors(model):
        assert_allclose(predictor.predict(pd.DataFrame({"region": levels})), model.coef_ + model.intercept_)


@every_frame_type
def test_an_unseen_level_is_predicted_with_a_warning(convert):
    model = fit_exactly(*make_data())
    new = convert(pd.DataFrame({"region": ["south", "west", "south"]}))
    with pytest.warns(UserWarning, match=r"'region'.*'south' \(2 rows\).*coefficient of 0") as caught:
        assert_allclose(model.predict(new), [model.intercept_, -2, model.intercept_], atol=1e-5)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "new",
    [
        *(
            pd.DataFrame({"region": ["west", None]}, dtype=dtype)
            for dtype in (object, "str", "string", "category")
        ),
        pd.DataFrame({"region": [np.nan]}),
        pl.DataFrame({"region": ["west", None]}),
        pl.DataFrame({"region": [None]}),
        pa.table({"region": [None]}),
    ],
)
def test_a_missing_level_is_an_error_in_the_exported_model_too(new):
    for predictor in get_predictors(fit_exactly(*make_data())):
        with pytest.raises(ValueError, match=r"NaN.*'region'|'region'.*NaN"):
            predictor.predict(new)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_the_exported_model_ignores_the_global_transform_output(output):
    X, y = make_data()
    X["dose"] = np.linspace(0, 1, len(X))
    model = fit_exactly(X, y + X.dose)
    exported_before = model.to_sklearn()
    with config_context(transform_output=output):
        for exported in (exported_before, model.to_sklearn()):
            assert_allclose(exported.predict(X), y + X.dose, atol=1e-5)


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.Table.from_pandas])
@pytest.mark.parametrize("labels", [[1, 2, 3, 4], [4.5, 2.0, 3.0, 1.0]])
def test_numbered_bins_are_a_factor(convert, labels):
    age = np.linspace(1, 79, 120)
    X = pd.DataFrame({"band": pd.cut(age, [0, 20, 40, 60, 80], labels=labels)})
    y = np.array([0.0, 5.0, -3.0, 1.0])[(age // 20).astype(int)]
    model = fit_exactly(convert(X), y)
    assert model.categories_["band"].tolist() == labels
    for predictor in get_predictors(model):
        assert_allclose(predictor.predict(convert(X)), y, atol=1e-5)
        assert_allclose(predictor.predict(X.astype(float)), y, atol=1e-5)


def test_declared_levels_may_mix_numbers_and_text():
    X = pd.DataFrame({"claims": pd.Categorical([1, 2, "3+"] * 10)})
    y = [0.0, 5.0, -3.0] * 10
    for predictor in get_predictors(fit_exactly(X, y)):
        assert_allclose(predictor.predict(X), y, atol=1e-5)


def test_a_model_of_a_number_reads_a_categorical_as_its_values():
    X = pd.DataFrame({"band": np.resize([1, 2, 5], 30)})
    model = fit_exactly(X, 2.0 * X.band)
    assert_allclose(model.predict(X.astype(pd.CategoricalDtype([5, 2, 1], ordered=True))), 2 * X.band)


DECLARED = ["west", "south", "north", "São Paulo", "east"]


def declare_in_pandas(X):
    return X.astype(pd.CategoricalDtype(DECLARED))


def declare_in_polars(X):
    return pl.from_pandas(X).cast(pl.Enum(DECLARED))


@pytest.mark.parametrize(
    "declare",
    [
        declare_in_pandas,
        declare_in_polars,
        lambda X: pa.table(declare_in_polars(X)),
        lambda X: pa.table(declare_in_polars(X)).to_pandas(types_mapper=pd.ArrowDtype),
        lambda X: pa.RecordBatch.from_pandas(declare_in_pandas(X)),
    ],
)
def test_declared_levels_fix_the_layout(declare):
    X, y = make_data()
    model = LassoHO(alpha=1e-9, penalty_factor={"region=south": 2}).fit(declare(X), y)
    assert model.categories_["region"].tolist() == DECLARED
    assert model.coef_[1] == 0
    assert_allclose(np.delete(model.coef_, 1) + model.intercept_, [-2, 1, 3, 6], atol=1e-5)
    assert model.predict(declare(pd.DataFrame({"region": ["south"]}))) == model.intercept_


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
def test_a_polars_categorical_declares_no_order(convert):
    X, y = make_data()
    model = fit_exactly(convert(pl.from_pandas(X).cast(pl.Categorical)), y)
    assert model.categories_["region"].tolist() == sorted(EFFECTS)


def test_arrow_chunks_may_have_different_dictionaries():
    X, y = make_data()
    chunks = [pa.array(X.region[rows].tolist()).dictionary_encode() for rows in (slice(2), slice(2, None))]
    model = fit_exactly(pa.table({"region": pa.chunked_array(chunks)}), y)
    assert_allclose(model.predict(X), y, atol=1e-5)


def test_settings_find_other_spellings():
    X, y = make_data()
    by_position = LassoHO(alpha=0.05, penalty_factor=[1, 1, 4, 1]).fit(X, y)
    series = pd.Series([4, 1, 1, 1], ["region=NORTH", "region=são paulo", "region=west ", "region=east"])
    for penalty_factor in ({"region=North ": 4}, series):
        model = LassoHO(alpha=0.05, penalty_factor=penalty_factor).fit(X, y)
        assert_allclose(model.predict(X), by_position.predict(X))
    features = Features.of(by_position)
    assert [features.find_level(0, level) for level in ("North ", "east", "south", 1, [])] == [
        2,
        1,
        None,
        None,
        None,
    ]


@pytest.mark.parametrize("convert", [list, np.array, pd.Series, pl.Series])
def test_strata_are_identified_as_levels_are(convert):
    X, y = generate_cohort()
    expected = CoxRegressionHO(alpha=0.01).fit(X, y, strata=[0, 0, 1] * 40)
    model = CoxRegressionHO(alpha=0.01).fit(X, y, strata=convert(["north ", "north", "west"] * 40))
    assert model.strata_ == ["north", "west"]
    assert_array_equal(
        model.predict_survival_function(X[:2], [1.0], strata=[" West", "NORTH"]),
        expected.predict_survival_function(X[:2], [1.0], strata=[1, 0]),
    )
    with pytest.warns(UserWarning, match="strata .* only in case"):
        model.fit(X, y, strata=convert(["North", "north", "west"] * 40))
