"""Gets the kernels of one graph, and installs them in its launchers."""

import functools
from collections.abc import Sequence

from opkiln import _native
from opkiln.compiled import CompiledKernel
from opkiln.errors import ArtifactError, Error, GraphError, ServerError
from opkiln.kernel import load
from opkiln.outages import OutageWatcher, fetch_for_targets
from opkiln.torch import agreement, reporting
from opkiln.torch.devices import target_for
from opkiln.torch.fallback import warn
from opkiln.torch.launcher import Launcher
from opkiln.torch.native_launch import Kernel
from opkiln.torch.options import Options

Results = Sequence[CompiledKernel | Error]
Kernels = dict[agreement.Region, CompiledKernel]


class Loader:
    def __init__(self, launchers: list[Launcher], options: Options, prepared: Kernels) -> None:
        """The client is asked only for what `prepared` lacks, or this machine cannot run."""
        self.installed: Kernels = {}
        self._options = options
        self._client = options.client
        self._prepared = prepared
        self._pending = launchers
        self._loaded: dict[tuple[object, ...], Kernel] = {}
        self._server = OutageWatcher(self._client.settings, options.retry_seconds)
        for launcher in launchers:
            launcher.is_strict = options.strict
            launcher.on_refused_launch = functools.partial(
                reporting.send_summary, self._client.settings
            )

    def load(self) -> None:
        """Waits for one deadline at most. What is missing is fetched later, off this thread."""
        is_down = self._server.is_down and not self._options.strict
        failure = self._install(self._fetch(offline=is_down))
        if failure and not is_down:
            self._server.note_failure()
            seconds = self._options.retry_seconds
            warn(failure, f"until it answers; it is tried again every {seconds:g} s")
        for launcher in self._pending:
            launcher.on_absent_kernel = self._retry_if_due

    def load_like_other_ranks(self) -> None:
        """The choice is for good, since ranks could not all change it at the same step."""
        requests = list(map(_region_of, self._pending))
        ours = dict(zip(requests, self._fetch(), strict=True))
        # Another rank may be that far behind, and then wait as long for its own server.
        agreed = agreement.agree(ours, patience=2 * self._client.timeout)
        if failure := self._install([agreed[request] for request in requests]):
            warn(failure, "on every rank for the rest of the job, so that replicas stay equal")

    def _fetch(self, offline: bool = False) -> Results:
        """Kernels that this machine has loaded, or errors."""
        for launcher in self._pending:
            self._client.record([launcher.request], launcher.status.lines)
        found = {x: kernel for x in self._pending if (kernel := self._prepared_for(x))}
        rest = [launcher for launcher in self._pending if launcher not in found]
        wanted = [(target_for(launcher.device), launcher.request) for launcher in rest]
        results = map(self._if_loadable, fetch_for_targets(self._client, wanted, offline), rest)
        return [found.get(launcher) or next(results) for launcher in self._pending]

    def _prepared_for(self, launcher: Launcher) -> CompiledKernel | None:
        kernel = self._prepared.get(_region_of(launcher))
        return (
            None if not kernel or isinstance(self._if_loadable(kernel, launcher), Error) else kernel
        )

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
            self._loaded[identity] = load(compiled, launcher.name, summary)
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
                self.installed[_region_of(launcher)] = result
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

    def _retry_if_due(self) -> None:
        if self._pending:
            self._server.retry_if_due(self._retry)

    def _retry(self) -> ServerError | None:
        failure = self._install(self._fetch())
        reporting.send_summary(self._client.settings)
        return failure


def _region_of(launcher: Launcher) -> agreement.Region:
    return launcher.request, launcher.device.type
