"""What a round of proximal Newton does next, given what it has seen. The functions here are pure.

A round takes the gradient, widens the working sets, and steps toward the minimum of the model there. A solve ends
with the first step that starts within the tolerance. That step only lowers the objective, so the gap still holds,
and it leaves the Hessian that the hypergradient needs.
"""

import math
from typing import NamedTuple

from .accuracy import ROUGH, Accuracy

_INNER = 0.3  # The models are solved to this share of the tolerance.
_ROUGH_INNER = 0.01  # The same in a rough solve, whose tolerance is loose.
_SLACK = 0.15  # A rough solve ignores violations up to this share of its tolerance.
_CORRECTION = 20  # A rough solve ends with a step that gains less than this many times `settled`.
_STILL = 0.01  # Nor on its gap, while a step changes the loss by this share.
_DOUBT = 2  # On dense data, nor while its gap is this many times its tolerance.
_CUTS = 4  # Steps that may run out of sweeps for that reason, by when a Gram matrix has had its chance.
_STALLS = 3  # Rounds in a row that may gain nothing.


class Sight(NamedTuple):
    """What a round sees before its step. Numbers are the worst of the lanes'."""

    everywhere: bool  # The gradient came from a pass over X, and not from the working sets alone.
    gap: float
    outside: float  # The strongest pull that was left out of a working set.
    widened: bool
    reweighed: bool
    model_gap: float  # Where the last step ended.


class Outcome(NamedTuple):
    """What its step did, as shares of the loss."""

    gained: float  # In the model's objective.
    moved: float  # In the loss, unless the model is exact.
    cut: bool  # The sweeps ran out before the model was solved.
    shortened: bool  # By the line search.


def slack(accuracy: Accuracy) -> float:
    """Pulls up to 1 plus this are ignored."""
    return _SLACK * accuracy.tol if accuracy.rough else 0.0


def _inner_tol(accuracy: Accuracy) -> float:
    return (_ROUGH_INNER if accuracy.rough else _INNER) * accuracy.tol


def forecast_goal(accuracy: Accuracy) -> Accuracy:
    """For the step from the last solve's model, which comes before any look at X."""
    if accuracy.rough:
        return Accuracy(_inner_tol(accuracy), 10 * accuracy.settled, accuracy.polish)
    return Accuracy(max(_inner_tol(accuracy), 0.01), 1e-5, accuracy.polish)


def is_there(sight: Sight, accuracy: Accuracy, quadratic: bool) -> bool:
    """Whether a step would change neither the solution nor its Hessian."""
    inner = _inner_tol(accuracy)
    solved = accuracy.rough and sight.model_gap <= inner and (quadratic or sight.gap <= inner)
    same = sight.everywhere and not (sight.widened or sight.reweighed)
    return same and sight.gap <= (slack(accuracy) if solved else 1e-6 * accuracy.tol)


def step_goal(sight: Sight, accuracy: Accuracy, taken: int, stalling: bool) -> Accuracy:
    """For the step after `taken` others. While the working sets still change, an accurate one would be wasted."""
    within, tol = sight.gap <= accuracy.tol, _inner_tol(accuracy)
    final = within or stalling or (sight.everywhere and not sight.widened)
    if not within:
        tol = max(tol, 0.1 * min(sight.gap, 0.3) ** 2)
    elif accuracy.tol < ROUGH:
        tol = accuracy.tol
    return Accuracy(tol, max(accuracy.settled, 0.0 if final else 1e-4 * 0.03**taken), accuracy.polish)


def is_hasty(accuracy: Accuracy, quadratic: bool, last: Outcome | None) -> bool:
    """Whether a model deserves only a few sweeps. One that was cut short and still held deserves more."""
    return accuracy.rough and not quadratic and (last is None or last.shortened or not last.cut)


def is_slow(accuracy: Accuracy, taken: int) -> bool:
    """Whether steps on a bound of the Hessian have had their chance, after `taken` of them."""
    return taken >= (3 if accuracy.rough else 1)


def is_done(sight: Sight, outcome: Outcome, accuracy: Accuracy) -> bool:
    """A rough gap lets through a step that is still well short of the solution: damped, or on too few blocks.

    So does any gap where the penalty is most of the objective, while the loss still moves.
    """
    within = sight.gap <= accuracy.tol
    if not (accuracy.rough and sight.everywhere):
        return within and sight.everywhere and outcome.moved <= max(accuracy.tol, _STILL / 10)
    if outcome.cut:
        return False
    settled = outcome.gained < _CORRECTION * accuracy.settled
    return sight.outside <= 1 + slack(accuracy) and (settled or (within and outcome.moved <= _STILL))


def looks_everywhere(sight: Sight, accuracy: Accuracy, quadratic: bool, left: int) -> bool:
    """Whether the next round passes over X, with `left` to come.

    A solve that starts far from its solution first takes steps on its working sets alone, while those gain much.
    """
    stepped = quadratic or sight.gap * sight.gap < accuracy.tol
    return sight.everywhere or stepped or left % 4 == 0 or left == 1


class Stalls:
    """Tells when rounds shrink neither the gap nor the objective, as happens at the level of rounding."""

    def __init__(self) -> None:
        self.gap = self.objective = math.inf
        self.count = 0

    def are_final(self, gap: float, objective: float) -> bool:
        moved = gap < 0.9 * self.gap or objective < self.objective * (1 - 1e-14)
        self.count = 0 if moved else self.count + 1
        self.gap, self.objective = min(gap, self.gap), min(objective, self.objective)
        return self.count > _STALLS


class Doubt:
    """Tells when a rough solve must go by the gap alone, and not by how little its sweeps gain.

    Where dense columns share one dominant direction, as large means without an intercept do, a sweep gains next to
    nothing however much is left. Only the gap shows that. On sparse data, rare words keep it large at no cost.
    """

    def __init__(self, dense: bool) -> None:
        self._dense, self._proven = dense, False
        self.begin()

    def begin(self) -> None:
        """A solve starts in doubt if an earlier doubt was right."""
        self._raised, self._checking, self._cuts = self._proven, False, 0

    @property
    def holds(self) -> bool:
        return self._raised and self._cuts < _CUTS

    def allows_end(self, sight: Sight, outcome: Outcome, accuracy: Accuracy) -> bool:
        """`is_done`, unless that would end on a large gap for the first time. Call it after each step."""
        self._proven |= self._checking and outcome.gained > 10 * _CORRECTION * accuracy.settled
        self._cuts += self._raised and outcome.cut
        done, large = is_done(sight, outcome, accuracy), self._dense and sight.gap > _DOUBT * accuracy.tol
        self._checking = done and large and not self._raised
        self._raised |= self._checking
        return done and not self._checking
