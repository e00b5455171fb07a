"""The cost of a hit beside a bare gRPC echo, and a soak with 1,000 clients."""

import contextlib
import json
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from private_server import PROGRAMS

CALLS = 20_000
GRAPHS = 500


@contextlib.contextmanager
def running(*command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*map(str, command)], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def server(folder, *flags):
    with running("opkiln-server", "--listen=127.0.0.1:0", "--cache-dir", folder, *flags) as process:
        yield process.stdout.readline().split("listen=")[1].strip(), process.pid


def command_for(name, **flags):
    return [PROGRAMS / "service_load", name, *(f"--{key}={value}" for key, value in flags.items())]


def load(name, **flags):
    return json.loads(subprocess.check_output(command_for(name, **flags)))


def status(address):
    return json.loads(subprocess.check_output(["opkiln", "status", "--json", "--server", address]))


@contextlib.contextmanager
def busy_workers(address):
    with tempfile.TemporaryDirectory() as folder:
        steps = "".join(f"output v{i + 1} = softmax(gelu(v{i}))\n" for i in range(100))
        for n in range(3000):
            Path(folder, f"{n}.okg").write_text(f"input v0: f32[{n + 64}, 96]\n{steps}")
        with running("opkiln", "warm", folder, "--server", address) as warm:
            while not status(address)["queued_jobs"]:
                time.sleep(0.1)
            yield
            assert warm.poll() is None, "the workers ran out of work"


def measure_hits():
    with tempfile.TemporaryDirectory() as folder, running(*command_for("echo")) as echo_server:
        echo = json.loads(echo_server.stdout.readline())["address"]

        def hits(address, count=CALLS):
            return load("hits", server=address, echo=echo, graphs=GRAPHS, count=count)

        with server(folder) as (address, _):
            found = {"A small store": hits(address)}
            with running(*command_for("flood", server=address, count=16)):
                time.sleep(5)
                found["A small store, beside a flood"] = hits(address, CALLS // 2)
        load("fill", folder=folder, count=1_000_000)
        with server(folder) as (address, _):
            found["A million entries, first use after a restart"] = hits(address, GRAPHS)
            found["A million entries"] = hits(address)
            with busy_workers(address):
                found["A million entries, all workers busy"] = hits(address, CALLS // 2)
        return found


def resident_mb(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def measure_soak(minutes):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with (
        tempfile.TemporaryDirectory() as folder,
        server(folder, "--cache-size=16MiB") as (address, pid),
    ):
        soak = command_for("soak", server=address, count=1000, graphs=GRAPHS, seconds=60 * minutes)
        memory = []
        with running(*soak) as clients:
            for minute in range(minutes):
                time.sleep(60 if minute else 58)  # The last look comes before the clients leave.
                memory.append(resident_mb(pid))
            found = json.loads(clients.stdout.readline())
        end = status(address)
        return found | {
            "memory_mb": memory,
            "compiles": end["compiles"],
            "evictions": end["cache_evictions"],
        }


def measure_service(soak_minutes):
    return {"hits": measure_hits(), "soak": measure_soak(soak_minutes) if soak_minutes else None}
