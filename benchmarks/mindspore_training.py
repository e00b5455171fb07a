"""Times MindSpore's training steps without fusion, with its own compiler AKG, and with opkiln."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from private_server import private_server

JOB = Path(__file__).resolve().parents[1] / "tests/python/mindspore_job.py"
CASES = (("mlp", "adam"), ("convolutional", "momentum"), ("transformer", "adamw"))
COMPILERS = ("unfused", "akg", "akg passive", "opkiln")
ROUNDS, STEPS, COMPARED_STEPS = 3, 30, 10


def run_job(compiler, model, optimiser):
    """With empty caches, and no server running."""
    command = [os.environ["OPKILN_MINDSPORE_PYTHON"], JOB, compiler.split()[0], model, optimiser]
    command += ["--scale=8", f"--steps={STEPS}"]
    with tempfile.TemporaryDirectory() as folder, private_server() as server:
        environment = server.environment | {"OPKILN_STRICT": "1", "GLOG_v": "3"}
        if compiler.endswith("passive"):
            environment["OMP_WAIT_POLICY"] = "passive"
        output = subprocess.check_output(command, cwd=folder, env=environment)
    return json.loads(output.splitlines()[-1])


def measure_case(model, optimiser):
    print(model, file=sys.stderr)
    runs = {compiler: [] for compiler in COMPILERS}
    for _ in range(ROUNDS):
        for compiler, found in runs.items():
            found.append(run_job(compiler, model, optimiser))
    losses = (runs[compiler][0]["losses"][:COMPARED_STEPS] for compiler in ("unfused", "opkiln"))
    error = max(abs(theirs - ours) for theirs, ours in zip(*losses, strict=True))
    return {"name": f"{model}, {optimiser}", "loss_error": error} | {
        compiler: {
            "first_s": statistics.median(run["seconds"][0] for run in found),
            "later_ms": 1e3 * statistics.median(s for run in found for s in run["seconds"][1:]),
        }
        for compiler, found in runs.items()
    }


def measure_mindspore():
    return [measure_case(*case) for case in CASES]
