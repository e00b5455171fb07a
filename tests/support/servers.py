"""Real servers for tests, on loopback."""

import collections
import contextlib
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

PATIENCE = 60
MAX_RESERVATIONS = 64  # More than any test uses at once.

reservations = collections.deque()


def free_address():
    """It refuses connections until a server listens there with SO_REUSEADDR.

    The port stays bound, or the kernel could give it to another test in the meantime.
    """
    if len(reservations) == MAX_RESERVATIONS:
        reservations.popleft().close()
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    reservations.append(holder)
    return f"127.0.0.1:{holder.getsockname()[1]}"


def eventually(probe):
    """Returns the probe's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def opkiln(*arguments, check=True):
    done = subprocess.run(["opkiln", *map(str, arguments)], capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


def graph(number):
    return f"input x: f32[{number + 1}, 8]\noutput y = tanh(x) + {number}\n"


def write_graphs(folder, numbers):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        (folder / f"{number:06}.okg").write_text(graph(number))
    return folder


def write_tables(folder, numbers):
    """Requests whose artifacts hold 16 KiB that do not compress."""
    folder.mkdir()
    for number in numbers:
        draw = random.Random(number).getrandbits
        table = ", ".join(str(draw(63)) for _ in range(2048))
        text = f"input x: i64[2048]\nt: i64[2048] = [{table}]\noutput y = x + t\n"
        (folder / f"{number}.okg").write_text(text)
    return folder


def nested_graph(depth, number=0):
    """A few hundred bytes that expand to 2 ** depth calls."""
    steps = ["exp(x * x + x)", *(f"f{i}(f{i}(x))" for i in range(depth))]
    operators = "".join(f"operator f{i}(x) -> y {{\ny = {y}\n}}\n" for i, y in enumerate(steps))
    return f"{operators}input x: f32[{number + 1}, 64]\noutput y = f{depth}(x)\n"


def install(prefix, another_build=False):
    """Copies the programs to `prefix`/bin, and returns that folder."""
    folder = prefix / "bin"
    folder.mkdir(parents=True)
    (prefix / "lib").symlink_to(Path(shutil.which("opkiln-server")).parents[1] / "lib")
    ours = subprocess.check_output(["opkiln-server", "--fingerprint"]).strip()
    for name in ("opkiln", "opkiln-server", "opkiln-worker"):
        program = Path(shutil.which(name)).read_bytes()
        (folder / name).write_bytes(program.replace(ours, ours[::-1]) if another_build else program)
        (folder / name).chmod(0o755)
    return folder


def point(link, target):
    """Makes or replaces a symbolic link in one step."""
    draft = link.with_suffix(".new")
    draft.symlink_to(target)
    draft.replace(link)
    return link


def kill_children(parent):
    for children in Path(f"/proc/{parent}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for pid in children.read_text().split():
                os.kill(int(pid), signal.SIGKILL)


class Server:
    """It can be stopped and started again, at the same address and with the same cache."""

    def __init__(self, cache, address=None):
        self.address = address or free_address()
        self.cache = Path(cache)
        self.log = self.cache.with_suffix(".log")
        self.process = None
        self.metrics_address = free_address()

    def start(self, *flags, program=("opkiln-server",)):
        command = [*program, "--listen", self.address, "--cache-dir", self.cache, *flags]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, "--metrics", self.metrics_address],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        with self.process.stdout as output:
            ready = output.readline()
        assert f"ready metrics={self.metrics_address}" in ready, self.log.read_text()
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def call(self, *arguments):
        """Runs a command that may fail."""
        return opkiln(*arguments, "--server", self.address, check=False)

    def run(self, *arguments):
        return json.loads(opkiln(*arguments, "--server", self.address, "--json").stdout)

    def scrape(self):
        with urllib.request.urlopen(f"http://{self.metrics_address}/metrics") as page:
            return page.read().decode()

    def metric(self, series):
        return float(re.search(rf"^{re.escape(series)} (\S+)", self.scrape(), re.MULTILINE)[1])

    def is_ready(self):
        """As Kubernetes asks."""
        try:
            urllib.request.urlopen(f"http://{self.metrics_address}/ready").close()
        except urllib.error.HTTPError:
            return False
        return True

    def problem(self, kind):
        """What `status` says of that kind, or an empty string."""
        return "".join(p["message"] for p in self.run("status")["problems"] if p["kind"] == kind)

    def await_problem(self, kind, cause):
        """Until the status, the metric and the log all have it."""
        eventually(lambda: cause in self.problem(kind))
        eventually(lambda: self.metric(f'opkiln_problem{{kind="{kind}"}}') == 1)
        eventually(lambda: f'"a problem has begun","kind":"{kind}"' in self.log.read_text())

    def await_no_problem(self):
        eventually(lambda: not self.run("status")["problems"])
        eventually(lambda: not re.search(r"^opkiln_problem.* 1$", self.scrape(), re.MULTILINE))

    def kill_workers(self):
        kill_children(self.process.pid)

    @property
    def compiles(self):
        return self.run("status")["compiles"]
