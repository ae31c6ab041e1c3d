"""The benchmarks that asv tracks and the performance check gates."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

import sparho

from . import datasets as d
from . import ours
from .calls import count_calls
from .genotypes import write_cohort
from .timing import measure_peak_bytes
from .workloads import WORKLOADS, Workload, load

Figures = dict[str, float]
Job = Callable[[], Figures]  # Returns its counts of work, and the loss and the gap that it reached.


def _load_leukemia() -> d.Data:
    try:
        return d.load_real("leukemia")
    except d.MissingData:
        return d.generate_ar_regression(38, 7129, 3, 0.6, 10)


def _describe_solution(result: sparho.SolverResult | sparho.SearchResult, loss: float) -> Figures:
    gap = result.dual_gap / loss
    return asdict(result.work) | {"loss": loss, "gap": gap, "unconverged": float(not result.converged)}


def _describe_search(result: sparho.SearchResult) -> Figures:
    return _describe_solution(result, float(result.best_value))


def _compute_lasso_objective(
    X: d.Matrix, y: np.ndarray, alpha: float, coef: np.ndarray, intercept: float
) -> float:
    """From the definition, so that it does not rely on what the solver reports."""
    return float(np.mean((y - X @ coef - intercept) ** 2) / 2 + alpha * np.abs(coef).sum())


def _create_problem(load_data: Callable[[], d.Data], fraction: float) -> tuple[sparho.Problem, float]:
    """A Lasso problem, and a fraction of the α at which its solution is empty."""
    data = load_data()
    alpha_max = np.abs(data.X.T @ (data.y - data.y.mean())).max() / len(data.y)
    return ours.create_problem(Workload(load_data), data), fraction * alpha_max


def _solve(load_data: Callable[[], d.Data], fraction: float) -> Job:
    problem, alpha = _create_problem(load_data, fraction)

    def job() -> Figures:
        result = sparho.solve(problem, alpha)
        objective = _compute_lasso_objective(
            problem.design, problem.target, alpha, result.coef, result.intercept
        )
        return _describe_solution(result, objective)

    return job


def _prepare_hypergradient() -> Job:
    """Of half the squared norm of the coefficients. Its loss is 1 plus its error relative to a finite difference."""
    problem, alpha = _create_problem(_load_leukemia, 0.05)
    solution, nearby = (sparho.solve(problem, alpha * factor, tol=1e-12) for factor in (1, 1 + 1e-6))
    expected = solution.coef @ (nearby.coef - solution.coef) / (1e-6 * alpha)

    def job() -> Figures:
        slope = sparho.implicit_forward(problem, alpha, solution, solution.coef)
        return {"loss": 1 + abs(slope / expected - 1)}

    return job


def _search(search: Callable[..., sparho.SearchResult], **options: object) -> Job:
    problem, alpha = _create_problem(_load_leukemia, 0.5)
    return lambda: _describe_search(search(problem, alpha, **options))


def _fit(workload: Workload, **options: object) -> Job:
    data = load(workload)

    def job() -> Figures:
        figures = _describe_search(ours.fit(workload, data, **options).search_result_)
        if workload.variant in ("mcp", "scad"):  # A concave penalty has no duality gap.
            del figures["gap"]
        return figures

    return job


def _prepare_model(model: str, load_data: Callable[[], d.Data], l1_ratio: float = 1.0) -> Callable[[], Job]:
    return partial(_fit, Workload(load_data, model=model, l1_ratio=l1_ratio))


def _prepare_path(workload: Workload) -> Job:
    """Its counts of work are those of the fits to all rows. The folds show in its calls and time."""
    data = load(workload)

    def job() -> Figures:
        path = ours.create_estimator(workload, data).path(data.X, data.y)
        figures = _describe_solution(path.model().search_result_, float(path.mean_loss.min()))
        return figures | {"unconverged": float((~path.converged).sum())}

    return job


def _prepare_fixed_alpha(workload: Workload, alpha: float) -> Job:
    data = load(workload)

    def job() -> Figures:
        model = ours.fit(workload, data, alpha=alpha)
        objective = _compute_lasso_objective(data.X, data.y, alpha, model.coef_, model.intercept_)
        return _describe_solution(model.search_result_, objective)

    return job


def _prepare_frame() -> Job:
    frame, y = d.generate_policies(30_000, 8, 25)
    return lambda: _describe_search(sparho.PoissonRegressorHO().fit(frame, y).search_result_)


def _prepare_genotypes(estimator: type, trait: str) -> Job:
    folder = tempfile.TemporaryDirectory()
    y = getattr(write_cohort(stem := Path(folder.name, "cohort"), 1500, 5000, 0, 40), trait)
    genotypes = sparho.read_bed(stem)
    return lambda _=folder: _describe_search(estimator().fit(genotypes, y).search_result_)


def _prepare_compact_dtype() -> Job:
    data = d.generate_ar_regression(500, 5000, 30, 0.6, 3)
    X = np.rint(20 * data.X).astype(np.int8, order="C")
    return lambda: _describe_search(sparho.LassoHO().fit(X, data.y).search_result_)


def _generate_posts() -> d.Data:
    return d.assign_classes(
        d.generate_regression(d.generate_word_design(2000, 3000, 0.01, 0, seed=1), 300, 10, outputs=(8,))
    )


def _generate_medium(**shape: object) -> d.Data:
    return d.generate_regression(d.generate_ar_design(200, 1000, 0.5), 10, 5, **shape)


def _generate_large_support() -> d.Data:
    return d.generate_regression(d.generate_sparse_design(3000, 6000, 0.004), 800, 10)


CASES: dict[str, Callable[[], Job]] = {
    "solve": partial(_solve, _load_leukemia, 0.05),
    "solve-large-support": partial(_solve, _generate_large_support, 0.01),
    "hypergradient": _prepare_hypergradient,
    "hoag_search-constant": partial(_search, sparho.hoag_search),
    "hoag_search-exponential": partial(_search, sparho.hoag_search, tolerance_decrease="exponential"),
    "grad_search": partial(_search, sparho.grad_search),
    "lasso": _prepare_model("lasso", _load_leukemia),
    "lasso-small": partial(_fit, WORKLOADS["diabetes"]),
    "lasso-wide": _prepare_model("lasso", partial(d.generate_ar_regression, 500, 5000, 30, 0.6, 3)),
    "lasso-tall": _prepare_model("lasso", partial(d.generate_ar_regression, 20_000, 200, 20, 0.6, 1)),
    "lasso-collinear": partial(_fit, WORKLOADS["collinear"]),
    "lasso-dense-support": partial(_fit, WORKLOADS["dense-support"]),
    "lasso-sparse": _prepare_model("lasso", _generate_large_support),
    "lasso-sparse-few-columns": partial(_fit, WORKLOADS["sparse-few-columns"]),
    "lasso-correlated": _prepare_model("lasso", partial(d.generate_ar_regression, 700, 1000, 200, 0.95, 50)),
    "lasso-dense-truth": _prepare_model("lasso", partial(d.generate_ar_regression, 800, 600, 600, 0, 50)),
    "ridge-wide": _prepare_model("lasso", partial(d.generate_ar_regression, 200, 5000, 2000, 0.6, 10), 0.0),
    "ridge-multinomial": _prepare_model(
        "multinomial", lambda: d.assign_classes(_generate_medium(outputs=(3,))), 0.0
    ),
    "net-wide": _prepare_model("lasso", partial(d.generate_ar_regression, 100, 3000, 1000, 0.6, 10), 0.01),
    "elastic-net": _prepare_model("enet", _generate_medium),
    "group": _prepare_model("group", partial(_generate_medium, group_size=5)),
    "multitask": _prepare_model("multitask", partial(_generate_medium, outputs=(4,))),
    "group-unequal-scales": _prepare_model(
        "group",
        lambda: d.add_units(d.generate_regression(d.generate_ar_design(600, 300, 0), 5, 3, group_size=5)),
    ),
    "group-correlated": _prepare_model(
        "group", lambda: d.generate_regression(d.generate_ar_design(500, 800, 0.9), 3, 5, group_size=10)
    ),
    "multitask-near-copies": _prepare_model("multitask", d.generate_copied_tasks),
    "multitask-correlated": _prepare_model(
        "multitask", lambda: d.generate_regression(d.generate_ar_design(200, 200, 0.99), 40, 10, outputs=(6,))
    ),
    "logistic": _prepare_model("logistic", lambda: d.binarize_target(_generate_medium())),
    "logistic-large-support": _prepare_model(
        "logistic", lambda: d.binarize_target(d.generate_ar_regression(1200, 700, 300, 0.9, 20))
    ),
    "logistic-sparse": _prepare_model(
        "logistic", lambda: d.binarize_target(WORKLOADS["positive-sparse"].load())
    ),
    "multinomial": _prepare_model("multinomial", lambda: d.assign_classes(_generate_medium(outputs=(4,)))),
    "multinomial-sparse": _prepare_model("multinomial", _generate_posts),
    "poisson": _prepare_model(
        "poisson", lambda: d.draw_counts(d.generate_ar_regression(5000, 50, 10, 0.5, 5))
    ),
    "huber": _prepare_model("huber", lambda: d.add_outliers(_generate_medium())),
    **{
        model: _prepare_model(
            model, lambda model=model: d.draw_amounts(d.generate_ar_regression(5000, 50, 10, 0.5, 5), model)
        )
        for model in ("gamma", "tweedie", "negative-binomial")
    },
    "quantile": _prepare_model(
        "quantile", lambda: d.add_outliers(d.generate_ar_regression(1000, 100, 10, 0.5, 5))
    ),
    "cox-wide": _prepare_model("cox", lambda: d.draw_lifetimes(_generate_medium())),
    "cox-tall": _prepare_model(
        "cox", lambda: d.draw_lifetimes(d.generate_ar_regression(5000, 50, 10, 0.5, 5))
    ),
    "cox-sparse": _prepare_model("cox", lambda: d.draw_lifetimes(WORKLOADS["positive-sparse"].load())),
    **{
        variant: partial(_fit, Workload(_generate_medium, variant=variant))
        for variant in ("relaxed", "adaptive", "mcp", "scad")
    },
    "sparse-group": partial(
        _fit, Workload(partial(_generate_medium, group_size=5), model="group", variant="sparse-group")
    ),
    "average": partial(_fit, Workload(_generate_medium), l1_ratio=None, rule="average"),
    "blocks": partial(_fit, Workload(_generate_medium), alpha_by=np.arange(1000) // 250),
    "block-ridge": partial(_fit, Workload(_generate_medium), l1_ratio=0, alpha_by=np.arange(1000) // 250),
    "path": partial(_prepare_path, Workload(_generate_medium)),
    "path-ridge": partial(
        _prepare_path, Workload(partial(d.generate_ar_regression, 300, 2000, 1000, 0.6, 10), l1_ratio=0.0)
    ),
    "fixed-alpha": partial(_prepare_fixed_alpha, Workload(_generate_medium), 0.1),
    "factors": _prepare_frame,
    "int8": _prepare_compact_dtype,
    "genotypes": partial(_prepare_genotypes, sparho.LogisticRegressionHO, "disease"),
}


def measure_figures(job: Job) -> Figures:
    """What a job reports, and its calls and peak memory once the kernels are loaded."""
    return job() | count_calls(job) | {"peak_bytes": measure_peak_bytes(job)}
