"""Exponentials and logarithms without calls or branches, so that loops over them vectorise.

Their relative error is below 5e-16.
"""

import math

import numpy as np

from .jit import jit_strict_order

_LOG2_E = 1 / math.log(2)
#: log 2 in two parts. The first has 32 significant bits, so its product with an exponent is exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_MIN_ARGUMENT, _MAX_ARGUMENT = -708.0, 709.0
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@jit_strict_order
def _reduce_exponential(x: float) -> tuple[float, float]:
    """(2^k, exp(r) - 1) for x = k·log 2 + r with |r| ≤ log(2)/2. An x beyond the range of exp is clipped."""
    x = _MAX_ARGUMENT if x > _MAX_ARGUMENT else _MIN_ARGUMENT if x < _MIN_ARGUMENT else x
    k = np.rint(x * _LOG2_E)
    r = (x - k * _LOG_2_HIGH) - k * _LOG_2_LOW
    series = 1 / 40320 + r * (
        1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600 + r * (1 / 6227020800))))
    )
    series = 1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * series)))))
    # After adding 2^52, the low bits of the mantissa hold the biased exponent.
    exponent = np.float64(k + (2.0**_MANTISSA_BITS + _EXPONENT_BIAS)).view(np.int64)
    return np.int64(exponent << _MANTISSA_BITS).view(np.float64), r + r * r * series


@jit_strict_order
def exp(x: float) -> float:
    """It is 0 below -708, and stops growing at 709."""
    power, excess = _reduce_exponential(x)
    return 0.0 if x < _MIN_ARGUMENT else power + power * excess


@jit_strict_order
def expm1(x: float) -> float:
    """exp(x) - 1."""
    power, excess = _reduce_exponential(x)
    return (power - 1) + power * excess


@jit_strict_order
def _log_with_correction(x: float, correction: float) -> float:
    """log(x + correction), where `correction` is the rounding error of x, or 0 for any x above 2^53."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)  # From √½ to √2.
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    series = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19 + z * (1 / 21)))))
    series = 1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * series)))
    k = np.float64(np.int32(exponent))
    result = k * _LOG_2_HIGH + (2 * s + (2 * s * z * series + (correction / x + k * _LOG_2_LOW)))
    return result if x < math.inf else x


@jit_strict_order
def log(x: float) -> float:
    """For a positive x that is not subnormal."""
    return _log_with_correction(x, 0.0)


@jit_strict_order
def log1p(x: float) -> float:
    """log(1 + x), for x > -1."""
    rounded = 1 + x
    return _log_with_correction(rounded, x - (rounded - 1))
