"""Channels to a server. Their settings are those of client/connection.cc."""

import contextlib
import json
import os
import re
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import grpc

from opkiln.errors import ServerError
from opkiln.origins import FilePath, PerUserServer, Server, SharedServer
from opkiln.request import MAX_BYTES

_MAX_FILE_BYTES = 4 << 20
_RETRY_POLICY = {
    "maxAttempts": 5,
    "initialBackoff": "0.2s",
    "maxBackoff": "2s",
    "backoffMultiplier": 2.5,
    "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
}
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [{"name": [{}], "retryPolicy": _RETRY_POLICY}],
}
_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_receive_message_length", -1),
    # Or a new channel would inherit the back-off of one that had found no server there.
    ("grpc.use_local_subchannel_pool", 1),
]
_SHARED_OPTIONS = [
    *_OPTIONS,
    ("grpc.per_rpc_retry_buffer_size", 2 * MAX_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
]
_ON_THIS_MACHINE = re.compile(r"unix:.*|(localhost|\[::1\]|127\.[0-9.]+):\d+")
_NO_SERVER = (
    "opkiln-server is not on PATH. Name a running server in OPKILN_SERVER, or install the "
    "programs: run `./dev install ~/.local` in a checkout of opkiln"
)

Metadata = tuple[tuple[str, str], ...]


class Line(NamedTuple):
    channel: grpc.Channel
    metadata: Metadata  # For each call.


@contextlib.contextmanager
def dial(server: Server) -> Iterator[Line]:
    # The server lets such names take turns.
    name = re.sub("[^!-~]", "", f"{os.getppid()}.{socket.gethostname()}")
    metadata: Metadata = (("opkiln-client", name),)
    with contextlib.ExitStack() as stack:
        if isinstance(server, PerUserServer):
            _start(server)
            # This path fits a socket address however long the home's own is.
            home = os.open(server.home, os.O_RDONLY)
            stack.callback(os.close, home)
            channel = grpc.insecure_channel(f"unix:/proc/self/fd/{home}/server.sock", _OPTIONS)
        else:
            metadata += _authorization(server)
            channel = _shared_channel(server)
        yield Line(stack.enter_context(channel), metadata)


def _uses_tls(server: SharedServer) -> bool:
    files = server.credentials
    return server.address.startswith("tls://") or any((files.tls_ca, files.tls_cert, files.tls_key))


def _shared_channel(server: SharedServer) -> grpc.Channel:
    target, options = server.address.removeprefix("tls://"), list(_SHARED_OPTIONS)
    is_list = "," in target and not target.startswith("unix:")
    checks = (
        {"healthCheckConfig": {"serviceName": "live"}}
        if is_list or target.startswith("dns:")
        else {}
    )
    options.append(("grpc.service_config", json.dumps(_SERVICE_CONFIG | checks)))
    if is_list:
        options.append(("grpc.default_authority", target.partition(",")[0]))
        target = _resolve_list(target)
    if not _uses_tls(server):
        return grpc.insecure_channel(target, options)
    files = server.credentials
    if bool(files.tls_cert) != bool(files.tls_key):
        raise ServerError("a TLS certificate and its key go together")
    tls = grpc.ssl_channel_credentials(*map(_pem, (files.tls_ca, files.tls_key, files.tls_cert)))
    return grpc.secure_channel(target, tls, options)


def _resolve_list(servers: str) -> str:
    """gRPC takes a list only of IP addresses. A name that does not resolve is a server away."""
    addresses = []
    for item in filter(None, map(str.strip, servers.split(","))):
        host, _, port = item.removeprefix("tls://").partition(":")
        with contextlib.suppress(OSError):
            addresses.append(f"{socket.gethostbyname(host)}:{port}")
    if not addresses:
        raise ServerError(f"none of {servers} has an IPv4 address")
    return "ipv4:" + ",".join(addresses)


def _authorization(server: SharedServer) -> Metadata:
    path = server.credentials.token_file
    if not path:
        return ()
    if not _uses_tls(server) and not all(
        map(_ON_THIS_MACHINE.fullmatch, server.address.split(","))
    ):
        raise ServerError(
            f"a token is sent to another machine only over TLS; use tls://{server} or OPKILN_TLS_CA"
        )
    token = _read(path).decode("utf-8-sig", errors="replace").strip()
    if not re.fullmatch("[!-~]{1,4095}", token):
        raise ServerError(f"{path} must hold one token and nothing else")
    return (("authorization", f"Bearer {token}"),)


def _pem(path: FilePath | None) -> bytes | None:
    if not path:
        return None
    if b"-----BEGIN " not in (text := _read(path)):
        raise ServerError(f"{path} is not a PEM file")
    return text


def _read(path: FilePath) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(_MAX_FILE_BYTES)
    except OSError as error:
        raise ServerError(f"cannot read {path}: {error.strerror}") from None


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
