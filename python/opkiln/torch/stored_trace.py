"""What AOTAutograd made of Dynamo's graph, and its pickled form."""

import logging
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.symbolic_convert import TensorifyState
from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache
from torch.fx import GraphModule

from opkiln.torch import serialization
from opkiln.torch.assumptions import Assumptions, lifted_tensors
from opkiln.torch.compiled_graph import CompiledGraph
from opkiln.torch.reporting import source_line

# Storing a trace relies on private parts of AOTAutograd, which each release of PyTorch changes.
CAN_STORE = torch.__version__.startswith("2.16.")

_log = logging.getLogger(__name__)


@dataclass
class Trace:
    function: Callable[..., Any]  # Takes the inputs of Dynamo's graph.
    graphs: list[CompiledGraph]  # The forward and the backward pass, or one for inference.
    assumptions: Assumptions
    pickled: bytes | None  # A StoredTrace, if this one can be stored.


@dataclass
class StoredTrace:
    entry: Any  # AOTAutograd's cache entry, which refers to the graphs.
    graphs: list[CompiledGraph]
    assumptions: Assumptions
    source_lines: list[str | None]  # Of each node of Dynamo's graph.


@dataclass
class StoredRestart:
    """AOTAutograd had Dynamo start again, with these floats as constants."""

    floats: set[str]


def store_restart() -> bytes:
    return pickle.dumps(StoredRestart(TensorifyState.force_specializations))


def store(
    entry: Any, graphs: list[CompiledGraph], assumptions: Assumptions, module: GraphModule
) -> bytes | None:
    entry.aot_joint_graph_str = entry.aot_forward_graph_str = entry.aot_backward_graph_str = None
    try:
        with torch.utils._python_dispatch._disable_current_modes():
            return serialization.dumps(
                StoredTrace(entry, graphs, assumptions, _source_lines(module))
            )
    except Exception:
        _log.info("a trace cannot be stored", exc_info=True)
        return None


def restore(pickled: bytes, module: GraphModule | None) -> Trace | None:
    """None if the trace is for other sizes. Without Dynamo's graph, the caller vouches for them.

    Raises RestartAnalysis where tracing did.
    """
    stored: StoredTrace | StoredRestart = pickle.loads(pickled)
    if isinstance(stored, StoredRestart):
        if stored.floats <= TensorifyState.force_specializations:
            return None
        TensorifyState.force_specializations.update(stored.floats)
        raise TensorifyScalarRestartAnalysis
    entry, sizes, lifted = stored.entry, [], []
    if module is None:
        entry.guards_expr = None
    else:
        sizes = symbolic_sizes(module)
        hints = [size.node.hint for size in sizes]
        if entry.guards_expr and not AOTAutogradCache.evaluate_guards(entry.guards_expr, hints):
            return None
        lifted = lifted_tensors(module)
        moved = dict(zip(stored.source_lines, _source_lines(module), strict=True))
        for graph in stored.graphs:
            graph.record.move_lines(moved)
    # This also adds the trace's guards to Dynamo's.
    boxed = entry.wrap_post_compile(sizes, entry.sanitized_aot_config, {})
    return Trace(
        lambda *inputs: boxed([*lifted, *inputs]), stored.graphs, stored.assumptions, pickled
    )


def symbolic_sizes(module: GraphModule) -> list[Any]:
    inputs = (node.meta["example_value"] for node in module.graph.find_nodes(op="placeholder"))
    return [x for x in inputs if isinstance(x, torch.SymInt) and x.node.has_hint()]


def _source_lines(module: GraphModule) -> list[str | None]:
    parts = (part for part in module.modules() if isinstance(part, GraphModule))
    return [source_line(node) for part in parts for node in part.graph.nodes]
