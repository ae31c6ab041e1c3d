"""Triangular solves in the corner of a square array. On a few dozen rows, they take about 60% of the time of BLAS.

The rows are taken in blocks of `PACK`, of which only the first can be incomplete. Loops over a block have a constant
length, so that they are unrolled and the block stays in registers.
"""

import numpy as np

from ..jit import leaf, on_stack
from ..packs import PACK, load, store, summed
from ..structs import Struct, Table, Vector


class TriangularSolver(Struct):
    """As leaves, the solves are compiled once and not as part of each caller."""

    @leaf
    def solve_forward(self, upper: Table, x: Vector) -> None:
        """x ← U⁻ᵀ·x."""
        block, start = on_stack(PACK), np.uint64(0)
        for stop in range((len(x) + PACK - 1) % PACK + 1, len(x) + 1, PACK):
            size = stop - np.int64(start)
            for a in range(PACK):
                if a < size:
                    index = start + np.uint64(a)
                    value = x[index]
                    for b in range(a):
                        value -= block[b] * upper[start + np.uint64(b), index]
                    x[index] = block[a] = value * (1 / upper[index, index])
            rest, rows = x[stop:], upper[start:, stop:]
            for i in range(len(rest) // PACK):
                total = load(rest, i)
                for a in range(PACK):
                    if a < size:
                        total -= block[a] * load(rows[a], i)
                store(rest, i, total)
            start = np.uint64(stop)

    @leaf
    def solve_backward(self, upper: Table, x: Vector) -> None:
        """x ← U⁻¹·x."""
        block, zeros = on_stack(PACK), on_stack(PACK)
        for a in range(PACK):
            zeros[a] = 0.0
        for stop in range(len(x), 0, -PACK):
            rest, columns, last = x[stop:], upper[:, stop:], np.uint64(stop - 1)
            for a in range(PACK):
                block[a] = 0.0
            for a in range(0, PACK if len(rest) else 0, 4):
                # Beyond the first row, that row is repeated.
                row0, row1 = columns[max(stop - 1 - a, 0)], columns[max(stop - 2 - a, 0)]
                row2, row3 = columns[max(stop - 3 - a, 0)], columns[max(stop - 4 - a, 0)]
                sum0, sum1, sum2, sum3 = load(zeros, 0), load(zeros, 0), load(zeros, 0), load(zeros, 0)
                for i in range(len(rest) // PACK):
                    values = load(rest, i)
                    sum0 += load(row0, i) * values
                    sum1 += load(row1, i) * values
                    sum2 += load(row2, i) * values
                    sum3 += load(row3, i) * values
                block[a], block[a + 1] = summed(sum0), summed(sum1)
                block[a + 2], block[a + 3] = summed(sum2), summed(sum3)
            for a in range(PACK):
                if a < stop:
                    index = last - np.uint64(a)
                    value = x[index] - block[a]
                    for b in range(a):
                        value -= block[b] * upper[index, last - np.uint64(b)]
                    x[index] = block[a] = value * (1 / upper[index, index])
