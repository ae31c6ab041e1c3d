"""The system on each lane's support, handed to solvers outside the kernels."""

from typing import NamedTuple

from . import concave, factor, penalty
from .factor import Factors
from .jit import Floats, Ints, kernel, routine
from .lanes import Blocks, Lanes, Local, Scratch, load
from .penalty import Face
from .quadratic import Model, eliminate_intercept, multiply, view_of
from .vectors import clear


class Faces(NamedTuple):
    """Fields of `Face` and `Local`, of the shape (lane, position in the working set), and 0 beyond that set.

    Kernels get them as one array.
    """

    given: Floats  # The right side, and then the solution.
    ridge: Floats
    bend: Floats
    unit: Floats
    inverse: Floats
    scale: Floats
    beta: Floats


@routine
def export(local: Local, face: Face, given: Floats, faces: Floats, k: int) -> None:
    for field, values in enumerate(
        (given, face.ridge, face.bend, face.unit, face.inverse, local.scale, local.beta)
    ):
        out = faces[field, k]
        for i in range(len(given)):
            out[i] = values[i]
        clear(out[len(given) :])


@kernel
def describe(
    lo: int,
    hi: int,
    scratch: Scratch,
    model: Model,
    lanes: Lanes,
    blocks: Blocks,
    factors: Factors,
    work: Ints,
    faces: Floats,
    allowance: float,
    costs: Floats,
) -> None:
    """Fill in `faces`, and put the gradient that is given there in their units.

    A factor that costs at most `allowance` is made current, without dependent columns. costs[k] gets what is
    left to pay for it.
    """
    for k in range(lo, hi):
        local, m = load(lanes, blocks, k, scratch), lanes.n_vars[k]
        view, face, given = (
            view_of(model, lanes, k, local.scale, scratch),
            penalty.face_in(scratch.face, m),
            faces[0, k, :m],
        )
        for i in range(m):
            given[i] *= local.scale[i]
        eliminate_intercept(view, local.intercept, given)
        concave.touch(local)
        penalty.linearise(local, view.diag, face, 1.0)
        factors.rank[k] *= penalty.is_flat(local) and not factors.singular[k]
        costs[k] = factor.plan(face.inverse, factors, k)[0]
        if costs[k] <= allowance:
            for _ in range(2):
                work[k, 2] += factor.refresh(view, local, face, factors, k, scratch.step[0])
                factor.hold_dependent(factors, k, face.inverse)
            costs[k], factors.singular[k] = 0.0, 0
        export(local, face, given, faces, k)


@kernel
def multiply_lanes(
    lo: int, hi: int, scratch: Scratch, model: Model, lanes: Lanes, ones: Floats, x: Floats, out: Floats
) -> None:
    """out = H·x, both in the order of the working sets."""
    for k in range(lo, hi):
        m = lanes.n_vars[k]
        view = view_of(model, lanes, k, ones[:m], scratch)
        multiply(view, x[k, :m], ones, scratch.states[0, : view.n_state], out[k])
