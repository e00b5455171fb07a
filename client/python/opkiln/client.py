"""The client of the compile service."""

import math
import os
import shutil
import time
import warnings
from collections.abc import Iterable
from pathlib import Path

from opkiln import _native, relay
from opkiln.compiled import CompiledKernel
from opkiln.errors import Error, ServerError
from opkiln.files import home_path
from opkiln.gpu import resolve_target
from opkiln.kernel import Kernel
from opkiln.local_cache import LocalCache
from opkiln.origins import (
    Credentials,
    FilePath,
    Origin,
    PerUserServer,
    Server,
    SharedServer,
    path_setting,
)
from opkiln.request import Request, Source

_DEFAULT_TIMEOUT = 30
_DEFAULT_CACHE_MIB = 1024


class Client:
    """Looks in the node-local cache, in a bundle, and then asks a server.

    Safe across threads and forks.

    Args:
        address: "HOST:PORT", "tls://HOST:PORT" or "unix:PATH". By default $OPKILN_SERVER, or else
            a per-user server that the opkiln-server on PATH starts.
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
        home = home_path()
        self.server: Server
        if address := address or os.environ.get("OPKILN_SERVER", "").strip():
            self.server = SharedServer(address, (credentials or Credentials()).with_environment())
        else:
            program = shutil.which("opkiln-server")
            self.server = PerUserServer(home, program and str(Path(program).absolute()))
        self.timeout = number_setting(timeout, "OPKILN_TIMEOUT", _DEFAULT_TIMEOUT)
        self._record = path_setting(record, "OPKILN_RECORD")
        self._bundle = path_setting(bundle, "OPKILN_BUNDLE")
        self._cache = None
        if mib := number_setting(local_cache_mib, "OPKILN_LOCAL_CACHE_MIB", _DEFAULT_CACHE_MIB):
            try:
                self._cache = LocalCache(home, int(mib * 2**20))
            except OSError as error:
                _warn_of_cache(error)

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
        requests = [Request.of(source, target) for source in sources]
        results: dict[Request, CompiledKernel | Error] = {}
        wanted = []
        for request in dict.fromkeys(requests):
            if self._record:
                request.record(self._record)
            entry = self._cache.get(request) if self._cache else None
            if entry:
                results[request] = entry.kernel
            if not entry or not entry.is_fresh:
                wanted.append(request)
        deadline = time.monotonic() + self.timeout
        for origin in (self._bundle, None if offline else self.server):
            if not origin or not wanted:
                continue
            answers = self._ask(origin, wanted, deadline)
            for request, result in answers.items():
                # An old kernel is better than none.
                if not isinstance(results.get(request), CompiledKernel) or isinstance(
                    result, CompiledKernel
                ):
                    results[request] = result
            wanted = [request for request in wanted if isinstance(answers[request], ServerError)]
        absent = ServerError("the kernel is not in the node-local cache")
        return [results.get(request, absent) for request in requests]

    def _ask(
        self, origin: Origin, requests: list[Request], deadline: float
    ) -> dict[Request, CompiledKernel | Error]:
        results: dict[Request, CompiledKernel | Error] = {}
        try:
            for position, result in relay.compile_batch(origin, requests, deadline):
                results[requests[position]] = result
        except Error as error:
            results = {request: results.get(request, error) for request in requests}
        kernels = {key: item for key, item in results.items() if isinstance(item, CompiledKernel)}
        if self._cache and kernels:
            try:
                self._cache.put(kernels)
            except OSError as error:
                _warn_of_cache(error)
        return results


def number_setting(given: float | None, variable: str, default: float) -> float:
    """The argument if there is one, or else the environment's value, or else the default."""
    text = (os.environ.get(variable) or default) if given is None else given
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1e6:
        raise ValueError(f"{variable} must be a number from 0 to 1000000, not {text!r}")
    return number


def _warn_of_cache(error: OSError) -> None:
    reason = error.strerror or error
    warnings.warn(
        f"opkiln cannot keep kernels in {home_path()}: {reason}. "
        "Set OPKILN_HOME to a private folder on local disk.",
        stacklevel=1,
    )
