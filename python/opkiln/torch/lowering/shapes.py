"""Copies, joins and padding."""

import math
from collections.abc import Sequence

import torch

from opkiln import ops
from opkiln.torch.lowering.call import (
    Call,
    Number,
    Scalar,
    Tensor,
    UnsupportedError,
    aten,
    lowers,
    static,
)
from opkiln.torch.lowering.views import start_of
from opkiln.value import Extent, Value


@lowers(
    aten._to_copy.default,
    aten.clone.default,
    aten.lift_fresh_copy.default,
    torch.ops.prims.convert_element_type.default,
)
def clone(call: Call, x: Tensor, *_: object, **__: object) -> Value:
    return call.convert(x, call.dtype)


@lowers(aten.copy.default, aten.copy_.default, aten.fill.Scalar, aten.fill.Tensor)
def copy(call: Call, _target: object, source: Number, _non_blocking: bool = False) -> Value:
    return ops.broadcast(call.convert(source, call.dtype), call.shape)


@lowers(aten.cat.default)
def cat(call: Call, tensors: Sequence[Tensor], dim: int = 0) -> Value:
    axis = dim % len(call.shape)
    static(call.shape[axis], "the joined axis")
    # An empty vector may be joined to anything.
    parts = [call.convert(x, call.dtype) for x in tensors if x.rank == len(call.shape)]
    return ops.concat(*parts, axis=axis)


@lowers(aten.stack.default)
def stack(call: Call, tensors: Sequence[Tensor], dim: int = 0) -> Value:
    axis = dim % len(call.shape)
    shape = [*call.shape[:axis], 1, *call.shape[axis + 1 :]]
    return ops.concat(
        *(ops.reshape(call.convert(x, call.dtype), shape) for x in tensors), axis=axis
    )


@lowers(aten.repeat.default)
def repeat(call: Call, x: Tensor, repeats: Sequence[object]) -> Value:
    result = ops.reshape(x, [*[1] * (len(repeats) - x.rank), *x.shape])
    if 0 in call.shape:
        return ops.fill(call.shape, 0)
    for axis, times in enumerate(repeats):
        if times != 1:
            result = ops.tile(result, static(times, "a repeat count"), axis)
    return result


@lowers(aten.flip.default)
def flip(_call: Call, x: Tensor, dims: Sequence[int]) -> Value:
    axes = x.axes(dims) if dims else []
    for axis in axes:
        static(x.shape[axis], "a flipped axis")
    return ops.flip(x, axes) if axes else x


@lowers(aten.tril.default)
def tril(call: Call, x: Tensor, diagonal: Scalar = 0) -> Value:
    return ops.tril(x, call.convert(diagonal, torch.int64))


@lowers(aten.triu.default)
def triu(call: Call, x: Tensor, diagonal: Scalar = 0) -> Value:
    return ops.triu(x, call.convert(diagonal, torch.int64))


def _placed(
    call: Call, x: Value, shape: Sequence[Extent], starts: dict[int, int], rest: Value | None
) -> Value:
    """The result's shape, with x from `starts` on those axes, and elsewhere `rest` or zeros."""
    is_inside = ops.fill([n if axis in starts else 1 for axis, n in enumerate(shape)], True, "bool")
    for axis, start in starts.items():
        x, is_inside = (
            ops.window(v, axis, -start, length=call.shape[axis]) for v in (x, is_inside)
        )
    return x if rest is None else ops.select(is_inside, x, rest)


@lowers(aten.constant_pad_nd.default)
def pad(call: Call, x: Tensor, amounts: Sequence[object], value: Scalar = 0) -> Value:
    starts = {x.rank - 1 - i: static(n, "the padding") for i, n in enumerate(amounts[::2])}
    is_plain_zero = isinstance(value, int | float) and value == 0 and math.copysign(1, value) > 0
    return _placed(
        call, x, x.shape, starts, None if is_plain_zero else call.convert(value, x.dtype)
    )


@lowers(aten.slice_scatter.default)
def slice_scatter(
    call: Call,
    base: Tensor | None,
    x: Tensor,
    dim: int = 0,
    start: object = None,
    _end: object = None,
    step: object = 1,
) -> Value:
    if step != 1:
        raise UnsupportedError("it writes a slice with a step")
    axis = x.axis(dim)
    starts = {axis: start_of(start, call.shape[axis])}
    return _placed(call, call.convert(x, call.dtype), x.shape, starts, base)


@lowers(aten.select_scatter.default)
def select_scatter(call: Call, base: Tensor | None, x: Tensor, dim: int, index: object) -> Value:
    axis = dim % len(call.shape)
    shape = [*x.shape[:axis], 1, *x.shape[axis:]]
    return slice_scatter(call, base, Tensor(ops.reshape(x, shape), x.dtype, shape), axis, index)


@lowers(aten.slice_backward.default)
def slice_backward(
    call: Call, grad: Tensor, _shape: object, dim: int, start: object, end: object, step: object
) -> Value:
    return slice_scatter(call, None, grad, dim, start, end, step)


@lowers(aten.select_backward.default)
def select_backward(call: Call, grad: Tensor, _shape: object, dim: int, index: object) -> Value:
    return select_scatter(call, None, grad, dim, index)
