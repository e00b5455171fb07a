"""Rotary embeddings that are written with complex numbers, which no kernel has.

A product that is only viewed as real numbers again is computed from pairs of those.
"""

from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from opkiln.torch.layout import dense_order, inverse
from opkiln.torch.lowering.call import aten
from opkiln.torch.translate import is_tensor, source_of

_COPIES = (aten.clone.default, aten.alias.default, aten.detach.default)


def multiply_as_pairs(module: GraphModule) -> None:
    graph = module.graph
    for view in graph.find_nodes(op="call_function", target=aten.view_as_real.default):
        order = dense_order(view.meta["val"])
        if order is not None and _is_product(source_of(view)):
            with graph.inserting_before(view):
                view.replace_all_uses_with(_interleaved(_parts(source_of(view)), order))
            _erase_unused(view)


def _is_product(node: Node) -> bool:
    if node.target in _COPIES:
        return _is_product(source_of(node))
    return node.target is aten.mul.Tensor and all(
        isinstance(x, Node) and is_tensor(x) and x.meta["val"].dtype == node.meta["val"].dtype
        for x in node.args
    )


def _call(operator: Any, *args: Any) -> Node:
    first = args[0][0] if isinstance(args[0], list) else args[0]
    node: Node = first.graph.call_function(operator, args)
    node.meta["val"] = operator(*map_arg(args, lambda x: x.meta["val"]))
    return node


def _parts(node: Node) -> tuple[Node, Node]:
    """The real one and the imaginary one."""
    if node.target in _COPIES:
        return _parts(source_of(node))
    if _is_product(node):
        first, second = node.args
        assert isinstance(first, Node)
        assert isinstance(second, Node)
        (a, b), (c, d), mul = _parts(first), _parts(second), aten.mul.Tensor
        real = _call(aten.sub.Tensor, _call(mul, a, c), _call(mul, b, d))
        return real, _call(aten.add.Tensor, _call(mul, a, d), _call(mul, b, c))
    if node.meta["val"].is_conj():
        is_undone = node.target is aten._conj.default
        real, imaginary = _parts(source_of(node) if is_undone else _call(aten._conj.default, node))
        return real, _call(aten.neg.default, imaginary)
    is_real = node.target is aten.view_as_complex.default
    pairs = source_of(node) if is_real else _call(aten.view_as_real.default, node)
    return _call(aten.select.int, pairs, -1, 0), _call(aten.select.int, pairs, -1, 1)


def _interleaved(parts: tuple[Node, Node], order: list[int]) -> Node:
    """With its axes in this order in memory, as the graph's later views expect."""
    stored = _call(aten.permute.default, _call(aten.stack.default, list(parts), -1), order)
    dense = stored.graph.call_function(
        aten.clone.default, (stored,), {"memory_format": torch.contiguous_format}
    )
    dense.meta["val"] = torch.empty_like(stored.meta["val"], memory_format=torch.contiguous_format)
    return _call(aten.permute.default, dense, inverse(order))


def _erase_unused(node: Node) -> None:
    operands = node.all_input_nodes
    node.graph.erase_node(node)
    for operand in operands:
        is_part = operand.target in (
            *_COPIES,
            aten.mul.Tensor,
            aten._conj.default,
            aten.view_as_complex.default,
        )
        if is_part and not operand.users and not operand._erased:
            _erase_unused(operand)
