"""Against scikit-survival. It holds scikit-learn back a release, so it is not in the `test` extra."""

import pytest
from numpy.testing import assert_allclose
from support.survival import generate_cohort

from sparho import CoxRegressionHO

metrics = pytest.importorskip("sksurv.metrics")
CoxPHSurvivalAnalysis = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis
Surv = pytest.importorskip("sksurv.util").Surv


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_without_a_penalty_it_is_scikit_survivals_model(ties):
    X, y = generate_cohort()
    target = Surv.from_arrays(y[:, 1] > 0, y[:, 0])
    model, peer = (
        CoxRegressionHO(ties=ties, alpha=0).fit(X, y),
        CoxPHSurvivalAnalysis(ties=ties).fit(X, target),
    )
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-6)
    if ties == "breslow":  # Its baseline is always Breslow's.
        curves = peer.predict_survival_function(X, return_array=True)
        assert_allclose(model.predict_survival_function(X, peer.unique_times_), curves, atol=1e-6)


def test_scikit_survivals_metrics_take_the_predictions():
    X, y = generate_cohort(300)
    target, times = Surv.from_arrays(y[:, 1] > 0, y[:, 0] + 0.1), [0.4, 0.8, 1.2]
    model = CoxRegressionHO().fit(X, target)
    risk, curves = model.predict(X), model.predict_survival_function(X, times)
    index = metrics.concordance_index_censored(target["event"], target["time"], risk)[0]
    assert model.score(X, target) == pytest.approx(index) and index > 0.7
    assert metrics.concordance_index_ipcw(target, target, risk, tau=1.2)[0] > 0.7
    assert metrics.cumulative_dynamic_auc(target, target, risk, times)[1] > 0.75
    assert metrics.integrated_brier_score(target, target, curves, times) < 0.17
