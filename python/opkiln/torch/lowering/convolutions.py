"""Convolutions, plain and transposed, with their gradients."""

from collections.abc import Sequence
from typing import Any

import torch

from opkiln import ops
from opkiln.torch.layout import DTYPES
from opkiln.torch.lowering.call import (
    Call,
    Tensor,
    UnsupportedError,
    aten,
    lowers,
    per_axis,
    static,
)
from opkiln.torch.lowering.products import (
    DYNAMIC_IMAGES,
    NARROW_GROUPS,
    WITH_BF16_PAIRS,
    why_aten_is_faster,
)
from opkiln.value import Value

# With fewer channels in a group, most lanes of a vector are idle.
_LEAST_GROUP_CHANNELS = 16


def _sizes(x: Tensor) -> list[int]:
    return [static(extent, "an image's size") for extent in x.shape[2:]]


def _per_axis(numbers: Sequence[object], x: Tensor) -> list[int]:
    return per_axis(numbers, x.rank - 2, "a convolution's argument")


def _why_onednn_is_faster(call: Call, weight: Tensor, groups: int) -> str | None:
    outputs, inputs, *taps = (static(extent, "a filter's shape") for extent in weight.shape)
    if call.device.type == "cpu" and groups == outputs > 1 and inputs == 1:
        return None
    if reason := why_aten_is_faster(call):
        return reason
    if not torch.backends.mkldnn.enabled or call.dtype == torch.float64:
        return None
    if groups > 1 and min(outputs // groups, inputs) < _LEAST_GROUP_CHANNELS:
        return NARROW_GROUPS
    has_pairs = call.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported()
    return WITH_BF16_PAIRS if has_pairs and max(taps) > 1 else None


def _settings(
    call: Call,
    x: Tensor,
    weight: Tensor,
    stride: Sequence[object],
    padding: Sequence[object],
    dilation: Sequence[object],
    groups: object,
) -> dict[str, Any]:
    if not x.dtype == weight.dtype == call.dtype or not call.dtype.is_floating_point:
        raise UnsupportedError("it convolves integers, or mixes dtypes")
    if x.rank != weight.rank or 0 in (*x.shape, *weight.shape, *call.shape):
        raise UnsupportedError("it convolves an empty tensor, or one without a batch")
    count = static(groups, "the group count")
    if reason := _why_onednn_is_faster(call, weight, count):
        raise UnsupportedError(reason)
    if not all(isinstance(extent, int) for extent in x.shape[1:]):
        raise UnsupportedError(DYNAMIC_IMAGES)
    if min(_per_axis(padding, x)) < 0:
        raise UnsupportedError("ATen refuses negative padding")
    return {
        "strides": _per_axis(stride, x),
        "padding": _per_axis(padding, x),
        "dilations": _per_axis(dilation, x),
        "groups": count,
        "dtype": DTYPES[call.math_dtype],
    }


def _left_over(
    image: Tensor, outputs: Tensor, weight: Tensor, settings: dict[str, Any]
) -> list[int]:
    """For each axis, the positions of the padded image that lie after the last output's taps."""
    axes = zip(
        _sizes(image),
        _sizes(outputs),
        _sizes(weight),
        *(settings[name] for name in ("strides", "padding", "dilations")),
        strict=True,
    )
    return [
        size + 2 * padding - (count - 1) * stride - (taps - 1) * dilation - 1
        for size, count, taps, stride, padding, dilation in axes
    ]


@lowers(aten.convolution.default)
def convolution(
    call: Call,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[object],
    padding: Sequence[object],
    dilation: Sequence[object],
    transposed: bool,
    output_padding: Sequence[object],
    groups: object,
) -> Value:
    settings = _settings(call, x, weight, stride, padding, dilation, groups)
    if transposed:
        y = ops.conv_transpose(x, weight, output_padding=_per_axis(output_padding, x), **settings)
    else:
        y = ops.conv(x, weight, **settings)
    if bias is None:
        return y
    if bias.dtype != call.dtype or bias.shape != call.shape[1:2]:
        raise UnsupportedError("ATen refuses a bias of this dtype or shape")
    return y + ops.reshape(call.math(bias), [*bias.shape, *[1] * (x.rank - 2)])


@lowers(aten.convolution_backward.default)
def convolution_backward(
    call: Call,
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    _bias_sizes: object,
    stride: Sequence[object],
    padding: Sequence[object],
    dilation: Sequence[object],
    transposed: bool,
    _output_padding: object,
    groups: object,
    _wanted: Sequence[bool],
) -> tuple[Value, ...]:
    settings = _settings(call, x, weight, stride, padding, dilation, groups)
    image, outputs = (grad, x) if transposed else (x, grad)
    left_over = _left_over(image, outputs, weight, settings)
    if any(n >= step for n, step in zip(left_over, settings["strides"], strict=True)):
        raise UnsupportedError("its output padding is at least its stride")
    if transposed:
        of_x = ops.conv(grad, weight, **settings)
    else:
        of_x = ops.conv_transpose(grad, weight, output_padding=left_over, **settings)
    of_weight = ops.conv_weight_grad(image, outputs, _sizes(weight), **settings)
    return of_x, of_weight, ops.reduce_sum(call.math(grad), [0, *range(2, x.rank)])
