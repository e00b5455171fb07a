"""Softmax and normalisations, with their gradients."""

import math
from collections.abc import Sequence

import torch

from opkiln import ops
from opkiln.torch.lowering.call import Call, Scalar, Tensor, UnsupportedError, aten, lowers, static
from opkiln.torch.lowering.reductions import count
from opkiln.torch.sizes import product
from opkiln.value import Extent, Value


@lowers(aten._softmax.default)
def softmax(call: Call, x: Tensor, dim: int, _half_to_float: bool) -> Value:
    if not x.dtype.is_floating_point:  # ATen takes integers if there are none.
        raise UnsupportedError("it takes the softmax of integers")
    return ops.softmax(call.math(x), x.axes(dim))


@lowers(aten._safe_softmax.default)
def safe_softmax(call: Call, x: Tensor, dim: int, _dtype: torch.dtype | None = None) -> Value:
    """A row that is all masked gives zeros."""
    value, axes = call.math(x), x.axes(dim)
    return ops.select(ops.reduce_max(value, axes, True) == -math.inf, 0, ops.softmax(value, axes))


@lowers(aten._softmax_backward_data.default)
def softmax_backward(call: Call, grad: Tensor, y: Tensor, dim: int, _: torch.dtype) -> Value:
    g, p = call.math(grad), call.math(y)
    return p * (g - ops.reduce_sum(g * p, y.axes(dim), True))


def _standardise(x: Value, axes: list[int], epsilon: Value) -> tuple[Value, Value, Value, Value]:
    """The result, then the mean, the variance and the reciprocal deviation with their axes kept."""
    mean = ops.reduce_mean(x, axes, True)
    variance = ops.reduce_mean(ops.square(x - mean), axes, True)
    scale = ops.rsqrt(variance + epsilon)
    return (x - mean) * scale, mean, variance, scale


def _standardise_backward(grad: Value, standard: Value, axes: list[int]) -> Value:
    """The gradient of x, over the reciprocal deviation."""
    along = ops.reduce_mean(grad * standard, axes, True)
    return grad - ops.reduce_mean(grad, axes, True) - standard * along


def _shaped(call: Call, x: Tensor, shape: Sequence[Extent]) -> Value:
    return ops.reshape(call.math(x), shape)


def _affine(
    call: Call, x: Value, shape: Sequence[Extent], weight: Tensor | None, bias: Tensor | None = None
) -> Value:
    x = x if weight is None else x * _shaped(call, weight, shape)
    return x if bias is None else x + _shaped(call, bias, shape)


def _require_elements(x: Tensor) -> None:
    if 0 in x.shape:
        raise UnsupportedError("it normalises an empty tensor")


@lowers(aten.native_layer_norm.default)
def layer_norm(
    call: Call,
    x: Tensor,
    shape: Sequence[object],
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: Scalar,
) -> tuple[Value, ...]:
    first = x.rank - len(shape)
    if 0 in x.shape[first:]:
        _require_elements(x)
    axes = list(range(first, x.rank))
    standard, mean, _, scale = _standardise(call.math(x), axes, call.math(epsilon))
    return _affine(call, standard, x.shape[first:], weight, bias), mean, scale


@lowers(aten.native_layer_norm_backward.default)
def layer_norm_backward(
    call: Call,
    grad: Tensor,
    x: Tensor,
    shape: Sequence[object],
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    *_: object,
) -> tuple[Value, ...]:
    first = x.rank - len(shape)
    outer, inner = list(range(first)), list(range(first, x.rank))
    per_row = [*x.shape[:first], *[1] * len(inner)]
    g, row_scale = call.math(grad), _shaped(call, scale, per_row)
    standard = (call.math(x) - _shaped(call, mean, per_row)) * row_scale
    weighted = _affine(call, g, x.shape[first:], weight)
    dx = _standardise_backward(weighted, standard, inner) * row_scale
    return dx, ops.reduce_sum(g * standard, outer), ops.reduce_sum(g, outer)


def _per_channel(x: Tensor) -> tuple[list[Extent], list[int]]:
    """The shape that broadcasts a channel vector, and all other axes."""
    return [x.shape[1], *[1] * (x.rank - 2)], [0, *range(2, x.rank)]


@lowers(aten._native_batch_norm_legit_no_training.default)
def batch_norm_inference(
    call: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    _momentum: Scalar,
    epsilon: Scalar,
) -> tuple[Value, ...]:
    shape, _ = _per_channel(x)
    scale = ops.rsqrt(_shaped(call, variance, shape) + call.math(epsilon))
    y = _affine(call, (call.math(x) - _shaped(call, mean, shape)) * scale, shape, weight, bias)
    return y, *(ops.fill(unused, 0) for unused in call.shapes[1:3])


@lowers(aten._native_batch_norm_legit_functional.default)
def batch_norm(
    call: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_variance: Tensor,
    is_training: bool,
    momentum: Scalar,
    epsilon: Scalar,
) -> tuple[Value, ...]:
    running = running_mean, running_variance
    if not is_training:
        return *batch_norm_inference(call, x, weight, bias, *running, momentum, epsilon), *running
    y, mean, scale, variance = _batch_statistics(call, x, weight, bias, epsilon)
    size, rate = count(call, x, _per_channel(x)[1]), call.math(momentum)
    updates = zip(running, (mean, variance * (size / (size - 1))), strict=True)
    return y, mean, scale, *(rate * new + (1 - rate) * call.math(old) for old, new in updates)


@lowers(aten._native_batch_norm_legit.no_stats)
def batch_norm_without_history(
    call: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    _is_training: bool,
    _momentum: Scalar,
    epsilon: Scalar,
) -> tuple[Value, ...]:
    return _batch_statistics(call, x, weight, bias, epsilon)[:3]


def _batch_statistics(
    call: Call, x: Tensor, weight: Tensor | None, bias: Tensor | None, epsilon: Scalar
) -> tuple[Value, ...]:
    _require_elements(x)
    shape, axes = _per_channel(x)
    standard, mean, variance, scale = _standardise(call.math(x), axes, call.math(epsilon))
    vectors = (ops.reshape(value, shape[:1]) for value in (mean, scale, variance))
    return _affine(call, standard, shape, weight, bias), *vectors


@lowers(aten.native_batch_norm_backward.default)
def batch_norm_backward(
    call: Call,
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor,
    running_variance: Tensor,
    saved_mean: Tensor,
    saved_scale: Tensor,
    is_training: bool,
    epsilon: Scalar,
    _wanted: Sequence[bool],
) -> tuple[Value, ...]:
    _require_elements(x)
    shape, axes = _per_channel(x)
    if is_training and saved_mean.dtype in (torch.float16, torch.bfloat16):
        # These were rounded, and the gradient's terms cancel only with the true ones.
        _, mean, _, scale = _standardise(call.math(x), axes, call.math(epsilon))
    elif is_training:
        mean, scale = _shaped(call, saved_mean, shape), _shaped(call, saved_scale, shape)
    else:
        mean = _shaped(call, running_mean, shape)
        scale = ops.rsqrt(_shaped(call, running_variance, shape) + call.math(epsilon))
    g, standard = call.math(grad), (call.math(x) - mean) * scale
    sums = [ops.reduce_sum(term, axes) for term in (g * standard, g)]
    if is_training:
        along, offset = (ops.reshape(total / count(call, x, axes), shape) for total in sums)
        g = g - offset - standard * along
    return g * _affine(call, scale, shape, weight), *sums


def _in_groups(x: Tensor, groups: object) -> list[Extent]:
    _require_elements(x)
    channels, number = static(x.shape[1], "the channel count"), static(groups, "the group count")
    return [x.shape[0], number, channels // number, product(x.shape[2:])]


@lowers(aten.native_group_norm.default)
def group_norm(
    call: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    _batch: object,
    _channels: object,
    _pixels: object,
    groups: object,
    epsilon: Scalar,
) -> tuple[Value, ...]:
    shape = _in_groups(x, groups)
    standard, mean, _, scale = _standardise(_shaped(call, x, shape), [2, 3], call.math(epsilon))
    y = ops.reshape(_affine(call, standard, [*shape[1:3], 1], weight, bias), x.shape)
    return y, ops.reshape(mean, shape[:2]), ops.reshape(scale, shape[:2])


@lowers(aten.native_group_norm_backward.default)
def group_norm_backward(
    call: Call,
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    _batch: object,
    _channels: object,
    _pixels: object,
    groups: object,
    _wanted: Sequence[bool],
) -> tuple[Value, ...]:
    shape = _in_groups(x, groups)
    per_group = [*shape[:2], 1, 1]
    g, group_scale = _shaped(call, grad, shape), _shaped(call, scale, per_group)
    standard = (_shaped(call, x, shape) - _shaped(call, mean, per_group)) * group_scale
    weighted = _affine(call, g, [*shape[1:3], 1], weight)
    dx = _standardise_backward(weighted, standard, [2, 3]) * group_scale
    sums = (ops.reshape(ops.reduce_sum(term, [0, 3]), x.shape[1:2]) for term in (g * standard, g))
    return ops.reshape(dx, x.shape), *sums
