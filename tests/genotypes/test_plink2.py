"""Reading and scoring, against plink2 itself."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from support.plink import generate_calls, impute_means, needs_plink2, read, run_plink2, write

from sparho import LassoHO, read_bed

pytestmark = needs_plink2

MANUAL = Path(__file__).parents[2] / "docs" / "genotypes.md"


def select_fields(rows, indices):
    return [[row[index] for index in indices] for row in rows]


def rewrite_table(directory, suffix, edit):
    """A fileset in which `edit` has changed the rows of one table."""
    labels = {"chromosome": ["1"] * 6, "bp_position": np.arange(1, 7), "fid": list("aabbccddeef")}
    bed = write(directory / "input.bed", generate_calls(11, 6), **labels)
    path = bed.with_suffix(suffix)
    rows = edit([line.split() for line in path.read_text().splitlines()])
    path.write_text("".join(" ".join(row) + "\n" for row in rows), encoding="utf-8")
    return bed


EDITS = {
    "seventh field": (".fam", lambda rows: [[*row, "1.5"] for row in rows]),
    "extra fields in one line": (".fam", lambda rows: [*rows[:-1], [*rows[-1], "x", "y"]]),
    "#FID header": (".fam", lambda rows: [["#FID IID PAT MAT SEX PHENO1"], *rows]),
    "short #FID header": (".fam", lambda rows: [["#FID IID"], *select_fields(rows, [0, 1])]),
    "#IID header": (".fam", lambda rows: [["## comment"], ["#IID SEX"], *select_fields(rows, [1, 4])]),
    "comment in .fam": (".fam", lambda rows: [["# FID IID"], *rows]),
    "no-break space": (".fam", lambda rows: [["é\xa0é", *row[1:]] for row in rows]),
    "five fields": (".bim", lambda rows: select_fields(rows, [0, 1, 3, 4, 5])),
    "seven fields": (".bim", lambda rows: [[*row, "x"] for row in rows]),
    "extra field in one line": (".bim", lambda rows: [*rows[:-1], [*rows[-1], "A"]]),
    "negative positions": (
        ".bim",
        lambda rows: [[*row[:3], "-" * (row[3] in "136") + row[3], *row[4:]] for row in rows],
    ),
    "comment in .bim": (".bim", lambda rows: [["##source"], *rows]),
    "#CHROM header": (
        ".bim",
        lambda rows: [["#CHROM POS ID REF ALT"], *select_fields(rows, [0, 3, 1, 5, 4])],
    ),
}


@pytest.mark.parametrize("case", EDITS)
def test_tables_are_read_as_plink2_reads_them(tmp_path, case):
    bed = rewrite_table(tmp_path, *EDITS[case])
    run_plink2("--bfile", bed.with_suffix(""), "--make-bed", "--out", tmp_path / "output")
    genotypes = read_bed(bed)
    np.testing.assert_allclose(np.asarray(genotypes), impute_means(read(tmp_path / "output.bed")), rtol=1e-14)
    with open_bed(tmp_path / "output.bed") as expected:
        assert genotypes.feature_names.tolist() == expected.sid.tolist()
        assert genotypes.alleles.T.tolist() == [expected.allele_1.tolist(), expected.allele_2.tolist()]
        assert genotypes.chromosomes.tolist() == expected.chromosome.tolist()
        assert genotypes.positions.tolist() == expected.bp_position.tolist()
    samples = [line.split("\t")[:2] for line in (tmp_path / "output.fam").read_text("utf-8").splitlines()]
    assert np.column_stack([genotypes.family_ids, genotypes.sample_ids]).tolist() == samples


@pytest.mark.parametrize(
    ("suffix", "edit", "cause"),
    [
        (".fam", lambda rows: select_fields(rows, range(5)), "5 fields in line 1"),
        (".fam", lambda rows: [["#FID SEX IID"], *select_fields(rows, [0, 4, 1])], "IID does not follow"),
        (".bim", lambda rows: [*rows[:-1], rows[-1][:5]], "5 fields in line 6"),
        (".bim", lambda rows: [["#CHROM ID CM POS A1 A2"], *rows], "without the column.*ALT, REF"),
        (".bim", lambda rows: [[*row[:3], "-1", *row[4:]] for row in rows], "only negative positions"),
    ],
)
def test_tables_that_plink2_rejects_are_rejected(tmp_path, suffix, edit, cause):
    bed = rewrite_table(tmp_path, suffix, edit)
    with pytest.raises(subprocess.CalledProcessError):
        run_plink2("--bfile", bed.with_suffix(""), "--make-bed", "--out", tmp_path / "output")
    with pytest.raises(ValueError, match=cause):
        read_bed(bed)


def write_families(path, seed):
    """Trios with missing calls on an autosome, X, Y and MT. Females have no calls on Y."""
    X = generate_calls(90, 12, seed)
    chromosomes = np.repeat(["1", "X", "Y", "MT"], 3)
    is_male = np.tile([True, False, True, True, False, False], 15)
    is_haploid = (chromosomes == "MT") | np.outer(is_male, chromosomes != "1")
    X[is_haploid & (X == 1)] = 2
    X[np.ix_(~is_male, chromosomes == "Y")] = np.nan
    pedigree = {
        "fid": np.repeat(np.arange(30), 3).astype(str),
        "iid": ["father", "mother", "child"] * 30,
        "father": ["0", "0", "father"] * 30,
        "mother": ["0", "0", "mother"] * 30,
        "sex": np.where(is_male, 1, 2),
    }
    return read_bed(write(path, X, chromosome=chromosomes, bp_position=np.arange(1, 13), **pedigree))


def test_the_manuals_score_recipe_equals_predict(tmp_path):
    cohort = write_families(tmp_path / "cohort.bed", seed=0)
    their_cohort = write_families(tmp_path / "their_cohort.bed", seed=1)
    model = LassoHO(alpha=1e-3).fit(cohort, np.asarray(cohort).sum(axis=1))
    assert model.coef_.all()
    weights = pd.DataFrame(model.coef_table())[["feature", "effect_allele", "coefficient"]]
    weights.to_csv(tmp_path / "weights.tsv", sep="\t", index=False)
    recipe = re.search(r"```sh\n(.*?)```", MANUAL.read_text("utf-8"), re.S)[1]
    recipe = recipe.replace("plink2 ", "plink2 --memory 1000 --threads 1 ")
    subprocess.run(["sh", "-ec", recipe], cwd=tmp_path, check=True)
    scores = pd.read_csv(tmp_path / "plink2.sscore", sep="\t")["SCORE1_SUM"]
    np.testing.assert_allclose(scores + model.intercept_, model.predict(their_cohort), atol=1e-4)
