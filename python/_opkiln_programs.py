"""The commands that pip puts on PATH. Outside the package, to start without importing it."""

import os
import signal
import sys


def _become(name: str) -> None:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # pathlib takes longer to import than a cache hit.
    program = os.path.join(os.path.dirname(__file__), "opkiln", "bin", name)  # noqa: PTH118, PTH120
    os.execv(program, [program, *sys.argv[1:]])


def client() -> None:
    _become("opkiln")


def server() -> None:
    _become("opkiln-server")


def worker() -> None:
    _become("opkiln-worker")
