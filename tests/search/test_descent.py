"""The descent loop on plain functions whose minima are known."""

import math

import numpy as np
import pytest

from sparho._search.descent import run_hoag
from sparho._search.options import Options
from sparho._search.rule import Point


def evaluate_parabola(theta, tol):
    return theta**2 + 10, 2 * theta


def evaluate_kink(theta, tol):
    return abs(theta) + 10, math.copysign(1.0, theta)


def run(objective, start, options=None, **kwargs):
    return list(run_hoag(objective, start, options or Options(), **kwargs))


def find_best_point(iterations):
    return min((it.point for it in iterations if it.point.finite), key=lambda point: point.value)


@pytest.mark.parametrize("double_step", [True, False])
@pytest.mark.parametrize("start", [-7.0, -0.3, 0.01, 0.25, 1.3, 4.1])
@pytest.mark.parametrize("objective", [evaluate_parabola, evaluate_kink])
def test_converges_where_no_step_is_ever_bad(objective, start, double_step):
    iterations = run(objective, start, Options(double_step=double_step))
    assert iterations[-1].status in ("gradient", "step", "stalled")
    assert all(it.status is None for it in iterations[:-1])
    assert abs(find_best_point(iterations).theta) < 1e-3


def test_stopping_iteration_is_recorded_with_its_value_and_l():
    (only,) = run(evaluate_parabola, 0.0)
    assert (only.status, only.point.value, only.lipschitz, only.step) == ("gradient", 10, 10, 0)


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_path_does_not_depend_on_units(unit):
    plain = run(evaluate_kink, 1.3)
    scaled = run(lambda theta, tol: tuple(unit * x for x in evaluate_kink(theta, tol)), 1.3)
    assert [it.point.theta for it in scaled] == [it.point.theta for it in plain]
    assert [it.lipschitz for it in scaled] == [unit * it.lipschitz for it in plain]


def test_bad_step_recomputes_the_old_point_at_half_the_tolerance():
    calls = []

    def steep(theta, tol):
        calls.append((theta, tol))
        return 100 * theta**2 + 1, 200 * theta

    iterations = run(steep, 0.1)
    assert iterations[1].verdict == "bad"
    np.testing.assert_allclose(calls[:4], [(0.1, 1e-5), (-0.4, 1e-5), (0.1, 5e-6), (-0.15, 1e-5)])


def test_exponential_schedule():
    options = Options(n_iter=6, tolerance_decrease="exponential", inner_tol=1e-8)
    iterations = run(lambda theta, tol: (100 + theta, 1.0), 0.0, options)
    np.testing.assert_allclose([it.point.tol for it in iterations], [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7])
    assert iterations[-1].status == "max_iter"


def test_one_failure_is_survived():
    iterations = run(
        lambda theta, tol: (math.nan, 0.0) if theta == 0.8 else evaluate_parabola(theta, tol), 1.3
    )
    assert iterations[1].verdict == "not_finite"
    assert abs(find_best_point(iterations).theta) < 1e-3


@pytest.mark.parametrize("start", [0.0, 2.2])
def test_repeated_failure_is_not_convergence(start):
    iterations = run(lambda theta, tol: (theta**2 + 10, 2 * theta if theta > 1 else math.nan), start)
    assert iterations[-1].status == "failed"
    assert all(math.isfinite(it.point.theta) for it in iterations)


def test_climbs_out_of_a_nearly_flat_start():
    def tail(theta, tol):
        alpha = math.exp(theta)
        return 1 + (alpha - 1) ** 2, 2 * (alpha - 1) * alpha

    assert abs(find_best_point(run(tail, -11.0)).theta) < 1e-2


def test_plateau_moves_to_its_edge_and_ends_the_second_time():
    def escape(theta):
        return 0.99

    iterations = run(lambda t, tol: (11.0, 0.0) if t >= 1 else evaluate_parabola(t, tol), 3.0, escape=escape)
    assert (iterations[0].verdict, iterations[1].point.theta) == ("plateau", 0.99)
    assert abs(find_best_point(iterations).theta) < 1e-3
    uphill = run(lambda t, tol: (9.0, 0.0) if t >= 1 else (10 - t, -1.0), 3.0, escape=escape)
    assert uphill[-1].status == "empty"


@pytest.mark.parametrize(("theta", "evaluations"), [(0.3, 1), (0.01, 0)])
def test_known_start_and_l_finish_at_once(theta, evaluations):
    start = Point(theta, *evaluate_parabola(theta, 0), 1e-5)
    iterations = run(evaluate_parabola, start, Options(min_gain=1e-4), lipschitz=2.0)
    assert sum(it.evaluated for it in iterations) == evaluations
    assert iterations[-1].status in ("gradient", "gain")


def test_vector_with_bounds():
    centre, weights = np.array([1.0, -2.0, 3.0]), np.array([1.0, 2.0, 4.0])

    def bowl(theta, tol):
        return 1 + weights @ (theta - centre) ** 2, 2 * weights * (theta - centre)

    start = np.zeros(3)
    iterations = run(bowl, start, Options(inner_tol=1e-9), bounds=(-np.inf, np.array([np.inf, np.inf, 2])))
    np.testing.assert_allclose(find_best_point(iterations).theta, [1, -2, 2], atol=1e-3)
    assert not start.any()


@pytest.mark.parametrize(("min_gain", "stops"), [(1e-2, True), (1e-4, False), (0.0, False)])
def test_a_step_across_the_minimum_stops_if_its_better_end_is_within_min_gain(min_gain, stops):
    """The step goes from 0.05 to -0.45. Its better end is 0.25% above the minimum, and the other end 20%."""
    start = Point(0.05, 1 + 0.05**2, 0.1, 1e-5)
    options = Options(min_gain=min_gain, double_step=False)
    iterations = list(run_hoag(lambda theta, tol: (1 + theta**2, 2 * theta), start, options, lipschitz=0.2))
    assert iterations[1].point.theta == pytest.approx(-0.45)
    assert (iterations[1].status == "gain") == stops
