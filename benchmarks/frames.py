"""CPU time and memory on a frame of a million rows with 20 factors of 100 levels, against glum if that is installed."""

import time
from importlib.util import find_spec

from sklearn.model_selection import KFold

import sparho

from .datasets import generate_policies
from .environment import restart_on_one_thread
from .timing import measure_peak_bytes, measure_seconds


def main() -> None:
    """Print a row for each loss."""
    restart_on_one_thread()
    sparho.precompile()
    frame, y = generate_policies(1_000_000, 20, 100)
    text = frame.astype(str)
    sizes = [f"{table.memory_usage(deep=True).sum() / 1e6:.0f} MB" for table in (text, frame)]
    print("The frame is {} as text, and {} as categories.\n".format(*sizes))
    print("| loss | sparho | peak memory | glum | speed-up |\n|---|--:|--:|--:|--:|")
    for family, model in (("normal", sparho.LassoHO()), ("poisson", sparho.PoissonRegressorHO())):
        own = measure_seconds(lambda model=model: model.fit(text, y), 1, time.process_time)
        peak, rival = measure_peak_bytes(lambda model=model: model.fit(text, y)), "| |"
        if find_spec("glum"):
            from glum import GeneralizedLinearRegressorCV

            start = time.process_time()
            GeneralizedLinearRegressorCV(family=family, l1_ratio=1, cv=KFold(5)).fit(frame, y)
            rival = f"{(taken := time.process_time() - start):.0f} s | {taken / own:.0f}× |"
        print(f"| {family} | {own:.1f} s | {peak / 1e6:.0f} MB | {rival}", flush=True)


if __name__ == "__main__":
    main()
