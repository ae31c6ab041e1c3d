"""The order of samples, and their phenotypes."""

import numpy as np
import pandas as pd
import pytest
from support.plink import generate_calls, generate_trait, write

from sparho import CoxRegressionHO, LassoHO, LogisticRegressionHO, PoissonRegressorHO, hstack, read_bed

FAMILY_IDS = np.repeat(np.arange(1, 51), 4)
SAMPLE_IDS = np.tile(np.arange(1, 5), 50)


@pytest.fixture(scope="module")
def genotypes(tmp_path_factory):
    path = tmp_path_factory.mktemp("families") / "a.bed"
    return read_bed(
        write(
            path, generate_calls(200), fid=[f"{name:03}" for name in FAMILY_IDS], iid=SAMPLE_IDS.astype(str)
        )
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("levels", [["FID", "IID"], ["IID", "FID"], ["site", "FID", "IID"]])
@pytest.mark.parametrize("numeric", [False, True])
def test_families_in_another_order_are_rejected(genotypes, levels, numeric):
    ids = (FAMILY_IDS, SAMPLE_IDS) if numeric else (genotypes.family_ids, genotypes.sample_ids)
    age = np.linspace(-2, 2, 200)
    covariates = pd.DataFrame({"FID": ids[0], "IID": ids[1], "site": "a", "age": age}).set_index(levels)[
        ["age"]
    ]
    y = 2 * age + generate_trait(generate_calls(200))
    model = LassoHO(alpha=0.05, penalty_factor={"age": 0}).fit(hstack([covariates, genotypes]), y)
    assert model.coef_[0] == pytest.approx(2, abs=0.2)
    reordered = covariates.iloc[np.roll(np.arange(200), 4)]  # The sequence of IIDs is unchanged.
    with pytest.raises(ValueError, match="in another order"):
        hstack([reordered, genotypes])
    with pytest.raises(ValueError, match="in another order"):
        hstack([reordered.rename(index={ids[0][-1]: ids[0][-1] * 2}, level="FID"), genotypes])
    with pytest.warns(UserWarning, match="y is indexed by the sample ids"):
        model.fit(hstack([covariates, genotypes]), reordered["age"])


def test_numeric_sample_ids_are_compared_by_value(tmp_path):
    genotypes = read_bed(
        write(tmp_path / "a.bed", generate_calls(9), iid=[f"{name:03}" for name in range(1, 10)])
    )
    for index in pd.RangeIndex(1, 10, name="IID"), pd.Index(np.arange(1.0, 10)):
        hstack([pd.Series(1.0, index), genotypes])
        with pytest.raises(ValueError, match="in another order"):
            hstack([pd.Series(1.0, index[::-1]), genotypes])
    hstack([pd.Series(1.0, np.arange(9)[::-1]), genotypes])  # Row numbers are not ids.
    with pytest.raises(ValueError, match="in another order"):
        hstack([pd.Series(1.0, pd.Index([99, *range(8, 0, -1)], name="IID")), genotypes])


STATUS = np.tile([1, 2, 2, 1, -9], 40)
NORMAL = np.random.default_rng(0).normal(size=200)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LogisticRegressionHO(), STATUS),
        (LogisticRegressionHO(), pd.Series(STATUS.astype(str))),
        (PoissonRegressorHO(), STATUS.tolist()),
        (LassoHO(), np.where(STATUS < 0, -9, 170 + NORMAL).round()),
        (LassoHO(), np.where(STATUS < 0, -9, 10 * NORMAL).round(1)),
        (LassoHO(), np.append(10 * NORMAL[1:], -9)),
        (LassoHO(), np.column_stack([NORMAL, STATUS])),
        (CoxRegressionHO(), pd.DataFrame({"time": np.exp(NORMAL), "event": STATUS})),
        (CoxRegressionHO(), np.rec.fromarrays([NORMAL > 0, STATUS], names="event,time")),
    ],
)
def test_the_missing_phenotype_code_is_rejected(genotypes, model, y):
    for method in model.fit, model.path:
        with pytest.raises(ValueError, match=r"-9 in \d+ row.*PLINK's code for a missing phenotype"):
            method(genotypes, y)


def test_minus_nine_is_accepted_as_a_measurement_or_without_weight(genotypes):
    change = (10 * NORMAL).round()
    assert -9 in change
    assert LassoHO(alpha=100).fit(genotypes, change).intercept_ == pytest.approx(change.mean())
    model = LogisticRegressionHO(alpha=0.1).fit(genotypes, STATUS, sample_weight=STATUS > 0)
    assert model.classes_.tolist() == [1, 2]
