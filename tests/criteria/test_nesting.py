"""Inner folds, and penalties that differ between folds."""

import numpy as np
import pytest
from sklearn import model_selection as ms
from support.differences import TIGHT, compute_central_differences

import sparho
from sparho._criteria import Factors
from sparho._criteria.nesting import assign_contiguous_folds, create_inner_folds

GROUPS = np.arange(60) % 12


@pytest.mark.parametrize(
    ("splitter", "n_teams"),
    [
        (ms.KFold(2), 2),
        (ms.KFold(5), 5),
        (ms.KFold(10), 5),
        (ms.LeaveOneOut(), 5),
        (ms.RepeatedKFold(n_splits=5, n_repeats=2, random_state=0), None),
        (ms.ShuffleSplit(1, random_state=0), 1),
        (ms.TimeSeriesSplit(3), 3),
    ],
    ids=str,
)
def test_a_fold_is_tuned_only_on_its_training_rows(splitter, n_teams):
    folds = list(splitter.split(GROUPS))
    teams = list(create_inner_folds(folds, np.ones(60), assign_contiguous_folds(np.arange(60), 60)))
    assert sorted(k for team, _ in teams for k in team) == list(range(len(folds)))
    assert n_teams in (None, len(teams))
    for team, inner in teams:
        assert len(inner) > 1
        for train, validation in inner:
            assert not set(train) & set(validation)
            assert all({*train, *validation} <= set(folds[k][0]) for k in team)


@pytest.mark.parametrize("k", [3, 6, 12])
def test_inner_folds_keep_groups_whole(k):
    for _, inner in create_inner_folds(
        list(ms.GroupKFold(k).split(GROUPS, groups=GROUPS)),
        np.ones(60),
        assign_contiguous_folds(np.arange(60), 60),
    ):
        assert not any(set(GROUPS[train]) & set(GROUPS[validation]) for train, validation in inner)


@pytest.mark.parametrize("n", [40, 400])
@pytest.mark.parametrize(
    "penalty", [sparho.ElasticNet(None), sparho.GroupL1.from_labels(GROUPS, within=None)]
)
def test_factors_for_each_fold_keep_the_slope_right(penalty, n):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 60))
    problem = sparho.Problem(sparho.SquaredLoss(), penalty, X, X[:, :9].sum(axis=1) + rng.standard_normal(n))
    workspace, hp = sparho.CrossVal.kfold(n).open(problem), np.array([0.1, 0.05])
    factors = rng.uniform(0.5, 2, (5, problem.form.layout.n_units))
    workspace.set_penalty_factors(Factors(factors, factors[0], 2))
    expected = compute_central_differences(lambda x: workspace.evaluate(x, TIGHT).value, hp)
    np.testing.assert_allclose(workspace.evaluate(hp, TIGHT).hypergrad, expected, rtol=1e-4)
