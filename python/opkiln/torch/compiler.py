"""The way from Dynamo's graph to something that runs."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import RestartAnalysis
from torch.fx import GraphModule

from opkiln import relay_process
from opkiln.torch import agreement, fallback, reporting
from opkiln.torch.assumptions import Assumptions, WrongTraceError, has_partial_views
from opkiln.torch.channels_last import store_channels_last
from opkiln.torch.decompositions import decompositions
from opkiln.torch.dependencies import Dependencies
from opkiln.torch.launcher import Launcher
from opkiln.torch.loader import Loader
from opkiln.torch.options import Options
from opkiln.torch.region import Region
from opkiln.torch.rewrite import Runner, boxed, rewrite
from opkiln.torch.split import split_passes
from opkiln.torch.workarounds import gradient_layouts, remake_detached_results_from_strides


class _CompileError(Exception):
    """Carries an error of ours through AOTAutograd, so that it is told from one of tracing."""


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    **_inductor_settings: object,
) -> Callable[..., Any]:
    """What `backend="opkiln"` names. Dynamo's own graph, `module`, runs as eager mode does."""
    settings = Options.of(options or {})
    relay_process.prepare()
    try:
        assumptions = Assumptions(module, example_inputs)
        with gradient_layouts(module):
            compiled = _trace_and_compile(module, example_inputs, settings, assumptions)
    except RestartAnalysis:
        raise
    except _CompileError as error:
        raise error.args[0] from None
    except Exception as error:
        # AOTAutograd cannot trace some writes to views, which is no fault for strict mode to show.
        is_expected = isinstance(error, WrongTraceError) or has_partial_views(example_inputs)
        if settings.strict and not is_expected:
            raise
        reason = str(error) if isinstance(error, WrongTraceError) else _failure("tracing", error)
        if not is_expected:
            fallback.warn(reason, "in that graph")
        _note(reporting.GraphRecord.unfused_graph(module.graph, reason), settings)
        return module.forward

    objections: set[str] = set()

    def run(*inputs: Any) -> Any:
        objection = assumptions.objection(inputs)
        if objection is None:
            return compiled(*inputs)
        if objection not in objections:
            objections.add(objection)
            _note(reporting.GraphRecord.unfused_graph(module.graph, objection), settings)
        return module.forward(*inputs)

    return run


def _trace_and_compile(
    module: GraphModule, example_inputs: Sequence[Any], options: Options, assumptions: Assumptions
) -> Callable[..., Any]:
    def compile_forward(graph: GraphModule, inputs: Sequence[Any], is_inference: bool) -> Runner:
        assumptions.learn(graph)
        remake_detached_results_from_strides()
        if is_inference:
            store_channels_last(graph)
        try:
            # Ranks differ in their activations anyway, and average their gradients. What runs
            # outside autograd, such as an optimiser step, must give all of them the same bits.
            return compile_graph(graph, inputs, options, is_replicated=is_inference)
        except Exception as error:
            raise _CompileError(error) from error

    return aot_autograd(
        fw_compiler=functools.partial(compile_forward, is_inference=False),
        bw_compiler=functools.partial(compile_graph, options=options, is_replicated=False),
        inference_compiler=functools.partial(compile_forward, is_inference=True),
        decompositions=decompositions(options.eager_random),
        partition_fn=_split_passes,
        keep_inference_input_mutations=True,
    )(module, example_inputs)


def _split_passes(joint: GraphModule, *args: Any, **kwargs: Any) -> tuple[GraphModule, GraphModule]:
    store_channels_last(joint)
    return split_passes(joint, *args, **kwargs)


def compile_graph(
    module: GraphModule, _example_inputs: Sequence[Any], options: Options, is_replicated: bool
) -> Runner:
    """Takes ATen operators, with the metadata that tracing leaves."""
    must_agree = is_replicated and agreement.has_replicas()
    try:
        run, record, launchers = _cut_into_regions(module, options)
        if not must_agree:
            Loader(launchers, options).load()
    except Exception as error:
        if options.strict:
            raise
        reason = _failure("compiling", error)
        fallback.warn(reason, "in that graph")
        _note(reporting.GraphRecord.unfused_graph(module.graph, reason), options)
        return boxed(module, module.graph)
    # An error here must end the job, since one rank that fell back alone would drift away.
    if must_agree:
        Loader(launchers, options).load_like_other_ranks()
    _note(record, options)
    return run


def _cut_into_regions(
    module: GraphModule, options: Options
) -> tuple[Runner, reporting.GraphRecord, list[Launcher]]:
    dependencies = Dependencies(module.graph)
    record = reporting.GraphRecord.before_fusion(dependencies)
    launchers: list[Launcher] = []

    def runner_for(region: Region) -> Runner:
        status = record.add_region(region.nodes, dependencies)
        launchers.append(Launcher(region, status, options.strict))
        return launchers[-1].run

    return rewrite(module, dependencies, runner_for), record, launchers


def _failure(stage: str, error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{stage} failed with {type(error).__name__}: {first_line}"


def _note(record: reporting.GraphRecord, options: Options) -> None:
    reporting.records.append(record)
    if options.prints_report:
        print(reporting.summarise([record]), file=sys.stderr)
