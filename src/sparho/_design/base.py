"""What all designs have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._kernels.columns import Columns
from .._kernels.jit import Floats, Ints
from .._kernels.lanes import Lanes
from .._kernels.quadratic import Model
from .._threads import SERIAL, Threads

MAX_SIDE = 2**31 - 2  # Kernels index rows and variables with 32 bits.


class Design(ABC):
    """Z = [X - shift, 1], of shape (n, p + 1). The shift keeps large means from destroying the precision.

    Only `predict` sees the values in a row without weight.
    """

    source: Any  # X, for users' own solvers.
    n: int
    p: int
    size: int  # Stored entries.
    nbytes: int  # What X counts as in the solver's budgets of memory.
    names: Any  # Of the columns, or None.
    weights: Floats  # Of the rows. The largest is 1.
    shift: Floats
    #: Each column's weighted standard deviation, or if not centred its root mean square. The intercept has 1.
    spread: Floats

    #: Whether several lanes must share one working set, which kernels take in packs.
    packs_lanes: ClassVar[bool] = False
    #: Whether kernels can sweep over its columns.
    has_columns: ClassVar[bool] = True
    #: Whether its Gram matrices can be those of a loss that couples several outputs.
    couples_outputs: ClassVar[bool] = True
    #: Whether X lies on other machines.
    is_remote = False

    @cached_property
    def mean(self) -> Floats:
        """Each column's weighted mean. A design that finds these as it measures `spread` sets them."""
        return self.compute_mean(self.weights)

    def compute_mean(self, weights: Floats) -> Floats:
        """The same under other `weights`, which are 0 wherever the design's are."""
        centered_means = np.empty((1, self.p + 1))
        self.correlate(weights[None] / weights.sum(), centered_means, SERIAL)
        return centered_means[0, :-1] + self.shift

    @property
    def with_columns(self) -> Design:
        """The same Z, in a form that has them."""
        return self

    @abstractmethod
    def correlate(self, r: Floats, out: Floats, threads: Threads) -> None:
        """out = r·Z, for r of shape (lanes, n) that is 0 in the rows without weight."""

    def screen(self, r: Floats, out: Floats, threads: Threads, precise: bool) -> bool:
        """As `correlate`, or unless `precise` perhaps in single precision. Returns whether it was exact."""
        self.correlate(r, out, threads)
        return True

    @abstractmethod
    def compute_weighted_squares(self, weights: Floats) -> Floats:
        """weights·Z², for weights of shape (lanes, n)."""

    @abstractmethod
    def compute_augmented_gram(self, rows: Ints, weights: Floats, y: Floats) -> Floats:
        """AᵀWA for A = [Z, yᵀ][rows], in which a row may repeat. `weights` and y cover all rows."""

    def _augment_gram(self, gram: Floats, weights: Floats, y: Floats) -> Floats:
        """`moments` of all rows, given ZᵀWZ."""
        cross = np.empty((len(y), self.p + 1))
        self.correlate(weights * y, cross, SERIAL)
        return np.block([[gram, cross.T], [cross, (weights * y) @ y.T]])

    @abstractmethod
    def compute_kernel_matrix(self, weights: Floats) -> Floats:
        """(X - shift)·diag(weights)·(X - shift)ᵀ."""

    @abstractmethod
    def predict(self, rows: Ints, coef: Floats) -> Floats:
        """coef·Z[rows]ᵀ, for coef of shape (outputs, p + 1)."""

    @abstractmethod
    def create_column_source(self) -> Callable[[Lanes], Columns]:
        """A function that gives kernels access to every column in the working sets."""

    @abstractmethod
    def table(self, columns: Columns, features: Ints) -> Any:
        """Some columns of the working sets, as the rows of a dense or sparse matrix."""

    def products(self, columns: Columns, features: Ints, r: Floats) -> Floats:
        """Each row of r times each of those columns."""
        return (self.table(columns, features) @ r.T).T

    @abstractmethod
    def extend_gram(
        self, model: Model, lanes: Lanes, built: Ints, threads: Threads, slow: bool, whole: bool
    ) -> None:
        """Fill each lane's Gram matrix from the row built[k] to the end of its working set, and note that.

        Unless `whole`, the upper triangle may be left out.
        """

    @abstractmethod
    def count_entries(self, lanes: Lanes, stride: int) -> float:
        """Those in the columns of every `stride`-th variable of the largest working set."""


class RowDesign(Design):
    """One that is read by rows. It has no columns to sweep, so it serves only Gram matrices."""

    has_columns = False

    @abstractmethod
    def combine(self, coef: Floats, threads: Threads) -> Floats:
        """coef·Zᵀ."""

    def create_column_source(self) -> Callable[[Lanes], Columns]:
        return lambda lanes: Model().columns


def check_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    if len(shape) != 2:
        raise ValueError(f"X must have rows and columns, but has shape {shape}")
    if 0 in shape:
        raise ValueError(f"X has no {'rows' if shape[0] == 0 else 'columns'}: its shape is {shape}")
    if max(shape) > MAX_SIDE:
        raise ValueError(f"X has shape {shape}; the limit is {MAX_SIDE} rows or columns")
    return shape[0], shape[1]
