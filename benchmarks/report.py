"""The table and the plot of a comparison."""

import math
import os
import platform
from collections.abc import Collection
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from statistics import geometric_mean

from asv.machine import Machine
from matplotlib.figure import Figure

from .timing import Run, find_fastest

EQUAL_QUALITY = 1.001
_STYLES = {
    "glmnet": {"color": "#0072b2", "marker": "o"},
    "scikit-learn": {"color": "#009e73", "marker": "s"},
    "adelie": {"color": "#cc79a7", "marker": "D"},
    "celer": {"color": "#555555", "marker": "^"},
    "skglm": {"color": "#e69f00", "marker": "v"},
}


@dataclass(frozen=True)
class Comparison:
    """One workload's runs by library, and sparho's tight cross-validation loss over that of the fastest peer.

    If no peer finished, that ratio is NaN and the speed-up is a lower bound.
    """

    name: str
    groups: tuple[str, ...]
    shape: tuple[int, int]
    one_pass: float
    runs: dict[str, Run]
    loss_ratio: float

    @property
    def rival(self) -> str:
        return find_fastest({who: run for who, run in self.runs.items() if who != "sparho"})

    @property
    def speed_up(self) -> float:
        """The fastest peer's time over ours."""
        return self.runs[self.rival].seconds / self.runs["sparho"].seconds


def _format_duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def format_header(peers: Collection[str]) -> str:
    """The head of a table with these peers."""
    columns = ["workload", "n × p", "one pass", "sparho", *peers, "speed-up", "loss ratio"]
    return f"| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}"


def format_row(comparison: Comparison, peers: Collection[str]) -> str:
    """One line of the table. The fastest peer is bold, and a speed-up at lower quality is marked."""
    times = dict.fromkeys(["sparho", *peers], "")
    for who, run in comparison.runs.items():
        times[who] = ("> " if run.alpha is None else "") + _format_duration(run.seconds)
    times[comparison.rival] = f"**{times[comparison.rival]}**"
    cells = [
        comparison.name,
        "{} × {}".format(*comparison.shape),
        _format_duration(comparison.one_pass),
        *times.values(),
        f"{comparison.speed_up:.1f}×" + (" (worse loss)" if comparison.loss_ratio > EQUAL_QUALITY else ""),
        f"{comparison.loss_ratio:.4f}".replace("nan", ""),
    ]
    return f"| {' | '.join(cells)} |"


def format_summary(comparisons: list[Comparison]) -> str:
    """A table of the speed-ups in each group of workloads."""
    lines = ["| group | geometric mean | least | at equal quality |", "|---|--:|--:|--:|"]
    for group in dict.fromkeys(chain.from_iterable(zip(*(c.groups for c in comparisons), strict=True))):
        members = [c for c in comparisons if group in c.groups]
        ratios, judged = [c.speed_up for c in members], [c for c in members if not math.isnan(c.loss_ratio)]
        equal = f"{sum(c.loss_ratio <= EQUAL_QUALITY for c in judged)} of {len(judged)}"
        lines.append(f"| {group} | {geometric_mean(ratios):.1f}× | {min(ratios):.1f}× | {equal} |")
    return "\n".join(lines)


def format_document(comparisons: list[Comparison], peers: dict[str, str]) -> str:
    """Both tables in Markdown, with the hardware and the versions."""
    versions = {name: version(name) for name in ("numpy", "numba")} | peers
    cpu = Machine.get_defaults()["cpu"]
    setting = (
        f"One thread of a {os.cpu_count()}-core {cpu} under {platform.system()}, with"
        f" Python {platform.python_version()}, {', '.join(map(' '.join, versions.items()))}."
    )
    return (
        "\n\n".join(
            [
                format_summary(comparisons),
                "\n".join([format_header(peers), *(format_row(c, peers) for c in comparisons)]),
                setting,
            ]
        )
        + "\n"
    )


def plot(comparisons: list[Comparison]) -> Figure:
    """The time of the fastest peer against sparho's, with a point for each workload."""
    figure = Figure(figsize=(6.4, 4.6), layout="constrained")
    ax = figure.add_subplot(
        xscale="log", yscale="log", xlabel="seconds for the fastest peer", ylabel="seconds for sparho"
    )
    for peer, style in _STYLES.items():
        if rivals := [c.runs for c in comparisons if c.rival == peer]:
            times = [[runs[who].seconds for runs in rivals] for who in (peer, "sparho")]
            ax.plot(*times, linestyle="", markersize=5, label=peer, **style)
    ends = ax.get_xlim()
    ax.set(xlim=ends, ylim=ax.get_ylim())
    for ratio, dashes in (1, "-"), (3, ":"), (20, "--"):
        label = f"{ratio}× as fast" if ratio > 1 else "as fast"
        ax.plot(ends, [end / ratio for end in ends], dashes, color="0.5", linewidth=1, label=label)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
