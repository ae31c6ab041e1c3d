"""Folds in every form."""

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as ms
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import G
from support.estimators import MODELS, assert_same_model, generate_data, make

import sparho
from sparho._criteria.folds import create_k_folds, find_validation_folds

GROUPS = np.arange(60) % 12


@pytest.mark.filterwarnings("ignore:The least populated class")
@given(st.lists(st.integers(0, 3), min_size=25, max_size=60), st.integers(2, 6))
def test_default_folds_are_those_of_scikit_learn(labels, k):
    y = np.array(labels)
    for splitter, classes in ((ms.KFold(k), None), (ms.StratifiedKFold(k), y)):
        np.testing.assert_equal(create_k_folds(len(y), k, classes=classes), list(splitter.split(y, y)))


@pytest.mark.parametrize(
    "name", [name for name in MODELS if name not in ("cox", "poisson", "negative binomial", "tweedie")]
)
def test_an_integer_means_the_usual_splitter(name):
    X, y = generate_data(name)
    classifier = sklearn.base.is_classifier(make(name))
    plain, grouped = (
        (ms.StratifiedKFold, ms.StratifiedGroupKFold) if classifier else (ms.KFold, ms.GroupKFold)
    )
    assert_same_model(make(name, cv=4).fit(X, y), make(name, cv=plain(4)).fit(X, y), rtol=0)
    listed = make(name, cv=list(grouped(4).split(X, y, GROUPS))).fit(X, y)
    assert_same_model(make(name, cv=4).fit(X, y, groups=GROUPS), listed, rtol=0)


@pytest.mark.parametrize(
    "splitter", [ms.TimeSeriesSplit(3), ms.ShuffleSplit(4, test_size=0.4, random_state=0)]
)
@pytest.mark.parametrize("name", ["lasso", "logistic"])
def test_masks_generators_and_splitters_equal_index_arrays(name, splitter):
    X, y = generate_data(name)
    folds, rows = list(splitter.split(X)), np.arange(60)
    plain = make(name, cv=folds).fit(X, y)
    masks = [(np.isin(rows, train), np.isin(rows, test)) for train, test in folds]
    for cv in (splitter, splitter.split(X), masks, [(a.tolist(), b.tolist()) for a, b in folds]):
        assert_same_model(make(name, cv=cv).fit(X, y), plain)
    held_out = np.isin(rows, np.concatenate([test for _, test in folds]))
    np.testing.assert_array_equal(np.isfinite(plain.cv_predictions_).reshape(60, -1).all(axis=1), held_out)


def test_a_spent_generator_is_refused():
    X, y = G(30, 6, 0)
    model = sparho.LassoHO(cv=ms.KFold(3).split(X)).fit(X, y)
    with pytest.raises(ValueError, match="generator can be used only once"):
        model.fit(X, y)


def test_groups_are_never_ignored_in_silence():
    X, y = G(60, 6, 0)
    for cv in (ms.KFold(3), list(ms.KFold(3).split(X))):
        with pytest.warns(UserWarning, match="groups.*ignored"):
            sparho.LassoHO(cv=cv).fit(X, y, groups=GROUPS)


def test_one_group_cannot_be_held_out():
    with pytest.raises(ValueError, match="only one label"):
        sparho.LassoHO().fit(*G(60, 6, 0), groups=np.zeros(60))


@pytest.mark.filterwarnings("error", "ignore:groups has only one label")
@pytest.mark.parametrize("name", ["lasso", "logistic"])
@pytest.mark.parametrize(("n_sites", "cv", "n_folds"), [(4, 5, 3), (2, 5, 5), (4, ms.KFold(4), 4)])
def test_routed_groups_break_no_nested_fit(name, n_sites, cv, n_folds):
    options = dict(
        cv=ms.LeaveOneGroupOut(), params={"groups": np.arange(60) % n_sites}, return_estimator=True
    )
    with sklearn.config_context(enable_metadata_routing=True):
        outer = ms.cross_validate(make(name, cv=cv), *generate_data(name), **options)
    assert all(f"{n_folds} folds" in model.summary() for model in outer["estimator"])


@pytest.mark.parametrize("name", ["lasso", "logistic", "poisson"])
@pytest.mark.parametrize("cv", [3, ms.LeaveOneGroupOut()])
def test_groups_are_routed(name, cv):
    X, y = generate_data(name)
    pipeline = make_pipeline(StandardScaler(), make(name, cv=cv))
    with sklearn.config_context(enable_metadata_routing=True):
        outer = ms.cross_validate(
            pipeline,
            X,
            y,
            cv=ms.GroupKFold(2),
            params={"groups": GROUPS},
            return_estimator=True,
            return_indices=True,
        )
    rows = outer["indices"]["train"][0]
    direct = make(name, cv=cv).fit(StandardScaler().fit_transform(X[rows]), y[rows], groups=GROUPS[rows])
    assert_same_model(outer["estimator"][0][-1], direct)


def test_weights_are_routed_on_request():
    (X, y), weights = G(60, 6, 0), np.linspace(0.1, 3, 60)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(sparho.LassoHO().set_fit_request(sample_weight=True))
        pipeline.fit(X, y, sample_weight=weights)
    assert_same_model(pipeline[-1], sparho.LassoHO().fit(X, y, weights))


@pytest.mark.parametrize("standardize", [False, True])
def test_leave_one_out_learns_nothing_from_the_row_left_out(standardize):
    X, y = G(20, 200, 0, k=0)
    model = sparho.LassoHO(cv=ms.LeaveOneOut(), standardize=standardize).fit(X, y)
    peer = make_pipeline(StandardScaler(with_std=standardize), Lasso(model.alpha_, tol=1e-8, max_iter=10**6))
    honest = np.mean((ms.cross_val_predict(peer, X, y, cv=ms.LeaveOneOut()) - y) ** 2)
    assert model.cv_loss_ == pytest.approx(honest, rel=1e-2)
    assert standardize or model.cv_loss_ == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("cv", [10**6, ms.LeaveOneOut()], ids=str)
def test_folds_too_large_for_memory_are_refused_before_they_are_made(cv):
    with pytest.raises(MemoryError, match="fewer folds"):
        sparho.LassoHO(cv=cv).fit(*G(10**6, 1, 0))


@given(st.integers(2, 40), st.integers(0, 100))
def test_a_row_knows_its_fold_without_the_others(k, spare):
    for fold, (_, rows) in enumerate(ms.KFold(k).split(np.empty(k + spare))):
        assert (find_validation_folds(rows, k + spare, k) == fold).all()
