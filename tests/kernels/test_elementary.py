"""The vectorisable exponentials and logarithms, against NumPy's."""

import numpy as np
import pytest
from numba import njit

from sparho._kernels import elementary

MAGNITUDES = np.geomspace(1e-300, 700, 4001)
SIGNED = np.concatenate([-MAGNITUDES, [0.0], MAGNITUDES, np.linspace(-3, 3, 2001)])
ARGUMENTS = {
    "exp": SIGNED,
    "expm1": SIGNED,
    "log": np.concatenate([np.geomspace(1e-300, 1e300, 4001), np.linspace(0.5, 2, 2001)]),
    "log1p": np.concatenate([SIGNED[SIGNED > -0.999], np.geomspace(1, 1e300, 1001)]),
}


def apply_compiled(name, arguments):
    function = getattr(elementary, name)
    return np.array(njit(lambda values: [function(value) for value in values])(np.asarray(arguments)))


@pytest.mark.parametrize("name", ARGUMENTS)
def test_the_relative_error_is_a_few_ulps_and_nan_propagates(name):
    arguments = np.append(ARGUMENTS[name], np.nan)
    np.testing.assert_allclose(apply_compiled(name, arguments), getattr(np, name)(arguments), rtol=5e-16)


def test_exp_underflows_to_zero_and_does_not_overflow():
    assert apply_compiled("exp", [-np.inf, -800.0, 800.0]) == pytest.approx(
        [0.0, 0.0, np.exp(709)], abs=0, rel=1e-15
    )
