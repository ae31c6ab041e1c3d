"""Running a kernel over lanes, on one thread or several."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextvars import ContextVar, Token
from dataclasses import dataclass
from typing import Any

from ._kernels.packs import PACK

_TOGETHER = 10  # Indices in one call. Ctrl-C and the deadline are answered between calls.
_deadline = ContextVar("deadline", default=math.inf)


class OutOfTime(Exception):
    """The deadline has passed. The solver that met it is left in the middle of a step."""


def set_deadline(deadline: float) -> Token[float]:
    """A context in which any call of a kernel after this ``time.monotonic()`` raises `OutOfTime`."""
    return _deadline.set(deadline)


def check_time(deadline: float | None = None) -> None:
    """Raise `OutOfTime` after the deadline, which by default is that of `until` on this thread."""
    if time.monotonic() >= (_deadline.get() if deadline is None else deadline):
        raise OutOfTime


@dataclass(frozen=True)
class Threads:
    """Runs `task(lo, hi, *arguments)` over a range. How it is split never changes the result."""

    executor: Executor | None = None

    def run(self, task: Callable[..., None], count: int, *arguments: Any, slow: bool = False) -> None:
        """A `slow` task gets one index at a time."""
        deadline = _deadline.get()

        def call(lo: int, hi: int) -> None:
            check_time(deadline)
            task(lo, hi, *arguments)

        if self.executor and count > 1:
            for _ in self.executor.map(call, range(count), range(1, count + 1)):
                pass
        else:
            step = 1 if slow else _TOGETHER
            for lo in range(0, count, step):
                call(lo, min(lo + step, count))

    def run_packs(self, task: Callable[[int], None], n_lanes: int) -> None:
        """Call `task` with the first lane of each pack."""
        self.run(lambda lo, _: task(lo * PACK), -(-n_lanes // PACK), slow=True)

    def run_with(
        self,
        scratch: Callable[[], Any],
        task: Callable[..., None],
        count: int,
        *arguments: Any,
        slow: bool = False,
    ) -> None:
        """As `run`, with memory from `scratch()` as the first argument. No two threads get the same."""
        if self.executor:
            self.run(lambda lo, hi: task(lo, hi, scratch(), *arguments), count)
        else:
            self.run(task, count, scratch(), *arguments, slow=slow)


SERIAL = Threads()
