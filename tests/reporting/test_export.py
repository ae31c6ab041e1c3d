"""Models that are served without sparho."""

import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx import to_onnx
from support.estimators import every_model, generate_data, make, predict_response

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def generate_frame(name, factors):
    X, y = generate_data(name, p=4)
    X = pd.DataFrame(X, columns=list("abcd"))
    if factors:
        X = X.assign(a=X.a.map("level {:.0f}".format), c=X.c.astype(int).astype("category"))
    return X, np.array(["no", "yes", "maybe"])[y.astype(int)] if name in ("logistic", "multinomial") else y


@every_model
@pytest.mark.parametrize("factors", [False, True])
def test_it_predicts_the_same_without_sparho(name, factors):
    X, y = generate_frame(name, factors)
    model = make(name).fit(X, y)
    pickled = pickle.dumps(model.to_sklearn())
    assert b"sparho" not in pickled and b"numba" not in pickled
    plain, new = pickle.loads(pickled), X.assign(a=X.a.replace("level 1", "unseen")) if factors else X
    with pytest.warns(UserWarning, match="'unseen'") if factors else nullcontext():
        expected = predict_response(model, new)
        expected_predictions = model.predict(new)
    assert_allclose(predict_response(plain, new), expected, atol=1e-12)
    if hasattr(model, "classes_"):
        assert_array_equal(plain.predict(new), expected_predictions)


@every_model
@pytest.mark.parametrize("factors", [False, True])
def test_it_runs_in_onnx(name, factors):
    onnxruntime = pytest.importorskip("onnxruntime")
    X, y = generate_frame(name, factors)
    model = make(name).fit(X if factors else X.to_numpy(), y)
    new = X.astype({"b": np.float32, "c": np.int64, "d": np.float32}) if factors else X.to_numpy(np.float32)
    options = {"zipmap": False} if hasattr(model, "classes_") else None
    graph = to_onnx(model.to_sklearn(), new[:1], options=options).SerializeToString()
    inputs = {c: new[[c]].to_numpy() for c in new} if factors else {"X": new}
    served = onnxruntime.InferenceSession(graph).run(None, inputs)[-1]
    expected = predict_response(model, new)
    assert_allclose(served.reshape(expected.shape), expected, atol=1e-4)


def test_polars_frames_are_served_too():
    X, y = generate_frame("lasso", True)
    X = pl.from_pandas(X.astype({"c": float}))
    model = make("lasso").fit(X, y)
    assert_allclose(model.to_sklearn().predict(X), model.predict(X))


def test_an_offset_is_not_dropped_in_silence():
    X, y = generate_data("poisson")
    model = make("poisson").fit(X, y, offset=X[:, 0] / 5)
    with pytest.warns(UserWarning, match="offset=0"):
        assert_allclose(model.to_sklearn().predict(X), model.predict(X, offset=0))
