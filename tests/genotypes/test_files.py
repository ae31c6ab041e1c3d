"""Reading PLINK files, against bed-reader."""

import os
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from support.plink import generate_calls, impute_means, needs_plink2, read, run_plink2, write

from sparho import LassoHO, hstack, read_bed


@pytest.fixture
def bed(tmp_path):
    return write(tmp_path / "cohort.v1.bed", generate_calls())


def assert_reads_as_bed_reader(path):
    G = read_bed(path)
    np.testing.assert_allclose(np.asarray(G), impute_means(read(path)), rtol=1e-14)
    with open_bed(path) as oracle:
        own = G.feature_names, *G.alleles.T, G.chromosomes, G.positions, G.sample_ids, G.family_ids
        names = "sid", "allele_1", "allele_2", "chromosome", "bp_position", "iid", "fid"
        for labels, name in zip(own, names, strict=True):
            assert labels.tolist() == getattr(oracle, name).tolist()


@pytest.mark.parametrize("n", [9, 10, 11, 12, 203])
def test_calls_and_labels(tmp_path, n):
    assert_reads_as_bed_reader(
        write(tmp_path / "a.bed", generate_calls(n), bp_position=np.arange(40) * 10**7)
    )


@needs_plink2
@pytest.mark.parametrize("n", [61, 62, 63, 64])
def test_files_from_plink2(tmp_path, n):
    run_plink2("--dummy", n, 30, 0.05, "acgt", "--seed", 1, "--make-bed", "--out", tmp_path / "a")
    assert_reads_as_bed_reader(tmp_path / "a.bed")


def test_the_ending_is_optional(bed):
    assert read_bed(str(bed)[:-4]).shape == read_bed(bed.with_suffix(".fam")).shape == (203, 40)


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (slice(5, 150), slice(None)),
        (slice(None, None, -2), [7, 0, 7, -1]),
        (np.arange(203) % 3 > 0, np.arange(42) < 9),
        ([5, 5, 200, *range(20)], slice(None, None, -1)),
    ],
)
def test_selections(bed, rows, columns):
    covariates = np.random.default_rng(0).random((203, 2))
    G, X = hstack([covariates, read_bed(bed)]), np.hstack([covariates, read(bed)])
    expected = impute_means(X[rows][:, columns])
    for selection in (G[rows, columns], G[rows][:, columns], G[:, columns][rows, ...]):
        np.testing.assert_allclose(np.asarray(selection), expected, rtol=1e-14)
        assert selection.feature_names.tolist() == G.feature_names[columns].tolist()
        assert selection.sample_ids.tolist() == G.sample_ids[rows].tolist()


def test_selection_by_name(bed):
    G = read_bed(bed)
    np.testing.assert_array_equal(np.asarray(G[:, ["rs9", "rs2"]]), np.asarray(G)[:, [9, 2]])
    assert G[G.sample_ids[[7, 2]]].sample_ids.tolist() == G.sample_ids[[7, 2]].tolist()
    with pytest.raises(KeyError, match="rs99"):
        G[:, ["rs1", "rs99"]]
    with pytest.raises(IndexError):
        G[[203]]


def test_a_pickle_holds_the_path_and_notices_another_file(tmp_path):
    G = read_bed(bed := write(tmp_path / "a.bed", generate_calls(1000, 1000)))[::2]
    kept = pickle.dumps(G)
    assert len(kept) < bed.stat().st_size / 4
    np.testing.assert_array_equal(np.asarray(pickle.loads(kept)), np.asarray(G))
    os.utime(bed, (0, 0))
    with pytest.raises(ValueError, match="has changed"):
        pickle.loads(kept)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: re.sub("[ \t]", " ", text),
        lambda text: re.sub("[ \t]", "\t", text),
        lambda text: re.sub("[ \t]", "  \t ", text).replace("\n", " \n  "),
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
        str.rstrip,
    ],
)
def test_spaces_tabs_and_line_ends(bed, respell):
    expected = read_bed(bed)
    for path in map(bed.with_suffix, (".bim", ".fam")):
        path.write_bytes(respell(path.read_text()).encode())
    G = read_bed(bed)
    for name in ("feature_names", "alleles", "chromosomes", "positions", "sample_ids", "family_ids"):
        np.testing.assert_array_equal(getattr(G, name), getattr(expected, name))


def remove_lines(count):
    return lambda data: b"".join(data.splitlines(keepends=True)[:-count])


@pytest.mark.parametrize(
    ("ending", "spoil", "cause"),
    [
        (".bed", lambda data: data[:-7], "is truncated"),
        (".bed", lambda data: data[:-51], "is truncated"),
        (".bed", lambda data: b"", "is truncated"),
        (".bed", lambda data: data[:3], "is truncated"),
        (".bed", lambda data: data + b"1", "does not belong"),
        (".bed", lambda data: b"chr" + data[3:], "is not a PLINK 1 .bed file: its magic number is 63 68 72"),
        (".bed", lambda data: data[:2] + b"\0" + data[3:], "is sample-major"),
        (".bim", remove_lines(1), "has the wrong length, with 39 variants in place of 40"),
        (".bim", lambda data: data * 2, "has the wrong length, with 80 variants in place of 40"),
        (".bim", lambda data: data.replace(b"rs3\t", b"rs 3\t"), "has 7 fields in line 4"),
        (".bim", lambda data: b"CHR ID CM POS A1 A2\n" + data, "must have a position"),
        (".fam", remove_lines(1), "has the wrong length: it lists 202 samples"),
        (".fam", remove_lines(8), "has the wrong length, with 195 samples in place of 201 to 204"),
        (".fam", lambda data: data + b"f s 0 0 0 0\n", "has the wrong length: it lists 204 samples"),
        (".fam", lambda data: b"", "is empty"),
    ],
)
def test_a_spoilt_file_is_named_with_the_cause(bed, ending, spoil, cause):
    (path := bed.with_suffix(ending)).write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=re.escape(f"{path} {cause}")):
        read_bed(bed)


def test_hstack_names_columns_and_refuses_other_rows(bed):
    G, ones = read_bed(bed), np.ones(203)
    frame = pd.DataFrame({"age": ones}, G.sample_ids)
    assert hstack([ones, G[:, :1], frame, ones]).feature_names.tolist() == ["x0", "rs0", "age", "x1"]
    for blocks, message in [
        ([ones[1:], G], "202 rows"),
        ([G, G[::-1]], "other samples"),
        (
            [G, read_bed(write(bed.with_name("b.bed"), generate_calls(), fid=["other"] * 203))],
            "other samples",
        ),
        ([frame.set_axis([*G.sample_ids[1:], "new"]), G], "in another order"),
        ([frame[::-1], G], "in another order"),
        ([frame.assign(sex=["f", "m"] * 101 + ["f"]), G], "'sex'.*indicators"),
    ]:
        with pytest.raises(ValueError, match=message):
            hstack(blocks)


def test_a_selection_of_nobody(bed):
    G = read_bed(bed)
    with pytest.raises(ValueError, match=r"rows"):
        LassoHO().fit(G[:0], np.zeros(0))
    model = LassoHO(alpha=1e-3).fit(np.asarray(G), np.arange(len(G)))
    assert model.predict(G[:0]).shape == (0,)


@pytest.mark.parametrize("change", ["other calls", "truncated", "same modification time"])
def test_a_rewritten_bed_is_rejected(bed, change):
    genotypes = hstack([np.ones(203), read_bed(bed)])
    y = np.asarray(genotypes)[:, 1]
    model = LassoHO(alpha=0.01).fit(genotypes, y)
    status = bed.stat()
    if change == "truncated":
        bed.write_bytes(b"")
    else:
        bed.write_bytes(write(bed.with_name("other.bed"), generate_calls(seed=1)).read_bytes())
    if change == "same modification time":
        os.utime(bed, ns=(status.st_atime_ns, status.st_mtime_ns))
    for use in np.asarray, model.predict, lambda X: LassoHO().fit(X, y):
        for selection in genotypes, genotypes[::-1]:
            with pytest.raises(ValueError, match="has changed since it was read"):
                use(selection)


def test_a_deleted_bed_stays_readable(bed):
    expected = impute_means(read(bed))
    genotypes = read_bed(bed)
    bed.unlink()
    np.testing.assert_allclose(np.asarray(genotypes), expected, rtol=1e-14)


def test_bytes_that_are_not_utf8_are_escaped(bed):
    bim = bed.with_suffix(".bim")
    bim.write_bytes(bim.read_bytes().replace(b"rs0", b"r\xe9"))
    assert read_bed(bed).feature_names[:2].tolist() == [r"r\xe9", "rs1"]
