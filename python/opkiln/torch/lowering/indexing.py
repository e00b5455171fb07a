"""Gathers."""

from collections.abc import Sequence

import torch

from opkiln import ops
from opkiln.torch.lowering.call import Call, Scalar, Tensor, UnsupportedError, aten, cast, lowers
from opkiln.torch.sizes import is_known_equal, product
from opkiln.value import Extent, Value


def at_least_1d(x: Value, shape: Sequence[Extent]) -> Value:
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
    picked = ops.gather(at_least_1d(x, x.shape), at_least_1d(indices, indices.shape), x.axis(dim))
    return ops.reshape(picked, call.shape)


@lowers(aten.gather.default)
def gather(call: Call, x: Tensor, dim: int, indices: Tensor, **_: object) -> Value:
    if 0 in call.shape:
        return ops.fill(call.shape, 0)
    source = at_least_1d(x, x.shape)
    for axis, (extent, wanted) in enumerate(zip(x.shape, indices.shape, strict=False)):
        if axis != x.axis(dim) and extent != wanted:
            source = ops.window(source, axis, length=wanted)
    if (line := as_line(indices, x.axis(dim))) is not None:
        picked = ops.gather(source, line, x.axis(dim))
    else:
        picked = ops.take_along_axis(source, at_least_1d(indices, indices.shape), x.axis(dim))
    return ops.reshape(picked, call.shape)


class Subscript:
    """Index tensors for some axes, as one index into those and the axes between them, merged."""

    def __init__(self, call: Call, x: Tensor, indices: Sequence[Tensor | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
            raise UnsupportedError("it indexes with a mask")
        self.axis, end = min(given), max(given) + 1
        before, after = x.shape[: self.axis], x.shape[end:]
        between = [x.shape[axis] for axis in range(self.axis, end) if axis not in given]
        listed = _broadcast([index.shape for index in given.values()])
        self.merged_shape = [*before, product(x.shape[self.axis : end]), *after]
        self.picked_shape = [*before, *listed, *between, *after]
        if 0 in self.picked_shape:
            raise UnsupportedError("it picks no elements")
        # PyTorch puts the indices' axes first, unless the indexed axes are neighbours.
        self.order = list(range(len(self.picked_shape)))
        if between:
            count = self.axis + len(listed)
            self.order[:count] = [*range(self.axis, count), *range(self.axis)]

        position, is_valid = ops.fill([], 0, "i64"), ops.fill([], True, "bool")
        later = len(between)
        for axis in range(self.axis, end):
            extent = ops.size(x.shape[axis])
            if axis in given:
                index = call.convert(given[axis], torch.int64)
                index = ops.reshape(index, [*given[axis].shape, *[1] * len(between)])
                index = ops.select(index < 0, index + extent, index)
                is_valid = is_valid & (index >= 0) & (index < extent)
            else:
                later -= 1
                index = ops.iota([x.shape[axis], *[1] * later])
            position = position * extent + index
        self.position = ops.select(is_valid, position, -1)


def _broadcast(shapes: list[list[Extent]]) -> list[Extent]:
    rank = max(map(len, shapes))
    padded = [[*[1] * (rank - len(shape)), *shape] for shape in shapes]
    return [next((n for n in extents if n != 1), 1) for extents in zip(*padded, strict=True)]


@lowers(aten.index.Tensor, aten._unsafe_index.Tensor)
def index(call: Call, x: Tensor, indices: Sequence[Tensor | None]) -> Value:
    subscript = Subscript(call, x, indices)
    picked = ops.gather(ops.reshape(x, subscript.merged_shape), subscript.position, subscript.axis)
    return ops.transpose(picked, subscript.order) if subscript.order else picked


def as_line(indices: Tensor, axis: int) -> Value | None:
    """Indices expanded from a vector along `axis`, as that vector. It picks whole rows."""
    others = [other for other in range(indices.rank) if other != axis]
    strides = indices.traced.stride()
    if 0 in indices.shape or not all(
        indices.shape[i] == 1 or is_known_equal(strides[i], 0) for i in others
    ):
        return None
    line: Value = indices
    for other in others:
        line = ops.window(line, other, length=1)
    return ops.reshape(line, [indices.shape[axis] if indices.rank else 1])
