"""Time other libraries, each in a process of its own that can be stopped when it is too slow.

A worker prints its version after its imports. Each line it then reads is a folder that holds a job:
``settings`` (``key: value`` lines) and arrays as raw column-major float64. It answers ``ready`` once the job
is loaded, and ``seconds alpha l1_ratio`` to each line ``run``, with α on sparho's scale. A variant's second
parameter follows them.
"""

import math
import select
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from ..datasets import Data
from ..timing import Run, select_fastest_run
from ..workloads import Workload

_HERE = Path(__file__).parent
_INSTALL_R = "install R and glmnet (`apt install r-cran-glmnet`, or conda-forge's r-glmnet); see --rscript"
_INSTALL_PYTHON = (
    "run `python3.11 -m venv PEERS && PEERS/bin/pip install celer adelie skglm glum scikit-survival"
    " scikit-learn==1.6.1 'numpy<2'` and pass --peer-python PEERS/bin/python"
)


class MissingPeer(Exception):
    """A peer could not be started. The message says how to install it."""


class PeerFailed(Exception):
    """A peer's process ended during a job."""


@dataclass
class Peer:
    """A library's worker process, kept from one workload to the next unless it had to be cut off."""

    command: list[str]
    install: str
    version: str = ""
    _process: subprocess.Popen | None = None

    def start(self) -> None:
        """Start the worker, or raise `MissingPeer`."""
        try:
            self._process = subprocess.Popen(
                self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
            )
        except FileNotFoundError as error:
            raise MissingPeer(self.install) from error
        self.version = self._process.stdout.readline().strip()
        if not self.version:
            self.stop()
            raise MissingPeer(self.install)

    def stop(self) -> None:
        """End the worker, if it is running."""
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def measure(self, job: Path, limit: float | None) -> Run:
        """Time a job written by `write_job`, giving up on a run that takes more than ``limit`` seconds."""
        return select_fastest_run(self._runs(job, limit))

    def once(self, job: Path) -> Run:
        """One run of such a job."""
        return next(self._runs(job, None))

    def _runs(self, job: Path, limit: float | None) -> Iterator[Run]:
        if self._process is None:
            self.start()
        self._ask(str(job), None)
        while answer := self._ask("run", limit):
            yield Run(*map(float, answer.split()))
        self.stop()
        yield Run(limit)

    def _ask(self, line: str, limit: float | None) -> str | None:
        print(line, file=self._process.stdin)
        if not select.select([self._process.stdout], [], [], limit)[0]:
            return None
        answer = self._process.stdout.readline()
        if not answer:
            self.stop()
            raise PeerFailed(f"{' '.join(self.command)} failed; its error is above")
        return answer


def create_peers(rscript: str, peer_python: str) -> dict[str, Peer]:
    """All peers, not yet started. Some need older dependencies, hence their own interpreter."""
    worker = str(_HERE / "worker.py")
    return {
        "glmnet": Peer([rscript, str(_HERE / "worker.R")], _INSTALL_R),
        "scikit-learn": Peer([sys.executable, worker, "scikit-learn"], "run `pip install scikit-learn`"),
        "glum": Peer([peer_python, worker, "glum"], _INSTALL_PYTHON),
        "scikit-survival": Peer([peer_python, worker, "scikit-survival"], _INSTALL_PYTHON),
        "adelie": Peer([peer_python, worker, "adelie"], _INSTALL_PYTHON),
        "celer": Peer([peer_python, worker, "celer"], _INSTALL_PYTHON),
        "skglm": Peer([peer_python, worker, "skglm"], _INSTALL_PYTHON),
    }


def write_job(folder: Path, workload: Workload, data: Data, **extras: object) -> None:
    """Write a workload in the form that the workers read. `extras` are further settings."""
    n, p = data.X.shape
    fold = np.empty(n)
    for k, (_, validation) in enumerate(workload.folds(data)):
        fold[validation] = k
    arrays = vars(data) | {"fold": fold}
    if sparse.issparse(data.X):
        arrays |= {"X": None, "data": data.X.data, "indices": data.X.indices, "indptr": data.X.indptr}
    for name, array in arrays.items():
        if array is not None:
            array.astype(float).ravel(order="F").tofile(folder / name)
    settings = {
        "n": n,
        "p": p,
        "model": workload.model,
        "job": workload.job,
        "standardize": workload.standardize,
        "positive": workload.positive,
        "l1_ratio": workload.l1_ratio,
        "variant": workload.variant,
    } | extras
    (folder / "settings").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))


def time_peers(peers: dict[str, Peer], job: Path, limit: float | None = None) -> dict[str, Run]:
    """Time peers in turn. Each is cut off at `limit`, or a tenth after the best so far but not within a second."""
    runs: dict[str, Run] = {}
    for name, peer in peers.items():
        runs[name] = run = peer.measure(job, limit)
        if run.alpha is not None:
            limit = min(max(1.0, 1.1 * run.seconds), limit or math.inf)
    return runs
