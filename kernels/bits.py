"""Operations on the bits of a word."""

from numba import config
from numba.cpython.unsafe.numbers import trailing_zeros


def _count_trailing_zeros(word: int) -> int:
    return (int(word) & -int(word)).bit_length() - 1


count_trailing_zeros = _count_trailing_zeros if config.DISABLE_JIT else trailing_zeros
