"""`x[...]`, with whole numbers, slices, None, an ellipsis, or one array of indices."""

import operator
from typing import Any

from opkiln import ops
from opkiln.arrays.promotion import converted, dtype_of, is_float
from opkiln.arrays.types import Formula
from opkiln.value import Value

# The slice operator takes a bound this far out for the end of any axis.
_END = 2**40


def index(x: Any, key: Any) -> Value:
    items = _without_ellipsis(list(key) if isinstance(key, tuple) else [key], x.ndim)
    arrays = [item for item in items if isinstance(item, Value | list)]
    if arrays and sum(not isinstance(item, slice | None) for item in items) > 1:
        raise IndexError("an array of indices can be combined only with slices and None")
    # From the last axis back, so that each step leaves the earlier axes where they are.
    axis = x.ndim
    for item in reversed(items):
        if item is None:
            x = ops.reshape(x, [*x.shape[:axis], 1, *x.shape[axis:]])
            continue
        axis -= 1
        if isinstance(item, slice):
            x = _slice(x, axis, item)
        elif isinstance(item, Value | list):
            x = _gather(x, axis, item)
        else:
            x = _pick(x, axis, item)
    result: Value = x
    return result


def _without_ellipsis(items: list[Any], rank: int) -> list[Any]:
    places = [i for i, item in enumerate(items) if item is Ellipsis]
    missing = rank - sum(item is not None and item is not Ellipsis for item in items)
    if missing < 0 or len(places) > 1:
        raise IndexError(f"too many indices for an array of {rank} axes")
    place = places[0] if places else len(items)
    return [*items[:place], *[slice(None)] * missing, *items[place + 1 :]]


def _from_start(position: Any, extent: int | Formula) -> Any:
    if isinstance(position, Formula):
        return position
    position = operator.index(position)
    return extent - -position if position < 0 else position


def _slice(x: Any, axis: int, item: slice) -> Any:
    step = 1 if item.step is None else operator.index(item.step)
    if item.start is None and item.stop is None and step == 1:
        return x
    if isinstance(item.start, Formula) or isinstance(item.stop, Formula):
        if step != 1:
            raise IndexError("a slice with a dynamic bound takes no step")
        extent = x.shape[axis]
        start = 0 if item.start is None else _from_start(item.start, extent)
        stop = extent if item.stop is None else _from_start(item.stop, extent)
        return ops.narrow(x, axis, start, stop - start)
    first, last = (0, _END) if step > 0 else (_END, -_END)
    start = first if item.start is None else operator.index(item.start)
    stop = last if item.stop is None else operator.index(item.stop)
    return ops.slice(x, [start], [stop], [axis], [step])


def _pick(x: Any, axis: int, position: Any) -> Value:
    if isinstance(position, bool):
        raise IndexError("a bool is no index; choose with np.where")
    extent = x.shape[axis]
    is_known = isinstance(extent, int) and not isinstance(position, Formula)
    if is_known and not -extent <= position < extent:
        raise IndexError(f"index {position} is out of bounds for axis {axis} of size {extent}")
    picked = ops.narrow(x, axis, _from_start(position, extent), 1)
    return ops.reshape(picked, [*x.shape[:axis], *x.shape[axis + 1 :]])


def _gather(x: Any, axis: int, indices: Any) -> Value:
    if isinstance(indices, list):
        is_mask = any(isinstance(i, bool) for i in indices)
        indices = ops.cast(indices, "bool" if is_mask else "i64")
    dtype = str(dtype_of(indices))
    if dtype == "bool" or is_float(dtype):
        raise IndexError("indices must be integers; for a mask, choose with np.where")
    if dtype.startswith("i"):
        indices = converted(indices, "i64")
        indices = ops.select(ops.less(indices, 0), ops.add(indices, x.shape[axis]), indices)
    return ops.gather(x, indices, axis)
