"""Activations and their gradients."""

import math

from opkiln import ops
from opkiln.torch.lowering.call import Call, Scalar, Tensor, aten, elementwise, lowers
from opkiln.value import Operand, Value

elementwise(aten.relu.default)(ops.relu)
elementwise(aten.sigmoid.default)(ops.sigmoid)
elementwise(aten.gelu.default)(ops.gelu)


@elementwise(aten.sigmoid_backward.default)
def sigmoid_backward(grad: Value, y: Value) -> Value:
    return grad * (1 - y) * y


@elementwise(aten.tanh_backward.default)
def tanh_backward(grad: Value, y: Value) -> Value:
    return grad * (1 - y * y)


@elementwise(aten.gelu_backward.default)
def gelu_backward(grad: Value, x: Value, approximate: str = "none") -> Value:
    square = x * x
    if approximate == "none":
        density = ops.exp(square * -0.5) * (1 / math.sqrt(2 * math.pi))
        return grad * (0.5 * (1 + ops.erf(x * math.sqrt(0.5))) + x * density)
    scale, cubic = math.sqrt(2 / math.pi), 0.044715
    t = ops.tanh(scale * (x + cubic * square * x))
    return grad * 0.5 * (1 + t + x * (1 - t * t) * scale * (1 + 3 * cubic * square))


@elementwise(aten.silu.default)
def silu(x: Value) -> Value:
    return x * ops.sigmoid(x)


@elementwise(aten.silu_backward.default)
def silu_backward(grad: Value, x: Value) -> Value:
    s = ops.sigmoid(x)
    return grad * s * (1 + x * (1 - s))


@elementwise(aten.threshold.default)
def threshold(x: Value, limit: Value, value: Value) -> Value:
    return ops.select(x <= limit, value, x)


@elementwise(aten.threshold_backward.default)
def threshold_backward(grad: Value, x: Value, limit: Value) -> Value:
    return ops.select(x <= limit, 0, grad)


@elementwise(aten.leaky_relu.default)
def leaky_relu(x: Value, slope: Operand = 0.01) -> Value:
    return ops.select(x > 0, x, x * slope)


@lowers(aten.leaky_relu_backward.default)
def leaky_relu_backward(call: Call, grad: Tensor, x: Tensor, slope: Scalar, _: bool) -> Value:
    return ops.select(x > 0, call.math(grad), call.math(grad) * call.math(slope))


@lowers(aten.hardtanh.default)
def hardtanh(call: Call, x: Tensor, low: Scalar = -1, high: Scalar = 1) -> Value:
    return ops.minimum(ops.maximum(call.math(x), call.math(low)), call.math(high))


@elementwise(aten.hardtanh_backward.default)
def hardtanh_backward(grad: Value, x: Value, low: Value, high: Value) -> Value:
    return ops.select((x <= low) | (x >= high), 0, grad)


@elementwise(aten.hardsigmoid.default)
def hardsigmoid(x: Value) -> Value:
    return ops.clip(x + 3, 0, 6) / 6


@elementwise(aten.hardsigmoid_backward.default)
def hardsigmoid_backward(grad: Value, x: Value) -> Value:
    return ops.select(abs(x) < 3, grad / 6, 0)


@elementwise(aten.hardswish.default)
def hardswish(x: Value) -> Value:
    return x * ops.clip(x + 3, 0, 6) / 6


@elementwise(aten.hardswish_backward.default)
def hardswish_backward(grad: Value, x: Value) -> Value:
    return ops.select(x <= -3, 0, ops.select(x < 3, grad * (x / 3 + 0.5), grad))


@elementwise(aten.elu.default)
def elu(x: Value, alpha: Operand = 1, scale: Operand = 1, input_scale: Operand = 1) -> Value:
    return ops.select(x > 0, x, ops.expm1(x * input_scale) * alpha) * scale


@lowers(aten.elu_backward.default)
def elu_backward(
    call: Call,
    grad: Tensor,
    alpha: Scalar,
    scale: Scalar,
    input_scale: Scalar,
    is_result: bool,
    x: Tensor,
) -> Value:
    value, outer, inner = call.math(x), call.math(scale), call.math(input_scale)
    floor = call.math(alpha) * outer
    slope = inner * (value + floor if is_result else floor * ops.exp(value * inner))
    return call.math(grad) * ops.select(value <= 0, slope, outer)


@elementwise(aten.softplus.default)
def softplus(x: Value, beta: Operand = 1, limit: Operand = 20) -> Value:
    return ops.select(x * beta > limit, x, ops.log1p(ops.exp(x * beta)) / beta)


@elementwise(aten.softplus_backward.default)
def softplus_backward(grad: Value, x: Value, beta: Value, limit: Value) -> Value:
    return ops.select(x * beta > limit, grad, grad * ops.sigmoid(x * beta))


@elementwise(aten.native_dropout_backward.default)
def dropout_backward(grad: Value, mask: Value, scale: Value) -> Value:
    return grad * mask * scale


@elementwise(aten._prelu_kernel.default)
def prelu(x: Value, slope: Value) -> Value:
    return ops.select(x > 0, x, slope * x)


@elementwise(aten._prelu_kernel_backward.default)
def prelu_backward(grad: Value, x: Value, slope: Value) -> tuple[Value, Value]:
    return ops.select(x > 0, grad, slope * grad), ops.select(x > 0, 0, x * grad)
