"""Calls to the C++ client in the relay process. python/relay/relay.h describes the messages."""

import contextlib
import contextvars
import itertools
import json
import os
import socket
import struct
import time
import warnings
from collections.abc import Mapping, Sequence

from opkiln import relay_process
from opkiln.compiled import CompiledKernel
from opkiln.errors import ArtifactError, Error, GraphError, ServerError
from opkiln.settings import Settings
from opkiln.value import quote

Result = CompiledKernel | Error

_SIZE = struct.Struct("=Q")
_MAX_TRIES = 5
# The relay keeps the deadline itself. One that is silent for this much longer is stuck.
_GRACE_SECONDS = 5
_ERRORS = {b"ArtifactError": ArtifactError, b"GraphError": GraphError}
_fusion_numbers = itertools.count(1)

# False where the job goes on meanwhile, so that its summary does not count the wait.
job_waits = contextvars.ContextVar("job_waits", default=True)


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


def report_fusion(settings: Settings, counts: Mapping[str, int]) -> None:
    """Takes the fields of a Fusion message, for the job's next summary. It never waits or fails."""
    details = str(next(_fusion_numbers)), json.dumps(counts)
    with contextlib.suppress(OSError), relay_process.connection() as connection:
        connection.setblocking(False)
        _send(connection, [b"fusion", *_encoded(settings), *map(str.encode, details)])


def bundled_shapes(settings: Settings) -> list[bytes]:
    """The .shapes files in the bundle. Raises ArtifactError if that cannot be read."""
    return _ask_relay([b"bundle", *_encoded(settings)], ArtifactError)


def infer_types(text: str) -> dict[str, str]:
    """The type of each tensor that these statements name, by its name as they spell it."""
    parts = [part.decode() for part in _ask_relay([b"types", text.encode()])]
    return dict(zip(map(quote, parts[::2]), parts[1::2], strict=True))


def differentiate(graph: bytes, steps: Sequence[Sequence[str]]) -> str:
    """The backward graph for the inputs that the first step names, then that one's, and so on."""
    return _ask_relay([b"grad", graph, *("\0".join(names).encode() for names in steps)])[0].decode()


def operator_graphs(graph: bytes, *lists: Sequence[str | int]) -> list[str]:
    """Takes and gives the parts of the call "operator"."""
    joined = (" ".join(map(str, items)).encode() for items in lists)
    return [part.decode() for part in _ask_relay([b"operator", graph, *joined])]


def make_library(
    artifact: bytes, function: str, arguments: Sequence[tuple[str, int | None]]
) -> bytes:
    """Each argument is a name, and a slot unless the kernel ignores it. See docs/libraries.md."""
    listed = (b"" if x is None else str(x).encode() for argument in arguments for x in argument)
    return _ask_relay([b"library", artifact, function.encode(), *listed])[0]


def _ask_relay(call: list[bytes], refusal: type[Error] = GraphError) -> list[bytes]:
    """For what the relay answers without a server."""
    failure = None
    for _ in range(_MAX_TRIES):
        try:
            with relay_process.connection() as connection:
                connection.settimeout(None)
                _send(connection, call)
                problem, *parts = _receive(connection)
        except OSError as error:
            failure = error
            continue
        if problem:
            raise refusal(problem.decode(errors="replace"))
        return parts
    raise Error(f"no answer from {relay_process.PROGRAMS / 'opkiln'}: {failure}")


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
            _send(connection, [b"kernels", *self._header(), *graphs.values()])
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
        flags = ("1" if flag else "" for flag in (self._offline, job_waits.get()))
        details = self._target, str(self._time_left()), *flags
        return [*_encoded(self._settings), *map(os.fsencode, details)]

    def _result(self, kind: bytes, parts: list[bytes]) -> Result:
        if kind in (b"hit", b"miss"):
            return CompiledKernel.from_json(parts[0], parts[1], cache_hit=kind == b"hit")
        message = parts[0].decode(errors="replace")
        if kind == b"timeout":
            return self.timed_out(message.removeprefix("no result from "))
        return _ERRORS.get(kind, ServerError)(message)


def _encoded(settings: Settings) -> list[bytes]:
    files = settings.credentials
    paths = files.tls_ca, files.tls_cert, files.tls_key, files.token_file, settings.bundle
    values = (
        settings.address,
        settings.home,
        *(path or "" for path in paths),
        str(settings.local_cache_mib),
        settings.job,
    )
    return list(map(os.fsencode, values))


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
