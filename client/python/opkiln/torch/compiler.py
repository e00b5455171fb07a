"""The way from Dynamo's graph to something that runs."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule

from opkiln import relay
from opkiln.torch import agreement, reporting
from opkiln.torch.channels_last import store_channels_last
from opkiln.torch.decompositions import decompositions
from opkiln.torch.dependencies import Dependencies
from opkiln.torch.launcher import Launcher
from opkiln.torch.loader import Loader
from opkiln.torch.options import Options
from opkiln.torch.region import Region
from opkiln.torch.rewrite import Runner, rewrite


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    **_inductor_settings: object,
) -> Callable[..., Any]:
    """What `backend="opkiln"` names."""
    settings = Options.of(options or {})
    relay.prepare()
    return aot_autograd(
        fw_compiler=functools.partial(compile_graph, options=settings, is_replicated=False),
        inference_compiler=functools.partial(_compile_without_autograd, options=settings),
        decompositions=decompositions(settings.eager_random),
        partition_fn=_split_passes,
        keep_inference_input_mutations=True,
    )(module, example_inputs)


def _split_passes(joint: GraphModule, *args: Any, **kwargs: Any) -> tuple[GraphModule, GraphModule]:
    store_channels_last(joint)
    return min_cut_rematerialization_partition(joint, *args, **kwargs)


def _compile_without_autograd(
    module: GraphModule, example_inputs: Sequence[Any], options: Options
) -> Runner:
    store_channels_last(module)
    # Ranks differ in their activations anyway, and average their gradients. What runs outside
    # autograd, such as an optimiser step or gradient clipping, must give all the same bits.
    return compile_graph(module, example_inputs, options, is_replicated=True)


def compile_graph(
    module: GraphModule, _example_inputs: Sequence[Any], options: Options, is_replicated: bool
) -> Runner:
    """Takes ATen operators, with the metadata that tracing leaves."""
    dependencies = Dependencies(module.graph)
    record = reporting.GraphRecord(dependencies)
    launchers: list[Launcher] = []

    def runner_for(region: Region) -> Runner:
        launchers.append(Launcher(region, record.add_region(region.nodes), options.strict))
        return launchers[-1].run

    run = rewrite(module, dependencies, runner_for)
    loader = Loader(launchers, options)
    if is_replicated and agreement.has_replicas():
        loader.load_like_other_ranks()
    else:
        loader.load()
    reporting.records.append(record)
    if options.prints_report:
        print(reporting.summarise([record]), file=sys.stderr)
    return run
