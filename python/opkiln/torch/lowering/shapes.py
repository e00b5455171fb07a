"""Copies, joins and padding."""

import math
from collections.abc import Sequence

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from opkiln import ops
from opkiln.torch.layout import MAX_RANK
from opkiln.torch.lowering.call import (
    Call,
    Number,
    Scalar,
    Tensor,
    UnsupportedError,
    aten,
    lowers,
    renamed,
    size_of,
    static,
    with_axis,
)
from opkiln.torch.lowering.views import check_summable, lies_within, start_of
from opkiln.torch.sizes import Size, product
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
    # An empty vector may be joined to anything.
    parts = [x for x in tensors if x.rank == len(call.shape)]
    check_summable([x.shape[axis] for x in parts])
    values = (call.convert(x, call.dtype) for x in parts)
    return ops.concat(*values, axis=axis, length=call.shape[axis])


@lowers(aten.stack.default)
def stack(call: Call, tensors: Sequence[Tensor], dim: int = 0) -> Value:
    axis = dim % len(call.shape)
    shape = [*call.shape[:axis], 1, *call.shape[axis + 1 :]]
    return ops.concat(
        *(ops.reshape(call.convert(x, call.dtype), shape) for x in tensors), axis=axis
    )


@lowers(aten.repeat.default)
def repeat(call: Call, x: Tensor, repeats: Sequence[object]) -> Value:
    if 0 in call.shape:
        return ops.fill(call.shape, 0)
    shape = [*[1] * (len(repeats) - x.rank), *x.shape]
    result = ops.reshape(x, shape)
    for axis, times in enumerate(call.sizes.extents(map(size_of, repeats))):
        if times != 1:
            result = ops.tile(result, times, axis)
            shape[axis] = product([shape[axis], times])
    return renamed(result, shape, call.shape)


@lowers(aten.flip.default)
def flip(_call: Call, x: Tensor, dims: Sequence[int]) -> Value:
    axes = x.axes(dims) if dims else []
    return ops.flip(x, axes) if axes else x


@lowers(aten.roll.default)
def roll(call: Call, x: Tensor, shifts: Sequence[object], dims: Sequence[int] = ()) -> Value:
    if not x.rank or 0 in x.shape:
        return x
    shape, sizes = (x.shape, x.traced.shape) if dims else ([product(x.shape)], [x.traced.numel()])
    result = ops.reshape(x, shape)
    for shift, axis in zip(shifts, map(x.axis, dims or [0]), strict=True):
        if not statically_known_true(sizes[axis] > 0):
            raise UnsupportedError("the rolled axis may be empty")
        length, moved = shape[axis], call.sizes.extent(size_of(shift) % sizes[axis])
        rest = f"{length} - {moved}"
        parts = ops.narrow(result, axis, rest, moved), ops.narrow(result, axis, 0, rest)
        result = ops.concat(*parts, axis=axis)
    return ops.reshape(result, x.shape)


@lowers(aten.tril.default)
def tril(call: Call, x: Tensor, diagonal: Scalar = 0) -> Value:
    return ops.tril(x, call.convert(diagonal, torch.int64))


@lowers(aten.triu.default)
def triu(call: Call, x: Tensor, diagonal: Scalar = 0) -> Value:
    return ops.triu(x, call.convert(diagonal, torch.int64))


def _placed(call: Call, x: Tensor, starts: dict[int, Extent], rest: Value | None) -> Value:
    """The result's shape, with x from `starts` on those axes, and elsewhere `rest` or zeros."""
    box = [n if axis in starts else 1 for axis, n in enumerate(x.shape)]
    value, is_inside = call.convert(x, call.dtype), ops.fill(box, True, "bool")
    for axis, start in starts.items():
        value, is_inside = (
            ops.window(v, axis, f"0 - ({start})", length=call.shape[axis])
            for v in (value, is_inside)
        )
    return value if rest is None else ops.select(is_inside, value, rest)


def _signed_extent(call: Call, argument: object) -> Extent:
    size = size_of(argument)
    if isinstance(size, int) or statically_known_true(size >= 0):
        return call.sizes.extent(size)
    parts = call.sizes.extents([torch.sym_max(size, 0), torch.sym_max(-size, 0)])
    return f"{parts[0]} - {parts[1]}"


@lowers(aten.constant_pad_nd.default)
def pad(call: Call, x: Tensor, amounts: Sequence[object], value: Scalar = 0) -> Value:
    starts = {x.rank - 1 - i: _signed_extent(call, n) for i, n in enumerate(amounts[::2])}
    is_plain_zero = isinstance(value, int | float) and value == 0 and math.copysign(1, value) > 0
    return _placed(call, x, starts, None if is_plain_zero else call.convert(value, x.dtype))


def _spaced(x: Value, shape: Sequence[Extent], axis: int, step: int) -> Value:
    """With `step` - 1 zeros after each element."""
    runs = ops.window(ops.reshape(x, with_axis(shape, axis, shape[axis], 1)), axis + 1, length=step)
    return ops.reshape(runs, with_axis(shape, axis, product([shape[axis], step])))


def _written_with_step(
    call: Call, base: Value | None, x: Tensor, axis: int, start: Extent, step: int
) -> Value:
    if x.rank == MAX_RANK:
        raise UnsupportedError(f"it writes a slice with a step, and has {MAX_RANK} axes")
    line = with_axis([1] * x.rank, axis, x.shape[axis])
    value, is_written = (
        ops.window(_spaced(v, shape, axis, step), axis, f"0 - {start}", length=call.shape[axis])
        for v, shape in [
            (call.convert(x, call.dtype), x.shape),
            (ops.fill(line, True, "bool"), line),
        ]
    )
    return value if base is None else ops.select(is_written, value, base)


def _written(
    call: Call, base: Value | None, x: Tensor, axis: int, start: object, count: Size
) -> Value:
    """`base`, or else zeros, with the `count` elements of x from `start` on."""
    length = call.traced[0].shape[axis]
    first = start_of(start, length)
    offset = call.sizes.extent(first)
    if base is None or not lies_within(first, count, 1, length):
        return _placed(call, x, {axis: offset}, base)
    # In this form, an update in place touches only the new part.
    end = f"{offset} + {x.shape[axis]}"
    after = ops.narrow(base, axis, end, f"{call.shape[axis]} - ({end})")
    return ops.concat(
        ops.narrow(base, axis, 0, offset), call.convert(x, call.dtype), after, axis=axis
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
    axis = x.axis(dim)
    if x.shape == call.shape:
        return call.convert(x, call.dtype)
    if step == 1:
        return _written(call, base, x, axis, start, x.traced.shape[axis])
    first = call.sizes.extent(start_of(start, call.traced[0].shape[axis]))
    return _written_with_step(call, base, x, axis, first, static(step, "a slice's step"))


@lowers(aten.select_scatter.default)
def select_scatter(call: Call, base: Tensor | None, x: Tensor, dim: int, index: object) -> Value:
    axis = dim % len(call.shape)
    shape = with_axis(call.shape, axis, 1)
    return _written(call, base, Tensor(ops.reshape(x, shape), x.dtype, shape), axis, index, 1)


@lowers(aten.slice_backward.default)
def slice_backward(
    call: Call, grad: Tensor, _shape: object, dim: int, start: object, end: object, step: object
) -> Value:
    return slice_scatter(call, None, grad, dim, start, end, step)


@lowers(aten.select_backward.default)
def select_backward(call: Call, grad: Tensor, _shape: object, dim: int, index: object) -> Value:
    return select_scatter(call, None, grad, dim, index)
