"""What the queue adds to a miss, and what a second worker gives."""

import contextlib
import json
import os
import secrets
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from service import command_for, load, running, server, status

ROUNDS = 3
GRAPHS = 100
MISSES = 1000
REPEATS = 30


def await_workers(address, count):
    while status(address)["queue_workers"] != count:
        time.sleep(0.1)


def compiles_per_second(queue, address, cores, folder, first):
    folder.mkdir()
    steps = "".join(f"output v{i + 1} = softmax(gelu(v{i}))\n" for i in range(4))
    for n in range(GRAPHS):
        (folder / f"{n}.okg").write_text(f"input v0: f32[{first + n + 64}, 768]\n{steps}")
    with contextlib.ExitStack() as workers:
        for core in cores:
            workers.enter_context(running("taskset", "-c", core, "opkiln-worker", "--queue", queue))
        await_workers(address, len(cores))
        start = time.perf_counter()
        subprocess.check_output(["opkiln", "warm", folder, "--server", address])
        return GRAPHS / (time.perf_counter() - start)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cost_of_hits(address, pid, folder, elements, count):
    """The server's CPU time and the bytes moved, for each hit of a batch."""
    folder.mkdir()
    for n in range(count):
        table = ", ".join(str(secrets.randbits(62)) for _ in range(elements))
        text = f"input x: i64[{elements}]\nt: i64[{elements}] = [{table}]\noutput y = x + t\n"
        (folder / f"{n}.okg").write_text(text)
    export = ["opkiln", "bundle", "export", folder, "-o", folder / "bundle", "--server", address]
    subprocess.check_output(export)
    before = cpu_seconds(pid)
    for _ in range(REPEATS):
        subprocess.check_output(export)
    seconds = (cpu_seconds(pid) - before) / REPEATS
    return {"us": 1e6 * seconds / count, "bytes": (folder / "bundle").stat().st_size / count}


def measure_cluster():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "secret").write_text(secrets.token_hex())
        os.environ["OPKILN_QUEUE_SECRET_FILE"] = str(folder / "secret")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        valkey = stack.enter_context(
            running("valkey-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
        )
        next(line for line in valkey.stdout if "Ready" in line)
        queue = f"valkey://127.0.0.1:{port}"
        queued, queued_pid = stack.enter_context(
            server(folder / "queued", "--queue", queue, "--workers=0")
        )
        local, local_pid = stack.enter_context(server(folder / "local", "--workers=1"))
        echo = json.loads(stack.enter_context(running(*command_for("echo"))).stdout.readline())

        with running("opkiln-worker", "--queue", queue):
            await_workers(queued, 1)
            pids = {"server": queued_pid, "Valkey": valkey.pid}
            before = {name: cpu_seconds(pid) for name, pid in pids.items()}
            misses = load("misses", server=local, queued=queued, echo=echo["address"], count=MISSES)
            cpu = {name: 1e6 * (cpu_seconds(pids[name]) - before[name]) / MISSES for name in pids}
        hits = [
            cost_of_hits(local, local_pid, folder / f"hits{size}", size, count)
            for size, count in ((8, 300), (8192, 30))
        ]
        cores = sorted(os.sched_getaffinity(0))
        rates = [
            compiles_per_second(
                queue, queued, cores[: 1 + turn % 2], folder / str(turn), turn * GRAPHS
            )
            for turn in range(2 * ROUNDS)
        ]
        return {
            "misses": misses,
            "miss_cpu_us": cpu,
            "hits": hits,
            "rates": [statistics.median(rates[i::2]) for i in (0, 1)],
        }
