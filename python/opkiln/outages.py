"""Keeps a job going while its server is slow or absent, for any framework."""

import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence

from opkiln import relay
from opkiln.client import Client
from opkiln.compiled import CompiledKernel
from opkiln.errors import Error, ServerError
from opkiln.graph import Graph
from opkiln.settings import Settings

# The servers whose last call failed, and when to try each again.
_retry_times: dict[Settings, float] = {}
_watchers: weakref.WeakSet["OutageWatcher"] = weakref.WeakSet()


def fetch_for_targets(
    client: Client, wanted: Sequence[tuple[str, Graph]], offline: bool
) -> list[CompiledKernel | Error]:
    """Makes one call for each target. A server that fails one is not waited for again."""
    results: dict[tuple[str, Graph], CompiledKernel | Error] = {}
    outage: ServerError | None = None
    for target in dict.fromkeys(target for target, _ in wanted):
        batch = [item for item in wanted if item[0] == target]
        requests = (request for _, request in batch)
        answers = client.fetch(requests, target=target, offline=offline or bool(outage))
        for item, answer in zip(batch, answers, strict=True):
            results[item] = outage if outage and isinstance(answer, ServerError) else answer
        outage = outage or next((x for x in answers if isinstance(x, ServerError)), None)
    return [results[item] for item in wanted]


class OutageWatcher:
    """Tries a failed server again, off the caller's thread. All watchers of it share the outage."""

    def __init__(self, settings: Settings, retry_seconds: float) -> None:
        self._settings = settings
        self._retry_seconds = retry_seconds
        self._retrying = threading.Lock()
        _watchers.add(self)

    @property
    def is_down(self) -> bool:
        return self._settings in _retry_times

    @property
    def is_due(self) -> bool:
        """Whether the server may be asked, as it has not failed lately."""
        return time.monotonic() >= _retry_times.get(self._settings, -math.inf)

    def note_failure(self) -> None:
        _retry_times[self._settings] = time.monotonic() + self._retry_seconds

    def retry_if_due(self, attempt: Callable[[], ServerError | None]) -> None:
        if self.is_due and self._retrying.acquire(blocking=False):
            threading.Thread(
                target=self._retry, args=(attempt,), name="opkiln retry", daemon=True
            ).start()

    def _retry(self, attempt: Callable[[], ServerError | None]) -> None:
        relay.job_waits.set(False)
        try:
            if attempt():
                self.note_failure()
            else:
                _retry_times.pop(self._settings, None)
        finally:
            self._retrying.release()

    @staticmethod
    def _forget_retries() -> None:
        for watcher in _watchers:
            watcher._retrying = threading.Lock()


os.register_at_fork(after_in_child=OutageWatcher._forget_retries)
