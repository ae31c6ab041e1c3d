"""Real prediction tasks, in two halves: one to develop a method on, and one to judge it. No data set is in both."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn import datasets as bundled

from . import datasets as d


class Task(NamedTuple):
    """Columns are in the units that the data came in. `model` is as in a `Workload`.

    With `is_sorted`, the training rows are sorted by y, and otherwise they are shuffled.
    """

    load: Callable[[], d.Data]
    model: str
    is_sorted: bool = False


def _create_file_task(name: str, model: str, column: int | None = None) -> Task:
    return Task(partial(d.load_raw, name, column), model)


def _create_bundled_task(name: str, model: str, **options: object) -> Task:
    return Task(lambda: d.Data(*getattr(bundled, f"load_{name}")(return_X_y=True, **options)), model)


def _load_first_rows(name: str, model: str, n_rows: int) -> Task:
    """Some rows of a large file that is not sorted."""
    return Task(
        lambda: replace(data := d.load_raw(name), X=data.X[:n_rows].toarray(), y=data.y[:n_rows]), model
    )


def _sample_rows(task: Task, model: str) -> Task:
    """As many random rows as there are samples of unrelated genes."""

    def load() -> d.Data:
        rows = np.random.default_rng(0).permutation(len((data := task.load()).y))[:240]
        return d.Data(data.X[rows], data.y[rows])

    return Task(load, model)


def _load_protein() -> d.Data:
    """The first protein of the breast tumours, from everything else."""
    X = d.load_raw("tcga_breast").X
    return d.Data(
        np.delete(X, first := int(d.load_array("tcga_breast", "blocks").argmax()), axis=1), X[:, first]
    )


def load_unrelated_genes(n_rows: int) -> np.ndarray:
    """5,000 genes of lymphoma patients."""
    return np.random.default_rng(0).permutation(d.load_raw("dlbcl").X)[:n_rows, :5000]


def _load_codata() -> np.ndarray:
    return np.column_stack(
        [np.log(d.load_array("verlaat", "codata_pvalue")), d.load_array("verlaat", "codata_effect")]
    )


HALVES = {
    "develop": {
        "riboflavin": _create_file_task("riboflavin", "lasso"),
        "prostate": _create_file_task("prostate_esl", "lasso"),
        "communities": _create_file_task("communities", "lasso"),
        "wheat-0": _create_file_task("wheat", "lasso", 0),
        "wheat-2": _create_file_task("wheat", "lasso", 2),
        "colon": _create_file_task("colon", "logistic"),
        "breast-cancer": _create_bundled_task("breast_cancer", "logistic"),
        "tcga-breast": _create_file_task("tcga_breast", "multinomial"),
        "wine": _create_bundled_task("wine", "multinomial"),
        "visits": _create_file_task("nmes1988", "poisson"),
        "gse7390": _create_file_task("gse7390", "cox"),
    },
    "judge": {
        "gasoline": _create_file_task("gasoline", "lasso"),
        "bardet": _create_file_task("bardet", "lasso"),
        "diabetes": _create_bundled_task("diabetes", "lasso", scaled=False),
        "mice": _create_file_task("mice", "lasso"),
        "leukemia": _create_file_task("leukemia", "logistic"),
        "verlaat": _create_file_task("verlaat", "logistic"),
        "adult": _load_first_rows("a9a", "logistic", 5000),
        "srbct": _create_file_task("srbct", "multinomial"),
        "iris": _create_bundled_task("iris", "multinomial"),
        "bikeshare": _create_file_task("bikeshare", "poisson"),
        "dlbcl": _create_file_task("dlbcl", "cox"),
        "flchain": _create_file_task("flchain", "cox"),
    },
}

#: What is known of the features of some tasks, as `alpha_by` takes it.
MAPS = {
    "tcga-breast": {"omics": partial(d.load_array, "tcga_breast", "blocks")},
    "bardet": {"genes": partial(d.load_array, "bardet", "groups")},
    "mice": {"chromosomes": partial(d.load_array, "mice", "chromosome")},
    "verlaat": {"locations": partial(d.load_array, "verlaat", "blocks"), "co-data": _load_codata},
    "bikeshare": {"factors": partial(d.load_array, "bikeshare", "groups")},
}

_ALL = HALVES["develop"] | HALVES["judge"]
#: Copies of three tasks, which test the default folds.
HALVES["sorted"] = {
    f"{name}-sorted": _ALL[name]._replace(is_sorted=True) for name in ("prostate", "diabetes", "visits")
}
#: A task for each loss.
UNRELATED = {
    "tcga-breast, a protein": Task(_load_protein, "lasso"),
    "tcga-breast, classes": _ALL["tcga-breast"],
    **{
        f"{name}, {model}": _sample_rows(_ALL[name], model)
        for name, models in {
            "diabetes": ("lasso", "huber", "quantile", "gamma"),
            "bikeshare": ("poisson", "negative-binomial", "tweedie"),
            "adult": ("logistic",),
            "flchain": ("cox",),
        }.items()
        for model in models
    },
}
