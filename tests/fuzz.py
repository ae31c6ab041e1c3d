"""Fit small awkward problems with Numba's bounds checks on: `python tests/fuzz.py --fits 10000 --seed 0`.

A case fails if it raises anything but a refusal of its input, warns of anything but convergence, hangs, gives
NaN, changes its input, or claims convergence without meeting the optimality conditions.
"""

import argparse
import faulthandler
import os
import re
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from unittest import mock

os.environ["NUMBA_BOUNDSCHECK"] = "1"  # Numba reads it on import.

import numpy as np
from scipy import sparse
from support import compute_objective, compute_violation, generate_target, to_dense
from support.models import LOSSES
from support.survival import add_strata, draw_survival_times

import sparho
from sparho._solver import Limits, override_limits

ESTIMATORS = {
    "squared": ["LassoHO", "LassoHO", "ElasticNetHO", "GroupLassoHO"],
    "multitask": ["MultiTaskLassoHO"],
    "huber": ["HuberRegressorHO"],
    "logistic": ["LogisticRegressionHO"],
    "multinomial": ["LogisticRegressionHO"],
    "poisson": ["PoissonRegressorHO"],
    "negative binomial": ["NegativeBinomialRegressorHO"],
    "gamma": ["GammaRegressorHO"],
    "tweedie": ["TweedieRegressorHO"],
    "quantile": ["QuantileRegressorHO"],
    "cox": ["CoxRegressionHO"],
}
GAMMAS = dict(relaxed=(0, 0.5), adaptive=(1, 10), mcp=(1.01, 3), scad=(2.01, 3.7))
LOG_LINK = ("poisson", "negative binomial", "gamma", "tweedie")
# Generated data can have no solution or no usable fold, and must then be refused.
REFUSALS = re.compile(
    "only one class|no events|events on both sides|0 in every row|no fold of cv can be used|needs at least two folds"
)
EXPECTED_WARNINGS = re.compile(
    "did not converge|No fold of cv has rows on both sides of class|no finite estimate"
)
HANG_SECONDS = 300  # Leaves time to compile.


class Fault(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Fault(message)


@dataclass
class Draw:
    """Random choices, with a note of those that make the case awkward."""

    rng: np.random.Generator
    notes: list
    widen: int = 1  # Multiplies the number of columns.

    def maybe(self, note, chance):
        if taken := bool(self.rng.random() < chance):
            self.notes.append(note)
        return taken

    def one_of(self, name, *options):
        choice = options[self.rng.integers(len(options))]
        self.notes.append(f"{name}={choice}")
        return choice


def draw_columns(draw, n, p):
    """Columns of moderate size, from which the target is drawn."""
    rng = draw.rng
    X = rng.standard_normal((n, p))
    match draw.one_of("X", "gaussian", "gaussian", "collinear", "binary", "dummies", "holes", "heavy"):
        case "collinear":
            X = X[:, :1] + 10 ** rng.uniform(-4, 0) * X
        case "binary":
            X = 1.0 * (X > 0.5)
        case "dummies":
            X = np.eye(p)[rng.integers(p, size=n)]
        case "holes":
            X *= rng.random((n, p)) < 0.2
        case "heavy":
            X = rng.standard_t(1.5, (n, p))
    if draw.maybe("duplicate columns", 0.2):
        X[:, rng.integers(p, size=3)] = X[:, :1] * rng.choice([1, 1, -1, 2], 3)
    if draw.maybe("constant columns", 0.2):
        X[:, rng.integers(p, size=2)] = rng.choice([0, 1, 0.1], 2)
    if draw.maybe("duplicate rows", 0.1):
        X = X[rng.integers(n, size=n)]
    return X


def draw_survival(draw, X):
    rng, n = draw.rng, len(X)
    signal = X[:, :3].sum(axis=1) * (not draw.maybe("pure noise", 0.1))
    y = draw_survival_times(signal, rng, late=draw.maybe("start-stop", 0.3), ties=draw.maybe("ties", 0.5))
    if y.shape[1] == 2 and draw.maybe("ordered", 0.2):
        y[:, 0] = np.unique(X[:, 0], return_inverse=True)[1]
    elif draw.maybe("heavy ties", 0.2):
        y[:, -2] = np.ceil(y[:, -2])
    if draw.maybe("few events", 0.15):
        y[:, -1] = np.isin(np.arange(n), rng.integers(n, size=3))
    if not draw.maybe("strata", 0.3):
        return y
    strata = rng.integers(draw.one_of("of", 2, 1 + n // 3), size=n)
    if draw.maybe("a stratum with no event", 0.4):
        y[strata == 0, -1] = 0
    return add_strata(y, strata)


def draw_target(draw, kind, X):
    rng, n = draw.rng, len(X)
    if kind == "cox":
        return draw_survival(draw, X)
    y = generate_target(kind, X * (not draw.maybe("pure noise", 0.1)), rng)
    if kind in ("logistic", "multinomial"):
        if draw.maybe("separable", 0.2):
            y = np.argsort(np.argsort(X[:, 0])) * (2 + (kind == "multinomial")) // n
        if draw.maybe("rare class", 0.15):
            y[y == y.max()] = 0
            y[rng.integers(n, size=2)] = y.max() + 1
        return y
    if kind in ("poisson", "negative binomial"):
        y = y * (1000 if draw.maybe("large counts", 0.15) else 1)
    elif kind in LOG_LINK:
        y = y * (10 ** rng.uniform(0, 6, n) if draw.maybe("six decades", 0.2) else 1)
    elif draw.maybe("exact", 0.1):
        y = (0 * y.T + X[:, :2].sum(axis=1)).T
    if draw.maybe("outliers", 0.12):
        y[rng.integers(n)] = 10 ** rng.integers(2, 7)
    if draw.maybe("constant y", 0.02):
        y[:] = 3
    if kind not in ("poisson", "negative binomial") and draw.maybe("y rescaled", 0.2):
        y = y * 10 ** rng.uniform(-8, 8)
    return y


def draw_form(draw, X):
    """The same columns in other units and another storage."""
    rng, p = draw.rng, X.shape[1]
    if draw.maybe("X rescaled", 0.15):
        X = X * 10 ** rng.uniform(-6, 6)
    if draw.maybe("wild scales", 0.12):
        X = X * 10 ** rng.uniform(-3, 3, p)
    if draw.maybe("large mean", 0.08):
        X[:, rng.integers(p)] += np.abs(X).max() * 10 ** rng.uniform(1, 6)
    forms = dict(C=np.array, F=np.asfortranarray, csr=sparse.csr_array, csc=sparse.csc_matrix)
    forms |= dict(strided=lambda X: np.repeat(X, 2, axis=1)[:, ::2], float32=np.float32)
    return forms[draw.one_of("form", *forms)](X)


def draw_data(draw):
    """The kind of model, X, y, the options of the penalty, and those of the problem."""
    rng = draw.rng
    kind = draw.one_of("kind", "squared", "squared", *LOSSES)
    n, p = draw.one_of("n", 3, 6, 10, 20, 40, 90), draw.widen * draw.one_of("p", 1, 2, 5, 12, 30, 70)
    X = draw_columns(draw, n, p)
    y, weights, factors = draw_target(draw, kind, X), None, None
    if draw.maybe("weights", 0.3):
        weights = 10 ** rng.uniform(-1, 1, n) * draw.one_of("unit", 1, 1e-6, 1e6)
        weights[1:] *= rng.random(n - 1) >= draw.one_of("zeros", 0, 0.3)
    if draw.maybe("factors", 0.25):
        factors = rng.uniform(0.2, 3, p)
        factors[rng.integers(p, size=2)] = draw.one_of("including", (1, 1), (0, 1), (np.inf, 1), (0, np.inf))
    options = dict(
        sample_weight=weights,
        fit_intercept=kind == "cox" or not draw.maybe("no intercept", 0.25),
        standardize=draw.maybe("standardize", 0.3),
        offset=rng.standard_normal(n) if kind in (*LOG_LINK, "cox") and draw.maybe("offset", 0.3) else None,
    )
    X, limits = draw_form(draw, X), dict(positive=draw.maybe("positive", 0.15), factors=factors, bounds=None)
    if draw.maybe("bounds", 0.2):
        unit = np.std(y) if kind in ("squared", "multitask", "huber", "quantile") else 1.0
        sizes = (unit or 1.0) / (np.ptp(to_dense(X), axis=0).astype(float) + 1e-12)
        limits["bounds"] = tuple([[-1], [1]] * sizes * rng.choice([0, 0.1, 1, 5, np.inf], (2, p)))
    return kind, X, y, limits, options


def draw_within(draw, rho):
    return 0.0 if rho == 0 else draw.one_of("within", 0.0, 0.0, 0.5, 1.0, 0.01 if rho is None else None)


def draw_variant(draw, model):
    if getattr(model, "l1_ratio", 1.0) != 0 and draw.maybe("a variant", 0.4):
        name = draw.one_of("variant", *list(GAMMAS)[: 4 if getattr(model, "within_groups", 0) == 0 else 2])
        model.set_params(variant=name, gamma=draw.one_of("gamma", None, None, *GAMMAS[name]))


def check_solution(problem, hp, coef, intercept, tol):
    found = compute_violation(problem, hp, coef, intercept)
    require(found <= 2 * tol**0.5, f"claims convergence but is not optimal: {found:.2g} at tol={tol}")


def run_solve(draw, kind, X, y, limits, options):
    """One solve and its hypergradient. Returns whether it converged."""
    rng, p = draw.rng, X.shape[1]
    name = draw.one_of("penalty", "L1", "WeightedL1", "ElasticNet", "GroupL1")
    if name in ("ElasticNet", "GroupL1"):
        limits = limits | dict(rho=draw.one_of("rho", 1.0, 0.5, 0.0, None))
    if name == "GroupL1":
        within = draw_within(draw, limits["rho"])
        penalty = sparho.GroupL1.from_labels(rng.integers(1 + p // 2, size=p), within=within, **limits)
    else:
        penalty = getattr(sparho, name)(**limits)
    problem = sparho.Problem(LOSSES[kind], penalty, X, y, **options)
    size = 1.0 if options["standardize"] else np.median(to_dense(X).std(axis=0)) or 1.0
    if kind in ("logistic", "multinomial", "gamma", "quantile", "cox"):
        size *= 0.5
    else:
        size *= (np.median(np.abs(y - np.median(y))) or 1.0) ** (0.7 if kind == "tweedie" else 1)
    hp = size * draw.one_of("alpha/size", 1, 0.3, 0.1, 1e-2, 1e-3) * rng.uniform(0.5, 1, penalty.hp_shape(p))
    tol = draw.one_of("tol", 1e-3, 1e-6, 1e-8)
    x0 = sparho.solve(problem, 3 * hp, tol=1e-2).coef if draw.maybe("warm", 0.3) else None
    result = sparho.solve(problem, hp, x0=x0, tol=tol)
    require(np.isfinite(result.coef).all() and np.isfinite(result.intercept).all(), "NaN in a solution")
    if result.converged:
        check_solution(problem, hp, result.coef, result.intercept, tol)
        better = sparho.solve(problem, hp, x0=result.coef, tol=1e-11, max_iter=30)
        value, least = (compute_objective(problem, hp, r.coef, r.intercept) for r in (result, better))
        rounding = 1e-7 * value + 1e-10 * compute_objective(problem, hp, 0 * result.coef, 0.0)
        require(
            value - least <= result.dual_gap + rounding,
            f"dual_gap is no bound: {result.dual_gap:.2g}, but {value:.8g} can fall to {least:.8g}",
        )
        slope = sparho.implicit_forward(problem, hp, result, rng.standard_normal(result.coef.shape))
        require(np.isfinite(slope).all(), "NaN in a hypergradient")
    return result.converged


def run_fit(draw, kind, X, y, limits, options):
    """One estimator's fit. Returns whether it converged."""
    rng, (n, p) = draw.rng, X.shape
    name = draw.one_of("estimator", *ESTIMATORS[kind])
    order = rng.permutation(n)
    folds = [(np.setdiff1d(order, rows), rows) for rows in np.array_split(order, min(n, rng.integers(2, 6)))]
    model = getattr(sparho, name)(
        cv=folds,
        standardize=options["standardize"],
        positive=limits["positive"],
        bounds=limits["bounds"],
        penalty_factor=limits["factors"],
        rule=draw.one_of("rule", "1se", "average") if draw.maybe("a rule", 0.2) else "min",
    )
    settings, labels = model.get_params(), None
    own = dict(ties=("efron", "breslow"), power=(1.3, 1.001, 1.99), quantile=(0.5, 0.7, 0.02))
    own = {key: draw.one_of(key, *values) for key, values in own.items() if key in settings}
    model.set_params(**own, **({} if kind == "cox" else {"fit_intercept": options["fit_intercept"]}))
    if "l1_ratio" in settings:
        model.set_params(l1_ratio=draw.one_of("l1_ratio", 1.0, settings["l1_ratio"], 0.5, 0.0, None))
    if "feature_groups" in settings and draw.maybe("groups", 0.4):
        model.set_params(feature_groups=(labels := rng.integers(1 + p // 2, size=p)))
    if labels is not None or kind == "multitask":
        model.set_params(within_groups=draw_within(draw, getattr(model, "l1_ratio", 1.0)))
    draw_variant(draw, model)
    if draw.maybe("alpha_by", 0.3 if getattr(model, "l1_ratio", 1.0) == 0 else 0.08):
        by = dict(feature="feature", blocks=np.arange(p) % 3, annotations=rng.standard_normal((p, 2)))
        model.set_params(alpha_by=by[draw.one_of("by", *(by if labels is None else ["feature"]))])
    model.fit(X, y, **{key: options[key] for key in ("sample_weight", "offset") if options[key] is not None})
    for attribute in ("coef_", "intercept_", "alpha_", "cv_loss_"):
        require(np.isfinite(getattr(model, attribute)).all(), f"NaN in {attribute}")
    if kind not in ("logistic", "multinomial"):
        offset = {} if options["offset"] is None else {"offset": options["offset"]}
        require(np.isfinite(model.predict(X, **offset)).all(), "NaN in a prediction")
    else:
        require(np.allclose(model.predict_proba(X).sum(axis=1), 1), "probabilities do not sum to 1")
        kind = "logistic" if len(model.classes_) == 2 else "multinomial"
    lower, upper = limits["bounds"] or (-np.inf, np.inf)
    require(np.all((lower <= model.coef_) & (model.coef_ <= upper)), "a bound is broken")
    if model.search_result_.converged and model.rule != "average" and model.variant is None:
        limits = limits | dict(rho=getattr(model, "l1_ratio_", 1.0))
        alpha = np.max(model.alpha_)
        if model.alpha_by is not None:
            units = np.arange(p) if labels is None else np.unique(labels, return_inverse=True)[1]
            limits["factors"] = (
                model.alpha_[units] / alpha * (1 if limits["factors"] is None else limits["factors"])
            )
        if labels is not None or kind == "multitask":
            limits["within"] = model.within_groups_
            penalty = sparho.GroupL1.from_labels(np.arange(p) if labels is None else labels, **limits)
        else:
            penalty = sparho.ElasticNet(**limits)
        own |= {key: getattr(model, f"{key}_") for key in ("delta", "theta", "width") if key in settings}
        loss = replace(LOSSES[kind], **own)
        problem = sparho.Problem(loss, penalty, X, y, **options)
        check_solution(problem, alpha, model.coef_.T, model.intercept_, model.tol)
    return model.search_result_.converged


def run_case(draw):
    """How the case ended, if it did not fail."""
    kind, X, y, limits, options = draw_data(draw)
    run, before = run_fit if draw.maybe("fit", 0.5) else run_solve, (to_dense(X).copy(), y.copy())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            converged = run(draw, kind, X, y, limits, options)
        except ValueError as error:
            if REFUSALS.search(str(error)):
                return "refused"
            raise
    require(np.array_equal(to_dense(X), before[0]) and np.array_equal(y, before[1]), "the input was changed")
    for warning in caught:
        where = f"{os.path.basename(warning.filename)}:{warning.lineno}"
        require(EXPECTED_WARNINGS.search(str(warning.message)), f"warning at {where}: {warning.message}")
    require(converged or caught, "did not converge, and did not warn")
    return "converged" if converged else "did not converge"


@contextmanager
def without_gram_matrices(draw):
    """Small problems take the strategy of large ones if they have no memory to spare."""
    draw.notes.append("no memory")
    with mock.patch.multiple("sparho._solver.memory", _FLOOR=0, _PER_LANE=0), with_interpreted_solver(draw):
        yield


def with_interpreted_solver(draw):
    draw.notes.append("interpreted")
    return override_limits(Limits(max_support=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=10_000, help="the number of cases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, metavar="K", help="run case K alone, with any traceback")
    parser.add_argument("--verbose", action="store_true", help="also list the cases that did not converge")
    args = parser.parse_args()
    counts, start = Counter(), time.perf_counter()
    for k in range(args.fits) if args.only is None else [args.only]:
        rng = np.random.default_rng([args.seed, k])
        draw = Draw(rng, ["5p"], widen=5) if k % 20 == 4 else Draw(rng, [])
        if sys.stderr.isatty():
            print(f"case {k}", end="\r", file=sys.stderr)
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)  # Works while a kernel is running.
        try:
            strategy = (
                without_gram_matrices
                if k % 10 == 6
                else with_interpreted_solver
                if k % 3 == 1
                else nullcontext
            )
            with strategy(draw):
                outcome = message = run_case(draw)
        except Exception as error:
            outcome, message = "failed", f"{type(error).__name__}: {error}"
            if args.only is not None:
                traceback.print_exc()
        counts[outcome] += 1
        if outcome == "failed" or args.only is not None or (args.verbose and outcome == "did not converge"):
            command = f"python tests/fuzz.py --seed {args.seed} --only {k}"
            print(f"{command}  # {message} [{', '.join(draw.notes)}]", flush=True)
    tally = ", ".join(
        f"{counts[key]} {key}" for key in ("converged", "did not converge", "refused", "failed")
    )
    print(f"{counts.total()} cases in {time.perf_counter() - start:.0f} s: {tally}")
    return counts["failed"] > 0


if __name__ == "__main__":
    sys.exit(main())
