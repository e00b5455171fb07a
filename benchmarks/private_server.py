"""The opkiln on PATH, with a server and a cache that nothing else uses."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

# Where `./dev bench` has built this folder's C++ programs.
PROGRAMS = Path(__file__).resolve().parents[1] / "bazel-bin/benchmarks"


class Server:
    def __init__(self, home):
        self.environment = os.environ | {"OPKILN_HOME": home}
        self.environment.pop("OPKILN_SERVER", None)

    def run(self, *arguments):
        return subprocess.check_output(["opkiln", *arguments], env=self.environment, text=True)

    def report(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))


@contextlib.contextmanager
def private_server():
    with tempfile.TemporaryDirectory() as home:
        server = Server(home)
        try:
            yield server
        finally:
            server.run("stop")
