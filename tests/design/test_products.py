"""A pass over X, for any number of lanes."""

import numpy as np
import pytest
from scipy import sparse

from sparho._design import create_design
from sparho._threads import SERIAL


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("lanes", [1, 2, 5, 6, 7, 11, 15, 16])
def test_every_lane_is_correlated_with_every_column(form, lanes):
    rng = np.random.default_rng(lanes)
    X, r = rng.standard_normal((23, 601)) * (rng.random((23, 601)) < 0.5), rng.standard_normal((lanes, 23))
    design, out = create_design(form(X), True), np.full((lanes, 602), np.nan)
    design.correlate(r, out, SERIAL)
    np.testing.assert_allclose(out, r @ np.c_[X - design.shift, np.ones(23)], atol=1e-12)
