import copy
import io
import pickle
import pickletools
from dataclasses import fields
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut
from support import G
from support.estimators import MODELS, assert_same_model, every_model, generate_data, make, predict_response

import sparho
from sparho._estimators.serialization import PICKLE_FORMAT


@every_model
@pytest.mark.parametrize("options", [{}, {"alpha_by": np.arange(200) % 2}, {"rule": "1se"}], ids=list)
@pytest.mark.dear
def test_a_pickle_has_public_names_and_no_training_data(name, options):
    X, y = generate_data(name, n=100, p=200)
    X += np.random.default_rng(0).uniform(0, 0.01, X.shape)
    model = make(name, **options).fit(X, y)
    # Protocol 3 spells out each class beside its module.
    pickled = pickle.dumps(model, protocol=3)
    classes = {argument for op, argument, _ in pickletools.genops(pickled) if op.name == "GLOBAL"}
    ours = {argument for argument in classes if argument.startswith("sparho")}
    assert f"sparho {type(model).__name__}" in ours <= {f"sparho {public}" for public in sparho.__all__}
    assert not any(part.tobytes() in pickled for part in (X[0, :2], X[:2, 0], y))
    opened = pickle.loads(pickled)
    assert_same_model(opened, model, rtol=0)
    assert opened.summary() == model.summary()
    assert vars(opened).keys() == vars(model).keys() - {"cv_predictions_"}


def pickle_and_load(model):
    return pickle.loads(pickle.dumps(model))


def load_fixture(version):
    return pickle.loads((Path(__file__).parent / "pickles" / f"format{version}.pkl").read_bytes())


def collect_array_shapes(model):
    """Those of all arrays that pickling the model reaches."""
    shapes = set()

    class Spy(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray):
                shapes.add(value.shape)

    Spy(io.BytesIO()).dump(model)
    return shapes


@pytest.mark.parametrize(("name", "kind"), [*((name, name) for name in MODELS), ("lasso", "multitask")])
@pytest.mark.parametrize("cv", [5, LeaveOneOut()], ids=str)
def test_a_pickle_holds_nothing_for_each_row_unless_asked(name, kind, cv):
    model = make(name, cv=cv).fit(*generate_data(kind, n=41, p=4))
    predictions, table = model.cv_predictions_.copy(), model.cv_results_
    assert not any(41 in shape for shape in collect_array_shapes(model))
    opened = pickle_and_load(model)
    assert not hasattr(opened, "cv_predictions_") and ("fold0_loss" in opened.cv_results_) == (cv == 5)
    assert opened.summary() == model.summary() == pickle_and_load(opened).summary()
    np.testing.assert_equal(opened.cv_results_, {key: table[key] for key in opened.cv_results_})
    assert hasattr(opened, "mse_path_") == (cv == 5 and hasattr(model, "mse_path_"))
    whole = [
        copy.copy(model),
        copy.deepcopy(model),
        model,
        pickle_and_load(model.set_params(store_cv_predictions=True)),
    ]
    assert any(41 in shape for shape in collect_array_shapes(model))
    for twin in whole:
        np.testing.assert_array_equal(twin.cv_predictions_, predictions)
        np.testing.assert_equal(twin.cv_results_, table)
    assert not np.shares_memory(whole[1].coef_, model.coef_)


@pytest.mark.parametrize("form", [np.array, da.from_array])
def test_one_fold_with_one_weighted_row_is_enough_to_drop_the_losses_of_folds(form):
    X, y = G(30, 5, 0)
    for weightless, kept in [(4, True), (5, False)]:
        model = sparho.LassoHO().fit(form(X), y, np.arange(30) >= weightless)
        assert ("fold0_loss" in pickle_and_load(model).cv_results_) == kept


@pytest.mark.parametrize("duplicate", [pickle_and_load, copy.deepcopy])
def test_folds_from_a_generator_survive(duplicate):
    X, y = G(30, 6, 0)
    expected, model = sparho.LassoHO(cv=3).fit(X, y), sparho.LassoHO(cv=KFold(3).split(X))
    assert_same_model(duplicate(model).fit(X, y), expected)
    assert_same_model(model.fit(X, y), expected)
    assert_same_model(duplicate(sparho.LassoHO(cv=KFold(3).split(X)).fit(X, y)), expected)


def test_a_pickle_remembers_that_an_offset_is_needed():
    X, y = generate_data("poisson")
    with pytest.raises(ValueError, match="offset"):
        pickle_and_load(make("poisson").fit(X, y, offset=X[:, 0] / 10)).predict(X)


def test_format_1_opens_with_its_predictions_and_is_saved_without():
    for entry in load_fixture(1):
        model = entry["model"]
        assert len(model.cv_predictions_) == 30 and np.isfinite(model.cv_predictions_).all()
        assert clone(model).store_cv_predictions is False and "5 folds" in model.summary(target=0)
        again = pickle_and_load(model)
        assert not hasattr(again, "cv_predictions_")
        np.testing.assert_equal(again.cv_results_, model.cv_results_)
        np.testing.assert_array_equal(
            predict_response(again, entry["X"]), predict_response(model, entry["X"])
        )


def test_a_newer_format_is_refused():
    state = sparho.LassoHO().fit(*G(30, 5, 0)).__getstate__()
    assert state["_sparho_format"] == PICKLE_FORMAT
    with pytest.raises(ValueError, match="upgrade sparho"):
        sparho.LassoHO().__setstate__(state | {"_sparho_format": PICKLE_FORMAT + 1})


@pytest.mark.parametrize("version", range(1, PICKLE_FORMAT + 1))
def test_stored_pickles_open_whole_and_predict_the_same(version):
    entries = load_fixture(version)
    classes = {type(entry["model"]).__name__ for entry in entries}
    assert len(classes) == 7 if version == 1 else classes == {n for n in sparho.__all__ if n[-2:] == "HO"}
    for entry in entries:
        model = entry["model"]
        np.testing.assert_allclose(predict_response(model, entry["X"]), entry["response"], rtol=1e-12)
        assert all(hasattr(model, name) for name in entry["attributes"])
        for result in model._get_searches():
            for part in (result, *result.history):
                assert all(hasattr(part, field.name) for field in fields(part))
        assert type(model).__name__ in model.summary() and model.cv_results_["chosen"].any()
        assert np.isfinite(model.dual_gap_).all() == (model.variant != "mcp")


def test_a_format_2_model_still_treats_other_spellings_as_unseen():
    X = pd.DataFrame({"region": ["north", "south", "east"] * 20})
    model = sparho.LassoHO(alpha=0.01).fit(X, np.arange(60) % 3 == 0)
    old = sparho.LassoHO()
    old.__setstate__(model.__getstate__() | {"_sparho_format": 2})
    new_rows = pd.DataFrame({"region": ["North ", "abroad", "north"]})
    with pytest.warns(UserWarning, match="'North '"):
        predictions = pickle_and_load(old).predict(new_rows)
    np.testing.assert_allclose(predictions, [0, 0, 1], atol=0.05)
    np.testing.assert_allclose(old.to_sklearn().predict(new_rows), predictions)
