"""The moments of several targets on the same folds, from which each target gets a workspace."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._criteria import MomentWorkspace, Workspace
from .._criteria.folds import Fold
from .._criteria.nesting import INNER, create_inner_folds
from .._design.spread import compute_root_mean_square
from .._kernels.jit import Floats
from .._losses import SquaredLoss
from .._penalties import Layout
from .._problem import Form
from .._solver import MomentSolver, create_moment_solver
from .._threads import SERIAL


def compute_centre_and_std(y: Floats, weights: Floats, centred: bool) -> tuple[Floats, Floats]:
    """What least squares takes from each row of y, and the size of what is left."""
    centre = SquaredLoss().baseline(y, weights, 0.0) if centred else np.zeros(len(y))
    return centre, compute_root_mean_square(y - centre[:, None], weights)


@dataclass(frozen=True, eq=False)
class FoldMoments:
    """AᵀWA for A = [X - shift, 1, y - centre], on each side of each fold and on all rows."""

    form: Form
    train: Floats
    validation: Floats
    total: Floats
    n_rows: float
    #: For inner folds: the same for each cell of rows, and the cells on each side of each fold.
    cells: Floats = field(default_factory=lambda: np.empty((0, 0, 0)))
    folds: Sequence[Fold] = ()

    def target(self, k: int) -> Self:
        """A copy for column k of y alone."""
        form, width = self.form, len(self.form.spread)
        layout = Layout(form.layout.penalty, width - 1, 1, form.fit_intercept)
        kept = np.append(np.arange(width), width + k)
        names = "train", "validation", "total", *["cells"] * bool(self.folds)
        parts: Any = {
            name: np.ascontiguousarray(getattr(self, name)[..., kept[:, None], kept]) for name in names
        }
        form = replace(form, layout=layout, centre=form.centre[k : k + 1], flat=True)
        return replace(self, form=form, **parts)

    @property
    def means(self) -> Floats:
        """The weighted means of the features."""
        p = len(self.form.shift)
        return self.total[p, :p] / self.total[p, p] + self.form.shift

    @property
    def deviations(self) -> Floats:
        """The standard deviations of the features."""
        p = len(self.form.shift)
        mean, square = self.total[p, :p] / self.total[p, p], self.total.diagonal()[:p] / self.total[p, p]
        return np.sqrt(np.maximum(square - mean * mean, 0))

    def create_refit_solver(self) -> MomentSolver:
        return create_moment_solver(self.form, self.total[None].copy(), int(self.n_rows), SERIAL)

    def workspace(self, on_rows: Callable[[], Workspace] | None = None) -> MomentWorkspace:
        """A workspace, which takes the matrices over."""
        return MomentWorkspace(
            self.form, self.train, self.validation, self.total, self.n_rows, SERIAL, on_rows
        )

    def nest(self) -> Iterator[tuple[list[int], Workspace]]:
        """A `Nest`, from the cells."""
        p = len(self.form.shift)
        for team, folds in create_inner_folds(
            self.folds, self.cells[:, p, p], np.arange(len(self.cells)) % INNER
        ):
            if folds:
                sides = (np.array([self.cells[fold[side]].sum(axis=0) for fold in folds]) for side in (0, 1))
                yield team, replace(self, train=next(sides), validation=next(sides)).workspace()
