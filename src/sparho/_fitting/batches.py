"""Running batches of targets through joblib, on threads or on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits

from .progress import open_target_bar
from .stages import Settings


@contextmanager
def _scatter_once(shared: Any) -> Iterator[Any]:
    """`shared`, or under joblib's Dask backend a future of it, which each worker fetches once.

    joblib would scatter it instead, and scattered data is lost for good with the worker that holds it.
    The scheduler keeps a task's arguments, and can deliver them again.
    """
    client = getattr(get_active_backend()[0], "client", None)
    if client is None:
        yield shared
        return
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        yield client.submit(_get_shared_data, shared, pure=False)


def _get_shared_data(shared: Any) -> Any:
    return shared


def run_batches(
    settings: Settings, shared: Any, batch: Callable[[range], Any], n_targets: int, most: int
) -> list[Any]:
    """Call `batch(columns)(shared)` on ranges of at most `most` columns."""
    n_jobs = effective_n_jobs(settings.n_jobs)
    count = min(n_jobs * -(-n_targets // (most * n_jobs)), n_targets)
    ranges = (range(n_targets * i // count, n_targets * (i + 1) // count) for i in range(count))
    streams = get_active_backend(prefer="threads")[0].supports_return_generator
    parallel = Parallel(n_jobs, prefer="threads", batch_size=1, return_as="generator" if streams else "list")
    fits: list[Any] = []
    with (
        _scatter_once(shared) if n_jobs > 1 else nullcontext(shared) as handle,
        threadpool_limits(1, "blas") if n_jobs > 1 else nullcontext(),
        open_target_bar(settings.progress, n_targets) as advance,
    ):
        for done in parallel(delayed(batch(columns))(handle) for columns in ranges):
            fits += done
            advance(len(done))
    return fits
