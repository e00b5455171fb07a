"""Gathers and scatters."""

from collections.abc import Sequence

import torch

from opkiln import ops
from opkiln.torch.layout import product
from opkiln.torch.lowering.call import Call, Scalar, Tensor, UnsupportedError, aten, cast, lowers
from opkiln.value import Extent, Value


def _at_least_1d(x: Value, shape: Sequence[Extent]) -> Value:
    return ops.reshape(x, shape or [1])


@lowers(aten.embedding.default)
def embedding(_call: Call, table: Tensor, indices: Tensor, *_: object) -> Value:
    return ops.gather(table, indices)


@lowers(aten.embedding_dense_backward.default)
def embedding_backward(
    call: Call, grad: Tensor, indices: Tensor, _rows: object, padding: Scalar, by_frequency: bool
) -> Value:
    if by_frequency:
        raise UnsupportedError("it scales by frequency")
    rows = call.convert(indices, torch.int64)
    is_padding = ops.reshape(rows == call.convert(padding, torch.int64), [*indices.shape, 1])
    zeros = cast(ops.fill(call.shape, 0), call.math_dtype)
    return ops.scatter_sum(zeros, rows, ops.select(is_padding, 0, call.math(grad)))


@lowers(aten.index_select.default)
def index_select(call: Call, x: Tensor, dim: int, indices: Tensor) -> Value:
    picked = ops.gather(_at_least_1d(x, x.shape), _at_least_1d(indices, indices.shape), x.axis(dim))
    return ops.reshape(picked, call.shape)


@lowers(aten.gather.default)
def gather(call: Call, x: Tensor, dim: int, indices: Tensor, **_: object) -> Value:
    if 0 in call.shape:
        return ops.fill(call.shape, 0)
    source = _at_least_1d(x, x.shape)
    for axis, (extent, wanted) in enumerate(zip(x.shape, indices.shape, strict=False)):
        if axis != x.axis(dim) and extent != wanted:
            source = ops.window(source, axis, length=wanted)
    picked = ops.take_along_axis(source, _at_least_1d(indices, indices.shape), x.axis(dim))
    return ops.reshape(picked, call.shape)


@lowers(aten.index_add.default)
def index_add(
    call: Call, x: Tensor, dim: int, indices: Tensor, source: Tensor, alpha: Scalar = 1
) -> Value:
    updates = _at_least_1d(call.math(source) * call.math(alpha), source.shape)
    rows = _at_least_1d(indices, indices.shape)
    result = ops.scatter_sum(_at_least_1d(call.math(x), x.shape), rows, updates, x.axis(dim))
    return ops.reshape(result, call.shape)


class _Subscript:
    """Index tensors for neighbouring axes, as one index into those axes merged."""

    def __init__(self, call: Call, x: Tensor, indices: Sequence[Tensor | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        self.axis = min(given)
        end = self.axis + len(given)
        if max(given) >= end:
            raise UnsupportedError("its indexed axes are not neighbours")
        if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
            raise UnsupportedError("it indexes with a mask")
        before, after = x.shape[: self.axis], x.shape[end:]
        self.merged_shape = [*before, product(x.shape[self.axis : end]), *after]
        self.picked_shape = [*before, *_broadcast([i.shape for i in given.values()]), *after]
        if 0 in self.picked_shape:
            raise UnsupportedError("it picks no elements")

        position, is_valid = ops.fill([], 0, "i64"), ops.fill([], True, "bool")
        for axis, given_index in given.items():
            index, extent = call.convert(given_index, torch.int64), ops.size(x.shape[axis])
            index = ops.select(index < 0, index + extent, index)
            is_valid = is_valid & (index >= 0) & (index < extent)
            position = position * extent + index
        self.position = ops.select(is_valid, position, -1)


def _broadcast(shapes: list[list[Extent]]) -> list[Extent]:
    rank = max(map(len, shapes))
    padded = [[*[1] * (rank - len(shape)), *shape] for shape in shapes]
    return [next((n for n in extents if n != 1), 1) for extents in zip(*padded, strict=True)]


@lowers(aten.index.Tensor)
def index(call: Call, x: Tensor, indices: Sequence[Tensor | None]) -> Value:
    subscript = _Subscript(call, x, indices)
    return ops.gather(ops.reshape(x, subscript.merged_shape), subscript.position, subscript.axis)


@lowers(aten.index_put.default)
def index_put(
    call: Call,
    x: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulates: bool = False,
) -> Value:
    subscript = _Subscript(call, x, indices)
    surplus = max(values.rank - len(subscript.picked_shape), 0)
    updates = ops.reshape(call.math(values), values.shape[surplus:])
    result = ops.scatter(
        ops.reshape(call.math(x), subscript.merged_shape),
        subscript.position,
        ops.broadcast(updates, subscript.picked_shape),
        subscript.axis,
        "add" if accumulates else "assign",
    )
    return ops.reshape(result, call.shape)
