"""Gets the kernels of one graph, and copes with a server that is slow or absent."""

import math
import os
import threading
import time
import weakref
from collections.abc import Sequence

from opkiln import _native
from opkiln.compiled import CompiledKernel
from opkiln.errors import ArtifactError, Error, GraphError, ServerError
from opkiln.graph import Graph
from opkiln.kernel import load
from opkiln.settings import Settings
from opkiln.torch import agreement
from opkiln.torch.devices import target_for
from opkiln.torch.fallback import warn
from opkiln.torch.launcher import Kernel, Launcher
from opkiln.torch.options import Options

Results = Sequence[CompiledKernel | Error]


# The servers whose last call failed, and when to try each again. No graph waits for one of these.
_outages: dict[Settings, float] = {}
_loaders: weakref.WeakSet["Loader"] = weakref.WeakSet()


class Loader:
    def __init__(self, launchers: list[Launcher], options: Options) -> None:
        self._options = options
        self._client = options.client
        self._pending = launchers
        self._loaded: dict[tuple[object, ...], Kernel] = {}
        self._retrying = threading.Lock()
        _loaders.add(self)

    def load(self) -> None:
        """Waits for one deadline at most. What is missing is fetched later, off this thread."""
        is_down = self._client.settings in _outages and not self._options.strict
        failure = self._install(self._fetch(offline=is_down))
        if failure and not is_down:
            self._note_outage()
            seconds = self._options.retry_seconds
            warn(failure, f"until it answers; it is tried again every {seconds:g} s")
        for launcher in self._pending:
            launcher.on_absent_kernel = self._retry_if_due

    def load_like_other_ranks(self) -> None:
        """The choice is for good, since ranks could not all change it at the same step."""
        requests = [(launcher.request, launcher.device.type) for launcher in self._pending]
        ours = dict(zip(requests, self._fetch(), strict=True))
        # Another rank may be that far behind, and then wait as long for its own server.
        agreed = agreement.agree(ours, patience=2 * self._client.timeout)
        if failure := self._install([agreed[request] for request in requests]):
            warn(failure, "on every rank for the rest of the job, so that replicas stay equal")

    def _fetch(self, offline: bool = False) -> Results:
        """Kernels that this machine has loaded, or errors.

        It makes one call for each target. A server that fails one is not waited for again.
        """
        wanted = [(target_for(launcher.device), launcher.request) for launcher in self._pending]
        results: dict[tuple[str, Graph], CompiledKernel | Error] = {}
        outage = None
        for target in dict.fromkeys(target for target, _ in wanted):
            batch = [item for item in wanted if item[0] == target]
            requests = (request for _, request in batch)
            answers = self._client.fetch(requests, target=target, offline=offline or bool(outage))
            for item, answer in zip(batch, answers, strict=True):
                if isinstance(answer, ServerError):
                    outage = outage or answer
                results[item] = outage if outage and isinstance(answer, ServerError) else answer
        pairs = zip(self._pending, wanted, strict=True)
        return [self._if_loadable(results[item], launcher) for launcher, item in pairs]

    def _if_loadable(
        self, result: CompiledKernel | Error, launcher: Launcher
    ) -> CompiledKernel | Error:
        if isinstance(result, CompiledKernel):
            try:
                self._load(result, launcher)
            except (ArtifactError, MemoryError) as error:
                return ArtifactError(str(error))
        return result

    def _load(self, compiled: CompiledKernel, launcher: Launcher) -> Kernel:
        identity = compiled.digest, compiled.inputs, compiled.outputs
        if identity not in self._loaded:
            summary = f"the region of {', '.join(launcher.status.operators)}"
            self._loaded[identity] = load(compiled, summary)
        kernel = self._loaded[identity]
        if isinstance(kernel, _native.GpuKernel):
            kernel.load(launcher.device.index)  # Now, so that no launch waits for the driver.
        return kernel

    def _install(self, results: Results) -> ServerError | None:
        """Returns a failure that may pass, if there is one."""
        self._raise_if_strict(results)
        waiting, self._pending, failure = self._pending, [], None
        for launcher, result in zip(waiting, results, strict=True):
            if isinstance(result, CompiledKernel):
                launcher.install(self._load(result, launcher))
                continue
            launcher.status.missing_kernel = str(result)
            if isinstance(result, ServerError):
                self._pending.append(launcher)
                failure = result
            elif isinstance(result, GraphError):
                warn(f"the server refused a region: {result}", "in that region")
            else:
                warn(result, "for the rest of the job")
        return failure

    def _raise_if_strict(self, results: Results) -> None:
        for result in results:
            if self._options.strict and isinstance(result, Error):
                raise result

    def _note_outage(self) -> None:
        _outages[self._client.settings] = time.monotonic() + self._options.retry_seconds

    def _retry_if_due(self) -> None:
        is_due = time.monotonic() >= _outages.get(self._client.settings, -math.inf)
        if is_due and self._pending and self._retrying.acquire(blocking=False):
            threading.Thread(target=self._retry, name="opkiln retry", daemon=True).start()

    def _retry(self) -> None:
        try:
            if self._install(self._fetch()):
                self._note_outage()
            else:
                _outages.pop(self._client.settings, None)
        finally:
            self._retrying.release()

    @staticmethod
    def _forget_retries() -> None:
        for loader in _loaders:
            loader._retrying = threading.Lock()


os.register_at_fork(after_in_child=Loader._forget_retries)
