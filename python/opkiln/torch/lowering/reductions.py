"""Reductions and scans."""

import functools
import math
from collections.abc import Callable, Sequence

import torch

from opkiln import ops
from opkiln.torch.lowering.call import Call, Scalar, Tensor, UnsupportedError, aten, cast, lowers
from opkiln.torch.sizes import product
from opkiln.value import Value

Dims = int | Sequence[int] | None
Reduction = Callable[[Value, list[int], bool], Value]


def count(call: Call, x: Tensor, axes: Sequence[int]) -> Value:
    """The number of elements that a reduction takes."""
    return cast(ops.size(product(x.shape[axis] for axis in axes)), call.math_dtype)


def _reduce(
    reduction: Reduction, call: Call, x: Tensor, dims: Dims = None, keepdim: bool = False
) -> Value:
    return reduction(call.math(x), x.axes(dims), keepdim)


def _test(
    reduction: Reduction, _call: Call, x: Tensor, dims: Dims = None, keepdim: bool = False
) -> Value:
    return reduction(x, [] if dims == [] else x.axes(dims), keepdim)


def _position(
    find: Callable[..., Value],
    _call: Call,
    x: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
) -> Value:
    return find(x, x.axis(dim) if x.rank and dim is not None else None, keepdim)


def _extreme(
    reduction: Reduction,
    find: Callable[..., Value],
    call: Call,
    x: Tensor,
    dim: int,
    keepdim: bool = False,
) -> tuple[Value, Value]:
    return reduction(x, x.axes(dim), keepdim), _position(find, call, x, dim, keepdim)


def _scan(scan: Callable[[Value, int], Value], call: Call, x: Tensor, dim: int) -> Value:
    return scan(call.math(x), x.axis(dim)) if x.rank else call.math(x)


_TABLE: list[tuple[list[object], Callable[..., Value | Sequence[Value]]]] = [
    ([aten.sum.default, aten.sum.dim_IntList], functools.partial(_reduce, ops.reduce_sum)),
    ([aten.mean.default, aten.mean.dim], functools.partial(_reduce, ops.reduce_mean)),
    ([aten.prod.default, aten.prod.dim_int], functools.partial(_reduce, ops.reduce_prod)),
    ([aten.amax.default, aten.max.default], functools.partial(_reduce, ops.reduce_max)),
    ([aten.amin.default, aten.min.default], functools.partial(_reduce, ops.reduce_min)),
    ([aten.any.default, aten.any.dim, aten.any.dims], functools.partial(_test, ops.reduce_any)),
    ([aten.all.default, aten.all.dim, aten.all.dims], functools.partial(_test, ops.reduce_all)),
    ([aten.argmax.default], functools.partial(_position, ops.argmax)),
    ([aten.argmin.default], functools.partial(_position, ops.argmin)),
    ([aten.max.dim], functools.partial(_extreme, ops.reduce_max, ops.argmax)),
    ([aten.min.dim], functools.partial(_extreme, ops.reduce_min, ops.argmin)),
    ([aten.cumsum.default], functools.partial(_scan, ops.running_sum)),
    ([aten.cumprod.default], functools.partial(_scan, ops.running_prod)),
]
for _overloads, _lowering in _TABLE:
    lowers(*_overloads)(_lowering)


@lowers(aten.var_mean.correction)
def var_mean(
    call: Call,
    x: Tensor,
    dims: Dims = None,
    correction: Scalar | None = None,
    keepdim: bool = False,
) -> tuple[Value, Value]:
    # As ATen does on the CPU. In f32, the squares leave its range long before their root does.
    is_widened = call.dtype == torch.float32 and call.device.type == "cpu"
    dtype = torch.float64 if is_widened else call.math_dtype
    value, axes = call.convert(x, dtype), x.axes(dims)
    mean = ops.reduce_mean(value, axes, True)
    elements = cast(ops.size(product(x.shape[axis] for axis in axes)), dtype)
    freedom = elements - call.convert(1 if correction is None else correction, dtype)
    variance = ops.reduce_sum(ops.square(value - mean), axes, keepdim) / ops.relu(freedom)
    return variance, ops.reshape(mean, call.shape)


@lowers(aten.var.correction)
def var(
    call: Call,
    x: Tensor,
    dims: Dims = None,
    correction: Scalar | None = None,
    keepdim: bool = False,
) -> Value:
    return var_mean(call, x, dims, correction, keepdim)[0]


@lowers(aten.std.correction)
def std(
    call: Call,
    x: Tensor,
    dims: Dims = None,
    correction: Scalar | None = None,
    keepdim: bool = False,
) -> Value:
    return ops.sqrt(var(call, x, dims, correction, keepdim))


@lowers(aten.linalg_vector_norm.default)
def vector_norm(
    call: Call, x: Tensor, order: Scalar = 2, dims: Dims = None, keepdim: bool = False
) -> Value:
    if not isinstance(order, int | float):
        raise UnsupportedError("the order is dynamic")
    magnitude, axes = abs(call.math(x)), x.axes(dims)
    if math.isinf(order):
        return (ops.reduce_max if order > 0 else ops.reduce_min)(magnitude, axes, keepdim)
    if order == 0:
        return ops.reduce_sum(cast(magnitude != 0, torch.int64), axes, keepdim)
    return ops.reduce_sum(magnitude**order, axes, keepdim) ** (1 / order)
