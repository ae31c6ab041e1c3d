"""Flips that only allele frequencies show, and cohorts that must not be mistaken for one."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.plink import simulate_calls, write_variants

from sparho import LassoHO

pytestmark = pytest.mark.filterwarnings("error", "ignore:X does not have valid feature names")

FREQUENCIES = np.array([0.2, 0.85, 0.5, *np.linspace(0.05, 0.95, 37)])
ALLELES = ["A T", "C G", "A T"] + ["A G", "T A"] * 18 + ["A C"]
VARIANTS = [f"1 rs{index} {index + 1} {alleles}" for index, alleles in enumerate(ALLELES)]
COEF = np.linspace(2, 1, 40)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    X = simulate_calls(FREQUENCIES, 500, seed=0)
    return write_variants(tmp_path_factory.mktemp("training") / "a.bed", X, VARIANTS), X


@pytest.fixture(scope="module")
def model(training):
    genotypes, X = training
    return LassoHO(alpha=1e-3).fit(genotypes, X @ COEF)


def assert_scores_as_labelled(model, cohort, X):
    np.testing.assert_allclose(model.predict(cohort), X @ model.coef_ + model.intercept_)


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("swap_calls", [False, True])
def test_an_ambiguous_variant_on_the_other_strand_is_named(model, tmp_path, column, swap_calls):
    X = simulate_calls(FREQUENCIES, 100, seed=1)
    variants = list(VARIANTS)
    if swap_calls:
        X[:, column] = 2 - X[:, column]
    else:
        variants[column] = f"1 rs{column} {column + 1} {ALLELES[column][::-1]}"
    cohort = write_variants(tmp_path / "b.bed", X, variants)
    for absent_variants in "error", "mean":
        with pytest.raises(ValueError, match=rf"1 A/T or C/G variant.*other strand.*: rs{column}\."):
            model.predict(cohort, absent_variants=absent_variants)
    table = model.match_variants(cohort)
    assert table["feature"][table["status"] == "frequency_mismatch"].tolist() == [f"rs{column}"]


def test_a_swapped_ambiguous_variant_on_the_same_strand_is_scored(model, tmp_path):
    X = simulate_calls(FREQUENCIES, 100, seed=1)
    swapped = np.column_stack([2 - X[:, 0], X[:, 1:]])
    assert_scores_as_labelled(
        model, write_variants(tmp_path / "b.bed", swapped, ["1 rs0 1 T A", *VARIANTS[1:]]), X
    )


@pytest.mark.parametrize("sample_count", [1, 3, 10, 30])
def test_small_cohorts_are_not_rejected(model, tmp_path, sample_count):
    for seed in range(20):
        X = simulate_calls(FREQUENCIES, sample_count, seed)
        cohort = write_variants(tmp_path / f"{seed}.bed", X, VARIANTS)
        assert_scores_as_labelled(model, cohort, X)
        assert_scores_as_labelled(model, X, X)


def test_one_homozygous_sample_is_not_rejected(model, tmp_path):
    X = np.where(FREQUENCIES < 0.5, 2.0, 0.0)[None]
    assert_scores_as_labelled(model, write_variants(tmp_path / "b.bed", X, VARIANTS), X)


def test_a_fit_to_few_samples_does_not_reject_its_population(training):
    genotypes, X = training
    for start in range(0, 100, 5):
        rows = slice(start, start + 5)
        assert_scores_as_labelled(LassoHO(alpha=0.01).fit(genotypes[rows], X[rows] @ COEF), genotypes, X)


def test_carriers_selected_from_the_training_cohort_are_not_rejected(model, training):
    genotypes, X = training
    rows = X[:, 0] == 2
    assert rows.sum() >= 15
    assert_scores_as_labelled(model, genotypes[rows], X[rows])


def test_cohorts_of_another_ancestry_are_not_rejected(model, tmp_path):
    fixation_index = 0.15
    for seed in range(20):
        shapes = np.array([FREQUENCIES, 1 - FREQUENCIES]) * (1 / fixation_index - 1)
        X = simulate_calls(np.random.default_rng(seed).beta(*shapes), 500, seed)
        assert_scores_as_labelled(model, write_variants(tmp_path / f"{seed}.bed", X, VARIANTS), X)


def test_an_unambiguous_variant_is_scored_at_any_frequency(model, tmp_path):
    X = simulate_calls(FREQUENCIES, 500, seed=1)
    X[:, 3] = 2 - X[:, 3]
    assert_scores_as_labelled(model, write_variants(tmp_path / "b.bed", X, VARIANTS), X)


def test_mixed_strands_warn_of_variants_that_frequencies_cannot_confirm(model, tmp_path):
    X = simulate_calls(FREQUENCIES, 500, seed=1)
    cohort = write_variants(tmp_path / "b.bed", X, [*VARIANTS[:-1], "1 rs39 40 T G"])
    with pytest.warns(UserWarning, match="scored as labelled: rs2, "):
        assert_scores_as_labelled(model, cohort, X)


@pytest.mark.parametrize(("flipped", "label"), [(slice(None), "rs0, rs1"), (slice(1, 2), r"fit: rs1\.")])
def test_unlabelled_dosages_of_the_other_allele_get_a_warning(model, training, flipped, label):
    genotypes, X = training
    other = X.copy()
    other[:, flipped] = 2 - X[:, flipped]
    frame = pd.DataFrame(other, columns=genotypes.feature_names)
    for dosages in frame.iloc[:, ::-1], other, sparse.csr_array(other):
        with pytest.warns(UserWarning, match=f"other allele.*{label}"):
            model.predict(dosages)
    with pytest.warns(UserWarning, match=f"other allele.*{label}"):
        LassoHO(alpha=1e-3).fit(frame, X @ COEF).predict(genotypes)
    with pytest.warns(UserWarning, match="other allele"):
        LassoHO(alpha=1e-3).fit(other, X @ COEF).predict(genotypes)


def test_unlabelled_dosages_of_the_same_allele_get_no_warning(model, training):
    genotypes, X = training
    frame = pd.DataFrame(X, columns=genotypes.feature_names)
    assert_scores_as_labelled(model, frame, X)
    assert_scores_as_labelled(LassoHO(alpha=1e-3).fit(frame, X @ COEF), genotypes, X)
