"""What is timed: each workload is a data set, a model, and the peers that have that model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import sparho
from sparho._inputs.splits import make_folds

from . import datasets as d

# The order within a workload's peers only saves time: the sooner the fastest runs, the sooner others are cut.
ALL = ("glmnet", "celer", "scikit-learn", "adelie")
WIDE = ("adelie", "glmnet", "celer", "scikit-learn")
TALL = ("scikit-learn", "glmnet", "adelie", "celer")
LOGISTIC = ("glmnet", "adelie", "scikit-learn")
GROUP = ("adelie", "celer")
#: A loss with the same default folds, for the models whose folds are not those of the squared loss.
_FOLD_LOSSES = {
    "cox": sparho.CoxLoss,
    **dict.fromkeys(("logistic", "multinomial"), sparho.MultinomialLoss),
    **dict.fromkeys(("poisson", "negative-binomial", "tweedie"), sparho.PoissonLoss),
}
COX = ("glmnet", "adelie", "scikit-survival")
FAMILY = ("glum", "glmnet")


@dataclass(frozen=True)
class Workload:
    """One job, done by sparho and by each peer.

    ``job`` is ``"fit"`` (tune by 5-fold cross-validation, then refit), ``"search"`` (the same through
    `sparho.hoag_search`), ``"path"`` (100 values with their curve), ``"fixed"`` (one fit at the tuned α) or
    ``"predict"``. ``floor`` replaces the default lower end of glmnet's and adelie's
    grids, as a fraction of the largest α, where that default stops short of the optimum. With ``"reach"``, they
    end at their default or at half of sparho's α, whichever is lower. The model ``"enet"`` tunes its ratio, and
    others keep ``l1_ratio``. ``grouped`` gives the data's groups of features to any loss. With a
    ``variant``, or ``"sparse-group"`` as one, sparho tunes the second parameter too.
    """

    load: Callable[[], d.Data]
    peers: tuple[str, ...] = ALL
    model: str = "lasso"
    job: str = "fit"
    standardize: bool = False
    positive: bool = False
    floor: float | str | None = None
    l1_ratio: float = 1.0
    grouped: bool = False
    variant: str | None = None

    def folds(self, data: d.Data) -> list:
        """The folds that sparho's estimators use by default."""
        loss = _FOLD_LOSSES.get(self.model, sparho.SquaredLoss)()
        problem = sparho.Problem(loss, sparho.L1(), data.X[:, :1], data.y)
        return make_folds(5, problem, data.X, data.y, None).folds


def _create_real_workload(name: str, peers: tuple[str, ...] = ALL, model: str = "lasso") -> Workload:
    return Workload(partial(d.load_real, name), peers, model)


def _create_ridge_workload(
    load: Callable[[], d.Data], model: str = "lasso", l1_ratio: float = 0.0
) -> Workload:
    return Workload(load, ("glmnet",), model, floor="reach", l1_ratio=l1_ratio)


def _create_option_workloads(storage: str, load: Callable[[], d.Data]) -> dict[str, Workload]:
    """The same data under each option. celer is left out under weights, and adelie under positivity."""
    return {
        f"weights-{storage}": Workload(lambda: d.add_weights(load()), LOGISTIC),
        f"standardize-{storage}": Workload(lambda: d.add_units(load()), standardize=True),
        f"positive-{storage}": Workload(load, ("glmnet", "celer", "scikit-learn"), positive=True),
        f"factors-{storage}": Workload(lambda: d.add_penalty_factors(load())),
        f"hoag_search-{storage}": Workload(load, job="search"),
    }


def _create_shape_workloads(
    model: str, peers: tuple[str, ...], target: Callable[[d.Data], d.Data]
) -> dict[str, Workload]:
    """A generated wide, tall and sparse problem."""
    shapes = {
        "wide": partial(d.generate_ar_regression, 400, 3000, 15, 0.5, 10),
        "tall": partial(d.generate_ar_regression, 30_000, 60, 15, 0.5, 10),
        "sparse": lambda: d.generate_regression(d.generate_sparse_design(4000, 2000, 0.01), 30, 10),
    }
    return {
        f"{shape}-{model}": Workload(lambda load=load: target(load()), peers, model, floor="reach")
        for shape, load in shapes.items()
    }


def _create_variant_workloads(variant: str, peer: str) -> dict[str, Workload]:
    """On standardised columns, where all libraries mean the same by the second parameter."""
    grouped = variant == "sparse-group"
    size = {"group_size": 5} if grouped else {}
    loads = {
        name: partial(d.load_real, name)
        for name in (("bardet",) if grouped else ("riboflavin", "communities", "gasoline"))
    } | {
        "wide": lambda: d.generate_regression(
            d.generate_ar_design(400, 3000, 0.5), 4 if grouped else 15, 5, **size
        ),
        "square": lambda: d.generate_regression(
            d.generate_ar_design(500, 500, 0.8), 8 if grouped else 40, 5, **size
        ),
        "tall": lambda: d.generate_regression(
            d.generate_ar_design(10_000, 100, 0.5), 4 if grouped else 15, 2, **size
        ),
    }
    return {
        f"{name}-{variant}": Workload(
            lambda load=load: d.standardize_columns(load()),
            (peer,),
            "group" if grouped else "lasso",
            variant=variant,
        )
        for name, load in loads.items()
    }


def _generate_medium_dense() -> d.Data:
    return d.generate_ar_regression(300, 2000, 20, 0.5, 3)


def _generate_medium_sparse() -> d.Data:
    return d.generate_regression(d.generate_sparse_design(2000, 5000, 0.01), 50, 3)


def _generate_tall_dense() -> d.Data:
    return d.generate_ar_regression(20_000, 200, 10, 0.5, 3)


def _generate_tall_sparse() -> d.Data:
    return d.generate_regression(d.generate_sparse_design(100_000, 200, 0.03), 30, 1)


GROUPS: dict[str, dict[str, Workload]] = {
    "lasso": {
        "leukemia": _create_real_workload("leukemia"),
        "riboflavin": _create_real_workload("riboflavin"),
        "diabetes": Workload(d.load_diabetes_data),
        "communities": _create_real_workload("communities"),
        "wide": Workload(partial(d.generate_ar_regression, n=1000, p=10_000, k=50, rho=0.6, snr=3), WIDE),
        "tall": Workload(partial(d.generate_ar_regression, n=100_000, p=200, k=20, rho=0.6, snr=1), TALL),
    },
    "text": {"news20": Workload(d.load_news20, floor=1e-3)},
    "large-support": {
        "correlated": Workload(
            partial(d.generate_ar_regression, 2000, 3000, 600, 0.95, 50), LOGISTIC[:2], floor="reach"
        ),
        "dense-truth": Workload(
            partial(d.generate_ar_regression, 2500, 1800, 1800, 0, 50), LOGISTIC, floor="reach"
        ),
        "news20-multinomial": Workload(d.load_news20_classes, ("glmnet",), "multinomial", floor="reach"),
    },
    "ridge": {
        "gasoline-ridge": _create_ridge_workload(lambda: d.standardize_target(d.load_real("gasoline"))),
        "communities-ridge": _create_ridge_workload(lambda: d.standardize_target(d.load_real("communities"))),
        "wheat-ridge": _create_ridge_workload(lambda: d.standardize_target(d.load_real("wheat", 0))),
        "colon-logistic-ridge": _create_ridge_workload(partial(d.load_real, "colon"), "logistic"),
        "srbct-multinomial-ridge": _create_ridge_workload(partial(d.load_real, "srbct"), "multinomial"),
        "bikeshare-poisson-ridge": _create_ridge_workload(partial(d.load_real, "bikeshare"), "poisson"),
        "riboflavin-net": _create_ridge_workload(
            lambda: d.standardize_target(d.load_real("riboflavin")), l1_ratio=0.01
        ),
        "wide-net": _create_ridge_workload(
            lambda: d.standardize_target(d.generate_ar_regression(300, 5000, 2000, 0.6, 10)), l1_ratio=0.01
        ),
    },
    "ridge-RidgeCV": {
        f"{name}-RidgeCV": replace(_create_ridge_workload(load), peers=("scikit-learn",))
        for name, load in {
            "gasoline": partial(d.load_real, "gasoline"),
            "communities": partial(d.load_real, "communities"),
            "wheat": partial(d.load_real, "wheat", 0),
            "wide": partial(d.generate_ar_regression, 1000, 10_000, 5000, 0.6, 3),
            "square": partial(d.generate_ar_regression, 2000, 1500, 1500, 0.6, 3),
        }.items()
    },
    "other-data": {
        "gasoline": _create_real_workload("gasoline"),
        "wheat": Workload(partial(d.load_real, "wheat", 0), WIDE),
        "very-wide": Workload(
            partial(d.generate_ar_regression, 100, 50_000, 10, 0.3, 5),
            ("celer", "glmnet", "adelie", "scikit-learn"),
        ),
        "collinear": Workload(
            lambda: d.generate_regression(d.generate_collinear_design(300, 1000, 20), 20, 5)
        ),
        "dummy-coded": Workload(
            lambda: d.generate_regression(d.generate_dummy_design(3000, 40, 8), 40, 2), TALL
        ),
        "dense-support": Workload(partial(d.generate_ar_regression, 1000, 500, 400, 0.3, 10), TALL),
        "sparse-few-columns": Workload(_generate_tall_sparse, WIDE),
    },
    "logistic": {
        "leukemia-logistic": _create_real_workload("leukemia", LOGISTIC, "logistic"),
        "a9a-logistic": _create_real_workload("a9a", LOGISTIC, "logistic"),
        "news20-logistic": Workload(d.load_news20, ("glmnet", "adelie"), "logistic", floor=1e-3),
        "breast-cancer-logistic": Workload(d.load_breast_cancer_data, LOGISTIC, "logistic"),
        "colon-logistic": _create_real_workload("colon", LOGISTIC, "logistic"),
        "wide-logistic": Workload(
            lambda: d.binarize_target(d.generate_ar_regression(500, 5000, 20, 0.6, 5)), LOGISTIC, "logistic"
        ),
        "tall-logistic": Workload(
            lambda: d.binarize_target(d.generate_ar_regression(20_000, 100, 20, 0.6, 2)), LOGISTIC, "logistic"
        ),
    },
    "other-models": {
        # adelie's multinomial penalty ties a feature's classes together, which is another model.
        "srbct-multinomial": _create_real_workload("srbct", ("glmnet", "scikit-learn"), "multinomial"),
        "bikeshare-poisson": _create_real_workload("bikeshare", ("glmnet", "adelie"), "poisson"),
        "bardet-group": _create_real_workload("bardet", GROUP, "group"),
        "wide-group": Workload(
            lambda: d.generate_regression(d.generate_ar_design(500, 5000, 0.6), 10, 3, group_size=5),
            GROUP,
            "group",
        ),
        "wheat-multitask": _create_real_workload("wheat", WIDE, "multitask"),
    },
    "cox": {
        f"{name}-cox": Workload(partial(d.load_survival, name), COX[:2] if name == "heart" else COX, "cox")
        for name in ("dlbcl", "gse7390", "flchain", "heart", "glmnet_cox_example")
    }
    | _create_shape_workloads("cox", COX, d.draw_lifetimes),
    "families": {
        "severity-gamma": Workload(partial(d.load_claims, severity=True), FAMILY, "gamma"),
        "premium-tweedie": Workload(partial(d.load_claims, severity=False), FAMILY, "tweedie"),
        "visits-negative-binomial": Workload(d.load_visits, FAMILY, "negative-binomial"),
    }
    | {
        name: workload
        for model in ("gamma", "tweedie", "negative-binomial")
        for name, workload in _create_shape_workloads(
            model, FAMILY, partial(d.draw_amounts, model=model)
        ).items()
    },
    "quantile": {
        f"{name}-quantile": _create_real_workload(name, ("scikit-learn",), "quantile")
        for name in ("prostate_esl", "bardet", "communities")
    }
    | _create_shape_workloads("quantile", ("scikit-learn",), d.add_outliers),
    "relaxed": _create_variant_workloads("relaxed", "glmnet"),
    **{variant: _create_variant_workloads(variant, "skglm") for variant in ("mcp", "scad", "sparse-group")},
    "elastic-net": {
        "diabetes-enet": Workload(d.load_diabetes_data, ("scikit-learn",), "enet"),
        "communities-enet": _create_real_workload("communities", ("scikit-learn",), "enet"),
        "gasoline-enet": _create_real_workload("gasoline", ("scikit-learn",), "enet"),
        "wide-enet": Workload(
            partial(d.generate_ar_regression, 100, 1000, 20, 0.8, 3), ("scikit-learn",), "enet"
        ),
    },
    "options": _create_option_workloads("dense", _generate_medium_dense)
    | _create_option_workloads("sparse", _generate_medium_sparse),
    "predict": {
        "predict-dense": Workload(_generate_tall_dense, ("scikit-learn", "glmnet"), job="predict"),
        "predict-sparse": Workload(_generate_tall_sparse, ("scikit-learn", "glmnet"), job="predict"),
    },
}
_SMALL = [
    (name, workload)
    for group in GROUPS.values()
    for name, workload in group.items()
    if name.removesuffix("-logistic")
    in ("gasoline", "diabetes", "leukemia", "riboflavin", "colon", "breast-cancer")
]
GROUPS["small-fit"] = {f"{name}-fit": workload for name, workload in _SMALL}
GROUPS["small-path"] = {
    f"{name}-path": replace(workload, job="path", peers=("glmnet",)) for name, workload in _SMALL
}
#: Each of these has a table of its own.
SUITES = {
    "small": ("small-fit", "small-path"),
    "risk": ("cox", "families", "quantile"),
    "variants": ("relaxed", "mcp", "scad", "sparse-group"),
}
WORKLOADS = {name: workload for group in GROUPS.values() for name, workload in group.items()}


def load(workload: Workload) -> d.Data:
    """The workload's data, with groups of features only if its model uses them."""
    data = workload.load()
    return data if workload.grouped or workload.model == "group" else replace(data, feature_groups=None)
