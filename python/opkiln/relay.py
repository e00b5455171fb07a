"""Calls to the C++ client in the relay process. python/relay/relay.h describes the messages."""

import os
import socket
import struct
import time
import warnings
from collections.abc import Sequence

from opkiln import relay_process
from opkiln.compiled import CompiledKernel
from opkiln.errors import ArtifactError, Error, GraphError, ServerError
from opkiln.settings import Settings

Result = CompiledKernel | Error

_SIZE = struct.Struct("=Q")
_MAX_TRIES = 5
# The relay keeps the deadline itself. One that is silent for this much longer is stuck.
_GRACE_SECONDS = 5
_ERRORS = {b"ArtifactError": ArtifactError, b"GraphError": GraphError}


def fetch(
    settings: Settings, graphs: Sequence[bytes], target: str, timeout: float, offline: bool
) -> list[Result]:
    """If the relay dies, another gets the graphs that are still unanswered. Thread-safe."""
    call = _Call(settings, target, timeout, offline)
    results: dict[int, Result] = {}
    failure = None
    for _ in range(_MAX_TRIES):
        try:
            call.ask({i: graph for i, graph in enumerate(graphs) if i not in results}, results)
            break
        except TimeoutError:
            failure = call.timed_out()
            break
        except OSError as error:
            program = relay_process.PROGRAMS / "opkiln"
            failure = ServerError(f"no result from {settings.server_name}: {program}: {error}")
    for reason in call.cache_problems:
        warnings.warn(f"opkiln cannot keep kernels on this machine: {reason}", stacklevel=1)
    return [results.get(i) or ServerError(str(failure)) for i in range(len(graphs))]


class _Call:
    def __init__(self, settings: Settings, target: str, timeout: float, offline: bool) -> None:
        self.cache_problems: set[str] = set()
        self._settings = settings
        self._target = target
        self._timeout = timeout
        self._offline = offline
        self._deadline = time.monotonic() + timeout

    def ask(self, graphs: dict[int, bytes], results: dict[int, Result]) -> None:
        """Adds to `results` as answers come. Raises OSError."""
        positions = list(graphs)
        with relay_process.connection() as connection:
            connection.settimeout(self._time_left() + _GRACE_SECONDS)
            _send(connection, [*self._header(), *graphs.values()])
            for _ in positions:
                connection.settimeout(self._time_left() + _GRACE_SECONDS)
                position, problem, kind, *parts = _receive(connection)
                results[positions[int(position)]] = self._result(kind, parts)
                if problem:
                    self.cache_problems.add(os.fsdecode(problem))

    def timed_out(self, detail: str = "") -> ServerError:
        message = f"no result from {self._settings.server_name} within {self._timeout:g} s"
        return ServerError(f"{message} ({detail})" if detail else message)

    def _time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def _header(self) -> list[bytes]:
        settings, files = self._settings, self._settings.credentials
        values = (
            settings.address,
            settings.home,
            files.tls_ca or "",
            files.tls_cert or "",
            files.tls_key or "",
            files.token_file or "",
            settings.bundle or "",
            str(settings.local_cache_mib),
            self._target,
            str(self._time_left()),
            "1" if self._offline else "",
        )
        return list(map(os.fsencode, values))

    def _result(self, kind: bytes, parts: list[bytes]) -> Result:
        if kind in (b"hit", b"miss"):
            return CompiledKernel.from_json(parts[0], parts[1], cache_hit=kind == b"hit")
        message = parts[0].decode(errors="replace")
        if kind == b"timeout":
            return self.timed_out(message.removeprefix("no result from "))
        return _ERRORS.get(kind, ServerError)(message)


def _send(connection: socket.socket, strings: list[bytes]) -> None:
    parts = [part for string in strings for part in (_SIZE.pack(len(string)), string)]
    size = _SIZE.pack(sum(map(len, parts)))
    connection.sendall(b"".join([size, *parts]), socket.MSG_NOSIGNAL)


def _receive(connection: socket.socket) -> list[bytes]:
    (size,) = _SIZE.unpack(_receive_exactly(connection, _SIZE.size))
    body = _receive_exactly(connection, size)
    strings, end = [], 0
    while end < size:
        start = end + _SIZE.size
        end = start + _SIZE.unpack_from(body, end)[0]
        strings.append(body[start:end])
    return strings


def _receive_exactly(connection: socket.socket, size: int) -> bytes:
    parts = []
    while size:
        parts.append(connection.recv(min(size, 1 << 20)))
        if not parts[-1]:
            raise ConnectionError("the process has ended")
        size -= len(parts[-1])
    return b"".join(parts)
