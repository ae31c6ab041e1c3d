"""Sparse columns, or dense ones in a compact dtype. Their design makes the passes over X, in Python."""

from .. import columns
from ..jit import inlined, leaf
from ..structs import IndexTable, IndexVector, IntVector, Table, Vector, callback
from ..vectors import clear
from .interfaces import split_variable
from .row_objective import Columns


class StoredColumns(Columns):
    """It has the fields of `kernels.columns.Columns`."""

    data: Vector
    start: IntVector
    length: int
    rows: IndexVector

    @callback
    def load_from_design(self) -> None:
        """Set `data`, `start`, `length` and `rows` to columns that include those of the working sets."""

    @callback
    def multiply_by_design(self, start: int, stop: int) -> None:
        """Do the work of `compute_full_gradients`."""

    @leaf
    def load(self, variables: IndexTable, counts: IntVector) -> None:
        self.load_from_design()

    @leaf
    def compute_full_gradients(self, start: int, stop: int, allows_bounds: bool) -> bool:
        self.multiply_by_design(start, stop)
        return True

    @leaf
    def add_column(self, feature: int, multiplier: float, out: Vector) -> None:
        columns.column_add(_get_storage(self), feature, (multiplier, out))

    @leaf
    def add_columns(self, variables: IndexVector, coef: Vector, out: Table) -> None:
        for v in variables:
            if coef[v] != 0:
                output, feature = split_variable(v, self.width)
                self.add_column(feature, coef[v], out[output])

    @leaf
    def copy_column(self, feature: int, out: Vector) -> None:
        clear(out)
        self.add_column(feature, 1.0, out)

    @leaf
    def dot_columns(self, variables: IndexVector, vectors: Table, out: Vector) -> None:
        storage = _get_storage(self)
        for v in variables:
            output, feature = split_variable(v, self.width)
            out[v] = columns.column_dot(storage, feature, vectors[output])


@inlined
def _get_storage(stored: StoredColumns) -> columns.Columns:
    return columns.Columns(stored.data, stored.start, stored.length, stored.rows)
