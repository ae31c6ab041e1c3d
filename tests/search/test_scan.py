"""The scan on plain curves."""

import math

import numpy as np
import pytest

from sparho._search.curve import Sample, find_cubic_minimum
from sparho._search.scan import scan


class Path:
    """A model whose training loss is a given function, by default one that is spent some way below θ = -6."""

    has_plateau, floor, spread, give_up_above = True, 0.0, math.nan, math.inf

    def __init__(self, function, training=None, n_rows=50, dear=False, signal=lambda theta: 0.0):
        self.function, self.n_rows, self.dear, self.signal = function, n_rows, dear, signal
        self.loss = training or (lambda t: abs(function(0)) * (0.9 + 0.1 / (1 + math.exp(-2 * (t + 3)))))
        self.visited = []

    def curve(self, theta):
        self.visited.append(theta)
        return self.function(theta), (self.function(theta + 1e-6) - self.function(theta - 1e-6)) / 2e-6

    def compute_training_loss(self):
        return self.loss(self.visited[-1])

    def is_extrapolating(self, loss):
        return False

    def is_interpolating(self):
        return self.compute_training_loss() < 1e-13 * self.loss(0)

    def bound_loss_decrease(self):
        return self.compute_training_loss() - self.loss(-300), 0.0

    def compute_cost_limited_step(self):
        return math.inf

    def compute_support_limited_step(self):
        return math.inf

    def has_far_lower_noise(self):
        return False

    def is_signal_estimate_complete(self):
        return True

    def compute_effective_sample_size(self):
        return self.n_rows

    def estimate_remaining_signal(self):
        return self.signal(self.visited[-1])


def run(function, **options):
    path = Path(function, **options)
    return scan(path.curve, 0.0, path), path.visited


def evaluate_dip(theta, centre, depth, width=0.7):
    return depth * math.exp(-(((theta - centre) / width) ** 2))


def test_cubic_minimum_agrees_with_a_fine_grid():
    grid = np.linspace(-1, 0.5, 20001)
    for coefficients in np.random.default_rng(0).standard_normal((200, 4)):
        cubic = np.polynomial.Polynomial(coefficients)
        value, theta = find_cubic_minimum(*(Sample(t, cubic(t), cubic.deriv()(t)) for t in (-1, 0.5)))
        assert value == pytest.approx(cubic(grid).min(), abs=1e-7)
        assert value == pytest.approx(cubic(theta))


def test_l_steps_to_the_minimum_of_a_parabola_in_the_logarithm():
    start, _ = run(lambda t: math.exp((t + 3.3) ** 2 / 10))
    assert start.sample.theta - start.sample.slope / start.lipschitz == pytest.approx(-3.3, abs=1e-5)
    assert start.bounds[0] < -3.3 < start.bounds[1]
    assert not start.flat


def find_minimum_in_bounds(start, function):
    """The least value between the bounds that the descent is given."""
    return min(map(function, np.linspace(*np.clip(start.bounds, -50, 0), 2000)))


def test_passes_a_shallow_basin_for_a_deeper_one():
    start, _ = run(lambda t: 1 - evaluate_dip(t, -1.5, 0.05) - evaluate_dip(t, -3.3, 0.2))
    assert start.bounds[0] < -3.3 < start.bounds[1] < -2


def test_only_a_dear_path_is_left_early_and_sooner_with_more_rows():
    def function(t):
        return 1 + 0.03 * (t + 3) ** 2

    cheap, few, many = (
        min(run(function, n_rows=n, dear=dear)[1])
        for n, dear in [(10_000, False), (30, True), (10_000, True)]
    )
    assert cheap < -6 and few < -4 < -3.7 < many


@pytest.mark.parametrize("offset", [1.0, -3.0])
def test_does_not_depend_on_units(offset):
    def function(t):
        return offset + 0.3 * (t + 4) ** 2 + 0.05 * math.sin(5 * t)

    start, visited = run(function)
    np.testing.assert_allclose(run(lambda t: 2.0**40 * function(t))[1], visited, rtol=1e-9)
    assert find_minimum_in_bounds(start, function) <= min(map(function, np.linspace(-8, 0, 2000))) + 1e-3


@pytest.mark.parametrize(("floor", "excess"), [(0.0, 1e-13), (1.0, 5e-4)])
def test_ends_where_the_error_goes_flat(floor, excess):
    def function(t):
        return floor + math.exp(2 * t)

    start, visited = run(function, training=function)
    assert start.flat
    assert start.sample.value - floor < excess
    assert len(visited) <= 13


@pytest.mark.parametrize("dear", [False, True])
@pytest.mark.parametrize("depth", [10, 14, 23, 40])
def test_crosses_a_plateau_while_the_training_loss_can_still_fall(depth, dear):
    def function(t):
        return 1 + math.exp(2 * t) - evaluate_dip(t, -depth, 0.5, 1.5)

    def training(t):
        return math.exp(2 * t) + 0.3 + 0.6 / (1 + math.exp(-2 * (t + depth - 1)))

    start, visited = run(function, training=training, dear=dear)
    assert find_minimum_in_bounds(start, function) < 0.501
    assert len(visited) <= 20 + depth / 4


def test_a_dear_walk_passes_a_rise_only_if_signal_is_left():
    def function(t):
        return 1 + evaluate_dip(t, -2, 0.05) - evaluate_dip(t, -5, 0.3)

    def found(signal):
        return find_minimum_in_bounds(
            run(function, n_rows=1000, dear=True, signal=lambda t: signal * (t > -5))[0], function
        )

    assert found(0.0) > 0.99 and found(500.0) < 0.701


def test_top_wins_only_with_the_best_value():
    assert run(lambda t: 1 + t**2)[0].sample.theta == 0
    start, _ = run(lambda t: 1 + (t + 0.3) ** 2)
    assert start.sample.theta - start.sample.slope / start.lipschitz == pytest.approx(-0.3, abs=0.03)


def test_skips_values_that_are_not_finite():
    assert run(lambda t: math.nan)[0] is None
    start, _ = run(lambda t: math.nan if -1.7 < t < -0.7 else 5 + (t + 4) ** 2)
    assert start.bounds[0] < -4 < start.bounds[1] < -2


@pytest.mark.parametrize("dear", [False, True])
def test_a_level_curve_is_followed_while_the_coefficients_grow_without_end(dear):
    def function(t):
        return 1 + math.exp(2 * t) - 1e-4 * t - evaluate_dip(t, -16, 0.3, 3)

    start, _ = run(function, training=math.exp, dear=dear)
    assert find_minimum_in_bounds(start, function) < 0.71


def test_a_walk_ends_where_the_predictions_are_lost():
    _, visited = run(lambda t: 1 + math.exp(2 * t) + math.exp(-30 * (t + 3)), training=lambda t: 1 + 0.01 * t)
    assert min(visited) > -9


def test_a_long_step_that_lost_most_of_the_training_loss_is_probed_between_high_ends():
    def function(t):
        return 1 + 20 * math.tanh(-3 * t) - evaluate_dip(t, -1.8, 20.5, 0.3)

    def training(t):
        return 0.4 + 0.35 * math.tanh(6 * (t + 1.6))

    assert min(abs(t + 1.8) for t in run(function, training=training)[1]) < 0.3


def test_evaluations_that_were_given_up_do_not_end_a_cheap_walk():
    path = Path(
        lambda t: 1 - evaluate_dip(t, -1, 0.3) - evaluate_dip(t, -9, 0.9, 1.5),
        training=lambda t: 0.5 / (1 + math.exp(-t - 9)),
    )

    def curve(theta):
        value, slope = path.curve(theta)
        return value, math.nan if value > path.give_up_above else slope

    assert scan(curve, 0.0, path).sample.value < 0.2


def test_a_thrifty_step_keeps_a_dear_walk_near_the_minimum(monkeypatch):
    """The slope is constant down to the kink, so it gives no warning."""
    options = {"dear": True, "n_rows": 1e5, "training": lambda theta: math.exp(theta)}
    kinked = lambda theta: 2 + 0.1 * abs(theta + 2.1)  # noqa: E731
    assert min(run(kinked, **options)[1]) < -2.35
    monkeypatch.setattr(Path, "compute_cost_limited_step", lambda self: 0.0)
    basin, visited = run(kinked, **options)
    assert min(visited) > -2.35 and abs(basin.sample.theta + 2.1) < 0.1


@pytest.mark.parametrize("least", np.linspace(-2.5, -2, 6))
def test_a_thrifty_walk_ends_just_past_the_minimum_of_a_parabola(monkeypatch, least):
    monkeypatch.setattr(Path, "compute_cost_limited_step", lambda self: 0.5)
    options = {"dear": True, "n_rows": 1e5, "training": lambda theta: math.exp(theta)}
    basin, visited = run(lambda theta: 2 + 20 * (math.exp(theta) - math.exp(least)) ** 2, **options)
    assert min(visited) > least - 0.15 and basin.sample.value < 2.001
