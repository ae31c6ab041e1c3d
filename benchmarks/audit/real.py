"""Every real data set, with each model that suits it, raw and standardised."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer

from .case import Case

#: The files in SPARHO_DATA.
_FILES = {
    "lasso": "riboflavin gasoline communities prostate_esl bardet mice",
    "group": "bardet",
    "huber": "communities prostate_esl",
    "multitask": "wheat",
    "logistic": "leukemia colon verlaat a9a news20",
    "multinomial": "srbct tcga_breast",
    "poisson": "bikeshare nmes1988 car_insurance",
    "negative-binomial": "bikeshare nmes1988",
    "gamma": "car_insurance",
    "tweedie": "car_insurance",
    "quantile": "communities prostate_esl bardet",
    "cox": "dlbcl gse7390 flchain heart glmnet_cox_example",
}
_BUNDLED = {"diabetes": "lasso", "breast_cancer": "logistic", "wine": "multinomial", "iris": "multinomial"}
_MIXED = 200_000  # Data with at most this many entries also gets ridge and a tuned ratio.


def _read(path: Path, kind: str) -> Case:
    with np.load(path) as file:
        y = next(file[key] for key in ("y", "event", "claim_count") if key in file)
        if "X" in file:
            X = file["X"].astype(float)
        else:
            X = sparse.csc_array((file["data"], file["indices"], file["indptr"]), file["shape"], dtype=float)
        settings = {"feature_groups": file["groups"]} if kind == "group" else {}
        extras = {"offset": np.log(file["exposure"])} if "exposure" in file else {}
        if kind == "cox":
            y = np.column_stack([file[key] for key in ("start", "time", "event") if key in file])
        elif kind in ("gamma", "tweedie"):
            weights = y if kind == "gamma" else file["exposure"]
            rows = weights > 0
            X, y, extras = X[rows], file["claim_cost"][rows] / weights[rows], {"sample_weight": weights[rows]}
    if path.stem == "news20":
        X = TfidfTransformer(sublinear_tf=True).fit_transform(X)
    return Case(
        path.stem, kind, X, y.astype(int if kind in ("logistic", "multinomial") else float), settings, extras
    )


def _load_files() -> Iterator[Case]:
    for name, kind in _BUNDLED.items():
        yield Case(name, kind, *getattr(datasets, f"load_{name}")(return_X_y=True))
    for kind, names in _FILES.items():
        for name in names.split():
            if (path := Path(os.environ.get("SPARHO_DATA", ""), f"{name}.npz")).exists():
                yield _read(path, kind)
            else:
                print(f"{name} is skipped, since SPARHO_DATA does not hold it", file=sys.stderr)


def load_real_cases() -> Iterator[Case]:
    """scikit-learn's bundled sets, and the files that SPARHO_DATA holds."""
    for case in _load_files():
        ratios = (1.0, 0.0, None) if case.X.size <= _MIXED and case.kind != "multitask" else (1.0,)
        for ratio in ratios:
            for standardize in (False, True):
                settings = (
                    case.settings | {"standardize": standardize} | ({} if ratio == 1 else {"l1_ratio": ratio})
                )
                kind = "net" if case.kind == "lasso" and ratio != 1 else case.kind
                name = f"{case.name}-{case.kind}-{ratio}-{'standardised' if standardize else 'raw'}"
                yield Case(name, kind, case.X, case.y, settings, case.extras)
