"""The relay's loop."""

import contextlib
import os
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from opkiln.errors import Error
from opkiln.relay import Answer, Batch
from opkiln.remote import bundle, calls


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
    if isinstance(batch.origin, Path):
        return bundle.look_up(batch.origin, batch.requests)
    return calls.compile_batch(batch.origin, batch.requests, batch.deadline)
