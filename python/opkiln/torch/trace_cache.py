"""Lets a job that starts again skip AOTAutograd and the cutting into regions."""

import logging
from collections.abc import Sequence
from typing import Any

from torch._dynamo.exc import RestartAnalysis
from torch._functorch._aot_autograd.autograd_cache import should_use_local_autograd_cache
from torch.compiler._cache import CacheArtifactManager
from torch.fx import GraphModule

from opkiln.torch import stored_trace, trace_files
from opkiln.torch.cache_key import cache_key, shape_env
from opkiln.torch.loader import Kernels
from opkiln.torch.options import Options
from opkiln.torch.trace_files import TraceFile

_log = logging.getLogger(__name__)


class TraceCache:
    """For one of Dynamo's graphs."""

    def __init__(self, module: GraphModule, inputs: Sequence[Any], options: Options) -> None:
        self._module = module
        self._settings = options.client.settings
        is_on = (
            stored_trace.CAN_STORE and options.caches_traces and should_use_local_autograd_cache()
        )
        self._key = cache_key(module, inputs, options) if is_on else None
        self._guard_count = len(shape_env().guards) if self._key else 0
        self._is_hit = False

    def find(self) -> tuple[stored_trace.Trace | None, Kernels]:
        """A trace, and the kernels that came with it."""
        for file in trace_files.read_all(self._key, self._settings) if self._key else ():
            try:
                if trace := stored_trace.restore(file.trace, self._module):
                    self._is_hit = True
                    return trace, file.kernels
            except RestartAnalysis:
                self._offer(file)
                raise
            except Exception:
                _log.info("a stored trace does not load", exc_info=True)
        return None, {}

    def keep(self, trace: stored_trace.Trace, kernels: Kernels) -> None:
        has_failed = any(graph.failure for graph in trace.graphs)
        if not self._key or not trace.pickled or has_failed or self._has_lost_guards():
            return
        if not self._is_hit:
            trace_files.write(self._key, trace.pickled, self._settings)
        self._offer(TraceFile(trace.pickled, kernels))

    def keep_restart(self) -> None:
        if self._key:
            restart = stored_trace.store_restart()
            trace_files.write(self._key, restart, self._settings)
            self._offer(TraceFile(restart, {}))

    def _offer(self, file: TraceFile) -> None:
        """To `save_cache_artifacts`, as a type of PyTorch's own: loading then needs no import."""
        assert self._key
        CacheArtifactManager.record_artifact("aot_autograd", self._key, file.encode(self._key))

    def _has_lost_guards(self) -> bool:
        """A stored trace keeps its guards on the graph's sizes, but none on a float."""
        sizes = stored_trace.symbolic_sizes(self._module)
        kept = {symbol for size in sizes for symbol in size.node._expr.free_symbols}
        added = shape_env().guards[self._guard_count :]
        return any(not guard.expr.free_symbols <= kept for guard in added)
