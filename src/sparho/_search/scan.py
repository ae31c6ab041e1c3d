"""The scan along one ray of penalties: a walk from the empty model to the end of the path, then probes.

The validation curve is flat wherever the model is not moving, so it cannot say where the path ends. The
training loss can, since it only falls with α and the model moves no further than that fall allows.
"""

import math
from bisect import insort
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple, Protocol

from .curve import (
    Dip,
    Sample,
    clip_to_interior,
    estimate_distance_to_minimum,
    estimate_interval_minimum,
    estimate_prediction_change,
)

#: The share of the loss that is worth an evaluation: a third of the 0.1% that the search promises.
GAIN = 3e-4
TIE = GAIN / 30  # Of losses this close, the one at the larger α is kept.
LEFT = 2e-3  # A doubt of this share of the loss, beside the best sample, is left to the descent.
STEP = 0.8  # In log α, while the model moves. Cubics are trusted over twice that.
SHORT_STEP = STEP / 3
_THRIFTY_STEP = SHORT_STEP / 2  # The least on data so large that a short step can triple the cost.
LONGEST_STEP = 5.0  # Unless the model is known to stand still for longer.
QUIET = 0.15  # A step that moves the model by less than this is followed by a longer one.
#: The path is near its end once the training loss can fall by only this share of the best value.
SPENT, SPENT_IF_DEAR = 2e-3, 0.03
CHANCE = 5.0  # A rise in n·log(loss), which is on the scale of χ², that is more than a bump.
HOPELESS = 0.03  # An evaluation that settles this share above the best, and more than a bump, is given up.
#: Times the value. A rough slope above this is from a singular support, and the chord replaces it.
STEEP = 10.0
LOST = 1e12  # Times the empty model's loss. Predictions that are so far off do not come back.
MAX_FAILURES = 3
_INTERPOLATES = 1e-3  # Training loss over validation loss.
NEARLY = 5e-3  # The share of the loss to which a minimum is found where it is one of several.

Curve = Callable[[float], tuple[float, float]]


class Guide(Protocol):
    """What the model says at the last evaluation. `Workspace` describes each member."""

    n_rows: float
    dear: bool
    classifies: bool
    has_plateau: bool
    floor: float
    spread: float
    give_up_above: float

    def compute_training_loss(self) -> float: ...
    def is_extrapolating(self, loss: float) -> bool: ...
    def is_interpolating(self) -> bool: ...
    def bound_loss_decrease(self) -> tuple[float, float]: ...
    def compute_support_limited_step(self) -> float: ...
    def compute_cost_limited_step(self) -> float: ...
    def has_far_lower_noise(self) -> bool: ...
    def is_signal_estimate_complete(self) -> bool: ...
    def compute_effective_sample_size(self) -> float: ...
    def estimate_remaining_signal(self) -> float: ...


class Basin(NamedTuple):
    """The best sample, with the ``L`` and the bounds on θ for a descent from it.

    ``flat`` says that the loss is as low at the end of the path, and ``whole`` that the walk was not cut short
    by failures while the loss was still falling.
    """

    sample: Sample
    lipschitz: float | None
    bounds: tuple[float, float]
    flat: bool
    whole: bool


class Scan:
    """Samples of ``curve``, a function ``θ → (value, slope)`` that has the empty model at and above ``top``."""

    def __init__(self, curve: Curve, top: float, guide: Guide, smooth: bool = False) -> None:
        """A `smooth` curve is that of a ridge, whose support never changes."""
        self.curve, self.top, self.guide, self.smooth = curve, top, guide, smooth
        self.step = 2 * STEP if smooth else STEP
        self.samples: list[Sample] = []  # Those with a finite value, by increasing θ.
        self.best = Sample(top, math.inf, math.nan)
        self.size = math.nan  # Of the best value, above a floor that no value is under.
        self.ending = ""
        self._lowest = cache(estimate_interval_minimum)  # Each probe asks about every interval again.

    @property
    def floor(self) -> float:
        return self.best.value - self.size

    def evaluate_at(self, theta: float) -> Sample | None:
        value, slope = self.curve(theta)
        if not math.isfinite(value):
            return None
        guide = self.guide
        if guide.dear and self.samples and abs(slope) > STEEP * abs(value - guide.floor):
            near = min(self.samples, key=lambda sample: abs(sample.theta - theta))
            slope = (near.value - value) / (near.theta - theta)
        rows = math.inf if self.smooth else guide.n_rows
        if not (self.smooth or guide.dear) and guide.spread > 0:
            # A loss that differs much between folds rests on few rows. Gaussian errors give √(2/n) of it.
            rows = min(rows, max(2 * ((value - guide.floor) / guide.spread) ** 2, 1.0))
        insort(self.samples, sample := Sample(theta, value, slope, guide.compute_training_loss(), rows))
        margin = TIE * self.size if theta < self.best.theta else 0.0
        if len(self.samples) == 1 or value < self.best.value - margin:
            self.best, self.size = sample, value - self.guide.floor
            if self.size <= 0:  # A criterion that changes sign has no natural zero.
                self.size = max(-value, self.samples[-1].value - value) or 1.0
        return sample

    def trace_path(self) -> None:
        """Step down from the top until no lower α can be better."""
        theta, step, failures, guide = self.top, 0.0, 0, self.guide
        while not self.ending:
            theta -= step
            new, step = self.evaluate_at(theta), self.step
            failures = 0 if new and new.sound else failures + 1
            if failures == MAX_FAILURES:
                self.ending = "failures"
            elif new and new.sound and guide.is_interpolating():
                self.ending = "exhausted"
            elif new and (self._is_lost(new) or (guide.dear and self._has_risen(new))):
                self.ending = "risen"
            elif new and new.sound and len(self.samples) > 1:
                step = min(
                    self._choose_next_step(new, self.samples[1]),
                    self._limit_step_by_cost(new, self.samples[1]),
                )
            last = failures == MAX_FAILURES - 1  # Giving up is no reason to end the walk.
            if last or (guide.dear and (failures or (new and self._measure_rise(new, guide.n_rows) > 0))):
                guide.give_up_above = math.inf  # To walk on past a rise, it needs the values there.
            else:
                guide.give_up_above = self.best.value + self.size * max(CHANCE / guide.n_rows, HOPELESS)
        guide.give_up_above = math.inf

    def _choose_next_step(self, new: Sample, old: Sample) -> float:
        """The step after ``new``, unless this finds that the walk is over."""
        guide, h, height = self.guide, old.theta - new.theta, new.value - self.floor
        moved, room, lull = estimate_prediction_change(new, old, self.floor), new.training, 0.0
        if moved < QUIET:
            room, lull = guide.bound_loss_decrease()
        # At the end of the path the slope decays as α, so it is also all that is left to change.
        drift = max(abs(new.slope), abs(old.slope) * math.exp(-h)) / height
        spent = room < (SPENT_IF_DEAR if guide.dear else SPENT) * self.size
        # Error from extrapolation can still fall when the training loss is all but gone.
        spent &= room < new.training / 2 or not guide.is_extrapolating(self.size)
        spent = spent and not (guide.dear and room > new.training / 2 and guide.has_far_lower_noise())
        # It falls as α² toward a finite fit. As α, it says that coefficients grow without end, and the slope lasts.
        endless = room > new.training / 2 and new.training > old.training * math.exp(-1.5 * h)
        if (
            spent
            and not (endless and self._measure_rise(new, guide.n_rows) <= 0)
            and (height - room) * math.exp(-drift) > (1 - GAIN) * self.size
        ):
            self.ending = "flat" if height < (1 + GAIN) * self.size else "risen"
        if moved < QUIET:
            step = max(min(3 * h, h * QUIET / (moved or QUIET / 3), LONGEST_STEP), self.step)
            if old.training - new.training < GAIN * self.size:
                step = max(step, lull)
            if not spent:  # After that, a feature enters only as another leaves.
                step = min(step, max(guide.compute_support_limited_step(), self.step))
            # Do not step far beyond the end. The room falls as α², and the drift as α.
            return min(step, self.step + math.log1p(max(math.sqrt(room / (GAIN * self.size)), drift / GAIN)))
        # The smallest α costs the most, so do not step far past the minimum.
        if guide.dear and not self.smooth:
            if new.slope > 0:
                return min(STEP, max(estimate_distance_to_minimum(new, old), SHORT_STEP))
            # Once most variables are in the model, the cost has no room to rise.
            return 1.5 * STEP if old.slope < 0 and not guide.is_signal_estimate_complete() else STEP / 2
        # A cubic is accurate enough where the loss falls steeply, or is far above the best.
        return 2 * STEP if new.slope > height or self._measure_rise(new, new.rows) > 0 else self.step

    def _limit_step_by_cost(self, new: Sample, old: Sample) -> float:
        """On very large wide data, the walk aims at the minimum and ends just past it."""
        if (
            self.smooth
            or max(new.slope, old.slope) <= 0
            or (limit := self.guide.compute_cost_limited_step()) == math.inf
        ):
            return math.inf
        ahead = estimate_distance_to_minimum(new, old) if new.slope > 0 else 0.0
        return min(max(limit, SHORT_STEP), max(ahead, _THRIFTY_STEP))

    def _measure_rise(self, new: Sample, rows: float) -> float:
        """By how much more than a bump on so many rows log(loss) has risen, or is about to."""
        slope = new.slope if new.sound else 0.0
        ahead = (new.value - self.best.value - SHORT_STEP * slope) / self.size
        return math.log1p(ahead) - CHANCE / rows if slope <= 0 and ahead > GAIN else 0.0

    def _is_lost(self, new: Sample) -> bool:
        return new.value - self.floor > LOST * max(self.size, self.samples[-1].value - self.floor)

    def _has_risen(self, new: Sample) -> bool:
        """Whether there is evidence that no lower α is better."""
        guide, excess = self.guide, new.value - self.floor - new.training
        if self._measure_rise(new, guide.n_rows) <= 0 or self.best.value < new.value < self.samples[1].value:
            return False
        rise, seen = (
            self._measure_rise(new, guide.compute_effective_sample_size()),
            guide.is_signal_estimate_complete(),
        )
        if rise <= 0 or guide.is_extrapolating(self.size) or not (seen or excess > self.size):
            return False
        if guide.has_far_lower_noise():
            return False
        # Validation less training loss only grows as α falls, but for the share of the residual that is signal.
        signal = guide.estimate_remaining_signal() / guide.n_rows
        return excess * math.exp(-signal) > self.size or (seen and rise > signal)

    def bracket(self, theta: float, gain: float = GAIN, step: float = STEP / 2) -> None:
        """Step downhill from θ, until the curve turns or has nothing left to give."""
        new = self.evaluate_at(min(theta, self.top))
        while new is self.best and abs(new.slope) > gain * self.size and not self.guide.is_interpolating():
            if new is not self.samples[0 if new.slope > 0 else -1] or (
                new.theta >= self.top and new.slope < 0
            ):
                return
            new, step = self.evaluate_at(min(new.theta - math.copysign(step, new.slope), self.top)), 2 * step

    def _compute_optimistic_bound(self, low: Sample, high: Sample) -> Dip:
        h, fall = high.theta - low.theta, high.training - low.training
        if h < SHORT_STEP / 10:  # What is left here is a jump between solutions that are equally good.
            return Dip(math.inf, low.theta)
        value, theta = self._lowest(low, high, self.floor, hope=True)
        if not ((low.sound and high.sound) or self.best in (low, high)):
            value = math.inf  # A cubic through a failed evaluation may promise anything.
        if h > 2.01 * STEP:  # The model may have moved between two dead stretches, where no slope shows it.
            height = (min(low.value, high.value) - self.floor) * math.exp(
                -(estimate_prediction_change(low, high, self.floor) ** 2)
            )
            # One outlying row can keep both ends high, while most of the loss went between them.
            height = min(height, low.training) if 2 * fall > self.size else height
            if (hidden := min(high.value - fall, self.floor + height)) < value:
                return Dip(hidden, high.theta - h / 3)
        if self.best is (high if self.best.slope > 0 else low):
            value += LEFT * self.size
        return Dip(value, clip_to_interior(theta, low, high))

    def estimate_nearest_minimum(self) -> Dip:
        """The minimum that the best sample's slope points to."""
        i = self.samples.index(self.best) - (1 if self.best.slope > 0 else 0)
        if not (self.best.slope and 0 <= i < len(self.samples) - 1):
            return Dip(self.best.value, self.best.theta)
        return self._lowest(self.samples[i], self.samples[i + 1], self.floor)

    def probe(self, rival: float = math.inf) -> None:
        """Evaluate where hope is greatest, until none could beat both ``rival`` and a descent from the best."""
        while len(self.samples) > 1 and not (self.ending == "exhausted" and self.best is self.samples[0]):
            hope, theta = min(
                self._compute_optimistic_bound(low, high) for low, high in pairwise(self.samples)
            )
            if (
                hope >= min(rival, self.estimate_nearest_minimum().value) - GAIN * self.size
                or self.evaluate_at(theta) is None
            ):
                return

    def refine_minimum(self, gain: float = GAIN) -> None:
        """Evaluate the minimum to expect. The descent begins by solving its start again, and may then end there."""
        if (
            self.samples
            and (dip := self.estimate_nearest_minimum()).value < self.best.value - gain * self.size
        ):
            self.evaluate_at(dip.theta)

    def find_basin(self) -> Basin | None:
        """None if the curve was never finite."""
        if not self.samples:
            return None
        best, i = self.best, self.samples.index(self.best)
        level = all(sample.value < best.value + TIE * self.size for sample in self.samples[:i])
        flat = level and self.ending in ("flat", "exhausted") and best.slope >= 0
        low = best.theta if flat else self.samples[i - 1].theta if i else -math.inf
        high = best.theta if flat else self.samples[i + 1].theta if i + 1 < len(self.samples) else math.inf
        distance = abs(self.estimate_nearest_minimum().theta - best.theta)
        lipschitz = abs(best.slope) / distance if distance and best.sound else None
        return Basin(best, lipschitz, (low, high), flat, whole=not (level and self.ending == "failures"))


def scan(curve: Curve, top: float, guide: Guide) -> Basin | None:
    """Find the basin of the lowest minimum of ``curve`` at or below ``top``."""
    state = Scan(curve, top, guide, smooth=not guide.has_plateau)
    state.trace_path()
    state.probe()
    if guide.dear:
        state.refine_minimum()
    return state.find_basin()


def scan_near(curve: Curve, top: float, guide: Guide, theta: float, smooth: bool) -> float:
    """About the minimum next to a guess at it: to half a unit of log-likelihood, or on few rows to `NEARLY`."""
    state, gain = Scan(curve, top, guide, smooth), min(max(1 / guide.n_rows, GAIN), NEARLY)
    state.bracket(theta, 2 * gain, state.step / 2)
    # Neither plateau shows the way: that of the empty model, and that of a ridge which interpolates.
    low = smooth and not guide.classifies and state.best.training < _INTERPOLATES * state.size
    if low or not (state.samples and state.best.slope and state.best.theta < top):
        (state := Scan(curve, top, guide, smooth)).trace_path()
    state.refine_minimum(gain)
    return state.best.theta
