"""The maps from a hyperparameter to the strengths of the blocks, each with its pull-back.

On the support the penalty's gradient is l1·unit + l2·β + kink·sign(β). With A the system there and g = dC/dβ, C's
derivative along a change u of that gradient is -gᵀA⁻¹u. A map names the right sides to solve A for, and
reads its slopes from those.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol

import numpy as np

from .._kernels.jit import Floats, Indices
from .._kernels.lanes import Blocks
from .base import Hyperparam
from .layout import Layout


class Faces(Protocol):
    """Tables with the axes (fold, position in the working set), in the units that the penalty applies to."""

    @property
    def given(self) -> Floats: ...
    @property
    def unit(self) -> Floats: ...
    @property
    def beta(self) -> Floats: ...


class StrengthMap(ABC):
    """`faces.given` is g, and `block` the block at each of its positions."""

    #: Whether the solutions are the derivatives of β, which the path of solutions gives a guess at.
    follows_path: ClassVar[bool]

    def __init__(self, layout: Layout) -> None:
        self.layout, self.penalty = layout, layout.penalty
        #: Of the hyperparameter.
        self.shape: tuple[int, ...] = (2,) if self.penalty.paired else ()

    def _change(self, faces: Faces, block: Indices, l1: float, l2: float, kink: float) -> Floats:
        """u, for this change of the strengths."""
        change = l1 * self.layout.l1_weight.take(block) * faces.unit
        if l2 or kink:
            change += self.layout.l2_weight.take(block) * (l2 * faces.beta + kink * np.sign(faces.beta))
        return change

    @abstractmethod
    def create_blocks(self, hp: Any) -> Blocks: ...

    @abstractmethod
    def compute_right_sides(self, faces: Faces, block: Indices) -> list[Floats]: ...

    @abstractmethod
    def pull_back(self, faces: Faces, block: Indices, solutions: list[Floats]) -> Hyperparam:
        """dC/dhp, given A⁻¹ times each of the `sides`."""

    def contract_adjoint(self, faces: Faces, block: Indices) -> Hyperparam:
        """dC/dhp, if `faces.given` is A⁻¹g."""
        return self.pull_back(faces, block, self.compute_right_sides(faces, block))


class Common(StrengthMap):
    """α or (l1, l2), for all units.

    It solves for each u, which lies in the range of a singular A. g comes from other rows, and need not.
    """

    follows_path = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._directions = [self.penalty.compute_strengths(hp) for hp in (np.eye(2) if self.shape else [1.0])]

    def create_blocks(self, hp: Any) -> Blocks:
        return self.layout.create_blocks(*self.penalty.compute_strengths(hp))

    def compute_right_sides(self, faces: Faces, block: Indices) -> list[Floats]:
        return [self._change(faces, block, *direction) for direction in self._directions]

    def pull_back(self, faces: Faces, block: Indices, solutions: list[Floats]) -> Hyperparam:
        slopes = [-float(np.vdot(faces.given, x)) for x in solutions]
        return np.array(slopes) if self.shape else slopes[0]


class PerLane(Common):
    """The same times `factors`, with a row for each lane and a column for each unit. l2 takes them to a power."""

    def __init__(self, layout: Layout, factors: Floats, ridge_power: int) -> None:
        super().__init__(layout)
        self._sparse = factors.take(layout.unit, axis=1)
        self._ridge = self._sparse if ridge_power == 1 else self._sparse**ridge_power

    def create_blocks(self, hp: Any) -> Blocks:
        l1, l2, kink = self.penalty.compute_strengths(hp)
        return self.layout.create_blocks(
            l1 * self._sparse, l2 and l2 * self._ridge, kink and kink * self._sparse
        )

    def compute_right_sides(self, faces: Faces, block: Indices) -> list[Floats]:
        sparse, ridge = (np.take_along_axis(table, block, axis=1) for table in (self._sparse, self._ridge))
        return [
            sparse * self._change(faces, block, l1, 0.0, kink)
            + ridge * self._change(faces, block, 0.0, l2, 0.0)
            for l1, l2, kink in self._directions
        ]


class PerUnit(StrengthMap):
    """A `Common` hyperparameter with a last axis of units. One solve for A⁻¹g gives all their slopes."""

    follows_path = False

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.shape += (layout.n_units,)

    def create_blocks(self, hp: Any) -> Blocks:
        return self.layout.create_blocks(*self.penalty.compute_strengths(hp[..., self.layout.unit]))

    def compute_right_sides(self, faces: Faces, block: Indices) -> list[Floats]:
        return [faces.given]

    def pull_back(self, faces: Faces, block: Indices, solutions: list[Floats]) -> Hyperparam:
        layout = self.layout
        changes = (self._change(faces, block, *direction) for direction in np.eye(3))
        units = layout.unit[block].ravel()
        return self.penalty.apply_chain_rule(
            *(np.bincount(units, (-solutions[0] * u).ravel(), layout.n_units) for u in changes)
        )


class Given(StrengthMap):
    """The hyperparameter is the `Blocks` themselves. Its slopes are a table of the lanes and blocks for each strength.

    Under a concave penalty, l1 stands for the slope at the solution.
    """

    follows_path = False

    def create_blocks(self, hp: Any) -> Blocks:
        return hp

    def compute_right_sides(self, faces: Faces, block: Indices) -> list[Floats]:
        return [faces.given]

    def pull_back(self, faces: Faces, block: Indices, solutions: list[Floats]) -> Hyperparam:
        shape = len(block), len(self.layout.unit)
        places = (block + shape[1] * np.arange(shape[0])[:, None]).ravel()
        changes = faces.unit, faces.beta, np.sign(faces.beta)
        tables = [np.bincount(places, (-solutions[0] * u).ravel(), shape[0] * shape[1]) for u in changes]
        return np.reshape(tables, (3, *shape))


def create_maps_by_shape(layout: Layout) -> dict[tuple[int, ...], StrengthMap]:
    """Every map that the penalty has. No two take a hyperparameter of the same shape."""
    maps = (Common(layout), PerUnit(layout))
    table: dict[tuple[int, ...], StrengthMap] = {strength_map.shape: strength_map for strength_map in maps}
    assert len(table) == len(maps)
    return table
