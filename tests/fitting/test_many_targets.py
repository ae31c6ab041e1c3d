"""A 2-D y against one fit for each of its columns."""

import pickle
import threading
import time
import warnings
from multiprocessing.dummy import DummyProcess

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from threadpoolctl import threadpool_info, threadpool_limits

from sparho import ElasticNetHO, LassoHO
from sparho._design.dense import DenseDesign
from sparho._fitting import fit, many_targets

WIDE, TALL = (40, 150), (300, 12)


def generate_targets(shape, n_targets=4):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape) + 3
    coef = rng.standard_normal((shape[1], n_targets)) * (rng.random((shape[1], n_targets)) < 4 / shape[1])
    return X, (X @ coef + rng.standard_normal((shape[0], n_targets))) * np.geomspace(1e-2, 1e2, n_targets)


def assert_equals_loop(model, X, Y, **arguments):
    joint = clone(model).fit(X, Y, **arguments)
    assert joint.coef_.shape == (Y.shape[1], X.shape[1])
    for k, y in enumerate(Y.T):
        alone, close = clone(model).fit(X, y, **arguments), dict(rtol=1e-5, atol=1e-6 * y.std())
        for name in ("alpha_", "l1_ratio_", "coef_", "intercept_", "cv_loss_", "n_iter_"):
            np.testing.assert_allclose(getattr(joint, name)[k], getattr(alone, name), **close, err_msg=name)
        np.testing.assert_allclose(joint.cv_predictions_[:, k], alone.cv_predictions_, **close)
        np.testing.assert_allclose(joint.predict(X)[:, k], alone.predict(X), **close)
    assert vars(joint).keys() == vars(alone).keys()


def record_calls(monkeypatch, owner, name, note=lambda *arguments: arguments):
    calls, original = [], getattr(owner, name)

    def recorded(*arguments):
        calls.append(note(*arguments))
        return original(*arguments)

    monkeypatch.setattr(owner, name, recorded)
    return calls


@pytest.mark.parametrize("shape", [WIDE, TALL])
@pytest.mark.parametrize(
    "model",
    [
        LassoHO(),
        LassoHO(fit_intercept=False, positive=True),
        LassoHO(standardize=True, rule="1se", cv=TimeSeriesSplit(3)),
        ElasticNetHO(),
        ElasticNetHO(l1_ratio=0.5, n_jobs=2),
    ],
    ids=repr,
)
def test_each_column_gets_the_model_it_would_get_alone(model, shape):
    assert_equals_loop(model, *generate_targets(shape))


@pytest.mark.parametrize("shape", [WIDE, TALL])
def test_sparse_design_with_weights_groups_and_blocks(shape):
    X, Y = generate_targets(shape)
    rows = np.arange(len(X))
    model = LassoHO(cv=GroupKFold(3), alpha_by=np.arange(shape[1]) % 2)
    assert_equals_loop(model, sparse.csr_array(X * (X > 3)), Y, sample_weight=rows % 3, groups=rows % 7)


@pytest.mark.parametrize("shape", [WIDE, TALL])
def test_each_row_of_coefficients_is_optimal_at_its_own_alpha(shape):
    X, Y = generate_targets(shape)
    model = LassoHO(tol=1e-10).fit(X, Y)
    pull = (Y - model.predict(X)).T @ X / len(X) / model.alpha_[:, None]
    active = model.coef_ != 0
    assert active.any(axis=1).sum() > 2 and np.abs(pull).max() < 1 + 1e-6
    np.testing.assert_allclose(pull[active], np.sign(model.coef_[active]), atol=1e-6)


def test_one_column_is_a_vector():
    X, Y = generate_targets(WIDE)
    column, vector = LassoHO().fit(X, Y[:, :1]), LassoHO().fit(X, Y[:, 0])
    np.testing.assert_array_equal(column.coef_, vector.coef_, strict=True)
    assert column.alpha_ == vector.alpha_ and column.predict(X).shape == (len(X),)


def test_tall_data_is_reduced_once(monkeypatch):
    X, Y = generate_targets(TALL, 30)
    designs = record_calls(monkeypatch, DenseDesign, "__init__")
    rows = record_calls(monkeypatch, DenseDesign, "compute_augmented_gram", lambda _, rows, *rest: len(rows))
    LassoHO().fit(X, Y)
    assert len(designs) == 1 and sum(rows) == len(X)


def test_wide_batches_share_the_design_and_a_generator_of_folds(monkeypatch):
    X, Y = generate_targets(WIDE, 20)
    designs = record_calls(monkeypatch, DenseDesign, "__init__")
    model = LassoHO(cv=KFold(5).split(X), n_jobs=2).fit(X, Y)
    assert len(designs) == 1
    np.testing.assert_allclose(model.coef_[-1], LassoHO().fit(X, Y[:, -1]).coef_, rtol=1e-6)


def test_threads_do_not_oversubscribe_blas(monkeypatch):
    def blas_threads(*_):
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    seen = record_calls(monkeypatch, fit, "fit_workspace", blas_threads)
    with threadpool_limits(2, "blas"), parallel_config(n_jobs=2):
        LassoHO().fit(*generate_targets(WIDE))
        assert blas_threads() == 2
    assert seen == [1] * 4


@pytest.mark.parametrize("shape", [WIDE, TALL])
def test_one_warning_names_the_targets(shape):
    X, Y = generate_targets(shape, 2)
    Y = np.insert(Y, 1, 1.0, axis=1)  # A constant target converges at once.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        LassoHO(max_iter=2, n_jobs=2).fit(X, Y)
    (warning,) = caught
    assert warning.category is ConvergenceWarning and warning.filename == __file__
    assert all(part in str(warning.message) for part in ("2 of 3 targets", "0, 2", "max_iter"))


def test_max_time_covers_the_whole_fit(monkeypatch):
    X, Y = generate_targets(WIDE, 3)
    deadlines = record_calls(monkeypatch, fit, "fit_workspace", lambda *a: time.sleep(0.15) or a[2].deadline)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = LassoHO(max_time=0.4).fit(X, Y)
    assert len(deadlines) == 3 and np.ptp(deadlines) < 0.1 and np.isfinite(model.coef_).all()


def test_verbose_shows_one_bar_over_the_targets(capsys):
    LassoHO(verbose=1).fit(*generate_targets(WIDE, 3))
    shown = capsys.readouterr().err
    assert "3/3" in shown and shown.count("\n") == 1


def test_reports_describe_each_target():
    X, Y = generate_targets(TALL, 3)
    joint, alone = LassoHO().fit(X, Y), LassoHO().fit(X, Y[:, 2])
    table = pd.DataFrame(joint.cv_results_)
    np.testing.assert_allclose(table.alpha[table.chosen], joint.alpha_)
    np.testing.assert_allclose(joint.alphas_[2], alone.alphas_, rtol=1e-6)
    np.testing.assert_array_equal(joint.selection_share_[2], alone.selection_share_)
    assert str(joint.summary(target=2)) == str(alone.summary())


def test_refits_and_pickles():
    X, Y = generate_targets(WIDE)
    model = LassoHO().fit(X, Y[:, 0]).fit(X, Y)
    stored = pickle.dumps(model)
    assert X[0].tobytes() not in stored
    np.testing.assert_array_equal(pickle.loads(stored).predict(X), model.predict(X))
    assert model.fit(X, Y[:, 0]).coef_.shape == (X.shape[1],)


def test_bad_targets_are_refused():
    X, Y = generate_targets(WIDE)
    with pytest.raises(ValueError, match="lengths differ"):
        LassoHO().fit(X, Y[1:])
    with pytest.raises(ValueError, match="one column for each target"):
        LassoHO().fit(X, Y[:, :, None])
    Y[5, 2] = np.nan
    with pytest.raises(ValueError, match="y contains NaN or infinity in column 'c'"):
        LassoHO().fit(X, pd.DataFrame(Y, columns=list("abcd")))


def test_threads_start_no_target_after_an_interrupt(monkeypatch):
    busy, released, finished = threading.Event(), threading.Event(), []

    def interrupted(problem, folds, settings):
        if problem.target[0] == 0:
            busy.wait(10)
            raise KeyboardInterrupt
        busy.set()
        released.wait(10)
        finished.append(threading.current_thread())

    monkeypatch.setattr(many_targets, "fit_problem", interrupted)
    X = np.random.default_rng(0).standard_normal((20, 3000))
    with pytest.raises(KeyboardInterrupt):
        LassoHO(n_jobs=2).fit(X, np.arange(20.0)[:, None] + np.arange(16))
    running = [thread for thread in threading.enumerate() if isinstance(thread, DummyProcess)]
    released.set()
    for thread in running:
        thread.join(10)
    assert len(finished) == 1
