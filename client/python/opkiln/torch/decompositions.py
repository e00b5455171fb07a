"""What AOTAutograd rewrites while it traces.

Tracing costs about a millisecond a node, so common operators are lowered whole instead.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

from opkiln.torch.dropout import native_dropout
from opkiln.torch.lowering.call import aten

Table = dict[Any, Callable[..., Any]]

_BY_PYTORCH = [
    # In parts, so that the backward pass can keep the logits alone, and not a second such tensor.
    aten._log_softmax,
    aten.binary_cross_entropy_with_logits,
    aten.huber_loss,
    aten.huber_loss_backward.default,
    aten.log_sigmoid_backward,
    aten.log_sigmoid_forward,
    aten.logsumexp,
    aten.mish,
    aten.mish_backward,
    aten.nan_to_num,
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


def _for_each(operator: Callable[..., torch.Tensor], *args: Any, **kwargs: Any) -> Any:
    first = next(arg for arg in args if isinstance(arg, list | tuple))
    if any(tensor.device.type != "cpu" for tensor in first):
        return NotImplemented
    columns = [arg if isinstance(arg, list | tuple) else [arg] * len(first) for arg in args]
    return [operator(*row, **kwargs) for row in zip(*columns, strict=True)]


@functools.cache
def decompositions(eager_random: bool) -> Table:
    table: Table = dict(get_decompositions(_BY_PYTORCH))
    for name, operator in _LIST_OPERATORS.items():
        packet = getattr(aten, f"_foreach_{name}")
        for overload in packet.overloads():
            # A tensor of scalars has one element for each list item.
            is_packed = name.startswith("addc") and overload == "Tensor"
            if not overload.endswith("out") and not is_packed:
                table[getattr(packet, overload)] = functools.partial(_for_each, operator)
    if not eager_random:
        table[aten.native_dropout.default] = native_dropout
    return table
