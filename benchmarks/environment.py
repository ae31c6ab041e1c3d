"""The environment that timings run in. Nothing here imports NumPy, which reads it only once."""

import os
import sys

_ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
# Two pin OpenBLAS to kernels for an older processor, and one makes every import compile its source.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


def restart_on_one_thread() -> None:
    """Run this command again in the timing environment, unless it is already in it."""
    wanted = {key: value for key, value in os.environ.items() if key not in _UNSET} | _ONE_THREAD
    if wanted != dict(os.environ):
        os.execve(sys.executable, sys.orig_argv, wanted)
