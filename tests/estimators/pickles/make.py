"""Write the pickle of the current format: `PYTHONPATH=tests python tests/estimators/pickles/make.py`.

Run it when `PICKLE_FORMAT` rises. The files of older formats stay as they are, and must still open.
"""

import pickle
from pathlib import Path

import numpy as np
from support.estimators import MODELS, generate_data, make, predict_response

from sparho._estimators.serialization import PICKLE_FORMAT


def main():
    cases = [(make(name), *generate_data(name, n=30, p=4)) for name in MODELS]
    cases.append((make("lasso", alpha_by=["a", "a", "b", "b"]), *generate_data("lasso", n=30, p=4)))
    cases.append((make("lasso", rule="1se"), *generate_data("multitask", n=30, p=4)))
    cases.append((make("lasso", store_cv_predictions=True), *generate_data("lasso", n=30, p=4)))
    cases.append((make("lasso", cv=12), *generate_data("lasso", n=12, p=4)))
    cases += [
        (make("lasso", variant=name, bounds=(0, 1)), *generate_data("lasso", n=30, p=4))
        for name in ("relaxed", "mcp")
    ]
    new = np.random.default_rng(1).standard_normal((3, 4))
    entries = [
        {
            "model": model.fit(X, y),
            "X": new,
            "response": predict_response(model, new),
            "attributes": list(vars(pickle.loads(pickle.dumps(model)))),
        }
        for model, X, y in cases
    ]
    Path(__file__).with_name(f"format{PICKLE_FORMAT}.pkl").write_bytes(pickle.dumps(entries, protocol=5))


if __name__ == "__main__":
    main()
