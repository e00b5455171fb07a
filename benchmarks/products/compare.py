"""Lets the libraries take turns on each case, with all of them held to one instruction set.

A suite is a package with the modules `cases` and `libraries`: this one, or `layers`.
"""

import contextlib
import importlib
import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from peers.compare import BENCHMARKS, ISAS, peer_environment, supported
from private_server import PROGRAMS, private_server

PEERS = ("ATen", "oneDNN", "OpenBLAS", "Inductor", "XLA")
ROUNDS = 3
AVX2_ONLY = {
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}

Case = Any
Measure = Callable[[Case], dict[str, float]]


def cases_of(suite: str) -> tuple[Case, ...]:
    return importlib.import_module(f"{suite}.cases").CASES


def environment_for(target: str, folder: Path, home: str) -> dict[str, str]:
    """Holds every library to the target's instructions, and opkiln to the server of `home`."""
    environment: dict[str, str] = peer_environment(target, folder) | {"OPKILN_HOME": home}
    environment.pop("OPKILN_SERVER", None)
    return environment | (AVX2_ONLY if target == "x86-64-v3" else {})


@contextlib.contextmanager
def library(suite: str, name: str, target: str) -> Iterator[Measure]:
    with tempfile.TemporaryDirectory() as folder, private_server() as server:
        environment = environment_for(target, Path(folder), server.environment["OPKILN_HOME"])
        environment.pop("OPENBLAS_L2_SIZE", None)
        if target != "x86-64-v3":
            environment.pop("OPENBLAS_CORETYPE", None)
        python = "python" if name == "XLA" else sys.executable
        # The host's target has bf16 products where the CPU does.
        ours = target if target == "x86-64-v3" else "host"
        command = [python, "-m", f"{suite}.libraries", name, ours]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=BENCHMARKS, env=environment, **pipes) as process:

            def measure(case: Case) -> dict[str, float]:
                # Between its turns it is stopped, since idle threads spin.
                process.send_signal(signal.SIGCONT)
                print(cases_of(suite).index(case), file=process.stdin, flush=True)
                answer = process.stdout.readline()
                if not answer:
                    raise subprocess.CalledProcessError(process.wait(), command)
                process.send_signal(signal.SIGSTOP)
                return json.loads(answer)

            try:
                yield measure
            finally:
                process.send_signal(signal.SIGCONT)


def fma_peak(target: str) -> float:
    return float(subprocess.check_output([PROGRAMS / "fma_peak", ISAS[target].name]))


def measure_case(target: str, case: Case, libraries: dict[str, Measure]) -> dict[str, Any]:
    """The best round of each library. The peak takes turns too, since a machine's speed drifts."""
    print(f"{target}: {case.name}", file=sys.stderr)
    rounds: dict[str, list[dict[str, float]]] = {name: [] for name in libraries}
    peak = 0.0
    for _ in range(ROUNDS):
        peak = max(peak, fma_peak(target))
        for name, measure in libraries.items():
            rounds[name].append(measure(case))
    times = {
        name: min(found, key=lambda times: times["run_ms"])
        for name, found in rounds.items()
        if found[0]
    }
    gflop = case.flops / 1e9
    return {"group": case.group, "name": case.name, "peak_ms": 1e3 * gflop / peak, "times": times}


def compare_on(
    suite: str, target: str, cases: list[Case], names: Iterable[str]
) -> list[dict[str, Any]]:
    with contextlib.ExitStack() as stack:
        libraries = {name: stack.enter_context(library(suite, name, target)) for name in names}
        return [measure_case(target, case, libraries) for case in cases]


def compare_suite(
    suite: str, targets: Iterable[str], words: list[str], peers: Iterable[str]
) -> dict[str, Any]:
    """Of the cases whose group or name has one of `words`, or of all if there are none."""
    cases = [
        case
        for case in cases_of(suite)
        if not words or any(word == case.group or word in case.name for word in words)
    ]
    return {
        target: compare_on(suite, target, cases, ["opkiln", *peers])
        for target in supported(targets)
    }
