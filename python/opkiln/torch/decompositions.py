"""What AOTAutograd rewrites while it traces.

Tracing costs about a millisecond a node, so common operators are lowered whole instead.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.utils._pytree import tree_leaves

from opkiln.torch.devices import device_refusal
from opkiln.torch.dropout import native_dropout
from opkiln.torch.lowering.call import aten
from opkiln.torch.lowering.losses import MEAN, NO_REDUCTION

Table = dict[Any, Callable[..., Any]]

_BY_PYTORCH = [
    # In parts, so that the backward pass can keep the logits alone, and not a second such tensor.
    aten._log_softmax.default,
    aten._log_softmax_backward_data.default,
    aten.nll_loss_forward.default,
    # Rare enough that the time to trace their parts does not matter.
    aten.binary_cross_entropy_with_logits,
    aten.col2im.default,
    aten.glu.default,
    aten.glu_backward.default,
    aten.huber_loss,
    aten.huber_loss_backward.default,
    aten.im2col.default,
    aten.log_sigmoid_backward,
    aten.log_sigmoid_forward,
    aten.logsumexp,
    aten.mish,
    aten.mish_backward,
    aten.nan_to_num,
    aten.pixel_shuffle.default,
    aten.pixel_unshuffle.default,
    aten.smooth_l1_loss,
    aten.smooth_l1_loss_backward.default,
]

_LIST_OPERATORS = {
    **{
        name: getattr(torch, name)
        for name in (
            *("abs", "add", "clamp_max", "clamp_min", "div", "exp", "lerp", "log", "mul"),
            *("neg", "pow", "reciprocal", "rsqrt", "sign", "sqrt", "sub"),
        )
    },
    "addcdiv": lambda x, a, b, value=1: torch.addcdiv(x, a, b, value=value),
    "addcmul": lambda x, a, b, value=1: torch.addcmul(x, a, b, value=value),
    "copy": aten.copy.default,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": lambda x, order=2, dtype=None: torch.linalg.vector_norm(x, order, dtype=dtype),
    "zero": torch.zeros_like,
}


def _nll_loss_backward(
    grad: torch.Tensor,
    x: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None,
    reduction: int,
    ignored: int,
    total_weight: torch.Tensor,
) -> torch.Tensor:
    """PyTorch's own parts scatter into zeros, which is a pass over memory that this saves."""
    labels = target.reshape(*x.shape[:-1], 1).long()
    counts = labels != ignored
    classes = torch.where(counts, labels, 0)
    by_row = grad.reshape(labels.shape if reduction == NO_REDUCTION else ())
    if reduction == MEAN:
        by_row = by_row / total_weight
    if weight is not None:
        by_row = by_row * weight[classes]
    # The forward pass has checked the classes, and narrow ones compare at the data's own width.
    is_target = torch.arange(x.shape[-1], dtype=torch.int32, device=x.device) == classes.int()
    return torch.where(is_target, torch.where(counts, -by_row, 0), 0)


def _for_each(operator: Callable[..., torch.Tensor], *args: Any, **kwargs: Any) -> Any:
    first = next(arg for arg in args if isinstance(arg, list | tuple))
    columns = [arg if isinstance(arg, list | tuple) else [arg] * len(first) for arg in args]
    return [operator(*row, **kwargs) for row in zip(*columns, strict=True)]


def _if_fusible(decomposition: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """On a device without kernels, the parts would not be fused again."""
    tensors = (x for x in tree_leaves(args) if isinstance(x, torch.Tensor))
    if any(device_refusal(tensor.device) for tensor in tensors):
        return NotImplemented
    return decomposition(*args, **kwargs)


@functools.cache
def decompositions(eager_random: bool) -> Table:
    table: Table = dict(get_decompositions(_BY_PYTORCH))
    table[aten.nll_loss_backward.default] = _nll_loss_backward
    for name, operator in _LIST_OPERATORS.items():
        packet = getattr(aten, f"_foreach_{name}")
        for overload in packet.overloads():
            # A tensor of scalars has one element for each list item.
            is_packed = name.startswith("addc") and overload == "Tensor"
            if not overload.endswith("out") and not is_packed:
                table[getattr(packet, overload)] = functools.partial(_for_each, operator)
    if not eager_random:
        table[aten.native_dropout.default] = native_dropout
    return {op: functools.partial(_if_fusible, function) for op, function in table.items()}
