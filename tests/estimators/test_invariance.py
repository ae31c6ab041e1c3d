"""What must not change a fit. Paths through the search may differ, so losses agree to the search's 0.1%."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import sparse
from support import generate_target
from support.estimators import DEGREES, MODELS, assert_same_model, make, predict_response

pytestmark = pytest.mark.filterwarnings("error")
some = settings(max_examples=25, phases=[Phase.generate], report_multiple_bugs=False)


@st.composite
def draw_cases(draw):
    """A model's name, X with holes and perhaps a constant column or a copy, y, and options."""
    name, rng = draw(st.sampled_from(list(MODELS))), np.random.default_rng(draw(st.integers(0, 999)))
    n, p = draw(st.sampled_from([(40, 3), (60, 12), (30, 45)]))
    X = (1 + rng.standard_normal((n, p))) * (rng.random((n, p)) < 0.6)
    y = generate_target(MODELS[name][1], X, rng)
    X = np.column_stack([X, draw(st.sampled_from([np.zeros(n), np.ones(n), X[:, 0], rng.random(n)]))])
    options = draw(st.fixed_dictionaries({"standardize": st.booleans(), "fit_intercept": st.booleans()}))
    return name, X, y, options


def assert_equivalent(a, X_a, b, X_b, unit=1.0, degree=2):
    assert a.cv_loss_ == pytest.approx(b.cv_loss_ * unit**degree, rel=1e-3)
    expected = predict_response(b, X_b)
    np.testing.assert_allclose(predict_response(a, X_a) / unit, expected, atol=0.02 * np.abs(expected).max())


@some
@given(draw_cases())
def test_the_same_input_gives_the_same_output(case):
    name, X, y, options = case
    assert_same_model(make(name, **options).fit(X, y), make(name, **options).fit(X.copy(), y.copy()), rtol=0)


@some
@given(draw_cases())
def test_dense_equals_sparse(case):
    name, X, y, options = case
    assert_equivalent(
        make(name, **options).fit(sparse.csr_array(X), y), X, make(name, **options).fit(X, y), X
    )


@some
@given(draw_cases())
def test_the_order_of_columns(case):
    name, X, y, options = case
    turned = X[:, ::-1]
    assert_equivalent(make(name, **options).fit(turned, y), turned, make(name, **options).fit(X, y), X)


@some
@given(draw_cases(), st.sampled_from([1e-4, 1e3, 1e6]))
def test_units(case, unit):
    name, X, y, options = case
    scaled = X * (np.geomspace(unit, 1 / unit, X.shape[1]) if options["standardize"] else unit)
    options |= {"fit_intercept": True} if name in ("gamma", "tweedie") else {}  # It takes up their unit.
    y_unit = 1 / unit if name in DEGREES else 1.0
    model = make(name, **options).fit(scaled, y * y_unit)
    assert_equivalent(model, scaled, make(name, **options).fit(X, y), X, y_unit, DEGREES.get(name, 0))


@some
@given(draw_cases())
def test_integer_weights_are_repeated_rows(case):
    name, X, y, options = case
    options |= {"ties": "breslow"} if name == "cox" else {}  # Under Efron's method a copy is a further tie.
    counts, fold = np.arange(len(X)) % 4, np.arange(len(X)) % 3
    rows = np.repeat(np.arange(len(X)), counts)
    weighted = make(name, cv=[(fold != k, fold == k) for k in range(3)], **options).fit(X, y, counts)
    repeated = make(name, cv=[(fold[rows] != k, fold[rows] == k) for k in range(3)], **options)
    assert_equivalent(weighted, X, repeated.fit(X[rows], y[rows]), X)
