"""Compile time and peak memory, against the number of nodes and against the size of tensors."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from private_server import PROGRAMS, private_server
from scaling_graphs import graph_text

NODES = (100, 1_000, 10_000)
SHAPE = (256, 512)  # While the nodes vary.
LOG2_ELEMENTS = (10, 16, 22, 28, 36)  # Of square tensors, in graphs of the fewest nodes.


def process_status(file):
    return dict(line.split(":", 1) for line in file.read_text().splitlines())


def peak_megabytes(server_pid):
    """Of the server, and of the largest of its workers."""
    peaks = {"Pid": [], "PPid": []}
    for file in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):  # Other processes come and go.
            status = process_status(file)
            for relation, found in peaks.items():
                if int(status[relation]) == server_pid:
                    found.append(int(status["VmHWM"].split()[0]) * 1024 / 1e6)
    return {"server_mb": max(peaks["Pid"]), "worker_mb": max(peaks["PPid"])}


def measure(text):
    """Starts a new server, so that the peaks are this graph's."""
    with private_server() as server, tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        pid = server.report("status")["pid"]
        command = [PROGRAMS / "compile_time", file.name]
        milliseconds = float(subprocess.check_output(command, env=server.environment))
        return {"compile_ms": milliseconds, **peak_megabytes(pid)}


def measure_scaling(families):
    found = {"nodes": {}, "elements": {}}
    for family in families:
        print(f"scaling: {family}", file=sys.stderr)
        found["nodes"][family] = {
            f"{nodes:,}": measure(graph_text(family, nodes, *SHAPE)) for nodes in NODES
        }
        found["elements"][family] = {
            f"2^{log2}": measure(graph_text(family, NODES[0], 2 ** (log2 // 2), 2 ** (log2 // 2)))
            for log2 in LOG2_ELEMENTS
        }
    return found
