"""What the back end gives Dynamo, and its form in the files of a prepared model."""

import functools
import hashlib
import pickle
from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo.aot_compile_types import SerializableCallable
from torch._dynamo.precompile_context import BackendCacheArtifact
from torch.fx import GraphModule

from opkiln.errors import ArtifactError
from opkiln.torch import reporting, serialization, stored_trace
from opkiln.torch.assumptions import lifted_tensors
from opkiln.torch.compiled_graph import load_kernels
from opkiln.torch.loader import Kernels
from opkiln.torch.options import Options
from opkiln.torch.serialization import StoredGraph
from opkiln.torch.trace_files import TraceFile

_HEADER = b"opkiln prepared graph 1"


class CompiledFunction(SerializableCallable):
    """Runs the trace where that is right, and otherwise Dynamo's graph, as eager mode does."""

    def __init__(
        self,
        get_module: Callable[[], GraphModule],
        trace: stored_trace.Trace | None,
        kernels: Kernels,
        options: Options,
    ) -> None:
        self._get_module = functools.cache(get_module)
        self._trace = trace
        self._kernels = kernels
        self._options = options
        self._objections: set[str] = set()

    def __call__(self, *inputs: Any) -> Any:
        if self._trace is not None:
            objection = self._trace.assumptions.objection(inputs)
            if objection is None:
                return self._trace.function(*inputs)
            if objection not in self._objections:
                self._objections.add(objection)
                record = reporting.GraphRecord.unfused_graph(self._get_module().graph, objection)
                reporting.add(record, self._options)
        return self._get_module().forward(*inputs)

    @property
    def pickled_trace(self) -> bytes | None:
        """None if no other process could run it without Dynamo's live graph."""
        if self._trace is None or lifted_tensors(self._get_module()):
            return None
        return self._trace.pickled

    @classmethod
    def serialize_compile_artifacts(cls, function: "CompiledFunction") -> bytes:
        graph, options = StoredGraph.of(function._get_module()), function._options
        fields = {"graph": serialization.dumps(graph), "options": options.given}
        if trace := function.pickled_trace:
            fields["trace"] = TraceFile(trace, function._kernels).encode(_key(options))
        body = pickle.dumps(fields)
        return _header(body) + b"\n" + body

    @classmethod
    def deserialize_compile_artifacts(cls, data: bytes) -> "PreparedFunction":
        return PreparedFunction(data)


class PreparedFunction(SerializableCallable):
    """A CompiledFunction from a file.

    It loads at its first call, since a job may set up its process group after reading the file.
    """

    def __init__(self, data: bytes) -> None:
        header, _, body = data.partition(b"\n")
        if header != _header(body):
            raise ArtifactError("the prepared graph is damaged, or of an unknown version")
        self._data = data
        fields = pickle.loads(body)
        self._graph: bytes = fields["graph"]
        self._options = Options.of(fields["options"])
        self._file = TraceFile.decode(fields.get("trace", b""), _key(self._options))

    @property
    def has_trace(self) -> bool:
        """Not if another version of opkiln made it, or other options."""
        return self._file is not None

    def __call__(self, *inputs: Any) -> Any:
        return self._function(*inputs)

    @functools.cached_property
    def _function(self) -> Callable[..., Any]:
        if self._file is None:
            options = self._options.given
            return torch.compile(self._module(), backend="opkiln", options=options)
        trace = stored_trace.restore(self._file.trace, module=None)
        assert trace is not None
        kernels = load_kernels(trace.graphs, self._options, self._file.kernels)
        return CompiledFunction(self._module, trace, kernels, self._options)

    def _module(self) -> GraphModule:
        graph: StoredGraph = pickle.loads(self._graph)
        return graph.to_module()

    @classmethod
    def serialize_compile_artifacts(cls, function: "PreparedFunction") -> bytes:
        return function._data

    @classmethod
    def deserialize_compile_artifacts(cls, data: bytes) -> "PreparedFunction":
        return PreparedFunction(data)


class PrecompiledArtifact(BackendCacheArtifact[PreparedFunction]):
    """For `caching_precompile`. Its content is a serialised CompiledFunction."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dynamo takes an error for a miss only while it unpickles.
        if not PreparedFunction(state["content"]).has_trace:
            raise ArtifactError("another version of opkiln, or other options, prepared this graph")
        vars(self).update(state)

    def after_deserialization(self) -> PreparedFunction:
        return PreparedFunction(self.content)


def _header(body: bytes) -> bytes:
    return _HEADER + b" " + hashlib.sha256(body).hexdigest().encode()


def _key(options: Options) -> str:
    """The environment can change this option after a graph was prepared."""
    return f"eager_random={options.eager_random}"
