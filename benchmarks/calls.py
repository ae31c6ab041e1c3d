"""Counts of calls and of compiled kernels, which measure overhead without a clock."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType

from numba.extending import is_jitted

import sparho

_PACKAGE = str(Path(sparho.__file__).parent)
# A kernel has a signature once it has been compiled, or loaded from the cache.
_FIRST_FIT = """
import gc, json, sys, numpy as np, sparho
from numba.core.dispatcher import Dispatcher
X = np.random.default_rng(0).standard_normal(json.loads(sys.argv[1]))
sparho.LassoHO().fit(X, X[:, 0] + np.random.default_rng(1).standard_normal(len(X)))
kernels = [f for f in gc.get_objects() if issubclass(type(f), Dispatcher) and f.__module__.startswith("sparho.")]
print(json.dumps([f.py_func.__code__.co_qualname for f in kernels if f.signatures and f.stats.cache_path]))
"""


def count_calls(job: Callable[[], object]) -> dict[str, float]:
    """The calls that sparho's Python code makes during `job`, and those among them that enter a kernel."""
    counts = {"python_calls": 0, "kernel_calls": 0}
    monitoring, tool = sys.monitoring, sys.monitoring.PROFILER_ID

    def count_call(code: CodeType, offset: int, function: object, first_argument: object) -> object:
        if not code.co_filename.startswith(_PACKAGE):
            return monitoring.DISABLE
        counts["python_calls"] += 1
        counts["kernel_calls"] += is_jitted(function)
        return None

    monitoring.use_tool_id(tool, __name__)
    try:
        monitoring.register_callback(tool, monitoring.events.CALL, count_call)
        monitoring.set_events(tool, monitoring.events.CALL)
        job()
    finally:
        monitoring.free_tool_id(tool)
    return counts


def list_first_fit_kernels(shape: tuple[int, int]) -> list[str]:
    """The kernels that a new process would have to compile for a `LassoHO` fit to an X of this `shape`."""
    return sorted(json.loads(subprocess.check_output([sys.executable, "-c", _FIRST_FIT, json.dumps(shape)])))
