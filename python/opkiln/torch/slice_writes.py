"""Writes to a slice of a slice.

AOTAutograd makes each a new tensor with the gaps of the slice that it stands for. Only the write
to the next larger slice reads that, and takes any strides.
"""

import torch
from torch.fx import GraphModule, Node

from opkiln.torch.layout import dense_order
from opkiln.torch.lowering.call import aten
from opkiln.torch.translate import is_tensor

_SLICE_WRITES = (aten.slice_scatter.default, aten.select_scatter.default)


def _is_only_written(node: Node) -> bool:
    writes = (*_SLICE_WRITES, aten.copy.default, aten.copy_.default)
    return all(user.target in writes and user.args[0] is not node for user in node.users)


def close_gaps(module: GraphModule) -> None:
    """Lets a kernel compute those tensors, since its results have no gaps."""
    for node in module.graph.nodes:
        is_write = node.target in (
            *_SLICE_WRITES,
            aten.copy.default,
            aten.fill.Tensor,
            aten.fill.Scalar,
        )
        if (
            is_write
            and is_tensor(node)
            and dense_order(node.meta["val"]) is None
            and _is_only_written(node)
        ):
            node.meta["val"] = torch.empty_like(
                node.meta["val"], memory_format=torch.contiguous_format
            )
