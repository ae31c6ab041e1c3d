"""A dense float64 X, and a cache of its centred columns, padded to whole SIMD vectors."""

from ..blas import PLAIN, TRANSPOSED, gemm, gemv
from ..jit import inlined, leaf
from ..packs import PACK, get, put, summed, zero_like
from ..structs import IndexTable, IndexVector, IntVector, Table, Vector, callback, flatten
from .interfaces import split_variable
from .row_objective import Columns
from .screening import Screen

#: After products with this many residuals, a `Screen` is expected to save more than it costs to create.
_MAX_UNSCREENED_PRODUCTS = 8


class DenseColumns(Columns):
    #: X, or Xᵀ if `is_transposed`.
    data: Table
    is_transposed: bool
    shift: Vector
    #: The rows that have no weight, which are 0 in the cache.
    unweighted_rows: IntVector
    #: The SIMD vectors in a column.
    vector_count: int
    #: For each feature, the row of `cache` at which its column begins, or -1. The last entry has the rows in use.
    cache_index: IntVector
    cache: Table
    #: A padded vector over the rows of each output.
    buffer: Table
    #: One number: the residuals that have been multiplied by X.
    product_count: IntVector
    has_screen: bool
    screen: Screen

    @callback
    def create_screen(self) -> None:
        """Set `screen` and `has_screen`."""

    @callback
    def grow_cache(self, min_capacity: int) -> None:
        """Replace `cache` by an empty one that is larger, so that the two are never in memory together."""

    @leaf
    def load(self, variables: IndexTable, counts: IntVector) -> None:
        while not self.fill_cache(variables, counts):
            self.grow_cache(counts[0] * self.vector_count // len(self.buffer))

    @leaf
    def fill_cache(self, variables: IndexTable, counts: IntVector) -> bool:
        """Returns False if the cache became full."""
        cache_index, data, width, row_count = self.cache_index, self.data, self.width, self.row_count
        is_transposed, shift = self.is_transposed, self.shift
        for fold in range(len(counts)):
            for v in variables[fold, : counts[fold]]:
                feature = split_variable(v, width)[1]
                if cache_index[feature] >= 0:
                    continue
                start = cache_index[width]
                if start == len(self.cache):
                    return False
                cache_index[feature], cache_index[width] = start, start + self.vector_count
                put(self.cache, start + self.vector_count - 1, 0.0)
                column = flatten(self.cache)[start * PACK :]
                for i in range(row_count):
                    if feature == width - 1:
                        column[i] = 1.0
                    else:
                        column[i] = (data[feature, i] if is_transposed else data[i, feature]) - shift[feature]
                for i in self.unweighted_rows:
                    column[i] = 0.0
        return True

    @leaf
    def compute_full_gradients(self, start: int, stop: int, allows_bounds: bool) -> bool:
        residuals, out = self.residuals[start:stop], self.gradients[start:stop]
        self.product_count[0] += len(residuals)
        if allows_bounds and self.product_count[0] > _MAX_UNSCREENED_PRODUCTS:
            if not self.has_screen:
                self.create_screen()
            self.screen.bound_gradients(residuals, out)
            return False
        data, shift, stride = self.data, self.shift, self.data.shape[1]
        (count, row_count), feature_count = residuals.shape, len(shift)
        operation = TRANSPOSED if self.is_transposed else PLAIN
        if count == 1:
            gemv((operation, stride, len(data), 1.0, data, stride, residuals, 1, 0.0, out, 1))
        else:
            gemm(
                (operation, PLAIN, feature_count, count, row_count, 1.0, data, stride, residuals, row_count, 0.0, out,
                 self.width)
            )  # fmt: skip
        for k in range(count):
            total, gradient = 0.0, out[k]
            for i in range(row_count):
                total += residuals[k, i]
            for j in range(feature_count):
                gradient[j] -= total * shift[j]
            gradient[feature_count] = total
        return True

    @leaf
    def add_columns(self, variables: IndexVector, coef: Vector, out: Table) -> None:
        cache, buffer, vector_count = self.cache, self.buffer, self.vector_count
        for i in range(len(buffer)):
            put(buffer, i, 0.0)
        for v in variables:
            multiplier = coef[v]
            if multiplier != 0:
                column, rows = _locate(self, v)
                for i in range(vector_count):
                    put(buffer, rows + i, get(buffer, rows + i) + multiplier * get(cache, column + i))
        for t in range(len(out)):
            sums, target = flatten(buffer)[t * vector_count * PACK :], out[t]
            for i in range(len(target)):
                target[i] += sums[i]

    @leaf
    def copy_column(self, feature: int, out: Vector) -> None:
        column = flatten(self.cache)[self.cache_index[feature] * PACK :]
        for i in range(len(out)):
            out[i] = column[i]

    @leaf
    def dot_columns(self, variables: IndexVector, vectors: Table, out: Vector) -> None:
        cache, buffer, vector_count = self.cache, self.buffer, self.vector_count
        for t in range(len(vectors)):
            padded, vector = flatten(buffer)[t * vector_count * PACK :], vectors[t]
            for i in range(len(vector)):
                padded[i] = vector[i]
        last = len(variables) - 1
        for position in range(0, len(variables), 4):
            # Beyond the end of `variables`, the last one is repeated.
            v0, v1 = variables[position], variables[min(position + 1, last)]
            v2, v3 = variables[min(position + 2, last)], variables[min(position + 3, last)]
            (x0, r0), (x1, r1) = _locate(self, v0), _locate(self, v1)
            (x2, r2), (x3, r3) = _locate(self, v2), _locate(self, v3)
            sum0, sum1, sum2, sum3 = zero_like(cache), zero_like(cache), zero_like(cache), zero_like(cache)
            if r0 == r1 == r2 == r3:
                for i in range(vector_count):
                    entries = get(buffer, r0 + i)
                    sum0 += get(cache, x0 + i) * entries
                    sum1 += get(cache, x1 + i) * entries
                    sum2 += get(cache, x2 + i) * entries
                    sum3 += get(cache, x3 + i) * entries
            else:
                for i in range(vector_count):
                    sum0 += get(cache, x0 + i) * get(buffer, r0 + i)
                    sum1 += get(cache, x1 + i) * get(buffer, r1 + i)
                    sum2 += get(cache, x2 + i) * get(buffer, r2 + i)
                    sum3 += get(cache, x3 + i) * get(buffer, r3 + i)
            out[v0], out[v1], out[v2], out[v3] = summed(sum0), summed(sum1), summed(sum2), summed(sum3)


@inlined
def _locate(columns: DenseColumns, variable: int) -> tuple[int, int]:
    """Where the column of a variable begins in the cache, and where its output begins in the buffer."""
    output, feature = split_variable(variable, columns.width)
    return columns.cache_index[feature], output * columns.vector_count
