"""The layers import one way, no modules import in a circle, and a fit needs no scikit-learn."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sparho

PACKAGE = Path(sparho.__file__).parent
#: From the bottom up. A module may import from its own part and from lower layers.
LAYERS = [
    {"_kernels"},
    {"_checks", "_threads", "_warnings"},
    {"_losses", "_penalties", "_design"},
    {"_problem", "_linear_predictor"},
    {"_solver"},
    {"_criteria"},
    {"_search"},
    {"_precompile"},
    {"_fitting"},
    {"_frames"},
    {"_genotypes"},
    {"_inputs"},
    {"_dask", "_reporting"},
    {"_estimators"},
]
LEVEL = {part: level for level, layer in enumerate(LAYERS) for part in layer}
MODULES = sorted(
    str(path.relative_to(PACKAGE))
    for path in [*PACKAGE.glob("_[!_]*.py"), *PACKAGE.glob("*/*.py"), *PACKAGE.glob("*/*/*.py")]
)


def list_imports(module):
    """The dotted name of everything that a module imports, in functions too."""
    package = ".".join(("sparho", *Path(module).parts[:-1]))
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


def get_part(module):
    return Path(module).parts[0].removesuffix(".py")


def test_every_part_has_a_layer():
    assert {get_part(module) for module in MODULES} == set(LEVEL)


@pytest.mark.parametrize("module", MODULES)
def test_imports_run_one_way(module):
    part = get_part(module)
    for name in list_imports(module):
        library, *inside = name.split(".")
        if library == "sparho":
            assert inside[0] == part or LEVEL[inside[0]] < LEVEL[part], name
        elif library in ("numba", "llvmlite"):  # Without them, nothing can be compiled.
            assert part == "_kernels", name
        elif LEVEL[part] < LEVEL["_fitting"]:
            assert library in {"numpy", "scipy", *sys.stdlib_module_names}, name
        elif part == "_fitting":
            assert library != "sklearn", name


def find_file(name):
    """The module that gives the dotted name of an import from sparho."""
    parts = name.split(".")[1:]
    for end in range(len(parts), 0, -1):
        for path in (Path(*parts[:end]).with_suffix(".py"), Path(*parts[:end], "__init__.py")):
            if str(path) in MODULES:
                return str(path)
    return "__init__.py"


def test_no_modules_import_in_a_circle():
    graph = {
        module: {find_file(name) for name in list_imports(module) if name.split(".")[0] == "sparho"}
        for module in ["__init__.py", *MODULES]
    }
    assert str(Path("_kernels/factor.py")) in graph[str(Path("_kernels/newton.py"))]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def find_compiling_names():
    """`njit`, and every function of kernels/jit.py that reaches it."""
    tree = ast.parse((PACKAGE / "_kernels" / "jit.py").read_text(encoding="utf-8"))
    uses = {
        function.name: {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        for function in tree.body
        if isinstance(function, ast.FunctionDef)
    }
    names = {"njit"}
    while more := {name for name, used in uses.items() if used & names} - names:
        names |= more
    return names


def test_only_kernels_use_the_compiling_decorators():
    names = find_compiling_names()
    assert "kernel" in names
    for module in MODULES:
        if get_part(module) != "_kernels":
            for name in list_imports(module):
                # The module itself would give access to them too.
                assert not (name.startswith("sparho._kernels") and name.split(".")[-1] in {*names, "jit"}), (
                    module
                )


def test_optional_libraries_are_loaded_only_on_use():
    script = """
import sys, sparho
assert not {"sklearn", "joblib", "pandas", "matplotlib", "dask"} & set(sys.modules)
sparho.LassoHO
assert "sklearn" in sys.modules and not {"matplotlib", "dask"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", sparho.__all__)
def test_every_public_name_exists_and_is_documented(name):
    assert getattr(sparho, name).__doc__
