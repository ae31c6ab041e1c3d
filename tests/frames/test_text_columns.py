"""Text that holds numbers, measurements or dates is not fitted as categories in silence."""

import numpy as np
import pandas as pd
import pytest
from support.frames import every_frame_type

from sparho import LassoHO

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROW_COUNT = 600
y = np.random.default_rng(0).standard_normal(ROW_COUNT)
DAYS = pd.date_range("2020-06-11 01:23", periods=60, freq="25h")


def make_frame(texts):
    return pd.DataFrame({"dose": np.resize(texts, ROW_COUNT)})


def fit(X):
    return LassoHO(alpha=0.01).fit(X, y)


@every_frame_type
@pytest.mark.parametrize("placeholder", ["?", ".", "NA", "", "n/a", "#DIV/0!", "refused"])
@pytest.mark.parametrize("level_count", [2, 60])
def test_a_placeholder_among_whole_numbers_is_named(convert, placeholder, level_count):
    X = make_frame([str(number) for number in range(level_count)])
    X.loc[7, "dose"] = placeholder
    with pytest.raises(ValueError, match="'dose' of X is text that looks like numbers") as caught:
        fit(convert(X))
    assert f"except for {placeholder!r}" in str(caught.value)


def test_a_frequent_placeholder_is_named():
    with pytest.raises(ValueError, match=r"'dose'.*except for '\?', 'NA'"):
        fit(make_frame(["0", "1", "?", "NA"]))


QUANTITIES = {
    **{form: DAYS.strftime(form) for form in ("%d-%b-%y", "%H:%M:00 %j", "%b %d, %Y", "%d%b%Y", "%a %d/%m")},
    **{
        form: [form.format(number) for number in range(60)]
        for form in ("01:{:02}:00", "{} kg", "{},5 %", "{}kg", "EUR {}", "1 {:03}", "5'{}\"", "-{}.5°C", "{}")
    },
}


@every_frame_type
@pytest.mark.parametrize("texts", QUANTITIES.values(), ids=QUANTITIES)
def test_many_quantities_get_a_warning_unless_they_are_declared(convert, texts):
    X = make_frame(texts)
    with pytest.warns(UserWarning, match="'dose' of X is text that looks like numbers.* 60 categories"):
        fit(convert(X))
    assert len(fit(X.astype("category")).coef_) == 60


@pytest.mark.parametrize(
    "levels",
    [
        [letter + digit for letter in "ABC" for digit in "123"],
        [f"stage {number}" for number in range(5)],
        [f"{age}-{age + 4}" for age in range(0, 100, 5)] + ["100+"],
        ["T1a", "T1b", "T2", "Tis"],
        ["<5", "5-10", ">10"],
        ["0", "1", "2", "3+"],
        ["1", "2", "3", "other"],
        ["yes", "no", "?"],
        [f"E{number}.9" for number in range(60)],
    ],
    ids=lambda levels: levels[-1],
)
def test_ordinary_factors_are_fitted_in_silence(levels):
    assert fit(make_frame(levels)).categories_["dose"].tolist() == sorted(levels)


@pytest.mark.parametrize(
    "levels",
    [
        [f"SW{number} 1AA" for number in range(60)],
        [f"{1000 + number} AB" for number in range(60)],
        [f"{number:05}" for number in range(60)],
        [f"250.{number}" for number in range(60)] + ["V45.8"],
        [*map(str, range(1, 23)), "X", "Y"],
    ],
    ids=lambda levels: levels[-1],
)
def test_codes_with_numbers_get_only_a_warning(levels):
    with pytest.warns(UserWarning, match="categorical type if they are codes"):
        assert len(fit(make_frame(levels)).coef_) == len(levels)
