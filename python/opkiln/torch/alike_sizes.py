"""The sizes that an operator requires to be equal, which PyTorch cannot always prove."""

from collections.abc import Iterator, Sequence

import torch
from torch.fx import Node

from opkiln.torch.attention import attention_backward
from opkiln.torch.lowering.call import aten
from opkiln.torch.sizes import Size

_BROADCASTING = (
    aten.copy.default,
    aten.copy_.default,
    aten.expand.default,
    aten.masked_fill.Scalar,
)
# The first two operands are a gradient and a tensor of its shape.
_WITH_A_GRADIENT = (
    aten._softmax_backward_data.default,
    aten.native_batch_norm_backward.default,
    aten.native_group_norm_backward.default,
    aten.native_layer_norm_backward.default,
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default,
)


def _without(shape: Sequence[Size], axis: int) -> Sequence[Size]:
    return [*shape[: axis % len(shape)], *shape[axis % len(shape) + 1 :]]


def _alike_shapes(
    node: Node, result: Sequence[Size], operands: list[torch.Size]
) -> list[Sequence[Size]]:
    target = node.target
    if target in _BROADCASTING or torch.Tag.pointwise in getattr(target, "tags", ()):
        return [result, *operands]
    if target in _WITH_A_GRADIENT:
        return [x.meta["val"].shape for x in node.args[:2] if isinstance(x, Node)]
    if target is attention_backward:
        return [x.meta["val"].shape[:3] for x in node.args[:2] if isinstance(x, Node)]
    if target in (aten.stack.default, aten.cat.default):
        axis = node.args[1] if len(node.args) > 1 else node.kwargs.get("dim", 0)
        assert isinstance(axis, int)
        if target is aten.stack.default:
            return [_without(result, axis), *operands]
        return [_without(shape, axis) for shape in (result, *operands) if len(shape) == len(result)]
    return []


def alike_sizes(
    node: Node, result: torch.Tensor, operands: list[torch.Tensor]
) -> Iterator[tuple[Size, Size]]:
    """Pairs that are equal, unless one of the two is 1."""
    shapes = _alike_shapes(node, result.shape, [x.shape for x in operands])
    for shape in shapes[1:]:
        yield from zip(reversed(shapes[0]), reversed(shape), strict=False)
