"""NumPy's functions on whole arrays. Those that NumPy also has as methods serve as both."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opkiln import ops
from opkiln.arrays.promotion import common_dtype, converted, dtype_of, is_float, short_name
from opkiln.value import Value

Axes = int | Sequence[int] | None

FUNCTIONS: dict[str, Callable[..., Any]] = {}


def _serves(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def _axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise np.exceptions.AxisError(axis, rank)
    return operator.index(axis) % rank


def _axes(axis: Axes, rank: int) -> list[int]:
    if axis is None:
        return list(range(rank))
    return [_axis(one, rank) for one in (axis if isinstance(axis, Sequence) else [axis])]


def listed(arguments: tuple[Any, ...]) -> list[Any]:
    """Methods take a shape either as one sequence, or as several arguments."""
    is_packed = len(arguments) == 1 and isinstance(arguments[0], tuple | list)
    return list(arguments[0] if is_packed else arguments)


def _for_sum(x: Value, dtype: Any) -> Any:
    own = str(dtype_of(x))
    widened = own if is_float(own) else "u64" if own.startswith("u") else "i64"
    return converted(x, widened if dtype is None else short_name(dtype))


def _for_mean(x: Value, dtype: Any) -> Any:
    own = str(dtype_of(x))
    return converted(x, short_name(dtype) if dtype is not None else own if is_float(own) else "f64")


def _reduce(reduction: Callable[..., Value], x: Any, axis: Axes, keepdims: bool) -> Value:
    axes = _axes(axis, x.ndim)
    if not axes:  # The operators take no axes for all of them.
        return reduction(x[None], [0], False)
    return reduction(x, axes, bool(keepdims))


def _accumulating(reduction: Callable[..., Value], convert: Callable[..., Any]) -> Any:
    def call(a: Any, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
        return _reduce(reduction, convert(a, dtype), axis, keepdims)

    return call


def _choosing(reduction: Callable[..., Value]) -> Any:
    def call(a: Any, axis: Axes = None, *, keepdims: bool = False) -> Value:
        return _reduce(reduction, a, axis, keepdims)

    return call


def _finding(search: Callable[..., Value]) -> Any:
    def call(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Value:
        return search(a, axis, keepdims)

    return call


def _scanning(scan: Callable[..., Value]) -> Any:
    def call(a: Any, axis: int | None = None, dtype: Any = None) -> Any:
        x = _for_sum(a.ravel() if axis is None else a, dtype)
        return converted(scan(x, axis or 0), str(dtype_of(x)))

    return call


FUNCTIONS.update(
    sum=_accumulating(ops.reduce_sum, _for_sum),
    prod=_accumulating(ops.reduce_prod, _for_sum),
    mean=_accumulating(ops.reduce_mean, _for_mean),
    **dict.fromkeys(("max", "amax"), _choosing(ops.reduce_max)),
    **dict.fromkeys(("min", "amin"), _choosing(ops.reduce_min)),
    all=_choosing(ops.reduce_all),
    any=_choosing(ops.reduce_any),
    argmax=_finding(ops.argmax),
    argmin=_finding(ops.argmin),
    cumsum=_scanning(ops.cumsum),
    cumprod=_scanning(ops.cumprod),
    shape=lambda a: a.shape,
    ndim=lambda a: a.ndim,
    copy=lambda a: a.astype(a.dtype),
    tril=lambda m, k=0: ops.tril(m, k),
    triu=lambda m, k=0: ops.triu(m, k),
    flip=lambda m, axis=None: ops.flip(m, _axes(axis, m.ndim)),
    broadcast_to=lambda array, shape: ops.broadcast(array, listed((shape,))),
    zeros_like=lambda a, dtype=None: _full_like(a, 0, dtype),
    ones_like=lambda a, dtype=None: _full_like(a, 1, dtype),
)


@_serves("var")
def _variance(
    a: Any, axis: Axes = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False
) -> Value:
    return _reduce(
        lambda x, axes, keep: ops.var(x, axes, ddof, keep), _for_mean(a, dtype), axis, keepdims
    )


@_serves("std")
def _deviation(*args: Any, **kwargs: Any) -> Value:
    return ops.sqrt(_variance(*args, **kwargs))


@_serves("astype")
def _cast(a: Value, dtype: Any, *, copy: bool = True) -> Value:
    return ops.cast(a, short_name(dtype))


@_serves("full_like")
def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Value:
    name = str(dtype_of(a)) if dtype is None else short_name(dtype)
    return ops.broadcast(ops.cast(converted(fill_value, name), name), list(a.shape))


@_serves("clip")
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    lowest, highest = (min if a_min is None else a_min), (max if a_max is None else a_max)
    raised = a if lowest is None else np.maximum(a, lowest)
    return raised if highest is None else np.minimum(raised, highest)


@_serves("round", "around")
def _round(a: Value, decimals: int = 0) -> Value:
    return ops.round(a, decimals)


@_serves("where")
def _where(condition: Any, x: Any, y: Any) -> Value:
    dtype = common_dtype([x, y])
    x, y = (converted(operand, dtype) for operand in (x, y))
    return ops.select(converted(condition, "bool"), x if dtype_of(x) else ops.cast(x, dtype), y)


@_serves("dot")
def _dot(a: Any, b: Any) -> Any:
    if 0 in (np.ndim(a), np.ndim(b)):
        return a * b
    if b.ndim > 2:
        raise TypeError("opkiln.trace has np.dot only with a vector or a matrix; use @ for batches")
    return a @ b


@_serves("reshape")
def _reshape(a: Value, *extents: Any, shape: Any = None) -> Value:
    return ops.reshape(a, listed(extents if shape is None else (shape,)))


@_serves("ravel", "flatten")
def _ravel(a: Value) -> Value:
    return ops.reshape(a, [-1])


@_serves("transpose", "permute_dims")
def _transpose(a: Any, *order: Any, axes: Axes = None) -> Value:
    given = listed(order) if order and order[0] is not None else axes
    if a.ndim == 0:
        return ops.reshape(a, [])
    return ops.transpose(a, None if given is None else _axes(given, a.ndim))


@_serves("swapaxes")
def _swap_axes(a: Any, axis1: int, axis2: int) -> Value:
    order = list(range(a.ndim))
    first, second = _axes([axis1, axis2], a.ndim)
    order[first], order[second] = second, first
    return ops.transpose(a, order)


@_serves("moveaxis")
def _move_axes(a: Any, source: Axes, destination: Axes) -> Value:
    moved = dict(zip(_axes(destination, a.ndim), _axes(source, a.ndim), strict=True))
    rest = (axis for axis in range(a.ndim) if axis not in moved.values())
    return ops.transpose(a, [moved[i] if i in moved else next(rest) for i in range(a.ndim)])


@_serves("squeeze")
def _squeeze(a: Any, axis: Axes = None) -> Value:
    ones = [i for i, extent in enumerate(a.shape) if extent == 1]
    dropped = ones if axis is None else _axes(axis, a.ndim)
    if not set(dropped) <= set(ones):
        raise ValueError("only an axis of size one can be squeezed out")
    return ops.reshape(a, [extent for i, extent in enumerate(a.shape) if i not in dropped])


@_serves("expand_dims")
def _expand_dims(a: Any, axis: int | Sequence[int]) -> Value:
    rank = a.ndim + (len(axis) if isinstance(axis, Sequence) else 1)
    added, extents = _axes(axis, rank), iter(a.shape)
    return ops.reshape(a, [1 if i in added else next(extents) for i in range(rank)])


@_serves("concatenate")
def _concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Value:
    dtype = common_dtype(arrays)
    parts = (converted(x.ravel() if axis is None else x, dtype) for x in arrays)
    return ops.concat(*parts, axis=axis or 0)


@_serves("stack")
def _stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    return _concatenate([_expand_dims(x, axis) for x in arrays], axis)


@_serves("split")
def _split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    axis = _axis(axis, ary.ndim)
    if not isinstance(indices_or_sections, Sequence):
        count = operator.index(indices_or_sections)
        length = ary.shape[axis] // count
        return list(ops.split(ary, sizes=[length] * count, axis=axis))
    bounds = itertools.pairwise([None, *indices_or_sections, None])
    return [ary[(*[slice(None)] * axis, slice(*pair))] for pair in bounds]


@_serves("take")
def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    if axis is None:
        return a.ravel()[indices]
    return a[(*[slice(None)] * _axis(axis, a.ndim), indices)]
