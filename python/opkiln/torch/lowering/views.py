"""Views. Inside a region they are index arithmetic, and outside it they stay ATen's."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from opkiln import ops
from opkiln.torch.layout import DTYPES
from opkiln.torch.lowering.call import (
    VIEWS,
    Call,
    Lowering,
    Tensor,
    UnsupportedError,
    aten,
    lowers,
    renamed,
    size_of,
    static,
)
from opkiln.torch.sizes import Size, is_known_equal, product
from opkiln.value import Extent, Value

_Function = TypeVar("_Function", bound=Lowering)

# Well inside the limit on the names and numbers in one extent.
_MAX_SUMMED_DIMENSIONS = 100


def view(*overloads: object) -> Callable[[_Function], _Function]:
    VIEWS.update(overloads)
    return lowers(*overloads)


def start_of(start: object, length: Size) -> Size:
    """Where a Python slice begins. It may lie past the end."""
    first = size_of(0 if start is None else start)
    if statically_known_true(first >= 0):
        return first
    if not statically_known_true(first < 0):
        raise UnsupportedError("the sign of a slice's start depends on data")
    from_end = length + first
    return from_end if statically_known_true(from_end >= 0) else torch.sym_max(from_end, 0)


def spell_start(call: Call, start: Size, length: Size) -> Extent:
    """From the axis's end where it can, which saves passing one more dimension at each launch."""
    if isinstance(start, int) or not (length - start).node.expr.is_Integer:
        return call.sizes.extent(start)
    return f"{call.sizes.extent(length)} - {int(length - start)}"


def lies_within(start: Size, count: Size, step: int, length: Size) -> bool:
    return statically_known_true(start + (count - 1) * step < length)


def _sliced(call: Call, x: Tensor, axis: int, start: object, count: Size, step: int = 1) -> Value:
    length = x.traced.shape[axis]
    first = start_of(start, length)
    # A window tests each position, which costs time.
    take = ops.narrow if lies_within(first, count, step, length) else ops.window
    return take(
        x, axis, spell_start(call, first, length), length=call.sizes.extent(count), step=step
    )


def _merged_runs(call: Call, x: Tensor) -> tuple[list[Extent], list[Extent]]:
    """The runs of axes that hold the same elements before and after a reshape, as extents."""
    old, new = x.traced.shape, call.traced[0].shape
    runs: list[tuple[Extent, Extent]] = []
    done = 0, 0
    for i in range(1, len(old)):
        for j in range(done[1] + 1, len(new)):
            run = product(x.shape[done[0] : i]), product(call.shape[done[1] : j])
            counts = math.prod(old[done[0] : i]), math.prod(new[done[1] : j])
            rest = product(x.shape[i:]), product(call.shape[j:])
            if run[0] == run[1] or rest[0] == rest[1] or is_known_equal(*counts):
                runs.append(run)
                done = i, j
                break
    runs.append((product(x.shape[done[0] :]), product(call.shape[done[1] :])))
    return [before for before, _ in runs], [after for _, after in runs]


@view(
    aten._unsafe_view.default,
    aten.alias.default,
    aten.detach.default,
    aten.squeeze.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.unsqueeze.default,
    aten.view.default,
)
def reshape(call: Call, x: Tensor, *_: object) -> Value:
    if product(x.shape) == product(call.shape):
        return ops.reshape(x, call.shape)
    if 0 in (*x.shape, *call.shape):
        return ops.fill(call.shape, 0, DTYPES[x.dtype])
    # Only a guard says that n is 4 * (n // 4), for example.
    before, after = _merged_runs(call, x)
    return ops.reshape(renamed(ops.reshape(x, before), before, after), call.shape)


@view(aten.expand.default)
def expand(call: Call, x: Tensor, *_: object, **__: object) -> Value:
    return ops.broadcast(x, call.shape)


@view(aten.permute.default)
def permute(_call: Call, x: Tensor, dims: Sequence[int]) -> Value:
    return ops.transpose(x, [x.axis(dim) for dim in dims]) if x.rank else x


@view(aten.t.default, aten.transpose.int)
def transpose(call: Call, x: Tensor, first: int = 0, second: int = -1) -> Value:
    swapped = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    return permute(call, x, [swapped.get(axis, axis) for axis in range(x.rank)])


@view(aten.slice.Tensor)
def slice_(
    call: Call, x: Tensor, dim: int = 0, start: object = None, _end: object = None, step: object = 1
) -> Value:
    axis = x.axis(dim)
    if call.shape == x.shape:
        return x
    return _sliced(call, x, axis, start, call.traced[0].shape[axis], static(step, "a slice's step"))


@view(aten.select.int)
def select(call: Call, x: Tensor, dim: int, index: object) -> Value:
    return ops.reshape(_sliced(call, x, x.axis(dim), index, 1), call.shape)


@view(
    aten.split.Tensor,
    aten.split_with_sizes.default,
    aten.unsafe_split.Tensor,
    aten.unsafe_split_with_sizes.default,
)
def split(call: Call, x: Tensor, _sizes: object, dim: int = 0) -> list[Value]:
    axis = x.axis(dim)
    lengths = [shape[axis] for shape in call.shapes]
    check_summable(lengths)
    return [ops.narrow(x, axis, sum_of(lengths[:i]), length) for i, length in enumerate(lengths)]


@view(aten.unbind.int)
def unbind(call: Call, x: Tensor, dim: int = 0) -> list[Value]:
    parts = (ops.narrow(x, x.axis(dim), index, 1) for index in range(len(call.traced)))
    return [ops.reshape(part, call.shape) for part in parts]


@view(aten.unfold.default)
def unfold(call: Call, x: Tensor, dim: int, size: object, step: object) -> Value:
    length, axis = static(size, "a window's length"), x.axis(dim)
    if not x.rank or not length:
        raise UnsupportedError("it unfolds a scalar, or into empty windows")
    windows = ops.unfold(x, axis, length=length, step=static(step, "a window's step"))
    windows = ops.narrow(windows, axis, 0, call.shape[axis])
    return ops.transpose(windows, [*range(axis + 1), *range(axis + 2, x.rank + 1), axis + 1])


def sum_of(extents: Sequence[Extent]) -> Extent:
    number = sum(extent for extent in extents if isinstance(extent, int))
    names = [extent for extent in extents if isinstance(extent, str)]
    return " + ".join([*names, str(number)]) if names else number


def check_summable(extents: Sequence[Extent]) -> None:
    if sum(extent.count("d") for extent in set(map(str, extents))) > _MAX_SUMMED_DIMENSIONS:
        raise UnsupportedError("it has too many parts of different dynamic sizes")
