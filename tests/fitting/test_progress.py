"""Long fits: the bar, the budgets, Ctrl-C and the warnings."""

import signal
import threading
import time
import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from support import G
from support.estimators import every_model, generate_data, make, predict_response

from sparho import LassoHO
from sparho._reporting.convergence import REASONS
from sparho._search import CONVERGED


@every_model
@pytest.mark.parametrize("p", [8, 100])
def test_an_ordinary_fit_is_silent(name, p, capsys):
    X, y = generate_data(name, p=p)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = make(name).fit(X, y)
        model.score(X, y)
    assert model.search_result_.converged
    assert capsys.readouterr() == ("", "")


def test_the_bar_shows_the_best_loss(capsys):
    model = LassoHO(verbose=True).fit(*G(60, 10, 0))
    last = capsys.readouterr().err.split("\r")[-1]
    assert f"{model.n_iter_} evaluations" in last and f"best loss {model.cv_loss_:.6g}" in last


@every_model
@pytest.mark.parametrize(("budget", "value"), [("max_iter", 2), ("max_time", 1e-9)])
def test_a_spent_budget_gives_the_best_model_so_far(name, budget, value):
    X, y = generate_data(name)
    with pytest.warns(ConvergenceWarning, match=f"Raise {budget}") as caught:
        model = make(name, **{budget: value}).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert (model.search_result_.status, model.search_result_.converged) == (budget, False)
    assert model.cv_loss_ == model.cv_results_["mean_loss"].min()
    assert np.isfinite(predict_response(model, X)).all() and "did NOT converge" in model.summary()


def test_every_status_has_a_reason():
    assert set(REASONS) > CONVERGED


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_is_answered_and_leaves_no_model(n_jobs):
    LassoHO().fit(*G(30, 60, 0))  # Compilation is not what is timed.
    X, y = G(1000, 3000, 0, k=600)
    model, sent = LassoHO(cv=40, n_jobs=n_jobs), []

    def interrupt():
        sent.append(time.process_time())
        signal.raise_signal(signal.SIGINT)

    # A process that a shell started in the background inherits an ignored SIGINT.
    handler, timer = signal.signal(signal.SIGINT, signal.default_int_handler), threading.Timer(0.5, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            model.fit(X, y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert time.process_time() - sent[0] < 2
    assert not hasattr(model, "n_features_in_")
