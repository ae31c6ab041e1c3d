"""Progress bars, which are shown only if they are given a title."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .._search import IterationRecord


@contextmanager
def open_search_bar(title: str | None) -> Iterator[Callable[[IterationRecord], None] | None]:
    """A search's callback. The bar has no total, because the number of evaluations is not known ahead."""
    if title is None:
        yield None
        return
    from tqdm import tqdm

    best = math.inf
    with tqdm(desc=title, unit=" evaluations") as bar:

        def advance(record: IterationRecord) -> None:
            nonlocal best
            best = min(best, record.value)
            bar.set_postfix_str(f"best loss {best:.6g}", refresh=False)
            bar.update()

        yield advance


@contextmanager
def open_target_bar(title: str | None, n_targets: int) -> Iterator[Callable[[int], object]]:
    """A function to call with each number of targets that are done."""
    if title is None:
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=n_targets, desc=title, unit="target") as bar:
        yield bar.update
