"""The child process that runs the C++ client, and sockets to it. All threads share one.

gRPC's threads and locks do not survive a fork, and training jobs fork for every DataLoader. So gRPC
is never loaded here, and a forked child starts a relay of its own.
"""

import array
import atexit
import contextlib
import os
import signal
import socket
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

PROGRAMS = Path(__file__).absolute().parent / "bin"

# Also held during a fork, so that the child knows of every socket that it inherits.
_lock = threading.RLock()
_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
_running: "_Relay | None" = None


class _Relay:
    """It leaves when this process does. Its methods require the lock."""

    def __init__(self) -> None:
        self.idle: list[socket.socket] = []
        self._carrier, far_end = _socket_pair()
        # Each call brings its own settings, as they were when its Client was made.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("OPKILN_") or name == "OPKILN_PTXAS"
        }
        with far_end:
            self._pid = os.posix_spawn(
                PROGRAMS / "opkiln",
                ["opkiln", "relay"],
                environment,
                file_actions=[(os.POSIX_SPAWN_DUP2, far_end.fileno(), 0)],
                setpgroup=0,  # Ctrl-C is for the caller to handle.
            )

    def connect(self) -> socket.socket:
        if self.idle:
            return self.idle.pop()
        near_end, far_end = _socket_pair()
        with far_end:
            rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [far_end.fileno()]))
            try:
                self._carrier.sendmsg([b"."], [rights], socket.MSG_NOSIGNAL)
            except OSError:
                near_end.close()
                raise
        return near_end

    def kill(self) -> None:
        for connection in (self._carrier, *self.idle):
            connection.close()
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            if os.waitpid(self._pid, os.WNOHANG)[0] == 0:
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    near_end, far_end = socket.socketpair()
    far_end.setblocking(True)  # Whatever socket.setdefaulttimeout has said.
    _sockets.add(near_end)
    return near_end, far_end


def _relay() -> _Relay:
    global _running
    with _lock:
        _running = _running or _Relay()
        return _running


def _discard(relay: _Relay) -> None:
    global _running
    with _lock:
        if _running is relay:
            _running = None
            relay.kill()


def prepare() -> None:
    """Lets the relay start while the caller builds its requests. A call reports any failure."""
    with contextlib.suppress(OSError):
        _relay()


@contextlib.contextmanager
def connection() -> Iterator[socket.socket]:
    """For one call. After an OSError, which a timeout is too, the next call gets a new relay."""
    relay, borrowed = _relay(), None
    try:
        with _lock:
            borrowed = relay.connect()
        yield borrowed
        with _lock:
            if _running is relay:
                relay.idle.append(borrowed)
                borrowed = None
    except OSError:
        _discard(relay)
        raise
    finally:
        if borrowed:
            borrowed.close()


def _close_sockets() -> None:
    global _running
    _running = None
    for inherited in list(_sockets):
        inherited.close()


def _leave_relay_to_parent() -> None:
    _close_sockets()
    _lock.release()


os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_leave_relay_to_parent
)
atexit.register(_close_sockets)
