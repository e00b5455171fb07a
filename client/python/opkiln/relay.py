"""Calls to the server, made by a child process.

gRPC's threads and locks do not survive a fork, and training jobs fork for every DataLoader. So gRPC
is never loaded here: a relay process makes the calls, and is killed if one outlasts its deadline.
"""

import contextlib
import os
import signal
import sys
import time
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing import Pipe

from opkiln.compiled import CompiledKernel
from opkiln.errors import Error, ServerError
from opkiln.origins import Origin
from opkiln.request import Request

Answer = tuple[int, CompiledKernel | Error]  # For the request at this position.


@dataclass(frozen=True)
class Batch:
    """The relay replies with an Answer for each request, or ends early with an Error."""

    origin: Origin
    requests: Sequence[Request]
    deadline: float  # By time.monotonic, which all processes share.


class _Relay:
    """Serves one call at a time, and leaves when its connection closes."""

    def __init__(self) -> None:
        self.connection, far_end = Pipe()
        _all.add(self)
        with far_end:
            self._pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-c", _MAIN, *map(str, sys.path)],
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, far_end.fileno(), 0)],
                setpgroup=0,  # Ctrl-C is for the caller to handle.
            )

    def kill(self) -> None:
        self.connection.close()
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            if os.waitpid(self._pid, os.WNOHANG)[0] == 0:
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)


_MAIN = "import sys; sys.path[:] = sys.argv[1:]; from opkiln.remote.main import main; main()"
_all: weakref.WeakSet[_Relay] = weakref.WeakSet()
_idle: list[_Relay] = []


def _leave_relays_to_parent() -> None:
    for relay in list(_all):
        relay.connection.close()
    _idle.clear()


os.register_at_fork(after_in_child=_leave_relays_to_parent)


def _take_relay() -> _Relay:
    while True:
        try:
            relay = _idle.pop()
        except IndexError:
            return _Relay()
        if not relay.connection.poll():
            return relay
        relay.kill()  # An idle relay says nothing, so this one has died.


def prepare() -> None:
    """Lets a relay load gRPC while the caller builds its requests. A call reports any failure."""
    with contextlib.suppress(OSError):
        _idle.append(_take_relay())


def compile_batch(origin: Origin, requests: Sequence[Request], deadline: float) -> Iterator[Answer]:
    """Yields answers as they come. Raises an Error if the call ends early. Thread-safe."""
    timeout = round(deadline - time.monotonic(), 1)
    relay = None
    try:
        relay = _take_relay()
        relay.connection.send(Batch(origin, requests, deadline))
        for _ in requests:
            if not relay.connection.poll(deadline - time.monotonic()):
                raise ServerError(f"no result from {origin} within {timeout:g} s")
            reply = relay.connection.recv()
            if isinstance(reply, Error):
                raise reply
            yield reply
        _idle.append(relay)
        relay = None
    except (OSError, EOFError) as error:
        raise ServerError(f"the process that calls {origin} failed: {error!r}") from error
    finally:
        if relay:
            relay.kill()
