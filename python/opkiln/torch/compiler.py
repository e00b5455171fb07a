"""The way from Dynamo's graph to something that runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.exc import RestartAnalysis, TensorifyScalarRestartAnalysis
from torch._dynamo.precompile_context import PrecompileContext
from torch.fx import GraphModule

from opkiln import relay_process
from opkiln.torch import fallback, reporting, shape_profile
from opkiln.torch.assumptions import WrongTraceError, has_partial_views
from opkiln.torch.compiled_function import CompiledFunction, PrecompiledArtifact
from opkiln.torch.compiled_graph import load_kernels
from opkiln.torch.options import Options
from opkiln.torch.stored_trace import Trace
from opkiln.torch.trace_cache import TraceCache

shape_profile.install()


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    **_inductor_settings: object,
) -> Callable[..., Any]:
    """What `backend="opkiln"` names."""
    settings = Options.of(options or {})
    relay_process.prepare()
    shape_profile.read(settings.client)  # A bundle that cannot be read is an error.
    shape_profile.write(settings.client.record_folder)
    cache = TraceCache(module, example_inputs, settings)
    trace, kernels = cache.find()
    try:
        trace = trace or _try_to_trace(module, example_inputs, settings)
    except TensorifyScalarRestartAnalysis:
        cache.keep_restart()
        raise
    if trace:
        kernels = load_kernels(trace.graphs, settings, kernels)
        cache.keep(trace, kernels)
    function = CompiledFunction(lambda: module, trace, kernels, settings)
    if torch._dynamo.config.caching_precompile and hasattr(module, "_backend_id"):
        _keep_for_precompile(str(module._backend_id), function)
    return function


def _try_to_trace(
    module: GraphModule, example_inputs: Sequence[Any], options: Options
) -> Trace | None:
    # Here, since a prepared model needs none of what this imports.
    from opkiln.torch import tracing

    try:
        return tracing.trace(module, example_inputs, options)
    except RestartAnalysis:
        raise
    except tracing.CompileError as error:
        raise error.args[0] from None
    except Exception as error:
        is_wrong = isinstance(error, WrongTraceError)
        reason = str(error) if is_wrong else fallback.describe_failure("tracing", error)
        # AOTAutograd cannot trace some writes to views, which is no fault for strict mode to show.
        if not is_wrong and not has_partial_views(example_inputs):
            if options.strict:
                raise
            fallback.warn(reason, "in that graph")
        record = reporting.GraphRecord.unfused_graph(module.graph, reason)
        reporting.add(record, options)
        return None


def _keep_for_precompile(backend_id: str, function: CompiledFunction) -> None:
    """Without an artifact, Dynamo traces the frame again at the next start."""
    if function.pickled_trace:
        data = CompiledFunction.serialize_compile_artifacts(function)
        PrecompileContext.record_artifact(PrecompiledArtifact(backend_id, data))
