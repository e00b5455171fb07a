"""Which nodes of a graph share memory, and which write to it."""

import torch
from torch.fx import Node

from opkiln.torch.lowering.call import VIEWS
from opkiln.torch.translate import argument_of, is_item, source_of


def aliases_source(node: Node) -> bool:
    """Whether its value is a view of its first argument, or that tensor itself."""
    if is_item(node):
        return aliases_source(source_of(node))
    if not isinstance(node.target, torch._ops.OpOverload) or not node.args:
        return False
    returns_alias = any(result.alias_info for result in node.target._schema.returns)
    return isinstance(node.args[0], Node) and (returns_alias or node.target in VIEWS)


def owner_of(node: Node) -> Node:
    """The node whose memory this one uses."""
    while aliases_source(node):
        node = source_of(node)
    return node


def written_by(node: Node) -> list[Node]:
    if not isinstance(node.target, torch._ops.OpOverload) or not node.target._schema.is_mutable:
        return []
    written: list[Node] = []
    for i, parameter in enumerate(node.target._schema.arguments):
        if parameter.alias_info and parameter.alias_info.is_write:
            torch.fx.node.map_arg(argument_of(node, i, parameter.name), written.append)
    return written
