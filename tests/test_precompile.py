"""After `precompile`, nothing is left to compile. Run as a script, this file is the process under test."""

import importlib
import json
import pkgutil
import subprocess
import sys
import warnings

import numpy as np
import pytest
from scipy import sparse
from support.forms import convert_to_int64_indices, read_only

import sparho


def collect_signatures():
    """Those of each leaf, and of each function that Python can call, which are the ones that release the GIL."""
    found = {}
    for module in pkgutil.walk_packages(sparho._kernels.__path__, "sparho._kernels."):
        for member in vars(importlib.import_module(module.name)).values():
            if isinstance(member, type):
                functions = [method for method in vars(member).values() if hasattr(method, "targetoptions")]
            else:
                functions = [member] if getattr(member, "targetoptions", {}).get("nogil") else []
            for function in functions:
                found[f"{function.__module__}.{function.__qualname__}"] = list(map(str, function.signatures))
    return found


def fit_a_spread():
    import dask.array as da
    from sklearn.model_selection import ShuffleSplit
    from support.estimators import MODELS, generate_data, make

    forms = [
        np.array,
        np.asfortranarray,
        read_only,
        np.float32,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        sparse.csr_matrix,
        convert_to_int64_indices,
    ]
    for name in MODELS:
        for p in (1, 8, 90):
            (X, y), rows, columns = generate_data(name, n=30, p=p), np.arange(30), np.arange(p)
            options = [
                {},
                {"standardize": True, "rule": "1se", "tol": 1},
                {"fit_intercept": False, "positive": np.True_},
                {"alpha_by": columns % 2, "max_iter": 40},
                {"penalty_factor": read_only(np.minimum(columns, 2))},
                {"cv": ShuffleSplit(1, random_state=0)},
                {"cv": 14},
            ]
            if "feature_groups" in make(name).get_params():
                options += [{"feature_groups": columns // 3, "l1_ratio": None}, {"l1_ratio": 0}]
            for k, chosen in enumerate(options):
                weights = read_only(rows % 4) if k % 2 else None
                make(name, **{"max_iter": 10} | chosen).fit(
                    forms[(k + p) % len(forms)](X), read_only(y), weights
                )
    X, y = generate_data("poisson", p=90)
    make("poisson").fit(X, y, groups=np.arange(60) % 7, offset=read_only(X[:, 0] / 10))
    for n, p in [(60, 8), (120, 150)]:
        X, Y = generate_data("multitask", n=n, p=p)
        for form in [*forms, da.from_array]:
            make("lasso", max_iter=8).fit(form(X), np.hstack([Y, Y]))
    make("lasso", max_iter=8, n_jobs=2).fit(X, np.hstack([Y, Y, Y]))
    # Large enough for threads.
    X, y = generate_data("logistic", n=600, p=2200)
    for form in (np.array, sparse.csr_array):
        make("logistic", max_iter=5, n_jobs=2).fit(form(X), y)
        make("net", l1_ratio=0, max_iter=3, n_jobs=2).fit(form(X), y)


@pytest.fixture(scope="module")
def report():
    """From a new process, where no other test has called a kernel."""
    return json.loads(subprocess.check_output([sys.executable, __file__]))


def test_precompile_gives_every_kernel_one_signature(report):
    for prefix in ("minimise.minimise", "core.driver.solve_path", "core.cox_loss.CoxLoss.evaluate"):
        assert any(name.startswith(f"sparho._kernels.{prefix}") for name in report["precompiled"])
    assert not {name: found for name, found in report["precompiled"].items() if len(found) != 1}


def test_precompile_does_not_import_scikit_learn(report):
    assert not report["sklearn"]


def test_no_fit_adds_a_signature(report):
    assert report["fitted"] == report["precompiled"]


if __name__ == "__main__":
    with warnings.catch_warnings(action="error"):
        sparho.precompile()
    seen = {"precompiled": collect_signatures(), "sklearn": "sklearn" in sys.modules}
    with warnings.catch_warnings(action="ignore"):  # The searches are cut short.
        fit_a_spread()
    print(json.dumps(seen | {"fitted": collect_signatures()}))
