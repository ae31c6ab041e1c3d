import os
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.pairwise import select_covering_cases

from sparho._solver import Limits, override_limits

# The first example may compile a kernel, so no example has a time limit.
settings.register_profile(
    "sparho",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("sparho")


def pytest_addoption(parser):
    parser.addoption(
        "--every-combination", action="store_true", help="of parameters, and not only every pair"
    )


def pytest_collection_modifyitems(config, items):
    named = config.option.keyword or getattr(config.option, "lf", False) or "::" in " ".join(config.args)
    if not (named or config.option.every_combination):
        tests = groupby(items, lambda item: item.nodeid.partition("[")[0])
        kept = set().union(*(select_covering_cases(list(cases)) for _, cases in tests))
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = [item for item in items if item in kept]


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, for `support.load`. A test that asks for it is skipped without it."""
    if not os.environ.get("SPARHO_DATA"):
        pytest.skip("SPARHO_DATA is not set")
    return Path(os.environ["SPARHO_DATA"])


@pytest.fixture
def interpreted_solver():
    """Small problems get the solver that large ones do."""
    with override_limits(Limits(max_support=0)):
        yield


@pytest.fixture(params=["compiled", "interpreted"])
def each_solver(request):
    if request.param == "interpreted":
        request.getfixturevalue("interpreted_solver")
