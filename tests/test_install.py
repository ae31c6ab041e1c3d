"""The kernels' cache, in new processes that run a private copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sparho

# A dense problem compiles one small kernel. The script prints how often that came from the cache.
SCRIPT = """
import os, sparho
from sparho._kernels.dense import sum_columns
assert os.path.samefile(sparho.__path__[0], "sparho")
problem = sparho.Problem(sparho.SquaredLoss(), sparho.L1(), [[1, 2], [3, 8]], [0, 1], fit_intercept=True)
assert problem.matrix.shift.tolist() == [2, 5]
print(sum_columns.stats.cache_hits.total())
"""


@pytest.fixture
def site(tmp_path):
    shutil.copytree(sparho.__path__[0], tmp_path / "sparho", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def start(site, script=SCRIPT, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    env |= (
        dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(site / "home")) | dict(PYTHONPATH=str(site)) | variables
    )
    command = [sys.executable, "-W", "error", "-c", script]
    return subprocess.Popen(command, cwd=site, env=env, stdout=subprocess.PIPE, text=True)


def read_output(process):
    text, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return text.strip()


def append_comment(site, module):
    with Path(site, "sparho/_kernels", module).open("a") as file:
        file.write("# An edit.\n")


def test_processes_share_a_cache_that_only_an_edit_of_an_imported_module_invalidates(site):
    assert "0" in [read_output(process) for process in [start(site) for _ in range(3)]]
    assert read_output(start(site)) == "1"
    append_comment(site, "penalty.py")
    assert read_output(start(site)) == "1"
    append_comment(site, "bundles.py")  # dense.py imports it through lanes.py.
    assert read_output(start(site)) == "0"


def test_an_edit_of_a_leaf_recompiles_only_its_module_and_a_compiling_process_says_so_once(site):
    script = """
import contextlib, io, sparho
from numba.core import event
with event.install_recorder("numba:compile") as recorder, contextlib.redirect_stderr(io.StringIO()) as errors:
    sparho.solve(sparho.Problem(sparho.SquaredLoss(), sparho.L1(), [[1, 2], [3, 8]], [0, 1]), 0.1)
functions = [compilation.data["dispatcher"] for _, compilation in recorder.buffer]
modules = {function.__module__ for function in functions if function.stats.cache_path}
print(errors.getvalue().count("sparho is compiling"), *sorted(modules))
"""
    assert read_output(start(site, script)).startswith("1 sparho._kernels.core.active_set_newton")
    assert read_output(start(site, script)) == "0"
    append_comment(site, "core/gram_objective.py")
    assert read_output(start(site, script)) == "1 sparho._kernels.core.gram_objective"


def test_an_install_with_no_writable_cache_folder(site):
    # Permissions do not stop root, but a file in a folder's place stops everyone.
    (site / "sparho/_kernels/__pycache__").touch()
    (site / "home").touch()
    assert read_output(start(site)) == "0"
    assert not list(site.rglob("*.nbi"))


def test_the_kernels_run_as_plain_python(site):
    script = """
import numpy as np, sparho
from support import compute_directional_slopes, compute_violation
from support.models import make_problem
np.seterr(divide="ignore", invalid="ignore")  # Compiled code gives infinity or NaN without a warning.
cases = [("squared", "l1", False), ("logistic", "l1", True), ("gamma", "l1", False), ("poisson", "group", False)]
for kind, penalty, csc in cases:
    problem = make_problem(kind, penalty, n=20, p=4, csc=csc, fit_intercept=True)
    result = sparho.solve(problem, 0.05)
    assert compute_violation(problem, 0.05, result.coef, result.intercept) < 1e-4
    assert np.isclose(*compute_directional_slopes(sparho.CrossVal.kfold(20, 2), problem, 0.05), rtol=1e-4)
for penalty in ("l1", "net"):
    problem = make_problem("squared", penalty, n=20, p=1100, fit_intercept=True)
    assert sparho.CrossVal.kfold(20, 5).open(problem).evaluate(0.05, 1e-4).converged
print(type(sparho._kernels.minimise.minimise).__name__)
"""
    path = os.pathsep.join([str(site), str(Path(__file__).parent)])
    assert read_output(start(site, script, NUMBA_DISABLE_JIT="1", PYTHONPATH=path)) == "function"
