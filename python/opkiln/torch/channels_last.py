"""Keeps images channels-last between convolutions, which ATen runs much faster that way.

Only operators that take any strides see such a tensor. All others, and the graph's caller, get a
copy with the strides that tracing foretold. The copies fuse with their neighbours.
"""

from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_map_only

from opkiln.torch.layout import has_strides_in_order
from opkiln.torch.lowering.call import VIEWS, aten
from opkiln.torch.translate import is_item, refusal, results_of, source_of

_PLAIN, _CHANNELS_LAST = [0, 1, 2, 3], [0, 2, 3, 1]
_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
# By operator, how many of its first arguments are images.
_CONVOLUTIONS: dict[object, int] = {
    aten.convolution.default: 1,
    aten.convolution_backward.default: 2,
}
_ALIASES = (aten.alias.default, aten.detach.default)
_FOLLOW_THEIR_INPUT = {
    *_ALIASES,
    aten.avg_pool2d.default,
    aten.avg_pool2d_backward.default,
    aten.max_pool2d_with_indices.default,
    aten.max_pool2d_with_indices_backward.default,
}
# Where a region has no kernel ATen runs these, and takes all their images to have one layout.
_ASSUME_A_LAYOUT = {aten.native_group_norm.default, aten.native_group_norm_backward.default}


def store_channels_last(module: GraphModule) -> None:
    """Takes a graph of ATen operators. A forward and its backward pass must still be one graph."""
    if any(node.target in _CONVOLUTIONS for node in module.graph.nodes):
        relayout = _Relayout()
        for node in list(module.graph.nodes):
            relayout.visit(node)
        module.recompile()


class _Relayout:
    def __init__(self) -> None:
        self._changed: set[Node] = set()
        self._copies: dict[tuple[Node, torch.memory_format], Node] = {}

    def visit(self, node: Node) -> None:
        changed = [operand for operand in node.all_input_nodes if operand in self._changed]
        if node.target in _CONVOLUTIONS and _converts(node):
            for position in range(_CONVOLUTIONS[node.target]):
                image = node.args[position]
                assert isinstance(image, Node)
                if not has_strides_in_order(image.meta["val"], _CHANNELS_LAST):
                    node.update_arg(position, self._copy(image, torch.channels_last, node))
            self._change(node)
        elif changed and _takes_any_strides(node):
            self._change(node)
        else:
            for operand in changed:
                copy = self._copy(operand, torch.contiguous_format, node)
                node.replace_input_with(operand, copy)

    def _change(self, node: Node) -> None:
        if any(map(_is_image, results_of(node))):
            node.meta["val"] = tree_map_only(torch.Tensor, _turned, node.meta["val"])
            self._changed.add(node)

    def _copy(self, source: Node, layout: torch.memory_format, reader: Node) -> Node:
        if (source, layout) in self._copies:
            return self._copies[source, layout]
        # The copies of a tensor and of its alias must still share their memory.
        is_alias = source.target in _ALIASES and source in self._changed
        operand = self._copy(source_of(source), layout, reader) if is_alias else source
        # At the graph's end, a copy would be too late to join its source's region.
        is_early = reader.op == "output" and not is_alias
        with (
            reader.graph.inserting_after(source)
            if is_early
            else reader.graph.inserting_before(reader)
        ):
            copy = reader.graph.call_function(
                aten.alias.default if is_alias else aten.clone.default,
                (operand,),
                {} if is_alias else {"memory_format": layout},
            )
        # Tags say what activation checkpointing keeps.
        copy.meta = dict(source.meta) if source.op == "call_function" else {}
        copy.meta["val"] = torch.empty_like(source.meta["val"], memory_format=layout)
        self._copies[source, layout] = copy
        return copy


def _is_image(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dim() == len(_PLAIN)


def _turned(value: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(value, memory_format=torch.channels_last) if _is_image(value) else value


def _has_plain_results(node: Node) -> bool:
    return all(has_strides_in_order(x, _PLAIN) for x in filter(_is_image, results_of(node)))


def _converts(convolution: Node) -> bool:
    image = source_of(convolution).meta["val"]
    is_suited = _is_image(image) and image.device.type == "cpu" and image.dtype in _DTYPES
    # No strides can mark an image of one element as channels-last.
    has_a_layout = not all(isinstance(n, int) and n == 1 for n in image.shape[1:])
    return is_suited and has_a_layout and _has_plain_results(convolution)


def _takes_any_strides(node: Node) -> bool:
    if is_item(node) or node.target is aten.sym_size.int:
        return True
    if not isinstance(node.target, torch._ops.OpOverload) or node.target._schema.is_mutable:
        return False
    is_computed = node.target not in (*VIEWS, *_ASSUME_A_LAYOUT) and refusal(node) is None
    return (is_computed or node.target in _FOLLOW_THEIR_INPUT) and _has_plain_results(node)
