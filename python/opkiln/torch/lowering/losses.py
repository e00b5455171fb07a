"""Losses and their gradients."""

from opkiln import ops
from opkiln.torch.lowering.call import Call, Tensor, aten, lowers
from opkiln.torch.lowering.reductions import count
from opkiln.value import Value

NO_REDUCTION, MEAN = 0, 1  # ATen's codes for a reduction. The third is the sum.


@lowers(aten.mse_loss.default)
def mse_loss(call: Call, x: Tensor, target: Tensor, reduction: int = MEAN) -> Value:
    squares = ops.square(call.math(x) - call.math(target))
    if reduction == NO_REDUCTION:
        return squares
    return ops.reduce_mean(squares) if reduction == MEAN else ops.reduce_sum(squares)


@lowers(aten.mse_loss_backward.default)
def mse_loss_backward(call: Call, grad: Tensor, x: Tensor, target: Tensor, reduction: int) -> Value:
    scale = 2 * call.math(grad)
    if reduction == MEAN:
        scale = scale / count(call, x, x.axes(None))
    return (call.math(x) - call.math(target)) * scale
