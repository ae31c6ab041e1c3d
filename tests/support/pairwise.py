"""Which cases of a test with several `parametrize` marks run by default."""

import random
from itertools import combinations


def _needs(item):
    """The pairs of values that a case brings together. A value is known by identity, since it may be an array."""
    marks = [mark.args[0] for mark in item.iter_markers("parametrize")]
    if len(marks) < 2:
        return {item}
    names = [[name.strip() for name in mark.split(",")] if isinstance(mark, str) else mark for mark in marks]
    values = [(k, *(id(item.callspec.params[name]) for name in own)) for k, own in enumerate(names)]
    return set(combinations(values, 1 if item.get_closest_marker("dear") else 2))


def select_covering_cases(items):
    """Few of one test's cases, in which each value meets each of every other mark, or if it is `dear` occurs once."""
    order = [items[0], *random.Random(0).sample(items[1:], len(items) - 1)]  # The first is the plainest.
    left, kept = {item: _needs(item) for item in order}, set()
    while met := left.pop(best := max(left, key=lambda item: len(left[item]), default=None), None):
        kept.add(best)
        left = {item: needs - met for item, needs in left.items()}
    return kept
