"""Real servers for tests, on loopback."""

import collections
import json
import re
import signal
import socket
import subprocess
import time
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

    @property
    def compiles(self):
        return self.run("status")["compiles"]
