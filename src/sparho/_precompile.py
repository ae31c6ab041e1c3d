"""Filling the cache of kernels ahead of time."""

import numpy as np
from scipy import sparse

from ._criteria import CrossVal
from ._design import Calls, Coded, Design, create_design, create_shared_design
from ._kernels.ranks import count_pairs
from ._kernels.structs import Struct, compile_leaves
from ._losses import CoxLoss, LogisticLoss, SquaredLoss
from ._penalties import L1, ElasticNet, Penalty
from ._problem import Problem
from ._search.tune import tune
from ._solver import LaneSolver, Limits, implicit_forward, override_limits, solve
from ._solver.implicit import InterpretedSolver

# Too wide for moments, and large enough to be solved roughly, which is when a shared design screens.
_SHAPE = (110, 150)
_SPARSE_SHAPE = (600, 600)
_TALL_SHAPE = (600, 550)
_EVALUATIONS = 8


def precompile() -> None:
    """Compile every kernel into the cache on disk, so that no later fit waits for the compiler.

    Call it while building a container image, or before starting workers. It takes a few minutes on an empty
    cache, and otherwise only loads the kernels. It does not import scikit-learn.

    The cache serves processes that have the same sparho, Numba and Python, on the same model of processor,
    and that can write to its folder.
    """
    _compile_driver()
    with override_limits(Limits(max_support=0)):
        _compile_interpreted_solver()


def _compile_driver() -> None:
    pending_classes = [Struct]
    while pending_classes:
        compile_leaves(struct_class := pending_classes.pop())
        pending_classes += struct_class.__subclasses__()
    X = np.random.default_rng(0).standard_normal((20, 2000))
    for penalty in (L1(positive=True), L1()):
        problem = Problem(LogisticLoss(), penalty, X, X[:, 0] > 0)
        tune(CrossVal.kfold(len(X)).open(problem))
    implicit_forward(problem, 0.1, solve(problem, 0.1), X[0])


def _compile_interpreted_solver() -> None:
    # A kernel has one signature whatever the loss, penalty or data, so it is enough to reach each once.
    X = np.random.default_rng(0).standard_normal(_SHAPE)
    dense = create_design(X, centre=True)
    solver = _tune_on(dense, L1())
    assert isinstance(solver, InterpretedSolver)
    solver.inner.hessian.times(solver.lanes, np.zeros((solver.n_lanes, solver.inner.size)))  # As for CG.
    _tune_on(create_shared_design(dense), L1())
    words = sparse.random_array(_SPARSE_SHAPE, density=0.01, rng=np.random.default_rng(0))
    _tune_on(
        create_design(words, centre=True), ElasticNet(0.0)
    )  # Too large a support for a Gram matrix, or the dual.
    # Tall enough for folds to share their Gram matrices, but not for moments.
    tall = np.random.default_rng(0).standard_normal(_TALL_SHAPE)
    _tune_on(create_design(tall, centre=True), ElasticNet(0.0))
    _tune_on(
        create_design(X[:10], centre=True), ElasticNet(0.0)
    )  # Its support is too large for a Gram matrix.
    _tune_on(create_design(Coded([np.arange(100) % 5], [5]), centre=True), L1())
    solver = _tune_on(narrow := create_design(X.astype(np.float32), centre=True), L1())
    narrow.table(narrow.create_column_source()(solver.lanes), np.arange(0))
    calls = Calls(np.arange(200, dtype=np.uint8), np.arange(0, 200, 10), 40, np.arange(39))
    _tune_on(create_design(calls, centre=True), L1())
    solve(Problem(CoxLoss(), L1(), X[:, :2], np.column_stack([np.arange(len(X)), np.ones(len(X))])), 0.01)
    count_pairs(np.zeros(1, np.int64), np.ones(1), np.zeros(1, np.int64), np.zeros(2))


def _tune_on(design: Design, penalty: Penalty) -> LaneSolver:
    y = design.predict(np.arange(design.n), 1 / np.arange(1, design.p + 2)[None])[0]
    problem = Problem(SquaredLoss(), penalty, design, y, fit_intercept=True)
    return tune(CrossVal.kfold(design.n).open(problem), n_iter=_EVALUATIONS).workspace.solver
