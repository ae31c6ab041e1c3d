"""The penalised quadratic model of the working sets: its minimum, and the system on its support."""

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._kernels.faces import Faces, describe
from .._kernels.factor import divide_lanes, factors_for
from .._kernels.jit import Floats
from .._kernels.lanes import Blocks, Lanes, Scratch, scratch_for
from .._kernels.minimise import minimise
from .._kernels.packs import PACK, packs
from .._kernels.progress import CG, FACTOR, PROGRESS, START, STOP, SWEEP, Effort
from .._kernels.quadratic import Model
from .._kernels.together import NOTES, sweep_together
from .._penalties import Layout
from .._threads import Threads
from . import costs
from .accuracy import Accuracy
from .dual import Dual
from .hessians import ColumnHessian, GramHessian, Hessian
from .support import Support
from .tasks import task_directions


class InnerSolver:
    """Keeps the factors between calls. `allowance` is what one may cost before any sweep is tried."""

    hessian: Hessian

    def __init__(
        self, lanes: Lanes, layout: Layout, threads: Threads, n_state: int, allowance: float
    ) -> None:
        self.lanes, self.layout, self.threads, self.allowance = lanes, layout, threads, allowance
        self.n_lanes, self._n_state = len(lanes.coef), n_state
        self.blocks = layout.create_blocks(0.0, 0.0)
        #: Each lane's `PROGRESS` at the end of the last call.
        self.report = np.zeros(self.n_lanes, PROGRESS)
        #: Each lane's coordinate updates, CG steps and rows of factors so far.
        self.counts = np.zeros((self.n_lanes, 3), np.int64)
        self.calls, self.curved = 0, False
        self._task_steps = 0  # In the last call that took any.
        self.release()
        self.restart()

    def restart(self) -> None:
        """Unlearn what earlier calls have shown of sweeps and factors."""
        self.report["rate"], self.report["credit"] = 0.5, 0.0
        self.forget()

    def release(self) -> None:
        """Free what only speeds up the next call."""
        self._factors, self._dual = factors_for(self.n_lanes, 0), Dual(self.layout.separable)
        self._spare: dict[tuple[int, bool], Scratch] = {}
        self.by_dual, self._room = False, 0.0
        vars(self).pop("hessian", None)

    @property
    def size(self) -> int:
        """That of the largest working set."""
        return max(self.lanes.n_vars.tolist())

    @property
    def support(self) -> int:
        """That of the largest support."""
        return max(self.report["support"].tolist())

    def scratch(self, together: bool = False, run_width: int = 0) -> Scratch:
        """Memory for one call of a kernel, which each thread keeps for its next."""
        key, size = (threading.get_ident(), together), self.size
        scratch = self._spare.get(key)
        if (
            scratch is None
            or len(scratch.earlier) <= size
            or len(scratch.near) < len(scratch.earlier) * run_width
        ):
            size = min(3 * size // 2 + 200, len(self.layout.member))
            scratch = scratch_for(size, self._n_state, self.lanes.n_outputs, together, run_width)
            self._spare[key] = scratch
        return scratch

    @property
    def concave(self) -> bool:
        return self.blocks.shape.rate > 0

    def penalise(self, blocks: Blocks) -> None:
        curved = bool(blocks.l2.any())
        if curved or self.curved or self.concave:  # The factor includes the penalty's curvature.
            self.forget()
        self.blocks, self.curved = blocks, curved

    def forget(self) -> None:
        """Discard the factors, after a change of the Hessian or of the order in the working sets."""
        self._factors.rank[:] = 0

    def use(self, hessian: Hessian, room: float, dual: bool = False) -> None:
        """Work with this Hessian, and factors of up to `room` bytes."""
        self.hessian, self._room, self.by_dual = hessian, room, dual
        if isinstance(hessian, ColumnHessian):
            self._factors = factors_for(self.n_lanes, 0) if self._factors.order.size else self._factors
        elif not self._by_tasks:
            self.grow_factors()

    def grow_factors(self) -> None:
        """Give them room for the whole working sets, as far as memory allows."""
        old, most = self._factors, int((max(self._room, 0) / 8 / self.n_lanes) ** 0.5)
        if min(self.size, most) > old.order.shape[1]:
            capacity, kept = min(3 * self.size // 2 + 100, most, len(self.layout.member)), old.rank.max()
            self._factors = new = factors_for(self.n_lanes, capacity)._replace(
                rank=old.rank, singular=old.singular
            )
            new.upper[:, :kept, :kept], new.order[:, :kept] = old.upper[:, :kept, :kept], old.order[:, :kept]

    def _run(self, kernel: Callable[..., None], *arguments: Any, run_width: int = 0) -> None:
        arguments = (self.hessian.model, self.lanes, self.blocks, self._factors, self.counts, *arguments)
        slow = self.hessian.sweep_cost > costs.SLOW_SWEEP
        self.threads.run_with(
            partial(self.scratch, False, run_width), kernel, self.n_lanes, *arguments, slow=slow
        )

    def _system(self, faces: Floats, hessian: Hessian) -> Support:
        block = self.layout.block_of.take(self.lanes.var[:, : faces.shape[2]])
        return Support(Faces(*faces), block, hessian, self.lanes, self.counts)

    @property
    def _by_tasks(self) -> bool:
        """Whether `tasks.py` gives the Newton steps. Each block must be one feature with all its tasks."""
        layout = self.layout
        return (
            layout.stride > 1
            and isinstance(self.hessian, GramHessian)
            and self.hessian.model.stride in (0, layout.stride)
            and len(layout.unit) == self.lanes.width
            and layout.limits is None
            and layout.penalty.kink_share == 0
            and costs.prefers_tasks(self.support, layout.stride, self._task_steps)
        )

    def _outside_cost(self) -> float:
        """Of a Newton step that is made here and not in the kernel."""
        if self.by_dual:
            return self._dual.cost(self.hessian, self.support)
        return costs.tasks_cost(self.support / self.layout.stride) if self._by_tasks else math.inf

    def _effort(self, accuracy: Accuracy, together: bool, hasty: bool) -> Effort:
        sweep, model = self.hessian.sweep_cost, self.hessian.model
        width, plain = costs.run_plan(
            self.size, self.layout.largest, model.gram.size > 0, together and model.columns.length > 0
        )
        return Effort(
            tol=float(accuracy.tol),
            settled=float(accuracy.settled),
            free=max(accuracy.polish, costs.free_work(sweep, self.support, self._factors.order.size > 0)),
            allowance=self.allowance,
            max_sweeps=costs.sweeps_in_a_call(sweep, hasty and together),
            budget=float(costs.CALL),
            sweep_cost=sweep,
            outside_cost=self._outside_cost(),
            together=together,
            run_width=width * self.layout.has_runs,
            plain_sweeps=plain,
        )

    def minimise(self, accuracy: Accuracy, hasty: bool = False) -> tuple[int, bool]:
        """Move the coefficients to each model's minimum.

        Returns the most sweeps that a lane took, and whether it ran out of them. `hasty` says
        that the model is only a guide to a rough solution.
        """
        packed = self.hessian.packed if isinstance(self.hessian, ColumnHessian) else []
        effort, report = self._effort(accuracy, bool(packed), hasty), self.report
        faces, report["action"] = np.empty((len(Faces._fields), self.n_lanes, self.size)), START
        by_tasks = self._by_tasks
        self._task_steps *= not by_tasks
        while (actions := set(report["action"].tolist())) != {STOP}:
            if actions & {FACTOR, CG}:
                faces[:, (report["action"] != FACTOR) & (report["action"] != CG)] = 0.0
                faces[0] = self._newton_directions(self._system(faces, self.hessian))
            if packed and actions & {START, SWEEP}:
                self.threads.run_packs(partial(self._sweep_together, packed, effort), self.n_lanes)
            self._run(minimise, faces, effort, report, run_width=effort.run_width)
            if by_tasks and not self._by_tasks:  # The next call goes on without.
                break
        self.calls += 1
        sweeps = max(report["spent"].tolist())
        return sweeps, sweeps >= effort.max_sweeps

    def _sweep_together(self, packed: list[Model], effort: Effort, k: int) -> None:
        if min(self.report["action"][k : k + PACK].tolist()) <= SWEEP:
            state = (self.lanes, self.blocks, self.counts, effort, self.report, packs(NOTES))
            sweep_together(k, self.scratch(True, effort.run_width), packed[k // PACK], *state)

    def _newton_directions(self, system: Support) -> Floats:
        """For the lanes that the kernel has paused."""
        report, given = self.report, system.faces.given
        by_factor, by_cg, directions = (
            report["action"] == FACTOR,
            report["action"] == CG,
            np.zeros(given.shape),
        )
        if by_factor.any() and self.by_dual:
            directions += self._dual.inverse(system, by_factor)(given)
        elif by_factor.any():
            directions += task_directions(system, by_factor, self.layout.stride)
            self._task_steps += 1
        if by_cg.any():
            run = system.iterate(given * by_cg[:, None], *costs.newton_cg(int(report["spent"][by_cg].max())))
            directions += run.x
            sweeps = run.steps + 3 * by_cg  # Going on after a pause costs a few more.
            report["spent"] += sweeps
            report["credit"] += sweeps * costs.step_cost(self.hessian.sweep_cost)
        return directions

    def describe(self, gradient: Floats, allowance: float) -> tuple[Support, float]:
        """The system on the supports with this right side, and the cost of `divider` if over `allowance`."""
        faces, left = np.empty((len(Faces._fields), *gradient.shape)), np.empty(self.n_lanes)
        faces[0] = gradient
        self._run(describe, faces, float(allowance), left)
        system = self._system(faces, self.hessian.exact)
        return system, self._outside_cost() if self.by_dual else max(left.tolist())

    def divider(self, system: Support, tol: float) -> Callable[[Floats], Floats]:
        """A function that applies A⁻¹, by the factors."""
        if not self.by_dual:
            return self._divide
        inverse = self._dual.inverse(system, np.ones(self.n_lanes, bool))
        return partial(system.correct, tol=tol, divide=inverse)

    def _divide(self, given: Floats) -> Floats:
        x = np.empty((self.n_lanes, 2, given.shape[1]))
        x[:, 0] = given
        self.threads.run(divide_lanes, self.n_lanes, self._factors, x)
        return x[:, 0]
