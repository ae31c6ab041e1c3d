"""The asv suite: time, memory, counts of work and loss for each of `cases.CASES`."""

from collections.abc import Callable
from math import nan

from .cases import CASES, Figures, measure_figures


class _Cases:
    params = (list(CASES),)
    param_names = ("case",)
    timeout = 900  # The first run in an environment compiles the kernels.

    def setup_cache(self) -> dict[str, Figures]:
        """Run every case once, which also keeps compilation out of the measurements."""
        return {name: measure_figures(prepare()) for name, prepare in CASES.items()}


class Cost(_Cases):
    """Wall time, and the peak resident size of the whole process."""

    def setup(self, _: dict[str, Figures], case: str) -> None:
        self.job = CASES[case]()
        self.job()

    def time_run(self, *_: object) -> None:
        self.job()

    def peakmem_run(self, *_: object) -> None:
        self.job()


def _create_tracker(figure: str, unit: str) -> Callable[..., float]:
    def track(self: object, measured: dict[str, Figures], case: str) -> float:
        return measured[case].get(figure, nan)  # asv shows NaN as "n/a".

    track.__name__ = f"track_{figure}"
    track.unit = unit
    return track


class Work(_Cases):
    """Figures that do not depend on the load of the machine."""

    track_evaluations = _create_tracker("evaluations", "evaluations")
    track_passes = _create_tracker("passes", "passes over X")
    track_updates = _create_tracker("updates", "coordinate updates")
    track_cg_steps = _create_tracker("cg_steps", "CG steps")
    track_factor_updates = _create_tracker("factor_updates", "factor updates")
    track_gram_entries = _create_tracker("gram_entries", "Gram entries")
    track_newton_steps = _create_tracker("newton_steps", "active-set Newton steps")
    track_python_calls = _create_tracker("python_calls", "calls")
    track_kernel_calls = _create_tracker("kernel_calls", "calls")
    track_peak_bytes = _create_tracker("peak_bytes", "bytes")
    track_loss = _create_tracker("loss", "loss")
