"""Fits to genotypes, and their scores in another cohort."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score, train_test_split
from support.estimators import assert_same_model
from support.plink import generate_calls, generate_trait, impute_means, needs_plink2, read, run_plink2, write

from sparho import (
    L1,
    CoxRegressionHO,
    ElasticNetHO,
    LassoHO,
    LogisticRegressionHO,
    Problem,
    SquaredLoss,
    hstack,
    read_bed,
    solve,
)

NAMES = np.array([f"rs{j}" for j in range(40)])


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    X = generate_calls()
    return read_bed(write(tmp_path_factory.mktemp("plink") / "a.bed", X)), X, generate_trait(X)


@pytest.fixture(scope="module")
def model(cohort):
    return LassoHO().fit(cohort[0], cohort[2])


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (LassoHO(fit_intercept=False, standardize=True), np.asarray),
        (LassoHO(scoring="r2"), np.asarray),
        (LassoHO(n_jobs=2), lambda y: np.column_stack([y, y**2])),
        (ElasticNetHO(l1_ratio=0), np.asarray),
        (LogisticRegressionHO(), lambda y: y > 1),
        (CoxRegressionHO(), lambda y: np.column_stack([np.exp(-y), np.arange(len(y)) % 3 > 0])),
    ],
)
def test_with_free_covariates_the_model_is_that_of_the_imputed_array(cohort, model, target):
    G, X, y = cohort
    covariates = np.random.default_rng(1).normal(50, 10, (len(y), 2))
    both = hstack([pd.DataFrame(covariates, columns=["age", "weight"]), G])
    fitted = clone(model).set_params(penalty_factor={"age": 0, "weight": 0}).fit(both, target(y))
    table = np.hstack([covariates, impute_means(X)])
    expected = clone(model).set_params(penalty_factor=np.arange(42) > 1).fit(table, target(y))
    assert_same_model(fitted, expected, rtol=1e-5)
    np.testing.assert_allclose(fitted.predict(both), expected.predict(table), atol=1e-4)
    assert fitted.feature_names_in_.tolist() == ["age", "weight", *NAMES]


def test_splitters_paths_and_problems(cohort):
    G, X, y = cohort
    train, test, X_train, X_test, y_train, _ = train_test_split(G, X, y, random_state=0)
    expected = (
        LassoHO()
        .fit(impute_means(X_train), y_train)
        .predict(impute_means(X_test, np.nanmean(X_train, axis=0)))
    )
    np.testing.assert_allclose(LassoHO().fit(train, y_train).predict(test), expected, atol=1e-6)
    np.testing.assert_allclose(LassoHO().path(train, y_train, 5).model().predict(test), expected, atol=1e-4)
    assert cross_val_score(LassoHO(), G, y, cv=3).min() > 0.3
    solutions = (
        solve(Problem(SquaredLoss(), L1(), form, y), 0.1, tol=1e-10).coef for form in (G, impute_means(X))
    )
    np.testing.assert_allclose(*solutions, atol=1e-7)


def test_real_genotypes(data_dir, tmp_path):
    with np.load(data_dir / "mice.npz") as data:
        X, y = data["X"], data["y"]
    best = LassoHO().fit(np.float64(X), y)
    for form in (X, read_bed(write(tmp_path / "mice.bed", X))):
        # Rounding breaks the ties between copies of a column, and so can move α within the flat bottom of the curve.
        model = LassoHO().fit(form, y)
        np.testing.assert_allclose(model.cv_loss_, best.cv_loss_, rtol=1e-3)
        expected = LassoHO(alpha=model.alpha_, tol=1e-9).fit(np.float64(X), y).predict(X)
        assert np.abs(model.predict(form) - expected).max() < 1e-2 * expected.std()


def test_another_cohort_in_another_order_with_swapped_alleles(cohort, model, tmp_path):
    X, order, swapped = (
        generate_calls(50, seed=1),
        np.random.default_rng(0).permutation(40),
        np.arange(40) % 3 == 0,
    )
    expected = impute_means(X, np.nanmean(cohort[1], axis=0)) @ model.coef_ + model.intercept_
    order = order[(model.coef_[order] != 0) | (order % 2 == 0)]
    alleles = {"allele_1": np.where(swapped, "g", "a")[order], "allele_2": np.where(swapped, "A", "G")[order]}
    G = read_bed(
        write(tmp_path / "b.bed", np.where(swapped, 2 - X, X)[:, order], sid=NAMES[order], **alleles)
    )
    assert len(order) < 40
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(G), expected)
    np.testing.assert_allclose(model.predict(G[[3]]), expected[[3]])


def test_an_allele_that_nobody_has(model, tmp_path):
    first = np.array(["0", "."] + ["A"] * 38)
    G = read_bed(write(tmp_path / "b.bed", np.zeros((1, 40)), allele_1=first, allele_2=["A"] + ["G"] * 39))
    np.testing.assert_allclose(model.predict(G), model.intercept_ + 2 * model.coef_[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sid": ["other", *NAMES[1:]]}, "1 are not in X: rs0$"),
        ({"sid": [*NAMES[:-1], "rs1"]}, "several variants share: rs1"),
        ({"allele_1": ["T"] + ["A"] * 39}, r"other alleles.*rs0 \(A/G in the model, T/G here\)"),
        ({"allele_1": ["0"] + ["A"] * 39}, None),
    ],
)
def test_variants_that_cannot_be_matched_are_named(model, tmp_path, change, message):
    X = np.nan_to_num(generate_calls(9))
    G = read_bed(write(tmp_path / "b.bed", X, **change))
    if message is None:
        np.testing.assert_allclose(model.predict(G), X @ model.coef_ + model.intercept_)
    else:
        with pytest.raises(ValueError, match=message):
            model.predict(G)


def test_variants_that_share_an_id(cohort, tmp_path):
    _, X, y = cohort
    G = read_bed(write(tmp_path / "a.bed", X, sid=["rs1", *NAMES[1:]], allele_1=["T"] + ["A"] * 39))
    model = LassoHO().fit(G, y)
    np.testing.assert_allclose(model.predict(G[:, ::-1]), impute_means(X) @ model.coef_ + model.intercept_)
    G = read_bed(write(tmp_path / "b.bed", X, sid=["."] * 40))
    np.testing.assert_allclose(model.fit(G, y).predict(G), impute_means(X) @ model.coef_ + model.intercept_)
    with pytest.raises(ValueError, match="several variants share"):
        model.predict(G[:, :-1])


def test_a_target_in_another_order_is_noticed(cohort):
    G, _, y = cohort
    with pytest.warns(UserWarning, match="y is indexed by the sample ids"):
        LassoHO().fit(G, pd.Series(y, G.sample_ids)[::-1])


def test_the_weights_of_classes_do_not_reach_the_means(cohort):
    G, X, y = cohort
    model = LogisticRegressionHO(class_weight="balanced").fit(G, y > 2)
    np.testing.assert_allclose(model.mean_copies_, np.nanmean(X, axis=0))


def test_an_export_says_that_it_matches_no_variants(model):
    with pytest.warns(UserWarning, match="match no variants"):
        model.to_sklearn()


@needs_plink2
def test_plink2_reproduces_the_scores(tmp_path):
    whole, old, new = (tmp_path / name for name in ("whole", "old", "new"))
    run_plink2("--dummy", 400, 60, 0.02, "acgt", "--seed", 1, "--make-bed", "--out", whole)
    (keep := tmp_path / "keep").write_text(
        "".join(whole.with_suffix(".fam").read_text().splitlines(True)[:301])
    )
    run_plink2("--bfile", whole, "--keep", keep, "--make-bed", "--freq", "--out", old)
    run_plink2("--bfile", whole, "--remove", keep, "--maj-ref", "force", "--make-bed", "--out", new)
    G, other, age = read_bed(old), read_bed(new), np.random.default_rng(0).random(301)
    model = LassoHO(penalty_factor={"x0": 0}).fit(
        hstack([age, G]), generate_trait(read(old.with_suffix(".bed"))) + age
    )
    assert (G.alleles != other.alleles)[model.coef_[1:] != 0].any()
    table = pd.DataFrame(model.coef_table())[["feature", "effect_allele", "coefficient"]]
    table.to_csv(weights := tmp_path / "weights.tsv", sep="\t", index=False)
    options = "--score", weights, "header", "cols=scoresums", "--read-freq", old.with_suffix(".afreq")
    run_plink2("--bfile", new, *options, "--out", new)
    scores = pd.read_csv(new.with_suffix(".sscore"), sep="\t")["SCORE1_SUM"]
    np.testing.assert_allclose(
        scores + model.intercept_, model.predict(hstack([np.zeros(99), other])), atol=1e-4
    )
