"""The relay process, which alone loads gRPC. relay.py says why."""

import contextlib
import functools
import hashlib
import os
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from multiprocessing.connection import Connection
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, message_factory

from opkiln import _native
from opkiln.compiled import CompiledKernel, Parameter
from opkiln.errors import Error, GraphError, ServerError
from opkiln.relay import Answer, Batch, PerUserServer
from opkiln.request import MAX_BYTES, Request

_MAX_BATCH_ITEMS = 10_000
_BYTES_AROUND_ITEM = 64
_FINAL_CODES = {
    code.value[0] for code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.UNIMPLEMENTED)
}
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # Or a new channel would inherit the back-off of one that had found no server there.
    ("grpc.use_local_subchannel_pool", 1),
]
_NO_SERVER = (
    "opkiln-server is not on PATH. Name a running server in OPKILN_SERVER, or install the "
    "programs: run `./dev install ~/.local` in a checkout of opkiln"
)


def main() -> None:
    # Sockets and pipes of the job that this process held open would hide the job's end from others.
    for name in os.listdir("/proc/self/fd"):  # noqa: PTH208
        if int(name) > 2:
            with contextlib.suppress(OSError):
                os.close(int(name))
    with Connection(0) as connection, contextlib.suppress(EOFError, ConnectionError):
        while True:
            batch = connection.recv()
            try:
                for answer in _serve(batch):
                    connection.send(answer)
            except Error as error:
                connection.send(error)


def _serve(batch: Batch) -> Iterator[Answer]:
    try:
        with _dial(batch) as channel:
            for positions in _split(batch.requests):
                yield from _call(channel, batch, positions)
    except grpc.RpcError as error:
        raise ServerError(f"no result from {batch.server}: {error.details()}") from None


@contextlib.contextmanager
def _dial(batch: Batch) -> Iterator[grpc.Channel]:
    with contextlib.ExitStack() as stack:
        if isinstance(batch.server, PerUserServer):
            _start(batch.server)
            # This path fits a socket address however long the home's own is.
            home = os.open(batch.server.home, os.O_RDONLY)
            stack.callback(os.close, home)
            address = f"unix:/proc/self/fd/{home}/server.sock"
        else:
            address = batch.server
        yield stack.enter_context(grpc.insecure_channel(address, _CHANNEL_OPTIONS))


def _start(server: PerUserServer) -> None:
    if server.program is None:
        raise ServerError(_NO_SERVER)
    try:
        subprocess.run(
            [server.program, "--start-per-user"],
            env=os.environ | {"OPKILN_HOME": str(server.home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            check=True,
        )
    except subprocess.CalledProcessError as error:
        raise ServerError(error.stderr.strip() or str(error)) from None
    except OSError as error:
        raise ServerError(f"cannot run {server.program}: {error.strerror}") from None


def _split(requests: Sequence[Request]) -> Iterator[range]:
    """Runs of requests that fit one message."""
    start = total = 0
    for i, request in enumerate(requests):
        size = len(request.contents) + _BYTES_AROUND_ITEM
        if i > start and (total + size > MAX_BYTES or i - start == _MAX_BATCH_ITEMS):
            yield range(start, i)
            start, total = i, 0
        total += size
    yield range(start, len(requests))


@functools.cache
def _messages() -> dict[str, Any]:
    data = resources.files("opkiln").joinpath("service.descriptors").read_bytes()
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(data).file)


def _call(channel: grpc.Channel, batch: Batch, positions: range) -> Iterator[Answer]:
    message = _messages()["opkiln.v1.CompileBatchRequest"]()
    for i in positions:
        message.requests.add(
            file={"contents": batch.requests[i].contents},
            target={"name": batch.requests[i].target},
            abi_versions=[_native.ABI_VERSION],
        )
    method = channel.unary_stream(
        "/opkiln.v1.Compiler/CompileBatch",
        type(message).SerializeToString,
        _messages()["opkiln.v1.CompileBatchResponse"].FromString,
    )
    # A little past the caller's, so that it is always the caller who reports a late server.
    for reply in method(message, timeout=batch.deadline - time.monotonic() + 1):
        yield positions[reply.index], _result_of(reply)


def _result_of(reply: Any) -> CompiledKernel | Error:
    if reply.HasField("error"):
        kind = GraphError if reply.error.code in _FINAL_CODES else ServerError
        return kind(reply.error.message)
    response = reply.response
    if hashlib.sha256(response.artifact).hexdigest() != response.digest:
        return ServerError("the artifact does not match its digest")
    return CompiledKernel(
        key=response.key,
        digest=response.digest,
        inputs=_parameters(response.inputs),
        outputs=_parameters(response.outputs),
        artifact=response.artifact,
        cache_hit=response.cache_hit,
    )


def _parameters(slots: Iterable[Any]) -> tuple[Parameter, ...]:
    return tuple(Parameter(s.name, s.dtype, tuple(s.shape), s.slot, s.assigned) for s in slots)
