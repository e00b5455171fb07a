"""A batch on its way to a server: split to fit messages, and sent again while there is time."""

import random
import time
from collections.abc import Iterator, Mapping, Sequence

import grpc

from opkiln import _native
from opkiln.errors import GraphError, ServerError
from opkiln.origins import Server
from opkiln.relay import Answer
from opkiln.remote.channel import Line, dial
from opkiln.remote.messages import kernel_of, message_type
from opkiln.request import MAX_BYTES, Request

_MAX_BATCH_ITEMS = 10_000
_BYTES_AROUND_ITEM = 64
_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 2.0

_Code = grpc.StatusCode
_CODES = {code.value[0]: code for code in _Code}
_FINAL = (_Code.INVALID_ARGUMENT, _Code.UNIMPLEMENTED)
# A server that is leaving cancels the calls that it cannot finish.
_PASSING = (_Code.UNAVAILABLE, _Code.RESOURCE_EXHAUSTED, _Code.CANCELLED)

_reached: set[Server] = set()


def compile_batch(server: Server, requests: Sequence[Request], deadline: float) -> Iterator[Answer]:
    return _Batch(server, requests, deadline).run()


class _Batch:
    def __init__(self, server: Server, requests: Sequence[Request], deadline: float) -> None:
        self._server = server
        self._unanswered = dict(enumerate(requests))
        self._deadline = deadline
        self._failure: str | None = "it left requests unanswered"

    def run(self) -> Iterator[Answer]:
        pause = _FIRST_PAUSE
        while True:
            may_pass = True
            try:
                with dial(self._server) as line:
                    self._reach(line)
                    for positions in list(_split(self._unanswered)):
                        yield from self._send(line, positions)
            except grpc.RpcError as error:
                self._failure = error.details()
                may_pass = self._server in _reached and error.code() in _PASSING
            if not self._unanswered:
                return
            # So that the ranks of a job do not all come back at once.
            wait = pause * random.uniform(0.5, 1.5)
            if not may_pass or time.monotonic() + wait >= self._deadline:
                raise ServerError(f"no result from {self._server}: {self._failure}")
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _reach(self, line: Line) -> None:
        """An address where nothing ever answers gets only the few seconds of gRPC's retries."""
        if self._server not in _reached:
            check: grpc.UnaryUnaryMultiCallable[bytes, bytes]
            check = line.channel.unary_unary("/grpc.health.v1.Health/Check")
            check(b"", timeout=self._time_left())
            _reached.add(self._server)

    def _send(self, line: Line, positions: Sequence[int]) -> Iterator[Answer]:
        message = message_type("CompileBatchRequest")()
        for request in (self._unanswered[i] for i in positions):
            message.requests.add(
                file={"contents": request.contents},
                target={"name": request.target},
                abi_versions=[_native.ABI_VERSION],
            )
        method = line.channel.unary_stream(
            "/opkiln.v1.Compiler/CompileBatch",
            type(message).SerializeToString,
            message_type("CompileBatchResponse").FromString,
        )
        for reply in method(message, timeout=self._time_left(), metadata=line.metadata):
            position, code = positions[reply.index], _CODES.get(reply.error.code)
            if code in _PASSING:
                self._failure = reply.error.message
                continue
            del self._unanswered[position]
            if reply.HasField("error"):
                yield position, (GraphError if code in _FINAL else ServerError)(reply.error.message)
            else:
                yield position, kernel_of(reply.response, reply.response.artifact)

    def _time_left(self) -> float:
        """A little past the caller's, so that it is always the caller who reports a late server."""
        return self._deadline - time.monotonic() + 1


def _split(requests: Mapping[int, Request]) -> Iterator[list[int]]:
    """The positions of requests that fit one message."""
    part: list[int] = []
    total = 0
    for position, request in requests.items():
        size = len(request.contents) + _BYTES_AROUND_ITEM
        if part and (total + size > MAX_BYTES or len(part) == _MAX_BATCH_ITEMS):
            yield part
            part, total = [], 0
        part.append(position)
        total += size
    yield part
