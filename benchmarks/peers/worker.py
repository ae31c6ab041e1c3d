"""Run one Python peer on the jobs it is sent. The protocol is in ``__init__.py``.

This is a script that imports nothing of sparho, because it also runs in the peers' own environment.
"""

import logging
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
from scipy import sparse
from scipy.special import huber
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import scale

Choice = tuple[float, ...]  # α, l1_ratio and any second parameter
L1_RATIOS = [0.1, 0.5, 0.7, 0.9, 0.95, 0.99, 1.0]
SECONDS = {"mcp": 3.0, "scad": 3.7, "sparse-group": 0.5}  # Where skglm's grid holds the second parameter.


def read_job(folder: Path) -> SimpleNamespace:
    """The settings and arrays of a job."""
    job = SimpleNamespace(**dict(line.split(": ") for line in (folder / "settings").read_text().splitlines()))
    arrays = {path.name: np.fromfile(path) for path in folder.iterdir() if path.name != "settings"}
    shape = int(job.n), int(job.p)
    if "X" in arrays:
        job.X = arrays["X"].reshape(shape, order="F")
    else:
        indices, indptr = arrays["indices"].astype(np.int32), arrays["indptr"].astype(np.int32)
        job.X = sparse.csc_matrix((arrays["data"], indices, indptr), shape=shape)
    job.y = arrays["y"].reshape((shape[0], -1), order="F").squeeze()
    job.l1_ratio, job.floor = float(job.l1_ratio), float(job.floor)
    for name in ("fold", "sample_weight", "feature_groups", "penalty_factor"):
        setattr(job, name, arrays.get(name))
    return job


def rescale_columns(job: SimpleNamespace) -> np.ndarray | sparse.csc_matrix:
    """X with standardisation and penalty factors folded into its columns, as these peers' users do."""
    X = scale(job.X, with_mean=False) if job.standardize == "True" else job.X
    if job.penalty_factor is not None:
        X = X @ sparse.diags(1 / job.penalty_factor, format="csc")
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)


def _create_grid_search(
    model: object, job: SimpleNamespace, y: np.ndarray, scorer: Callable
) -> Callable[[], Choice]:
    """Only 10 values, since each is a linear program of its own."""
    grid = {"alpha": float(job.top) * np.geomspace(1, job.floor, 10)}
    search = GridSearchCV(model, grid, cv=PredefinedSplit(job.fold), scoring=scorer)
    return lambda: (search.fit(job.X, y).best_params_["alpha"], 1.0)


def prepare_glum(glum: ModuleType, job: SimpleNamespace) -> Callable[[], Choice]:
    """glum's θ is the reciprocal of ours. It is given the one that sparho had to estimate."""
    families = {"gamma": glum.GammaDistribution, "tweedie": partial(glum.TweedieDistribution, 1.5)}
    family = families.get(job.model, lambda: glum.NegativeBinomialDistribution(1 / float(job.setting)))()
    model = glum.GeneralizedLinearRegressorCV(
        family=family, link="log", l1_ratio=1, cv=PredefinedSplit(job.fold), min_alpha_ratio=job.floor
    )
    return lambda: (model.fit(job.X, job.y, sample_weight=job.sample_weight).alpha_, 1.0)


def prepare_coxnet(library: ModuleType, job: SimpleNamespace) -> Callable[[], Choice]:
    """One path for all rows and one for each fold, which is far faster than the grid search of its manual.

    It has only Breslow's ties and dense data, and the folds are scored on Breslow's likelihood.
    """
    X, (time, event) = job.X.toarray() if sparse.issparse(job.X) else job.X, job.y.T
    y, order = np.rec.fromarrays([event > 0, time]), np.argsort(-time, kind="stable")

    def loss(eta: np.ndarray, rows: np.ndarray) -> np.ndarray:
        sums = np.logaddexp.accumulate(eta[rows])[np.searchsorted(-time[rows], -time[rows], "right") - 1]
        return event[rows] @ (sums - eta[rows])

    def fit() -> Choice:
        alphas = library.CoxnetSurvivalAnalysis(l1_ratio=1.0, alpha_min_ratio=job.floor).fit(X, y).alphas_
        total = np.zeros(len(alphas))
        for train, _ in PredefinedSplit(job.fold).split():
            eta = (
                X @ library.CoxnetSurvivalAnalysis(l1_ratio=1.0, alphas=alphas).fit(X[train], y[train]).coef_
            )
            total = (
                total[: eta.shape[1]]
                + (loss(eta, order) - loss(eta, order[np.isin(order, train)]))[: len(total)]
            )
        return alphas[total.argmin()], 1.0

    return fit


def prepare_estimator(library: ModuleType, job: SimpleNamespace) -> Callable[[], Choice]:
    """The job for scikit-learn or celer, whose estimators have the same names."""
    cv = PredefinedSplit(job.fold)
    grid = {"cv": cv, "eps": min(job.floor, 1e-3) if job.reach == "True" else 1e-3}
    weights = {} if job.sample_weight is None else {"sample_weight": job.sample_weight}
    if job.model in ("logistic", "multinomial"):
        solver = "liblinear" if job.model == "logistic" else "saga"
        model = library.LogisticRegressionCV(cv=cv, l1_ratios=[1.0], solver=solver, scoring="neg_log_loss")
        n_train = len(job.y) * (1 - 1 / cv.get_n_splits())
        return lambda: (model.fit(job.X, job.y).alpha_ / n_train, 1.0)
    if job.model == "quantile":
        return _create_grid_search(
            library.QuantileRegressor(), job, job.y, lambda model, X, y: -np.abs(model.predict(X) - y).mean()
        )
    if job.model == "group":
        # celer does not weight a group by the root of its size; the groups are runs of equal length.
        size = int(np.sum(job.feature_groups == 0))
        model = library.GroupLassoCV(groups=size, **grid)
        return lambda: (model.fit(job.X, job.y).alpha_ / np.sqrt(size), 1.0)
    if job.l1_ratio == 0:
        model = library.RidgeCV(len(job.y) * float(job.top) * np.geomspace(1, job.floor, 100))
        return lambda: (model.fit(job.X, job.y).alpha_ / len(job.y), 0.0)
    if job.model == "enet":
        model = library.ElasticNetCV(l1_ratio=L1_RATIOS, cv=cv)
        return lambda: (model.fit(job.X, job.y).alpha_, model.l1_ratio_)
    if job.model == "multitask":
        model = library.MultiTaskLassoCV(**grid)
    elif job.l1_ratio < 1:
        model = library.ElasticNetCV(l1_ratio=job.l1_ratio, **grid)
    else:
        model = library.LassoCV(positive=job.positive == "True", **grid)

    def fit() -> Choice:
        return model.fit(rescale_columns(job), job.y, **weights).alpha_, job.l1_ratio

    def predict() -> Choice:
        model.predict(job.X)
        return choice

    if job.job != "predict":
        return fit
    choice = fit()
    return predict


def prepare_adelie(adelie: ModuleType, job: SimpleNamespace) -> Callable[[], Choice]:
    """The job for adelie."""
    # adelie takes no folds, but cuts a seeded permutation into runs: place the rows so that those are ours.
    n = len(job.y)
    rows = np.empty(n, dtype=int)
    rows[np.random.RandomState(0).choice(n, n, replace=False)] = np.argsort(job.fold, kind="stable")
    if snp_file := getattr(job, "snp_file", None):
        calls = np.empty(job.X.shape, np.int8, order="F")
        for column, filled in zip(calls.T, job.X.T, strict=True):
            column[:] = np.where(filled % 1 == 0, filled, -9)[rows]
        (file := adelie.io.snp_unphased(snp_file)).write(calls, "mean")
        file.read()
        job.X = adelie.matrix.snp_unphased(file)
    else:
        job.X = job.X.tocsr()[rows].tocsc() if sparse.issparse(job.X) else np.asfortranarray(job.X[rows])
    y = np.ascontiguousarray(job.y[rows])
    y = np.eye(int(y.max()) + 1)[y.astype(int)] if job.model == "multinomial" else y
    weights = None if job.sample_weight is None else job.sample_weight[rows]
    family = {"logistic": "binomial", "multitask": "multigaussian", "lasso": "gaussian", "group": "gaussian"}
    make_glm = getattr(adelie.glm, family.get(job.model, job.model))
    if job.model == "cox":
        columns = [np.zeros(n), *map(np.ascontiguousarray, y.T)][-3:]
        make_glm, y = partial(make_glm, *columns[:2]), columns[2]
    options = {"progress_bar": False, "alpha": job.l1_ratio}
    if job.feature_groups is not None:
        options["groups"] = np.unique(job.feature_groups, return_index=True)[1]
    # With K outputs adelie divides the loss by K and weights each row of coefficients by √K.
    unit = (y.size / n) ** 1.5

    def fit() -> Choice:
        X = job.X if snp_file else rescale_columns(job)
        X = adelie.matrix.sparse(X) if sparse.issparse(X) else X
        glm = make_glm(y, weights=weights)
        result = adelie.cv_grpnet(X, glm, min_ratio=job.floor, seed=0, **options)
        result.fit(X, glm, **options)
        return result.lmdas[result.best_idx] * unit, job.l1_ratio

    return fit


def _create_skglm_path(job: SimpleNamespace) -> Callable[..., np.ndarray]:
    """From X, y and alphas to a column of coefficients for each α, with warm starts. The intercept is last."""
    losses, penalties, solvers = (
        import_module(f"skglm.{part}") for part in ("datafits", "penalties", "solvers")
    )
    second = SECONDS.get(job.variant)
    if job.variant != "sparse-group":
        loss = losses.Quadratic() if second else losses.Huber(float(job.setting))
        penalty = {"mcp": penalties.MCPenalty, "scad": penalties.SCAD}.get(job.variant, penalties.L1_plus_L2)
        solver = solvers.AndersonCD(fit_intercept=True)
        return lambda X, y, alphas: solver.path(X, y, loss, penalty(1.0, second or job.l1_ratio), alphas)[1]
    sizes, p = np.bincount(job.feature_groups.astype(int)), int(job.p)
    groups = np.r_[0, sizes.cumsum()].astype(np.int32), np.argsort(job.feature_groups).astype(np.int32)
    weights = (1 - second) * np.sqrt(sizes), np.full(p, second)
    solver = solvers.GroupBCD(fit_intercept=False, ws_strategy="fixpoint")

    def path(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """This penalty fails with an intercept, so the data is centred."""
        coefs, loss, mean, level = [np.zeros(p)], losses.QuadraticGroup(*groups), X.mean(axis=0), y.mean()
        X, y = X - mean, y - level
        for alpha in alphas:
            penalty, w = penalties.WeightedL1GroupL2(alpha, *weights, *groups), coefs[-1].copy()
            coefs.append(solver.solve(X, y, loss, penalty, w, X @ w)[0])
        return np.column_stack([coefs, level - coefs @ mean])[1:].T

    return path


def prepare_skglm(_: ModuleType, job: SimpleNamespace) -> Callable[[], Choice]:
    """Huber regression or a variant on glmnet's grid. skglm has no cross-validation with warm starts for those."""
    alphas, solve = float(job.top) * np.geomspace(1, job.floor, 100), _create_skglm_path(job)
    loss = np.square if job.variant in SECONDS else partial(huber, float(job.setting))

    def path(rows: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        X = job.X[rows].tocsc() if sparse.issparse(job.X) else np.asfortranarray(job.X[rows])
        return solve(X, job.y[rows], alphas)

    def fit() -> Choice:
        total = np.zeros(len(alphas))
        for train, validation in PredefinedSplit(job.fold).split():
            coefs = path(train, alphas)
            total += loss(job.X[validation] @ coefs[:-1] + coefs[-1] - job.y[validation, None]).sum(axis=0)
        path(np.arange(len(job.y)), alphas[[total.argmin()]])
        return alphas[total.argmin()], job.l1_ratio, SECONDS.get(job.variant, 0.0)

    path(np.arange(len(job.y)), alphas[:20])  # Compiles.
    return fit


def _create_fixed_estimator(peer: str, library: ModuleType, job: SimpleNamespace) -> object:
    """The peer's estimator at sparho's α."""
    alpha, ratio, n = float(job.alpha), job.l1_ratio, len(job.y)
    if job.model == "multitask":
        return library.MultiTaskLasso(alpha=alpha)
    if job.model == "group":  # The groups are runs of equal length.
        size = int(np.sum(job.feature_groups == 0))
        return library.GroupLasso(groups=size, alpha=alpha * np.sqrt(size))
    if job.model == "lasso":
        if ratio in (0, 1):
            return library.Lasso(alpha=alpha) if ratio else library.Ridge(alpha=alpha * n)
        return library.ElasticNet(alpha=alpha, l1_ratio=ratio)
    if peer == "skglm":
        losses, penalties, solvers = (
            import_module(f"skglm.{part}") for part in ("datafits", "penalties", "solvers")
        )
        huber = job.model == "huber"
        loss = losses.Huber(float(job.setting)) if huber else getattr(losses, job.model.title())()
        solver = (solvers.AndersonCD if huber else solvers.ProxNewton)(fit_intercept=True)
        return library.GeneralizedLinearEstimator(loss, penalties.L1_plus_L2(alpha, ratio), solver)
    if job.model == "poisson":
        return library.PoissonRegressor(alpha=alpha)
    solver = "lbfgs" if ratio == 0 else "liblinear" if (ratio, job.model) == (1, "logistic") else "saga"
    return library.LogisticRegression(alpha=alpha * n, l1_ratio=ratio, solver=solver)


def prepare_fixed(peer: str, library: ModuleType, job: SimpleNamespace) -> Callable[[], Choice]:
    """One fit, with no folds."""
    model = _create_fixed_estimator(peer, library, job)

    def fit() -> Choice:
        model.fit(job.X, job.y)
        return float(job.alpha), job.l1_ratio

    if peer == "skglm":  # Compiles.
        fit()
    return fit


def serve(peer: str) -> None:
    """Answer requests until the input ends."""
    modules = {"scikit-learn": "sklearn.linear_model", "scikit-survival": "sksurv.linear_model"}
    library = import_module(modules.get(peer, peer))
    own = {
        "adelie": prepare_adelie,
        "skglm": prepare_skglm,
        "glum": prepare_glum,
        "scikit-survival": prepare_coxnet,
    }
    prepare = own.get(peer, prepare_estimator)
    warnings.simplefilter("ignore")
    logging.disable()
    print(version(peer), flush=True)
    for line in map(str.strip, sys.stdin):
        if line != "run":
            job = read_job(Path(line))
            run = prepare_fixed(peer, library, job) if job.job == "fixed" else prepare(library, job)
            print("ready", flush=True)
            continue
        start = time.perf_counter()
        choice = run()
        print(time.perf_counter() - start, *choice, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
