"""Each branch of the acceptance rule, on numbers that can be checked by hand."""

import math

import numpy as np
import pytest

from sparho._search.options import Options
from sparho._search.rule import Point, State, classify_step, initialize_state, propose_step

OPTIONS = Options()
# From here the step is Δ = 0.2, to θ = −0.2, and the linear decrease is 0.04.
STATE = State(Point(0.0, 1.0, 0.2, 0.0), 1.0)


def create_next_point(value, gradient=0.1, tol=0.0):
    return Point(-0.2, value, gradient, tol)


def test_first_l_is_the_gradient_norm_over_root_q():
    point = Point(np.zeros(4), 1.0, np.full(4, 3.0), 0.0)
    assert initialize_state(point, Options(max_step=10)).lipschitz == pytest.approx(3.0)


def test_first_l_is_one_for_a_small_gradient():
    assert initialize_state(Point(0.0, 1.0, 1e-3, 0.0), OPTIONS).lipschitz == 1.0


def test_cap_raises_l_instead_of_clipping_the_step():
    state = initialize_state(Point(0.0, 1.0, 3.0, 0.0), OPTIONS)
    assert state.lipschitz == 6.0
    assert propose_step(state, OPTIONS) == pytest.approx(-0.5)
    assert classify_step(STATE, create_next_point(0.5, gradient=4.0), OPTIONS).lipschitz == 8.0


@pytest.mark.parametrize(("double_step", "steps"), [(True, 2), (False, 1)])
def test_good_step_lowers_l_and_earns_a_second(double_step, steps):
    options = Options(double_step=double_step)
    state = classify_step(STATE, create_next_point(0.95), options)
    assert (state.verdict, state.lipschitz) == ("good", 0.95)
    assert propose_step(state, options) == pytest.approx(-0.2 - steps * 0.1 / 0.95)


@pytest.mark.parametrize("gradient", [1e-3, 0.1, 5.0])
def test_good_threshold_uses_both_tolerances_and_the_step_being_judged(gradient):
    options = Options(C=0.3, factor=0.5)
    state = State(Point(0.0, 1.0, 0.2, 0.02), 1.0)
    limit = 1 + 0.3 * 0.01 + 0.02 * 0.8 * 0.2 - 0.5 * 0.04
    assert classify_step(state, create_next_point(limit - 1e-9, gradient, 0.01), options).verdict == "good"
    assert classify_step(state, create_next_point(limit + 1e-9, gradient, 0.01), options).verdict == "fell"


def test_two_steps_must_deliver_twice_the_decrease():
    state = State(STATE.point, 1.0, "good")
    assert classify_step(state, Point(-0.4, 0.93, 0.1, 0.0), OPTIONS).verdict == "fell"
    assert classify_step(state, Point(-0.4, 0.91, 0.1, 0.0), OPTIONS).verdict == "good"


def test_bad_step_goes_back_and_doubles_l():
    assert classify_step(STATE, create_next_point(1.21), OPTIONS) == State(STATE.point, 2.0, "bad")


@pytest.mark.parametrize(("value", "verdict"), [(-0.79, "bad"), (-0.81, "rose"), (-1.01, "fell")])
def test_bad_is_the_right_way_round_for_negative_values(value, verdict):
    assert (
        classify_step(State(Point(0.0, -1.0, 0.2, 0.0), 1.0), create_next_point(value), OPTIONS).verdict
        == verdict
    )


@pytest.mark.parametrize(("value", "gradient"), [(math.nan, 0.1), (-math.inf, 0.1), (0.5, math.nan)])
def test_non_finite_step_never_reaches_theta(value, gradient):
    assert classify_step(STATE, create_next_point(value, gradient), OPTIONS) == State(
        STATE.point, 2.0, "not_finite"
    )


@pytest.mark.parametrize(("gradient", "lipschitz"), [(0.1, 2.0), (-0.6, 4.0)])
def test_l_at_least_doubles_if_the_value_did_not_fall(gradient, lipschitz):
    state = classify_step(STATE, create_next_point(1.0, gradient), OPTIONS)
    assert (state.verdict, state.lipschitz) == ("rose", pytest.approx(lipschitz))
    assert propose_step(state, OPTIONS) == pytest.approx(-0.2 - gradient / lipschitz)


@pytest.mark.parametrize(("gradient", "lipschitz"), [(0.04, 0.8), (-0.1, 1.5), (0.19, 0.5)])
def test_l_follows_the_curvature_at_most_halving_if_the_value_fell(gradient, lipschitz):
    state = classify_step(STATE, create_next_point(0.98, gradient), OPTIONS)
    assert (state.verdict, state.lipschitz) == ("fell", pytest.approx(lipschitz))
    assert propose_step(state, OPTIONS) == pytest.approx(-0.2 - gradient / lipschitz)
