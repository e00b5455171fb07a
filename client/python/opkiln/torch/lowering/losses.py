"""Losses and their gradients."""

import torch

from opkiln import ops
from opkiln.torch.lowering.call import Call, Scalar, Tensor, aten, cast, lowers
from opkiln.torch.lowering.reductions import count
from opkiln.value import Value

_NONE, _MEAN = 0, 1  # ATen's codes for a reduction. The third is the sum.


def _targets(
    call: Call, x: Tensor, target: Tensor, weight: Tensor | None, ignored: Scalar
) -> tuple[Value, Value, Value]:
    """By row: whether it counts, its class or else 0, and its weight or else 0."""
    labels = ops.reshape(call.convert(target, torch.int64), [*x.shape[:-1], 1])
    counts = labels != call.convert(ignored, torch.int64)
    classes = ops.select(counts, labels, 0)
    if weight is None:
        return counts, classes, cast(counts, call.math_dtype)
    return counts, classes, ops.select(counts, ops.gather(call.math(weight), classes), 0)


@lowers(aten.nll_loss_forward.default)
def nll_loss(
    call: Call, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: Scalar
) -> tuple[Value, Value]:
    counts, classes, weights = _targets(call, x, target, weight, ignored)
    picked = ops.take_along_axis(call.math(x), classes, x.rank - 1)
    losses = ops.select(counts, -picked * weights, 0)
    total_weight = ops.reduce_sum(weights)
    if reduction == _NONE:
        return ops.reshape(losses, call.shape), ops.fill([], 0) if x.rank > 1 else total_weight
    total = ops.reduce_sum(losses)
    return total / total_weight if reduction == _MEAN else total, total_weight


@lowers(aten.nll_loss_backward.default)
def nll_loss_backward(
    call: Call,
    grad: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: Scalar,
    total_weight: Tensor,
) -> Value:
    counts, classes, weights = _targets(call, x, target, weight, ignored)
    g = ops.reshape(call.math(grad), [*x.shape[:-1], 1] if reduction == _NONE else [])
    if reduction == _MEAN:
        g = g / call.math(total_weight)
    # The forward pass has checked the classes, and narrow ones compare at the data's own width.
    is_target = ops.iota(x.shape[-1:], "i32") == cast(classes, torch.int32)
    return ops.select(is_target, ops.select(counts, -weights * g, 0), 0)


@lowers(aten.mse_loss.default)
def mse_loss(call: Call, x: Tensor, target: Tensor, reduction: int = _MEAN) -> Value:
    squares = ops.square(call.math(x) - call.math(target))
    if reduction == _NONE:
        return squares
    return ops.reduce_mean(squares) if reduction == _MEAN else ops.reduce_sum(squares)


@lowers(aten.mse_loss_backward.default)
def mse_loss_backward(call: Call, grad: Tensor, x: Tensor, target: Tensor, reduction: int) -> Value:
    scale = 2 * call.math(grad)
    if reduction == _MEAN:
        scale = scale / count(call, x, x.axes(None))
    return (call.math(x) - call.math(target)) * scale
