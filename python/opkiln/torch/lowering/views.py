"""Views. Inside a region they are index arithmetic, and outside it they stay ATen's."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from opkiln import ops
from opkiln.torch.layout import product
from opkiln.torch.lowering.call import (
    VIEWS,
    Call,
    Lowering,
    Tensor,
    UnsupportedError,
    aten,
    lowers,
    static,
)
from opkiln.value import Extent, Value

_Function = TypeVar("_Function", bound=Lowering)


def view(*overloads: object) -> Callable[[_Function], _Function]:
    VIEWS.update(overloads)
    return lowers(*overloads)


def start_of(start: object, length: Extent) -> int:
    """Where a Python slice begins."""
    first = static(start or 0, "a slice's start")
    return first if first >= 0 else max(first + static(length, "an axis sliced from its end"), 0)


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
    if product(x.shape) != product(call.shape):
        raise UnsupportedError("its dynamic sizes are not products of one another")
    return ops.reshape(x, call.shape)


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
    first = start_of(start, x.shape[axis])
    return ops.window(x, axis, first, length=call.shape[axis], step=static(step, "a slice's step"))


@view(aten.select.int)
def select(call: Call, x: Tensor, dim: int, index: object) -> Value:
    axis = x.axis(dim)
    return ops.reshape(ops.window(x, axis, start_of(index, x.shape[axis]), length=1), call.shape)


@view(aten.split.Tensor, aten.split_with_sizes.default)
def split(call: Call, x: Tensor, _sizes: object, dim: int = 0) -> list[Value]:
    axis = x.axis(dim)
    parts, start = [], 0
    for shape in call.shapes:
        parts.append(ops.window(x, axis, start, length=shape[axis]))
        start += static(shape[axis], "the axis to split")
    return parts


@view(aten.unbind.int)
def unbind(call: Call, x: Tensor, dim: int = 0) -> list[Value]:
    return [select(call, x, dim, index) for index in range(len(call.shapes))]
