"""joblib's `parallel_config` has its usual effect."""

import threading

import numpy as np
import pytest
from joblib import parallel_config
from support import G
from support.estimators import assert_same_model, generate_data

from sparho import LassoHO
from sparho._fitting import stages


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "loky"])
@pytest.mark.parametrize("p", [6, 80])
@pytest.mark.dear
def test_targets_in_other_processes(backend, p):
    (X, y), weights = generate_data("multitask", p=p), np.arange(60) % 3
    expected = LassoHO().fit(X, y, weights)
    with parallel_config(backend=backend, n_jobs=2):
        model = LassoHO().fit(X, y, weights)
    assert_same_model(model, expected)
    np.testing.assert_allclose(model.cv_predictions_, expected.cv_predictions_, rtol=1e-6)


@pytest.mark.parametrize(("n_jobs", "parallel"), [(None, True), (1, False)])
def test_the_configured_n_jobs_holds_unless_the_estimator_has_its_own(monkeypatch, n_jobs, parallel):
    seen, tune = [], stages.tune

    def spy(workspace, **budget):
        seen.append(
            bool(workspace.solver.threads.executor) or threading.current_thread() != threading.main_thread()
        )
        return tune(workspace, **budget)

    monkeypatch.setattr(stages, "tune", spy)
    with parallel_config(n_jobs=2):
        LassoHO(n_jobs=n_jobs).fit(*G(50_000, 20, 0))
        LassoHO(n_jobs=n_jobs).fit(*generate_data("multitask"))
    assert seen == [parallel] * 4
