"""Splits a joint graph into a forward and a backward pass.

PyTorch's partitioner chooses what to save and what to compute again. This keeps it from computing
again what would then come out differently.
"""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any
from unittest import mock

import sympy
import torch
from torch._functorch import config, partitioners
from torch._functorch.partitioners import default_partition, min_cut_rematerialization_partition
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import CheckpointPolicy

from opkiln.torch.aliases import owner_of, written_by
from opkiln.torch.layout import dense_order
from opkiln.torch.lowering.call import VIEWS, aten
from opkiln.torch.scores import score_nodes
from opkiln.torch.translate import argument_of, refusal, source_of

# At exactly 0, the partitioner saves the inputs alone, whatever is marked to be saved.
_LEAST_BUDGET = 1e-9
_TYPICAL_SIZE = 128
_PRODUCTS = (aten.mm.default, aten.addmm.default)


def split_passes(
    joint: GraphModule, inputs: Any, *, num_fwd_outputs: int, **settings: Any
) -> tuple[GraphModule, GraphModule]:
    # PyTorch itself replays the draws in a checkpointed block.
    draws = [node for node in joint.graph.nodes if _is_random(node) and not _is_checkpointed(node)]
    for node in draws:
        node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    for node in (*score_nodes(joint.graph.nodes), *_cast_weights(joint)):
        node.meta.setdefault("recompute", CheckpointPolicy.MUST_RECOMPUTE)
    overrides = {
        "activation_memory_budget": max(config.activation_memory_budget, _LEAST_BUDGET),
        # Its search for equal nodes takes 0.0 and -0.0 for the same argument.
        "cse": config.cse and not any(map(_has_negative_zero, joint.graph.nodes)),
    }
    settings["num_fwd_outputs"] = num_fwd_outputs
    with config.patch(overrides), _sizes_without_hints():
        forward, backward = min_cut_rematerialization_partition(joint, inputs, **settings)
    # An annotation on the model can set a budget of 0 too.
    if _random_names(forward) & _random_names(backward):
        forward, backward = default_partition(joint, inputs, **settings)
    _save_before_writing(forward, backward, num_fwd_outputs)
    return forward, backward


@contextlib.contextmanager
def _sizes_without_hints() -> Iterator[None]:
    """The cut would depend on the batch that was traced, and the requests with it."""
    size_of = partitioners._size_of

    def typical_size_of(node: Node) -> int:
        tensors = [x for x in tree_leaves(node.meta.get("val")) if isinstance(x, torch.Tensor)]
        return sum(map(_typical_bytes, tensors)) if tensors else size_of(node)

    with mock.patch.object(partitioners, "_size_of", typical_size_of):
        yield


def _typical_bytes(tensor: torch.Tensor) -> int:
    sizes = (n if isinstance(n, int) else _typical_size(n.node.expr) for n in tensor.shape)
    return math.prod(sizes) * tensor.itemsize


@functools.lru_cache(maxsize=4096)
def _typical_size(size: sympy.Expr) -> int:
    """At some values, a size with a difference or a quotient is negative or undefined."""
    with contextlib.suppress(ZeroDivisionError, AssertionError):
        value = size.subs(dict.fromkeys(size.free_symbols, _TYPICAL_SIZE))
        if value.is_Integer:
            return max(int(value), 1)
    return _TYPICAL_SIZE


def _cast_weights(joint: GraphModule) -> list[Node]:
    """Autocast's copies, with their views. A product casts an operand for free as it packs it."""
    found: dict[Node, None] = {}
    for node in joint.graph.nodes:
        if node.target is aten._to_copy.default and source_of(node).op == "placeholder":
            if source_of(node).name.startswith("primals") and _feeds_only_products(node):
                found[node] = None
        elif node.target in VIEWS and source_of(node) in found:
            found[node] = None
    return list(found)


def _feeds_only_products(node: Node) -> bool:
    return all(
        _feeds_only_products(user)
        if user.target in VIEWS
        else user.target in _PRODUCTS and refusal(user) is None
        for user in node.users
    )


def _is_random(node: Node) -> bool:
    target = node.target
    if not isinstance(target, torch._ops.OpOverload):
        return False
    # Attention has the tag even where it has no dropout.
    return torch.Tag.nondeterministic_seeded in target.tags and all(
        argument_of(node, i, parameter.name)
        for i, parameter in enumerate(target._schema.arguments)
        if parameter.name == "dropout_p"
    )


def _random_names(module: GraphModule) -> set[str]:
    return {node.name for node in module.graph.nodes if _is_random(node)}


def _is_checkpointed(node: Node) -> bool:
    policies = CheckpointPolicy.MUST_RECOMPUTE, CheckpointPolicy.PREFER_RECOMPUTE
    return node.meta.get("recompute") in policies


def _has_negative_zero(node: Node) -> bool:
    numbers = (x for x in tree_leaves((node.args, node.kwargs)) if isinstance(x, float))
    return any(x == 0 and math.copysign(1, x) < 0 for x in numbers)


def _written_inputs(module: GraphModule) -> set[str]:
    return {owner_of(target).name for node in module.graph.nodes for target in written_by(node)}


def _save_before_writing(forward: GraphModule, backward: GraphModule, first_saved: int) -> None:
    """In the joint graph an input means its old contents, but saving it keeps only its memory."""
    graph = forward.graph
    placeholders = graph.find_nodes(op="placeholder")
    # AOTAutograd writes to some inputs itself, after the graph has run.
    context = torch._guards.TracingContext.try_get()
    inputs = context.fw_metadata.input_info if context and context.fw_metadata else []
    written = _written_inputs(forward)
    if len(inputs) == len(placeholders):
        written |= {
            x.name for x, info in zip(placeholders, inputs, strict=True) if info.mutates_data
        }
    written -= _written_inputs(backward)

    output = graph.output_node()
    results = list(tree_leaves(output.args[0]))
    copies: dict[Node, Node] = {}

    def of_old_contents(node: Node) -> Node:
        if node in copies:
            return copies[node]
        if node.op == "placeholder":
            with graph.inserting_after(placeholders[-1]):
                copies[node] = _snapshot(node)
        else:
            source = of_old_contents(source_of(node))
            with graph.inserting_before(output):
                copies[node] = graph.node_copy(node)
            copies[node].update_arg(0, source)
        return copies[node]

    for i, saved in enumerate(results[first_saved:], first_saved):
        if isinstance(saved, Node) and owner_of(saved).name in written:
            results[i] = of_old_contents(saved)
    if copies:
        output.args = (tuple(results),)
        forward.recompile()


def _snapshot(tensor: Node) -> Node:
    """A copy with the same strides, which `clone` keeps only if they leave no gaps."""
    value = tensor.meta["val"]
    if dense_order(value) is None:
        copy = tensor.graph.call_function(aten.copy.default, (tensor, tensor))
    else:
        copy = tensor.graph.call_function(aten.clone.default, (tensor,))
    copy.meta["val"] = value.new_empty_strided(value.shape, value.stride())
    return copy
