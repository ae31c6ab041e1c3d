"""Time sparho against its peers, and write the table and the plot."""

import argparse
import math
import os
import sys
import tempfile
from pathlib import Path

import sparho

from . import ours, readme, report, survey
from .datasets import Data, MissingData
from .environment import restart_on_one_thread
from .peers import MissingPeer, Peer, PeerFailed, create_peers, time_peers, write_job
from .timing import find_fastest
from .workloads import GROUPS, SUITES, WORKLOADS, Workload, load

_IN_SUITES = {group for groups in SUITES.values() for group in groups}


def _choose_peer_grid(
    workload: Workload, data: Data, alpha: float, setting: float | None
) -> dict[str, object]:
    """Where the peers' grids start and end, given sparho's α."""
    n, p = data.X.shape
    floor = 1e-2 if n < p else 1e-4  # glmnet's default.
    common = {"top": (top := ours.compute_largest_alpha(workload, data, setting)), "setting": setting}
    if workload.floor != "reach":
        return {"floor": workload.floor or floor, "reach": False} | common
    return {"floor": min(floor, alpha / top / 2), "reach": True} | common


def compare(
    name: str, groups: tuple[str, ...], workload: Workload, peers: dict[str, Peer], limit: float | None
) -> report.Comparison:
    """Run one workload on sparho and on those of ``peers`` that have its model, each for `limit` seconds at most."""
    data = load(workload)
    own, setting = ours.measure(workload, data)
    with tempfile.TemporaryDirectory() as folder:
        write_job(
            Path(folder),
            workload,
            data,
            alpha=own.alpha,
            **_choose_peer_grid(workload, data, own.alpha, setting),
        )
        runs = time_peers(
            {peer: peers[peer] for peer in workload.peers if peer in peers}, Path(folder), limit
        )
    rival, ratio = runs[find_fastest(runs)], math.nan
    if rival.alpha is not None and workload.job != "fixed":
        ratio = ours.compute_tight_loss(workload, data, own, setting) / ours.compute_tight_loss(
            workload, data, rival, setting
        )
    return report.Comparison(
        name, groups, data.X.shape, ours.time_one_pass(data), runs | {"sparho": own}, ratio
    )


def start_peers(peers: dict[str, Peer], workloads: list[Workload]) -> dict[str, Peer]:
    """Start the peers that the workloads need, and say how to install those that are missing."""
    started = {}
    for name, peer in peers.items():
        if any(name in workload.peers for workload in workloads):
            try:
                peer.start()
                started[name] = peer
            except MissingPeer as error:
                print(f"{name} is missing: {error}", file=sys.stderr)
    return started


def parse_arguments() -> argparse.Namespace:
    """The command line, with ``names`` expanded to workloads."""
    listing = "\n".join(f"  {group}: {' '.join(members)}" for group, members in GROUPS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.compare",
        description=__doc__,
        epilog=f"groups and their workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", help="workloads or groups (default: all but those of a --suite)")
    parser.add_argument("--survey", action="store_true", help="draw random workloads instead")
    parser.add_argument("--suite", choices=SUITES, help="run the groups of that table")
    parser.add_argument("--job", choices=["fit", "path", "fixed"], default="fit", help="the survey's")
    parser.add_argument("--seed", type=int, default=survey.FIRST_SEED, help="the survey's first")
    parser.add_argument("--problems", type=int, default=survey.SIZE, help="the survey's number")
    parser.add_argument(
        "--rscript", default=os.environ.get("SPARHO_RSCRIPT", "Rscript"), help="R with glmnet"
    )
    parser.add_argument(
        "--peer-python",
        default=os.environ.get("SPARHO_PEER_PYTHON", sys.executable),
        help="Python with celer, adelie, skglm, glum and scikit-survival",
    )
    parser.add_argument(
        "--output",
        type=Path,
        help="folder for the table and the plot (a whole run defaults to docs/_generated, and updates the README)",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*GROUPS, *WORKLOADS}:
        parser.error(f"no workload or group is named {', '.join(sorted(unknown))}; --help lists them")
    if not arguments.names and arguments.problems == survey.SIZE and arguments.job == "fit":
        arguments.output = arguments.output or readme.GENERATED
    arguments.names = arguments.names or SUITES.get(
        arguments.suite, [group for group in GROUPS if group not in _IN_SUITES]
    )
    arguments.names = [member for name in arguments.names for member in GROUPS.get(name, [name])]
    return arguments


def main() -> None:
    """Run the comparison."""
    restart_on_one_thread()
    arguments = parse_arguments()
    if arguments.survey:
        entries = [survey.draw(arguments.seed + i) for i in range(arguments.problems)]
        entries = [
            (name, groups, survey.adapt_to_job(workload, arguments.job)) for name, groups, workload in entries
        ]
        entries = [entry for entry in entries if entry[2].peers]
    else:
        group_of = {name: group for group, names in GROUPS.items() for name in names}
        entries = [(name, (group_of[name],), WORKLOADS[name]) for name in arguments.names]
    peers = start_peers(
        create_peers(arguments.rscript, arguments.peer_python), [entry[2] for entry in entries]
    )
    sparho.precompile()
    comparisons = []
    print(report.format_header(peers))
    try:
        for name, groups, workload in entries:
            if peers.keys().isdisjoint(workload.peers):
                print(f"skipped {name}: none of its peers is installed", file=sys.stderr)
                continue
            try:
                comparisons.append(
                    compare(
                        name,
                        groups,
                        workload,
                        peers,
                        survey.LIMIT if arguments.survey or groups[0] in _IN_SUITES else None,
                    )
                )
                print(report.format_row(comparisons[-1], peers), flush=True)
            except (MissingData, PeerFailed) as error:
                print(f"skipped {name}: {error}", file=sys.stderr)
    finally:
        for peer in peers.values():
            peer.stop()
    if not comparisons:
        sys.exit("nothing was compared")
    print(f"\n{report.format_summary(comparisons)}")
    if arguments.output:
        arguments.output.mkdir(parents=True, exist_ok=True)
        versions = {name: peer.version for name, peer in peers.items()}
        stem = arguments.output / ("survey" if arguments.survey else arguments.suite or "comparison")
        stem.with_suffix(".txt").write_text(report.format_document(comparisons, versions), "utf-8")
        if arguments.survey:
            report.plot(comparisons).savefig(stem.with_suffix(".png"), dpi=110)
    if arguments.output == readme.GENERATED:
        readme.update()


if __name__ == "__main__":
    main()
