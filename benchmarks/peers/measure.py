"""What the peers' processes share: checking against opkiln's results, and timing."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from peers.cases import CASES

# The budgets of `opkiln bench`: calls and seconds, both of which must be reached.
WARM_UP = (5, 0.05)
MEASURED = (15, 0.4)

# Of the norm of a result. This tells another formula from this one; it is no test of accuracy. It
# leaves room for f16, and for the few elements that a quantiser rounds the other way.
TOLERANCE = 1e-3


@dataclass
class Candidate:
    """One way for a peer to compute a case."""

    compile_ms: float
    call: Callable  # Returns the results, when they are complete.


def timed(call):
    start = time.perf_counter()
    result = call()
    return (time.perf_counter() - start) * 1e3, result


def median_ms(call, calls, seconds):
    times = []
    end = time.perf_counter() + seconds
    while len(times) < calls or time.perf_counter() < end:
        times.append(timed(call)[0])
    return statistics.median(times)


def check(case, results, folder):
    for name, result in zip(case.results, results, strict=True):
        got, wanted = np.asarray(result), np.load(folder / f"{name}.npy")
        if got.shape != wanted.shape or got.dtype != wanted.dtype or not got.flags.c_contiguous:
            sys.exit(
                f"{case.name}: '{name}' is {got.dtype}{got.shape} with strides {got.strides}, "
                f"but opkiln's is a dense {wanted.dtype}{wanted.shape}"
            )
        wanted = wanted.astype(np.float64)
        error = np.sqrt(np.square(got - wanted).sum() / np.square(wanted).sum())
        if not error <= TOLERANCE:
            sys.exit(f"{case.name}: '{name}' differs from opkiln's by {error:.2g} of its norm")


def measure_cases(candidates_of):
    """Prints, as JSON, the best times of each case that has tensors in the folder given."""
    rows = {}
    for case in CASES:
        folder = Path(sys.argv[1]) / case.name
        if not folder.exists():
            continue
        inputs = {name: np.load(folder / "inputs" / f"{name}.npy") for name in case.inputs}
        compile_times, run_times = [], []
        for candidate in candidates_of(case, inputs):
            check(case, candidate.call(), folder / "results")
            median_ms(candidate.call, *WARM_UP)
            run_times.append(median_ms(candidate.call, *MEASURED))
            compile_times.append(candidate.compile_ms)
        rows[case.name] = {"compile_ms": min(compile_times), "run_ms": min(run_times)}
    print(json.dumps(rows))
