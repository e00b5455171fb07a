"""Runs opkiln and each peer in turn, with all of them held to one instruction set."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from private_server import private_server

BENCHMARKS = Path(__file__).resolve().parents[1]
ROOT = BENCHMARKS.parent

# Freed memory stays in the process, on huge pages as opkiln's tensors are, so that a peer which
# allocates its results on each call takes no page faults for them.
MALLOC = {"mmap_max": 0, "trim_threshold": 2**40, "arena_max": 1, "hugetlb": 1}


@dataclass(frozen=True)
class Isa:
    name: str  # As XLA and PyTorch spell it.
    cpu_flags: tuple[str, ...]  # As Linux does.


ISAS = {
    "x86-64-v4": Isa("AVX512", ("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")),
    "x86-64-v3": Isa("AVX2", ("avx2", "bmi2", "f16c", "fma")),
}


def peer_environment(target, folder):
    prefix = Path(os.environ["OPKILN_PEERS_PREFIX"])
    # Inductor always passes -march=native, whatever its vectors. The last such flag counts.
    compiler = folder / "g++"
    real = shlex.quote(str(prefix / "bin/g++"))
    compiler.write_text(f'#!/bin/sh\nexec {real} "$@" -march={target} -mtune=native\n')
    compiler.chmod(0o755)
    isa = ISAS[target].name
    return os.environ | {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "CONDA_PREFIX": str(prefix),
        "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{key}={value}" for key, value in MALLOC.items()),
        "CXX": str(compiler),
        "TMPDIR": str(folder),  # For Inductor's precompiled headers.
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "cache"),
        "ATEN_CPU_CAPABILITY": isa.lower(),
        # This binds the code that XLA generates. The YNNPACK routines that it calls have no such
        # setting, and use whatever the CPU has.
        "XLA_FLAGS": f"--xla_cpu_max_isa={isa}",
    }


def measure_peer(peer, target, cases, tensors):
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.check_output(
            ["python", "-m", f"peers.{peer}", tensors],
            cwd=BENCHMARKS,
            env=peer_environment(target, Path(folder)),
        )
    rows = json.loads(output.splitlines()[-1])
    return [rows[case.name] for case in cases]


def measure_opkiln(server, target, case, folder):
    """Also leaves inputs in `folder`, with the results that the peers must agree with."""
    generator = np.random.default_rng(0)
    (folder / "inputs").mkdir(parents=True)
    for name, spec in case.inputs.items():
        np.save(folder / "inputs" / name, spec.draw(generator))
    request = [ROOT / "examples" / case.file, f"--target={target}"]
    dimensions = [f"--dim={name}={value}" for name, value in case.dimensions.items()]
    report = server.report("bench", *request, *dimensions)
    server.run("run", *request, "--inputs", folder / "inputs", "--outputs", folder / "results")
    return {key: report[key] for key in ("compile_ms", "run_ms")}


def compare_on(target, cases):
    table = {"files": [f"examples/{case.file}" for case in cases]}
    with tempfile.TemporaryDirectory() as tensors:
        print(f"{target}: opkiln", file=sys.stderr)
        with private_server() as server:
            table["opkiln"] = [
                measure_opkiln(server, target, case, Path(tensors) / case.name) for case in cases
            ]
        for peer in ("xla", "inductor"):
            print(f"{target}: {peer}", file=sys.stderr)
            table[peer] = measure_peer(peer, target, cases, tensors)
    return table


def supported(targets):
    """Those that this CPU runs."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    for target in targets:
        if missing := sorted(set(ISAS[target].cpu_flags) - flags):
            print(f"{target}: skipped, since this CPU lacks {', '.join(missing)}", file=sys.stderr)
        else:
            yield target


def compare(targets, cases):
    """By target, the times of each compiler in the order of "files"."""
    return {target: compare_on(target, cases) for target in supported(targets)}
