"""Fit awkward and real problems at default settings, and compare each with a deep grid of certified solves."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from ..environment import restart_on_one_thread
from .case import ESTIMATORS
from .judge import LOSS_BAR, ROW_BAR, Finding, evaluate_case
from .problems import draw_case
from .real import load_real_cases

#: What is counted, its field, the bar, and the share of the problems that may be over the bar.
TARGETS = [
    ("loss over the best by more than 0.1%", "excess", 1e-3, 0.05),
    ("loss over the best by more than 1%", "excess", 1e-2, 0.005),
    ("loss over the best by more than 10%", "excess", 1e-1, 0.0),
    ("`cv_loss_` off by more than 0.1%", "loss_error", LOSS_BAR, 0.0),
    ("a row of `cv_results_` off by more than 1%", "row_error", ROW_BAR, 0.0),
    ("warned that it did not converge", "warned", 0, 0.005),
    ("no certified solve to compare with", "unjudged", 0, 0.005),
    ("oracle and scikit-learn differ by more than 0.1%", "oracle_error", 1e-3, 0.0),
]


def _collect_values(findings: Sequence[Finding], name: str) -> np.ndarray:
    values = np.array([getattr(finding, name) for finding in findings], float)
    return values[~np.isnan(values)]


def report(findings: Sequence[Finding]) -> bool:
    """Print the table. Returns whether every target is met."""
    print("| | problems | of | share | allowed | worst |\n|---|--:|--:|--:|--:|--:|")
    met = True
    for title, name, bar, allowed in TARGETS:
        values = _collect_values(findings, name)
        count, worst = int((values > bar).sum()), f"{values.max(initial=0):.2%}" if bar else ""
        print(
            f"| {title} | {count} | {len(values)} | {count / max(len(values), 1):.2%} | {allowed:.1%} | {worst} |"
        )
        met &= count <= allowed * len(values)
    evaluations, by_hoag, abandoned = (
        _collect_values(findings, n) for n in ("evaluations", "by_hoag", "abandoned")
    )
    print(
        f"\nA fit made {evaluations.mean():.1f} evaluations (at most {evaluations.max():.0f}), of which HOAG made "
        f"{by_hoag.mean():.1f} and {abandoned.mean():.2f} were abandoned. The oracle left out "
        f"{_collect_values(findings, 'uncertified').mean():.1%} of its points as not certified, and the search "
        f"beat it by over 0.1% in {(_collect_values(findings, 'excess') < -1e-3).sum()} problems. In "
        f"{_collect_values(findings, 'tied').sum():.0f} problems, a reported loss was that of another exact solution."
    )
    return met


def main() -> None:
    """Run the audit, and fail if a target is missed."""
    restart_on_one_thread()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.audit", description=__doc__)
    parser.add_argument("--problems", type=int, default=5000, help="the number to draw (default: 5000)")
    parser.add_argument("--seed", type=int, default=0, help="the first problem's; the others follow it")
    parser.add_argument(
        "--real", nargs="*", metavar="WORD", help="fit real data instead, or that named by WORD"
    )
    parser.add_argument(
        "--kinds", nargs="+", choices=ESTIMATORS, help="keep only the problems of these models"
    )
    parser.add_argument("--large", action="store_true", help="draw only problems whose path is dear")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument(
        "--cache", type=Path, help="a folder that keeps the oracle's results while the problems stay the same"
    )
    parser.add_argument("--log", type=Path, help="a file that gets one line of JSON for each problem")
    arguments = parser.parse_args()
    if arguments.real is None:
        cases = (draw_case(arguments.seed + i, arguments.large) for i in range(arguments.problems))
    else:
        cases = (
            case for case in load_real_cases() if any(word in case.name for word in arguments.real or [""])
        )
    if arguments.kinds:
        cases = (case for case in cases if case.kind in arguments.kinds)
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    findings = []
    parallel = Parallel(arguments.jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    for finding in parallel(delayed(evaluate_case)(case, arguments.cache) for case in cases):
        findings.append(finding)
        if arguments.log:
            with arguments.log.open("a") as log:
                print(json.dumps(asdict(finding), default=float), file=log)
        # The first target is too often missed by a hair to be worth a line each time.
        if faults := {name for _, name, bar, _ in TARGETS[1:] if getattr(finding, name) > bar}:
            shown = ", ".join(f"{name} {getattr(finding, name):.3g}" for name in sorted(faults))
            print(f"{shown} ({finding.status}) in {finding.case}", file=sys.stderr, flush=True)
    if not report(findings):
        sys.exit("a target is missed")


if __name__ == "__main__":
    main()
