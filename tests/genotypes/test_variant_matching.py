"""Matching variants by their labels. The oracle is the product of the coefficients with the calls as generated."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support.plink import simulate_calls, write_variants

from sparho import CoxRegressionHO, LassoHO, LogisticRegressionHO, PoissonRegressorHO, hstack

FREQUENCY = 0.3


def fit_variants(directory, variants):
    """A model that uses every variant, and its training calls."""
    X = simulate_calls([FREQUENCY] * len(variants), 200, seed=0)
    model = LassoHO(alpha=1e-3).fit(
        write_variants(directory / "fit.bed", X, variants), X @ np.arange(1, len(variants) + 1)
    )
    assert model.coef_.all()
    return model, X


def simulate_cohort(directory, variants):
    X = simulate_calls([FREQUENCY] * len(variants), 8, seed=1)
    return write_variants(directory / "new.bed", X, variants), X


# The model's variants, the cohort's, and for each of the former its column, whether it is swapped, and the key.
MATCHES = {
    "missing id": (["1 . 100 A G"], ["2 . 100 A G", "1 . 100 A G"], [(1, False, "position")]),
    "changed id": (["1 rs1 100 A G"], ["1 1:100:G:A 100 G A"], [(0, True, "position")]),
    "other build": (["1 rs1 100 A G"], ["1 rs1 900 A G"], [(0, False, "id")]),
    "other build with colliding positions": (
        ["1 rs1 100 A G", "1 rs2 200 A G"],
        ["1 rs1 200 A G", "1 rs2 300 A G"],
        [(0, False, "id"), (1, False, "id")],
    ),
    "renumbered ids": (
        ["1 snp1 200 A G", "1 snp2 300 A G"],
        ["1 snp1 100 A G", "1 snp2 200 A G", "1 snp3 300 A G"],
        [(1, False, "position"), (2, False, "position")],
    ),
    "chromosome aliases": (
        ["1 . 5 A G", "23 . 5 A G", "24 . 5 A G", "MT . 5 A G", "XY . 7 A G"],
        ["chrM . 5 A G", "y . 5 A G", "chrX . 5 A G", "Chr01 . 5 A G", "X . 7 A G"],
        [(column, False, "position") for column in (3, 2, 1, 0, 4)],
    ),
    "autosome 23 beside X": (["23 . 5 A G"], ["X . 5 A G", "23 . 5 A G"], [(1, False, "position")]),
    "unknown site": (["1 rs1 100 A G"], ["0 rs1 0 A G"], [(0, False, "id")]),
    "id on two chromosomes": (["2 rs1 100 A G"], ["1 rs1 100 A G", "2 rs1 150 A G"], [(1, False, "id")]),
    "other strand": (["1 rs1 100 A G"], ["1 rs1 100 T C"], [(0, False, "id_and_position")]),
    "other strand, swapped, lower case": (["1 rs1 100 A G"], ["1 . 100 c t"], [(0, True, "position")]),
    "multi-allelic site": (
        ["1 . 100 A G", "1 . 100 T G"],
        ["1 . 100 G T", "1 . 100 C G", "1 . 100 A G"],
        [(2, False, "position"), (0, True, "position")],
    ),
    "multi-allelic site with a missing allele": (
        ["1 . 100 A G", "1 . 100 T G"],
        ["1 . 100 0 G", "1 . 100 A G"],
        [(1, False, "position"), (0, False, "position")],
    ),
    "indel beside a SNP": (["1 . 100 AT A"], ["1 . 100 T A", "1 . 100 a at"], [(1, True, "position")]),
    "insertion and deletion": (
        ["1 . 100 AT A", "1 . 100 A AT"],
        ["1 . 100 A AT", "1 . 100 AT A"],
        [(1, False, "position"), (0, False, "position")],
    ),
    "two probes of one variant": (
        ["1 rs1 100 A G"],
        ["1 exm1 100 A G", "1 rs1 100 A G"],
        [(1, False, "id_and_position")],
    ),
}


@pytest.mark.parametrize("case", MATCHES)
def test_variants_are_matched_by_site_or_id_and_alleles(tmp_path, case):
    model_variants, cohort_variants, expected = MATCHES[case]
    model, _ = fit_variants(tmp_path, model_variants)
    cohort, X = simulate_cohort(tmp_path, cohort_variants)
    columns, swapped, _ = map(list, zip(*expected, strict=True))
    dosages = np.where(swapped, 2 - X[:, columns], X[:, columns])
    np.testing.assert_allclose(model.predict(cohort), dosages @ model.coef_ + model.intercept_)
    table = model.match_variants(cohort)
    assert list(zip(table["column"], table["swapped"], table["matched_by"], strict=True)) == expected
    assert table["strand_flipped"].any() == case.startswith("other strand")
    np.testing.assert_allclose(table["cohort_frequency"], dosages.mean(axis=0) / 2)


# The last of the model's variants has no match. The others are the cohort's first columns.
MISMATCHES = {
    "missing id on another chromosome": (["1 . 100 A G"], ["2 . 100 A G"], "absent", "'.' at 1:100"),
    "missing id at another position": (["1 . 100 A G"], ["1 . 101 A G"], "absent", "'.' at 1:100"),
    "id on another chromosome": (["1 rs1 100 A G"], ["2 rs1 100 A G"], "other_chromosome", "rs1"),
    "distant id in the same build": (
        ["1 rs1 100 A G", "1 rs2 200 A G"],
        ["1 rs1 100 A G", "1 rs2 50000200 A G"],
        "other_position",
        "rs2",
    ),
    "deletion under another id": (["1 rs1 100 AT A"], ["1 rs2 100 A AT"], "absent", "rs1"),
    "third allele": (["1 rs1 100 A G"], ["1 rs1 100 C G"], "other_alleles", "rs1"),
    "longer indel": (["1 rs1 100 AT A"], ["1 rs1 100 ATT A"], "other_alleles", "rs1"),
    "no labels": (["0 . 0 A G"], ["0 . 0 A G", "0 rs2 0 A G"], "unidentified", "no position"),
    "deletion": (["1 . 100 AT A", "1 . 100 A AT"], ["1 . 100 AT A"], "absent", "1:100"),
    "repeated id": (["1 rs1 100 A G", "1 rs1 200 A G"], ["1 rs1 100 A G"], "absent", "rs1"),
    "position in another build": (
        ["1 rs1 100 A G", "1 rs2 300 A G", "1 rs3 200 A G"],
        ["1 rs1 200 A G", "1 rs2 400 A G"],
        "absent",
        "rs3",
    ),
}


@pytest.mark.parametrize("case", MISMATCHES)
def test_an_unmatched_variant_raises_or_takes_its_mean(tmp_path, case):
    model_variants, cohort_variants, status, label = MISMATCHES[case]
    model, training = fit_variants(tmp_path, ["9 rs9 9 A C", *model_variants])
    cohort, X = simulate_cohort(tmp_path, ["9 rs9 0 A C", *cohort_variants])
    with pytest.raises(ValueError, match=label):
        model.predict(cohort)
    assert model.match_variants(cohort)["status"].tolist() == ["matched"] * len(model_variants) + [status]
    dosages = np.column_stack([X[:, : len(model_variants)], np.full(len(X), training[:, -1].mean())])
    np.testing.assert_allclose(
        model.predict(cohort, absent_variants="mean"), dosages @ model.coef_ + model.intercept_
    )


@pytest.mark.parametrize("absent_variants", ["error", "mean"])
def test_duplicate_columns_are_rejected(tmp_path, absent_variants):
    model, _ = fit_variants(tmp_path, ["1 rs1 100 A G"])
    cohort, _ = simulate_cohort(tmp_path, ["1 a 100 A G", "1 b 100 A G"])
    assert model.match_variants(cohort)["status"].tolist() == ["duplicate"]
    with pytest.raises(ValueError, match="several variants share: rs1"):
        model.predict(cohort, absent_variants=absent_variants)


def test_a_cohort_with_no_matching_variant_gets_a_warning(tmp_path):
    model, _ = fit_variants(tmp_path, ["1 rs1 100 A G"])
    cohort, _ = simulate_cohort(tmp_path, ["1 rs2 200 A G"])
    with pytest.warns(UserWarning, match="none of the 1 features"):
        assert np.ptp(model.predict(cohort, absent_variants="mean")) == 0


def test_invalid_arguments_are_rejected(tmp_path):
    model, X = fit_variants(tmp_path, ["1 rs1 100 A G"])
    with pytest.raises(ValueError, match="absent_variants must be 'error' or 'mean', not 'zero'"):
        model.predict(X, absent_variants="zero")
    with pytest.raises(TypeError, match="read_bed"):
        model.match_variants(X)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Genotypes of 47 variants with an age column, the same as an array, and a linear predictor."""
    X = simulate_calls([FREQUENCY] * 47, 300, seed=0)
    variants = [f"1 rs{index} {index + 1} A G" for index in range(47)]
    genotypes = write_variants(tmp_path_factory.mktemp("study") / "a.bed", X, variants)
    age = np.random.default_rng(0).normal(50, 10, len(X))
    eta = X[:, :4] @ [1, -1, 0.5, -0.5] + 0.05 * (age - 50)
    return hstack([pd.DataFrame({"age": age}), genotypes]), np.column_stack([age, X]), eta


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("target_count", [1, 2])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("absent", [[1, 2], [0], [0, 1, 2]])
def test_absent_variants_and_covariates_take_their_weighted_means(study, absent, fit_intercept, target_count):
    genotypes, X, eta = study
    weights = np.linspace(0, 2, len(X))
    y = np.column_stack([eta, 2 * eta])[:, :target_count]
    model = LassoHO(alpha=0.01, fit_intercept=fit_intercept).fit(genotypes, y, weights)
    assert model.coef_[..., absent].all()
    filled = X.copy()
    filled[:, absent] = np.average(X[:, absent], axis=0, weights=weights)
    present = np.delete(np.arange(48), absent)
    frame = pd.DataFrame(X[:, present], columns=genotypes.feature_names[present])
    restored = pickle.loads(pickle.dumps(model))
    for cohort in genotypes[:, present], frame:
        actual = restored.predict(cohort, absent_variants="mean")
        np.testing.assert_allclose(actual, filled @ model.coef_.T + model.intercept_, atol=1e-10)
        with pytest.raises(ValueError, match=genotypes.feature_names[absent[0]]):
            restored.predict(cohort)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_every_prediction_method_takes_absent_variants(study, family):
    genotypes, X, eta = study
    rng = np.random.default_rng(0)
    model, y = {
        "gaussian": (LassoHO(alpha=0.01), eta),
        "binomial": (
            LogisticRegressionHO(alpha=0.01, class_weight="balanced"),
            rng.random(300) < expit(eta - 1),
        ),
        "poisson": (PoissonRegressorHO(alpha=0.01), rng.poisson(np.exp(eta))),
        "cox": (CoxRegressionHO(alpha=0.01), np.column_stack([rng.exponential(np.exp(-eta)), np.ones(300)])),
    }[family]
    model.fit(genotypes, y)
    filled = X.copy()
    filled[:, :2] = X[:, :2].mean(axis=0)
    arguments = dict.fromkeys(["predict", "predict_proba", "predict_log_proba", "decision_function"], ())
    arguments |= {"predict_survival_function": ([0.5, 1.0],), "score": (y,)}
    for name in filter(lambda name: hasattr(model, name), arguments):
        method = getattr(model, name)
        actual = method(genotypes[:, 2:], *arguments[name], absent_variants="mean")
        np.testing.assert_allclose(actual, method(filled, *arguments[name]), atol=1e-10)
        with pytest.raises(ValueError, match="2 are not in X: age, rs0"):
            method(genotypes[:, 2:], *arguments[name])


def test_a_pickle_without_chromosomes_matches_by_id_and_keeps_its_predictions(tmp_path):
    model, _ = fit_variants(tmp_path, ["1 . 100 A G", "1 rs2 200 A T"])
    for name in "_chromosomes", "_feature_means", "_effective_sample_size":
        delattr(model, name)
    model = pickle.loads(pickle.dumps(model))
    X = simulate_calls([0.75, FREQUENCY], 1000, seed=1)
    cohort = write_variants(tmp_path / "new.bed", X, ["3 rs2 5 A T", "2 . 7 A G"])
    with pytest.warns(UserWarning, match="other strand.*rs2"):
        np.testing.assert_allclose(model.predict(cohort), X[:, ::-1] @ model.coef_ + model.intercept_)
