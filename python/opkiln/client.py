"""The client of the compile service."""

import os
from collections.abc import Iterable, Sequence

from opkiln import _native, recording, relay, request
from opkiln.compiled import CompiledKernel
from opkiln.errors import Error, GraphError
from opkiln.gpu import resolve_target
from opkiln.kernel import Kernel
from opkiln.request import Source
from opkiln.settings import (
    Credentials,
    FilePath,
    Settings,
    flag_setting,
    home_path,
    job_name,
    number_setting,
    path_setting,
)

_DEFAULT_TIMEOUT = 30
_DEFAULT_CACHE_MIB = 1024


class Client:
    """Looks in a bundle, in the node-local cache, and then asks a server.

    Safe across threads and forks.

    Args:
        address: "HOST:PORT", "tls://HOST:PORT" or "unix:PATH". By default $OPKILN_SERVER, or else
            a per-user server, which starts itself.
        timeout: the seconds that one call may take. By default $OPKILN_TIMEOUT, or 30.
        local_cache_mib: the node-local cache's bound, or 0 for no such cache. By default
            $OPKILN_LOCAL_CACHE_MIB, or 1024.
        record: a folder that gets a file for each request. By default $OPKILN_RECORD.
        credentials: for a server with an address.
        bundle: a file from `opkiln bundle export`. By default $OPKILN_BUNDLE.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        timeout: float | None = None,
        local_cache_mib: float | None = None,
        record: FilePath | None = None,
        credentials: Credentials | None = None,
        bundle: FilePath | None = None,
    ) -> None:
        self.settings = Settings(
            address or os.environ.get("OPKILN_SERVER", "").strip(),
            home_path(),
            (credentials or Credentials()).with_environment(),
            path_setting(bundle, "OPKILN_BUNDLE"),
            number_setting(local_cache_mib, "OPKILN_LOCAL_CACHE_MIB", _DEFAULT_CACHE_MIB),
            job_name() if flag_setting(None, "OPKILN_SUMMARIES", default=True) else "",
        )
        self.timeout = number_setting(timeout, "OPKILN_TIMEOUT", _DEFAULT_TIMEOUT)
        self.record_folder = path_setting(record, "OPKILN_RECORD")

    def compile(self, source: Source, *, target: str = "host") -> Kernel:
        """Returns the kernel for a Graph, a graph file's path, or such a file's contents.

        A target is a name such as "sm_90", or "host" for this CPU, or "cuda:N" for that GPU.
        """
        return self.compile_all([source], target=target)[0]

    def compile_all(self, sources: Iterable[Source], *, target: str = "host") -> list[Kernel]:
        """Compiles in parallel, in one call. Raises the error of the first source that failed."""
        kernels = []
        for result in self.fetch(sources, target=target):
            if isinstance(result, Error):
                raise result
            kernels.append(Kernel(result))
        return kernels

    def fetch(
        self, sources: Iterable[Source], *, target: str = "host", offline: bool = False
    ) -> list[CompiledKernel | Error]:
        """For each source, its artifact or the reason why there is none. Nothing is loaded.

        With `offline`, no server is asked.
        """
        target = _native.host_target() if target == "host" else resolve_target(target)
        sources = list(sources)
        graphs = [request.contents_of(source) for source in sources]
        distinct = list(dict.fromkeys(graphs))
        self.record(distinct)
        answers = relay.fetch(self.settings, distinct, target, self.timeout, offline)
        results = dict(zip(distinct, answers, strict=True))
        return [
            request.explained(result, source) if isinstance(result, GraphError) else result
            for source, result in zip(sources, map(results.__getitem__, graphs), strict=True)
        ]

    def record(self, sources: Iterable[Source], lines: Sequence[str] = ()) -> None:
        """Writes them to the folder for recorded requests, if there is one, as `fetch` does.

        `lines` say where they come from, each as "file:line". By default that is this call.
        """
        if self.record_folder:
            for source in sources:
                recording.add_request(self.record_folder, request.contents_of(source), lines)
