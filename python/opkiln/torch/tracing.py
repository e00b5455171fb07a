"""Runs AOTAutograd on Dynamo's graph."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache
from torch._functorch._aot_autograd.schemas import AOTAutogradCacheInfo
from torch.fx import GraphModule
from torch.nn import functional

from opkiln.torch.assumptions import Assumptions
from opkiln.torch.attention import attend
from opkiln.torch.channels_last import store_channels_last
from opkiln.torch.compiled_graph import CompiledGraph
from opkiln.torch.decompositions import decompositions
from opkiln.torch.embedding_bag import embedding_bag
from opkiln.torch.options import Options
from opkiln.torch.resize import interpolate
from opkiln.torch.split import split_passes
from opkiln.torch.stored_trace import CAN_STORE, Trace, store, symbolic_sizes
from opkiln.torch.substitutes import substituted
from opkiln.torch.workarounds import (
    donate_no_buffers,
    gradient_layouts,
    remake_detached_results_from_strides,
)

_ENTRY_KEY = "opkiln"


class CompileError(Exception):
    """Carries an error of ours through AOTAutograd, so that it is told from one of tracing."""


def trace(module: GraphModule, example_inputs: Sequence[Any], options: Options) -> Trace:
    """Loads no kernels. Raises WrongTraceError, CompileError, and whatever tracing raises."""
    assumptions = Assumptions(module, example_inputs)
    graphs: list[CompiledGraph] = []
    pickled = None

    def compile_graph(graph: GraphModule, _inputs: object, is_replicated: bool = False) -> Any:
        try:
            graphs.append(CompiledGraph(graph, is_replicated, options.strict))
        except Exception as error:
            raise CompileError(error) from error
        return graphs[-1]

    def compile_forward(graph: GraphModule, inputs: object, is_inference: bool) -> Any:
        assumptions.learn(module, graph)
        remake_detached_results_from_strides()
        donate_no_buffers()
        if is_inference:
            store_channels_last(graph)
        # Ranks differ in their activations anyway, and average their gradients. What runs outside
        # autograd, such as an optimiser step, must give all of them the same bits.
        return compile_graph(graph, inputs, is_replicated=is_inference)

    def keep(entry: Any) -> None:
        nonlocal pickled
        pickled = store(entry, graphs, assumptions, module)

    substitutes: dict[Callable[..., Any], Callable[..., Any]] = {
        functional.scaled_dot_product_attention: functools.partial(attend, options.eager_random),
        functional.interpolate: interpolate,
        functional.embedding_bag: embedding_bag,
    }
    with (
        gradient_layouts(module),
        substituted(module, substitutes),
        config.patch(force_non_lazy_backward_lowering=True),
        _handing_entry_to(keep, module),
    ):
        function = aot_autograd(
            fw_compiler=functools.partial(compile_forward, is_inference=False),
            bw_compiler=compile_graph,
            inference_compiler=functools.partial(compile_forward, is_inference=True),
            decompositions=decompositions(options.eager_random),
            partition_fn=_split_passes,
            keep_inference_input_mutations=True,
        )(module, example_inputs)
    return Trace(function, graphs, assumptions, pickled)


def _split_passes(joint: GraphModule, *args: Any, **kwargs: Any) -> tuple[GraphModule, GraphModule]:
    store_channels_last(joint)
    return split_passes(joint, *args, **kwargs)


@contextlib.contextmanager
def _handing_entry_to(keep: Callable[[Any], None], module: GraphModule) -> Iterator[None]:
    """Has AOTAutograd make an entry for its cache, which it then neither reads nor writes.

    That cache lies in /tmp and has no checksums. Its key leaves out the back end, and takes about a
    second to compute.
    """
    if not CAN_STORE:
        yield
        return
    save_for_others = AOTAutogradCache.save

    def miss(_module: object, _inputs: object, settings: Any, *_: object, **__: object) -> Any:
        info = AOTAutogradCacheInfo(_ENTRY_KEY, time.time_ns(), symbolic_sizes(module))
        return None, dataclasses.replace(settings, cache_info=info)

    def save(key: str, entry: Any, remote: bool) -> None:
        if key == _ENTRY_KEY:
            keep(entry)
        else:  # Inductor may be compiling a backward pass on another thread.
            save_for_others(key, entry, remote)

    with (
        config.patch(force_autograd_cache=True, bundled_autograd_cache=True),
        mock.patch.multiple(AOTAutogradCache, try_load=miss, save=save),
    ):
        yield
