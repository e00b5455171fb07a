"""One graph of ATen operators, with its regions replaced by launches."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from torch._inductor.codecache import output_code_log
from torch._inductor.output_code import OutputCode
from torch.fx import GraphModule
from torch.fx.graph import _BoxedCodeGen

from opkiln.torch import agreement, fallback, reporting
from opkiln.torch.complex_pairs import multiply_as_pairs
from opkiln.torch.dependencies import Dependencies, bodies_of
from opkiln.torch.launcher import Launcher
from opkiln.torch.loader import Kernels, Loader
from opkiln.torch.options import Options
from opkiln.torch.region import Region
from opkiln.torch.rewrite import Runner, rewrite
from opkiln.torch.serialization import StoredGraph
from opkiln.torch.slice_writes import close_gaps


class CompiledGraph(OutputCode):
    """It can be pickled until `load_kernels` has run, which must come before the first call.

    A call takes its arguments as one list, which it empties so that they can be freed.
    """

    def __init__(self, module: GraphModule, is_replicated: bool, is_strict: bool) -> None:
        """Takes ATen operators, with the metadata that tracing leaves."""
        self._boxed_call = True
        self.is_replicated = is_replicated
        self.launchers: list[Launcher] = []
        self.record = reporting.GraphRecord()
        self.failure: str | None = None
        try:
            self._graph = self._fuse(module)
        except Exception as error:
            if is_strict:
                raise
            self.failure = fallback.describe_failure("compiling", error)
            self.launchers = []
            self.record = reporting.GraphRecord.unfused_graph(module.graph, self.failure)
            self._graph = StoredGraph.of(module)

    def _fuse(self, module: GraphModule) -> StoredGraph:
        multiply_as_pairs(module)
        close_gaps(module)
        dependencies = Dependencies(module.graph)
        self.record.add_unfused(dependencies.refusals.items())

        def runner_for(region: Region) -> Runner:
            status = self.record.add_region(region.nodes, dependencies)
            self.launchers.append(Launcher(region, status))
            return self.launchers[-1].run

        fused = StoredGraph.of_graph(rewrite(module, dependencies, runner_for), module)
        # By name, so that a body with several callers is compiled once.
        for name in dict.fromkeys(name for node in module.graph.nodes for name in bodies_of(node)):
            fused.attributes[name] = self._fuse(operator.attrgetter(name)(module)).to_module()
        return fused

    @functools.cached_property
    def _forward(self) -> Callable[[Sequence[Any]], Any]:
        forward: Callable[[Sequence[Any]], Any] = self._graph.to_module(_BoxedCodeGen()).forward
        return forward

    def __call__(self, inputs: Sequence[Any]) -> Any:
        return self._forward(inputs)

    def post_compile(self, *_args: object, **_kwargs: object) -> None:
        """AOTAutograd calls this on a cached graph. `load_kernels` does the work, for all."""


def load_kernels(
    graphs: Sequence[CompiledGraph], options: Options, prepared: Kernels | None = None
) -> Kernels:
    """Gets the kernels of all the graphs in one call, and reports the graphs."""
    launchers = [launcher for graph in graphs for launcher in graph.launchers]
    for launcher in launchers:
        output_code_log.debug("%s on %s:\n%s", launcher.name, launcher.device, launcher.request)
    loader = Loader(launchers, options, prepared or {})
    if any(graph.is_replicated for graph in graphs) and agreement.has_replicas():
        # An error here must end the job, since one rank that fell back alone would drift away.
        loader.load_like_other_ranks()
    else:
        try:
            loader.load()
        except Exception as error:
            if options.strict:
                raise
            reason = fallback.describe_failure("compiling", error)
            fallback.warn(reason, "in that graph")
            for launcher in launchers:
                launcher.kernel, launcher.status.missing_kernel = None, reason
    for graph in graphs:
        if graph.failure:
            fallback.warn(graph.failure, "in that graph")
        reporting.add(graph.record, options)
    return loader.installed
