"""Updates at computed positions. They keep their operand's dtype, so that they can run in place."""

import math
from collections.abc import Callable, Sequence

import torch

from opkiln import ops
from opkiln.torch.layout import DTYPES, inverse
from opkiln.torch.lowering.call import (
    Call,
    Number,
    Scalar,
    Tensor,
    UnsupportedError,
    aten,
    cast,
    lowers,
    with_axis,
)
from opkiln.torch.lowering.indexing import Subscript, as_line, at_least_1d
from opkiln.torch.lowering.products import require_cpu
from opkiln.value import Extent, Value

_Scatter = Callable[[Value, Value, Value, int], Value]

_COMBINATIONS: dict[str, _Scatter] = {
    **dict.fromkeys(("add", "sum", "mean"), ops.scatter_sum),
    **dict.fromkeys(("multiply", "prod"), ops.scatter_prod),
    "amax": ops.scatter_max,
    "amin": ops.scatter_min,
}


def _identity(combination: str, dtype: torch.dtype) -> float:
    if combination not in ("amax", "amin"):
        return int(combination == "prod")
    if dtype.is_floating_point:
        return -math.inf if combination == "amax" else math.inf
    if dtype == torch.bool:
        return int(combination == "amin")
    return torch.iinfo(dtype).min if combination == "amax" else torch.iinfo(dtype).max


class _Updates:
    """The elements of a tensor that one operator changes."""

    def __init__(
        self, call: Call, x: Tensor, axis: int, indices: Value, shape: Sequence[Extent]
    ) -> None:
        self._call, self._x, self._axis, self._indices, self._shape = call, x, axis, indices, shape

    def assigned(self, values: Number) -> Value:
        updates = ops.broadcast(self._call.convert(values, self._x.dtype), self._shape)
        return self._finish(
            ops.scatter_assign(self._base(self._x), self._indices, updates, self._axis)
        )

    def combined(self, values: Value, combination: str, include_self: bool = True) -> Value:
        """`values` have the dtype of arithmetic."""
        call = self._call
        base = self._base(call.math(self._x))
        result = self._combine(base, values, combination, include_self)
        if combination != "mean":
            return self._finish(result)
        one = call.math(1)
        counts = self._combine(ops.broadcast(one, self._x.shape or [1]), one, "sum", include_self)
        return self._finish(result / counts if call.dtype.is_floating_point else result // counts)

    def _combine(self, base: Value, values: Value, combination: str, include_self: bool) -> Value:
        if not include_self:
            identity = _identity(combination, self._x.dtype)
            starts = ops.fill(self._shape, identity, DTYPES[self._call.math_dtype])
            base = ops.scatter_assign(base, self._indices, starts, self._axis)
        updates = ops.broadcast(values, self._shape)
        return _COMBINATIONS[combination](base, self._indices, updates, self._axis)

    def _base(self, x: Value) -> Value:
        return at_least_1d(x, self._x.shape)

    def _finish(self, result: Value) -> Value:
        return ops.reshape(result, self._x.shape)


def _rows(call: Call, x: Tensor, dim: int, indices: Tensor, rows: Value | None = None) -> _Updates:
    count = indices.shape[0] if indices.rank else 1
    line = ops.reshape(indices if rows is None else rows, [count])
    return _Updates(call, x, x.axis(dim), line, with_axis(x.shape or [1], x.axis(dim), count))


@lowers(aten.index_add.default)
def index_add(
    call: Call, x: Tensor, dim: int, indices: Tensor, source: Tensor, alpha: Scalar = 1
) -> Value:
    return _rows(call, x, dim, indices).combined(call.math(source) * call.math(alpha), "sum")


@lowers(aten.index_copy.default)
def index_copy(call: Call, x: Tensor, dim: int, indices: Tensor, source: Tensor) -> Value:
    return _rows(call, x, dim, indices).assigned(source)


@lowers(aten.index_fill.int_Scalar)
def index_fill(call: Call, x: Tensor, dim: int, indices: Tensor, value: Scalar) -> Value:
    rows = ops.select(indices < 0, indices + ops.size((x.shape or [1])[x.axis(dim)]), indices)
    return _rows(call, x, dim, indices, rows).assigned(value)


@lowers(aten.index_reduce.default)
def index_reduce(
    call: Call,
    x: Tensor,
    dim: int,
    indices: Tensor,
    source: Tensor,
    reduce: str,
    include_self: bool = True,
) -> Value:
    return _rows(call, x, dim, indices).combined(call.math(source), reduce, include_self)


@lowers(
    aten.scatter.src,
    aten.scatter.value,
    aten.scatter.reduce,
    aten.scatter.value_reduce,
    aten.scatter_reduce.two,
)
def scatter(
    call: Call,
    x: Tensor,
    dim: int,
    indices: Tensor,
    source: Number,
    reduce: str | None = None,
    include_self: bool = True,
) -> Value:
    if 0 in indices.shape:
        return x
    axis, shape = x.axis(dim), indices.shape or [1]
    if with_axis(shape, axis) != with_axis(x.shape or [1], axis):
        raise UnsupportedError("its indices cover only a part of the other axes")
    line = as_line(indices, axis)
    if line is None:
        require_cpu(call)
    if isinstance(source, Tensor):
        used = at_least_1d(source, source.shape)
        for other, (own, wanted) in enumerate(zip(source.shape or [1], shape, strict=True)):
            used = used if own == wanted else ops.narrow(used, other, 0, wanted)
        source = Tensor(used, source.dtype, shape)
    updates = _Updates(call, x, axis, indices if line is None else line, shape)
    if reduce is None:
        return updates.assigned(source)
    return updates.combined(call.math(source), reduce, include_self)


@lowers(aten.scatter_add.default)
def scatter_add(call: Call, x: Tensor, dim: int, indices: Tensor, source: Tensor) -> Value:
    return scatter(call, x, dim, indices, source, "sum")


def _put_by_mask(call: Call, x: Tensor, axis: int, mask: Tensor, value: Tensor) -> Value:
    where = ops.reshape(mask, [*mask.shape, *[1] * (x.rank - axis - mask.rank)])
    return ops.select(where, ops.reshape(call.convert(value, x.dtype), []), x)


@lowers(aten.index_put.default, aten._unsafe_index_put.default)
def index_put(
    call: Call,
    x: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulates: bool = False,
) -> Value:
    (axis, first), *others = ((i, index) for i, index in enumerate(indices) if index is not None)
    is_masked = first.dtype == torch.bool and first.shape == x.shape[axis : axis + first.rank]
    if is_masked and not others and not accumulates and set(values.shape) <= {1}:
        return _put_by_mask(call, x, axis, first, values)

    subscript = Subscript(call, x, indices)
    dtype = call.math_dtype if accumulates else x.dtype
    surplus = max(values.rank - len(subscript.picked_shape), 0)
    updates = ops.reshape(call.convert(values, dtype), values.shape[surplus:])
    updates = ops.broadcast(updates, [subscript.picked_shape[axis] for axis in subscript.order])
    if subscript.order:
        updates = ops.transpose(updates, inverse(subscript.order))
    base = ops.reshape(cast(x, dtype), subscript.merged_shape)
    update = ops.scatter_sum if accumulates else ops.scatter_assign
    return ops.reshape(update(base, subscript.position, updates, subscript.axis), call.shape)
